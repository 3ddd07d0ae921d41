//! Reads the sales that fit a filter, newest first, from however many parts the books have.

use super::{Claims, Filter, Sale, agenda, ask, from_each_part, parts};
use crate::common::*;
use crate::host::{Bookkeeping, BooksRequest};

/// The most that one part is asked for at a time.
const MAX_BATCH: usize = 1_024;

/// A reading in progress. Its memory does not grow with the books.
pub struct Scan {
    filter: Filter,
    /// Everything from this place up has been read. `None` once all has.
    place: Option<(String, String)>,
    has_begun: bool,
    /// Rounds in a row that found few sales. Each makes the next batch larger.
    lean_rounds: u32,
    claims: Claims,
}

impl Scan {
    pub fn new(filter: Filter) -> Self {
        Self {
            place: Some(filter.end()),
            filter,
            has_begun: false,
            lean_rounds: 0,
            claims: Claims::default(),
        }
    }

    pub(super) fn skip_to(&mut self, place: (String, String)) {
        self.place = self.place.take().min(Some(place));
    }

    /// The next sales, which may be none, or more than `wanted`. `None` at the end.
    pub async fn next(
        &mut self,
        host: &dyn Host,
        wanted: usize,
    ) -> Result<Option<Vec<Sale>>, StoreError> {
        let Some(end) = self.place.take() else { return Ok(None) };
        if core::mem::replace(&mut self.has_begun, true) {
            // A store that answers at once would otherwise keep payments waiting.
            host.sleep(0).await;
        }
        let (since, filter) = (iso_time(self.filter.since), &self.filter);
        let mut sales = if host.bookkeeping() == Bookkeeping::None {
            agenda::open_sales(host, filter.state).await?
        } else {
            // Ids are random, so each part holds about its share.
            let share = wanted.min((2 * wanted).div_ceil(parts(host).into()) + 4);
            let limit = (share << (2 * self.lean_rounds).min(10)).min(MAX_BATCH);
            let read = |part| read_part(host, part, filter, &end, limit);
            let batches = from_each_part(host, read).await?;
            // Below the last sale of a full batch, that part may hold more.
            let full = batches.iter().filter(|batch| batch.len() >= limit);
            self.place = full.filter_map(|batch| batch.last().map(Sale::place)).max();
            batches.into_iter().flatten().collect()
        };
        sales.retain(|sale| {
            let place = sale.place();
            filter.admits(sale) && place.0 >= since && place < end && Some(place) >= self.place
        });
        self.lean_rounds = if 2 * sales.len() < wanted { (self.lean_rounds + 1).min(5) } else { 0 };
        sales.sort_unstable_by(|a, b| (&b.created_at, &b.id).cmp(&(&a.created_at, &a.id)));
        self.claims.apply(host, &mut sales).await?;
        Ok(Some(sales))
    }
}

async fn read_part(
    host: &dyn Host,
    part: u8,
    filter: &Filter,
    end: &(String, String),
    limit: usize,
) -> Result<Vec<Sale>, StoreError> {
    let ((index, value), (before, before_id)) = (filter.index(), end.clone());
    let (since, limit) = (iso_time(filter.since), limit as u32);
    let request = BooksRequest::List { part, index, value, since, before, before_id, limit };
    let read = |text: &String| {
        // A sale that is not below the place would make the reading go round for ever.
        let sale = serde_json::from_str(text).ok().filter(|sale: &Sale| sale.place() < *end);
        sale.ok_or(StoreError::Unreadable)
    };
    ask(host, request).await?.iter().map(read).collect()
}
