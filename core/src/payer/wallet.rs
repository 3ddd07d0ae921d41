//! What the payer needs from a chain family. Nothing outside a wallet knows any chain.

use super::{Allowed, Asset, Funds, Offer, RailRank, SignedPayload, SignedPayment};
use crate::chain::RpcError;
use crate::common::*;
use core::future::ready;

/// How far a chain's clock may be from ours.
pub(super) const CLOCK_SKEW: Millis = 120_000;
/// How long a transaction of the payer's own is waited for.
const MINING_TIME: Millis = 120_000;

pub(super) type Attempt<'a, T, E = Error> = BoxFuture<'a, Result<T, E>>;

/// One of `policy.chains`.
pub(super) struct AllowedChain {
    /// CAIP-2.
    pub network: String,
    pub is_testnet: bool,
    /// `None` in a payer that has no key.
    pub address: Option<String>,
    /// Those of `policy.tokens` that are on it.
    pub assets: Vec<Asset>,
    pub wallet: Box<dyn Wallet>,
}

/// One account on one chain.
pub(super) trait Wallet: Send + Sync {
    /// Whether this is the chain that a token's `chain` names.
    fn is_named(&self, chain: Value) -> bool;

    /// Reads an entry of `policy.tokens`, and can pay in it from then on.
    fn add_token(&mut self, token: &Setting) -> Result<Asset, Error>;

    /// A preset, whether or not the policy allows it.
    fn preset(&self, address: &str) -> Option<Asset>;

    /// The one spelling of an account or an asset. `None` if it is not of this chain's form.
    fn spell(&self, address: &str) -> Option<String>;

    /// Reads an entry of `policy.recipients`.
    fn read_account(&self, account: &Setting) -> Result<String, Error>;

    /// Judges offline whether it can pay so. The offer's asset is one that the policy allows.
    fn rank(&self, offer: &Offer) -> Allowed<RailRank>;

    /// Asks the chain whether an allowance must be given first. It changes nothing.
    fn needs_allowance<'a>(&'a self, _: &'a dyn Host, _: &'a Offer) -> Attempt<'a, Allowed<bool>> {
        Box::pin(ready(Ok(Ok(false))))
    }

    /// Must not move the payment's money: what it gives is stored before anything is sent.
    fn sign<'a>(&'a self, host: &'a dyn Host, what: SignRequest<'a>) -> Attempt<'a, SignedPayload>;

    /// Sends the payment's own transfer, if it has one. A node refuses one that it knows, so only
    /// [`Wallet::resolve`] can tell what came of it.
    fn broadcast<'a>(&'a self, host: &'a dyn Host, of: &'a SignedPayment) -> BoxFuture<'a, ()>;

    /// What the chain shows. `Held` until that is certain.
    fn resolve<'a>(&'a self, host: &'a dyn Host, of: &'a SignedPayment) -> Resolution<'a>;
}

pub(super) type Resolution<'a> = Attempt<'a, Funds, RpcError>;

pub(super) struct SignRequest<'a> {
    pub offer: &'a Offer,
    /// The payment is a transfer, or needs an allowance.
    pub spends_gas: bool,
    pub valid_seconds: u64,
    /// The most that the policy could ever spend of this token, which bounds an allowance.
    pub budget: U256,
}

/// Adds an entry of `policy.tokens` to every chain that has it.
pub(super) fn allow_token(chains: &mut [AllowedChain], token: &Setting) -> Result<(), Error> {
    let (is_only_chain, mut found, mut token) = (chains.len() == 1, false, token.clone());
    // One address can be different tokens on different chains.
    let named = token.value.as_object_mut().and_then(|members| members.shift_remove("chain"));
    for AllowedChain { wallet, assets, .. } in chains {
        let asset = if token.value.is_object() {
            let is_here = named.clone().map_or(is_only_chain, |chain| wallet.is_named(chain));
            is_here.then(|| wallet.add_token(&token)).transpose()?
        } else {
            wallet.add_token(&token).ok()
        };
        found |= asset.is_some();
        assets.extend(asset);
    }
    found.then_some(()).ok_or_else(|| {
        token.error(
            "is not a known token on any of `policy.chains`. Use a symbol such as \"USDC\", or an \
             object with `address`, `decimals` and, among several chains, `chain`",
        )
    })
}

/// The pauses between looks at a transaction. They add up to `limit` at most, and one pause more.
pub(super) fn mining_pauses(limit: Millis) -> impl Iterator<Item = Millis> {
    let next = |&(waited, pause): &(Millis, Millis)| Some((waited + pause, (pause * 2).min(2_000)));
    let steps = core::iter::successors(Some((0, 100)), next);
    steps.map_while(move |(waited, pause)| (waited < MINING_TIME.min(limit)).then_some(pause))
}
