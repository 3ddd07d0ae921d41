//! The changes of a sale that the seller has yet to hear of. They are stored in the write that
//! makes them, so no crash can lose one.

use super::booking::FIRST_PAUSE;
use super::record::PaymentRecord;
use crate::books::{Sale, SaleState, millis_of};
use crate::common::*;

/// A set of the constants below.
pub type Listeners = u8;

pub const ON_EVENT: Listeners = 1;
pub const WEBHOOK: Listeners = 2;
/// It hears here only of a sale that becomes owed.
pub const ON_FAILED: Listeners = 4;
/// It hears here only of a payment that was found paid by a gate that could not tell it.
pub const ON_PAID: Listeners = 8;

/// A buyer can make a sale fail and start again without end.
const MAX_NOTICES: usize = 48;
const KEEP_TRYING: Millis = 30 * DAY;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Outbox {
    /// Those that any of the seller's gates had when it wrote the record.
    pub listeners: Listeners,
    /// Oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<Notice>,
    pub retry_at: Millis,
    /// Deliveries that have failed in a row.
    pub failures: u32,
    /// Until then, someone is delivering the notices.
    pub sending_until: Millis,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    /// Which of the sale's changes it is.
    pub number: u32,
    /// As it stood then.
    pub sale: Sale,
    /// Who has not yet heard.
    pub to: Listeners,
}

impl Outbox {
    pub fn is_unused(&self) -> bool {
        self.listeners == 0
    }

    pub fn due_at(&self) -> Option<Millis> {
        (!self.notices.is_empty()).then(|| self.retry_at.max(self.sending_until))
    }

    pub fn has_any_for(&self, listeners: Listeners) -> bool {
        self.notices.iter().any(|notice| notice.to & listeners != 0)
    }

    /// Notes that `listeners` have heard the notice of this number.
    pub fn heard(&mut self, number: u32, listeners: Listeners) {
        self.notices.iter_mut().filter(|it| it.number == number).for_each(|it| it.to &= !listeners);
        self.notices.retain(|notice| notice.to != 0);
    }

    pub fn back_off(&mut self, now: Millis) {
        // Each new notice brings a try at once, and many of those are no sign of a long outage.
        let oldest = self.notices.first().map_or(now, |it| millis_of(&it.sale.updated_at));
        let pause = (FIRST_PAUSE << self.failures.min(10)).min(now.saturating_sub(oldest));
        self.retry_at = now + pause.clamp(FIRST_PAUSE, HOUR);
        self.failures = self.failures.saturating_add(1);
    }

    /// Gives up on those that nobody has taken for a month, and says whether there were any.
    pub fn drop_stale(&mut self, now: Millis) -> bool {
        let before = self.notices.len();
        self.notices.retain(|notice| now < millis_of(&notice.sale.updated_at) + KEEP_TRYING);
        self.notices.len() < before
    }
}

impl PaymentRecord {
    /// Queues the state that the sale has just taken.
    pub(super) fn post_change(&mut self, now: Millis) {
        let is_owed = self.booking.state == Some(SaleState::Owed);
        let is_new_debt = is_owed && self.booking.refunds.is_empty();
        let hearing = ON_EVENT | WEBHOOK | if is_new_debt { ON_FAILED } else { 0 };
        self.post(hearing, now);
    }

    /// Queues the sale as it stands, for those of `to` that the seller has.
    pub(super) fn post(&mut self, to: Listeners, now: Millis) {
        let (to, number) = (to & self.booking.outbox.listeners, self.booking.changes);
        let Some(sale) = (to != 0).then(|| self.sale()).flatten() else { return };
        let outbox = &mut self.booking.outbox;
        match outbox.notices.last_mut().filter(|last| last.number == number) {
            Some(last) => last.to |= to,
            None => outbox.notices.push(Notice { number, sale, to }),
        }
        if outbox.notices.len() > MAX_NOTICES {
            let moved_no_money = outbox.notices.iter().position(|it| !it.sale.state.is_paid());
            outbox.notices.remove(moved_no_money.unwrap_or(0));
        }
        outbox.retry_at = now;
    }
}
