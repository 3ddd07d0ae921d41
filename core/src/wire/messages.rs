//! The x402 v2 messages that we write or read whole. Field order is the order on the wire.

use crate::common::*;
use crate::terms::Resource;

/// What a seller answers to an unpaid request: the specification's `PaymentRequired`.
#[skip_serializing_none]
#[apply(to_binding!)]
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct X402Challenge {
    pub x402_version: u8,
    pub resource: Resource,
    pub accepts: Vec<Terms>,
    pub error: Option<String>,
    pub extensions: Option<Object>,
}

/// A buyer's payment.
#[skip_serializing_none]
#[apply(to_binding!)]
#[derive(Debug, Clone)]
pub struct PaymentPayload<'a> {
    pub x402_version: u8,
    pub resource: Option<&'a Resource>,
    pub accepted: &'a Terms,
    #[cfg_attr(feature = "schema", schemars(with = "Object"))]
    pub payload: &'a RawValue,
    #[cfg_attr(feature = "schema", schemars(with = "Option<Object>"))]
    pub extensions: Option<&'a RawValue>,
}

/// The body of a facilitator's `/verify` and `/settle`.
#[apply(to_binding!)]
#[derive(Debug, Clone)]
pub struct FacilitatorRequest<'a> {
    pub x402_version: u8,
    pub payment_payload: PaymentPayload<'a>,
    pub payment_requirements: &'a Terms,
}

impl<'a> FacilitatorRequest<'a> {
    /// `payload` is the credential's, in the rail's one spelling. A v1 payment is sent as v2: the
    /// signature is the same in both.
    pub fn new(credential: &'a Credential, terms: &'a Terms, payload: &'a RawValue) -> Self {
        let payment_payload = PaymentPayload {
            x402_version: 2,
            resource: Some(&credential.resource).filter(|resource| !resource.url.is_empty()),
            accepted: terms,
            payload,
            extensions: credential.extensions.as_deref(),
        };
        Self { x402_version: 2, payment_payload, payment_requirements: terms }
    }

    /// For a payment that buys no resource, such as a refund.
    pub fn bare(terms: &'a Terms, payload: &'a RawValue) -> Self {
        let (resource, extensions) = (None, None);
        let payment_payload =
            PaymentPayload { x402_version: 2, resource, accepted: terms, payload, extensions };
        Self { x402_version: 2, payment_payload, payment_requirements: terms }
    }
}

/// The period that a payment buys.
#[skip_serializing_none]
#[apply(to_binding!)]
#[derive(Debug, Clone, Deserialize)]
pub struct PassTerms {
    /// The same for all of a seller's tools that may share the pass.
    pub id: String,
    pub seconds: u64,
    /// The most calls in that time.
    pub calls: Option<u64>,
}

/// A facilitator's answer to `/verify`.
#[skip_serializing_none]
#[apply(to_binding!)]
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct VerifyResponse {
    pub is_valid: bool,
    pub invalid_reason: Option<String>,
    pub invalid_message: Option<String>,
    pub payer: Option<String>,
    /// For a payment channel, its state on chain.
    #[cfg_attr(feature = "schema", schemars(with = "Option<Object>"))]
    pub extra: Option<Value>,
}

/// A facilitator's answer to `/settle`, and the receipt that a buyer sees.
#[skip_serializing_none]
#[apply(to_binding!)]
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub struct SettleOutcome {
    pub success: bool,
    pub transaction: Option<String>,
    pub network: Option<String>,
    pub payer: Option<String>,
    pub amount: Option<String>,
    pub error_reason: Option<String>,
    pub error_message: Option<String>,
    /// For a payment channel, what was charged and how the channel stands.
    #[cfg_attr(feature = "schema", schemars(with = "Option<Object>"))]
    pub extra: Option<Value>,
}

impl Receipt {
    /// The part of the receipt that goes to the buyer.
    pub fn outcome(&self) -> SettleOutcome {
        let (transaction, amount) = match self.channel.as_ref().map(|it| &it.transfer) {
            Some(Some(moved)) => (moved.transaction.clone(), Some(moved.amount.to_string())),
            Some(None) => (String::new(), Some(String::new())),
            None => {
                let is_metered = self.scheme == super::UPTO && !self.is_open;
                (self.transaction.clone(), is_metered.then(|| self.amount.to_string()))
            }
        };
        SettleOutcome {
            success: true,
            transaction: Some(transaction),
            network: Some(self.network.clone()),
            payer: Some(self.payer.clone()),
            amount,
            extra: super::channel::ReceiptExtra::of(self).map(|it| json!(it)),
            ..SettleOutcome::default()
        }
    }
}
