//! Whose a sale is, when sellers share a store or one changes its `payTo`.

use super::Gate;
use super::record::PaymentRecord;
use crate::common::*;

/// How long replicas with the old address may go on selling while a new one is rolled out.
const ROLLOUT: Millis = 15 * MINUTE;
/// An address that has been idle for this long may have been given up after all.
const RETIRED_AFTER: Millis = DAY;

/// When gates with one address first and last used the store. The last may be a few minutes behind.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RecipientRecord {
    since: Millis,
    active_at: Millis,
}

store::record!(RecipientRecord, fixture = gate_recipient);

fn key(pay_to: &str) -> String {
    format!("farebox:recipient:{:x}", keccak256(pay_to))
}

impl Gate {
    pub(super) fn is_paid_to(&self, pay_to: &str) -> bool {
        self.routes().any(|route| route.pay_to == pay_to)
    }

    /// Whether a payment was made to this gate's address, or to what may be its earlier one. An
    /// address that stays in use beside ours is another seller's.
    pub(super) async fn is_seller_of(
        &self,
        host: &dyn Host,
        record: &PaymentRecord,
    ) -> Result<bool, StoreError> {
        if self.is_paid_to(&record.terms.pay_to) {
            return Ok(true);
        }
        let rolled_out_at = self.note_activity(host).await?.saturating_add(ROLLOUT);
        let other = store::read::<RecipientRecord>(host, &key(&record.terms.pay_to)).await?;
        let is_rival = other.is_some_and(|it| {
            it.active_at > rolled_out_at && host.now() < it.active_at + RETIRED_AFTER
        });
        Ok(record.claimed_at <= rolled_out_at && !is_rival)
    }

    /// Notes that the gate's addresses are in use, and gives since when the newest has been.
    pub(super) async fn note_activity(&self, host: &dyn Host) -> Result<Millis, StoreError> {
        let (now, mut newest) = (host.now(), 0);
        for pay_to in BTreeSet::from_iter(self.routes().map(|route| &route.pay_to)) {
            let note = |found: &mut Option<RecipientRecord>| {
                let record = found.get_or_insert(RecipientRecord { since: now, active_at: now });
                if now >= record.active_at + ROLLOUT / 3 {
                    record.active_at = now;
                }
                Ok::<_, StoreError>(record.since)
            };
            newest = newest.max(Update::idempotent(host, &key(pay_to)).try_change(note).await?);
        }
        Ok(newest)
    }
}
