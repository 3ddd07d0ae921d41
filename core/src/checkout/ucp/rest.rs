//! The REST binding.

use super::error::retry_after;
use super::operation::{Action, Operation};
use super::sender::Sender;
use super::{CallError, Refusal};
use crate::guard::WebUrl;
use crate::prelude::*;
use fluent_uri::pct_enc::EString;
use fluent_uri::pct_enc::encoder::{Data, Path};
use serde_json::Value;

pub(super) async fn call(
    sender: &Sender<'_>,
    operation: &Operation<'_>,
) -> Result<Value, CallError> {
    // No encoding keeps a client from reading these as steps along the path.
    if matches!(operation.id, Some("" | "." | "..")) {
        return Err(CallError::Unsent);
    }
    let mut id = EString::<Path>::new();
    id.encode_str::<Data>(operation.id.unwrap_or_default());
    let (method, path) = match operation.action {
        Action::Create => ("POST", "checkout-sessions".into()),
        Action::Get => ("GET", format!("checkout-sessions/{id}")),
        Action::Update => ("PUT", format!("checkout-sessions/{id}")),
        Action::Complete => ("POST", format!("checkout-sessions/{id}/complete")),
        Action::Cancel => ("POST", format!("checkout-sessions/{id}/cancel")),
        Action::GetOrder => ("GET", format!("orders/{id}")),
    };
    let path = format!("{}/{path}", sender.endpoint.path.trim_end_matches('/'));
    let url = WebUrl { path, ..sender.endpoint.clone() };
    let headers = [
        ("accept", Some("application/json")),
        ("idempotency-key", operation.idempotency_key.as_deref()),
    ];
    let response = sender.send(method, &url, &headers, operation.body.as_ref()).await?;
    let body = serde_json::from_str(&response.body).unwrap_or_default();
    if (200..300).contains(&response.status) {
        return Ok(body);
    }
    let wait = retry_after(&response, sender.host.now());
    Err(CallError::from_status(Refusal::read(response.status, &body), wait))
}
