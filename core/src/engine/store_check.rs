//! The `storeCheck` service.

use super::{Returned, Serve};
use crate::common::*;
use crate::store::conformance::{StoreCheck, check_store};

operations! {
    /// The conformance suite for stores.
    enum StoreCheckOperation for "storeCheck" {
        /// Runs it on the binding's store.
        Check() -> StoreCheck,
    }
}

pub(super) struct StoreChecker;

impl Serve for StoreChecker {
    type Operation = StoreCheckOperation;

    async fn serve(&self, host: &dyn Host, operation: Self::Operation) -> Result<Returned, Error> {
        let StoreCheckOperation::Check(returns) = operation;
        Ok(returns.value(check_store(host).await))
    }
}
