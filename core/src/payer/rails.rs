//! The ways to pay, and which of them the user allows.

use super::errors::unsupported;
use super::{Allowed, Offer, PayerOptions, PaymentPolicy, PolicyRule};
use crate::chain::Confirmations;
use crate::chain::transfer::{SIGNED_PROOF, UNSIGNED_PROOF};
use crate::common::*;

/// The better way to pay comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RailRank {
    Channel,
    Exact,
    ExactByAllowance,
    /// The seller may take less than was signed for.
    Metered,
    /// A channel whose seller has just refused a payment on it.
    ShunnedChannel,
    /// This and the next are a transfer of the payer's own, which spends gas.
    SignedProof,
    UnsignedProof,
}

/// How a wallet reaches its chain, and the ways to pay that spend gas, which the user must ask for.
#[derive(Clone)]
pub(super) struct Rails {
    pub rpc_url: Option<String>,
    pub approve_permit2: bool,
    pub signed_proof: bool,
    pub unsigned_proof: bool,
    /// The most that one transaction may cost, as a decimal in the chain's own coin.
    pub max_gas_fee: Setting,
    pub confirmations: Confirmations,
}

impl Rails {
    pub fn new(given: &PayerOptions, rules: &PaymentPolicy) -> Result<Self, Error> {
        let proof = given.onchain_proof.as_ref().and_then(|it| it.0.as_ref());
        let usual_fee = || Setting { name: "policy.maxGasFee".into(), value: "0.002".into() };
        Ok(Self {
            rpc_url: given.rpc_url.clone().map(|it| it.0),
            approve_permit2: given.approve_permit2 == Some(true),
            signed_proof: proof.is_some(),
            unsigned_proof: proof.is_some_and(|it| it.allow_unsigned == Some(true)),
            max_gas_fee: rules.max_gas_fee.as_deref().cloned().unwrap_or_else(usual_fee),
            confirmations: Confirmations::of(&given.min_confirmations)?,
        })
    }

    /// `None` if the offer is on no proof rail.
    pub fn proof_rank(&self, offer: &Offer) -> Allowed<Option<RailRank>> {
        let not_allowed = |fix| {
            let message = format!("This offer is paid by a transfer, with gas. {fix}");
            Err(PolicyRule::GasNotAllowed.refuses(message))
        };
        match offer.scheme.as_str() {
            SIGNED_PROOF if !self.signed_proof => not_allowed("Set `onchainProof` to allow that."),
            UNSIGNED_PROOF if !self.unsigned_proof => not_allowed(
                "Anyone who sees the transfer can take its result. Set \
                 `onchainProof.allowUnsigned` to allow that.",
            ),
            SIGNED_PROOF if offer.ticket().is_none() => {
                Err(unsupported("The offer lacks extra.ticket."))
            }
            SIGNED_PROOF => Ok(Some(RailRank::SignedProof)),
            UNSIGNED_PROOF => Ok(Some(RailRank::UnsignedProof)),
            _ => Ok(None),
        }
    }
}

/// The payload that presents a transfer. If the proof is a signed one, `sign` is given its ticket.
pub(super) async fn proof_payload<'a, F: Future<Output = Result<impl ToString, Error>>>(
    offer: &'a Offer,
    transaction: &str,
    sign: impl FnOnce(&'a str) -> F,
) -> Result<Value, Error> {
    Ok(match offer.ticket().filter(|_| offer.scheme == SIGNED_PROOF) {
        Some(ticket) => {
            json!({"txHash": transaction, "signature": sign(ticket).await?.to_string()})
        }
        None => {
            json!({"nonce": offer.extra_text("nonce").unwrap_or_default(), "txHash": transaction})
        }
    })
}
