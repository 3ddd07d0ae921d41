//! Bounds the gas that deposits and refunds can cost a seller while they buy nothing.

use crate::common::*;
use crate::rail::Route;

/// In an hour. A payer opens a channel for each of its concurrent calls, and may have replicas.
const PER_PAYER: u32 = 64;
/// Anyone can be many payers.
const PER_SELLER: u32 = 1_024;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct QuotaRecord {
    used: u32,
    until: Millis,
}

store::record!(QuotaRecord, fixture = channel_quota);

pub async fn spend(host: &dyn Host, route: &Route, payer: &str) -> Result<(), Problem> {
    for (who, limit) in [(payer, PER_PAYER), ("", PER_SELLER)] {
        let spend = |quota: &mut QuotaRecord| {
            if quota.until <= host.now() {
                *quota = QuotaRecord { used: 0, until: host.now() + HOUR };
            }
            let has_room = quota.used < limit;
            quota.used += u32::from(has_room);
            has_room
        };
        if !change(host, [&route.network, &route.pay_to, who], spend).await.reported(host)? {
            return Err(ProblemKind::TooManyTransfers.into());
        }
    }
    Ok(())
}

/// A deposit has bought something after all. If the store fails, it counts until its hour ends.
pub async fn give_back(host: &dyn Host, terms: &Terms, payer: &str) {
    for who in [payer, ""] {
        let give_back = |quota: &mut QuotaRecord| quota.used = quota.used.saturating_sub(1);
        let _ = change(host, [&terms.network, &terms.pay_to, who], give_back).await.reported(host);
    }
}

async fn change<T>(
    host: &dyn Host,
    scope: [&str; 3],
    change: impl FnMut(&mut QuotaRecord) -> T,
) -> Result<T, StoreError> {
    let key = format!("farebox:channels:quota:{:x}", hash_parts(&scope.map(str::as_bytes)));
    Update::at_most_once(host, &key)
        .keep_until(|it: &QuotaRecord| Some(it.until))
        .change(change)
        .await
}
