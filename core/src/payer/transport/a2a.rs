//! Paying for an A2A task. Everything travels in the metadata of messages.

use super::{SellerAnswer, SellerReply, TransportRequest};
use crate::common::*;
use crate::json::canonical;
use crate::payer::Challenge;
use crate::payer::challenge::PaymentDialect;
use crate::wire::{MCP_STATUS_META_KEY, SettleOutcome, a2a};

#[apply(from_binding!)]
pub(in crate::payer) struct SentMessage {
    /// JSON text.
    message: String,
}

impl SentMessage {
    fn metadata(&self) -> RawObject {
        RawObject::parse(&self.message).and_then(|it| it.read("metadata")).unwrap_or_default()
    }
}

impl TransportRequest for SentMessage {
    fn identity(&self) -> Option<B256> {
        let message = RawObject::parse(&self.message).unwrap_or_default();
        let parts = canonical(message.get("parts").map_or("[]", RawValue::get));
        Some(hash_parts(&[b"a2a", parts.as_bytes()]))
    }

    fn label(&self) -> String {
        "message".into()
    }

    fn has_payment(&self) -> bool {
        self.metadata().get(a2a::PAYLOAD_KEY).is_some()
    }

    fn attachment(
        &self,
        host: &dyn Host,
        (message, _): (&str, PaymentDialect),
        to: &SellerReply,
    ) -> RawObject {
        let payload = serde_json::from_str::<&RawValue>(message).ok();
        let metadata = self.metadata().with(a2a::STATUS_KEY, a2a::SUBMITTED);
        let (mut members, task) = (new_message(host), task(to).unwrap_or_default());
        for (ours, theirs) in [("taskId", "id"), ("contextId", "contextId")] {
            if let Some(id) = task.get(theirs) {
                members.set(ours, id);
            }
        }
        members.with("metadata", &metadata.with(a2a::PAYLOAD_KEY, &payload))
    }

    fn answer(&self, reply: &SellerReply) -> SellerAnswer {
        let Some(task) = task(reply) else { return reply.unanswered() };
        let metadata = metadata(reply).unwrap_or_default();
        if let Some(status) = metadata.read(MCP_STATUS_META_KEY) {
            return SellerAnswer::from_status(&status);
        }
        match metadata.read(a2a::STATUS_KEY) {
            Some(a2a::REQUIRED | a2a::FAILED) => {
                let reason = challenge(reply).and_then(|challenge| challenge.error);
                let reason = reason.or_else(|| receipt(reply)?.error_reason);
                SellerAnswer::from_refusal(reason.or_else(|| metadata.read(a2a::ERROR_KEY)))
            }
            _ if has_failed(&task) && !receipt(reply).is_some_and(|receipt| receipt.success) => {
                SellerAnswer::Failed { is_final: false }
            }
            _ => SellerAnswer::Delivered,
        }
    }

    /// A task that has ended takes no more messages.
    fn reopening(&self, host: &dyn Host) -> Option<RawObject> {
        Some(new_message(host))
    }
}

pub(super) fn challenge(reply: &SellerReply) -> Option<Challenge> {
    let metadata = metadata(reply)?;
    // Only v2 has the ticket, with which a result can be collected again.
    let challenge = metadata.get(a2a::REQUIRED_V2_KEY).or(metadata.get(a2a::REQUIRED_KEY))?;
    // Protobuf has only floating point, so it may have turned 2 into 2.0.
    Challenge::parse(&canonical(challenge.get()))
}

fn new_message(host: &dyn Host) -> RawObject {
    RawObject::default().with("messageId", &random_id(host))
}

/// A JSON-RPC error, or a task that ended badly: in the words of A2A 0.3 or 1.0, or by number.
fn has_failed(task: &RawObject) -> bool {
    let status = task.read::<RawObject>("status").unwrap_or_default();
    let state = status.get("state").map_or("", RawValue::get).to_ascii_lowercase();
    let state = state.trim_matches('"').trim_start_matches("task_state_");
    task.read::<RawObject>("error").is_some()
        || matches!(state, "failed" | "canceled" | "rejected" | "4" | "5" | "7")
}

pub(super) fn receipt(reply: &SellerReply) -> Option<SettleOutcome> {
    metadata(reply)?.read::<Vec<SettleOutcome>>(a2a::RECEIPTS_KEY)?.pop()
}

/// A task, by itself or in the wrappers that JSON-RPC and A2A 1.0 put around it.
fn task(reply: &SellerReply) -> Option<RawObject> {
    let unwrap = |outer: RawObject, key| outer.read(key).unwrap_or(outer);
    Some(["result", "task"].into_iter().fold(reply.result()?, unwrap))
}

fn metadata(reply: &SellerReply) -> Option<RawObject> {
    task(reply)?.read::<RawObject>("status")?.read::<RawObject>("message")?.read("metadata")
}
