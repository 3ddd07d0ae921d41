//! One offer, as the page shows it.

use super::words;
use crate::chain::evm::Domain;
use crate::chain::presets;
use crate::common::*;
use crate::gate::Gate;
use crate::wire::channel::BATCH_SETTLEMENT;
use crate::wire::{EIP3009, EXACT, PassTerms, SIGN_IN, TRANSFER_METHOD, UPTO, X402Challenge};

#[derive(Deref)]
pub(super) struct Offer<'a> {
    #[deref]
    pub terms: &'a Terms,
    pub pass: Option<&'a PassTerms>,
    pub is_testnet: bool,
    is_ceiling: bool,
}

pub(super) fn pass_of(challenge: &X402Challenge) -> Option<PassTerms> {
    PassTerms::deserialize(&challenge.extensions.as_ref()?.get(SIGN_IN)?["pass"]).ok()
}

impl<'a> Offer<'a> {
    pub fn all(gate: &Gate, accepts: &'a [Terms], pass: Option<&'a PassTerms>) -> Vec<Self> {
        let tags = gate.price_tags(None);
        let offer = |terms: &'a Terms| {
            let route = tags.iter().map(|tag| tag.route).find(|route| route.made(terms));
            let preset = presets::by_network(&terms.network);
            // A channel's offer looks the same whether or not its gate meters.
            let is_fixed = route.is_some_and(|it| it.abilities.has_fixed_price);
            Self {
                terms,
                pass,
                is_testnet: route.map_or(preset.is_some_and(|it| it.testnet), |it| it.testnet),
                is_ceiling: terms.scheme == UPTO || terms.scheme == BATCH_SETTLEMENT && !is_fixed,
            }
        };
        accepts.iter().map(offer).collect()
    }

    /// Differs if anything does that the person was shown, or that the wallet would sign for.
    pub fn id(&self) -> String {
        let Terms { scheme, network, asset, pay_to, amount, .. } = self.terms;
        let pass = self.pass.map(words::pass).unwrap_or_default();
        let parts = [scheme, network, asset, pay_to, &amount.to_string(), &self.price(), &pass];
        hex::encode(&hash_parts(&parts.map(String::as_bytes))[..16])
    }

    pub fn differs_only_in_scheme(&self, other: &Self) -> bool {
        (self.price(), &self.network, &self.asset, &self.pay_to)
            == (other.price(), &other.network, &other.asset, &other.pay_to)
    }

    /// In whole tokens. `None` if it depends on a request that is not known.
    pub fn figure(&self) -> Option<String> {
        self.extra.get("amountFormatted")?;
        Some(words::amount(self.amount, self.extra.get("decimals")?.as_u64()?.try_into().ok()?))
    }

    pub fn price(&self) -> String {
        let symbol = self.extra_text("symbol").unwrap_or("tokens");
        match self.figure() {
            Some(figure) if self.is_ceiling => format!("Up to {figure} {symbol}"),
            Some(figure) => format!("{figure} {symbol}"),
            None => format!("Priced by request, in {symbol}"),
        }
    }

    pub fn summary(&self) -> String {
        let label = if self.is_testnet { ", a test network" } else { "" };
        format!("{} on {}{label}", self.price(), words::network(&self.network))
    }

    /// `None` outside the EVM, where no browser wallet is asked.
    pub fn chain_id(&self) -> Option<u64> {
        presets::evm_chain_id(&self.network)
    }

    /// What a wallet signs in, if the page can pay this offer: by one signature, and with no gas.
    pub fn domain(&self) -> Option<Domain> {
        if self.scheme != EXACT || self.extra_text(TRANSFER_METHOD) != Some(EIP3009) {
            return None;
        }
        Some(Domain {
            name: self.extra_text("name")?.into(),
            version: self.extra_text("version")?.into(),
            chain_id: self.chain_id()?,
            verifying_contract: self.asset.parse().ok()?,
        })
    }

    /// As `wallet_addEthereumChain` takes it. The seller's own node may have a key in its URL, so a
    /// chain without a preset has only its id, and cannot be added.
    pub fn wallet_chain(&self) -> Option<Value> {
        let id = self.chain_id()?;
        let chain_id = format!("{id:#x}");
        Some(match presets::by_id(id) {
            Some(preset) => json!({
                "chainId": chain_id,
                "chainName": words::network(&self.network),
                "nativeCurrency": {"name": preset.coin, "symbol": preset.coin, "decimals": 18},
                "rpcUrls": [preset.rpc_url],
            }),
            None => json!({"chainId": chain_id}),
        })
    }
}
