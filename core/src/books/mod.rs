//! The seller's books: every sale, found by what it is or by when it next needs attention.
//!
//! A payment's record is the truth, and the books are an index of it. The gate decides what a sale
//! is. This module files it, in whichever way the store allows, and reads it back.

mod agenda;
mod channel;
mod filing;
mod moment;
mod query;
mod sale;
mod scan;
mod totals;

pub(crate) use channel::Claims;
pub use channel::SaleChannel;
pub(crate) use filing::{Due, Filing, due, remove};
pub use moment::Moment;
pub(crate) use moment::millis_of;
pub(crate) use query::{Filter, scan_from_cursor};
pub use query::{SaleFilter, SalesPage, SalesQuery, sales};
pub use sale::{Refund, RefundPart, Sale, SaleState};
pub(crate) use scan::Scan;
pub(crate) use totals::Tally;
pub use totals::{Grouping, Total, TotalsQuery, totals};

use crate::common::*;
use crate::host::{Bookkeeping, BooksRequest};
use crate::options::Group;

/// Separate books, and the lists of a store without any, have a part for each first digit of an id.
const PARTS: u8 = 16;

fn part_of(id: B256) -> u8 {
    id[0] >> 4
}

fn parts(host: &dyn Host) -> u8 {
    if host.bookkeeping() == Bookkeeping::Atomic { 1 } else { PARTS }
}

/// Asks each part, side by side.
async fn from_each_part<'a, T: Send + 'a, F>(
    host: &dyn Host,
    ask: impl Fn(u8) -> F,
) -> Result<Vec<T>, StoreError>
where
    F: Future<Output = Result<T, StoreError>> + Send + 'a,
{
    let asked = (0..parts(host)).map(|part| Box::pin(ask(part)) as BoxFuture<_>);
    crate::host::all(asked.collect()).await.into_iter().collect()
}

async fn ask(host: &dyn Host, request: BooksRequest) -> Result<Vec<String>, StoreError> {
    Ok(host.books(request).await?)
}

/// Tells the operator of a store's fault, and gives what to throw at whoever asked for the books.
pub(crate) fn store_error(host: &dyn Host, error: StoreError) -> Error {
    let Report { code, message, .. } = error.report();
    host.report(error.report());
    Error::fault(&code, format!("{message} Nothing is lost: ask again once it is mended."))
}

/// Reads a method's argument as options are read, so that it is as forgiving and its errors as clear.
pub(crate) fn read_argument<T: Group>(given: &Value) -> Result<T, Error> {
    let text = if given.is_null() { "{}".into() } else { to_json(given) };
    Options::parse(&text).and_then(Options::whole).map_err(as_argument)
}

/// Reads a sale's id as a person may have pasted it.
pub(crate) fn read_id(text: &str) -> Result<B256, Error> {
    let wrong = "A sale's id, its payment's idempotency key, is 0x and 64 hexadecimal digits.";
    text.trim().to_ascii_lowercase().parse().map_err(|_| Error::argument(wrong))
}

/// Makes a complaint about an option into one about an argument.
pub(crate) fn as_argument(error: Error) -> Error {
    Error::argument(error.message)
}

#[cfg(test)]
mod tests;
