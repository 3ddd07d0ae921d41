//! Drives a claimed payment to its end: the state machine decides, and this acts.

use super::claim::Claim;
use super::machine::{self, Action, Caller, Context, Delivery, Event};
use super::record::{Money, PaymentRecord};
use super::subject::Subject;
use super::tab::Tab;
use super::visit::Visit;
use super::{Answer, Handover, Output, Run, results, unsettled};
use crate::common::*;
use crate::settle::{History, Settlement};
use crate::store::LeaseError;
use futures_lite::future::{or, zip};

/// A store that is always slow must not keep the run from starting.
const MAX_RENEWALS: usize = 5;

/// The official MCP client answers ten in one call, and a person may start the call again.
const MAX_QUESTIONS: u32 = 30;

/// Even a payment that is about to expire leaves a quick run time to fail at no charge.
const SHORTEST_RUN: Millis = 1_000;

struct ClaimDriver<'a> {
    visit: &'a Visit<'a>,
    claim: &'a Claim<'a>,
    /// The result, once there is one.
    output: Option<Output>,
    /// A run on credit counts against the payer, and has not yet given a result.
    is_counted: bool,
    /// What came of a settlement that this request asked for during its run.
    early: Option<History>,
}

/// `None` if another request took the payment over, whose result is then the one that counts.
pub async fn drive(
    visit: &Visit<'_>,
    claim: &Claim<'_>,
    at: &mut Context,
) -> Option<Result<Answer, PaymentError>> {
    let mut driver = ClaimDriver { visit, claim, output: None, is_counted: false, early: None };
    let mut event = Event::Claimed;
    let ending = loop {
        let Some(action) = claim.apply(event, at).await else { break None };
        let record = claim.lease.record();
        event = match action {
            Action::LoadResult => driver.load_result(&record).await,
            Action::Verify => driver.verify(&record).await,
            Action::TakeTurn => {
                visit.take_turn(&record).await.map_or_else(Event::Unverified, Event::TurnTaken)
            }
            Action::Resume => break None,
            Action::Run => match driver.refresh_lease().await {
                Ok(()) => match driver.run_in_time(&record, at).await {
                    (run, Some(Action::Resume)) => driver.after_run(run, at).await,
                    (_, Some(Action::End(ending))) => break Some(ending),
                    _ => break None,
                },
                Err(LeaseError::Lost) => break None,
                Err(LeaseError::Store(error)) => {
                    break Some(machine::unrecorded(&record, store_problem(visit.host, error)));
                }
            },
            Action::Meter => driver.meter(&record).await,
            Action::SaveResult => driver.save_result(&record).await,
            Action::Charge(charge) => {
                driver.save_result(&record).await;
                Event::Charged(charge, driver.delivery().await)
            }
            Action::Settle => {
                let settlement = driver.settle(&record).await;
                let has_result =
                    matches!(settlement, Settlement::Paid { .. }) && driver.output.is_some();
                Event::Settled(
                    settlement,
                    if has_result { Some(driver.delivery().await) } else { None },
                )
            }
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

    /// Gives the run, and `Resume` unless the payment has ended meanwhile.
    async fn run_in_time(&self, record: &PaymentRecord, at: &mut Context) -> (Run, Option<Action>) {
        let (host, context) = (self.visit.host, self.visit.run_context(record));
        let Some(job) = self.visit.order.job else {
            return (Run::Failed(None), Some(Action::Resume));
        };
        // A voucher does not expire, so nothing would be gained by charging it early.
        let deadline = context.deadline.filter(|_| record.channel.is_none());
        let mut run = job.tool.run(host, context);
        let Some(deadline) = deadline else { return (run.await, Some(Action::Resume)) };
        let time = deadline.saturating_sub(host.now()).max(SHORTEST_RUN);
        let timer = async {
            host.sleep(time).await;
            None
        };
        match or(async { Some((&mut run).await) }, timer).await {
            Some(run) => (run, Some(Action::Resume)),
            None => zip(run, Box::pin(self.settle_early(record, time, at))).await,
        }
    }

    /// Takes the money while the payment is still good. A metered run pays for what it has used so far.
    async fn settle_early(
        &self,
        record: &PaymentRecord,
        ran_for: Millis,
        at: &mut Context,
    ) -> Option<Action> {
        let (Subject { host, id, .. }, is_metered) = (**self.visit, at.caller == Caller::Metered);
        let charge = match self.visit.meter(record) {
            Some(meter) if is_metered && record.has_had_time(ran_for) => meter.so_far().await,
            _ => None,
        };
        let outcome = match (is_metered, charge) {
            (true, None) if !record.has_had_time(ran_for) => {
                "has only just begun, so its result is withheld once that expires"
            }
            (true, None) => "has not called charge, so it will earn nothing once that expires",
            (true, Some(_)) => "pays for what it has used so far",
            (false, _) => "is paid for now, and owed if it fails",
        };
        let message = format!(
            "The run of payment {id} is about to outlast its authorization, and {outcome}. Raise `maxTimeoutSeconds`."
        );
        host.report(Report::new("run_overdue", message));
        if is_metered && charge.is_none() {
            return Some(Action::Resume);
        }
        match self.claim.apply(Event::Overdue(charge), at).await? {
            Action::Settle => {
                let settlement = self.settle(&self.claim.lease.record()).await;
                self.claim.apply(Event::SettledEarly(settlement), at).await
            }
            action => Some(action),
        }
    }

    async fn after_run(&mut self, run: Run, at: &Context) -> Event {
        let (host, record) = (self.visit.host, self.claim.lease.record());
        self.early = match record.money {
            Money::Pending => Some(History::InDoubt),
            Money::Failed => Some(History::Failed),
            _ => None,
        };
        let is_open = at.caller == Caller::Metered && record.money == Money::Untouched;
        match run {
            Run::Done(output) => {
                self.output = Some(output);
                if !(is_open && self.visit.order.job.is_some_and(|job| job.tool.is_still_writing()))
                {
                    return Event::RunDone;
                } else if self.is_too_late_to_stream(&record)
                    || self.delivery().await.handover == Handover::Missed
                {
                    return Event::RunFailed(None);
                }
                self.is_counted = false;
                Event::StreamBegun(Tab::new(&record, self.visit.credential))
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

    /// What is held of a stream leaves with its head, and the payment may expire before it pays for that.
    fn is_too_late_to_stream(&self, record: &PaymentRecord) -> bool {
        let Subject { host, id, .. } = **self.visit;
        let is_late = self.visit.run_context(record).deadline.is_some_and(|at| at <= host.now());
        if is_late {
            let message = format!(
                "The stream of payment {id} began after its deadline, so it is neither sent nor charged."
            );
            host.report(Report::new("run_overdue", message));
        }
        is_late
    }

    async fn meter(&self, record: &PaymentRecord) -> Event {
        let Subject { gate, host, id, .. } = **self.visit;
        let charge = match self.visit.meter(record) {
            Some(meter) => {
                meter
                    .of_result(&gate.habits, record.booking.tool.as_deref().unwrap_or_default())
                    .await
            }
            None => Err(ProblemKind::PriceUnavailable.into()),
        };
        Event::Metered(
            charge.inspect_err(|problem| gate.observers.failed(host, problem, id, record)),
        )
    }

    async fn save_result(&mut self, record: &PaymentRecord) -> Event {
        let Subject { gate, host, id, .. } = **self.visit;
        let Output { text, once_only } = self.output.get_or_insert_default();
        let (now, redelivery) = (host.now(), gate.redelivery());
        let keep_until = match record.is_paid() || record.channel.is_some() {
            true => (redelivery > 0).then_some(now + redelivery),
            false => Some(record.valid_until.max(now).saturating_add(redelivery)),
        };
        if let Some(keep_until) = keep_until.filter(|_| !*once_only) {
            results::save(host, id, record.runs, text, keep_until).await;
        }
        self.is_counted = false;
        Event::ResultReady { once_only: *once_only }
    }

    async fn settle(&self, record: &PaymentRecord) -> Settlement {
        let payment = self.visit.matched().ok().map(|it| &*it.payment);
        self.claim.settle(payment, record, self.early).await
    }

    async fn delivery(&self) -> Delivery {
        let handover = match self.visit.order.job.zip(self.output.as_ref()) {
            Some((job, output)) => job.tool.handover(self.visit.host, output).await,
            None => Handover::Whole,
        };
        Delivery { handover, once_only: self.output.as_ref().is_some_and(|it| it.once_only) }
    }
}
