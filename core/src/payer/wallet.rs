//! What the payer needs from a chain family. Nothing outside a wallet knows any chain.

use super::evm::EvmWallet;
use super::{Allowed, Asset, Choice, Funds, Offer, RailRank, SignedPayload, SignedPayment};
use crate::chain::RpcError;
use crate::chain::evm::SignError;
use crate::common::*;

/// How far a chain's clock may be from ours.
pub(super) const CLOCK_SKEW: Millis = 120_000;
/// How long a transaction of the payer's own is waited for.
const MINING_TIME: Millis = 120_000;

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

impl AllowedChain {
    /// Of the seat that a call holds while it makes a transaction. An account's are numbered, so it
    /// makes them one at a time.
    pub fn sender_key(&self) -> String {
        format!("farebox:sender:{}:{}", self.network, self.address.as_deref().unwrap_or_default())
    }
}

/// One account on one chain.
#[async_trait]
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

    /// Itself, if its chain can have payment channels.
    fn channels(&self) -> Option<&EvmWallet> {
        None
    }

    /// Asks the chain whether an allowance must be given first. It changes nothing.
    async fn needs_allowance(&self, _: &dyn Host, _: &Offer) -> Result<Allowed<bool>, Error> {
        Ok(Ok(false))
    }

    /// Must not move the payment's money: what it gives is stored before anything is sent.
    async fn sign(&self, host: &dyn Host, choice: Choice<'_>) -> Result<SignedPayload, Error>;

    /// Signs a sign-in, and writes the signature as its family does.
    async fn sign_message(&self, host: &dyn Host, text: &str) -> Result<String, SignError>;

    /// Sends the payment's own transfer, if it has one. A node refuses one that it knows, so only
    /// [`Wallet::resolve`] can tell what came of it.
    async fn broadcast(&self, host: &dyn Host, payment: &SignedPayment);

    /// What the chain shows. `Held` until that is certain.
    async fn resolve(&self, host: &dyn Host, payment: &SignedPayment) -> Result<Funds, RpcError>;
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
