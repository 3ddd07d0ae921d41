//! A lease on a payment's record, under which events are stored and then told to the seller.

use super::machine::{self, Action, Context, Ending, Event, Transition, Unrecorded};
use super::outbox::ON_PAID;
use super::record::{self, Money, PaymentRecord, Work};
use super::subject::Subject;
use super::unsettled;
use crate::common::*;
use crate::rail::Payment;
use crate::settle::{Attempt, History, Settlement};
use crate::store::{Fence, Lease, LeaseError};

pub struct Claim<'a> {
    pub subject: Subject<'a>,
    history: History,
    pub lease: Lease<'a, PaymentRecord>,
}

impl<'a> Claim<'a> {
    /// `None` if someone else has written since the record was read.
    pub async fn take(
        subject: Subject<'a>,
        found: Versioned<PaymentRecord>,
        at: &Context,
    ) -> Result<Option<Self>, StoreError> {
        let mut history = History::Fresh;
        let claim =
            Self::hold(subject, found, |record| history = machine::claim(record, at)).await?;
        Ok(claim.map(|claim| Self { history, ..claim }))
    }

    /// Goes on with the lease under which a request opened its tab.
    pub fn resume(subject: Subject<'a>, found: Versioned<PaymentRecord>) -> Self {
        let lease = Lease::resume(subject.host, record::key(subject.id), subject.gate.lease, found);
        Self { subject, history: History::Fresh, lease }
    }

    /// Takes the lease and makes `change` in one write, with the sale on the books before it.
    pub async fn hold(
        subject: Subject<'a>,
        found: Versioned<PaymentRecord>,
        change: impl FnOnce(&mut PaymentRecord),
    ) -> Result<Option<Self>, StoreError> {
        Self::try_hold(subject, found, change).await.inspect_err(|_| subject.look_after_doubt())
    }

    async fn try_hold(
        subject: Subject<'a>,
        found: Versioned<PaymentRecord>,
        change: impl FnOnce(&mut PaymentRecord),
    ) -> Result<Option<Self>, StoreError> {
        let (Subject { gate, host, id, .. }, version) = (subject, found.version);
        let (mut record, marked_at) = (found.record.clone(), host.now());
        change(&mut record);
        record.lease_until = marked_at + gate.lease.duration;
        record.book(&subject.bookkeeper());
        // A mark that has had no record for this long may have been cleared.
        let is_late = || host.now() >= marked_at + gate.lease.duration;
        subject.mark(found.record.booked_or(&record), version).await?;
        if is_late() {
            subject.mark(found.record.booked_or(&record), version).await?;
        }
        let taken = Lease::take(host, record::key(id), gate.lease, Versioned { record, version });
        let Some(lease) = taken.await? else { return Ok(None) };
        let Versioned { record, version } = lease.latest();
        if is_late()
            || found.record.booking.state.is_some_and(|it| Some(it) != record.booking.state)
        {
            subject.file(&record, version).await?;
        }
        Ok(Some(Self { subject, history: History::Fresh, lease }))
    }

    /// Changes the record, and its sale with it.
    pub async fn write(&self, change: impl Fn(&mut PaymentRecord)) -> Result<(), LeaseError> {
        let (by, state) = (self.subject.bookkeeper(), self.lease.record().booking.state);
        let written = self.lease.write(|record| {
            let was_paid = record.is_paid();
            change(record);
            record.book(&by);
            // The gate that took the payment may have an `onPaid`, though this one has none.
            if record.is_paid() && !was_paid && by.listeners & ON_PAID == 0 {
                record.post(ON_PAID, by.now);
            }
        });
        written.await.inspect_err(|_| self.subject.look_after_doubt())?;
        let Versioned { record, version } = self.lease.latest();
        if !record.is_held() || record.booking.state != state {
            self.subject.file_after_write(&record, version).await;
        }
        Ok(())
    }

    /// Stores what follows from `event`, and gives the next action. `None` if another holder has
    /// taken the payment over.
    pub async fn apply(&self, event: Event, at: &mut Context) -> Option<Action> {
        let (host, before) = (self.subject.host, self.lease.record());
        at.now = host.now();
        let Transition { record: after, action, is_write_optional } =
            machine::step(&before, event, at);
        at.has_tried |= action == Action::Run;
        if after == *before {
            return Some(action);
        }
        let written = self.write(|record| {
            let is_renewed = after.lease_until == before.lease_until;
            let lease_until = if is_renewed { record.lease_until } else { after.lease_until };
            let booking = core::mem::take(&mut record.booking);
            *record = PaymentRecord { lease_until, booking, ..after.clone() };
        });
        match written.await {
            Ok(()) => self.announce(&before, &self.lease.record(), &action).await,
            Err(LeaseError::Lost) => return None,
            Err(LeaseError::Store(error)) => {
                let problem = store_problem(host, error);
                // A tab's stream has left whatever becomes of this write, and the reconciler closes it.
                if let (None, None, Some(delivered_at)) =
                    (&before.tab, before.delivered_at, after.delivered_at)
                {
                    let (lease, once_only) = (after.attempt, after.work == Work::Spent);
                    self.subject.correct_later(match is_write_optional {
                        true => Unrecorded::Served { lease, once_only },
                        false => Unrecorded::Withheld { lease, delivered_at },
                    });
                }
                if !is_write_optional {
                    // A voucher is charged by this very write, which may have landed.
                    let may_be_charged = after.is_paid() && !before.is_paid();
                    let problem =
                        if may_be_charged { ProblemKind::Pending.into() } else { problem };
                    return Some(Action::End(machine::unrecorded(&before, problem)));
                }
            }
        }
        Some(action)
    }

