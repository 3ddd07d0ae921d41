//! Takes one sale a step on: first its money, and then its events.

use super::Pass;
use crate::books::{self, Due, SaleState};
use crate::common::*;
use crate::gate::booking::FIRST_PAUSE;
use crate::gate::machine;
use crate::gate::record::{Money, PaymentRecord};
use crate::gate::subject::Subject;
use crate::settle::CLOCK_SKEW;
use crate::store::{HolderWatch, Liveness};

/// How long a sale to another address is left to a gate that has that address.
const OWNERS_TURN: Millis = MINUTE;
/// A sale that has been due for this long has no gate that can do its work.
const NEGLECTED_AFTER: Millis = 10 * MINUTE;
/// After this many, a listener is taken to be down, and must not hold up the rest of the pass.
const MAX_STALLS: u32 = 8;

type Found = Versioned<PaymentRecord>;

impl Pass<'_> {
    /// `listed_at` is when the books had the sale due, if that is how it was found.
    pub(super) async fn attend(&self, id: B256, listed_at: Option<Millis>) {
        if let Err(error) = self.try_attend(Subject::new(self.gate, self.host, id), listed_at).await
        {
            self.fail(error);
        }
    }

    async fn try_attend(
        &self,
        mut subject: Subject<'_>,
        listed_at: Option<Millis>,
    ) -> Result<(), StoreError> {
        let (gate, host) = (self.gate, self.host);
        let Some(found) = self.once_free(subject, listed_at).await? else { return Ok(()) };
        if !gate.is_paid_to(&found.record.terms.pay_to) {
            let owners_until = listed_at.unwrap_or(0) + OWNERS_TURN;
            if !self.is_asked_for && host.now() < owners_until {
                self.come_back(owners_until);
                return Ok(());
            }
            // Events are heard once, so they are taken only when their owner has shown no sign.
            let events_due_at = found.record.booking.outbox.due_at();
            subject.is_ours = events_due_at.is_some_and(|at| at + NEGLECTED_AFTER <= host.now())
                && gate.is_seller_of(host, &found.record).await?;
        }
        subject.rail = gate.rail_of(&found.record.terms);
        self.count(|done| done.checked += 1);

        let (version, before) = (found.version, found.record.clone());
        let horizon = if listed_at.is_some() { self.horizon() } else { host.now() };
        // A request has only just tried what a retry would, and may be waiting for this.
        let mut written = match listed_at.is_some() || matches!(before.money, Money::Short { .. }) {
            true => self.move_money(subject, found, horizon).await?,
            false => None,
        };
        let mut record = written.clone().unwrap_or(before.clone());
        self.count_change(&before, &record);
        while record.booking.outbox.has_any_for(subject.listeners())
            && self.progress.lock().stalls < MAX_STALLS
            // The step above may have queued an event since the horizon was taken.
            && let Some((after, round)) = subject.deliver_events(horizon.max(host.now())).await?
        {
            self.count(|done| done.events += round.events());
            self.progress.lock().stalls += u32::from(round.has_stalled);
            (written, record) = (Some(after.clone()), after);
            if record.booking.outbox.failures > 0 {
                break;
            }
        }
        if written.is_none() && listed_at.is_some_and(|at| at <= host.now()) {
            record = self.leave(subject, version, listed_at, record).await?;
        }
        // What is still due is for a gate with other listeners, or waits for one that has stalled.
        let next = |at: Millis| if at > host.now() { at } else { host.now() + MINUTE };
        let times = record.due_at().map(next).into_iter().chain(gate.refund_time_of(&record));
        times.for_each(|at| self.come_back(at));
        Ok(())
    }

    /// The record, unless it is gone or someone is at work on it.
    async fn once_free(
        &self,
        subject: Subject<'_>,
        listed_at: Option<Millis>,
    ) -> Result<Option<Found>, StoreError> {
        let (host, mut watch) = (self.host, HolderWatch::new(self.gate.lease));
        loop {
            let Some(found) = subject.load().await? else {
                match listed_at {
                    Some(at) if at + CLOCK_SKEW <= host.now() => {
                        books::remove(host, Due { at, id: subject.id }).await?
                    }
                    // Its claim may be about to land.
                    Some(at) => self.come_back(at + CLOCK_SKEW),
                    None => {}
                }
                return Ok(None);
            };
            match watch.judge(&found, host.now()) {
                Liveness::Gone => return Ok(Some(found)),
                Liveness::Unknown => watch.pause(host).await,
                Liveness::Alive => {
                    if listed_at.is_some_and(|at| at <= host.now()) {
                        subject.file(&found.record, found.version).await?;
                    }
                    self.come_back(found.record.lease_until.max(host.now() + FIRST_PAUSE));
                    return Ok(None);
                }
            }
        }
    }

    /// Gives the record if it was written.
    async fn move_money(
        &self,
        subject: Subject<'_>,
        found: Found,
        horizon: Millis,
    ) -> Result<Option<PaymentRecord>, StoreError> {
        let (record, now) = (&found.record, self.host.now());
        let is_due_by = |time| record.booking.look_at.is_some_and(|at| at <= time);
        let is_unattended = record.is_held() || record.booking.state.is_none();
        let (is_due, may_retry) =
            (is_unattended || is_due_by(now), is_unattended || is_due_by(horizon));
        match record.money {
            _ if may_retry && subject.can_send_refund(record) => {
                subject.resume_refund(found, false).await
            }
            _ if may_retry && subject.can_close_tab(record) => {
                Box::pin(subject.close_tab(found)).await
            }
            Money::Pending if may_retry && subject.can_resolve(record) => {
                subject.resolve(found, true).await
            }
            Money::Failed if is_due && record.may_settle && record.tab.is_none() => {
                subject.look_again(found).await
            }
            Money::Short { .. } if is_due_by(horizon) => subject.measure_shortfall(found).await,
            _ if is_due => subject.replace(found.version, machine::lapse(found.record)).await,
            _ => Ok(None),
        }
    }

    /// For a sale that was listed as due, and that this gate has not written.
    async fn leave(
        &self,
        subject: Subject<'_>,
        version: u64,
        listed_at: Option<Millis>,
        mut record: PaymentRecord,
    ) -> Result<PaymentRecord, StoreError> {
        let (now, unchanged) = (self.host.now(), record.clone());
        let outbox = &mut record.booking.outbox;
        let is_stalled =
            outbox.has_any_for(subject.listeners()) && outbox.due_at().is_some_and(|at| at <= now);
        let mut has_dropped = false;
        if is_stalled {
            outbox.back_off(now);
        } else if outbox.due_at().is_some_and(|at| at + NEGLECTED_AFTER <= now) {
            // It must not stay ahead of the sales that this gate can finish.
            outbox.retry_at =
                now + (now.saturating_sub(record.claimed_at) / 10).clamp(NEGLECTED_AFTER, DAY);
            has_dropped = outbox.drop_stale(now);
        } else if record.due_at() == listed_at {
            return Ok(record);
        }
        // Otherwise the books hold a mark whose write never came. This write keeps it from coming.
        let written = subject.replace(version, record).await?;
        if has_dropped && written.is_some() {
            subject.report_dropped_events();
        }
        Ok(written.unwrap_or(unchanged))
    }

    pub(super) fn count_change(&self, before: &PaymentRecord, after: &PaymentRecord) {
        let landed = |it: &PaymentRecord| {
            it.booking.refunds.iter().filter(|it| it.transaction.is_some()).count()
        };
        let is_owed = |it: &PaymentRecord| it.booking.state == Some(SaleState::Owed);
        self.count(|done| {
            done.resolved +=
                u32::from(before.money == Money::Pending && after.money != Money::Pending);
            done.owed += u32::from(is_owed(after) && !is_owed(before));
            done.refunded += u32::from(landed(after) > landed(before));
        });
    }
}
