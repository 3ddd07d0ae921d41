//! How a card becomes a credential that a merchant can charge.

mod own;
pub mod stripe_tokens;

pub use own::OwnHandler;

use super::cards::CardRecord;
use super::stripe::Stripe;
use super::ucp::{Checkout, CheckoutStatus, HandlerOffer, MerchantOrigin};
use crate::common::*;

/// Our side of one UCP payment handler. It reports its own faults to the operator.
pub enum PaymentHandler {
    Own(OwnHandler),
    StripeTokens(Stripe),
}

/// An approved purchase whose amount is reserved.
pub struct CredentialRequest<'a> {
    pub host: &'a dyn Host,
    pub transaction_id: &'a str,
    /// A UUID, the same for every try under one approval.
    pub idempotency_key: &'a str,
    pub merchant_origin: &'a MerchantOrigin,
    pub card: &'a CardRecord,
    /// The merchant's entry for this handler.
    pub offer: &'a HandlerOffer,
    /// In minor units. The credential should be good for no more.
    pub amount: u64,
    /// In upper case.
    pub currency: &'a str,
    pub expires_at: Millis,
}

/// It has no `Debug`, because it can be spent.
#[derive(Deserialize)]
pub struct CardCredential {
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

pub type CredentialResult = Result<CardCredential, CredentialError>;

impl PaymentHandler {
    /// As merchants list it, such as `com.stripe.payments`.
    pub fn name(&self) -> &str {
        match self {
            Self::Own(own) => &own.name,
            Self::StripeTokens(_) => stripe_tokens::NAME,
        }
    }

    /// The offer by which it expects to complete `checkout` without the buyer.
    pub fn offer_in<'a>(
        &self,
        checkout: &'a Checkout,
        card: &CardRecord,
    ) -> Option<&'a HandlerOffer> {
        if checkout.status != CheckoutStatus::ReadyForComplete || checkout.totals_mismatch {
            return None;
        }
        checkout.handlers.iter().filter(|offer| offer.name == self.name()).find(
            |offer| match self {
                // It may have a vault of its own, so it is asked about every kind of method.
                Self::Own(_) => true,
                Self::StripeTokens(_) => stripe_tokens::seller_for(card, offer).is_some(),
            },
        )
    }

    /// Moves no money. After a crash it is called again with the same request.
    pub async fn create_credential(&self, request: &CredentialRequest<'_>) -> CredentialResult {
        match self {
            Self::Own(own) => own.create_credential(request).await,
            Self::StripeTokens(stripe) => stripe_tokens::issue(stripe, request).await,
        }
    }

    /// Withdraws a credential that bought nothing. A failure is not retried.
    pub async fn revoke(&self, host: &dyn Host, reference: &str) {
        match self {
            Self::Own(own) => own.revoke(host, reference).await,
            Self::StripeTokens(stripe) => stripe_tokens::revoke(stripe, host, reference).await,
        }
    }
}
