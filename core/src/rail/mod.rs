//! Ways to pay. A rail knows one scheme on one token; the gate knows none of them.

pub mod checks;
mod evm;
mod family;
#[cfg(feature = "full")]
mod foreign;
#[cfg(feature = "full")]
mod listing;
mod proof;
mod setup;
#[cfg(feature = "full")]
mod svm;
mod watch;

pub use evm::{Relaying, SettleOptions};
#[cfg(not(feature = "full"))]
pub use family::needs_full_build;
pub use setup::{RailOptions, Storage, rails_for};
#[cfg(feature = "full")]
pub use svm::sponsored;
pub use watch::{Background, Notice, WATCH, Watch};

use crate::chain::evm::Node;
use crate::chain::transfer::{SIGNED_PROOF, UNSIGNED_PROOF};
use crate::codes::{PaymentError, Problem, Reason};
use crate::host::{BoxFuture, Host, Millis};
use crate::json::Object;
use crate::prelude::*;
use crate::settle::{Attempt, Settlement};
use crate::store::conformance::Check;
use crate::terms::Resource;
use crate::wire::{FacilitatorRequest, Payment, PaymentPayload, PaymentRequirements, UPTO};
use alloy_primitives::{B256, U256};
use serde_json::value::RawValue;

/// A payment with less time left than this would expire before it is mined.
pub const SETTLING_SECONDS: u64 = 5;

/// How far beyond `maxTimeoutSeconds` a payment may stay valid. Its record must outlive it.
pub const MAX_EXTRA_VALIDITY: Millis = 24 * 60 * 60 * 1000;

pub trait Rail: Send + Sync {
    fn route(&self) -> &Route;

    /// The rail's own members of the offer's `extra`.
    fn extra<'a>(&'a self, host: &'a dyn Host) -> BoxFuture<'a, Result<Object, Problem>>;

    /// Tries the services that the rail depends on, without moving money. See [`checks`].
    fn self_test<'a>(&'a self, host: &'a dyn Host) -> BoxFuture<'a, Vec<Check>>;

    /// `None` if the payload is not of this rail's form.
    fn identify(&self, payment: &Payment) -> Option<Identity>;

    /// The key to claim, for a rail that must ask someone for it. `id` is `identify`'s.
    fn claim_key<'a>(
        &'a self,
        _host: &'a dyn Host,
        _payment: &'a Payment,
        id: B256,
    ) -> BoxFuture<'a, Result<B256, PaymentError>> {
        Box::pin(async move { Ok(id) })
    }

    /// Nothing runs on credit on this rail, whatever the gate's flow.
    fn must_settle_first(&self) -> bool {
        false
    }

    /// The node at which settled payments are watched, where blocks can be replaced.
    fn watched_node(&self) -> Option<&Node> {
        None
    }

    /// Judges a payment that has no record. Whatever passes may claim its key, so this must prove
    /// that the payer made it.
    fn check<'a>(
        &'a self,
        host: &'a dyn Host,
        sale: Sale<'a>,
    ) -> BoxFuture<'a, Result<Checked, PaymentError>>;

    /// Finds out whether the payment would settle, before a run that is paid for afterwards.
    fn verify<'a>(
        &'a self,
        host: &'a dyn Host,
        sale: Sale<'a>,
    ) -> BoxFuture<'a, Result<(), PaymentError>>;

    /// Moves the money. It may be called again for the same payment, even after a crash, and must
    /// then never move money twice.
    fn settle<'a>(
        &'a self,
        host: &'a dyn Host,
        sale: Sale<'a>,
        attempt: &'a Attempt<'a>,
    ) -> BoxFuture<'a, Settlement>;
}

/// The parts of an offer that only configuration decides.
#[derive(Debug, Clone, PartialEq)]
pub struct Route {
    pub scheme: String,
    pub network: String,
    pub asset: String,
    pub pay_to: String,
    /// The `assetTransferMethod`, where the scheme has several.
    pub method: Option<&'static str>,
    pub decimals: u8,
    pub symbol: Option<String>,
    pub testnet: bool,
}

impl Route {
    /// The run comes first, and says how much of the price to charge.
    pub fn is_metered(&self) -> bool {
        self.scheme == UPTO
    }

    /// The buyer transfers first, and then presents the transaction.
    pub fn is_proof(&self) -> bool {
        is_proof(&self.scheme)
    }
}

fn is_proof(scheme: &str) -> bool {
    matches!(scheme, SIGNED_PROOF | UNSIGNED_PROOF)
}

/// Both hashes are of parsed values, so no respelling of a payment changes them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Identity {
    /// Equal for all payments of which at most one can settle.
    pub id: B256,
    /// Equal only for copies of one payment.
    pub digest: B256,
}

pub struct Checked {
    pub payer: String,
    /// When the payment stops being able to buy anything new.
    pub valid_until: Millis,
}

/// A payment, and the terms that it is held to. The terms are ours and carry no ticket.
#[derive(Clone, Copy)]
pub struct Sale<'a> {
    pub payment: &'a Payment,
    pub terms: &'a PaymentRequirements,
    pub resource: &'a Resource,
    /// What a facilitator is sent as the payment's `extensions`.
    pub extensions: Option<&'a RawValue>,
}

impl<'a> Sale<'a> {
    /// A v1 payment is sent as v2: the signature is the same in both.
    pub fn facilitator_request(&self, payload: &'a RawValue) -> FacilitatorRequest<'a> {
        FacilitatorRequest {
            x402_version: 2,
            payment_payload: PaymentPayload {
                x402_version: 2,
                resource: Some(self.resource).filter(|resource| !resource.url.is_empty()),
                accepted: self.terms,
                payload,
                extensions: self.extensions,
            },
            payment_requirements: self.terms,
        }
    }

    fn check_amount(&self, amount: U256) -> Result<(), Reason> {
        match amount.cmp(&self.terms.amount) {
            core::cmp::Ordering::Less => Err(Reason::AmountTooLow),
            core::cmp::Ordering::Greater => Err(Reason::AmountTooHigh),
            core::cmp::Ordering::Equal => Ok(()),
        }
    }

    fn check_validity(&self, now: Millis, valid_until: Millis) -> Result<(), Reason> {
        let longest = now + self.terms.max_timeout_seconds * 1000 + MAX_EXTRA_VALIDITY;
        if valid_until > longest { Err(Reason::ValidityTooLong) } else { Ok(()) }
    }
}

/// Identifies a payment for an offer that the gate no longer makes, so its buyer can still collect.
pub fn identify_retired(payment: &Payment) -> Option<Identity> {
    #[cfg(feature = "full")]
    if let Some(identity) =
        svm::identify_retired(payment).or_else(|| foreign::identify_retired(payment))
    {
        return Some(identity);
    }
    if is_proof(&payment.scheme) {
        return proof::identify_on_evm(payment);
    }
    evm::identify(payment, &payment.network, payment.asset.as_ref()?.parse().ok()?)
}
