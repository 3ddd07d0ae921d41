//! The part of JSON Schema that schemars writes for our types. Anything else is an error.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};
use std::collections::{BTreeMap, BTreeSet};

pub enum Type {
    Any,
    Null,
    Boolean,
    Integer,
    Number,
    Text,
    Literal(Value),
    Named(String),
    List(Box<Type>),
    Tuple(Vec<Type>),
    Dictionary(Box<Type>),
    Union(Vec<Type>),
    /// Plain or async. `Null` stands for no argument, or for a reply that is not read.
    Function(Box<[Type; 2]>),
}

pub struct Field {
    pub name: String,
    /// It is of our own API and not of a protocol, so each language spells it in its own way.
    pub is_ours: bool,
    pub description: String,
    pub required: bool,
    pub kind: Type,
}

pub enum Shape {
    Object(Vec<Field>),
    Alias(Type),
}

pub struct Definition {
    pub name: String,
    pub description: String,
    pub shape: Shape,
    /// Users can import it.
    pub is_exported: bool,
    /// Options that may be an object of the user's own class.
    pub is_open: bool,
}

pub struct Operation {
    /// In camelCase.
    pub name: String,
    pub description: String,
    pub input: Option<Type>,
    pub output: Type,
    pub callbacks: Option<Type>,
}

pub struct Service {
    pub name: String,
    pub description: String,
    pub operations: Vec<Operation>,
}

pub struct Catalog {
    /// Each comes after those that it names, which Python needs.
    pub definitions: Vec<Definition>,
    /// Users' options, which may name exported definitions.
    pub options: Vec<Definition>,
    pub services: Vec<Service>,
    /// The operations that need no service.
    pub functions: Service,
}

pub type Names<'a> = BTreeSet<&'a str>;

impl Type {
    pub fn names(&self) -> Names<'_> {
        match self {
            Self::Named(name) => [name.as_str()].into(),
            Self::List(inner) | Self::Dictionary(inner) => inner.names(),
            Self::Tuple(all) | Self::Union(all) => all.iter().flat_map(Self::names).collect(),
            Self::Function(both) => both.iter().flat_map(Self::names).collect(),
            _ => Names::new(),
        }
    }
}

impl Definition {
    pub fn names(&self) -> Names<'_> {
        match &self.shape {
            Shape::Object(fields) => fields.iter().flat_map(|field| field.kind.names()).collect(),
            Shape::Alias(kind) => kind.names(),
        }
    }
}

impl Service {
    pub fn names(&self) -> Names<'_> {
        let operations = self.operations.iter();
        let kinds =
            operations.flat_map(|it| it.input.iter().chain([&it.output]).chain(&it.callbacks));
        kinds.flat_map(Type::names).collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Group {
    Exported,
    Sent,
    Received,
    Options,
}

/// Reads what `farebox_core::schema::definitions` gives.
pub fn read(printed: &Value) -> Result<Catalog> {
    let mut reader = Reader::default();
    let groups =
        [("exported", Group::Exported), ("sent", Group::Sent), ("received", Group::Received)];
    for (key, group) in groups {
        for (name, schema) in printed[key].as_object().context(key)? {
            let (first, _) = reader.schemas.entry(name).or_insert((schema, group));
            let members = |schema: &Value| properties(schema).into_iter().map(|(key, _)| key);
            ensure!(
                members(first).eq(members(schema)),
                "Two types are named {name}. Give one `schemars(rename)`."
            );
        }
    }
    for name in Vec::from_iter(reader.schemas.keys().copied()) {
        reader.define(name)?;
    }
    let listed = printed["services"].as_array().context("services")?;
    let mut services = listed.iter().map(|it| reader.service(it)).collect::<Result<Vec<_>>>()?;
    let at = services.iter().position(|it| it.name == "functions").context("functions")?;
    let (definitions, functions) = (reader.definitions, services.remove(at));
    Ok(Catalog { options: read_options(printed, &definitions)?, definitions, functions, services })
}

/// Options have a module of their own, so only exported names are taken.
fn read_options(printed: &Value, others: &[Definition]) -> Result<Vec<Definition>> {
    let all = printed["options"].as_object().context("options")?;
    let exported = others.iter().filter(|it| it.is_exported);
    let mut reader = Reader {
        schemas: all.iter().map(|(name, schema)| (&**name, (schema, Group::Options))).collect(),
        started: exported.map(|it| it.name.clone()).collect(),
        definitions: Vec::new(),
    };
    all.keys().try_for_each(|name| reader.define(name))?;
    Ok(reader.definitions)
}

#[derive(Default)]
struct Reader<'a> {
    schemas: BTreeMap<&'a str, (&'a Value, Group)>,
    started: BTreeSet<String>,
    definitions: Vec<Definition>,
}

