//! Carries a gate's answers over each protocol. No transport knows a rail.

#[cfg(feature = "a2a")]
pub(crate) mod a2a;
pub(crate) mod bare;
mod circumstances;
#[cfg(feature = "http")]
pub(crate) mod http;
#[cfg(feature = "http")]
pub(crate) mod landing;
#[cfg(feature = "mcp")]
pub mod mcp;
mod site;

pub(crate) use site::is_host;

use crate::common::*;
use crate::gate::Handover;
use crate::json::reserved::mark;
use crate::wire::{HEADER_SIGNATURE, HEADER_SIGNATURE_V1, X402Payment};

/// A proxy may pass on another seller's challenge, which the buyer would answer by paying again.
const NOT_A_CHALLENGE: &str = "a result, and not a request for another payment";

/// Calls a function that runs the seller's code. Its exception goes to the operator, never to the
/// buyer.
async fn call_seller(host: &dyn Host, name: &str, argument: Box<RawValue>) -> Option<String> {
    let report = |failure| {
        Report::thrown(ProblemKind::RunFailed.code(), "The paid function threw.", failure)
    };
    let reply = host.call(name, argument, None).await;
    reply.map(|json| mark(&json).into()).map_err(|failure| host.report(report(failure))).ok()
}

/// The seller's function returned something that its transport cannot send.
fn report_bad_return(host: &dyn Host, expected: &str) {
    let message = format!("The paid function must return {expected}.");
    host.report(Report::new(ProblemKind::RunFailed.code(), message));
}

/// A payment without a ticket or an identifier can be rebuilt by anyone who reads the chain.
fn has_secret(payment: &X402Payment) -> bool {
    payment.ticket().is_some() || payment.identifier().is_some()
}

/// Asks whether the buyer has hung up or cancelled, if the binding `can_tell`. A failure is taken
/// for a yes, which at worst lets a result be collected once more.
async fn handover(host: &dyn Host, can_tell: bool) -> Handover {
    match !can_tell || host.call("buyerLeft", to_raw(&()), None).await.as_deref() == Ok("false") {
        true => Handover::Whole,
        false => Handover::Missed,
    }
}

pub(crate) fn payment_header(headers: &Headers) -> Option<&str> {
    header(headers, HEADER_SIGNATURE).or(header(headers, HEADER_SIGNATURE_V1))
}

/// The first value that is not blank.
fn header<'a>(headers: &'a Headers, name: &str) -> Option<&'a str> {
    let named = headers.iter().filter(|(key, _)| key.eq_ignore_ascii_case(name));
    named.map(|(_, value)| value.trim()).find(|value| !value.is_empty())
}
