//! JSON Schemas of everything that crosses to a binding, from which `cargo xtask types` writes the
//! TypeScript and Python types.

use crate::json::Object;
use crate::prelude::*;
use alloc::borrow::Cow;
use core::marker::PhantomData;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Serialize;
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
    services: Vec<ServiceEntry>,
}

#[derive(Serialize)]
struct ServiceEntry {
    name: &'static str,
    description: &'static str,
    operations: Vec<Value>,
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

    pub fn service(&mut self, name: &'static str, description: &'static str) {
        self.services.push(ServiceEntry { name, description, operations: Vec::new() });
    }

    /// Adds to the latest service.
    pub fn operation<Output: JsonSchema>(&mut self, name: &str, description: &str) {
        let callbacks = json!({"properties": Object::new(), "required": []});
        let output = self.sends::<Output>();
        let entry = json!({"name": name, "description": description, "output": output, "callbacks": callbacks});
        self.operations().push(entry);
    }

    /// This, `calls` and `may_call` add to the latest operation.
    pub fn input<T: JsonSchema>(&mut self) {
        self.latest()["input"] = self.receives::<T>().into();
    }

    pub fn calls<Argument: JsonSchema, Reply: JsonSchema>(&mut self, name: &str) {
        self.may_call::<Argument, Reply>(name);
        let required = self.latest()["callbacks"]["required"].as_array_mut();
        required.expect("`operation` made the list").push(name.into());
    }

    pub fn may_call<Argument: JsonSchema, Reply: JsonSchema>(&mut self, name: &str) {
        let schema = function(self.sends::<Argument>(), self.receives::<Reply>());
        self.latest()["callbacks"]["properties"][name] = schema.into();
    }

    fn operations(&mut self) -> &mut Vec<Value> {
        &mut self.services.last_mut().expect("a service comes before its operations").operations
    }

    fn latest(&mut self) -> &mut Value {
        self.operations().last_mut().expect("an operation comes before its parts")
    }
}

/// The schema of a member that is a function, plain or async, as in
/// `#[schemars(with = "Function<PaidEvent, Value>")]`. With `()` it takes no argument.
pub struct Function<Argument, Reply>(PhantomData<fn(Argument) -> Reply>);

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

fn function(argument: Schema, reply: Schema) -> Schema {
    json_schema!({"x-function": {"argument": argument, "reply": reply}})
}
