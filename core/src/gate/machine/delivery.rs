//! What changes a record after its result has begun to leave. `attempt` is the run's number, and
//! each function gives `None` if the payment has moved on since that run.

use super::Context;
use crate::common::*;
use crate::gate::StreamEnd;
use crate::gate::record::{PaymentRecord, Work};

pub fn end_stream(
    mut record: PaymentRecord,
    attempt: u32,
    end: &StreamEnd,
    at: &Context,
) -> Option<PaymentRecord> {
    let was_open = record.streams.remove(&attempt).is_some();
    let mut record =
        end_latest_stream(record.clone(), attempt, end, at).or(was_open.then_some(record))?;
    // Its buyer may have read all of it before leaving, or before trying again.
    let was_read = was_open && *end != StreamEnd::Failed && record.booking.refunds.is_empty();
    record.booking.was_streamed |= was_read && record.delivered_at.is_none();
    Some(record)
}

fn end_latest_stream(
    mut record: PaymentRecord,
    attempt: u32,
    end: &StreamEnd,
    at: &Context,
) -> Option<PaymentRecord> {
    let is_once_only = record.work == Work::Spent;
    if record.tries() != attempt
        || record.refund_problem(true).is_some()
        || !(is_once_only || record.work == Work::Running)
    {
        return None;
    }
    // Such a buyer's first delivery is its last, so only this run can have set `delivered_at`.
    let collects_once = !record.buyer.can_be_recognised() && at.redelivery > 0;
    match end {
        StreamEnd::Complete(Some(_)) => record.deliver(Work::Done, at.now),
        StreamEnd::Failed => {
            record.leave_to_collect();
            // A feed counts as delivered once it begins.
            record.delivered_at.take_if(|_| collects_once);
        }
        _ if is_once_only => return None,
        StreamEnd::BuyerLeft if collects_once => record.leave_to_collect(),
        _ => record.deliver(Work::Done, at.now),
    }
    // A copy that has just taken over a lapsed lease must not write over this.
    record.attempt = record.attempt.saturating_add(1);
    Some(record)
}

/// What a request knows of a delivery, and could not record because the store failed.
#[apply(to_binding!)]
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(tag = "kind", rename_all_fields = "camelCase")]
pub enum Unrecorded {
    /// The result left, under this lease.
    Served { lease: u32, once_only: bool },
    /// The result was held back, though the write that calls it delivered may have landed.
    Withheld { lease: u32, delivered_at: Millis },
    /// This run's stream came to its end.
    Stream { attempt: u32 },
    /// The transport refused this run's result.
    Rejection { attempt: u32 },
}

/// Records what is known, now that the store is back.
pub fn correct(
    mut record: PaymentRecord,
    truth: Unrecorded,
    at: &Context,
) -> Option<PaymentRecord> {
    let (is_delivered, has_refund) =
        (record.delivered_at.is_some(), !record.booking.refunds.is_empty());
    // Such a copy gets the stored result, and leaves no trace.
    let may_be_collected = !at.has_refunds && record.is_open_to(&record.buyer, 0, at.redelivery);
    match truth {
        Unrecorded::Stream { attempt } => {
            return end_stream(record, attempt, &StreamEnd::Complete(None), at);
        }
        Unrecorded::Rejection { attempt } => return reject_result(record, attempt),
        _ if has_refund => return None,
        Unrecorded::Served { lease, once_only } if !is_delivered => {
            // A copy that has taken the payment over since must not write over this.
            record.attempt = record.attempt.saturating_add(u32::from(lease != record.attempt));
            record.deliver(Work::finished(once_only), at.now);
        }
        // The write may still be on its way. After this one, it can no longer land.
        Unrecorded::Withheld { lease, .. }
            if lease == record.attempt && !is_delivered && record.is_held() =>
        {
            return Some(lapse(record));
        }
        Unrecorded::Withheld { delivered_at, .. }
            if record.delivered_at == Some(delivered_at)
                && !record.was_resent
                && !may_be_collected =>
        {
            // A copy that has taken the payment over since must not write over this.
            record.attempt = record.attempt.saturating_add(1);
            record.leave_to_collect();
            record.delivered_at = None;
        }
        _ => return None,
    }
    Some(record)
}

/// Lets go of a lease whose holder is gone, and has the next look planned afresh.
pub fn lapse(mut record: PaymentRecord) -> PaymentRecord {
    // A holder that was only slow may still deliver what is paid for, but must not settle.
    if record.is_held() && !record.is_paid() {
        record.attempt = record.attempt.saturating_add(1);
    }
    (record.lease_until, record.booking.look_at) = (0, None);
    record
}

/// Makes a failed run of one whose result the transport refused after the gate had let it go.
pub fn reject_result(record: PaymentRecord, attempt: u32) -> Option<PaymentRecord> {
    let is_latest = (record.work, record.tries(), record.lease_until) == (Work::Done, attempt, 0);
    let work = Work::Failed { retry_at: 0 };
    (is_latest && record.booking.refunds.is_empty()).then_some(PaymentRecord {
        work,
        delivered_at: None,
        ..record
    })
}
