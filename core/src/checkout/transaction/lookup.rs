//! Reads a transaction without its lease.

use super::record::{self, TransactionRecord};
use crate::checkout::error::{CheckoutError, ErrorCode, Result};
use crate::common::*;

pub async fn find(host: &dyn Host, id: &str) -> Result<Option<TransactionRecord>> {
    let mut found = store::read::<TransactionRecord>(host, &record::key(id)).await?;
    let has_lapsed =
        |it: &&mut TransactionRecord| it.lease.is_some_and(|it| it.until <= host.now());
    found.iter_mut().filter(has_lapsed).for_each(|transaction| transaction.end_lease(host.now()));
    Ok(found)
}

/// Another buyer's transaction is answered as one that does not exist.
pub async fn find_own(host: &dyn Host, buyer: &str, id: &str) -> Result<TransactionRecord> {
    find(host, id).await?.filter(|found| found.buyer == buyer).ok_or_else(not_found)
}

pub fn not_found() -> CheckoutError {
    ErrorCode::TransactionNotFound.error("This buyer has no transaction with that id.")
}
