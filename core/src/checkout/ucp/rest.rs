//! The REST binding.

use super::error::{CallError, CallResult, MerchantRefusal, retry_after};
use super::operation::{OperationKind, UcpOperation};
use super::sender::Sender;
use crate::guard::WebUrl;
use crate::prelude::*;
use fluent_uri::pct_enc::EString;
use fluent_uri::pct_enc::encoder::{Data, Path};

pub(super) async fn call(sender: &Sender<'_>, operation: &UcpOperation<'_>) -> CallResult<Value> {
    // No encoding keeps a client from reading these as steps along the path.
    if matches!(operation.id, Some("" | "." | "..")) {
        return Err(CallError::Unsent);
    }
    let mut id = EString::<Path>::new();
    id.encode_str::<Data>(operation.id.unwrap_or_default());
    let (method, path) = match operation.kind {
        OperationKind::CreateCheckout => ("POST", "checkout-sessions".into()),
        OperationKind::GetCheckout => ("GET", format!("checkout-sessions/{id}")),
        OperationKind::UpdateCheckout => ("PUT", format!("checkout-sessions/{id}")),
        OperationKind::CompleteCheckout => ("POST", format!("checkout-sessions/{id}/complete")),
        OperationKind::CancelCheckout => ("POST", format!("checkout-sessions/{id}/cancel")),
        OperationKind::GetOrder => ("GET", format!("orders/{id}")),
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
    let wait = retry_after(&response, sender.to.host.now());
    Err(CallError::from_status(MerchantRefusal::read(response.status, &body), wait))
}
