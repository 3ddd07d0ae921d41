//! The types of users' options. They are looser than the other types, since users write the values.

use super::natives::{self, Language, PYTHON_IMPORTS};
use super::schema::{Catalog, Definition, Field, Names, Shape, Type};
use super::{python, typescript};

/// A misspelt key in these is a type error in Python. Other nested options may be any `Mapping`.
const STRICT: [&str; 3] = ["PriceOptions", "SettledChain", "PaymentPolicy"];

pub fn typescript(catalog: &Catalog) -> String {
    let writer = Writer { catalog, language: Language::TypeScript };
    let definition = |it: &Definition| {
        let (name, about) = (&it.name, typescript::comment(&it.description, ""));
        let Some(fields) = writer.members(it) else {
            return format!("\n{about}export type {name} = {}\n", writer.alias(it));
        };
        let members: String =
            fields.iter().map(|field| writer.typescript_member(it, field)).collect();
        format!("\n{about}export interface {name} {{\n{members}}}\n")
    };
    let agent = writer.find("AgentOptions").and_then(|it| writer.members(it)).unwrap_or_default();
    typescript::module(format!(
        "// biome-ignore-all assist/source/organizeImports: generated\n\n\
         import type * as Native from './option-values.js'\n\
         import type {{ {} }} from './wire.generated.js'\n{}\n\
         /** An agent's options come mixed with its gate's. */\n\
         export const AGENT_OPTIONS = ['{}']\n",
        Vec::from_iter(writer.imports()).join(", "),
        catalog.options.iter().map(definition).collect::<String>(),
        Vec::from_iter(agent.iter().map(|field| &*field.name)).join("', '"),
    ))
}

/// Every key may be left out, since the core says which are missing. Aliases are quoted, so that
/// nothing needs to be imported to run it.
pub fn python(catalog: &Catalog) -> String {
    let writer = Writer { catalog, language: Language::Python };
    let definition = |it: &Definition| {
        let (name, about) = (&it.name, docstring(&it.description, ""));
        let Some(fields) = writer.members(it) else {
            return format!("\n\n{name}: TypeAlias = '{}'\n{about}", writer.alias(it));
        };
        let member = |field: &&Field| {
            let kind = writer.at(&format!("{name}.{}", field.name), &field.kind);
            let about = docstring(writer.about(field), "    ");
            format!("    {}: {kind}\n{about}", python::snake_case(&field.name))
        };
        let (about, members) = (docstring(&it.description, "    "), fields.iter().map(member));
        format!("\n\nclass {name}(TypedDict, total=False):\n{about}{}", String::from_iter(members))
    };
    python::module(
        "from __future__ import annotations\n",
        &format!("\n{PYTHON_IMPORTS}{}", python::import("..wire", &writer.imports(), "    ")),
        &catalog.options.iter().map(definition).collect::<String>(),
    )
}

struct Writer<'a> {
    catalog: &'a Catalog,
    language: Language,
}

