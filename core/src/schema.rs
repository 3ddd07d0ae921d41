//! JSON Schemas of the types that the TypeScript and Python APIs expose.

use crate::chain::evm::authorization::{Authorization, AuthorizationVerdict};
use crate::codes::Status;
use crate::gate::{FailedEvent, PaidEvent, PendingEvent};
use crate::json::Object;
use crate::terms::Receipt;
use crate::wire::{FacilitatorRequest, SettleOutcome, VerifyResponse, X402Challenge};
use schemars::generate::SchemaSettings;

/// Each type's schema by name, as it is serialized. References are `#/$defs/<name>`.
pub fn definitions() -> Object {
    let mut generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    generator.subschema_for::<X402Challenge>();
    generator.subschema_for::<Receipt>();
    generator.subschema_for::<SettleOutcome>();
    generator.subschema_for::<Status>();
    generator.subschema_for::<FacilitatorRequest>();
    generator.subschema_for::<VerifyResponse>();
    generator.subschema_for::<Authorization>();
    generator.subschema_for::<AuthorizationVerdict>();
    generator.subschema_for::<PaidEvent>();
    generator.subschema_for::<FailedEvent>();
    generator.subschema_for::<PendingEvent>();
    #[cfg(feature = "full")]
    {
        generator.subschema_for::<crate::payer::Quote>();
        generator.subschema_for::<crate::payer::Budget>();
        generator.subschema_for::<crate::payer::PaymentEntry>();
    }
    generator.take_definitions(true)
}
