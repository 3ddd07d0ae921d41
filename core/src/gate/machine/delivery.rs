//! What changes a record after its result has begun to leave. `attempt` is the run's number, and
//! each function gives `None` if the payment has moved on since that run.

use super::Context;
use crate::gate::StreamEnd;
use crate::gate::record::{PaymentRecord, Work};

pub fn end_stream(
    mut record: PaymentRecord,
    attempt: u32,
    end: &StreamEnd,
    at: &Context,
) -> Option<PaymentRecord> {
    let is_once_only = record.work == Work::Spent;
    if record.tries() != attempt || !(is_once_only || record.work == Work::Running) {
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

/// Makes a failed run of one whose result the transport refused after the gate had let it go.
pub fn reject_result(record: PaymentRecord, attempt: u32) -> Option<PaymentRecord> {
    let is_latest = (record.work, record.tries(), record.lease_until) == (Work::Done, attempt, 0);
    let work = Work::Failed { retry_at: 0 };
    is_latest.then_some(PaymentRecord { work, delivered_at: None, ..record })
}
