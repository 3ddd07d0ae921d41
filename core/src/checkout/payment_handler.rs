//! How a card becomes a credential that a merchant can charge.

use super::cards::Card;
use super::ucp::{self, Origin, Status};
use crate::clock::iso_time;
use crate::error::Error;
use crate::host::{BoxFuture, Host, Millis, Report};
use crate::json::to_raw;
use crate::options::Setting;
use crate::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

const TIMEOUT: Millis = 30_000;

/// Our side of one UCP payment handler. It reports its own faults to the operator.
pub trait PaymentHandler: Send + Sync {
    /// As merchants list it, such as `com.stripe.payments`.
    fn name(&self) -> &str;

    /// Whether it expects to pay this offer with this card. The buyer is told so before approving.
    fn accepts(&self, card: &Card, offer: &ucp::Handler) -> bool;

    /// Must move no money. After a crash it is called again with the same request.
    fn create_credential<'a>(
        &'a self,
        host: &'a dyn Host,
        request: &'a CredentialRequest<'a>,
    ) -> BoxFuture<'a, Result<Credential, CredentialError>>;

    /// Withdraws a credential that bought nothing. A failure is not retried.
    fn revoke<'a>(&'a self, host: &'a dyn Host, reference: &'a str) -> BoxFuture<'a, ()>;
}

/// An approved purchase whose amount is reserved.
pub struct CredentialRequest<'a> {
    pub transaction_id: &'a str,
    /// A UUID, the same for every try under one approval.
    pub idempotency_key: &'a str,
    pub merchant_origin: &'a Origin,
    pub card: &'a Card,
    /// The merchant's entry for this handler.
    pub offer: &'a ucp::Handler,
    /// In minor units. The credential should be good for no more.
    pub amount: u64,
    /// In upper case.
    pub currency: &'a str,
    pub expires_at: Millis,
}

/// It has no `Debug`, because it can be spent.
#[derive(Deserialize)]
pub struct Credential {
    /// `{ type, token }`, as the handler defines it. It is sent and never stored.
    #[serde(rename = "credential")]
    pub value: Value,
    /// What [`PaymentHandler::revoke`] is given. It is stored until the purchase ends.
    pub reference: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CredentialError {
    /// Not for this merchant or card after all. The buyer gets the merchant's link.
    NotAccepted,
    Declined,
    /// It is tried again for as long as the approval lasts.
    Unavailable,
}

impl super::Checkout {
    /// The first of our handlers that can complete `checkout` without the buyer.
    pub(super) fn handler_for<'a>(
        &self,
        card: &Card,
        checkout: &'a ucp::Checkout,
    ) -> Option<(&dyn PaymentHandler, &'a ucp::Handler)> {
        if checkout.status != Status::ReadyForComplete || checkout.totals_mismatch {
            return None;
        }
        self.payment_handlers.iter().find_map(|handler| {
            let mut offers = checkout.handlers.iter().filter(|offer| offer.name == handler.name());
            Some((&**handler, offers.find(|offer| handler.accepts(card, offer))?))
        })
    }

    pub(super) fn handler_named(&self, name: &str) -> Option<&dyn PaymentHandler> {
        self.payment_handlers.iter().map(Box::as_ref).find(|handler| handler.name() == name)
    }
}

/// One of the `paymentHandlers` option.
pub(super) struct OwnHandler {
    name: String,
    create: String,
    revoke: Option<String>,
}

impl OwnHandler {
    pub fn from_setting(setting: &Setting) -> Result<Self, Error> {
        let mut options = setting.options()?;
        let name =
            options.require("name", "the handler's UCP name, such as \"com.example.pay\"")?;
        let create = options.require("createCredential", "a function that returns a credential")?;
        let revoke = options.read("revoke", Setting::callback)?;
        options.finish()?;
        Ok(Self { name: name.text()?, create: create.callback()?, revoke })
    }

    fn fault(&self, what: &str) -> String {
        format!("The payment handler {} {what}.", self.name)
    }
}

impl PaymentHandler for OwnHandler {
    fn name(&self) -> &str {
        &self.name
    }

    /// It may have a vault of its own, so it is asked about every kind of method.
    fn accepts(&self, _: &Card, _: &ucp::Handler) -> bool {
        true
    }

    fn create_credential<'a>(
        &'a self,
        host: &'a dyn Host,
        request: &'a CredentialRequest<'a>,
    ) -> BoxFuture<'a, Result<Credential, CredentialError>> {
        Box::pin(async move {
            let CredentialRequest { card, offer, .. } = request;
            let argument = json!({
                "transactionId": request.transaction_id,
                "idempotencyKey": request.idempotency_key,
                "merchantOrigin": request.merchant_origin,
                "buyer": card.buyer,
                "card": { "id": card.id, "stripe": card.vaulted() },
                "handler": { "id": offer.id, "version": offer.version, "config": offer.config },
                "amountMinor": request.amount,
                "currency": request.currency,
                "expiresAt": iso_time(request.expires_at),
            });
            let code = "payment_handler_failed";
            let report = match host.call(&self.create, to_raw(&argument), Some(TIMEOUT)).await {
                Ok(reply) => match read_reply(&reply) {
                    Some(outcome) => return outcome,
                    None => Report::new(
                        code,
                        self.fault("must return { credential }, { declined: true } or null"),
                    ),
                },
                Err(failure) => Report::thrown(code, self.fault("failed"), failure),
            };
            host.report(report);
            Err(CredentialError::Unavailable)
        })
    }

    fn revoke<'a>(&'a self, host: &'a dyn Host, reference: &'a str) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            let Some(revoke) = &self.revoke else { return };
            let argument = to_raw(&json!({ "reference": reference }));
            if let Err(failure) = host.call(revoke, argument, Some(TIMEOUT)).await {
                let message = self.fault("could not revoke a credential");
                host.report(Report::thrown("payment_handler_failed", message, failure));
            }
        })
    }
}

fn read_reply(reply: &str) -> Option<Result<Credential, CredentialError>> {
    match serde_json::from_str(reply).ok()? {
        Value::Null => Some(Err(CredentialError::NotAccepted)),
        reply if reply["declined"] == true => Some(Err(CredentialError::Declined)),
        reply => Credential::deserialize(reply).ok().filter(|it| it.value.is_object()).map(Ok),
    }
}
