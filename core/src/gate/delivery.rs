//! When a result counts as delivered, and when a stored one serves again.

use super::flow::Visit;
use super::record::{self, Record, Work};
use super::serve::{Server, work_after};
use super::{Gate, Output, RunContext, results, store_problem};
use crate::codes::Problem;
use crate::host::Host;
use crate::prelude::*;
use crate::store::{self, StoreError, Versioned};
use alloy_primitives::B256;

/// A stream's record has few other writers, and each lost race is one of them finishing.
const END_TRIES: usize = 4;

/// What becomes of a result that is ready to leave.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Handover {
    Whole,
    /// The run is still writing it. The transport calls [`Gate::end_stream`] when that stops.
    Begun,
    /// The buyer has gone, and may collect later. A once-only result must now be dropped.
    Missed,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StreamEnd {
    /// With the result, unless it is too large to keep.
    Complete(Option<String>),
    BuyerLeft,
    Failed,
}

impl Server<'_> {
    /// The change that records `output` on its way out.
    pub async fn handover(&self, output: &Output) -> impl Fn(&mut Record) + Sync + use<> {
        let visit = self.visit;
        let handover = match visit.order.job {
            Some(job) => job.tool.handover(visit.host, output).await,
            None => Handover::Whole,
        };
        let (work, now) = (work_after(output), self.now());
        // Nothing renews a stream's lease, so it is as long as a buyer is told to wait.
        let stream_until = now + visit.gate.max_timeout_seconds * 1000;
        move |record: &mut Record| match handover {
            Handover::Whole => record.deliver(work, now),
            Handover::Begun => (record.work, record.lease_until) = (Work::Running, stream_until),
            Handover::Missed => leave_to_collect(record),
        }
    }
}

/// Where no result is stored, collecting runs the tool again.
fn leave_to_collect(record: &mut Record) {
    (record.work, record.lease_until) = (Work::Done, 0);
}

impl Visit<'_> {
    /// The last run's result, if it is stored and answers this request.
    pub(super) async fn stored_result(&self, record: &Record) -> Result<Option<String>, Problem> {
        let stored = results::load(self.host, self.id, record.runs).await?;
        let (Some(text), Some(job)) = (&stored, self.order.job) else { return Ok(stored) };
        let serves = job.tool.can_resend(self.host, text, self.run_context(record)).await;
        Ok(stored.filter(|_| serves))
    }

    pub(super) fn run_context(&self, record: &Record) -> RunContext {
        let can_meter = self.gate.offers.iter().any(|offer| offer.route().is_metered());
        RunContext {
            receipt: record.receipt(),
            idempotency_key: self.id.to_string(),
            attempt: record.tries(),
            max_amount: can_meter.then(|| record.terms.amount.to_string()),
        }
    }

    /// Whether a run sent the buyer on to this request, which must be no dearer.
    pub(super) async fn was_sent_here(&self, record: &Record) -> Result<bool, Problem> {
        let is_named = record.moved_to == Some(self.buyer.fingerprint);
        let (true, Ok(offer)) = (is_named, self.offer) else { return Ok(false) };
        let price = self.gate.terms(self.host, offer, &self.order.item).await?.amount;
        Ok(price <= record.terms.amount)
    }
}

impl Gate {
    /// Records the end of the stream that a payment's run began. `attempt` is that run's.
    pub async fn end_stream(&self, host: &dyn Host, id: B256, attempt: u32, end: &StreamEnd) {
        for _ in 0..END_TRIES {
            match self.try_to_end_stream(host, id, attempt, end).await {
                Ok(true) => return,
                Ok(false) => {}
                Err(error) => return drop(store_problem(host, error)),
            }
        }
    }

    /// `false` after losing a race.
    async fn try_to_end_stream(
        &self,
        host: &dyn Host,
        id: B256,
        attempt: u32,
        end: &StreamEnd,
    ) -> Result<bool, StoreError> {
        let key = record::key(id);
        let known = store::load::<Record>(host, &key).await?;
        let Some(Versioned { mut record, version }) = known else { return Ok(true) };
        let (now, is_once_only) = (host.now(), record.work == Work::Spent);
        if record.tries() != attempt || !(is_once_only || record.work == Work::Running) {
            return Ok(true);
        }
        let collects_once = !record.buyer.can_be_recognised();
        match end {
            StreamEnd::Complete(Some(text)) => {
                if self.redelivery > 0 && !collects_once {
                    results::save(host, id, record.runs, text, now + self.redelivery).await;
                }
                record.deliver(Work::Done, now);
            }
            StreamEnd::Failed => leave_to_collect(&mut record),
            _ if is_once_only => return Ok(true),
            StreamEnd::BuyerLeft if collects_once && self.redelivery > 0 => {
                leave_to_collect(&mut record);
            }
            _ => record.deliver(Work::Done, now),
        }
        // A copy that has just taken over a lapsed lease must not write over this.
        record.attempt = record.attempt.saturating_add(1);
        store::save(host, &key, version, &record, record.keep_until(now, self.redelivery)).await
    }
}
