//! The part of a payment's record that makes it a sale, and how that follows from the rest.

use super::outbox::{Listeners, Outbox};
use super::record::{Money, PaymentRecord, Work};
use crate::books::{Refund, RefundPart, Sale, SaleChannel, SaleState};
use crate::common::*;
use crate::rail::Evidence;
use crate::settle::CLOCK_SKEW;

/// The shortest pause between two looks at the chain for one sale.
pub const FIRST_PAUSE: Millis = 5_000;
/// How long after a lease lapsed its holder may turn out to have been only slow.
const SECOND_LOOK: Millis = 10 * MINUTE;

/// A request that holds the record never decides any of this, so others may write it meanwhile.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Booking {
    /// With `state`, `None` until the record is first written with its sale.
    pub id: Option<B256>,
    pub state: Option<SaleState>,
    pub changed_at: Millis,
    /// Counts the changes of state, and so numbers their events.
    pub changes: u32,
    pub tool: Option<String>,
    /// How long the sale is kept once it is finished. `None` is for good.
    pub keep_for: Option<Millis>,
    /// The longest of the gates that have written it.
    pub redelivery: Millis,
    /// When the reconciler is to move its money on.
    pub look_at: Option<Millis>,
    #[serde(skip_serializing_if = "core::ops::Not::not")]
    pub was_owed: bool,
    /// A stream went to the buyer, though it may still collect.
    #[serde(skip_serializing_if = "core::ops::Not::not")]
    pub was_streamed: bool,
    /// For how long the pass that it buys needs this record.
    pub pass_for: Option<Millis>,
    /// A call on that pass was served, though the payment's own may still be collected.
    #[serde(skip_serializing_if = "core::ops::Not::not")]
    pub was_pass_used: bool,
    /// The chain dropped the transfer for good.
    #[serde(skip_serializing_if = "core::ops::Not::not")]
    pub is_reversed: bool,
    /// What a short transfer brought, once the chain has shown that.
    pub received: Option<U256>,
    /// Only the last can be on its way.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refunds: Vec<RefundRecord>,
    /// The next write is an event, even if the state stays the same.
    #[serde(skip)]
    pub has_news: bool,
    /// An automatic refund was refused, and is not tried before this.
    pub refund_after: Option<Millis>,
    #[serde(skip_serializing_if = "Outbox::is_unused")]
    pub outbox: Outbox,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RefundRecord {
    pub amount: U256,
    pub began_at: Millis,
    /// The refund wallet that began it. Empty for one that the seller made itself.
    pub account: String,
    pub reason: Option<String>,
    /// A hash of the seller's idempotency key.
    pub key: Option<B256>,
    /// Nobody has asked for it, or to go on with it.
    #[serde(default, skip_serializing_if = "core::ops::Not::not")]
    pub is_automatic: bool,
    /// The rail's own notes, until the refund has landed.
    pub journal: Option<Evidence>,
    /// Set once it has landed.
    pub transaction: Option<String>,
}

/// What the gate that writes a record brings to its sale.
#[derive(Clone, Copy)]
pub struct Bookkeeper {
    pub id: B256,
    pub now: Millis,
    /// None, if the sale is another seller's.
    pub listeners: Listeners,
    pub keep_for: Option<Millis>,
    pub redelivery: Millis,
}

impl Booking {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// What has been sent back, or is on its way.
    pub fn refunded(&self) -> U256 {
        self.refunds.iter().fold(U256::ZERO, |sum, refund| sum.saturating_add(refund.amount))
    }

    pub fn refund_under_way(&self) -> Option<&RefundRecord> {
        self.refunds.last().filter(|refund| refund.transaction.is_none())
    }
}

impl PaymentRecord {
    /// Someone has taken the lease and not let go, though it may have died.
    pub fn is_held(&self) -> bool {
        self.lease_until != 0
    }

    /// This record, or if it has no sale yet, the one that is about to replace it.
    pub fn booked_or<'a>(&'a self, next: &'a Self) -> &'a Self {
        if self.booking.state.is_some() { self } else { next }
    }