impl Reader<'_> {
    fn service(&mut self, service: &Value) -> Result<Service> {
        let name = service["name"].as_str().context("a service's name")?;
        let mut operations = Vec::new();
        for entry in service["operations"].as_array().context("operations")? {
            let variant = entry["name"].as_str().context("an operation's name")?;
            let required = entry["calls"].as_object().cloned().unwrap_or_default();
            let mut callbacks = required.clone();
            callbacks.extend(entry["may_call"].as_object().cloned().unwrap_or_default());
            let mut entry = entry.clone();
            if !callbacks.is_empty() {
                let required = Vec::from_iter(required.keys());
                entry["callbacks"] = json!({"properties": callbacks, "required": required});
            }
            let mut part = |key: &str, group| {
                let place = format!("{}{variant}{}", pascal_case(name), pascal_case(key));
                entry.get(key).map(|schema| self.kind(schema, &place, group)).transpose()
            };
            operations.push(Operation {
                name: variant[..1].to_lowercase() + &variant[1..],
                description: about(&entry),
                input: part("input", Group::Received)?,
                output: part("output", Group::Sent)?.context("an operation's output")?,
                callbacks: part("callbacks", Group::Received)?,
            });
        }
        Ok(Service { name: name.into(), description: about(service), operations })
    }

    fn define(&mut self, name: &str) -> Result<()> {
        let &(schema, group) =
            self.schemas.get(name).with_context(|| format!("{name} has no schema"))?;
        if self.started.insert(name.into()) { self.add(name, schema, group) } else { Ok(()) }
    }

    fn add(&mut self, name: &str, schema: &Value, group: Group) -> Result<()> {
        let shape = self.shape(name, schema, group).with_context(|| format!("In {name}"))?;
        let (description, is_exported) = (about(schema), group == Group::Exported);
        let (name, is_open) = (name.into(), schema["x-options"] == "open");
        self.definitions.push(Definition { name, description, shape, is_exported, is_open });
        Ok(())
    }

    fn shape(&mut self, name: &str, schema: &Value, group: Group) -> Result<Shape> {
        if !is_struct(schema) {
            return Ok(Shape::Alias(self.kind(schema, name, group)?));
        }
        // A variant that holds a struct refers to it, beside its own tag.
        let held = reference(schema).and_then(|name| self.schemas.get(name)).map(|(held, _)| *held);
        let mut fields = Vec::new();
        for part in [schema].into_iter().chain(held) {
            for (key, property) in properties(part) {
                let required = part["required"]
                    .as_array()
                    .is_some_and(|all| all.contains(&key.as_str().into()));
                let mut kind =
                    self.kind(&property, &format!("{name}{}", pascal_case(&key)), group)?;
                // The core leaves an optional field out, and never writes it as null.
                if let (false, Type::Union(choices)) =
                    (required || group == Group::Received, &mut kind)
                {
                    choices.retain(|choice| !matches!(choice, Type::Null));
                    if choices.len() == 1 {
                        kind = choices.remove(0);
                    }
                }
                let (description, is_ours) = (about(&property), part["x-ours"] == true);
                fields.push(Field { name: key, is_ours, description, required, kind });
            }
        }
        Ok(Shape::Object(fields))
    }

    /// An object without a name is given `place` as one, since Python cannot write it in line.
    fn kind(&mut self, schema: &Value, place: &str, group: Group) -> Result<Type> {
        if is_struct(schema) {
            let is_new = !self.schemas.contains_key(place) && self.started.insert(place.into());
            ensure!(is_new, "Two types are named {place}.");
            self.add(place, schema, group)?;
            return Ok(Type::Named(place.into()));
        }
        if let Some(name) = reference(schema) {
            self.define(name)?;
            return Ok(Type::Named(name.into()));
        }
        if let Some(function) = schema.get("x-function") {
            let mut part =
                |key| self.kind(&function[key], &format!("{place}{}", pascal_case(key)), group);
            return Ok(Type::Function([part("argument")?, part("reply")?].into()));
        }
        if let Some(choices) = choices(schema) {
            return union(choices, |choice| {
                let mut choice = choice.clone();
                if choice["type"] == "string" && schema["x-words"].is_array() {
                    choice["enum"] = schema["x-words"].clone();
                }
                let place = format!("{place}{}", variant_name(&choice));
                add_shared_members(&mut choice, schema);
                self.kind(&choice, &place, group)
            });
        }
        if let Some(values) = schema["enum"].as_array() {
            return union(values, |value| Ok(literal(value)));
        }
        match (schema.get("const"), &schema["type"]) {
            (Some(value), _) => Ok(literal(value)),
            (_, Value::Null) => Ok(Type::Any),
            (_, Value::Array(names)) => union(names, |name| self.basic(name, schema, place, group)),
            (_, name) => self.basic(name, schema, place, group),
        }
    }

    fn basic(&mut self, name: &Value, schema: &Value, place: &str, group: Group) -> Result<Type> {
        let mut inner = |schema| self.kind(schema, &format!("{place}Item"), group);
        Ok(match (name.as_str().unwrap_or_default(), schema["prefixItems"].as_array()) {
            ("null", _) => Type::Null,
            ("boolean", _) => Type::Boolean,
            ("integer", _) => Type::Integer,
            ("number", _) => Type::Number,
            ("string", _) => Type::Text,
            ("array", Some(items)) => Type::Tuple(items.iter().map(inner).collect::<Result<_>>()?),
            ("array", None) => Type::List(inner(&schema["items"])?.into()),
            ("object", _) => Type::Dictionary(inner(&schema["additionalProperties"])?.into()),
            _ => bail!("This has no spelling: {schema}"),
        })
    }
}