impl<'a> Writer<'a> {
    fn find(&self, name: &str) -> Option<&'a Definition> {
        self.catalog.options.iter().find(|it| it.name == name)
    }

    fn template(&self, place: &str) -> &'static str {
        natives::template(place, self.language)
    }

    /// The exported types that options name.
    fn imports(&self) -> Names<'a> {
        let kept = self.catalog.options.iter().filter(|it| self.template(&it.name).contains("{}"));
        kept.flat_map(Definition::names).filter(|name| self.find(name).is_none()).collect()
    }

    /// `None` for what is no object, or has a native type in its place.
    fn members(&self, it: &'a Definition) -> Option<Vec<&'a Field>> {
        let is_shown =
            |field: &&Field| !self.template(&format!("{}.{}", it.name, field.name)).is_empty();
        match &it.shape {
            Shape::Object(fields) if self.template(&it.name) == "{}" => {
                Some(fields.iter().filter(is_shown).collect())
            }
            _ => None,
        }
    }

    fn alias(&self, it: &Definition) -> String {
        match &it.shape {
            Shape::Alias(kind) => self.at(&it.name, kind),
            Shape::Object(_) => self.template(&it.name).into(),
        }
    }

    /// A member that says nothing of itself is described by its forms, if it has several.
    fn about(&self, field: &'a Field) -> &'a str {
        let named = Some(&field.kind).filter(|_| field.description.is_empty());
        let named = named.and_then(|kind| self.find(kind.names().first()?));
        let is_general = |it: &&Definition| ["Text", "Id", "Url"].contains(&&*it.name);
        named.filter(|it| !is_general(it)).map_or(&field.description, |it| &it.description)
    }

    fn typescript_member(&self, owner: &Definition, field: &'a Field) -> String {
        let (name, place) = (&field.name, format!("{}.{}", owner.name, field.name));
        let mark = if field.required { "" } else { "?" };
        let member = match &field.kind {
            // As a method, it lets the user's class take a narrower argument.
            Type::Function(both) if field.required || owner.is_open => {
                let [argument, reply] = self.signature(&place, both);
                format!("{mark}({argument}): {reply}")
            }
            // The core refuses a `price` without a value.
            kind if field.required || name == "price" => {
                format!("{mark}: {}", self.at(&place, kind))
            }
            kind => format!("?: {} | undefined", self.at(&place, kind)),
        };
        format!("{}  {name}{member}\n", typescript::comment(self.about(field), "  "))
    }

    fn at(&self, place: &str, kind: &Type) -> String {
        self.template(place).replace("{}", &self.given(place, kind))
    }

    /// The type of a value that the user gives.
    fn given(&self, place: &str, kind: &Type) -> String {
        use Language::*;
        let inner = |kind| self.given(place, kind);
        match (kind, self.language) {
            (Type::Union(choices), _) => Vec::from_iter(choices.iter().map(inner)).join(" | "),
            (Type::List(item), TypeScript) => format!("readonly {}[]", inner(item)),
            (Type::List(item), Python) => format!("Sequence[{}]", inner(item)),
            (Type::Dictionary(value), TypeScript) => format!("Record<string, {}>", inner(value)),
            (Type::Dictionary(value), Python) => format!("Mapping[str, {}]", inner(value)),
            (Type::Function(both), language) => match (self.signature(place, both), language) {
                ([argument, reply], TypeScript) => format!("(({argument}) => {reply})"),
                ([argument, reply], Python) => format!("Callable[[{argument}], {reply}]"),
            },
            (Type::Named(name), Python)
                if !STRICT.contains(&&**name)
                    && self.find(name).is_some_and(|it| self.members(it).is_some()) =>
            {
                format!("{name} | Mapping[str, Any]")
            }
            _ => self.plain(kind),
        }
    }

    /// The type of a value that the core gives.
    fn plain(&self, kind: &Type) -> String {
        match self.language {
            Language::TypeScript => typescript::spell(kind),
            Language::Python => python::Audience::Users.spell(kind),
        }
    }

    fn signature(&self, place: &str, [argument, reply]: &[Type; 2]) -> [String; 2] {
        let taken =
            self.template(&format!("{place}.argument")).replace("{}", &self.plain(argument));
        let given = self.at(&format!("{place}.reply"), reply);
        let is_read = given != self.plain(&Type::Any);
        let signature = match self.language {
            Language::TypeScript if is_read => {
                [format!("argument: {taken}"), format!("{given} | PromiseLike<{given}>")]
            }
            Language::TypeScript => [format!("argument: {taken}"), given],
            Language::Python if is_read => [taken, format!("{given} | Awaitable[{given}]")],
            Language::Python => [taken, "object".into()],
        };
        let [taken, given] = signature;
        [if matches!(argument, Type::Null) { String::new() } else { taken }, given]
    }
}

/// Editors show a string that follows a name. Names of options in it are respelt.
fn docstring(description: &str, indent: &str) -> String {
    let respell = |(index, part): (usize, &str)| match part {
        "true" | "false" => super::schema::pascal_case(part),
        _ if index % 2 == 1 && !part.contains('"') => python::snake_case(part),
        _ => part.into(),
    };
    let text = Vec::from_iter(description.split('`').enumerate().map(respell)).join("`");
    match super::wrap(&text).join(&format!("\n{indent}")) {
        text if text.is_empty() => text,
        text => format!("{indent}\"\"\"{text}\"\"\"\n"),
    }
}
