//! When each unfinished transaction is next due. The store cannot be scanned, so this is how the
//! reconciler finds them.

use crate::checkout::error::Result;
use crate::checkout::records;
use crate::common::*;

/// An id's first digit picks its shard, which spreads the writers.
pub const SHARDS: &str = "0123456789abcdef";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct ScheduleRecord(BTreeMap<String, Millis>);

store::record!(ScheduleRecord, fixture = checkout_agenda);

/// Of the shard that starts `id`.
fn key(id: &str) -> String {
    records::key("agenda", id.get(..1).unwrap_or("0"))
}

/// `None` takes the transaction off the schedule.
pub async fn set(host: &dyn Host, id: &str, due: Option<Millis>) -> Result<()> {
    let change = |ScheduleRecord(entries): &mut ScheduleRecord| match due {
        Some(due) => _ = entries.insert(id.into(), due),
        None => _ = entries.remove(id),
    };
    Ok(Update::idempotent(host, &key(id)).change(change).await?)
}

/// The ids whose time has come, the longest overdue first.
pub async fn due(host: &dyn Host, shard: char) -> Result<Vec<String>> {
    let schedule =
        store::read::<ScheduleRecord>(host, &key(&shard.to_string())).await?.unwrap_or_default();
    let mut entries: Vec<_> =
        schedule.0.into_iter().filter(|(_, due)| *due <= host.now()).collect();
    entries.sort_by_key(|(_, due)| *due);
    Ok(entries.into_iter().map(|(id, _)| id).collect())
}