    /// A result has gone to the buyer.
    pub fn is_served(&self) -> bool {
        self.delivered_at.is_some() || self.booking.was_streamed || self.booking.was_pass_used
    }

    /// Adds a refund. If the buyer has had no result, it can now have none.
    pub fn add_refund(&mut self, refund: RefundRecord) {
        self.booking.refunds.push(refund);
        self.booking.has_news = true;
        if self.delivered_at.is_none() {
            self.work = Work::Abandoned;
        }
    }

    /// What reached the seller, or is to.
    pub fn received(&self) -> U256 {
        match self.money {
            Money::Short { .. } => self.booking.received.unwrap_or_default(),
            _ => self.amount(),
        }
    }

    pub fn transaction(&self) -> Option<&str> {
        let named = match &self.money {
            Money::Paid { transaction, .. } => Some(transaction),
            Money::Short { transaction } => transaction.as_ref(),
            Money::Pending => self.awaited.as_ref(),
            Money::Untouched | Money::Failed => None,
        };
        named.map(String::as_str).filter(|it| !it.is_empty())
    }

    /// Brings the sale into line with the rest of the record. Doing so twice changes nothing more.
    pub fn book(&mut self, by: &Bookkeeper) {
        let state = self.state_at(by.now);
        let booking = &mut self.booking;
        if booking.state.is_none() {
            (booking.id, booking.keep_for) = (Some(by.id), by.keep_for);
        }
        booking.redelivery = booking.redelivery.max(by.redelivery);
        booking.outbox.listeners |= by.listeners;
        if core::mem::take(&mut booking.has_news) || booking.state != Some(state) {
            (booking.state, booking.changed_at, booking.look_at) = (Some(state), by.now, None);
            booking.changes = booking.changes.saturating_add(1);
            booking.was_owed |= state == SaleState::Owed;
            self.post_change(by.now);
        }
        let planned = self.booking.look_at;
        self.booking.look_at = self.next_look(by.now).map(|at| planned.unwrap_or(at));
    }

    fn state_at(&self, now: Millis) -> SaleState {
        use SaleState::*;
        let (booking, is_delivered) = (&self.booking, self.is_served());
        let is_under_way = self.is_held() || self.waits_until.is_some_and(|until| until > now);
        let has_refund = !booking.refunds.is_empty();
        match self.money {
            _ if self.tab.is_some() => Pending,
            Money::Pending => Pending,
            Money::Untouched if is_under_way => Pending,
            Money::Untouched | Money::Failed => Failed,
            _ if booking.refund_under_way().is_some() => Refunding,
            _ if booking.is_reversed && (is_delivered || has_refund) => Reversed,
            _ if booking.is_reversed => Failed,
            _ if has_refund && (is_delivered || booking.refunded() >= self.received()) => Refunded,
            Money::Short { .. } => Owed,
            _ if is_delivered => Delivered,
            // A debt stays one while its buyer tries again.
            _ if has_refund || booking.state == Some(Owed) => Owed,
            _ if is_under_way => Pending,
            _ if self.amount().is_zero() => Failed,
            _ => Owed,
        }
    }

