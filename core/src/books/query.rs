//! Which sales the seller asks for, and one page of them.

use super::moment::{LAST, Moment};
use super::{Sale, SaleState, Scan, as_argument, store_error};
use crate::common::*;
use crate::host::{Bookkeeping, SaleIndex};
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

const USUAL_LIMIT: u64 = 50;

options! {
    /// Which sales to list. They come newest first.
    pub struct SalesQuery {
        /// Default: 50.
        limit: Option<Whole<1, 1_000>>,
        /// From the page before, with the same filters.
        cursor: Option<Setting<String>>,
        ..filter: SaleFilter,
    }

    /// A sale must fit all that is given.
    pub struct SaleFilter {
        state: Option<SaleState>,
        tool: Option<String>,
        payer: Option<String>,
        pay_to: Option<String>,
        transaction: Option<String>,
        /// The earliest `createdAt`.
        since: Option<Moment>,
        /// Sales from this moment on are left out.
        until: Option<Moment>,
    }
}

/// Some sales, newest first.
#[apply(to_binding!)]
#[derive(Debug, Clone, PartialEq)]
pub struct SalesPage {
    /// At most `limit` of them.
    pub sales: Vec<Sale>,
    /// Gives the next page. Null on the last.
    pub cursor: Option<String>,
}

/// A [`SaleFilter`], spelt as the books are.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub state: Option<SaleState>,
    pub tool: Option<String>,
    pub payer: Option<String>,
    pub pay_to: Option<String>,
    pub transaction: Option<String>,
    pub since: Millis,
    pub until: Option<Millis>,
}

impl Filter {
    pub fn read(host: &dyn Host, given: &SaleFilter) -> Result<Self, Error> {
        let millis = |it: &Option<Moment>| {
            it.as_ref().map(|it| it.millis(host.now())).transpose().map_err(as_argument)
        };
        let (since, until) = (millis(&given.since)?.unwrap_or(0), millis(&given.until)?);
        if given.since.is_some() && until.is_some_and(|until| until <= since) {
            return Err(Error::argument(
                "`until` must be later than `since`. It is left out itself, so for one day give the next day's date.",
            ));
        }
        if host.bookkeeping() == Bookkeeping::None && !given.state.is_some_and(SaleState::is_open) {
            return Err(Error::fault(
                "books_unavailable",
                "A store with only get and swap lists just the sales whose `state` is pending, owed \
                 or refunding. For whole books, use the memory, SQLite, PostgreSQL, Redis or \
                 Durable Object store as it comes.",
            ));
        }
        let spell = |it: &Option<String>| it.as_deref().map(Sale::spell);
        Ok(Self {
            state: given.state,
            tool: given.tool.as_deref().map(|tool| Sale::plain(tool, usize::MAX)),
            payer: spell(&given.payer),
            pay_to: spell(&given.pay_to),
            transaction: spell(&given.transaction),
            since,
            until,
        })
    }

    pub(super) fn admits(&self, sale: &Sale) -> bool {
        let fits = |wanted: &Option<String>, found: Option<&String>| {
            wanted.is_none() || wanted.as_ref() == found
        };
        self.state.is_none_or(|state| state == sale.state)
            && fits(&self.tool, sale.tool.as_ref())
            && fits(&self.payer, Some(&sale.payer))
            && fits(&self.pay_to, Some(&sale.pay_to))
            && fits(&self.transaction, sale.transaction.as_ref())
    }

    /// The index that is likely to hold the fewest other sales. Most sales are delivered.
    pub(super) fn index(&self) -> (SaleIndex, String) {
        let state = self.state.map(SaleState::name);
        let rare_state = state.clone().filter(|_| self.state != Some(SaleState::Delivered));
        let choices = [
            (SaleIndex::Transaction, self.transaction.clone()),
            (SaleIndex::Payer, self.payer.clone().filter(|_| rare_state.is_none())),
            (SaleIndex::State, rare_state),
            (SaleIndex::Tool, self.tool.clone()),
            (SaleIndex::State, state),
        ];
        let chosen = choices.into_iter().find_map(|(index, value)| Some((index, value?)));
        chosen.unwrap_or((SaleIndex::All, String::new()))
    }

    /// The place that every sale must be below.
    pub(super) fn end(&self) -> (String, String) {
        (iso_time(self.until.unwrap_or(LAST)), String::new())
    }
}

/// One page. Sales that are made meanwhile neither shift the later pages nor appear in them.
pub async fn sales(host: &dyn Host, query: &SalesQuery) -> Result<SalesPage, Error> {
    let limit = query.limit.map_or(USUAL_LIMIT, |it| it.0) as usize;
    let mut scan = scan_from_cursor(host, query)?;
    // One more than the page shows whether it is the last.
    let mut sales = Vec::new();
    while sales.len() <= limit
        && let Some(more) = scan.next(host, limit + 1).await.map_err(|it| store_error(host, it))?
    {
        sales.extend(more);
    }
    let has_more = sales.len() > limit;
    sales.truncate(limit);
    let last = sales.last().filter(|_| has_more);
    let cursor = last.map(|it| BASE64_URL_SAFE_NO_PAD.encode(to_json(&it.place())));
    Ok(SalesPage { sales, cursor })
}

/// A reading of all that fits the query, whatever its `limit`.
pub fn scan_from_cursor(host: &dyn Host, query: &SalesQuery) -> Result<Scan, Error> {
    let mut scan = Scan::new(Filter::read(host, &query.filter)?);
    if let Some(cursor) = &query.cursor {
        let wrong = || as_argument(cursor.error("is not one that a page of sales gave"));
        scan.skip_to(read_cursor(&cursor.value).ok_or_else(wrong)?);
    }
    Ok(scan)
}

fn read_cursor(text: &str) -> Option<(String, String)> {
    let (at, id): (String, B256) =
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(text).ok()?).ok()?;
    (iso_time(super::millis_of(&at)) == at).then(|| (at, id.to_string()))
}
