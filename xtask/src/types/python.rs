use super::schema::{
    Catalog, Definition, Field, Names, Operation, Service, Shape, Type, pascal_case,
};
use super::{NOTICE, wrap};
use serde_json::Value;

/// Those that a JSON key might plausibly be.
const KEYWORDS: [&str; 9] = ["as", "class", "for", "from", "if", "in", "is", "pass", "with"];

/// Who reads a module's types.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    /// Our own keys are in snake_case, and functions are as users write them.
    Users,
    /// Keys are as they cross, and each function is a `Callback`.
    Driver,
}

/// The types that users can import.
pub fn exported(catalog: &Catalog) -> String {
    let exported = catalog.definitions.iter().filter(|it| it.is_exported);
    module("", "", &exported.map(|it| Audience::Users.definition(it)).collect::<String>())
}

/// The types that only the driver and the adapters see.
pub fn boundary(catalog: &Catalog) -> String {
    let shared = shared(catalog);
    let own = Vec::from_iter(catalog.definitions.iter().filter(|it| !shared.contains(&*it.name)));
    let used: Names = own.iter().flat_map(|it| it.names()).collect();
    let imports = import("..wire", &(&used & &shared), "") + "from .callback import Callback\n";
    module("", &imports, &own.iter().map(|it| Audience::Driver.definition(it)).collect::<String>())
}

/// A class for each service, with an async and a blocking method for each operation.
pub fn services(catalog: &Catalog) -> String {
    let class = |Service { name, description, operations }: &Service| {
        let methods = operations.iter().map(|it| {
            let (name, (given, rest)) = (snake_case(&it.name), signature(it));
            let (given, output) =
                ([&["self".into()], &given[..]].concat(), Audience::Driver.spell(&it.output));
            let (head, about) =
                (format!("({}) -> {output}:", given.join(", ")), comment(&it.description, "    "));
            format!(
                "\n{about}    async def {name}{head}\n        return await self._run{rest}\n\n    \
                 def {name}_sync{head}\n        return self._run_sync{rest}\n"
            )
        });
        format!(
            "\n\n{}class {}Service(Service):\n    \
             def __init__(self, options: Mapping[str, Any], gate: Service | None = None) -> None:\n        \
             super().__init__(\"{name}\", options, gate)\n{}",
            comment(description, ""),
            pascal_case(name),
            methods.collect::<String>(),
        )
    };
    let used = catalog.services.iter().flat_map(Service::names).collect();
    let body: String = catalog.services.iter().map(class).collect();
    callers(catalog, "from .service import Service", &used, &body)
}

pub fn functions(catalog: &Catalog) -> String {
    let function = |it: &Operation| {
        let ((given, rest), output) = (signature(it), Audience::Driver.spell(&it.output));
        let (about, name) = (comment(&it.description, ""), snake_case(&it.name));
        format!("\n\n{about}def {name}({}) -> {output}:\n    return call{rest}\n", given.join(", "))
    };
    let body: String = catalog.functions.operations.iter().map(function).collect();
    callers(catalog, "from .text import call", &catalog.functions.names(), &body)
}

/// The parameters of an operation, and the arguments with which it is passed on.
fn signature(Operation { name, input, callbacks, .. }: &Operation) -> (Vec<String>, String) {
    let parameter = |name, kind: &Option<Type>| {
        kind.as_ref().map(|kind| format!("{name}: {}", Audience::Driver.spell(kind)))
    };
    let given = parameter("input", input).into_iter().chain(parameter("callbacks", callbacks));
    let input = if input.is_some() { "input" } else { "None" };
    let callbacks = if callbacks.is_some() { ", callbacks" } else { "" };
    (given.collect(), format!("(\"{name}\", {input}{callbacks})"))
}

/// A module of functions. It needs its types only to be checked, so importing it costs little.
fn callers(catalog: &Catalog, own_import: &str, used: &Names, body: &str) -> String {
    let shared = shared(catalog);
    let imports = format!(
        "{own_import}\n\nif TYPE_CHECKING:\n{}{}",
        import("..wire", &(used & &shared), "    "),
        import(".boundary", &(used - &shared), "    "),
    );
    module("# mypy: warn-return-any=False\nfrom __future__ import annotations\n", &imports, body)
}

pub fn module(preamble: &str, imports: &str, body: &str) -> String {
    let code = Vec::from_iter(imports.lines().chain(body.lines()).filter(|it| !it.contains("#:")));
    let is_used = |name: &&str| {
        code.iter()
            .flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_'))
            .any(|word| word == *name)
    };
    let standard = [
        ("collections.abc", &["Awaitable", "Callable", "Mapping", "Sequence"][..]),
        ("typing", &["TYPE_CHECKING", "Any", "Literal", "TypeAlias", "TypedDict"]),
    ];
    let standard = standard
        .map(|(from, names)| import(from, &names.iter().copied().filter(is_used).collect(), ""));
    let standard = standard.concat();
    format!(
        "\"\"\"{NOTICE}\"\"\"\n\n# fmt: off\n# ruff: noqa: E501, I001, RUF100\n{preamble}{standard}{imports}{body}"
    )
}

