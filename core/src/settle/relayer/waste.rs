//! Bounds the gas that one payer's reverted transactions can cost the relayer.
//!
//! A contract wallet can tell a simulation from the block, and pass only the first.

use super::{Sender, Submission, key_prefix};
use crate::common::*;
use alloy_primitives::Address;

/// How long failed transactions count against their payer, from the first.
pub const WASTE_COUNTS_FOR: Millis = 60 * 60 * 1000;

/// The gas limits of a payer's reverted transactions.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct WastedGasRecord {
    gas: u64,
    until: Millis,
}

store::record!(WastedGasRecord, fixture = relayer_waste);

impl Submission<'_> {
    pub(super) async fn note_waste(&self, gas: u64, hash: B256) {
        let payer = self.transfer.payer();
        let message = format!("Transaction {hash} for {payer} reverted, at the relayer's cost.");
        self.host.report(Report::new("gas_wasted", message));
        self.sender().count_waste(payer, gas).await;
    }
}

impl Sender<'_> {
    pub(super) async fn check_waste(&self, payer: Address) -> Result<(), PaymentError> {
        let found = store::read::<WastedGasRecord>(self.host, &self.waste_key(payer)).await;
        let waste = found.reported(self.host)?.unwrap_or_default();
        match waste.until > self.host.now() && waste.gas >= self.policy.max_gas_per_payer {
            true => Err(Reason::TooManyReverts.into()),
            false => Ok(()),
        }
    }

    /// Counts a reverted transaction against its payer. If the store fails, it goes uncounted.
    pub(super) async fn count_waste(&self, payer: Address, gas: u64) {
        let host = self.host;
        let count = |waste: &mut WastedGasRecord| {
            if waste.until <= host.now() {
                *waste = WastedGasRecord { gas: 0, until: host.now() + WASTE_COUNTS_FOR };
            }
            waste.gas = waste.gas.saturating_add(gas);
        };
        let key = self.waste_key(payer);
        let update = Update::at_most_once(host, &key);
        let update = update.keep_until(|waste: &WastedGasRecord| Some(waste.until));
        if let Err(error) = update.change(count).await {
            store_problem(host, error);
        }
    }

    fn waste_key(&self, payer: Address) -> String {
        format!("{}waste:{payer:x}", key_prefix(self.node.chain_id(), self.address()))
    }
}
