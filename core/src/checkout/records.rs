//! Keys, ids and read-modify-write for the checkout's records.

use super::problem::Problem;
use crate::hash::hash_parts;
use crate::host::{Failure, FailureKind, Host, Millis};
use crate::prelude::*;
use crate::store::{self, Record, StoreError};

/// Each lost race is another writer's progress, so only a broken store loses this many.
const MAX_RACES: u32 = 1_000;

pub fn key(kind: &str, id: &str) -> String {
    format!("farebox:checkout:{kind}:{id}")
}

/// A UUID that depends on `parts` alone, so that a repeated step names the same thing.
pub fn derived_id(parts: &[&str]) -> String {
    let hash = hash_parts(&parts.iter().map(|part| part.as_bytes()).collect::<Vec<_>>());
    let mut bytes = [0; 16];
    bytes.copy_from_slice(&hash[..16]);
    uuid::Builder::from_random_bytes(bytes).into_uuid().to_string()
}

pub async fn read<T: Record>(host: &dyn Host, key: &str) -> Result<Option<T>, StoreError> {
    Ok(store::load(host, key).await?.map(|found| found.record))
}

/// Applies `change` atomically, and gives what it gave. `change` runs again after a lost race.
/// Nothing is written if it fails, or leaves the record as it was, or leaves `None`.
pub async fn update<T: Record + Clone + PartialEq, R>(
    host: &dyn Host,
    key: &str,
    keep_until: impl Fn(&T) -> Option<Millis>,
    change: impl Fn(&mut Option<T>) -> Result<R, Problem>,
) -> Result<R, Problem> {
    for race in 0..MAX_RACES {
        let (before, version) = match store::load::<T>(host, key).await? {
            Some(found) => (Some(found.record), found.version),
            None => (None, 0),
        };
        let mut after = before.clone();
        let result = change(&mut after)?;
        let Some(record) = after.filter(|after| Some(after) != before.as_ref()) else {
            return Ok(result);
        };
        if store::save(host, key, version, &record, keep_until(&record)).await? {
            return Ok(result);
        }
        store::back_off(host, race).await;
    }
    Err(StoreError::from(Failure::from(FailureKind::Timeout)).into())
}

/// The `keep_until` of a record without an end.
pub fn for_good<T>(_: &T) -> Option<Millis> {
    None
}
