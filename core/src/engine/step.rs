//! The messages between a task and the binding that drives it.

use super::Returned;
use crate::common::*;
use crate::json::reserved::unmark;
use serde::de::value::StrDeserializer;

/// What a task wants next. It has ended if there is a `value` or an `error`.
#[skip_serializing_none]
#[apply(to_binding!)]
#[derive(Default)]
pub(super) struct Step {
    /// To be started, even in the last step. They may overlap.
    pub effects: Vec<StepEffect>,
    /// The ids of sleeps and requests whose replies are no longer wanted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cancel: Vec<u32>,
    value: Option<Box<RawValue>>,
    error: Option<Error>,
}

impl Step {
    pub fn ending(self, outcome: Result<Returned, Error>) -> Self {
        match outcome {
            Ok(Returned(value)) => Self { value: Some(value), ..self },
            Err(error) => Self { error: Some(error), ..self },
        }
    }

    pub fn text(&self) -> String {
        unmark(to_json(self))
    }
}

/// Something for the binding to do. One with an `id` needs a reply or a failure.
#[apply(to_binding!)]
#[serde(tag = "type", rename_all_fields = "camelCase")]
#[cfg_attr(feature = "schema", schemars(rename = "Effect"))]
pub(super) enum StepEffect {
    /// Send a request, without following redirects or retrying. The reply is an `HttpResponse`.
    Http {
        id: u32,
        #[serde(flatten)]
        request: HttpRequest,
    },
    /// Read from the store. The reply is a `Stored`, or null.
    Get { id: u32, key: String, timeout_ms: Millis },
    /// Write if the key is at `expectedVersion`, and reply whether it was. Keep the value for
    /// `keepMs` of real time, or for good if that is null.
    Swap {
        id: u32,
        key: String,
        expected_version: u64,
        value: String,
        keep_ms: Option<Millis>,
        timeout_ms: Millis,
    },
    /// Ask the store's books. The reply is a list of strings.
    Books { id: u32, request: crate::host::BooksRequest, timeout_ms: Millis },
    /// The reply is null.
    Sleep { id: u32, ms: Millis },
    /// Call a function, and reply with what it returned.
    Call { id: u32, name: String, argument: Box<RawValue>, timeout_ms: Option<Millis> },
    /// Call a function without waiting for it.
    Notify { name: String, argument: Box<RawValue> },
    /// Tell `onError` of a fault.
    Report(Report),
}

/// An unknown name counts as `Other`, which promises nothing about what was done.
pub(super) fn failure_kind(name: &str) -> FailureKind {
    let name = StrDeserializer::<serde_json::Error>::new(name);
    FailureKind::deserialize(name).unwrap_or(FailureKind::Other)
}

#[cfg(feature = "schema")]
pub(super) fn list_types(catalog: &mut crate::schema::Catalog) {
    catalog.sends::<Step>();
    catalog.receives::<(FailureKind, crate::host::HttpResponse, crate::host::Stored)>();
}
