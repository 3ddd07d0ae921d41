//! Whether a route's streams have a fixed price, where the gate's options leave that open.
//!
//! A stream that loses its buyer before `charge` is called may be one that is charged at its end, or
//! one that never is. The first must not cost the ceiling, and the second must not be free for
//! whoever hangs up. Only what the route's other streams did can tell them apart.

use super::record::PaymentRecord;
use crate::common::*;

/// A route is learnt afresh after this, since its handler may have been rewritten.
const KEEP: Millis = 30 * DAY;
/// So many streams of a route that is not yet known may be free.
const FREE_STREAMS: u32 = 3;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct HabitRecord {
    has_charged: bool,
    silent_streams: u32,
}

store::record!(HabitRecord, fixture = gate_habit);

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
        let is_fixed = !habit.has_charged && habit.silent_streams >= FREE_STREAMS;
        match conduct {
            Conduct::Charged => habit.has_charged = true,
            Conduct::Silent => habit.silent_streams = FREE_STREAMS,
            Conduct::Stopped => habit.silent_streams = FREE_STREAMS.min(habit.silent_streams + 1),
        }
        is_fixed
    };
    let update = Update::at_most_once(host, &key).keep_until(|_| Some(host.now() + KEEP));
    update.change(note).await.reported(host).unwrap_or(false)
}