fn properties(schema: &Value) -> Map<String, Value> {
    schema["properties"].as_object().cloned().unwrap_or_default()
}

fn choices(schema: &Value) -> Option<&Vec<Value>> {
    schema["anyOf"].as_array().or(schema["oneOf"].as_array())
}

fn is_struct(schema: &Value) -> bool {
    schema["properties"].is_object() && choices(schema).is_none()
}

fn reference(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.rsplit('/').next()
}

/// Its tag, or else its first member.
fn variant_name(choice: &Value) -> String {
    let members = properties(choice);
    let tag = members.values().find_map(|member| member["const"].as_str());
    tag.or(members.keys().next().map(String::as_str)).map(pascal_case).unwrap_or_default()
}

/// A struct with a flattened enum has its own members beside the choices.
fn add_shared_members(choice: &mut Value, whole: &Value) {
    for (key, member) in properties(whole) {
        choice["properties"][key] = member;
    }
    if let Some(shared) = whole["required"].as_array() {
        let own = choice["required"].as_array().into_iter().flatten();
        choice["required"] = own.chain(shared).cloned().collect();
    }
}

fn union(choices: &[Value], read: impl FnMut(&Value) -> Result<Type>) -> Result<Type> {
    choices.iter().map(read).collect::<Result<_>>().map(Type::Union)
}

fn literal(value: &Value) -> Type {
    if value.is_null() { Type::Null } else { Type::Literal(value.clone()) }
}

fn about(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().into()
}

pub fn pascal_case(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}
