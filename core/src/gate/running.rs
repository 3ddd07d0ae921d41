//! Runs the tool under a claim, and records its result or its failure.

use super::claim::WriteError;
use super::record::{self, Money, Record, Work};
use super::serve::{Served, Server, Step};
use super::{Answer, Gate, Job, Output, Run, results, store_problem, unsettled};
use crate::codes::{PaymentError, Problem, ProblemKind, Reason};
use crate::host::{Host, Report};
use crate::prelude::*;
use crate::store::{self, Versioned};
use alloy_primitives::B256;
use core::sync::atomic::Ordering;

const MAX_RUNS: u32 = 5;

/// A store that is always slow must not keep the run from starting.
const MAX_RENEWALS: usize = 5;

/// The official MCP client answers ten in one call, and a person may start the call again.
const MAX_QUESTIONS: u32 = 30;

impl Server<'_> {
    /// Runs before the money moves. `None` if the payment must be settled first after all.
    pub async fn run_on_credit(&self) -> Step<Option<Output>> {
        let (visit, record) = (self.visit, self.claim.record());
        let (Some(job), Ok(offer)) = (visit.order.job, visit.offer) else { return Ok(None) };
        let subject = visit.subject();
        let sale = subject.sale(&record.terms);
        match offer.rail.verify(visit.host, sale).await {
            Ok(()) => {}
            // Someone may have submitted it for the buyer. Settling asks the chain.
            Err(error)
                if error == Reason::AlreadyUsed.into()
                    && self.has_shared_store()
                    && !visit.is_metered() =>
            {
                return Ok(None);
            }
            Err(error) => return Err(self.withdraw(error).await),
        }
        if let Err(problem) = unsettled::add(visit, &record).await {
            return Err(self.withdraw(problem.into()).await);
        }
        let ran = async {
            self.begin_run().await?;
            self.run(job).await
        };
        let output = ran.await;
        if output.is_err() {
            unsettled::remove(visit, &record).await;
        }
        output.map(Some)
    }

    pub async fn begin_run(&self) -> Step<()> {
        let record = self.claim.record();
        if record.tries() >= self.max_runs() {
            return Err(self.abandon(None).await);
        }
        let runs = record.runs;
        // An overtaken request can claim again, and a failing store can cost it a try each time.
        if self.visit.has_tried.swap(true, Ordering::Relaxed) {
            return Err(self.withdraw(ProblemKind::InProgress.into()).await);
        }
        self.write(|record| record.start_run(runs + 1)).await
    }

    pub async fn run_paid(&self, job: Job<'_>) -> Step<String> {
        let output = self.run(job).await?;
        match self.claim.write(self.handover(&output).await).await {
            Ok(()) => {}
            Err(WriteError::Lost) => return Err(Served::Overtaken),
            // The buyer has paid and the work is done. Holding it back would help nobody.
            Err(WriteError::Store(error)) => drop(store_problem(self.visit.host, error)),
        }
        Ok(output.text)
    }

    /// Runs the tool, and stores its result or records its failure.
    async fn run(&self, job: Job<'_>) -> Step<Output> {
        // A process that stalled after starting the run may have been overtaken, and not know it.
        for _ in (0..MAX_RENEWALS).take_while(|_| !self.claim.is_fresh()) {
            self.write(|_| {}).await?;
        }
        let (host, record) = (self.visit.host, self.claim.record());
        let context = self.visit.run_context(&record);
        let output = match job.tool.run(host, context).await {
            Run::Done(output) => output,
            Run::Failed(output) => return Err(self.record_failed_run(output).await),
            Run::Moved { to, output } => return Err(self.record_move(to, output).await),
            Run::Asked(question) => return Err(self.record_question(question).await),
        };
        if self.visit.is_metered() && record.money == Money::Untouched {
            self.record_charge(&record).await?;
        }
        let (now, redelivery) = (self.now(), self.visit.gate.redelivery);
        let keep_until = match record.is_paid() {
            true => (redelivery > 0).then_some(now + redelivery),
            false => Some(record.valid_until.max(now).saturating_add(redelivery)),
        };
        if let Some(keep_until) = keep_until.filter(|_| !output.once_only) {
            results::save(host, self.claim.id, record.runs, &output.text, keep_until).await;
        }
        Ok(output)
    }

    /// A run whose charge cannot be taken is a failed run: its result is neither kept nor sent.
    async fn record_charge(&self, record: &Record) -> Step<()> {
        let visit = self.visit;
        let route = visit.offer.map_err(PaymentError::from)?.route();
        let problem = match visit.meter(route, record.terms.amount).await {
            Ok(charge) => return self.write(|record| record.charge = Some(charge)).await,
            Err(problem) => problem,
        };
        visit.gate.observers.failed(visit.host, &problem, self.claim.id, None);
        Err(match self.record_failed_run(None).await {
            Served::Overtaken => Served::Overtaken,
            Served::Finished(_) => PaymentError::from(problem).into(),
        })
    }

    /// A question uses up no try, and its answer need not wait.
    async fn record_question(&self, question: String) -> Served {
        let record = self.claim.record();
        let questions = record.questions.unwrap_or(0) + 1;
        if questions > MAX_QUESTIONS {
            let message = format!("One payment covers at most {MAX_QUESTIONS} questions.");
            self.visit.host.report(Report::new(ProblemKind::RunFailed.code(), message));
            return self.record_failed_run(None).await;
        }
        let asked = |record: &mut Record| {
            (record.work, record.questions) = (Work::NotStarted, Some(questions));
            record.lease_until = 0;
        };
        if let Err(Served::Overtaken) = self.write(asked).await {
            return Served::Overtaken;
        }
        unserved(&record, Some(question), ProblemKind::InProgress.into())
    }

    async fn record_failed_run(&self, output: Option<String>) -> Served {
        let record = self.claim.record();
        let tries = record.tries();
        if tries >= self.max_runs() {
            return self.abandon(output).await;
        }
        let wait_seconds: u64 = if tries <= 1 { 0 } else { 1 << (tries - 1) };
        let retry_at = if wait_seconds == 0 { 0 } else { self.now() + wait_seconds * 1000 };
        let failed = |record: &mut Record| {
            record.work = Work::Failed { retry_at };
            record.lease_until = 0;
        };
        if let Err(Served::Overtaken) = self.write(failed).await {
            return Served::Overtaken;
        }
        let problem = Problem::from(ProblemKind::RunFailed).retry_after(wait_seconds);
        unserved(&record, output, problem)
    }

    /// A failed run that uses up no try, since the buyer follows it at once and may have only one.
    async fn record_move(&self, to: B256, output: String) -> Served {
        let before = self.claim.record();
        let moved = |record: &mut Record| {
            (record.moved_to, record.runs) = (Some(to), before.runs.saturating_sub(1));
            (record.work, record.lease_until) = (Work::Failed { retry_at: 0 }, 0);
        };
        match self.write(moved).await {
            Ok(()) => unserved(&before, Some(output), ProblemKind::RunFailed.into()),
            Err(ended) => ended,
        }
    }

    /// Ends a payment whose tries have run out.
    async fn abandon(&self, output: Option<String>) -> Served {
        let abandoned = |record: &mut Record| {
            record.work = Work::Abandoned;
            record.lease_until = 0;
        };
        if let Err(ended) = self.write(abandoned).await {
            return ended;
        }
        let (visit, record) = (self.visit, self.claim.record());
        if record.is_paid() {
            let problem = record.without_tries();
            visit.gate.observers.failed(visit.host, &problem, self.claim.id, record.receipt());
            return unserved(&record, output, problem);
        }
        match output {
            Some(_) => unserved(&record, output, ProblemKind::RunsExhausted.into()),
            None => PaymentError::from(Reason::AlreadyUsed).into(),
        }
    }

    fn max_runs(&self) -> u32 {
        if self.visit.gate.redelivery == 0 { 1 } else { MAX_RUNS }
    }
}

impl Gate {
    /// Makes a failed run of one whose result the transport refused after the gate had let it go.
    pub async fn undo_delivery(&self, host: &dyn Host, id: B256, attempt: u32) {
        let undo = async {
            let key = record::key(id);
            let Some(Versioned { mut record, version }) = store::load::<Record>(host, &key).await?
            else {
                return Ok(false);
            };
            if (record.work, record.tries(), record.lease_until) != (Work::Done, attempt, 0) {
                return Ok(false);
            }
            (record.work, record.delivered_at) = (Work::Failed { retry_at: 0 }, None);
            let keep_until = record.keep_until(host.now(), self.redelivery);
            store::save(host, &key, version, &record, keep_until).await
        };
        if let Err(error) = undo.await {
            store_problem(host, error);
        }
    }
}

fn unserved(record: &Record, output: Option<String>, problem: Problem) -> Served {
    Served::Finished(Ok(Box::new(Answer::Unserved { receipt: record.receipt(), output, problem })))
}
