//! What a request may do with a payment that already has a record.

use super::{Caller, Context, Ending, error, is_out_of_tries, shortfall};
use crate::common::*;
use crate::gate::record::{Buyer, Money, PaymentRecord, Work};
use crate::settle::History;
use crate::store::Liveness;

/// How a request stands to the record.
pub struct Arrival<'a> {
    pub buyer: &'a Buyer,
    /// It is to the same seller, and asks for what the payment was first presented for.
    pub repeats_request: bool,
    /// Whoever held the lease last.
    pub holder: Liveness,
    /// The gate still has a rail that can settle the payment.
    pub has_rail: bool,
}

#[derive(Debug, PartialEq)]
pub enum Next {
    End(Ending),
    /// Another request holds the payment.
    Wait,
    /// Its holder may be dead, or only have a slower clock.
    Watch,
    /// Send the stored result. If there is none, claim.
    Collect,
    Claim,
    /// Claim, if the payment is still on offer and covers this request's price. Otherwise one that
    /// was made to fail at a cheap gate could be finished at a dear one.
    ClaimAtPrice,
}

/// A known payment goes on from where it stopped. Once money may have moved, neither the price nor
/// the time counts.
pub fn arrive(record: &PaymentRecord, arrival: &Arrival, at: &Context) -> Next {
    let (used, pending) = (error(Reason::AlreadyUsed), error(ProblemKind::Pending));
    let unserved = |problem| Next::End(Ending::Unserved(None, problem));
    let is_held = arrival.holder == Liveness::Alive;
    let is_open = record.is_open_to(arrival.buyer, at.now, at.redelivery);
    let refund = record.refund_problem(is_open).filter(|_| arrival.buyer.is_same_as(&record.buyer));
    // A delivery whose write went unanswered is taken back, unless a later one is on record.
    let must_record = at.has_refunds && !record.was_resent;
    match (&record.money, record.work) {
        _ if let Some(refund) = refund => Next::End(error(refund)),
        _ if !is_open || record.booking.is_reversed => Next::End(used),
        (Money::Short { transaction }, _) => Next::End(shortfall(transaction.as_deref())),
        // It may be our settings that changed, and a challenge would have the buyer pay twice.
        (Money::Pending, _) if !arrival.repeats_request && !is_held => Next::End(pending),
        _ if !arrival.repeats_request && record.awaits_buyer => Next::End(pending),
        _ if !arrival.repeats_request => Next::End(used),
        (Money::Paid { .. }, work)
            if at.redelivery == 0 && (is_held || work == Work::Abandoned) =>
        {
            Next::End(used)
        }
        _ if is_held => Next::Wait,
        _ if arrival.holder == Liveness::Unknown => Next::Watch,
        // Its stream has left, and the reconciler charges for that.
        _ if record.tab.is_some() => Next::End(pending),
        (Money::Paid { .. }, Work::Abandoned) => unserved(record.without_tries()),
        (_, Work::Abandoned) => Next::End(used),
        (Money::Pending, _) if arrival.has_rail => Next::Claim,
        (Money::Pending, _) => Next::End(pending),
        (_, Work::Failed { retry_at }) if retry_at > at.now => {
            let seconds = (retry_at - at.now).div_ceil(1000);
            unserved(Problem::from(ProblemKind::RunBackingOff).retry_after(seconds))
        }
        (Money::Paid { .. }, Work::Done) if record.delivered_at.is_some() && !must_record => {
            Next::Collect
        }
        (Money::Paid { .. }, _) => Next::Claim,
        (Money::Untouched | Money::Failed, _) => Next::ClaimAtPrice,
    }
}

/// Makes the record that is stored with a new lease, and says what earlier settlements left.
pub fn claim(record: &mut PaymentRecord, at: &Context) -> History {
    let history = match record.money {
        Money::Untouched | Money::Paid { .. } | Money::Short { .. } => History::Fresh,
        Money::Failed => History::Failed,
        Money::Pending => History::InDoubt,
    };
    (record.waits_until, record.may_settle) = (None, false);
    // Each saves a write, since it is what comes next.
    match (record.is_unpaid(), &record.channel, at.caller) {
        (true, None, caller) if !caller.runs_first() => record.money = Money::Pending,
        (true, Some(_), Caller::Metered) if at.has_tried || is_out_of_tries(record, at) => {
            record.work = Work::NotStarted
        }
        (true, Some(_), Caller::Metered) => {
            (record.work, record.runs) = (Work::Running, record.runs + 1)
        }
        _ => {}
    }
    history
}
