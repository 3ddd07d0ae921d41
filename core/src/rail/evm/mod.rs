//! The EVM's family of chains.

mod channel;
mod mined;
mod offer;
mod payload;
mod payment;
mod proof;
mod refund;
mod relay;
mod setup;
mod signed;

pub use channel::store_has_channels;
pub use refund::read as refunder;
pub use relay::{RELAY, RelayedChannels};

use super::family::RailKind;
use super::{AcceptEntry, Route, Setup};
use crate::chain::evm::{Chain, Token, public_accounts, read_address};
use crate::chain::transfer::NATIVE;
use crate::common::*;
use alloy_primitives::Address;

/// The payer signs and the seller's side sends: `exact` by EIP-3009 or Permit2, and `upto`.
pub const SIGNED: RailKind<Target> = RailKind { add: setup::add, identify: payload::identify };
/// The payer deposits, and then signs vouchers: `batch-settlement`.
pub const CHANNELS: RailKind<Target> = RailKind { add: channel::add, identify: channel::identify };
pub const PROOFS: RailKind<Target> = RailKind { add: proof::add, identify: proof::identify };

/// Where an entry's money goes.
pub struct Target {
    pub chain: Chain,
    /// `None` for the chain's own coin.
    pub token: Option<Token>,
    pub recipient: Address,
}

impl Target {
    pub fn read(entry: &AcceptEntry, setup: &Setup) -> Result<Self, Error> {
        let chain = Chain::read(entry.chain, entry.rpc_url.clone())?;
        let token = Token::read_or_native(entry.token, &chain)?;
        let (pay_to, recipient) = (entry.pay_to, read_address(entry.pay_to)?);
        if token.as_ref().is_some_and(|token| token.address == recipient) {
            return Err(
                pay_to.error("is the token's own contract, where money is lost. Use your wallet")
            );
        }
        let is_remote = setup.facilitator.as_ref().is_some_and(|it| it.is_remote());
        public_accounts::refuse(pay_to, recipient, &chain, chain.is_local && !is_remote)?;
        Ok(Self { chain, token, recipient })
    }

    /// With no method and no abilities.
    pub fn route(&self, scheme: &str) -> Route {
        let (chain, token) = (&self.chain, self.token.as_ref());
        let coin = || Some(chain.preset.map_or(NATIVE, |preset| preset.coin).into());
        Route {
            scheme: scheme.into(),
            network: chain.network(),
            asset: token.map_or(NATIVE.into(), |token| token.address.to_checksum(None)),
            pay_to: self.recipient.to_checksum(None),
            decimals: token.map_or(18, |token| token.decimals),
            symbol: token.map_or_else(coin, |token| token.symbol.clone()),
            testnet: chain.is_testnet(),
            ..Route::default()
        }
    }
}
