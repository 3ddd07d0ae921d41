//! The payer's account on an EVM chain.

mod channel;
mod gas;
mod resolve;
mod sign;

pub(super) use channel::ChannelSetup;
pub(super) use resolve::read_grant;

use super::errors::missing_key;
use super::keys::WalletFamily;
use super::policy::read_decimal;
use super::{
    Allowed, AllowedChain, Asset, Choice, Funds, Offer, RailRank, Rails, SignedPayload,
    SignedPayment, Wallet,
};
use crate::chain::RpcError;
use crate::chain::evm::contracts::Proxies;
use crate::chain::evm::{Chain, SignError, Signer, Token, read_address};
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

pub(super) struct EvmWallet {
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

fn open(chain: &Setting, key: Option<&Setting>, rails: Rails) -> Result<AllowedChain, Error> {
    let chain = Chain::read(chain, rails.rpc_url.clone())?;
    let signer = key.map(Signer::read).transpose()?;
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

#[async_trait]
impl Wallet for EvmWallet {
    fn is_named(&self, value: Value) -> bool {
        let named = Chain::read(&value.into(), Some(String::new()));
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

    fn channels(&self) -> Option<&EvmWallet> {
        Some(self)
    }

    async fn needs_allowance(&self, host: &dyn Host, to: &Offer) -> Result<Allowed<bool>, Error> {
        self.lacks_allowance(host, to).await
    }

    async fn sign(&self, host: &dyn Host, choice: Choice<'_>) -> Result<SignedPayload, Error> {
        self.sign_payment(host, choice).await
    }

    async fn sign_message(&self, host: &dyn Host, text: &str) -> Result<String, SignError> {
        let signer = self.signer.as_ref().ok_or(SignError::Unsupported("signMessage"))?;
        Ok(signer.sign_message(host, text).await?.to_string())
    }

    async fn broadcast(&self, host: &dyn Host, payment: &SignedPayment) {
        if let Some(transfer) = gas::OwnTransaction::of(payment) {
            let _ = self.chain.node.send(host, &transfer.raw).await;
        }
    }

    async fn resolve(&self, host: &dyn Host, payment: &SignedPayment) -> Result<Funds, RpcError> {
        self.resolve_payment(host, payment).await
    }
}
