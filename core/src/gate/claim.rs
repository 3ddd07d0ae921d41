//! A lease on a payment's record, under which events are stored and then told to the seller.

use super::Gate;
use super::machine::{self, Action, Context, Ending, Event, Transition};
use super::record::{self, Money, PaymentRecord, Work};
use super::unsettled;
use crate::common::*;
use crate::rail::Rail;
use crate::settle::{Attempt, History};
use crate::store::{Lease, LeaseError};

/// A payment, and what is at hand to work on it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub gate: &'a Gate,
    pub host: &'a dyn Host,
    pub id: B256,
    /// `None` if the offer has been withdrawn.
    pub rail: Option<&'a dyn Rail>,
    /// `None` with no request.
    pub credential: Option<&'a Credential>,
}

pub struct Claim<'a> {
    subject: Subject<'a>,
    history: History,
    pub lease: Lease<'a, PaymentRecord>,
}

impl<'a> Claim<'a> {
    /// `None` if someone else has written since the record was read.
    pub async fn take(
        subject: Subject<'a>,
        mut found: Versioned<PaymentRecord>,
        at: &Context,
    ) -> Result<Option<Self>, StoreError> {
        let history = machine::claim(&mut found.record, at);
        let lease = Lease::take(subject.host, record::key(subject.id), subject.gate.lease, found);
        Ok(lease.await?.map(|lease| Self { subject, history, lease }))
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
        let written = self.lease.write(|record| {
            let is_renewed = after.lease_until == before.lease_until;
            let lease_until = if is_renewed { record.lease_until } else { after.lease_until };
            *record = PaymentRecord { lease_until, ..after.clone() };
        });
        match written.await {
            Ok(()) => self.announce(&before, &after, &action).await,
            Err(LeaseError::Lost) => return None,
            Err(LeaseError::Store(error)) => {
                let problem = store_problem(host, error);
                if !is_write_optional {
                    return Some(Action::End(machine::unrecorded(&before, problem)));
                }
            }
        }
        Some(action)
    }

    /// What a rail is told as it settles or resolves.
    pub fn attempt<'b>(&'b self, record: &'b PaymentRecord) -> Attempt<'b> {
        Attempt {
            id: self.subject.id,
            first_claimed_at: record.claimed_at,
            history: self.history,
            valid_until: record.valid_until,
            known_transaction: record.awaited.as_deref(),
            shared_store: self.subject.gate.has_shared_store(),
            lease: &self.lease,
        }
    }

    /// Only the holder whose write made a change tells of it, so the seller hears of each once.
    async fn announce(&self, before: &PaymentRecord, after: &PaymentRecord, action: &Action) {
        let Subject { gate, host, id, .. } = self.subject;
        match (&before.money, &after.money, action) {
            (Money::Pending, Money::Paid { .. }, _) => self.announce_payment(before, after).await,
            (Money::Pending, Money::Short { transaction }, _) => {
                gate.observers.short(host, id, transaction.clone());
            }
            (Money::Pending, Money::Failed, Action::End(Ending::Error(error))) => {
                self.announce_failure(error);
            }
            (_, Money::Paid { .. }, _) if after.work == Work::Abandoned => {
                gate.observers.failed(host, &after.without_tries(), id, after.receipt());
            }
            _ => {}
        }
        let is_with_buyer = |it: &PaymentRecord| it.is_paid() && !it.awaits_buyer;
        if is_with_buyer(after) && !is_with_buyer(before) {
            self.watch(after);
        }
    }

    async fn announce_payment(&self, before: &PaymentRecord, after: &PaymentRecord) {
        let Subject { gate, host, id, rail, .. } = self.subject;
        let (Some(rail), Some(receipt)) = (rail, after.receipt()) else { return };
        gate.observers.paid(host, id, receipt, rail.route());
        gate.used_list.mark(host, id).await;
        if before.runs > 0 {
            unsettled::remove(host, id, before).await;
        }
    }

    /// It takes the credential, since a payment that the chain drops is settled again.
    fn watch(&self, record: &PaymentRecord) {
        let Subject { gate, host, id, rail: Some(rail), credential: Some(credential) } =
            self.subject
        else {
            return;
        };
        let Some(receipt) = record.receipt() else { return };
        let (sale, attempt) = ((credential, &record.settling_terms()), self.attempt(record));
        let notice = || gate.observers.reversal(id, receipt.clone());
        gate.watch.add(host, rail, sale, &attempt, &receipt.transaction, notice);
    }

    fn announce_failure(&self, error: &PaymentError) {
        let Subject { gate, host, id, .. } = self.subject;
        if *error != Reason::AlreadyUsed.into() {
            gate.used_list.release(host, id);
        } else if !gate.has_shared_store() {
            host.report(spent_elsewhere(id));
        }
        if let PaymentError::Problem(problem) = error {
            gate.observers.failed(host, problem, id, None);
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
