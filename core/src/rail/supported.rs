//! What a facilitator wants in an offer's `extra`, kept so that challenges need not wait for it.

use super::Route;
use crate::common::*;
use crate::settle::Facilitator;
use core::str::FromStr;

/// Facilitators change their keys.
const REFRESH_AFTER: Millis = 10 * 60 * 1000;

/// A facilitator that is down must not hold up every challenge.
const RETRY_AFTER: Millis = 5_000;

pub struct Supported {
    pub facilitator: Facilitator,
    known: Mutex<Known>,
}

#[derive(Clone, Default)]
struct Known {
    /// The last answer, which outlasts any outage.
    extra: Option<Object>,
    ask_at: Millis,
}

impl Supported {
    pub fn new(facilitator: Facilitator) -> Self {
        Self { facilitator, known: Mutex::default() }
    }

    pub async fn extra(&self, host: &dyn Host, route: &Route) -> Result<Object, Problem> {
        let Known { extra, ask_at } = self.known.lock().clone();
        if host.now() >= ask_at {
            if extra.is_some() {
                // One request refreshes, and the others go on with what is known.
                self.known.lock().ask_at = host.now() + RETRY_AFTER;
            }
            let answer = self.ask(host, route).await;
            let mut known = self.known.lock();
            known.ask_at = host.now() + answer.as_ref().map_or(RETRY_AFTER, |_| REFRESH_AFTER);
            known.extra = answer.or(known.extra.take());
        }
        self.known.lock().extra.clone().ok_or(ProblemKind::FacilitatorUnavailable.into())
    }

    /// The facilitator's own account, which is the `member` of that `extra`.
    pub async fn account<A: FromStr>(
        &self,
        host: &dyn Host,
        route: &Route,
        member: &str,
    ) -> Result<A, Problem> {
        let extra = self.extra(host, route).await?;
        extra.get(member).and_then(|account| account.as_str()?.parse().ok()).ok_or_else(|| {
            let message = format!("The facilitator names no {member} for {}.", route.network);
            host.report(Report::new("facilitator_error", message));
            ProblemKind::FacilitatorUnavailable.into()
        })
    }

    /// Has the next challenge ask again.
    pub fn expire(&self) {
        self.known.lock().ask_at = 0;
    }

    async fn ask(&self, host: &dyn Host, route: &Route) -> Option<Object> {
        let Route { scheme, network, .. } = route;
        let extra = self.facilitator.supported(host, scheme, network).await.ok()?;
        if extra.is_none() {
            let message = format!("The facilitator does not support \"{scheme}\" on {network}.");
            host.report(Report::new("facilitator_error", message));
        }
        extra
    }
}
