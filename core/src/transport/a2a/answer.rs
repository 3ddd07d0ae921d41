//! A gate's answer, as the state and metadata of a task.

use super::conversation::{Conversation, OPEN_PAYMENT_KEY};
use super::dialect::Dialect;
use super::task;
use crate::common::*;
use crate::protocol::x402::Answer;
use crate::wire::a2a::{self, ERROR_KEY, RECEIPTS_KEY, STATUS_KEY};
use crate::wire::{MCP_STATUS_META_KEY, Meaning, SettleOutcome};

/// Answers a task that has a payment under way. A challenge or a second payment would charge twice.
pub(super) fn keep_open(
    host: &dyn Host,
    conversation: &Conversation,
    mut last: RawObject,
) -> RawObject {
    if last.get(MCP_STATUS_META_KEY).is_none() {
        last.set(MCP_STATUS_META_KEY, &Problem::from(ProblemKind::InProgress).status());
    }
    let text = "This task has a payment under way. Do not pay again: send the same payment.";
    conversation.task(host, task::INPUT_REQUIRED, text, &last)
}

pub(super) fn reply(
    host: &dyn Host,
    conversation: &Conversation,
    dialect: Dialect,
    answer: Answer,
    network: Option<String>,
    digest: Option<String>,
) -> RawObject {
    let (receipt, problem) = match answer {
        Answer::Challenge(challenge) => {
            let metadata = dialect.ask(status(a2a::REQUIRED), &challenge);
            let text = challenge.error.as_deref().unwrap_or("Payment is required.");
            return conversation.task(host, task::INPUT_REQUIRED, text, &metadata);
        }
        Answer::Invalid { refusal, challenge } => {
            let metadata = dialect.ask(failure(&refusal.code, network), &challenge);
            return conversation.task(host, task::INPUT_REQUIRED, refusal.detail, &metadata);
        }
        Answer::Served { receipt, output } => match conversation.artifacts(&output) {
            Some(artifacts) => {
                let task = conversation.task(host, task::COMPLETED, "Paid.", &paid(&receipt));
                return task.with("artifacts", &artifacts);
            }
            None => (Some(receipt), Problem::from(ProblemKind::StoreUnreadable)),
        },
        Answer::Uncharged { output, .. } => {
            let task = conversation.task(host, task::COMPLETED, "Done.", &RawObject::default());
            return task.with("artifacts", &conversation.artifacts(&output).unwrap_or_default());
        }
        Answer::Unserved { receipt, problem, .. } => (receipt, problem),
        Answer::Problem(problem) => (None, problem),
    };
    // A failed task takes no more messages, so it stays open while its payment may yet be served.
    let is_open =
        problem.retry_after_seconds.is_some() && problem.kind != ProblemKind::SettlementFailed;
    let metadata = match (&receipt, &network) {
        (Some(receipt), _) => paid(receipt),
        (None, Some(_)) if is_open => status(a2a::SUBMITTED),
        (None, _) => failure(problem.kind.code(), network),
    };
    let metadata = metadata.with_some(OPEN_PAYMENT_KEY, digest.filter(|_| is_open));
    let metadata = metadata.with(MCP_STATUS_META_KEY, &problem.status());
    let state = match problem.kind {
        ProblemKind::ChannelRefunded => task::COMPLETED,
        _ if is_open => task::INPUT_REQUIRED,
        _ => task::FAILED,
    };
    conversation.task(host, state, &problem.message, &metadata)
}

pub(super) fn status(status: &str) -> RawObject {
    RawObject::default().with(STATUS_KEY, status)
}

fn paid(receipt: &Receipt) -> RawObject {
    status(a2a::COMPLETED).with(RECEIPTS_KEY, &[receipt.outcome()])
}

fn failure(code: &str, network: Option<String>) -> RawObject {
    let receipt = SettleOutcome {
        transaction: Some(String::new()),
        network,
        error_reason: Some(code.into()),
        ..SettleOutcome::default()
    };
    status(a2a::FAILED).with(ERROR_KEY, error_code(code)).with(RECEIPTS_KEY, &[receipt])
}

/// The extension's code for one of ours or a facilitator's, which spell a reason in several ways.
fn error_code(reason: &str) -> &'static str {
    if Meaning::of(reason) == Some(Meaning::Buyer(Reason::InsufficientFunds)) {
        return "INSUFFICIENT_FUNDS";
    }
    const CODES: [(&[&str], &str); 5] = [
        (&["already_used", "canceled"], "DUPLICATE_NONCE"),
        (&["expired", "not_yet_valid", "valid_before", "valid_after"], "EXPIRED_PAYMENT"),
        (&["signature"], "INVALID_SIGNATURE"),
        (&["network"], "NETWORK_MISMATCH"),
        (&["amount", "value_mismatch"], "INVALID_AMOUNT"),
    ];
    let found = CODES.iter().find(|(words, _)| words.iter().any(|word| reason.contains(word)));
    found.map_or("SETTLEMENT_FAILED", |(_, code)| code)
}
