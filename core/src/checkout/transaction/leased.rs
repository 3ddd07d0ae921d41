//! A transaction whose lease we hold.

use super::lookup::{find_own, not_found};
use super::record::{self, Stage, TransactionRecord};
use crate::checkout::config::CheckoutService;
use crate::checkout::context::CheckoutContext;
use crate::checkout::error::{CheckoutError, Result};
use crate::checkout::ucp::{Merchant, MerchantClient};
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
