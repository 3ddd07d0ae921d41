//! Between WIT values and the engine's JSON.

use crate::wit::types::Error;
use farebox_core::engine::{self, RawObject, mark, unmark};
use serde::Deserialize;
use serde_json::value::RawValue;

/// A host's JSON, ready to embed. Whatever it holds, it cannot spoil the message around it.
pub fn embed(json: &str) -> Box<RawValue> {
    serde_json::from_str(&mark(json)).unwrap_or_default()
}

pub fn object(json: &str) -> RawObject {
    RawObject::parse(&mark(json)).unwrap_or_default()
}

pub fn field<'a, T: Deserialize<'a> + Default>(object: &'a RawObject, name: &str) -> T {
    object.read(name).unwrap_or_default()
}

pub fn json_field(object: &RawObject, name: &str) -> String {
    unmark(object.get(name).unwrap_or(RawValue::NULL).get().into())
}

pub fn error(json: &str) -> Error {
    let error = object(json);
    let fields: RawObject = field(&error, "fields");
    Error {
        name: field(&error, "name"),
        code: field(&error, "code"),
        message: field(&error, "message"),
        retryable: field(&fields, "retryable"),
        retry_after_seconds: fields.read("retryAfterSeconds"),
        refund_transaction: fields.read("refundTransaction"),
    }
}

/// Runs one of the engine's pure functions.
pub fn call(function: &str, input: &str) -> Result<String, Error> {
    let outcome = object(&engine::call(function, embed(input).get()));
    match outcome.get("error") {
        Some(failure) => Err(error(failure.get())),
        None => Ok(json_field(&outcome, "value")),
    }
}
