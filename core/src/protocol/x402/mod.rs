//! Selling over x402.

pub use crate::gate::{Answer, Order};

use crate::codes::Problem;
use crate::gate::{Gate, Item};
use crate::host::Host;
use crate::json::{Object, RawObject};
use crate::wire::X402Challenge;

pub async fn sell(gate: &Gate, host: &dyn Host, order: &Order<'_>) -> Answer {
    gate.sell(host, order).await
}

pub async fn challenge(
    gate: &Gate,
    host: &dyn Host,
    item: &Item<'_>,
) -> Result<X402Challenge, Problem> {
    gate.challenge(host, item).await
}

pub async fn describe(gate: &Gate, host: &dyn Host, url: &str) -> Result<RawObject, Problem> {
    gate.describe(host, url).await
}

pub fn extensions(gate: &Gate, item: &Item) -> Object {
    gate.extensions_for(item)
}
