//! What `farebox serve` decides: which requests reach the upstream, under which rule, and what
//! comes back. Whatever is paid then goes through a gate, as in any seller.

mod client;
mod config;
mod denial;
mod headers;
pub mod mcp;
pub mod openapi;
mod path;
mod rate;
mod redirect;
pub mod request;
pub mod response;
mod routes;
mod rule;
#[cfg(test)]
mod tests;
pub mod tools;

pub use config::GatewayPlan;

use crate::common::*;
use rate::Limiter;
use routes::Routes;

/// A wallet may give up this many runs in an hour for nothing. A gate allows as many unsettled ones.
const CANCELLATIONS_PER_HOUR: u64 = 8;

pub struct Gateway {
    pub plan: GatewayPlan,
    routes: Routes,
    /// Requests with a payment are counted apart, so that others cannot use up their allowance.
    unpaid: Limiter,
    paying: Limiter,
    cancellations: Limiter,
}

/// A run that is not yet paid for, and that its buyer no longer waits for.
#[apply(from_binding!)]
pub struct GatewayCancellation {
    payer: String,
    /// Of a clock that never goes back.
    now: Millis,
}

impl Gateway {
    pub fn new(options: Options) -> Result<Self, Error> {
        let plan = GatewayPlan::read(options)?;
        Ok(Self {
            routes: Routes::new(&plan.rules),
            unpaid: Limiter::new(plan.rate_limit, MINUTE),
            paying: Limiter::new(plan.rate_limit, MINUTE),
            cancellations: Limiter::new(CANCELLATIONS_PER_HOUR, HOUR),
            plan,
        })
    }

    /// The upstream may have done the work already, so hanging up must not be a way to get it free.
    pub fn may_cancel(&self, run: &GatewayCancellation) -> bool {
        self.cancellations.take(&run.payer, run.now).is_ok()
    }

    /// The error is how many seconds to wait.
    fn count(&self, client: &str, is_paying: bool, now: Millis) -> Result<(), u64> {
        let limiter = if is_paying { &self.paying } else { &self.unpaid };
        limiter.take(client, now)
    }
}
