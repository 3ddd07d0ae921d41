//! The `bazaar` extension, from which a facilitator's catalogue learns how to call a resource.

use super::Gate;
use crate::error::Error;
use crate::json::{Object, to_json};
use crate::options::{Options, Setting};
use crate::prelude::*;
use serde_json::Value;

pub(super) const BAZAAR: &str = "bazaar";

const QUERY_METHODS: [&str; 3] = ["GET", "HEAD", "DELETE"];
const BODY_METHODS: [&str; 3] = ["POST", "PUT", "PATCH"];

/// The extension travels in a header each way, as base64, and Node refuses headers over 16 KiB.
const MAX_DISCOVERY_BYTES: usize = 6 << 10;

/// How a request arrived.
#[derive(Debug, Clone, Copy, Default)]
pub enum Endpoint<'a> {
    #[default]
    Unknown,
    Http {
        method: &'a str,
    },
    Mcp {
        tool: &'a str,
    },
    /// The catalogue has no form for an A2A agent.
    Agent,
}

/// What the seller declared. The request supplies the rest.
#[derive(Debug, Clone, Default)]
pub struct Discovery {
    method: Option<String>,
    body_type: Option<String>,
    route_template: Option<String>,
    tool_name: Option<String>,
    input: Option<Object>,
    input_schema: Option<Object>,
    output: Option<Value>,
    output_schema: Option<Object>,
}

impl Discovery {
    /// `None` for `false`.
    pub fn read(setting: &Setting) -> Result<Option<Self>, Error> {
        if let Ok(on) = setting.flag() {
            return Ok(on.then(Self::default));
        }
        if to_json(&setting.value).len() > MAX_DISCOVERY_BYTES {
            return Err(setting.error(
                "is over 6 KiB, which would not fit in a header. Shorten its examples and schemas",
            ));
        }
        let mut options = setting.options()?;
        let methods = [QUERY_METHODS, BODY_METHODS].concat();
        let mut discovery = Self {
            method: options.read("method", |method| one_of(method, &methods))?,
            body_type: options
                .read("bodyType", |kind| one_of(kind, &["json", "form-data", "text"]))?,
            route_template: options.read("routeTemplate", Setting::text)?,
            tool_name: options.read("toolName", Setting::text)?,
            input: options.read("input", object)?,
            input_schema: options.read("inputSchema", object)?,
            ..Self::default()
        };
        if let Some(output) = options.read("output", Setting::options)? {
            discovery.read_output(output)?;
        }
        options.finish()?;
        Ok(Some(discovery))
    }

    fn read_output(&mut self, mut output: Options) -> Result<(), Error> {
        self.output = Some(output.require("example", "an example of the result")?.value);
        self.output_schema = output.read("schema", object)?;
        output.finish()
    }

    /// The extension's `{ info, schema }`. Nothing is validated against a schema here.
    pub(super) fn extension(&self, endpoint: Endpoint) -> Option<Value> {
        let (input, route_template) = match (endpoint, self.tool_name.as_deref()) {
            (Endpoint::Agent, _) => return None,
            (Endpoint::Http { method }, _) => (self.http(method), self.route_template.as_deref()),
            (_, Some(tool)) | (Endpoint::Mcp { tool }, None) => (self.mcp(tool), None),
            (Endpoint::Unknown, None) => (self.http(""), self.route_template.as_deref()),
        };
        let mut whole = Described::default().nest("input", input);
        if let Some(example) = &self.output {
            let output = Described::default().constant("type", "json");
            let schema = self.output_schema.clone().unwrap_or_default();
            whole = whole.nest("output", output.member("example", example.clone(), schema));
        }
        let (info, mut schema) = whole.finish();
        schema.insert("$schema".into(), "https://json-schema.org/draft/2020-12/schema".into());
        let mut extension = Object::new();
        extension.insert("info".into(), info);
        extension.insert("schema".into(), schema.into());
        extension.extend(route_template.map(|path| ("routeTemplate".into(), path.into())));
        Some(extension.into())
    }

    fn http(&self, seen: &str) -> Described {
        let fits = BODY_METHODS.contains(&seen)
            || (QUERY_METHODS.contains(&seen) && self.body_type.is_none());
        let usual = if self.body_type.is_some() { "POST" } else { "GET" };
        let method = self.method.as_deref().unwrap_or(if fits { seen } else { usual });
        let input = Described::default().constant("type", "http").constant("method", method);
        let example = self.input.clone().unwrap_or_default().into();
        let schema = self.input_schema.clone().unwrap_or_default();
        match BODY_METHODS.contains(&method) {
            true => input
                .constant("bodyType", self.body_type.as_deref().unwrap_or("json"))
                .member("body", example, schema),
            false => input.member("queryParams", example, schema),
        }
    }

    fn mcp(&self, tool: &str) -> Described {
        let schema = self.input_schema.clone().unwrap_or_else(object_schema);
        let input = Described::default().constant("type", "mcp").constant("toolName", tool);
        let input = input.member("inputSchema", schema.into(), object_schema());
        self.input.iter().fold(input, |input, example| {
            input.member("example", example.clone().into(), object_schema())
        })
    }
}

impl Gate {
    /// Whether a tool's entry would take its name from the call. `own` replaces the gate's.
    pub fn lists_called_name(&self, own: Option<&Option<Discovery>>) -> bool {
        own.unwrap_or(&self.discovery).as_ref().is_some_and(|it| it.tool_name.is_none())
    }
}

/// An object and its JSON Schema, built together so that the one always fits the other.
#[derive(Default)]
struct Described {
    values: Object,
    schemas: Object,
}

impl Described {
    fn member(mut self, name: &str, value: Value, schema: Object) -> Self {
        self.values.insert(name.into(), value);
        self.schemas.insert(name.into(), schema.into());
        self
    }

    fn constant(self, name: &str, text: &str) -> Self {
        self.member(name, text.into(), Object::from_iter([("const".into(), text.into())]))
    }

    fn nest(self, name: &str, inner: Self) -> Self {
        let (value, schema) = inner.finish();
        self.member(name, value, schema)
    }

    fn finish(self) -> (Value, Object) {
        let required: Vec<Value> = self.values.keys().map(|name| name.as_str().into()).collect();
        let mut schema = object_schema();
        schema.insert("properties".into(), self.schemas.into());
        schema.insert("required".into(), required.into());
        (self.values.into(), schema)
    }
}

fn object_schema() -> Object {
    Object::from_iter([("type".into(), "object".into())])
}

pub(super) fn object(setting: &Setting) -> Result<Object, Error> {
    setting.value.as_object().cloned().ok_or_else(|| setting.error("must be an object"))
}

fn one_of(setting: &Setting, choices: &[&str]) -> Result<String, Error> {
    let text = setting.text()?;
    let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(&text));
    choice
        .map(|choice| choice.to_string())
        .ok_or_else(|| setting.error(format!("must be one of {}", choices.join(", "))))
}
