//! The `bazaar` extension, from which a facilitator's catalogue learns how to call a resource.

use crate::common::*;
use crate::gate::{Discovery, DiscoveryOutput, Endpoint};

pub const BAZAAR: &str = "bazaar";

const QUERY_METHODS: [&str; 3] = ["GET", "HEAD", "DELETE"];
const BODY_METHODS: [&str; 3] = ["POST", "PUT", "PATCH"];

/// The extension's `{ info, schema }`. Nothing is validated against a schema here.
pub fn extension(it: &Discovery, endpoint: Endpoint) -> Option<Value> {
    let (input, route_template) = match (endpoint, it.tool_name.as_deref()) {
        (Endpoint::Agent, _) => return None,
        (Endpoint::Http { method }, _) => (http(it, method), it.route_template.as_deref()),
        (_, Some(tool)) | (Endpoint::Mcp { tool }, None) => (mcp(it, tool), None),
        (Endpoint::Unknown, None) => (http(it, ""), it.route_template.as_deref()),
    };
    let mut whole = Described::default().nest("input", input);
    if let Some(DiscoveryOutput { example, schema }) = it.output.clone() {
        let output = Described::default().constant("type", "json");
        whole = whole.nest("output", output.member("example", example, schema.unwrap_or_default()));
    }
    let (info, mut schema) = whole.finish();
    schema.insert("$schema".into(), "https://json-schema.org/draft/2020-12/schema".into());
    let mut extension = Object::new();
    extension.insert("info".into(), info);
    extension.insert("schema".into(), schema.into());
    extension.extend(route_template.map(|path| ("routeTemplate".into(), path.into())));
    Some(extension.into())
}

fn http(it: &Discovery, seen: &str) -> Described {
    let fits =
        BODY_METHODS.contains(&seen) || (QUERY_METHODS.contains(&seen) && it.body_type.is_none());
    let usual = if it.body_type.is_some() { "POST" } else { "GET" };
    let method = it.method.as_ref().map_or(if fits { seen } else { usual }, |it| &it.value);
    let input = Described::default().constant("type", "http").constant("method", method);
    let example = it.input.clone().unwrap_or_default().into();
    let schema = it.input_schema.clone().unwrap_or_default();
    match BODY_METHODS.contains(&method) {
        true => input
            .constant("bodyType", it.body_type.as_ref().map_or("json", |it| &it.value))
            .member("body", example, schema),
        false => input.member("queryParams", example, schema),
    }
}

fn mcp(it: &Discovery, tool: &str) -> Described {
    let schema = it.input_schema.clone().unwrap_or_else(object_schema);
    let input = Described::default().constant("type", "mcp").constant("toolName", tool);
    let input = input.member("inputSchema", schema.into(), object_schema());
    it.input.iter().fold(input, |input, example| {
        input.member("example", example.clone().into(), object_schema())
    })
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
