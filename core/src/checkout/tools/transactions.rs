//! The four tools that return a transaction.

use super::{Arguments, MAX_IDEMPOTENCY_KEY_CHARS, MAX_WAIT_SECONDS, ToolRequest, card_number};
use crate::checkout::error::{ErrorCode, Result};
use crate::checkout::transaction::{self, Funding, LeasedTransaction, PurchaseRequest};
use crate::checkout::ucp::{CheckoutRequest, RequestError};
use crate::common::*;

const MAX_VERSION_CHARS: usize = 100;
const POLL_EVERY: Millis = 250;

impl ToolRequest<'_> {
    pub async fn request_transaction(&self, mut arguments: Arguments) -> Result<Value> {
        let idempotency_key = idempotency_key(&mut arguments)?;
        let origin = self.origin(&mut arguments, "merchantOrigin")?;
        let checkout = checkout(&mut arguments)?;
        let funding = funding(&mut arguments)?;
        arguments.finish()?;
        let (context, buyer) = (self.context, self.caller.buyer()?);
        let request = PurchaseRequest { context, buyer, origin, checkout, funding };
        Ok(request.start_or_resume(&idempotency_key).await?.view(self.service))
    }

    /// Waits for up to `waitSeconds` while the version is still `since`.
    pub async fn get_transaction(&self, mut arguments: Arguments) -> Result<Value> {
        let id = arguments.id("transactionId")?;
        let since = arguments.optional_text("since", MAX_VERSION_CHARS)?;
        let seconds = arguments.optional_integer("waitSeconds", MAX_WAIT_SECONDS)?;
        arguments.finish()?;
        let (buyer, mut wait) = (self.caller.buyer()?, seconds.unwrap_or(0) * 1_000);
        let deadline = self.host.now() + wait;
        loop {
            let transaction = transaction::find_own(self.host, buyer, &id).await?;
            // The sleeps are counted too, in case the host's clock stands still.
            wait = wait.min(deadline.saturating_sub(self.host.now()));
            if wait == 0 || since != Some(transaction.version()) {
                return Ok(transaction.view(self.service));
            }
            let pause = wait.min(POLL_EVERY);
            self.host.sleep(pause).await;
            wait -= pause;
        }
    }

    pub async fn update_transaction(&self, mut arguments: Arguments) -> Result<Value> {
        let id = arguments.id("transactionId")?;
        let version = arguments.text("version", MAX_VERSION_CHARS)?;
        let key = idempotency_key(&mut arguments)?;
        let checkout = checkout(&mut arguments)?;
        arguments.finish()?;
        let leased =
            LeasedTransaction::acquire_own(self.context, self.caller.buyer()?, &id).await?;
        Ok(leased.run(Box::pin(leased.update(&version, &key, &checkout))).await?.view(self.service))
    }

    pub async fn cancel_transaction(&self, mut arguments: Arguments) -> Result<Value> {
        let id = arguments.id("transactionId")?;
        let key = idempotency_key(&mut arguments)?;
        arguments.finish()?;
        let leased =
            LeasedTransaction::acquire_own(self.context, self.caller.buyer()?, &id).await?;
        Ok(leased.run(Box::pin(leased.cancel(&key))).await?.view(self.service))
    }
}

fn idempotency_key(arguments: &mut Arguments) -> Result<String> {
    arguments.text("idempotencyKey", MAX_IDEMPOTENCY_KEY_CHARS)
}

fn funding(arguments: &mut Arguments) -> Result<Funding> {
    match (arguments.optional_id("paymentMethodId")?, arguments.optional_id("setupLinkId")?) {
        (Some(card_id), None) => Ok(Funding::Card(card_id)),
        (None, Some(link_id)) => Ok(Funding::SetupLink(link_id)),
        (None, None) => Err(arguments.missing("paymentMethodId", ", or else `setupLinkId`")),
        _ => Err(arguments.invalid("paymentMethodId", "and `setupLinkId` cannot both be sent")),
    }
}

fn checkout(arguments: &mut Arguments) -> Result<CheckoutRequest> {
    let value = Value::Object(arguments.object("checkout")?);
    let parsed = match card_number::is_in(&value) {
        true => Err(RequestError::PaymentData),
        false => CheckoutRequest::parse(&value),
    };
    parsed.map_err(|bad| match bad {
        RequestError::Invalid(why) => arguments.invalid("checkout", why),
        RequestError::PaymentData => ErrorCode::PaymentDataRefused.error(
            "The checkout holds payment data or a card number, and was neither stored nor sent.",
        ),
    })
}
