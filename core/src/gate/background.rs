//! Asks the binding for work that no request waits for. `docs/engine.md` has its side.

use super::Gate;
use super::booking::FIRST_PAUSE;
use super::machine::Unrecorded;
use super::record::{Money, PaymentRecord};
use super::subject::Subject;
use crate::common::*;
use crate::rail::Background;

/// Asks for the operation `sweep`, within so many milliseconds.
const WAKE: &str = "wake";
/// Asks for the operation of this name, at once.
const FOLLOW: &str = "follow";
/// While payments arrive, this often a pass looks for what other replicas have left.
const SWEEP_EVERY: Millis = 30_000;
/// With their growing pauses, so many tries take about a day.
const MAX_OUTAGES: u32 = 150;
/// A Worker has 30 seconds after its response, for the wait and the pass together.
const LONGEST_BRIEF_WAIT: Millis = 2 * FIRST_PAUSE;

/// What a request leaves to be done for its own sale.
#[skip_serializing_none]
#[apply(to_binding!)]
#[derive(Debug, Clone, Copy, Deserialize)]
pub struct FollowUp {
    /// The sale's id.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub id: B256,
    /// Present if the store failed just as a delivery was being recorded.
    pub unrecorded: Option<Unrecorded>,
}

/// What has been asked for, so that a busy Worker does not ask with every payment.
#[derive(Default)]
pub struct Alarm {
    asked_for: Millis,
    swept_at: Millis,
    is_failing: bool,
    /// Until then, a write that went unanswered may yet land.
    doubt_until: Millis,
    /// How many passes in a row could not read the books.
    outages: u32,
    has_made_round: bool,
}

impl Gate {
    pub(super) fn wake_at(&self, host: &dyn Host, at: Millis) {
        let (now, mut alarm) = (host.now(), self.alarm.lock());
        let wait = at.saturating_sub(now);
        let is_wanted = match self.watch.background {
            Background::None => false,
            Background::Brief => {
                wait <= LONGEST_BRIEF_WAIT && !(now..=now + wait).contains(&alarm.asked_for)
            }
            // Only the binding knows whether its timer still stands: gates share one, and a fork
            // loses it.
            Background::Lasting => true,
        };
        if is_wanted {
            alarm.asked_for = now + wait;
            drop(alarm);
            host.notify(WAKE, to_raw(&wait));
        }
    }

    /// Asks for a pass once a write that went unanswered has landed, if it ever does.
    pub(super) fn look_after_doubt(&self, host: &dyn Host) {
        let at = host.now() + self.lease.duration;
        self.alarm.lock().doubt_until = at;
        self.wake_at(host, at);
    }

    /// A binding keeps only its earliest timer, so a pass that begins before this must ask again.
    pub(super) fn doubt_after(&self, now: Millis) -> Option<Millis> {
        Some(self.alarm.lock().doubt_until).filter(|until| *until > now)
    }

    /// A pass begins, and will ask for the next one itself.
    pub(super) fn begin_pass(&self, now: Millis) {
        let mut alarm = self.alarm.lock();
        (alarm.asked_for, alarm.swept_at) = (0, now);
    }

    /// When to try again after a pass that could not read the books. A store that its owner has
    /// closed looks like one that is down, so the tries end. The next payment begins them anew.
    pub(super) fn after_outage(&self, now: Millis) -> Option<Millis> {
        let outages = &mut self.alarm.lock().outages;
        *outages = outages.saturating_add(1);
        (*outages <= MAX_OUTAGES).then(|| now + SWEEP_EVERY * Millis::from(outages.div_ceil(4)))
    }

    pub(super) fn is_first_round(&self) -> bool {
        !core::mem::replace(&mut self.alarm.lock().has_made_round, true)
    }

    pub(super) fn end_outage(&self) {
        self.alarm.lock().outages = 0;
    }

    /// Notes how a pass ended. A store that stays down is reported once.
    pub(super) fn has_new_fault(&self, has_failed: bool) -> bool {
        !core::mem::replace(&mut self.alarm.lock().is_failing, has_failed) && has_failed
    }

    /// Keeps the reconciler going for as long as payments arrive.
    pub(super) fn after_payment(&self, host: &dyn Host) {
        let (now, swept_at) = (host.now(), self.alarm.lock().swept_at);
        match self.watch.background {
            Background::Brief if now >= swept_at + SWEEP_EVERY => {
                self.begin_pass(now);
                self.wake_at(host, now);
            }
            Background::Lasting => {
                self.end_outage();
                let soonest =
                    self.escrows().map(|it| it.claim_every()).fold(SWEEP_EVERY, Millis::min);
                self.wake_at(host, now + soonest);
            }
            _ => {}
        }
    }
}

impl Subject<'_> {
    /// Sees to what a record that has just been let go leaves open. A host that has no background
    /// delivers its events here, before the answer.
    pub async fn follow_up(&self, record: &PaymentRecord) {
        let Subject { gate, host, id, .. } = *self;
        // Its event waits for the amount that arrived.
        let is_urgent = matches!(record.money, Money::Short { .. })
            && record.booking.look_at.is_some_and(|at| at <= host.now());
        if record.is_held() {
            return;
        } else if is_urgent || record.booking.outbox.has_any_for(self.listeners()) {
            let follow_up = FollowUp { id, unrecorded: None };
            match gate.watch.background {
                Background::None => gate.follow(host, follow_up).await,
                _ => host.notify(FOLLOW, to_raw(&follow_up)),
            }
        }
        let look_at = record.booking.look_at.filter(|_| !is_urgent);
        let refund_at = gate.refund_time_of(record);
        look_at.into_iter().chain(refund_at).for_each(|at| gate.wake_at(host, at));
    }

    /// Has the books put right once the store is back.
    pub fn correct_later(&self, unrecorded: Unrecorded) {
        if self.gate.watch.background != Background::None {
            self.host
                .notify(FOLLOW, to_raw(&FollowUp { id: self.id, unrecorded: Some(unrecorded) }));
        }
    }
}
