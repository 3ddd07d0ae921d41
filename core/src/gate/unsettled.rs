//! Caps the runs that one payer has been given and has not paid for.

use super::Patience;
use super::record::{self, PaymentRecord, Work};
use crate::common::*;
use crate::settle::CLOCK_SKEW;

/// How long a run that is never paid for counts against its payer.
const COUNTS_FOR: Millis = 60 * 60 * 1000;

/// When each payment stops counting.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct UnsettledRecord(BTreeMap<B256, Millis>);

store::record!(UnsettledRecord, fixture = gate_unsettled);

/// Waits briefly for room, since an honest payer's other runs are about to settle.
pub async fn add(
    host: &dyn Host,
    id: B256,
    record: &PaymentRecord,
    limit: usize,
) -> Result<(), Problem> {
    let (mut patience, mut ended) = (Patience::default(), None::<BTreeMap<B256, Millis>>);
    loop {
        let until = host.now() + COUNTS_FOR;
        let added = change(host, record, |runs| {
            // A payment that has been taken up again since has a later end.
            runs.retain(|id, until| ended.as_ref().is_none_or(|it| it.get(id) != Some(until)));
            runs.insert(id, until);
            runs.len() <= limit
        });
        if added.await.reported(host)? {
            return Ok(());
        }
        if ended.is_none() {
            ended = Some(find_ended(host, record).await.reported(host)?);
        } else if !patience.wait(host).await {
            return Err(ProblemKind::TooManyUnsettled.into());
        }
    }
}

/// The entries that nobody removed, because the seller's process died or its store failed.
async fn find_ended(
    host: &dyn Host,
    record: &PaymentRecord,
) -> Result<BTreeMap<B256, Millis>, StoreError> {
    let runs = store::read::<UnsettledRecord>(host, &key(record)).await?.unwrap_or_default();
    let mut ended = BTreeMap::new();
    for (id, until) in runs.0 {
        let payment = store::read::<PaymentRecord>(host, &record::key(id)).await?;
        if !payment.is_some_and(|payment| counts(&payment, host.now())) {
            ended.insert(id, until);
        }
    }
    Ok(ended)
}

/// Whether a run is under way, or was finished and then not paid for.
fn counts(payment: &PaymentRecord, now: Millis) -> bool {
    match payment.lease_until {
        _ if payment.is_paid() => false,
        0 => matches!(payment.work, Work::Done | Work::Spent),
        lease_until => lease_until + CLOCK_SKEW > now,
    }
}

fn key(record: &PaymentRecord) -> String {
    let scope = [&record.terms.network, &record.terms.pay_to, &record.payer].map(String::as_bytes);
    format!("farebox:unsettled:{:x}", hash_parts(&scope))
}

/// If this fails, the entry stays until it lapses, or until its payer needs the room.
pub async fn remove(host: &dyn Host, id: B256, record: &PaymentRecord) {
    if let Err(error) = change(host, record, |runs| runs.remove(&id).is_some()).await {
        store_problem(host, error);
    }
}

/// `edit` says whether what it has made is to be kept, and that is given back.
async fn change(
    host: &dyn Host,
    record: &PaymentRecord,
    edit: impl Fn(&mut BTreeMap<B256, Millis>) -> bool,
) -> Result<bool, StoreError> {
    let key = key(record);
    let update = Update::idempotent(host, &key).keep_until(|_| Some(host.now() + COUNTS_FOR));
    let changed = update.try_change(|found: &mut Option<UnsettledRecord>| {
        let mut runs = found.clone().unwrap_or_default();
        runs.0.retain(|_, until| *until > host.now());
        Ok(edit(&mut runs.0).then(|| *found = Some(runs)).is_some())
    });
    changed.await
}
