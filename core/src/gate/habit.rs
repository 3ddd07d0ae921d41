//! Whether a route has a fixed price, where the gate's options leave that open.
//!
//! A handler that has not called `charge` may be about to, or may be one that never does. The first
//! must not cost the ceiling. The second must not keep its buyer waiting, nor give its stream away
//! to whoever hangs up. Only what the route has done before can tell them apart.

use super::record::PaymentRecord;
use crate::common::*;

/// A route is learnt afresh after this, since its handler may have been rewritten.
const KEEP: Millis = 30 * DAY;
/// So many silent runs make a habit.
const SILENT_RUNS: u32 = 3;
const MAX_ROUTES: usize = 1_024;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct HabitRecord {
    has_charged: bool,
    silent_runs: u32,
}

store::record!(HabitRecord, fixture = gate_habit);

impl HabitRecord {
    fn is_silent(&self) -> bool {
        !self.has_charged && self.silent_runs >= SILENT_RUNS
    }

    fn note(&mut self, has_charged: bool) {
        self.has_charged |= has_charged;
        self.silent_runs = SILENT_RUNS.min(self.silent_runs + u32::from(!has_charged));
    }
}

/// What this process has seen of whole results, which must not cost a voucher's call a store's read.
#[derive(Default)]
pub struct Habits(Mutex<(HabitRecord, BTreeMap<String, HabitRecord>)>);

impl Habits {
    /// Whether the route calls `charge`, if that is known. A path that has not been seen goes by the gate.
    pub fn charges(&self, route: &str) -> Option<bool> {
        let (gate, routes) = &*self.0.lock();
        let own = routes.get(route).copied().unwrap_or_default();
        (own.has_charged || own.is_silent() || gate.is_silent()).then_some(own.has_charged)
    }

    pub fn note(&self, route: &str, has_charged: bool) {
        let (gate, routes) = &mut *self.0.lock();
        if routes.len() >= MAX_ROUTES {
            routes.clear();
        }
        gate.note(has_charged);
        routes.entry(route.into()).or_default().note(has_charged);
    }
}

/// What one stream's handler did about its charge.
#[derive(Clone, Copy)]
pub enum Conduct {
    Charged,
    /// It wrote the whole stream, returned, and said nothing.
    Silent,
    /// It had said nothing when its stream was stopped.
    Stopped,
}

/// Notes one stream, and says whether its route is now taken to have a fixed price.
pub async fn note(host: &dyn Host, record: &PaymentRecord, conduct: Conduct) -> bool {
    let scope = [&*record.terms.pay_to, record.booking.tool.as_deref().unwrap_or_default()];
    let key = format!("farebox:habit:{:x}", hash_parts(&scope.map(str::as_bytes)));
    let note = |habit: &mut HabitRecord| {
        let is_fixed = habit.is_silent();
        match conduct {
            Conduct::Charged => habit.note(true),
            Conduct::Silent => habit.silent_runs = SILENT_RUNS,
            Conduct::Stopped => habit.note(false),
        }
        is_fixed
    };
    let update = Update::at_most_once(host, &key).keep_until(|_| Some(host.now() + KEEP));
    update.change(note).await.reported(host).unwrap_or(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_route_is_silent_after_three_runs_unless_it_has_ever_charged() {
        let habits = Habits::default();
        for _ in 0..3 {
            assert_eq!(habits.charges("GET /a"), None);
            habits.note("GET /a", false);
        }
        assert_eq!([habits.charges("GET /a"), habits.charges("GET /b")], [Some(false); 2]);
        habits.note("GET /b", true);
        (0..5).for_each(|_| habits.note("GET /b", false));
        let known = ["GET /a", "GET /b", "GET /c"].map(|route| habits.charges(route));
        assert_eq!(known, [Some(false), Some(true), None]);
    }
}
