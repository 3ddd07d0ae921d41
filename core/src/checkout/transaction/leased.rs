//! A transaction whose lease we hold.

use super::lookup::{find, find_own, not_found};
use super::record::{self, Stage, TransactionRecord};
use super::{cleanup, schedule};
use crate::checkout::error::{CheckoutError, ErrorCode, Result};
use crate::checkout::ucp::{Merchant, MerchantClient};
use crate::checkout::{CheckoutContext, CheckoutService};
use crate::common::*;
use crate::store::{Lease, LeaseError, LeaseTerms};

/// How long a caller waits for another's work to end.
pub const PATIENCE: Millis = 20_000;

pub struct LeasedTransaction<'a> {
    pub service: &'a CheckoutService,
    pub host: &'a dyn Host,
    pub lease: Lease<'a, TransactionRecord>,
}

impl<'a> LeasedTransaction<'a> {
    /// Fails as busy if another holder keeps the lease beyond `patience`.
    pub async fn acquire(context: CheckoutContext<'a>, id: &str, patience: Millis) -> Result<Self> {
        let CheckoutContext { service, host } = context;
        let terms = LeaseTerms::lasting(service.lease);
        let lease = Lease::acquire(host, record::key(id), terms, patience, |found| {
            let mut transaction: TransactionRecord = found.ok_or_else(not_found)?;
            transaction.end_lease(host.now());
            Ok::<_, CheckoutError>(transaction)
        });
        Ok(Self { service, host, lease: lease.await?.ok_or(LeaseError::Lost)? })
    }

    /// For an agent's call, which waits its turn.
    pub async fn acquire_own(context: CheckoutContext<'a>, buyer: &str, id: &str) -> Result<Self> {
        find_own(context.host, buyer, id).await?;
        Self::acquire(context, id, PATIENCE).await
    }

    /// Does `job`, cleans up after it, and releases the lease. A job is boxed because it is large,
    /// and wasm's stack is small.
    pub async fn run(&self, job: BoxFuture<'_, Result<()>>) -> Result<TransactionRecord> {
        let (host, lease, id) = (self.host, &self.lease, &self.read().id);
        let work = async {
            // First, so that the reconciler picks up whatever a crash leaves behind.
            schedule::set(host, id, Some(host.now() + self.service.lease)).await?;
            // An earlier holder may have begun to end a reservation, which must not be used again.
            cleanup::run(self).await?;
            let outcome = job.await;
            // After a failed write, our copy may not be what the store holds.
            if outcome.as_ref().is_err_and(|error| error.code == ErrorCode::StoreUnavailable) {
                return outcome;
            }
            lease.renew().await?;
            cleanup::run(self).await?;
            schedule::set(host, id, self.read().next_check(host.now())).await?;
            outcome
        };
        let outcome = lease.renewing(work).await;
        let released = lease.release(|transaction| transaction.end_lease(host.now())).await;
        match outcome.map(|()| released)? {
            Ok(()) => Ok(Arc::unwrap_or_clone(self.read())),
            Err(LeaseError::Lost) => find(host, id).await?.ok_or_else(not_found),
            Err(error) => Err(error.into()),
        }
    }

    pub fn read(&self) -> Arc<TransactionRecord> {
        self.lease.record()
    }

    /// Fails as busy if the lease has passed to another.
    pub async fn write(&self, edit: impl FnOnce(&mut TransactionRecord)) -> Result<()> {
        let before = self.read();
        let mut after = TransactionRecord::clone(&before);
        after.revise(self.host.now(), edit);
        if after != *before {
            self.lease
                .write(|it| *it = TransactionRecord { lease: it.lease, ..after.clone() })
                .await?;
        }
        Ok(())
    }

    pub async fn enter(&self, stage: Stage) -> Result<()> {
        self.write(|transaction| transaction.enter(stage)).await
    }

    pub fn ucp<'b>(&'b self, merchant: &'b Merchant) -> MerchantClient<'b> {
        MerchantClient { host: self.host, client: &self.service.ucp, merchant }
    }
}
