//! The calls that a platform makes to a merchant.

use super::error::{CallError, CallResult, MerchantRefusal};
use super::negotiation::Transport;
use super::operation::{OperationKind, UcpOperation};
use super::sender::{MerchantClient, Sender};
use super::{Checkout, CheckoutRequest, CheckoutStatus, Instrument};
use super::{MAX_REPLY_DEPTH, drop_nulls, items, mcp, platform, rest};
use crate::common::*;
use crate::json::depth;

/// An open checkout is stored with its transaction, which is rewritten at every step.
const MAX_OPEN_CHECKOUT_BYTES: usize = 256 << 10;

/// It never repeats a call that may have arrived: not every merchant honours idempotency keys.
///
/// Each write takes a `key`: any text that is unique to that write among all buyers. The same key
/// and arguments send the same body under the same `Idempotency-Key`.
impl MerchantClient<'_> {
    pub async fn create(&self, request: &CheckoutRequest, key: &str) -> CallResult {
        let body = Some(request.body(self.merchant.version, None));
        self.checkout(UcpOperation::write(OperationKind::CreateCheckout, None, body, key)).await
    }

    pub async fn get(&self, id: &str) -> CallResult {
        self.checkout(UcpOperation::read(OperationKind::GetCheckout, id)).await
    }

    /// Replaces `old`, which supplies the ids that `new` leaves out.
    pub async fn update(&self, old: &Checkout, new: &CheckoutRequest, key: &str) -> CallResult {
        let body = Some(new.body(self.merchant.version, Some(old)));
        self.checkout(UcpOperation::write(OperationKind::UpdateCheckout, Some(&old.id), body, key))
            .await
    }

    /// `Ok` is not yet an order: a decline may come as a checkout with an error message.
    pub async fn complete(&self, id: &str, instrument: &Instrument, key: &str) -> CallResult {
        let body = Some(instrument.body(self.merchant.version));
        let operation = UcpOperation::write(OperationKind::CompleteCheckout, Some(id), body, key);
        let secret = instrument.credential["token"].as_str();
        self.checkout(UcpOperation { secret, ..operation }).await
    }

    pub async fn cancel(&self, id: &str, key: &str) -> CallResult {
        self.checkout(UcpOperation::write(OperationKind::CancelCheckout, Some(id), None, key)).await
    }

    /// The order as the merchant wrote it, with its links unchecked.
    #[allow(dead_code, reason = "No tool reads an order, but the client is tested whole.")]
    pub async fn order(&self, id: &str) -> CallResult<Value> {
        if !self.merchant.capabilities.iter().any(|it| it.supported && it.name == platform::ORDER) {
            return Err(CallError::Unsent);
        }
        self.call(&UcpOperation::read(OperationKind::GetOrder, id)).await
    }

    async fn checkout(&self, operation: UcpOperation<'_>) -> CallResult {
        let body = self.call(&operation).await?;
        let fits = |checkout: &Checkout| {
            matches!(checkout.status, CheckoutStatus::Completed | CheckoutStatus::Canceled)
                || to_json(checkout).len() <= MAX_OPEN_CHECKOUT_BYTES
        };
        let checkout = Checkout::read(&body, self.merchant, &self.client.guard);
        checkout.filter(fits).ok_or(CallError::UNREADABLE)
    }

    /// Gives the resource that was asked for, and never another.
    async fn call(&self, operation: &UcpOperation<'_>) -> CallResult<Value> {
        let sender = Sender::new(self, operation.secret).await.ok_or(CallError::Unsent)?;
        let reply = match self.merchant.transport {
            Transport::Rest => rest::call(&sender, operation).await,
            Transport::Mcp => mcp::call(&sender, operation).await,
        };
        let resource = reply.and_then(resource_in)?;
        let is_wanted = operation.id.is_none_or(|id| resource["id"] == id);
        if is_wanted { Ok(resource) } else { Err(CallError::UNREADABLE) }
    }
}

/// A commercial failure comes as a success that holds messages and no resource.
fn resource_in(mut body: Value) -> CallResult<Value> {
    if depth(&body) > MAX_REPLY_DEPTH {
        return Err(CallError::UNREADABLE);
    }
    drop_nulls(&mut body);
    // The MCP examples of 2026-01-23 wrap the resource.
    if body.get("id").is_none()
        && let Some(wrapped) = body.get_mut("checkout")
    {
        return Ok(wrapped.take());
    }
    let has_error = items(&body["messages"]).iter().any(|message| message["type"] == "error");
    if body.get("id").is_none() && (has_error || body["ucp"]["status"] == "error") {
        return Err(MerchantRefusal::read(200, &body).classify_by_code());
    }
    Ok(body)
}
