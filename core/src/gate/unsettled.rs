//! Caps the runs that one payer has been given and has not paid for.

use super::flow::Visit;
use super::record::{self, Record, Work};
use super::{Patience, store_problem};
use crate::codes::{Problem, ProblemKind};
use crate::hash::hash_parts;
use crate::host::{Host, Millis};
use crate::prelude::*;
use crate::settle::CLOCK_SKEW;
use crate::store::{self, StoreError};
use alloc::collections::BTreeMap;
use alloy_primitives::B256;
use serde::{Deserialize, Serialize};

/// How long a run that is never paid for counts against its payer.
const COUNTS_FOR: Millis = 60 * 60 * 1000;

/// Each race is won by someone, so this many requests of one payer can race without a pause.
const RACES: usize = 16;

/// When each payment stops counting.
#[derive(Default, Serialize, Deserialize)]
struct Unsettled(BTreeMap<B256, Millis>);

impl store::Record for Unsettled {
    const FORMAT: u32 = 1;
}

store::fixtures!(Unsettled: "gate-unsettled");

/// Waits briefly for room, since an honest payer's other runs are about to settle.
pub(super) async fn add(visit: &Visit<'_>, record: &Record) -> Result<(), Problem> {
    let (host, limit) = (visit.host, visit.gate.max_unsettled_runs);
    let (mut patience, mut ended) = (Patience::default(), None::<BTreeMap<B256, Millis>>);
    loop {
        let until = host.now() + COUNTS_FOR;
        let added = update(visit, record, |runs| {
            // A payment that has been taken up again since has a later end.
            runs.retain(|id, until| ended.as_ref().is_none_or(|it| it.get(id) != Some(until)));
            runs.insert(visit.id, until);
            runs.len() <= limit
        });
        if added.await.map_err(|error| store_problem(host, error))? {
            return Ok(());
        }
        if ended.is_none() {
            let found = find_ended(host, record).await;
            ended = Some(found.map_err(|error| store_problem(host, error))?);
        } else if !patience.wait(host).await {
            return Err(ProblemKind::TooManyUnsettled.into());
        }
    }
}

/// The entries that nobody removed, because the seller's process died or its store failed.
async fn find_ended(
    host: &dyn Host,
    record: &Record,
) -> Result<BTreeMap<B256, Millis>, StoreError> {
    let known = store::load::<Unsettled>(host, &key(record)).await?;
    let mut ended = BTreeMap::new();
    for (id, until) in known.map(|known| known.record.0).unwrap_or_default() {
        let payment = store::load::<Record>(host, &record::key(id)).await?;
        if !payment.is_some_and(|payment| counts(&payment.record, host.now())) {
            ended.insert(id, until);
        }
    }
    Ok(ended)
}

/// Whether a run is under way, or was finished and then not paid for.
fn counts(payment: &Record, now: Millis) -> bool {
    match payment.lease_until {
        _ if payment.is_paid() => false,
        0 => matches!(payment.work, Work::Done | Work::Spent),
        lease_until => lease_until + CLOCK_SKEW > now,
    }
}

fn key(record: &Record) -> String {
    let scope = [&record.terms.network, &record.terms.pay_to, &record.payer].map(String::as_bytes);
    format!("farebox:unsettled:{:x}", hash_parts(&scope))
}

/// If this fails, the entry stays until it lapses, or until its payer needs the room.
pub(super) async fn remove(visit: &Visit<'_>, record: &Record) {
    if let Err(error) = update(visit, record, |runs| runs.remove(&visit.id).is_some()).await {
        store_problem(visit.host, error);
    }
}

/// Whether `change` asked to be kept, and was.
async fn update(
    visit: &Visit<'_>,
    record: &Record,
    change: impl Fn(&mut BTreeMap<B256, Millis>) -> bool,
) -> Result<bool, StoreError> {
    let (host, key) = (visit.host, key(record));
    for _ in 0..RACES {
        let known = store::load::<Unsettled>(host, &key).await?;
        let (mut runs, version) =
            known.map(|known| (known.record, known.version)).unwrap_or_default();
        runs.0.retain(|_, until| *until > host.now());
        if !change(&mut runs.0) {
            break;
        }
        if store::save(host, &key, version, &runs, Some(host.now() + COUNTS_FOR)).await? {
            return Ok(true);
        }
    }
    Ok(false)
}
