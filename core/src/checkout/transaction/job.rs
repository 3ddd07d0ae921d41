//! What comes before and after all work on a transaction.

use super::leased::LeasedTransaction;
use super::record::TransactionRecord;
use super::{cleanup, lookup, schedule};
use crate::checkout::error::{ErrorCode, Result};
use crate::common::*;
use crate::store::LeaseError;

/// Does `job`, cleans up after it, and releases the lease. A job is boxed because it is large, and
/// wasm's stack is small.
pub async fn run(
    leased: &LeasedTransaction<'_>,
    job: BoxFuture<'_, Result<()>>,
) -> Result<TransactionRecord> {
    let (host, lease, id) = (leased.host, &leased.lease, &leased.read().id);
    let work = async {
        // First, so that the reconciler picks up whatever a crash leaves behind.
        schedule::set(host, id, Some(host.now() + leased.service.lease)).await?;
        // An earlier holder may have begun to end a reservation, which must not be used again.
        cleanup::run(leased).await?;
        let outcome = job.await;
        // After a failed write, our copy may not be what the store holds.
        if outcome.as_ref().is_err_and(|error| error.code == ErrorCode::StoreUnavailable) {
            return outcome;
        }
        lease.renew().await?;
        cleanup::run(leased).await?;
        schedule::set(host, id, leased.read().next_check(host.now())).await?;
        outcome
    };
    let outcome = lease.renewing(work).await;
    let released = lease.release(|transaction| transaction.end_lease(host.now())).await;
    match outcome.map(|()| released)? {
        Ok(()) => Ok(Arc::unwrap_or_clone(leased.read())),
        Err(LeaseError::Lost) => lookup::find(host, id).await?.ok_or_else(lookup::not_found),
        Err(error) => Err(error.into()),
    }
}