    /// Has the rail move the money. With no `payment`, its offer has been withdrawn.
    pub async fn settle(
        &self,
        payment: Option<&dyn Payment>,
        record: &PaymentRecord,
        since_claim: Option<History>,
    ) -> Settlement {
        let Subject { gate, host, id, .. } = self.subject;
        let history = since_claim.unwrap_or(self.history);
        let attempt = Attempt { history, ..self.attempt(record) };
        let settlement = match payment {
            Some(payment) => payment.settle(host, &record.settling_terms(), &attempt).await,
            None => Settlement::pending(None),
        };
        if let Settlement::Pending { transaction, cause } = &settlement {
            let transaction = transaction.clone().or(record.awaited.clone());
            gate.observers.pending(host, id, record, transaction, *cause);
        }
        settlement
    }

    /// What a rail is told as it settles or resolves.
    pub fn attempt<'b>(&'b self, record: &'b PaymentRecord) -> Attempt<'b> {
        self.subject.attempt(record, self.history, &self.lease)
    }

    /// Only the holder whose write made a change tells of it, so the seller hears of each once.
    async fn announce(&self, before: &PaymentRecord, after: &PaymentRecord, action: &Action) {
        let Subject { gate, host, id, is_ours: true, .. } = self.subject else { return };
        match (&before.money, &after.money, action) {
            (Money::Pending | Money::Untouched, Money::Paid { .. }, _) => {
                self.announce_payment(before, after).await
            }
            (Money::Pending, Money::Short { .. }, _) => {
                gate.observers.short(host, id, after);
            }
            (Money::Pending, Money::Failed, Action::End(Ending::Error(error))) => {
                self.announce_failure(error, after);
            }
            (_, Money::Paid { .. }, _) if after.work == Work::Abandoned => {
                gate.observers.failed(host, &after.without_tries(), id, after);
            }
            _ => {}
        }
        let is_with_buyer = |it: &PaymentRecord| it.is_paid() && !it.awaits_buyer;
        if is_with_buyer(after) && !is_with_buyer(before) {
            self.watch(after);
        }
    }

    async fn announce_payment(&self, before: &PaymentRecord, after: &PaymentRecord) {
        let Subject { gate, host, id, .. } = self.subject;
        gate.after_voucher(host, id, after).await;
        gate.observers.paid(host, id, after);
        gate.used_list.mark(host, id).await;
        if before.runs > 0 && before.channel.is_none() {
            unsettled::remove(host, id, before).await;
        }
    }

    /// It takes the credential, since a payment that the chain drops is settled again.
    fn watch(&self, record: &PaymentRecord) {
        let Subject { gate, host, id, rail: Some(rail), credential: Some(credential), .. } =
            self.subject
        else {
            return;
        };
        let Some(receipt) = record.receipt() else { return };
        let (sale, attempt) = ((credential, &record.settling_terms()), self.attempt(record));
        let notice = || gate.observers.reversal(id, record);
        gate.watch.add(host, rail, sale, &attempt, &receipt.transaction, notice);
    }

    fn announce_failure(&self, error: &PaymentError, record: &PaymentRecord) {
        let Subject { gate, host, id, .. } = self.subject;
        if *error != Reason::AlreadyUsed.into() {
            gate.used_list.release(host, id);
        } else if !gate.has_shared_store() {
            host.report(spent_elsewhere(id));
        }
        if let PaymentError::Problem(problem) = error {
            gate.observers.failed(host, problem, id, record);
        }
    }
}

impl Subject<'_> {
    pub fn attempt<'b>(
        &self,
        record: &'b PaymentRecord,
        history: History,
        lease: &'b dyn Fence,
    ) -> Attempt<'b> {
        Attempt {
            id: self.id,
            first_claimed_at: record.claimed_at,
            history,
            valid_until: record.valid_until,
            known_transaction: record.awaited.as_deref(),
            shared_store: self.gate.has_shared_store(),
            lease,
        }
    }
}

/// Only a shared store can tell a replay from a buyer who was charged and not served.
fn spent_elsewhere(id: B256) -> Report {
    let message = format!(
        "Payment {id} was already spent, and was refused because another machine may have served \
         it. If none did, its buyer may have been charged for nothing. With a `store` that all \
         replicas share, or `sqliteStore` on a single machine, such a buyer is served."
    );
    Report::new("spent_elsewhere", message)
}
