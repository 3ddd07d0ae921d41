//! The life of a payment, as pure functions of its record. `docs/architecture.md` has the table.
//!
//! [`arrive`] decides what a request may do with a record that it does not hold. Once it holds the
//! lease, [`step`] takes each event to the next record and action.

mod arrival;
mod credit;
mod delivery;

pub use arrival::{Arrival, Next, arrive, claim};
pub use delivery::{Unrecorded, correct, end_stream, lapse, reject_result};

use super::Handover;
use super::channel::ChannelPart;
use super::record::{Money, PaymentRecord, Work};
use super::tab::Tab;
use crate::common::*;
use crate::settle::Settlement;

const MAX_RUNS: u32 = 5;
/// A buyer follows a redirect at once, or not at all.
const REDIRECT_TIME: Millis = 30_000;

/// All that a transition depends on, beyond the record and the event.
#[derive(Debug, Clone, Copy)]
pub struct Context {
    pub now: Millis,
    /// How long a result can be collected again. Zero turns redelivery and reruns off.
    pub redelivery: Millis,
    /// Nothing renews a stream's lease, so it is as long as a buyer is told to wait.
    pub stream_lease: Millis,
    /// Every process that could have served the payment would have left a record in our store.
    pub shared_store: bool,
    /// A sale that is not recorded as delivered may be refunded.
    pub has_refunds: bool,
    pub caller: Caller,
    /// This request has taken one of the payment's tries.
    pub has_tried: bool,
}

/// Who is moving the payment on, and in which order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    /// A request that settles, and then runs.
    Upfront,
    /// A request that runs, and then settles.
    OnCredit,
    /// The same, where the run says what to charge.
    Metered,
    /// A bare verification, which settles and leaves the work to the seller.
    Bare,
    /// The seller, with no request.
    Seller,
}

