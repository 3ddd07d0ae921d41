//! The minutes in which a proof could not be checked, so that our outage does not age one out.
//!
//! They are kept for each network and not for each proof: anyone can make up a hash, and must not
//! be able to fill the store with them.

use super::MAX_AGE;
use crate::common::*;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct OutageRecord {
    minutes: BTreeSet<u64>,
}

store::record!(OutageRecord, fixture = proof_outages);

fn key(network: &str) -> String {
    format!("farebox:outages:{network}")
}

/// Records this minute. A failure of the store is ignored: the buyer is told "pending" either way.
pub async fn note(host: &dyn Host, network: &str) {
    let (key, now) = (key(network), host.now());
    let add = |outages: &mut OutageRecord| {
        if outages.minutes.insert(now / MINUTE) {
            outages.minutes.retain(|minute| *minute >= now.saturating_sub(MAX_AGE) / MINUTE);
        }
    };
    let _ = Update::idempotent(host, &key).keep_until(|_| Some(now + MAX_AGE)).change(add).await;
}

pub async fn any_during(
    host: &dyn Host,
    network: &str,
    period: RangeInclusive<Millis>,
) -> Result<bool, Problem> {
    let known = store::read::<OutageRecord>(host, &key(network)).await;
    let known = known.map_err(|_| ProblemKind::StoreUnavailable)?;
    let minutes = period.start() / MINUTE..=period.end() / MINUTE;
    Ok(known.is_some_and(|known| known.minutes.range(minutes).next().is_some()))
}
