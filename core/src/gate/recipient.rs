//! Whose a sale is, when sellers share a store or one changes its `payTo`.

use super::Gate;
use super::booking::MINUTE;
use super::record::PaymentRecord;
use crate::common::*;

/// How long replicas with the old address may go on selling while a new one is rolled out.
const ROLLOUT: Millis = 15 * MINUTE;

/// When a gate with this address first used the store.
#[derive(Clone, Serialize, Deserialize)]
struct RecipientRecord(Millis);

store::record!(RecipientRecord, fixture = gate_recipient);

impl Gate {
    pub(super) fn is_paid_to(&self, pay_to: &str) -> bool {
        self.routes().any(|route| route.pay_to == pay_to)
    }

    /// Whether a payment to another address may have been made to this seller's earlier one. An
    /// address that takes payments after ours has begun to is another seller's.
    pub(super) async fn inherits(
        &self,
        host: &dyn Host,
        record: &PaymentRecord,
    ) -> Result<bool, StoreError> {
        Ok(record.claimed_at <= self.selling_since(host).await?.saturating_add(ROLLOUT))
    }

    /// When the newest of the gate's addresses came into use, which is recorded at the first asking.
    pub(super) async fn selling_since(&self, host: &dyn Host) -> Result<Millis, StoreError> {
        if let Some(since) = self.selling_since.get() {
            return Ok(*since);
        }
        let mut since = 0;
        for pay_to in BTreeSet::from_iter(self.routes().map(|route| &route.pay_to)) {
            let key = format!("farebox:recipient:{:x}", keccak256(pay_to));
            let first = match store::read(host, &key).await? {
                Some(first) => first,
                None => Update::idempotent(host, &key).insert(RecipientRecord(host.now())).await?,
            };
            since = since.max(first.0);
        }
        Ok(*self.selling_since.call_once(|| since))
    }
}
