//! What moves a payment on while no request is waiting for an answer.

use super::claim::{Claim, Subject};
use super::machine::{self, Caller, Event};
use super::record::{self, Money, PaymentRecord};
use super::{Gate, StreamEnd, results};
use crate::common::*;
use crate::settle::Settlement;
use crate::store::{HolderWatch, Leased, Liveness};

impl Gate {
    /// Asks the chain what became of a pending payment, and records a certain answer. It sends
    /// nothing and runs nothing. `id` is the `idempotencyKey` that `onPending` was given.
    ///
    /// Gives `true` if the payment is no longer pending, or has no record.
    pub async fn resolve(&self, host: &dyn Host, id: B256) -> Result<bool, Problem> {
        let failed = |error| store_problem(host, error);
        let found = store::load::<PaymentRecord>(host, &record::key(id)).await.map_err(failed)?;
        let Some(found) = found.filter(|it| it.record.money == Money::Pending) else {
            return Ok(true);
        };
        let rail = self.rail_of(&found.record.terms);
        let is_free = HolderWatch::new(self.lease).judge(&found, host.now()) == Liveness::Gone;
        let (Some(resolver), Some(evidence), true) = (rail, found.record.evidence.clone(), is_free)
        else {
            return Ok(false);
        };
        let mut at = self.context(host, Caller::Seller);
        let subject = Subject { gate: self, host, id, rail, credential: None };
        let Some(claim) = Claim::take(subject, found, &at).await.map_err(failed)? else {
            return Ok(false);
        };
        let record = claim.lease.record();
        let (terms, attempt) = (record.settling_terms(), claim.attempt(&record));
        let said = claim.lease.renewing(resolver.resolve(host, &terms, &evidence, &attempt)).await;
        claim.apply(Event::Settled(said.unwrap_or(Settlement::pending(None)), None), &mut at).await;
        Ok(claim.lease.record().money != Money::Pending)
    }

    /// Records the end of the stream that a payment's run began. `attempt` is that run's.
    pub(crate) async fn end_stream(
        &self,
        host: &dyn Host,
        id: B256,
        attempt: u32,
        end: &StreamEnd,
    ) {
        self.revise(host, id, |record| async move {
            let at = self.context(host, Caller::Seller);
            let record = machine::end_stream(record, attempt, end, &at)?;
            if let StreamEnd::Complete(Some(text)) = end
                && at.redelivery > 0
                && record.buyer.can_be_recognised()
            {
                results::save(host, id, record.runs, text, at.now + at.redelivery).await;
            }
            Some(record)
        })
        .await;
    }

    /// Makes a failed run of one whose result the transport refused after the gate had let it go.
    pub(crate) async fn undo_delivery(&self, host: &dyn Host, id: B256, attempt: u32) {
        self.revise(host, id, |record| ready(machine::reject_result(record, attempt))).await;
    }

    /// Changes a record without its lease, unless `change` gives `None`.
    async fn revise<F>(&self, host: &dyn Host, id: B256, change: impl Fn(PaymentRecord) -> F)
    where
        F: Future<Output = Option<PaymentRecord>>,
    {
        let (key, change) = (record::key(id), &change);
        let revised = Update::idempotent(host, &key)
            .keep_until(|record: &PaymentRecord| record.keep_until(host.now(), self.redelivery()))
            .decide(|found| async move {
                let Some(record) = found else { return Ok(Decision::Leave(())) };
                let next = change(record).await;
                Ok::<_, StoreError>(next.map_or(Decision::Leave(()), |it| Decision::Write(it, ())))
            });
        if let Err(error) = revised.await {
            store_problem(host, error);
        }
    }
}
