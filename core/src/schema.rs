//! JSON Schemas of everything that crosses to a binding, from which `cargo xtask types` writes the
//! TypeScript and Python types.

use crate::options::{Function, Switch};
use crate::prelude::*;
use alloc::borrow::Cow;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

/// Gives `{ exported, sent, received, services }`. The first three are schemas by name, which refer
/// to each other as `#/$defs/<name>`.
pub fn definitions() -> Value {
    let sending = || SchemaSettings::draft2020_12().for_serialize().into_generator();
    let received = SchemaSettings::draft2020_12().for_deserialize().into_generator();
    let mut catalog = Catalog { exported: sending(), sent: sending(), received, services: vec![] };
    crate::engine::list_types(&mut catalog);
    json!({
        "exported": catalog.exported.take_definitions(true),
        "sent": catalog.sent.take_definitions(true),
        "received": catalog.received.take_definitions(true),
        "services": catalog.services,
    })
}

/// Collects types. A tuple stands for each of its members.
pub(crate) struct Catalog {
    exported: SchemaGenerator,
    sent: SchemaGenerator,
    received: SchemaGenerator,
    pub services: Vec<Value>,
}

impl Catalog {
    /// Adds to the types that users can import.
    pub fn export<T: JsonSchema>(&mut self) {
        self.exported.subschema_for::<T>();
    }

    pub fn sends<T: JsonSchema>(&mut self) -> Schema {
        self.sent.subschema_for::<T>()
    }

    pub fn receives<T: JsonSchema>(&mut self) -> Schema {
        self.received.subschema_for::<T>()
    }

    /// A function that the core calls, and a binding supplies.
    pub fn callback<Argument: JsonSchema, Reply: JsonSchema>(&mut self) -> Schema {
        function(self.sends::<Argument>(), self.receives::<Reply>())
    }
}

impl<Argument: JsonSchema, Reply: JsonSchema> JsonSchema for Function<Argument, Reply> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Function<{}, {}>", Argument::schema_id(), Reply::schema_id()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        function(generator.subschema_for::<Argument>(), generator.subschema_for::<Reply>())
    }
}

impl<T: JsonSchema> JsonSchema for Switch<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Switch<{}>", T::schema_id()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"type": "boolean"}, generator.subschema_for::<T>()]})
    }
}

fn function(argument: Schema, reply: Schema) -> Schema {
    json_schema!({"x-function": {"argument": argument, "reply": reply}})
}
