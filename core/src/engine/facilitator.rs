//! The operations of the `facilitator` service.

use super::{Operations, Outcome, parse_input, unknown};
use crate::facilitator::FacilitatorService;
use crate::host::Host;
use crate::json::to_json;
use crate::prelude::*;
use crate::rail::WATCH;

impl Operations for FacilitatorService {
    async fn run(&self, host: &dyn Host, operation: &str, input: &str) -> Outcome {
        let body = || parse_input::<Option<String>>(input);
        Ok(match operation {
            "supported" => to_json(&self.supported()),
            "verify" => to_json(&self.verify(host, body()?.as_deref()).await),
            "settle" => to_json(&self.settle(host, body()?.as_deref()).await),
            "http" => to_json(&self.handle(host, &parse_input(input)?).await),
            WATCH => to_json(&self.keep_watch(host).await),
            _ => return Err(unknown("operation", operation)),
        })
    }
}
