//! The minutes in which a proof could not be checked, so that our outage does not age one out.
//!
//! They are kept for each network and not for each proof: anyone can make up a hash, and must not
//! be able to fill the store with them.

use super::MAX_AGE;
use crate::codes::{Problem, ProblemKind};
use crate::host::{Host, Millis};
use crate::prelude::*;
use crate::store::{self, Versioned};
use alloc::collections::BTreeSet;
use core::ops::RangeInclusive;
use serde::{Deserialize, Serialize};

const MINUTE: Millis = 60_000;
const WRITE_TRIES: usize = 3;

#[derive(Default, Serialize, Deserialize)]
struct Outages {
    minutes: BTreeSet<u64>,
}

impl store::Record for Outages {
    const FORMAT: u32 = 1;
}

store::fixtures!(Outages: "proof-outages");

fn key(network: &str) -> String {
    format!("farebox:outages:{network}")
}

/// A store that fails too changes nothing: the buyer is told "pending" either way.
pub async fn note(host: &dyn Host, network: &str) {
    let (key, now) = (key(network), host.now());
    for _ in 0..WRITE_TRIES {
        let Ok(known) = store::load(host, &key).await else { return };
        let Versioned { mut record, version } =
            known.unwrap_or(Versioned { record: Outages::default(), version: 0 });
        record.minutes.retain(|minute| *minute >= now.saturating_sub(MAX_AGE) / MINUTE);
        if !record.minutes.insert(now / MINUTE)
            || store::save(host, &key, version, &record, Some(now + MAX_AGE)).await == Ok(true)
        {
            return;
        }
    }
}

pub async fn any_during(
    host: &dyn Host,
    network: &str,
    period: RangeInclusive<Millis>,
) -> Result<bool, Problem> {
    let known = store::load::<Outages>(host, &key(network)).await;
    let known = known.map_err(|_| ProblemKind::StoreUnavailable)?;
    let minutes = period.start() / MINUTE..=period.end() / MINUTE;
    Ok(known.is_some_and(|known| known.record.minutes.range(minutes).next().is_some()))
}
