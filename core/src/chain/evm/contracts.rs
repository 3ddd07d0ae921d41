//! Where the contracts that payments rely on are deployed. A call of an address without code
//! succeeds and moves nothing, so none is taken for granted.

use super::Chain;
use super::channel::CHANNELS;
use super::permit2::{EXACT_PROXY, PERMIT2};
use crate::chain::RpcError;
use crate::common::*;
use alloy_primitives::{Address, address};

const ZKSYNC: u64 = 324;
const XDC: u64 = 50;

/// Base and Base Sepolia, where x402 deploys first.
const HOME_CHAINS: [u64; 2] = [8453, 84532];

/// Anyone may deploy a missing contract, so the node is asked again after this.
const REMEMBER_ABSENCE: Millis = 60_000;

pub fn multicall3(chain_id: u64) -> Address {
    match chain_id {
        ZKSYNC => address!("0xF9cda624FBC7e059355ce98a31693d299FACd963"),
        XDC => address!("0x0B1795ccA8E4eC4df02346a082df54D437F8D9aF"),
        _ => address!("0xcA11bde05977b3631167028862bE2a173976CA11"),
    }
}

/// zkSync derives addresses in its own way, so its Permit2 is not the one that x402's buyers sign
/// for and its proxies call.
pub fn can_have_proxies(chain_id: u64) -> bool {
    chain_id != ZKSYNC
}

/// What is known of Permit2 and x402's contracts on one chain.
#[derive(Default)]
pub struct Proxies {
    exact: Mutex<Absence>,
    other: Mutex<Absence>,
    channels: Mutex<Absence>,
}

/// The contract that was found missing, if any, and when to ask again.
type Absence = (Option<Address>, Millis);

impl Proxies {
    /// The contract that a permit for `proxy` needs and the chain lacks, if there is one.
    pub async fn missing(
        &self,
        host: &dyn Host,
        chain: &Chain,
        proxy: Address,
    ) -> Result<Option<Address>, RpcError> {
        let known = if proxy == EXACT_PROXY { &self.exact } else { &self.other };
        Self::first_missing(host, chain, known, &[proxy, PERMIT2]).await
    }

    /// The channels contract, if the chain lacks it.
    pub async fn missing_channels(
        &self,
        host: &dyn Host,
        chain: &Chain,
    ) -> Result<Option<Address>, RpcError> {
        Self::first_missing(host, chain, &self.channels, &[CHANNELS]).await
    }

    async fn first_missing(
        host: &dyn Host,
        chain: &Chain,
        known: &Mutex<Absence>,
        needed: &[Address],
    ) -> Result<Option<Address>, RpcError> {
        let is_home = HOME_CHAINS.contains(&chain.id);
        // The user's own node may be a local chain under the same id.
        if is_home && !chain.own_node {
            return Ok(None);
        }
        let (missing, until) = *known.lock();
        if host.now() < until {
            return Ok(missing);
        }
        let soon = host.now() + REMEMBER_ABSENCE;
        let mut found = (None, Millis::MAX);
        for &contract in needed {
            found = match chain.node.has_code(host, contract).await {
                Ok(true) => continue,
                Ok(false) => (Some(contract), soon),
                Err(_) if is_home => (known.lock().0, soon),
                Err(error) => return Err(error),
            };
            break;
        }
        *known.lock() = found;
        Ok(found.0)
    }
}

pub fn absence(chain: &Chain, contract: Address) -> String {
    format!("No contract is deployed at {contract} on {}.", chain.network())
}
