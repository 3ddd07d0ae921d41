//! What the holder of a claim does: settle and run, in either order, and record both.

use super::claim::{Claim, WriteError};
use super::flow::Visit;
use super::record::{Money, Record, Work};
use super::{Answer, Output, store_problem, unsettled};
use crate::codes::{PaymentError, Problem, ProblemKind, Reason};
use crate::host::{Millis, Report};
use crate::prelude::*;
use crate::settle::{Attempt, History, Settlement};
use crate::wire::PaymentRequirements;
use alloy_primitives::B256;
use core::sync::atomic::Ordering;

pub(super) enum Served {
    Finished(Result<Box<Answer>, PaymentError>),
    /// Another request holds the payment, and its result is the one that counts.
    Overtaken,
}

impl From<PaymentError> for Served {
    fn from(error: PaymentError) -> Self {
        Self::Finished(Err(error))
    }
}

pub(super) struct Server<'a> {
    pub visit: &'a Visit<'a>,
    pub claim: &'a Claim<'a>,
    pub history: History,
}

/// A step either gives what the next one needs, or ends the request.
pub(super) type Step<T> = Result<T, Served>;

impl Server<'_> {
    pub async fn serve(&self) -> Served {
        match self.settle_and_run().await {
            Ok(answer) => Served::Finished(Ok(Box::new(answer))),
            Err(ended) => ended,
        }
    }

    async fn settle_and_run(&self) -> Step<Answer> {
        let mut output = self.earlier_output().await?;
        if self.is_due_to_run_first(output.is_some()) {
            output = self.run_on_credit().await?;
        }
        if !self.claim.record().is_paid() {
            self.settle(output.as_ref()).await?;
        } else if let Some(output) = &output {
            self.write(self.handover(output).await).await?;
        } else {
            self.begin_run().await?;
        }
        let output = match (output, self.visit.order.job) {
            (Some(output), _) => output.text,
            (None, Some(job)) => self.run_paid(job).await?,
            (None, None) => String::new(),
        };
        let receipt =
            self.claim.record().receipt().ok_or(PaymentError::from(ProblemKind::Pending))?;
        Ok(Answer::Served { receipt, output })
    }

    /// The result of an earlier holder, which may have died before it could record it.
    async fn earlier_output(&self) -> Step<Option<Output>> {
        let record = self.claim.record();
        if !matches!(record.work, Work::Running | Work::Done) {
            return Ok(None);
        }
        match self.visit.stored_result(&record).await {
            Ok(text) => Ok(text.map(|text| Output { text, once_only: false })),
            Err(problem) => Err(self.withdraw(problem.into()).await),
        }
    }

    fn is_due_to_run_first(&self, has_output: bool) -> bool {
        let record = self.claim.record();
        // A run whose result could not be kept is repeated only once it is paid for.
        self.visit.runs_first()
            && !has_output
            && record.money == Money::Untouched
            && !matches!(record.work, Work::Done | Work::Spent)
    }

    /// Returns only if the money has moved and that is on record. The same write hands over
    /// `output`, or starts the run that will make it.
    async fn settle(&self, output: Option<&Output>) -> Step<()> {
        let (visit, host, gate) = (self.visit, self.visit.host, self.visit.gate);
        let offer = visit.offer.map_err(|_| PaymentError::from(ProblemKind::Pending))?;
        if self.claim.record().money != Money::Pending {
            self.write(|record| {
                record.money = Money::Pending;
                record.work = output.map_or(record.work, work_after);
            })
            .await?;
        }
        let record = self.claim.record();
        let subject = visit.subject();
        let terms = PaymentRequirements { amount: record.amount(), ..record.terms.clone() };
        let sale = subject.sale(&terms);
        let attempt = Attempt {
            id: self.claim.id,
            first_claimed_at: record.claimed_at,
            history: self.history,
            valid_until: record.valid_until,
            known_transaction: record.awaited.as_deref(),
            shared_store: self.has_shared_store(),
            lease: self.claim,
        };
        match offer.rail.settle(host, sale, &attempt).await {
            Settlement::Paid { transaction } => {
                self.record_payment(transaction.clone(), output).await?;
                let notice =
                    || gate.observers.reversal(self.claim.id, self.claim.record().receipt());
                gate.watch.add(host, &*offer.rail, sale, &attempt, &transaction, notice);
                Ok(())
            }
            Settlement::Pending { transaction, cause } => {
                Err(self.record_doubt(transaction.or(record.awaited.clone()), cause).await)
            }
            Settlement::Short { transaction } => {
                self.write(|record| {
                    record.money = Money::Short { transaction: transaction.clone() };
                    record.lease_until = 0;
                })
                .await?;
                gate.observers.short(host, self.claim.id, transaction.clone());
                Err(PaymentError::from(shortfall(transaction.as_deref())).into())
            }
            Settlement::Failed(error) => {
                let failed = |record: &mut Record| {
                    record.money = Money::Failed;
                    record.lease_until = 0;
                };
                // Until this is on record another holder may settle, so it is not yet a failure.
                self.write(failed).await?;
                if let Some(list) =
                    gate.used_list.as_ref().filter(|_| error != Reason::AlreadyUsed.into())
                {
                    list.release(host, self.claim.id);
                }
                if error == Reason::AlreadyUsed.into() && !attempt.shared_store {
                    host.report(spent_elsewhere(self.claim.id));
                }
                if let PaymentError::Problem(problem) = &error {
                    gate.observers.failed(host, problem, self.claim.id, None);
                }
                Err(error.into())
            }
        }
    }

    async fn record_doubt(&self, transaction: Option<String>, cause: Option<Reason>) -> Served {
        let (visit, record) = (self.visit, self.claim.record());
        visit.gate.observers.pending(
            visit.host,
            self.claim.id,
            &record,
            transaction.clone(),
            cause,
        );
        let mut problem = Problem::from(ProblemKind::Pending);
        if let Some(cause) = cause {
            let (code, detail) = (cause.code(), cause.detail());
            problem.message += &format!(" The likely cause is {code}: {detail}");
        }
        let released = |record: &mut Record| {
            record.awaited.clone_from(&transaction);
            record.lease_until = 0;
        };
        match self.write(released).await {
            Err(Served::Overtaken) => Served::Overtaken,
            _ => PaymentError::from(problem).into(),
        }
    }

    async fn record_payment(&self, transaction: String, output: Option<&Output>) -> Step<()> {
        let (visit, now) = (self.visit, self.now());
        let before = self.claim.record();
        let handover = match output {
            Some(output) => Some(self.handover(output).await),
            None => None,
        };
        let starts_run = output.is_none() && visit.order.job.is_some();
        visit.has_tried.fetch_or(starts_run, Ordering::Relaxed);
        self.write(|record| {
            record.money = Money::Paid { transaction: transaction.clone(), at: now };
            record.awaited = None;
            match (&handover, visit.order.job) {
                (Some(handover), _) => handover(record),
                (None, Some(_)) => record.start_run(before.runs + 1),
                (None, None) => record.deliver(Work::Spent, now),
            }
        })
        .await?;
        let route = visit.offer.ok().map(|offer| offer.route());
        if let Some((receipt, route)) = self.claim.record().receipt().zip(route) {
            visit.gate.observers.paid(visit.host, self.claim.id, receipt, route);
        }
        if let Some(list) = &visit.gate.used_list {
            list.mark(visit.host, self.claim.id).await;
        }
        if before.runs > 0 {
            unsettled::remove(visit, &before).await;
        }
        Ok(())
    }

    /// Lets go of the lease, so that the buyer's next try need not wait for it.
    pub async fn withdraw(&self, error: PaymentError) -> Served {
        match self.write(|record| record.lease_until = 0).await {
            Err(Served::Overtaken) => Served::Overtaken,
            _ => error.into(),
        }
    }

    pub async fn write(&self, change: impl Fn(&mut Record) + Sync) -> Step<()> {
        let in_doubt = self.claim.record().money == Money::Pending;
        self.claim.write(change).await.map_err(|error| match error {
            WriteError::Lost => Served::Overtaken,
            WriteError::Store(error) => {
                let problem = store_problem(self.visit.host, error);
                PaymentError::from(if in_doubt { ProblemKind::Pending.into() } else { problem })
                    .into()
            }
        })
    }

    pub fn has_shared_store(&self) -> bool {
        self.visit.gate.deployment.memory_since.is_none()
    }

    pub fn now(&self) -> Millis {
        self.visit.host.now()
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

/// What the buyer is told of a transfer that brought less than the price.
pub(super) fn shortfall(transaction: Option<&str>) -> Problem {
    let mut problem = Problem::from(ProblemKind::TransferMismatch);
    problem.message.extend(transaction.map(|id| format!(" The transaction is {id}.")));
    problem
}

pub(super) fn work_after(output: &Output) -> Work {
    if output.once_only { Work::Spent } else { Work::Done }
}
