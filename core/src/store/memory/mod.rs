//! The bounded store that lives in one process.

mod books;

use super::{RESULT_PREFIX, SUCCESS_PREFIX};
use crate::host::{BooksRequest, Millis, Stored};
use crate::prelude::*;
use books::{FILING_OVERHEAD, Filing, Indexes};

/// Roughly what the maps spend on an entry, beyond its key and value.
const ENTRY_OVERHEAD: usize = 160;

/// There is no room for a new key.
#[derive(Debug, PartialEq, Eq)]
pub struct Full;

/// When full, it drops the oldest finished sales, then stored results, soonest to expire first,
/// then the oldest marks of counted successes, which would otherwise fill it for good, and then
/// refuses new keys. A key that exists can always be updated, so a claimed payment can always be
/// recorded.
pub struct MemoryStore {
    max_bytes: usize,
    entries: Mutex<Entries>,
}

#[derive(Default)]
struct Entries {
    by_key: BTreeMap<Arc<str>, Entry>,
    by_expiry: BTreeSet<(Millis, Arc<str>)>,
    droppable: BTreeSet<(Rank, Arc<str>)>,
    sales: Indexes,
    bytes: usize,
    droppable_bytes: usize,
}

/// The order in which entries make room.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Result { expires_at: Millis },
    Success { written_at: Millis },
}

struct Entry {
    stored: Stored,
    expires_at: Millis,
    rank: Option<Rank>,
    filing: Option<Filing>,
}

impl MemoryStore {
    /// 128 MiB.
    pub const DEFAULT_MAX_BYTES: usize = 128 << 20;

    /// An empty store that holds about `max_bytes` at most.
    pub fn new(max_bytes: usize) -> Self {
        Self { max_bytes, entries: Mutex::default() }
    }

    /// For [`crate::host::Host::get`].
    pub fn get(&self, key: &str, now: Millis) -> Option<Stored> {
        let mut entries = self.entries.lock();
        entries.sweep(now);
        entries.by_key.get(key).map(|entry| entry.stored.clone())
    }

    /// For [`crate::host::Host::swap`]. `expires_at` is a Unix time, or `None` for never.
    pub fn swap(
        &self,
        key: &str,
        expected_version: u64,
        value: String,
        expires_at: Option<Millis>,
        now: Millis,
    ) -> Result<bool, Full> {
        let mut entries = self.entries.lock();
        entries.sweep(now);
        let version = entries.by_key.get(key).map_or(0, |entry| entry.stored.version);
        if version != expected_version {
            return Ok(false);
        }
        let size = size_of_entry(key, &value);
        entries.remove(key);
        while entries.bytes + size > self.max_bytes
            && let Some(finished) = entries.sales.spare(now)
        {
            entries.remove(&finished);
        }
        if version == 0 && entries.bytes - entries.droppable_bytes + size > self.max_bytes {
            return Err(Full);
        }
        while entries.bytes + size > self.max_bytes {
            let Some((_, oldest)) = entries.droppable.first().cloned() else { break };
            entries.remove(&oldest);
        }
        let filing = Filing::of(key, &value, now);
        let stored = Stored { value, version: version + 1 };
        let expires_at = expires_at.unwrap_or(Millis::MAX);
        let rank = match key.starts_with(RESULT_PREFIX) {
            true => Some(Rank::Result { expires_at }),
            false => key.starts_with(SUCCESS_PREFIX).then_some(Rank::Success { written_at: now }),
        };
        entries.insert(key, Entry { stored, expires_at, rank, filing });
        Ok(true)
    }

    /// For [`crate::host::Host::books`], whose bookkeeping is then atomic.
    pub fn books(&self, request: &BooksRequest, now: Millis) -> Vec<String> {
        let mut entries = self.entries.lock();
        entries.sweep(now);
        let sale_at = |key: &str| {
            let entry: super::Entry =
                super::Entry::in_value(&entries.by_key.get(key)?.stored.value)?;
            Some(entry.sale.get().into())
        };
        entries.sales.answer(request, sale_at)
    }

    /// [`MemoryStore::books`] for a binding: JSON text in and out, and `null` for a bad request.
    pub fn books_json(&self, request: &str, now: Millis) -> String {
        let request = serde_json::from_str(request).ok();
        crate::json::to_json(&request.map(|request| self.books(&request, now)))
    }

    /// The bytes in use, as counted against the bound.
    pub fn bytes(&self) -> usize {
        self.entries.lock().bytes
    }
}

impl Entries {
    fn sweep(&mut self, now: Millis) {
        while let Some((_, key)) = self.by_expiry.first().filter(|(at, _)| *at <= now).cloned() {
            self.remove(&key);
        }
    }

    fn insert(&mut self, key: &str, entry: Entry) {
        let size = size_of_entry(key, &entry.stored.value);
        let key: Arc<str> = key.into();
        self.bytes += size;
        if let Some(rank) = entry.rank {
            self.droppable_bytes += size;
            self.droppable.insert((rank, key.clone()));
        }
        entry.filing.iter().for_each(|filing| self.sales.add(&key, filing));
        self.by_expiry.insert((entry.expires_at, key.clone()));
        self.by_key.insert(key, entry);
    }

    fn remove(&mut self, key: &str) {
        let Some((key, entry)) = self.by_key.remove_entry(key) else { return };
        let size = size_of_entry(&key, &entry.stored.value);
        self.bytes -= size;
        entry.filing.iter().for_each(|filing| self.sales.remove(&key, filing));
        self.by_expiry.remove(&(entry.expires_at, key.clone()));
        if let Some(rank) = entry.rank {
            self.droppable.remove(&(rank, key));
            self.droppable_bytes -= size;
        }
    }
}

fn size_of_entry(key: &str, value: &str) -> usize {
    let filing = if key.starts_with(super::PAYMENT_PREFIX) { FILING_OVERHEAD } else { 0 };
    key.len() + value.len() + ENTRY_OVERHEAD + filing
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(store: &MemoryStore, key: &str, version: u64, size: usize) -> Result<bool, Full> {
        store.swap(key, version, "x".repeat(size), Some(100), 0)
    }

    #[test]
    fn a_full_store_drops_results_then_refuses_new_keys_but_updates_old_ones() {
        let store = MemoryStore::new(2_000);
        let result = format!("{RESULT_PREFIX}a");
        assert_eq!(put(&store, "a", 0, 700), Ok(true));
        assert_eq!(put(&store, &result, 0, 700), Ok(true));
        assert_eq!(put(&store, "b", 0, 700), Ok(true));
        assert_eq!(store.get(&result, 0), None);
        assert_eq!(put(&store, "c", 0, 700), Err(Full));
        assert_eq!(put(&store, "a", 1, 1_500), Ok(true));
        assert!(store.get("b", 0).is_some());
    }

    #[test]
    fn expiry_frees_room() {
        let store = MemoryStore::new(1_000);
        assert_eq!(put(&store, "a", 0, 700), Ok(true));
        assert!(store.get("a", 99).is_some());
        assert_eq!(store.get("a", 100), None);
        assert_eq!(store.bytes(), 0);
    }
}
