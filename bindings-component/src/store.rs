use crate::Component;
use crate::wit::store::{Guest, GuestMemoryStore, Stored, Swapped};
use farebox_core::store::MemoryStore;

impl Guest for Component {
    type MemoryStore = MemoryStore;
}

impl GuestMemoryStore for MemoryStore {
    fn new(max_bytes: Option<u32>) -> Self {
        Self::new(max_bytes.map_or(Self::DEFAULT_MAX_BYTES, |bytes| bytes as usize))
    }

    fn get(&self, key: String, now: u64) -> Option<Stored> {
        self.get(&key, now).map(|found| Stored { value: found.value, version: found.version })
    }

    fn books(&self, request: String, now: u64) -> String {
        self.books_json(&request, now)
    }

    fn swap(
        &self,
        key: String,
        expected_version: u64,
        value: String,
        keep_ms: Option<u64>,
        now: u64,
    ) -> Swapped {
        let expires_at = keep_ms.map(|keep| now.saturating_add(keep));
        match self.swap(&key, expected_version, value, expires_at, now) {
            Ok(true) => Swapped::Written,
            Ok(false) => Swapped::Stale,
            Err(_) => Swapped::Full,
        }
    }
}
