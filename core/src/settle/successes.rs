//! Which claim each of a facilitator's successes has paid for.
//!
//! Some facilitators repeat a success whenever they see the payment again. Where the gate cannot
//! read a payment's expiry, only this mark keeps the repeat from buying another run once the
//! payment's own record has ended, so it is kept for good.

use super::{Attempt, Settlement};
use crate::common::*;
use crate::store::SUCCESS_PREFIX;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SuccessRecord {
    payment: B256,
    /// Tells the payment's first record from a later one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    claimed_at: Option<Millis>,
}

store::record!(SuccessRecord, fixture = foreign_owner);

/// Lets `settlement` stand if this claim is the first that the success `name` has paid for.
pub async fn count_once(
    host: &dyn Host,
    name: B256,
    attempt: &Attempt<'_>,
    settlement: Settlement,
) -> Settlement {
    let ours = SuccessRecord { payment: attempt.id, claimed_at: Some(attempt.first_claimed_at) };
    let is_first = Update::idempotent(host, &key(name)).insert(ours).await.map(|first| {
        first.payment == attempt.id
            && first.claimed_at.is_none_or(|claimed_at| claimed_at == attempt.first_claimed_at)
    });
    match (is_first, settlement) {
        (Ok(false), Settlement::Paid { .. }) => Settlement::Failed(Reason::AlreadyUsed.into()),
        (Err(_), Settlement::Paid { transaction }) => Settlement::pending(Some(transaction)),
        (_, settlement) => settlement,
    }
}

/// Refuses a payment that has been counted, before it gets a run on credit.
pub async fn require_uncounted(host: &dyn Host, name: B256) -> Result<(), PaymentError> {
    match store::read::<SuccessRecord>(host, &key(name)).await.reported(host)? {
        Some(_) => Err(Reason::AlreadyUsed.into()),
        None => Ok(()),
    }
}

fn key(name: B256) -> String {
    format!("{SUCCESS_PREFIX}{name:x}")
}
