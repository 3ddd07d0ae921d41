//! What a facilitator wants in an offer's `extra`, kept so that challenges need not wait for it.

use super::Route;
use crate::common::*;
use crate::settle::Facilitator;

/// Facilitators change their keys.
const REFRESH_AFTER: Millis = 10 * 60 * 1000;

/// A facilitator that is down must not hold up every challenge.
const RETRY_AFTER: Millis = 5_000;

pub struct Supported {
    pub facilitator: Facilitator,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// The last answer, which outlasts any outage.
    extra: Option<Object>,
    ask_at: Millis,
}

impl Supported {
    pub fn new(facilitator: Facilitator) -> Self {
        Self { facilitator, known: Mutex::default() }
    }

    /// Gives what `read` makes of the `extra`. One of which it makes nothing counts as no answer.
    pub async fn read<T>(
        &self,
        host: &dyn Host,
        route: &Route,
        read: impl Fn(&Object) -> Option<T>,
    ) -> Result<T, Problem> {
        if self.is_due(host.now()) {
            let Route { scheme, network, .. } = route;
            let listed = self.facilitator.supported(host, scheme, network).await;
            let answer = listed.iter().flatten().find(|extra| read(extra).is_some()).cloned();
            if listed.is_ok() && answer.is_none() {
                let message =
                    format!("The facilitator does not support \"{scheme}\" on {network}.");
                host.report(Report::new("facilitator_error", message));
            }
            let mut known = self.known.lock();
            known.ask_at = host.now() + answer.as_ref().map_or(RETRY_AFTER, |_| REFRESH_AFTER);
            known.extra = answer.or(known.extra.take());
        }
        let found = self.known.lock().extra.as_ref().and_then(read);
        found.ok_or(ProblemKind::FacilitatorUnavailable.into())
    }

    /// One request refreshes, and the others go on with what is known.
    fn is_due(&self, now: Millis) -> bool {
        let mut known = self.known.lock();
        let is_due = now >= known.ask_at;
        if is_due && known.extra.is_some() {
            known.ask_at = now + RETRY_AFTER;
        }
        is_due
    }

    /// Has the next challenge ask again.
    pub fn expire(&self) {
        self.known.lock().ask_at = 0;
    }
}
