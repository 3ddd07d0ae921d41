//! What a relayer may spend, how long it waits, and whose wallets it deploys.

use crate::chain::evm::read_address;
use crate::common::*;
use crate::settle::options::RelayerOptions;
use alloy_primitives::Address;

/// The `relaying` and `walletFactories` options.
#[derive(Clone)]
pub struct RelayerPolicy {
    /// In wei for each unit of gas.
    pub(super) max_fee: u64,
    /// A contract wallet's code runs at the relayer's cost.
    pub(super) max_gas: u64,
    /// What each voucher in a claim adds to the default `max_gas`. A signed batch cannot be split.
    pub(super) gas_per_claim: u64,
    /// Bounds one payer's transactions on their way, and also those that have lately reverted.
    pub(super) max_gas_per_payer: u64,
    /// How long a transaction waits to be mined before it is offered at a higher fee.
    pub(super) reprice_after: Millis,
    /// How long a settlement waits before it answers "pending".
    pub(super) timeout: Millis,
    pub(super) factories: Vec<Address>,
    /// What `max_gas_per_payer` is on Solana.
    pub max_lamports_per_payer: u64,
    /// `timeout`, if the user set it. Solana has another default.
    pub given_timeout: Option<Millis>,
}

impl RelayerPolicy {
    pub fn new(given: &RelayerOptions, has_relayer: bool) -> Result<Self, Error> {
        let idle = "has no effect without `relayer`";
        match (&given.relaying, &given.wallet_factories) {
            (Some(relaying), _) if !has_relayer => return Err(relaying.error(idle)),
            (_, Some(factories)) if !has_relayer => return Err(factories.error(idle)),
            _ => {}
        }
        let limits = given.relaying.clone().unwrap_or_default().value;
        let factories = given.wallet_factories.iter().flat_map(|list| &list.value);
        let given_timeout = limits.timeout_seconds.map(|it| it.0 * 1000);
        Ok(Self {
            max_fee: limits.max_fee_gwei.as_deref().map_or(Ok(u64::MAX), read_gwei)?,
            max_gas: limits.max_gas.map_or(2_000_000, |it| it.0),
            gas_per_claim: if limits.max_gas.is_some() { 0 } else { 30_000 },
            max_gas_per_payer: limits.max_gas_per_payer.map_or(4_000_000, |it| it.0),
            reprice_after: limits.reprice_seconds.map_or(15, |it| it.0) * 1000,
            timeout: given_timeout.unwrap_or(30_000),
            given_timeout,
            max_lamports_per_payer: limits.max_lamports_per_payer.map_or(400_000, |it| it.0),
            factories: factories.map(|it| read_address(it)).collect::<Result<_, _>>()?,
        })
    }
}

fn read_gwei(setting: &Setting) -> Result<u64, Error> {
    let text = setting.text().unwrap_or_else(|_| setting.value.to_string());
    match amount::parse(&text, 9).map_err(|problem| setting.error(problem))?.saturating_to() {
        0 => Err(setting.error("must be more than zero")),
        wei => Ok(wei),
    }
}