/// What came of the last action.
#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    Claimed,
    /// No stored result answers this request.
    NoResult,
    Verified,
    Unverified(PaymentError),
    /// The action could not be done, and changed nothing.
    Interrupted(Problem),
    RunDone,
    /// With the tool's own account of the failure, if it gave one.
    RunFailed(Option<String>),
    RunAsked(String),
    /// The run sent the buyer on, to the request with this fingerprint.
    RunMoved(B256, String),
    Metered(Result<U256, Problem>),
    /// A result is at hand: a new one, or an earlier holder's.
    ResultReady {
        once_only: bool,
    },
    /// With what becomes of the result, if one is at hand and the money has moved.
    Settled(Settlement, Option<Delivery>),
    HandedOver(Delivery),
    /// A voucher has its channel's turn.
    TurnTaken(ChannelPart),
    /// A voucher's run used this much, and its result is kept.
    Charged(U256, Delivery),
    /// A run on credit has reached its deadline, with this charge if it is metered.
    Overdue(Option<U256>),
    /// The run is still going.
    SettledEarly(Settlement),
    /// A metered run's result is a stream, whose head is ready to leave.
    StreamBegun(Tab),
    StreamEnded {
        charge: U256,
        is_kept: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Delivery {
    pub handover: Handover,
    pub once_only: bool,
}

/// What to do once the next record is stored.
#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    LoadResult,
    /// Find out whether the payment would settle, and count a run on credit against its payer.
    Verify,
    /// Take the channel's turn, and send the deposit if one is needed.
    TakeTurn,
    Run,
    /// Wait for the run that is under way.
    Resume,
    Meter,
    SaveResult,
    /// Keep a voucher's result, and ask the transport what becomes of it.
    Charge(U256),
    Settle,
    /// Ask the transport what becomes of the result.
    HandOver,
    End(Ending),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Ending {
    Served,
    /// The run gave no result. The buyer gets what it gave instead, if anything.
    Unserved(Option<String>, Problem),
    Error(PaymentError),
}

#[derive(Debug, PartialEq)]
pub struct Transition {
    pub record: PaymentRecord,
    pub action: Action,
    /// The action stands even if the record cannot be stored: the lease's lapse comes to the same.
    pub is_write_optional: bool,
}

pub fn step(record: &PaymentRecord, event: Event, at: &Context) -> Transition {
    let mut next = Machine { record: record.clone(), at, is_write_optional: false };
    let is_spent = |error: &PaymentError| *error == Reason::AlreadyUsed.into();
    let is_metered = at.caller == Caller::Metered;
    let is_voucher = record.channel.is_some() && !record.is_paid();
    let action = match event {
        Event::Claimed if is_voucher => Action::TakeTurn,
        // An earlier holder may have died between storing its result and recording that.
        Event::Claimed if matches!(record.work, Work::Running | Work::Done) => Action::LoadResult,
        Event::Claimed | Event::NoResult => next.without_result(),
        Event::Verified => next.try_to_run(),
        Event::Unverified(error) if is_voucher => next.miss_turn(error),
        // Someone may have submitted it for the buyer. Settling asks the chain.
        Event::Unverified(error) if is_spent(&error) && at.shared_store && !is_metered => {
            next.settle()
        }
        Event::Unverified(error) => next.withdraw(Ending::Error(error)),
        Event::Interrupted(problem) => next.withdraw(error(problem)),
        Event::RunDone if is_metered && record.money == Money::Untouched => Action::Meter,
        Event::RunDone => Action::SaveResult,
        Event::RunFailed(output) => next.fail_run(output),
        Event::RunAsked(question) => next.ask(question),
        Event::RunMoved(to, output) => next.redirect(to, output),
        Event::Metered(Ok(charge)) if is_voucher => Action::Charge(charge),
        Event::Metered(Ok(charge)) => {
            next.record.charge = Some(charge);
            Action::SaveResult
        }
        // A run whose charge cannot be taken has failed: its result is neither kept nor sent.
        Event::Metered(Err(problem)) => {
            next.fail_run(None);
            next.withdraw(error(problem))
        }
        Event::ResultReady { .. } if record.is_paid() => Action::HandOver,
        Event::ResultReady { once_only } => {
            if record.money != Money::Pending || at.has_tried {
                next.record.work = Work::finished(once_only);
            }
            next.settle()
        }
        Event::TurnTaken(part) => next.take_turn(part),
        Event::Charged(charge, delivery) => next.charge(charge, delivery),
        Event::Overdue(charge) => {
            next.record.charge = charge;
            next.settle()
        }
        Event::SettledEarly(settlement) => next.after_early_settlement(settlement),
        Event::StreamBegun(tab) => next.open_tab(tab),
        Event::StreamEnded { charge, is_kept } => next.close_tab(charge, is_kept),
        Event::Settled(settlement, _) if record.tab.is_some() => {
            next.after_tab_settlement(settlement)
        }
        Event::Settled(settlement, delivery) => next.after_settlement(settlement, delivery),
        Event::HandedOver(delivery) => {
            // The buyer has paid and we have just done the work, so it leaves even unrecorded,
            // unless the buyer could then have both it and a refund.
            next.is_write_optional = at.has_tried && !at.has_refunds;
            next.hand_over(delivery)
        }
    };
    Transition { record: next.record, action, is_write_optional: next.is_write_optional }
}

/// What the buyer is told when the store fails to take the record after `record`.
pub fn unrecorded(record: &PaymentRecord, store_problem: Problem) -> Ending {
    error(if record.money == Money::Pending { ProblemKind::Pending.into() } else { store_problem })
}

fn error(error: impl Into<PaymentError>) -> Ending {
    Ending::Error(error.into())
}

/// What the buyer is told of a transfer that brought less than the price.
fn shortfall(transaction: Option<&str>) -> Ending {
    let mut problem = Problem::from(ProblemKind::TransferMismatch);
    problem.message.extend(transaction.map(|id| format!(" The transaction is {id}.")));
    error(problem)
}

fn is_out_of_tries(record: &PaymentRecord, at: &Context) -> bool {
    record.tries() >= if at.redelivery == 0 { 1 } else { MAX_RUNS }
}

/// The payment can never settle.
fn is_final(why: &PaymentError) -> bool {
    [Reason::AlreadyUsed, Reason::Canceled, Reason::Expired].map(PaymentError::from).contains(why)
}

struct Machine<'a> {
    record: PaymentRecord,
    at: &'a Context,
    is_write_optional: bool,
}

