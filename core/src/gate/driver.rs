//! Drives a claimed payment to its end: the state machine decides, and this acts.

use super::claim::Claim;
use super::machine::{self, Action, Context, Delivery, Event};
use super::record::PaymentRecord;
use super::subject::Subject;
use super::visit::Visit;
use super::{Answer, Handover, Output, Run, results, unsettled};
use crate::common::*;
use crate::settle::Settlement;
use crate::store::LeaseError;

/// A store that is always slow must not keep the run from starting.
const MAX_RENEWALS: usize = 5;

/// The official MCP client answers ten in one call, and a person may start the call again.
const MAX_QUESTIONS: u32 = 30;

struct ClaimDriver<'a> {
    visit: &'a Visit<'a>,
    claim: &'a Claim<'a>,
    /// The result, once there is one.
    output: Option<Output>,
    /// A run on credit counts against the payer, and has not yet given a result.
    is_counted: bool,
}

/// `None` if another request took the payment over, whose result is then the one that counts.
pub async fn drive(
    visit: &Visit<'_>,
    claim: &Claim<'_>,
    at: &mut Context,
) -> Option<Result<Answer, PaymentError>> {
    let mut driver = ClaimDriver { visit, claim, output: None, is_counted: false };
    let mut event = Event::Claimed;
    let ending = loop {
        let Some(action) = claim.apply(event, at).await else { break None };
        let record = claim.lease.record();
        event = match action {
            Action::LoadResult => driver.load_result(&record).await,
            Action::Verify => driver.verify(&record).await,
            Action::Run => match driver.refresh_lease().await {
                Ok(()) => driver.run(&record).await,
                Err(LeaseError::Lost) => break None,
                Err(LeaseError::Store(error)) => {
                    break Some(machine::unrecorded(&record, store_problem(visit.host, error)));
                }
            },
            Action::Meter => driver.meter(&record).await,
            Action::SaveResult => driver.save_result(&record).await,
            Action::Settle => driver.settle(&record).await,
            Action::HandOver => Event::HandedOver(driver.delivery().await),
            Action::End(ending) => break Some(ending),
        };
    };
    let record = claim.lease.record();
    if driver.is_counted {
        unsettled::remove(visit.host, visit.id, &record).await;
    }
    Some(Answer::of(ending?, &record, driver.output.unwrap_or_default().text))
}

impl ClaimDriver<'_> {
    async fn load_result(&mut self, record: &PaymentRecord) -> Event {
        match self.visit.stored_result(record).await {
            Ok(Some(text)) => {
                self.output = Some(Output { text, once_only: false });
                Event::ResultReady { once_only: false }
            }
            Ok(None) => Event::NoResult,
            Err(problem) => Event::Interrupted(problem),
        }
    }

    async fn verify(&mut self, record: &PaymentRecord) -> Event {
        let Subject { gate, host, id, .. } = **self.visit;
        let verified = async { self.visit.matched()?.payment.verify(host, &record.terms).await };
        if let Err(error) = verified.await {
            return Event::Unverified(error);
        }
        let counted = unsettled::add(host, id, record, gate.max_unsettled_runs).await;
        self.is_counted = counted.is_ok();
        counted.map_or_else(Event::Interrupted, |()| Event::Verified)
    }

    /// A process that stalled after starting the run may have been overtaken, and not know it.
    async fn refresh_lease(&self) -> Result<(), LeaseError> {
        for _ in (0..MAX_RENEWALS).take_while(|_| !self.claim.lease.is_fresh()) {
            self.claim.lease.renew().await?;
        }
        Ok(())
    }

    async fn run(&mut self, record: &PaymentRecord) -> Event {
        let host = self.visit.host;
        let Some(job) = self.visit.order.job else { return Event::RunFailed(None) };
        match job.tool.run(host, self.visit.run_context(record)).await {
            Run::Done(output) => {
                self.output = Some(output);
                Event::RunDone
            }
            Run::Failed(output) => Event::RunFailed(output),
            Run::Moved { to, output } => Event::RunMoved(to, output),
            Run::Asked(_) if record.questions >= Some(MAX_QUESTIONS) => {
                let message = format!("One payment covers at most {MAX_QUESTIONS} questions.");
                host.report(Report::new(ProblemKind::RunFailed.code(), message));
                Event::RunFailed(None)
            }
            Run::Asked(question) => Event::RunAsked(question),
        }
    }

    async fn meter(&self, record: &PaymentRecord) -> Event {
        let Subject { gate, host, id, .. } = **self.visit;
        let charge = self.visit.meter(record.terms.amount).await;
        Event::Metered(
            charge.inspect_err(|problem| gate.observers.failed(host, problem, id, record)),
        )
    }

    async fn save_result(&mut self, record: &PaymentRecord) -> Event {
        let Subject { gate, host, id, .. } = **self.visit;
        let Output { text, once_only } = self.output.get_or_insert_default();
        let (now, redelivery) = (host.now(), gate.redelivery());
        let keep_until = match record.is_paid() {
            true => (redelivery > 0).then_some(now + redelivery),
            false => Some(record.valid_until.max(now).saturating_add(redelivery)),
        };
        if let Some(keep_until) = keep_until.filter(|_| !*once_only) {
            results::save(host, id, record.runs, text, keep_until).await;
        }
        self.is_counted = false;
        Event::ResultReady { once_only: *once_only }
    }

    async fn settle(&self, record: &PaymentRecord) -> Event {
        let Subject { gate, host, id, .. } = **self.visit;
        let (terms, attempt) = (record.settling_terms(), self.claim.attempt(record));
        let settlement = match self.visit.matched() {
            Ok(matched) => matched.payment.settle(host, &terms, &attempt).await,
            Err(_) => Settlement::pending(None),
        };
        let delivery = match &settlement {
            Settlement::Paid { .. } if self.output.is_some() => Some(self.delivery().await),
            Settlement::Pending { transaction, cause } => {
                let transaction = transaction.clone().or(record.awaited.clone());
                gate.observers.pending(host, id, record, transaction, *cause);
                None
            }
            _ => None,
        };
        Event::Settled(settlement, delivery)
    }

    async fn delivery(&self) -> Delivery {
        let handover = match self.visit.order.job.zip(self.output.as_ref()) {
            Some((job, output)) => job.tool.handover(self.visit.host, output).await,
            None => Handover::Whole,
        };
        Delivery { handover, once_only: self.output.as_ref().is_some_and(|it| it.once_only) }
    }
}
