//! The `storeCheck` service: the conformance suite, run on the binding's store.

use super::{Operations, Outcome, unknown};
use crate::host::Host;
use crate::json::to_json;
use crate::store::conformance::check_store;

pub struct StoreCheck;

impl Operations for StoreCheck {
    async fn run(&self, host: &dyn Host, operation: &str, _input: &str) -> Outcome {
        match operation {
            "run" => Ok(to_json(&check_store(host).await)),
            _ => Err(unknown("operation", operation)),
        }
    }
}