impl Machine<'_> {
    fn without_result(&mut self) -> Action {
        // A run whose result could not be kept is repeated only once it is paid for.
        let may_run_first =
            self.at.caller.runs_first() && !matches!(self.record.work, Work::Done | Work::Spent);
        match self.record.money {
            Money::Untouched if may_run_first => Action::Verify,
            Money::Paid { .. } if self.at.caller == Caller::Bare => self.hand_over(Delivery::BARE),
            // This is the run that its own settlement would have started, whatever the tries.
            Money::Paid { .. } if self.record.awaits_buyer => self.run(),
            Money::Paid { .. } => self.try_to_run(),
            _ => self.settle(),
        }
    }

    /// "Pending" is stored before the request leaves, so a crash at any point leaves a true record.
    fn settle(&mut self) -> Action {
        self.record.money = Money::Pending;
        Action::Settle
    }

    fn after_settlement(&mut self, settlement: Settlement, delivery: Option<Delivery>) -> Action {
        match settlement {
            Settlement::Paid { transaction } => {
                self.note_paid(transaction);
                match (delivery, self.at.caller) {
                    (Some(delivery), _) => self.hand_over(delivery),
                    (None, Caller::Bare) => self.hand_over(Delivery::BARE),
                    (None, Caller::Seller) => {
                        self.record.awaits_buyer = true;
                        self.release(Ending::Served)
                    }
                    (None, _) => self.run(),
                }
            }
            Settlement::Pending { transaction, cause } => {
                self.record.awaited = transaction.or(self.record.awaited.take());
                let mut problem = Problem::from(ProblemKind::Pending);
                let explain = |it: Reason| format!(" The likely cause is {}", it.explanation());
                problem.message.extend(cause.map(explain));
                self.withdraw(error(problem))
            }
            Settlement::Short { transaction } => {
                let ending = shortfall(transaction.as_deref());
                self.record.money = Money::Short { transaction };
                self.release(ending)
            }
            // Until this is on record another holder may settle, so it is not yet a failure.
            Settlement::Failed(why) => {
                self.note_failed(&why);
                self.release(error(why))
            }
        }
    }

    fn note_failed(&mut self, why: &PaymentError) {
        self.record.money = Money::Failed;
        // Without a shared store, a later transfer may be one that another process served.
        self.record.may_settle =
            self.at.shared_store && self.record.evidence.is_some() && !is_final(why);
    }

    fn note_paid(&mut self, transaction: String) {
        self.record.money = Money::Paid { transaction, at: self.at.now };
        (self.record.awaited, self.record.evidence) = (None, None);
    }

    fn try_to_run(&mut self) -> Action {
        if self.is_out_of_tries() {
            self.abandon(None)
        } else if self.at.has_tried {
            // An overtaken request can claim again, and a failing store could cost a try each time.
            self.withdraw(error(ProblemKind::InProgress))
        } else {
            self.run()
        }
    }

    fn run(&mut self) -> Action {
        self.record.awaits_buyer = false;
        (self.record.work, self.record.runs) = (Work::Running, self.record.runs + 1);
        Action::Run
    }

    fn fail_run(&mut self, output: Option<String>) -> Action {
        // It was overdue, and its buyer must be neither challenged nor told that it paid nothing.
        if self.record.money == Money::Pending {
            self.record.work = Work::Failed { retry_at: 0 };
            return self.withdraw(Ending::Unserved(output, ProblemKind::Pending.into()));
        } else if self.is_out_of_tries() {
            return self.abandon(output);
        }
        let tries = self.record.tries();
        let seconds: u64 = if tries <= 1 { 0 } else { 1 << (tries - 1) };
        let retry_at = if seconds == 0 { 0 } else { self.at.now + seconds * 1000 };
        self.record.work = Work::Failed { retry_at };
        let problem = Problem::from(ProblemKind::RunFailed).retry_after(seconds);
        self.withdraw(Ending::Unserved(output, problem))
    }

    /// A question uses up no try, and its answer need not wait.
    fn ask(&mut self, question: String) -> Action {
        self.record.work = Work::NotStarted;
        self.record.waits_until = Some(self.at.now + self.at.stream_lease);
        *self.record.questions.get_or_insert(0) += 1;
        self.withdraw(Ending::Unserved(Some(question), ProblemKind::InProgress.into()))
    }

    /// It uses up no try, since the buyer follows it at once and may have only one.
    fn redirect(&mut self, to: B256, output: String) -> Action {
        (self.record.moved_to, self.record.runs) = (Some(to), self.record.runs.saturating_sub(1));
        self.record.work = Work::Failed { retry_at: 0 };
        self.record.waits_until = Some(self.at.now + REDIRECT_TIME);
        self.release(Ending::Unserved(Some(output), ProblemKind::RunFailed.into()))
    }

    fn abandon(&mut self, output: Option<String>) -> Action {
        self.record.work = Work::Abandoned;
        self.release(match output {
            _ if self.record.is_paid() => Ending::Unserved(output, self.record.without_tries()),
            Some(_) => Ending::Unserved(output, ProblemKind::RunsExhausted.into()),
            None => error(Reason::AlreadyUsed),
        })
    }

    fn hand_over(&mut self, Delivery { handover, once_only }: Delivery) -> Action {
        let (record, at) = (&mut self.record, self.at);
        record.awaits_buyer = false;
        record.was_resent |= record.delivered_at.is_some() && handover != Handover::Missed;
        match handover {
            Handover::Whole => record.deliver(Work::finished(once_only), at.now),
            Handover::Begun => {
                record.streams.insert(record.tries(), at.now);
                (record.work, record.lease_until) = (Work::Running, at.now + at.stream_lease);
            }
            Handover::Missed => record.leave_to_collect(),
        }
        Action::End(Ending::Served)
    }

    fn is_out_of_tries(&self) -> bool {
        is_out_of_tries(&self.record, self.at)
    }

    /// Ends with something that is true only once it is on record.
    fn release(&mut self, ending: Ending) -> Action {
        self.record.lease_until = 0;
        Action::End(ending)
    }

    /// Ends, and lets go of the lease only so that the buyer's next try need not wait for it.
    fn withdraw(&mut self, ending: Ending) -> Action {
        self.is_write_optional = true;
        self.release(ending)
    }
}

impl Caller {
    pub fn runs_first(self) -> bool {
        matches!(self, Self::OnCredit | Self::Metered)
    }
}

impl Delivery {
    /// The verdict "paid", which is given once.
    const BARE: Self = Self { handover: Handover::Whole, once_only: true };
}

#[cfg(test)]
mod tests;
