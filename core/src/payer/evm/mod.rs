//! The payer's account on an EVM chain.

mod gas;
mod resolve;
mod sign;

pub(super) use resolve::read_grant;

use super::errors::missing_key;
use super::keys::WalletFamily;
use super::policy::read_decimal;
use super::wallet::{Attempt, Resolution};
use super::{
    Allowed, AllowedChain, Asset, Offer, RailRank, Rails, SignRequest, SignedPayload,
    SignedPayment, Wallet,
};
use crate::chain::evm::contracts::Proxies;
use crate::chain::evm::{Chain, Signer, Token, read_address};
use crate::chain::transfer::NATIVE;
use crate::common::*;
use alloy_primitives::Address;

const COIN_DECIMALS: u8 = 18;

pub(super) const FAMILY: WalletFamily = WalletFamily {
    namespace: crate::chain::EVM,
    default_chains: ["base", "base-sepolia"],
    address_of: |key| Ok(Signer::read(key)?.address().to_string()),
    open,
};

struct EvmWallet {
    chain: Chain,
    /// The symbol of the chain's own coin.
    coin: &'static str,
    signer: Option<Signer>,
    rails: Rails,
    /// In wei.
    max_gas_fee: U256,
    tokens: Vec<Token>,
    proxies: Proxies,
}

fn open(
    chain: &Setting,
    rpc_url: Option<String>,
    key: Option<&Setting>,
    rails: Rails,
) -> Result<AllowedChain, Error> {
    let (chain, signer) = (Chain::read(chain, rpc_url)?, key.map(Signer::read).transpose()?);
    let spends_gas = rails.approve_permit2 || rails.signed_proof;
    if spends_gas && signer.as_ref().is_some_and(|signer| !signer.signs_transactions()) {
        return Err(Error::config(
            "`approvePermit2` and `onchainProof` need a signer with `signTransaction` or `sign`.",
        ));
    }
    let coin = chain.preset.map_or(NATIVE, |preset| preset.coin);
    let max_gas_fee = read_decimal(&rails.max_gas_fee, coin, COIN_DECIMALS)?;
    let (assets, tokens, proxies) = Default::default();
    Ok(AllowedChain {
        network: chain.network(),
        is_testnet: chain.is_testnet(),
        address: signer.as_ref().map(|signer| signer.address().to_string()),
        assets,
        wallet: Box::new(EvmWallet { chain, coin, signer, rails, max_gas_fee, tokens, proxies }),
    })
}

impl EvmWallet {
    fn signer(&self) -> Result<&Signer, Error> {
        self.signer.as_ref().ok_or_else(missing_key)
    }

    /// `token` is `None` for the chain's own coin.
    fn describe(&self, token: Option<&Token>) -> Asset {
        Asset {
            address: token.map_or(NATIVE.into(), |token| token.address.to_string()),
            symbol: token.map_or(Some(self.coin.into()), |token| token.symbol.clone()),
            decimals: token.map_or(COIN_DECIMALS, |token| token.decimals),
        }
    }
}

impl Wallet for EvmWallet {
    fn is_named(&self, value: Value) -> bool {
        let named = Chain::read(&Setting { name: String::new(), value }, Some(String::new()));
        named.is_ok_and(|named| named.id == self.chain.id)
    }

    fn add_token(&mut self, token: &Setting) -> Result<Asset, Error> {
        let token = Token::read_or_native(token, &self.chain)?;
        self.tokens.extend(token.clone());
        Ok(self.describe(token.as_ref()))
    }

    fn preset(&self, address: &str) -> Option<Asset> {
        let preset = self.chain.tokens().iter().find(|it| address.parse() == Ok(it.address));
        (preset.is_some() || address == NATIVE)
            .then(|| self.describe(preset.map(Token::from).as_ref()))
    }

    fn spell(&self, address: &str) -> Option<String> {
        let account = address.parse::<Address>().ok().filter(|address| !address.is_zero());
        account.map(|it| it.to_string()).or((address == NATIVE).then(|| NATIVE.into()))
    }

    fn read_account(&self, account: &Setting) -> Result<String, Error> {
        read_address(account).map(|address| address.to_string())
    }

    fn rank(&self, offer: &Offer) -> Allowed<RailRank> {
        offer.recipient::<Address>()?;
        self.method(offer).map(|(rank, _)| rank)
    }

    fn needs_allowance<'a>(
        &'a self,
        host: &'a dyn Host,
        offer: &'a Offer,
    ) -> Attempt<'a, Allowed<bool>> {
        Box::pin(self.lacks_allowance(host, offer))
    }

    fn sign<'a>(&'a self, host: &'a dyn Host, what: SignRequest<'a>) -> Attempt<'a, SignedPayload> {
        Box::pin(self.sign_payment(host, what))
    }

    fn broadcast<'a>(&'a self, host: &'a dyn Host, of: &'a SignedPayment) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            if let Some(transfer) = gas::OwnTransaction::of(of) {
                let _ = self.chain.node.send(host, &transfer.raw).await;
            }
        })
    }

    fn resolve<'a>(&'a self, host: &'a dyn Host, of: &'a SignedPayment) -> Resolution<'a> {
        Box::pin(self.resolve_payment(host, of))
    }
}
