//! Paying for an A2A task. Everything travels in the metadata of messages.

use super::{Answer, Observed};
use crate::host::Host;
use crate::json::{RawObject, canonical};
use crate::payer::challenge::Challenge;
use crate::payer::journal::Payment;
use crate::prelude::*;
use crate::wire::a2a::{
    ERROR_KEY, FAILED, PAYLOAD_KEY, RECEIPTS_KEY, REQUIRED, REQUIRED_KEY, REQUIRED_V2_KEY,
    STATUS_KEY, SUBMITTED,
};
use crate::wire::{MCP_STATUS_META_KEY, SettleOutcome};
use alloy_primitives::hex;
use serde_json::value::RawValue;

/// What a message asks for, whatever its id.
pub fn content(message: &str) -> String {
    let message = RawObject::parse(message).unwrap_or_default();
    canonical(message.get("parts").map_or("[]", RawValue::get))
}

pub fn has_payment(message: &str) -> bool {
    own_metadata(message).get(PAYLOAD_KEY).is_some()
}

pub fn challenge(reply: &Observed) -> Option<Challenge> {
    let metadata = metadata(reply)?;
    // Only v2 has the ticket, with which a result can be collected again.
    let challenge = metadata.get(REQUIRED_V2_KEY).or(metadata.get(REQUIRED_KEY))?;
    // Protobuf has only floating point, so it may have turned 2 into 2.0.
    Challenge::parse(&canonical(challenge.get()))
}

pub fn attachment(
    host: &dyn Host,
    payment: &Payment,
    message: &str,
    challenged: &Observed,
) -> RawObject {
    let metadata = own_metadata(message)
        .with(STATUS_KEY, SUBMITTED)
        .with(PAYLOAD_KEY, &serde_json::from_str::<&RawValue>(&payment.message).ok());
    let mut members = new_message(host);
    let task = task(challenged).unwrap_or_default();
    for (ours, theirs) in [("taskId", "id"), ("contextId", "contextId")] {
        if let Some(id) = task.get(theirs) {
            members.set(ours, id);
        }
    }
    members.with("metadata", &metadata)
}

pub fn new_message(host: &dyn Host) -> RawObject {
    RawObject::default().with("messageId", &hex::encode(&host.random()[..16]))
}

pub fn answer(reply: &Observed) -> Answer {
    let Some(task) = task(reply) else { return reply.unanswered() };
    let metadata = metadata(reply).unwrap_or_default();
    if let Some(status) = metadata.read(MCP_STATUS_META_KEY) {
        return Answer::from_status(&status);
    }
    match metadata.read(STATUS_KEY) {
        Some(REQUIRED | FAILED) => {
            let reason = challenge(reply).and_then(|challenge| challenge.error);
            let reason = reason.or_else(|| receipt(reply)?.error_reason);
            Answer::from_refusal(reason.or_else(|| metadata.read(ERROR_KEY)))
        }
        _ if has_failed(&task) && !receipt(reply).is_some_and(|receipt| receipt.success) => {
            Answer::Failed { is_final: false }
        }
        _ => Answer::Delivered,
    }
}

/// A JSON-RPC error, or a task that ended badly: in the words of A2A 0.3 or 1.0, or by number.
fn has_failed(task: &RawObject) -> bool {
    let status = task.read::<RawObject>("status").unwrap_or_default();
    let state = status.get("state").map_or("", RawValue::get).to_ascii_lowercase();
    let state = state.trim_matches('"').trim_start_matches("task_state_");
    task.read::<RawObject>("error").is_some()
        || matches!(state, "failed" | "canceled" | "rejected" | "4" | "5" | "7")
}

pub fn receipt(reply: &Observed) -> Option<SettleOutcome> {
    metadata(reply)?.read::<Vec<SettleOutcome>>(RECEIPTS_KEY)?.pop()
}

/// A task, by itself or in the wrappers that JSON-RPC and A2A 1.0 put around it.
fn task(reply: &Observed) -> Option<RawObject> {
    let unwrap = |outer: RawObject, key| outer.read(key).unwrap_or(outer);
    Some(["result", "task"].into_iter().fold(reply.result()?, unwrap))
}

fn metadata(reply: &Observed) -> Option<RawObject> {
    task(reply)?.read::<RawObject>("status")?.read::<RawObject>("message")?.read("metadata")
}

fn own_metadata(message: &str) -> RawObject {
    RawObject::parse(message).and_then(|message| message.read("metadata")).unwrap_or_default()
}
