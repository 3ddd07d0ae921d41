//! What a buyer's message means, given the task that it continues.

use crate::common::*;
use crate::json::canonical;
use crate::wire::a2a::{PAYLOAD_KEY, REJECTED, STATUS_KEY, SUBMITTED};
use crate::wire::{MAX_PAYMENT_BYTES, Unreadable, X402Payment};

/// In the status of a task that has a payment under way: that payment's [`digest`].
pub(super) const OPEN_PAYMENT_KEY: &str = "farebox/payment";

pub(super) struct Conversation {
    pub task_id: String,
    pub context_id: String,
    /// The buyer speaks A2A 1.0, where names are protobuf's, and not 0.3.
    pub is_a2a_1: bool,
    /// It ends with the buyer's new message.
    history: Vec<RawObject>,
    message: RawObject,
    /// The metadata of the task's last status.
    last_status: RawObject,
}

impl Conversation {
    /// Anything unreadable counts as an empty message, which gets a challenge.
    pub fn read(host: &dyn Host, message: Option<&str>, task: Option<&str>) -> Self {
        let [message, task] =
            [message, task].map(|it| it.and_then(RawObject::parse).unwrap_or_default());
        let mut history: Vec<RawObject> = task.read("history").unwrap_or_default();
        // An SDK adds the message to the task before it hands both over.
        let id = |message: &RawObject| text(message, "messageId");
        if id(&message).is_none() || history.last().and_then(id) != id(&message) {
            history.push(message.clone());
        }
        let status = task.read::<RawObject>("status").and_then(|status| status.read("message"));
        Self {
            task_id: text(&task, "id")
                .or(text(&message, "taskId"))
                .unwrap_or_else(|| random_id(host)),
            context_id: text(&task, "contextId")
                .or(text(&message, "contextId"))
                .unwrap_or_else(|| random_id(host)),
            is_a2a_1: message.get("role").is_some_and(|role| role.get() != "\"user\""),
            last_status: metadata(&status.unwrap_or_default()),
            history,
            message,
        }
    }

    pub fn payment(&self) -> Result<X402Payment, Unreadable> {
        let metadata = metadata(&self.message);
        let text = metadata.get(PAYLOAD_KEY).ok_or(None)?.get();
        match X402Payment::from_json(text) {
            // Protobuf has only floating point, so it may have turned 2 into 2.0.
            Err(Some(Reason::NoVersion)) if text.len() <= MAX_PAYMENT_BYTES => {
                X402Payment::from_json(&canonical(text))
            }
            read => read,
        }
    }

    pub fn is_declined(&self) -> bool {
        status(&self.message).as_deref() == Some(REJECTED)
    }

    /// The last status, if the task has a payment under way and this message does not repeat it.
    pub fn other_open_payment(&self, digest: Option<&str>) -> Option<&RawObject> {
        let open = self.last_status.read::<String>(OPEN_PAYMENT_KEY)?;
        (digest != Some(open.as_str()) || self.is_declined()).then_some(&self.last_status)
    }

    /// What is being bought: the buyer's last message before the first payment, or else the one
    /// that carried that payment.
    pub fn request(&self) -> RawObject {
        let is_buyers = |message: &&RawObject| {
            !matches!(text(message, "role").as_deref(), Some("agent" | "ROLE_AGENT"))
        };
        let sent: Vec<_> = self.history.iter().filter(is_buyers).collect();
        let first_payment = sent.iter().position(|message| is_payment(message));
        let at = first_payment.unwrap_or(sent.len()).saturating_sub(1);
        without_payment(sent.get(at).unwrap_or(&&self.message))
    }

    pub fn history(&self) -> Vec<RawObject> {
        self.history.iter().filter(|message| !message.is_empty()).map(without_payment).collect()
    }
}

/// Tells one payment from another, and is of no use for collecting.
pub(super) fn digest(payment: &X402Payment) -> String {
    let (payload, ticket) =
        (canonical(payment.payload.get()), payment.ticket().unwrap_or_default());
    hex::encode(hash_parts(&[b"a2a payment", payload.as_bytes(), ticket.as_bytes()]))
}

/// Keeps the payment out of a task, which is stored and shown: whoever holds it can collect.
fn without_payment(message: &RawObject) -> RawObject {
    if !is_payment(message) {
        return message.clone();
    }
    let metadata = metadata(message).without(PAYLOAD_KEY).with(STATUS_KEY, SUBMITTED);
    message.clone().with("metadata", &metadata)
}

fn is_payment(message: &RawObject) -> bool {
    metadata(message).get(PAYLOAD_KEY).is_some() || status(message).as_deref() == Some(SUBMITTED)
}

fn metadata(message: &RawObject) -> RawObject {
    message.read("metadata").unwrap_or_default()
}

fn status(message: &RawObject) -> Option<String> {
    metadata(message).read(STATUS_KEY)
}

/// Protobuf writes an absent string as an empty one.
fn text(object: &RawObject, key: &str) -> Option<String> {
    object.read::<String>(key).filter(|text| !text.is_empty())
}

/// The JSON text of `{ parts }`: all of a request that its price and its payment depend on.
pub(super) fn arguments(request: &RawObject) -> String {
    let parts = request.get("parts").map_or("[]", |parts| parts.get());
    format!(r#"{{"parts":{parts}}}"#)
}
