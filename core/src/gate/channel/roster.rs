//! The channels of one token that the reconciler watches. A store cannot be searched for them.

use crate::common::*;
use crate::host::all;
use crate::rail::Route;

const PARTS: u8 = 16;

/// Each channel's latest listing. Taking one off names its listing, and so cannot undo a later one.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct RosterRecord(BTreeMap<B256, u32>);

store::record!(RosterRecord, fixture = channel_roster);

fn key(route: &Route, part: u8) -> String {
    format!("farebox:channels:roster:{}:{}:{part:x}", route.network, route.asset)
}

pub async fn add(host: &dyn Host, route: &Route, id: B256, listing: u32) -> Result<(), StoreError> {
    let add = |RosterRecord(listed): &mut RosterRecord| {
        let latest = listed.entry(id).or_default();
        *latest = listing.max(*latest);
    };
    Update::idempotent(host, &key(route, id[0] % PARTS)).change(add).await
}

pub async fn remove(
    host: &dyn Host,
    route: &Route,
    id: B256,
    listing: u32,
) -> Result<(), StoreError> {
    let remove = |RosterRecord(listed): &mut RosterRecord| {
        listed.retain(|it, latest| *it != id || *latest > listing)
    };
    Update::idempotent(host, &key(route, id[0] % PARTS)).change(remove).await
}

pub async fn read(host: &dyn Host, route: &Route) -> Result<Vec<(B256, u32)>, StoreError> {
    let read = |part| {
        Box::pin(async move { store::read::<RosterRecord>(host, &key(route, part)).await })
            as BoxFuture<Result<Option<RosterRecord>, StoreError>>
    };
    let mut listed = Vec::new();
    for part in all((0..PARTS).map(read).collect()).await {
        listed.extend(part?.unwrap_or_default().0);
    }
    Ok(listed)
}
