//! Which claim each of a facilitator's successes has paid for.
//!
//! Some facilitators repeat a success whenever they see the payment again. Where the gate cannot
//! read a payment's expiry, only this mark keeps the repeat from buying another run once the
//! payment's own record has ended, so it is kept for good.

use super::{Attempt, Settlement};
use crate::codes::{PaymentError, Reason};
use crate::host::{Host, Millis};
use crate::prelude::*;
use crate::store::{self, Record, SUCCESS_PREFIX, store_problem};
use alloy_primitives::B256;
use serde::{Deserialize, Serialize};

const TRIES: u64 = 5;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Owner {
    payment: B256,
    /// Tells the payment's first record from a later one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    claimed_at: Option<Millis>,
}

impl Record for Owner {
    const FORMAT: u32 = 1;
}

store::fixtures!(Owner: "foreign-owner");

/// Lets `settlement` stand if this claim is the first to be paid by what `name` stands for.
pub async fn count_once(
    host: &dyn Host,
    name: B256,
    attempt: &Attempt<'_>,
    settlement: Settlement,
) -> Settlement {
    let ours = Owner { payment: attempt.id, claimed_at: Some(attempt.first_claimed_at) };
    match (is_first(host, &key(name), &ours).await, settlement) {
        (Some(false), Settlement::Paid { .. }) => Settlement::Failed(Reason::AlreadyUsed.into()),
        (None, Settlement::Paid { transaction }) => Settlement::pending(Some(transaction)),
        (_, settlement) => settlement,
    }
}

/// Refuses a payment that has been counted, before it gets a run on credit.
pub async fn require_uncounted(host: &dyn Host, name: B256) -> Result<(), PaymentError> {
    let owner = store::load::<Owner>(host, &key(name)).await;
    match owner.map_err(|error| store_problem(host, error))? {
        Some(_) => Err(Reason::AlreadyUsed.into()),
        None => Ok(()),
    }
}

fn key(name: B256) -> String {
    format!("{SUCCESS_PREFIX}{name:x}")
}

/// `None` if the store cannot say.
async fn is_first(host: &dyn Host, key: &str, ours: &Owner) -> Option<bool> {
    for tries in 0..TRIES {
        if store::save(host, key, 0, ours, None).await == Ok(true) {
            return Some(true);
        }
        if let Ok(Some(found)) = store::load::<Owner>(host, key).await {
            let Owner { payment, claimed_at } = found.record;
            return Some(
                payment == ours.payment && claimed_at.or(ours.claimed_at) == ours.claimed_at,
            );
        }
        host.sleep(100 << tries).await;
    }
    None
}