pub fn import(from: &str, names: &Names, indent: &str) -> String {
    match Vec::from_iter(names.iter().copied()).join(", ") {
        names if names.is_empty() => names,
        names => format!("{indent}from {from} import {names}\n"),
    }
}

/// The exported types that users and the driver spell alike.
fn shared(catalog: &Catalog) -> Names<'_> {
    let mut shared = Names::new();
    for it in catalog.definitions.iter().filter(|it| it.is_exported) {
        let is_alike = Audience::Users.definition(it) == Audience::Driver.definition(it);
        if is_alike && it.names().is_subset(&shared) {
            shared.insert(&it.name);
        }
    }
    shared
}

impl Audience {
    /// Python 3.10 has no `NotRequired`, so a type with both kinds of key is made of two.
    fn definition(self, Definition { name, description, shape, .. }: &Definition) -> String {
        let fields = match shape {
            Shape::Object(fields) => fields,
            Shape::Alias(kind) => {
                let mut body = self.spell(kind);
                if name.len() + body.len() > 97 {
                    body = format!("(\n    {}\n)", body.replace(" | ", "\n    | "));
                }
                return format!("\n\n{}{name} = {body}\n", comment(description, ""));
            }
        };
        let (required, optional): (Vec<_>, Vec<_>) = fields.iter().partition(|it| it.required);
        if required.is_empty() || optional.is_empty() {
            return self.typed_dict(name, "TypedDict", description, &[required, optional].concat());
        }
        let base = format!("_{name}");
        self.typed_dict(&base, "TypedDict", "", &required)
            + &self.typed_dict(name, &base, description, &optional)
    }

    fn typed_dict(self, name: &str, base: &str, description: &str, fields: &[&Field]) -> String {
        let total = if fields.iter().all(|field| field.required) { "" } else { ", total=False" };
        let key_of = |Field { name, is_ours, .. }: &Field| match *is_ours && self == Self::Users {
            true => snake_case(name),
            false => name.clone(),
        };
        let members = |line: fn(&str, &str) -> String| -> String {
            let member = |field: &Field| {
                comment(&field.description, "    ")
                    + &line(&key_of(field), &self.spell(&field.kind))
            };
            fields.iter().copied().map(member).collect()
        };
        let about = comment(description, "");
        if !fields.is_empty() && fields.iter().all(|it| is_identifier(&key_of(it))) {
            let body = members(|key, kind| format!("    {key}: {kind}\n"));
            return format!("\n\n{about}class {name}({base}{total}):\n{body}");
        }
        let body = members(|key, kind| format!("    \"{key}\": {kind},\n"));
        let called = |name: &str| format!("{name} = TypedDict(\"{name}\", {{\n{body}}}{total})\n");
        match base {
            "TypedDict" => format!("\n\n{about}{}", called(name)),
            _ => {
                let rest = format!("{base}Rest");
                format!("\n\n{}\n\n{about}class {name}({base}, {rest}):\n    pass\n", called(&rest))
            }
        }
    }

    pub fn spell(self, kind: &Type) -> String {
        let join = |all: &[Type], between| {
            Vec::from_iter(all.iter().map(|it| self.spell(it))).join(between)
        };
        match kind {
            Type::Any => "Any".into(),
            Type::Null => "None".into(),
            Type::Boolean => "bool".into(),
            Type::Integer => "int".into(),
            Type::Number => "float".into(),
            Type::Text => "str".into(),
            Type::Literal(Value::Bool(flag)) => {
                format!("Literal[{}]", pascal_case(&flag.to_string()))
            }
            Type::Literal(value) => format!("Literal[{value}]"),
            Type::Named(name) => name.clone(),
            Type::List(item) => format!("list[{}]", self.spell(item)),
            Type::Tuple(items) => format!("tuple[{}]", join(items, ", ")),
            Type::Dictionary(value) => format!("dict[str, {}]", self.spell(value)),
            Type::Union(choices) => join(choices, " | "),
            Type::Function(_) if self == Self::Driver => "Callback".into(),
            Type::Function(both) => {
                let argument = if matches!(both[0], Type::Null) {
                    String::new()
                } else {
                    self.spell(&both[0])
                };
                match &both[1] {
                    Type::Null | Type::Any => format!("Callable[[{argument}], object]"),
                    reply => {
                        format!("Callable[[{argument}], {0} | Awaitable[{0}]]", self.spell(reply))
                    }
                }
            }
        }
    }
}

pub fn snake_case(name: &str) -> String {
    let respell = |c: char| match c.is_ascii_uppercase() {
        true => format!("_{}", c.to_ascii_lowercase()),
        false => c.into(),
    };
    // A keyword could not be typed as an argument.
    name.chars().map(respell).chain((name == "pass").then(|| "_".into())).collect()
}

fn is_identifier(key: &str) -> bool {
    !KEYWORDS.contains(&key) && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn comment(description: &str, indent: &str) -> String {
    wrap(description).iter().map(|line| format!("{indent}#: {line}\n")).collect()
}
