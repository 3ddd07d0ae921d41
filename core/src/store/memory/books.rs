//! The memory store's indexes of sales.

use crate::host::{BooksRequest, Millis, SaleIndex};
use crate::prelude::*;
use crate::store::{Entry, PAYMENT_PREFIX};

/// Roughly what the indexes spend on a sale.
pub const FILING_OVERHEAD: usize = 256;

/// Where one sale stands in the indexes.
pub struct Filing {
    created_at: Arc<str>,
    state: String,
    due_at: Option<Millis>,
    /// From when its record may make room.
    spare_from: Option<Millis>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Indexed {
    created_at: String,
    state: String,
}

/// A time, and the key of a payment's record.
type Places<Time> = BTreeSet<(Time, Arc<str>)>;

#[derive(Default)]
pub struct Indexes {
    all: Places<Arc<str>>,
    by_state: BTreeMap<String, Places<Arc<str>>>,
    due: Places<Millis>,
    finished: Places<Millis>,
}

impl Filing {
    pub fn of(key: &str, value: &str, now: Millis) -> Option<Self> {
        let entry = key.starts_with(PAYMENT_PREFIX).then(|| Entry::in_value(value))??;
        let Entry { due_at, needed_ms, sale: Indexed { created_at, state } } = entry;
        let spare_from = needed_ms.map(|needed| now.saturating_add(needed));
        Some(Self { created_at: created_at.into(), state, due_at, spare_from })
    }
}

impl Indexes {
    pub fn add(&mut self, key: &Arc<str>, filing: &Filing) {
        let place = (filing.created_at.clone(), key.clone());
        self.by_state.entry(filing.state.clone()).or_default().insert(place.clone());
        self.all.insert(place);
        self.due.extend(filing.due_at.map(|at| (at, key.clone())));
        self.finished.extend(filing.spare_from.map(|at| (at, key.clone())));
    }

    pub fn remove(&mut self, key: &Arc<str>, filing: &Filing) {
        let place = (filing.created_at.clone(), key.clone());
        self.by_state.get_mut(&filing.state).map(|places| places.remove(&place));
        self.all.remove(&place);
        filing.due_at.map(|at| self.due.remove(&(at, key.clone())));
        filing.spare_from.map(|at| self.finished.remove(&(at, key.clone())));
    }

    /// The key of the oldest finished sale whose record nothing needs any more.
    pub fn spare(&self, now: Millis) -> Option<Arc<str>> {
        self.finished.first().filter(|(from, _)| *from <= now).map(|(_, key)| key.clone())
    }

    /// `sale_at` gives the JSON of the sale under a key.
    pub fn answer(
        &self,
        request: &BooksRequest,
        sale_at: impl Fn(&str) -> Option<String>,
    ) -> Vec<String> {
        match request {
            BooksRequest::List { index, value, since, before, before_id, limit, .. } => {
                let places = match index {
                    SaleIndex::State => self.by_state.get(value),
                    _ => Some(&self.all),
                };
                let key = [PAYMENT_PREFIX, before_id.trim_start_matches("0x")].concat();
                let end = (Arc::from(before.as_str()), Arc::from(key));
                let below = places.into_iter().flat_map(|places| places.range(..&end).rev());
                let found = below.take_while(|(at, _)| **at >= **since).take(*limit as usize);
                found.filter_map(|(_, key)| sale_at(key)).collect()
            }
            BooksRequest::Due { limit, .. } => {
                let line = |(at, key): &(Millis, Arc<str>)| {
                    format!("{at} 0x{}", key.trim_start_matches(PAYMENT_PREFIX))
                };
                self.due.iter().take(*limit as usize).map(line).collect()
            }
            // A sale comes and goes with its record.
            BooksRequest::Put { .. } | BooksRequest::Remove { .. } => Vec::new(),
        }
    }
}
