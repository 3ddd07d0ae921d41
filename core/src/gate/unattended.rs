//! What moves a payment on while no request is waiting for an answer.

use super::claim::Claim;
use super::machine::{self, Caller, Event};
use super::record::{Money, PaymentRecord};
use super::subject::Subject;
use super::{Gate, StreamEnd, results};
use crate::common::*;
use crate::rail::{Finding, Findings};
use crate::settle::{History, Settlement};
use crate::store::{HolderWatch, Liveness, NoFence};

type Found = Versioned<PaymentRecord>;

impl Gate {
    /// Asks the chain what became of a pending payment, and records a certain answer. It sends
    /// nothing and runs nothing. `id` is the `idempotencyKey` that `onPending` was given.
    ///
    /// Gives `true` if the payment is no longer pending, or has no record.
    pub async fn resolve(&self, host: &dyn Host, id: B256) -> Result<bool, Problem> {
        let mut subject = Subject::new(self, host, id);
        let found = subject.load().await.reported(host)?;
        let Some(found) = found.filter(|it| it.record.money == Money::Pending) else {
            return Ok(true);
        };
        subject.rail = self.rail_of(&found.record.terms);
        subject.is_ours = self.is_paid_to(&found.record.terms.pay_to);
        let is_free = HolderWatch::new(self.lease).judge(&found, host.now()) == Liveness::Gone;
        if !(is_free && subject.can_resolve(&found.record)) {
            return Ok(false);
        }
        let Some(record) = subject.resolve(found, false).await.reported(host)? else {
            return Ok(false);
        };
        subject.follow_up(&record).await;
        Ok(record.money != Money::Pending)
    }

    /// Records the end of the stream that a payment's run began. `attempt` is that run's.
    pub(crate) async fn end_stream(
        &self,
        host: &dyn Host,
        id: B256,
        attempt: u32,
        end: &StreamEnd,
    ) {
        let subject = Subject::new(self, host, id);
        let revised = subject.revise_version(|found| async move {
            let at = self.context(host, Caller::Seller);
            let record = machine::end_stream(found.record, attempt, end, &at)?;
            if let StreamEnd::Complete(Some(text)) = end
                && at.redelivery > 0
                && record.buyer.can_be_recognised()
            {
                results::save(host, id, record.runs, text, at.now + at.redelivery).await;
            }
            Some(record)
        });
        let revised = revised.await;
        if revised.is_err() && matches!(end, StreamEnd::Complete(_)) {
            subject.correct_later(machine::Unrecorded::Stream { attempt });
        }
        subject.after_revision(revised).await;
    }

    /// Makes a failed run of one whose result the transport refused after the gate had let it go.
    pub(crate) async fn undo_delivery(&self, host: &dyn Host, id: B256, attempt: u32) {
        let subject = Subject::new(self, host, id);
        let revised = subject.revise(|record| machine::reject_result(record, attempt)).await;
        if revised.is_err() {
            subject.correct_later(machine::Unrecorded::Rejection { attempt });
        }
        subject.after_revision(revised).await;
    }
}

#[async_trait]
impl Findings for Gate {
    async fn record(&self, host: &dyn Host, id: B256, finding: Finding) -> bool {
        let (subject, mut is_held) = (Subject::new(self, host, id), false);
        let revised = subject.revise(|mut record| {
            // Its holder would write the old transaction back.
            is_held = record.lease_until > host.now();
            match (&finding, &mut record.money) {
                _ if is_held => return None,
                (Finding::Moved(to), Money::Paid { transaction, .. }) => {
                    *transaction = to.to_string()
                }
                (Finding::Reversed, Money::Paid { .. }) => record.booking.is_reversed = true,
                _ => return None,
            }
            Some(record)
        });
        let revised = revised.await;
        let is_recorded = revised.is_ok() && !is_held;
        subject.after_revision(revised).await;
        is_recorded
    }
}

impl Subject<'_> {
    async fn after_revision(&self, revised: Result<Option<PaymentRecord>, StoreError>) {
        if let Ok(Some(record)) = revised.reported(self.host) {
            self.follow_up(&record).await;
        }
    }

    pub fn can_resolve(&self, record: &PaymentRecord) -> bool {
        self.rail.is_some() && record.evidence.is_some()
    }

    /// Gives a pending payment's evidence to its rail. If that `may_resend`, a transaction of the
    /// seller's own that a node has dropped is sent again. `None` if the record has changed.
    pub async fn resolve(
        &self,
        found: Found,
        may_resend: bool,
    ) -> Result<Option<PaymentRecord>, StoreError> {
        let (host, mut at) = (self.host, self.gate.context(self.host, Caller::Seller));
        let (Some(rail), Some(evidence)) = (self.rail, found.record.evidence.clone()) else {
            return Ok(None);
        };
        let Some(claim) = Claim::take(*self, found, &at).await? else { return Ok(None) };
        let record = claim.lease.record();
        let (terms, attempt) = (record.settling_terms(), claim.attempt(&record));
        let ask = || rail.resolve(host, &terms, &evidence, &attempt);
        let said = claim.lease.renewing(async {
            match ask().await {
                None if may_resend && rail.resend(host, &terms, &evidence, &attempt).await => {
                    ask().await
                }
                said => said,
            }
        });
        claim
            .apply(Event::Settled(said.await.unwrap_or(Settlement::pending(None)), None), &mut at)
            .await;
        Ok(Some(PaymentRecord::clone(&claim.lease.record())))
    }

    /// Asks about a failed payment once it has expired. Until then, anyone who saw it could have
    /// submitted it.
    pub async fn look_again(&self, found: Found) -> Result<Option<PaymentRecord>, StoreError> {
        let (record, version) = (&found.record, found.version);
        let mut said = None;
        if let (Some(rail), Some(evidence)) = (self.rail, &record.evidence) {
            let attempt = self.attempt(record, History::Failed, &NoFence);
            said = rail.resolve(self.host, &record.settling_terms(), evidence, &attempt).await;
        }
        if let Some(moved @ (Settlement::Paid { .. } | Settlement::Short { .. })) = said {
            let mut at = self.gate.context(self.host, Caller::Seller);
            let Some(claim) = Claim::take(*self, found, &at).await? else { return Ok(None) };
            claim.apply(Event::Settled(moved, None), &mut at).await;
            return Ok(Some(PaymentRecord::clone(&claim.lease.record())));
        }
        let may_settle = !matches!(said, Some(Settlement::Failed(_)));
        self.replace(version, PaymentRecord { may_settle, ..machine::lapse(found.record) }).await
    }

    /// Learns how much a short transfer brought, which is all that can be refunded.
    pub async fn measure_shortfall(
        &self,
        found: Found,
    ) -> Result<Option<PaymentRecord>, StoreError> {
        let (record, mut received) = (&found.record, None);
        if let (Some(rail), Some(transaction)) = (self.rail, record.transaction()) {
            received = rail
                .received(self.host, &record.settling_terms(), self.id, &record.payer, transaction)
                .await;
        }
        self.revise(|mut record| {
            let booking = &mut record.booking;
            booking.received = booking.received.or(received);
            booking.look_at = Some(self.host.now() + super::booking::FIRST_PAUSE)
                .filter(|_| booking.changed_at == self.host.now());
            let sale = record.sale()?;
            let last = record.booking.outbox.notices.last_mut();
            last.filter(|it| it.sale.state == sale.state)
                .into_iter()
                .for_each(|it| it.sale = sale.clone());
            Some(record)
        })
        .await
    }
}
