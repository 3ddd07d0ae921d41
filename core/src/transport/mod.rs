//! Carries a gate's answers over each protocol. No transport knows a rail.

pub mod a2a;
pub mod bare;
pub mod http;
pub mod landing;
pub mod mcp;
mod mcp_likeness;
pub mod mcp_wrapper;

use crate::codes::ProblemKind;
use crate::gate::Handover;
use crate::host::{Host, Report};
use crate::json::reserved::mark;
use crate::json::to_raw;
use crate::prelude::*;
use serde::Serialize;

/// The name under which a binding supplies each request's work.
const RUN: &str = "run";

/// Calls the seller's function. Its exception goes to the operator, never to the buyer.
async fn call_seller(host: &dyn Host, context: &(impl Serialize + Sync)) -> Option<String> {
    let reply = host.call(RUN, to_raw(context), None).await;
    let report = |failure| {
        Report::thrown(ProblemKind::RunFailed.code(), "The paid function threw.", failure)
    };
    reply.map(|json| mark(&json).into()).map_err(|failure| host.report(report(failure))).ok()
}

/// The name under which a binding says whether the buyer has hung up or cancelled.
const BUYER_LEFT: &str = "buyerLeft";

/// `can_tell` says that the binding supplies that function. One that fails is taken for a yes, which
/// at worst lets a result be collected once more.
async fn handover(host: &dyn Host, can_tell: bool) -> Handover {
    if !can_tell {
        return Handover::Whole;
    }
    match host.call(BUYER_LEFT, to_raw(&()), None).await.as_deref() {
        Ok("false") => Handover::Whole,
        _ => Handover::Missed,
    }
}

/// A proxy may pass on another seller's challenge, which the buyer would answer by paying again.
const NOT_A_CHALLENGE: &str = "a result, and not a request for another payment";

/// The seller's function returned something that its transport cannot send.
fn report_bad_return(host: &dyn Host, expected: &str) {
    let message = format!("The paid function must return {expected}.");
    host.report(Report::new(ProblemKind::RunFailed.code(), message));
}
