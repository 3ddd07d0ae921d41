//! A payment handler that the operator wrote.

use super::{CardCredential, CredentialError, CredentialRequest, CredentialResult};
use crate::common::*;

const TIMEOUT: Millis = 30_000;

options! {
    /// Your side of one UCP payment handler.
    pub struct OwnHandler {
        /// As merchants list it, such as `com.example.pay`.
        name: String = "the handler's UCP name, such as \"com.example.pay\"",
        /// Must move no money. After a throw or a crash, it is called again with the same request.
        create_credential: Function<Object> = "a function that returns a credential",
        /// Withdraws a credential that bought nothing.
        revoke: Option<Function<Object>>,
    }
}

impl OwnHandler {
    pub(super) async fn create_credential(
        &self,
        request: &CredentialRequest<'_>,
    ) -> CredentialResult {
        let CredentialRequest { host, card, offer, .. } = request;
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
        let reply = host.call(&self.create_credential, to_raw(&argument), Some(TIMEOUT)).await;
        let rule = "must return { credential }, { declined: true } or null";
        host.report(match reply.map(|reply| read_reply(&reply)) {
            Ok(Some(outcome)) => return outcome,
            Ok(None) => Report::new("payment_handler_failed", self.fault(rule)),
            Err(failure) => Report::thrown("payment_handler_failed", self.fault("failed"), failure),
        });
        Err(CredentialError::Unavailable)
    }

    pub(super) async fn revoke(&self, host: &dyn Host, reference: &str) {
        let Some(revoke) = &self.revoke else { return };
        let argument = to_raw(&json!({ "reference": reference }));
        if let Err(failure) = host.call(revoke, argument, Some(TIMEOUT)).await {
            let message = self.fault("could not revoke a credential");
            host.report(Report::thrown("payment_handler_failed", message, failure));
        }
    }

    fn fault(&self, what: &str) -> String {
        format!("The payment handler {} {what}.", self.name)
    }
}

fn read_reply(reply: &str) -> Option<CredentialResult> {
    match serde_json::from_str(reply).ok()? {
        Value::Null => Some(Err(CredentialError::NotAccepted)),
        reply if reply["declined"] == true => Some(Err(CredentialError::Declined)),
        reply => CardCredential::deserialize(reply).ok().filter(|it| it.value.is_object()).map(Ok),
    }
}
