//! What the core asks of a store that keeps books. `docs/engine.md` has the contract.

use super::Millis;
use crate::prelude::*;

/// How a store keeps the seller's books.
#[apply(from_binding!)]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Bookkeeping {
    /// It has only `get` and `swap`. The core lists unfinished sales in records of its own.
    #[default]
    None,
    /// A swap files the `entry` in its value in the same atomic step. The books are one part.
    Atomic,
    /// The books are written apart from the records, and have a part for each first digit of an id.
    Separate,
}

/// A request for [`super::Host::books`]. The reply is a list of texts.
#[apply(to_binding!)]
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(tag = "op", rename_all_fields = "camelCase")]
pub enum BooksRequest {
    /// Gives sales as JSON, in falling order of `createdAt` and then `id`. Fewer than `limit` means
    /// that there are no more. A store that lacks the index may give other sales among them.
    List {
        /// Which part of the books to read.
        part: u8,
        /// The member that must equal `value`.
        index: SaleIndex,
        /// Empty with the index `all`.
        value: String,
        /// The earliest `createdAt`.
        since: String,
        /// With `beforeId`, the place that every sale must be below.
        before: String,
        /// May be empty, which is below every id.
        before_id: String,
        /// The most to give.
        limit: u32,
    },
    /// Gives `<dueAt> <id>` for the sales that have a `dueAt`, earliest first.
    Due {
        /// Which part of the books to read.
        part: u8,
        /// The most to give.
        limit: u32,
    },
    /// Files a sale in separate books, unless it is there with a higher revision. Gives nothing.
    Put {
        /// The id's first digit.
        part: u8,
        /// The sale's id.
        id: String,
        /// Orders the writes of one sale.
        revision: u64,
        /// When the reconciler is to look at it, if ever.
        due_at: Option<Millis>,
        /// How long to keep it, in real time. Null is for good.
        keep_ms: Option<Millis>,
        /// As JSON.
        sale: String,
    },
    /// Forgets a sale that has no record, if it is still due at `dueAt`. Gives nothing.
    Remove {
        /// The part that listed it.
        part: u8,
        /// The sale's id.
        id: String,
        /// As it was listed.
        due_at: Millis,
    },
}

/// A member by which sales can be found.
#[apply(to_binding!)]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[allow(missing_docs, reason = "Each is the member of that name.")]
pub enum SaleIndex {
    All,
    State,
    Tool,
    Payer,
    Transaction,
}
