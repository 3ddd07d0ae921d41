//! The facilitator's record of each payment, which lets one request at a time settle it.

use crate::common::*;
use crate::store::Leased;

/// Covers differences between the clocks of replicas, the store and the chain.
const KEEP_MARGIN: Millis = 5 * 60 * 1000;

/// A seller that has not asked again by then has given up, or has asked the chain.
const KEEP_IN_DOUBT: Millis = 7 * 24 * 60 * 60 * 1000;

pub fn key(id: B256) -> String {
    format!("farebox:facilitated:{id:x}")
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SettlementRecord {
    pub digest: B256,
    /// With the amount that moves.
    pub terms: Terms,
    pub signed_amount: U256,
    pub payer: String,
    pub claimed_at: Millis,
    pub valid_until: Millis,
    pub state: State,
    pub holder: B256,
    /// Zero once released.
    pub lease_until: Millis,
}

store::record!(SettlementRecord, fixture = facilitator_entry);

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum State {
    Pending,
    Failed,
    Paid,
}

impl Leased for SettlementRecord {
    type Holder = B256;

    fn holder(&self) -> B256 {
        self.holder
    }

    fn grant(&mut self, random: B256, until: Millis) {
        (self.holder, self.lease_until) = (random, until);
    }

    fn lease_until(&self) -> Millis {
        self.lease_until
    }

    fn set_lease_until(&mut self, until: Millis) {
        self.lease_until = until;
    }

    fn keep_until(&self, now: Millis, _: Millis) -> Option<Millis> {
        let margin = if self.state == State::Pending { KEEP_IN_DOUBT } else { KEEP_MARGIN };
        Some(self.valid_until.max(now).saturating_add(margin))
    }
}
