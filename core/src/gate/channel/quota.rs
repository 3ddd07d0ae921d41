//! Bounds the gas that one payer can cost with deposits and refunds that buy nothing.

use crate::common::*;
use crate::rail::Route;

/// A payer opens a channel for each of its concurrent calls, and may have several replicas.
const PER_HOUR: u32 = 64;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct QuotaRecord {
    used: u32,
    until: Millis,
}

store::record!(QuotaRecord, fixture = channel_quota);

pub async fn spend(host: &dyn Host, route: &Route, payer: &str) -> Result<(), Problem> {
    let scope = [&route.network, &route.pay_to, payer].map(str::as_bytes);
    let key = format!("farebox:channels:quota:{:x}", hash_parts(&scope));
    let spend = |quota: &mut QuotaRecord| {
        if quota.until <= host.now() {
            *quota = QuotaRecord { used: 0, until: host.now() + HOUR };
        }
        let has_room = quota.used < PER_HOUR;
        quota.used += u32::from(has_room);
        has_room
    };
    let update = Update::at_most_once(host, &key).keep_until(|it: &QuotaRecord| Some(it.until));
    match update.change(spend).await.reported(host)? {
        true => Ok(()),
        false => Err(ProblemKind::TooManyTransfers.into()),
    }
}
