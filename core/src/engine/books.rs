//! The `books` service.

use super::{Returned, Serve};
use crate::books::{self, SalesPage, Total};
use crate::common::*;

operations! {
    /// The books in a store, with no gate. It only reads.
    enum BooksOperation for "books" {
        /// Takes a `SalesQuery`.
        Sales(Value) -> SalesPage,
        /// Takes a `TotalsQuery`.
        Totals(Value) -> Vec<Total>,
    }
}

pub(super) struct Books;

pub(super) fn create(options: Options) -> Result<Books, Error> {
    options.finish().map(|()| Books)
}

impl Serve for Books {
    type Operation = BooksOperation;

    async fn serve(&self, host: &dyn Host, operation: Self::Operation) -> Result<Returned, Error> {
        Ok(match operation {
            BooksOperation::Sales(query, returns) => {
                returns.value(books::sales(host, &books::read_argument(&query)?).await?)
            }
            BooksOperation::Totals(query, returns) => {
                returns.value(books::totals(host, &books::read_argument(&query)?).await?)
            }
        })
    }
}
