//! JSON Schemas of everything that crosses to a binding, from which `cargo xtask types` writes the
//! TypeScript and Python types.

use crate::common::*;
use crate::options::{List, Switch};
use crate::transport::{a2a::AgentOptions, http::route::RouteOptions, mcp::wrapper::ToolOptions};
use crate::{facilitator::config::FacilitatorOptions, gate::GateOptions};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

/// Gives `{ exported, sent, received, options, services }`. All but the last are schemas by name,
/// which refer to each other as `#/$defs/<name>`.
pub fn definitions() -> Value {
    let sending = || SchemaSettings::draft2020_12().for_serialize().into_generator();
    let receiving = || SchemaSettings::draft2020_12().for_deserialize().into_generator();
    let (exported, sent, received) = (sending(), sending(), receiving());
    let mut catalog = Catalog { exported, sent, received, services: vec![] };
    let mut options = receiving();
    options.subschema_for::<(GateOptions, ToolOptions, RouteOptions, AgentOptions, FacilitatorOptions)>();
    options
        .subschema_for::<(crate::payer::PayerOptions, crate::checkout::config::CheckoutOptions)>();
    options.subschema_for::<(crate::books::SalesQuery, crate::books::TotalsQuery, crate::gate::RefundArguments)>();
    crate::engine::list_types(&mut catalog);
    json!({
        "exported": catalog.exported.take_definitions(true),
        "sent": catalog.sent.take_definitions(true),
        "received": catalog.received.take_definitions(true),
        "options": options.take_definitions(true),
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

/// Gives generic types a schema that is written in place, under no name.
macro_rules! inline {
    ($([$($generics:tt)*] $type:ty => $schema:expr;)*) => {$(
        impl<$($generics)*> JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                core::any::type_name::<Self>().into()
            }

            fn json_schema(all: &mut SchemaGenerator) -> Schema {
                ($schema as fn(&mut SchemaGenerator) -> Schema)(all)
            }
        }
    )*};
}

inline! {
    [A: JsonSchema, R: JsonSchema] Function<A, R> =>
        |all| function(all.subschema_for::<A>(), all.subschema_for::<R>());
    [T: JsonSchema] Switch<T> =>
        |all| json_schema!({"anyOf": [{"type": "boolean"}, all.subschema_for::<T>()]});
    [T: JsonSchema] Setting<T> => SchemaGenerator::subschema_for::<T>;
    [T: JsonSchema] List<T> => SchemaGenerator::subschema_for::<Vec<T>>;
    [const MIN: u64, const MAX: u64] Whole<MIN, MAX> => SchemaGenerator::subschema_for::<u64>;
}

fn function(argument: Schema, reply: Schema) -> Schema {
    json_schema!({"x-function": {"argument": argument, "reply": reply}})
}