    fn next_look(&self, now: Millis) -> Option<Millis> {
        let Booking { state, changed_at, received, .. } = self.booking;
        let later =
            |since: Millis, most| now + (now.saturating_sub(since) / 4).clamp(FIRST_PAUSE, most);
        // By then a confirmed block shows that the payment can no longer settle.
        let expired_at = self.valid_until.saturating_add(2 * CLOCK_SKEW);
        match &self.money {
            _ if self.is_held() => None,
            _ if let Some(refund) = self.booking.refund_under_way() => {
                Some(later(refund.began_at, HOUR))
            }
            _ if self.tab.is_some() => Some(later(self.delivered_at.unwrap_or(now), DAY)),
            Money::Pending if now < expired_at => Some(later(self.claimed_at, DAY).min(expired_at)),
            Money::Pending => Some(later(expired_at, DAY)),
            Money::Failed if self.may_settle => {
                (now < expired_at + DAY).then(|| later(expired_at, HOUR).max(expired_at))
            }
            Money::Short { transaction: Some(_) } if received.is_none() => {
                match now == changed_at {
                    true => Some(now),
                    false => (now < changed_at + DAY).then(|| later(changed_at, HOUR)),
                }
            }
            _ if state == Some(SaleState::Pending) => self.waits_until,
            // Such a holder writes without a mark, so separate books are filed once more.
            _ if state == Some(SaleState::Owed) && self.work == Work::Running => {
                Some(changed_at + SECOND_LOOK).filter(|at| *at > now)
            }
            _ => None,
        }
    }

    /// When the reconciler has something to do.
    pub fn due_at(&self) -> Option<Millis> {
        match self.is_held() {
            true => Some(self.lease_until),
            false => self.booking.look_at.into_iter().chain(self.booking.outbox.due_at()).min(),
        }
    }

    /// The token's symbol and decimals, as its offer gave them.
    pub fn token(&self) -> (Option<String>, u8) {
        let decimals = self.terms.extra.get("decimals").and_then(Value::as_u64).unwrap_or(0);
        (self.terms.extra_text("symbol").map(|it| Sale::plain(it, 64)), decimals as u8)
    }

    /// `None` for a record that has never been booked.
    pub fn sale(&self) -> Option<Sale> {
        let (Terms { network, asset, pay_to, .. }, booking) = (&*self.terms, &self.booking);
        let (symbol, decimals) = self.token();
        let part = |refund: &RefundRecord| RefundPart {
            created_at: iso_time(refund.began_at),
            amount: refund.amount,
            transaction: refund.transaction.clone(),
            reason: refund.reason.clone(),
        };
        let refund = booking.refunds.last().map(|last| Refund {
            amount: booking.refunded(),
            amount_formatted: amount::format(booking.refunded(), decimals),
            transaction: last.transaction.clone(),
            reason: last.reason.clone(),
            parts: booking.refunds.iter().map(part).collect(),
        });
        let channel = self.channel.as_ref().map(|it| SaleChannel {
            id: it.id.to_string(),
            total: it.before.saturating_add(self.amount()),
            unclaimed: if self.is_paid() { self.amount() } else { U256::ZERO },
            lost: U256::ZERO,
        });
        Some(Sale {
            id: booking.id?.to_string(),
            created_at: iso_time(self.claimed_at),
            updated_at: iso_time(booking.changed_at),
            state: booking.state?,
            tool: booking.tool.clone(),
            payer: Sale::spell(&self.payer),
            pay_to: Sale::spell(pay_to),
            network: network.clone(),
            asset: asset.clone(),
            symbol,
            decimals,
            amount: self.received(),
            amount_formatted: amount::format(self.received(), decimals),
            transaction: self.transaction().map(Sale::spell),
            refund,
            channel,
        })
    }

    /// What a buyer who returns is told, once a refund has taken the place of what it bought.
    /// A part refund of a delivered sale leaves the result to collect, for as long as that `is_open`.
    pub fn refund_problem(&self, is_open: bool) -> Option<Problem> {
        let last = self.booking.refunds.last()?;
        if is_open && self.delivered_at.is_some() && self.booking.refunded() < self.received() {
            return None;
        }
        let (sale, mut problem) = (self.sale()?, Problem::from(ProblemKind::Refunded));
        let (amount, symbol) = (sale.refund?.amount_formatted, sale.symbol.unwrap_or(sale.asset));
        problem.message += &match &last.transaction {
            Some(id) => format!(" The refund is {amount} {symbol}, in transaction {id}."),
            None => format!(" A refund of {amount} {symbol} is on its way."),
        };
        Some(Problem { refund_transaction: last.transaction.as_deref().map(Box::from), ..problem })
    }
}

#[cfg(test)]
mod tests;
