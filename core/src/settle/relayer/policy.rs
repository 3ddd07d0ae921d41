//! What a relayer may spend, how long it waits, and whose wallets it deploys.

use crate::amount;
use crate::chain::evm::read_address;
use crate::error::Error;
use crate::host::Millis;
use crate::options::{Options, Setting};
use crate::prelude::*;
use alloy_primitives::Address;
use serde_json::json;

/// The `relaying` and `walletFactories` options.
#[derive(Clone)]
pub struct RelayerPolicy {
    /// In wei for each unit of gas.
    pub(super) max_fee: u64,
    /// A contract wallet's code runs at the relayer's cost.
    pub(super) max_gas: u64,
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
    /// Reads `relaying` and `walletFactories`.
    pub fn read(options: &mut Options, has_relayer: bool) -> Result<Self, Error> {
        let (relaying, factories) = (options.take("relaying"), options.take("walletFactories"));
        if let Some(idle) = relaying.as_ref().or(factories.as_ref()).filter(|_| !has_relayer) {
            return Err(idle.error("has no effect without `relayer`"));
        }
        let factories = factories.as_ref().map(Setting::list).transpose()?.unwrap_or_default();
        let relaying = relaying.unwrap_or(Setting { name: String::new(), value: json!({}) });
        let mut options = relaying.options()?;
        let max_fee = options.read("maxFeeGwei", read_gwei)?.unwrap_or(u64::MAX);
        let given_timeout = options.read("timeoutSeconds", |n| Ok(n.integer(1, 600)? * 1000))?;
        let mut number = |name, default, max| {
            Ok::<_, Error>(options.read(name, |n| n.integer(1, max))?.unwrap_or(default))
        };
        let policy = Self {
            max_fee,
            max_gas: number("maxGas", 2_000_000, 1 << 50)?,
            max_gas_per_payer: number("maxGasPerPayer", 4_000_000, 1 << 50)?,
            reprice_after: number("repriceSeconds", 15, 3_600)? * 1000,
            timeout: given_timeout.unwrap_or(30_000),
            given_timeout,
            max_lamports_per_payer: number("maxLamportsPerPayer", 400_000, 1 << 50)?,
            factories: factories.iter().map(read_address).collect::<Result<_, _>>()?,
        };
        options.finish()?;
        Ok(policy)
    }
}

fn read_gwei(setting: &Setting) -> Result<u64, Error> {
    let text = setting.text().unwrap_or_else(|_| setting.value.to_string());
    match amount::parse(&text, 9).map_err(|problem| setting.error(problem))?.saturating_to() {
        0 => Err(setting.error("must be more than zero")),
        wei => Ok(wei),
    }
}
