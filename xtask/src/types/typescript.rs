use super::schema::{Catalog, Definition, Field, Names, Operation, Service, Shape, Type};
use super::{NOTICE, wrap};
use serde_json::Value;

/// The types that users can import.
pub fn exported(catalog: &Catalog) -> String {
    module(catalog.definitions.iter().filter(|it| it.is_exported).map(definition).collect())
}

/// The types that only the driver and the adapters see.
pub fn boundary(Catalog { definitions, services, functions, .. }: &Catalog) -> String {
    let (exported, own): (Vec<_>, Vec<_>) = definitions.iter().partition(|it| it.is_exported);
    let mut used: Names = own.iter().flat_map(|it| it.names()).collect();
    used.extend(services.iter().chain([functions]).flat_map(Service::names));
    used.retain(|name| exported.iter().any(|it| it.name == *name));
    let imports: String = used.iter().map(|name| format!("  {name},\n")).collect();
    let own: String = own.into_iter().map(definition).collect();
    let service = |it: &Service| {
        let about = comment(&it.description, "  ");
        format!("{about}  {}: {{\n{}  }}\n", it.name, operations(it, "    "))
    };
    module(format!(
        "// biome-ignore-all assist/source/organizeImports: generated\n\n\
         import type {{\n{imports}}} from './wire.generated.js'\n{own}\n\
         export type Functions = {{\n{}}}\n\nexport type Services = {{\n{}}}\n",
        operations(functions, "  "),
        services.iter().map(service).collect::<String>(),
    ))
}

pub fn module(body: String) -> String {
    format!("// {NOTICE}\n// biome-ignore-all format: generated\n{body}")
}

fn operations(service: &Service, indent: &str) -> String {
    let entry = |Operation { name, description, input, output, callbacks }: &Operation| {
        let input = input.as_ref().map_or("null".into(), spell);
        let callbacks = callbacks.as_ref().map(|it| format!("; callbacks: {}", spell(it)));
        let (output, callbacks) = (spell(output), callbacks.unwrap_or_default());
        let about = comment(description, indent);
        format!("{about}{indent}{name}: {{ input: {input}; output: {output}{callbacks} }}\n")
    };
    service.operations.iter().map(entry).collect()
}

/// An alias and not an interface, since only an alias fits `Record<string, unknown>`.
fn definition(Definition { name, description, shape, .. }: &Definition) -> String {
    let body = match shape {
        Shape::Object(fields) => format!(" {{\n{}}}", fields.iter().map(field).collect::<String>()),
        Shape::Alias(kind @ Type::Union(choices)) if name.len() + spell(kind).len() > 85 => {
            choices.iter().map(|choice| format!("\n  | {}", operand(choice))).collect()
        }
        Shape::Alias(kind) => format!(" {}", spell(kind)),
    };
    format!("\n{}export type {name} ={body}\n", comment(description, ""))
}

fn field(Field { name, description, required, kind, .. }: &Field) -> String {
    let is_identifier = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let name = if is_identifier { name.clone() } else { format!("'{name}'") };
    let mark = if *required { "" } else { "?" };
    format!("{}  {name}{mark}: {}\n", comment(description, "  "), spell(kind))
}

pub fn spell(kind: &Type) -> String {
    match kind {
        Type::Any => "unknown".into(),
        Type::Null => "null".into(),
        Type::Boolean => "boolean".into(),
        Type::Integer | Type::Number => "number".into(),
        Type::Text => "string".into(),
        Type::Literal(Value::String(text)) => format!("'{text}'"),
        Type::Literal(value) => value.to_string(),
        Type::Named(name) => name.clone(),
        Type::List(item) if matches!(**item, Type::Union(_)) => format!("({})[]", spell(item)),
        Type::List(item) => format!("{}[]", operand(item)),
        Type::Tuple(items) => format!("[{}]", Vec::from_iter(items.iter().map(spell)).join(", ")),
        Type::Dictionary(value) => format!("Record<string, {}>", spell(value)),
        Type::Union(choices) => Vec::from_iter(choices.iter().map(operand)).join(" | "),
        Type::Function(both) => {
            let argument = match &both[0] {
                Type::Null => String::new(),
                argument => format!("argument: {}", spell(argument)),
            };
            match &both[1] {
                Type::Null | Type::Any => format!("({argument}) => unknown"),
                reply => format!("({argument}) => {0} | PromiseLike<{0}>", operand(reply)),
            }
        }
    }
}

/// A function's type would take in whatever follows it.
fn operand(kind: &Type) -> String {
    if matches!(kind, Type::Function(_)) { format!("({})", spell(kind)) } else { spell(kind) }
}

pub fn comment(description: &str, indent: &str) -> String {
    match &wrap(description)[..] {
        [] => String::new(),
        [line] => format!("{indent}/** {line} */\n"),
        lines => {
            let body = lines.join(&format!("\n{indent} * "));
            format!("{indent}/**\n{indent} * {body}\n{indent} */\n")
        }
    }
}
