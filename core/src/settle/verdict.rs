//! Reads a facilitator's replies, and decides how far each can be believed.
//!
//! "No money moved" is believed only for a reason that is known to come before a broadcast.

use super::error_reply::ErrorReply;
use crate::amount::parse_units;
use crate::chain::presets::caip2;
use crate::common::*;
use crate::wire::{Meaning, SettleOutcome, VerifyResponse};

/// A facilitator's status and body. The user's own facilitator always has status 200.
pub(super) type RawReply = Result<(u16, String), Failure>;

/// What kind of facilitator gave a reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Responder {
    Service,
    /// It has promised to say `success: false` only if no money moved.
    OwnFunction,
}

/// What a facilitator's answer to `/settle` comes to.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    Settled(String),
    Unsettled(Unsettled),
    /// A transaction is said to have succeeded, and to have brought less than the price.
    Short(Option<String>, Report),
    Unknown(Doubt),
}

/// Money may have moved.
#[derive(Debug, Default, PartialEq)]
pub struct Doubt {
    pub transaction: Option<String>,
    /// The transfer is said to revert, as it does both from an empty wallet and once it is made.
    pub reverts: bool,
    pub report: Option<Report>,
}

/// The request moved no money.
#[derive(Debug, Clone, PartialEq)]
pub struct Unsettled {
    pub error: PaymentError,
    pub spent: Spent,
    /// Present when the fault may be the operator's to mend.
    pub report: Option<Report>,
}

impl Unsettled {
    pub(super) fn reported(self, host: &dyn Host) -> PaymentError {
        self.report.into_iter().for_each(|report| host.report(report));
        self.error
    }
}

/// Whether something other than this request has spent the payment.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spent {
    No,
    /// The refusal is one that a spent payment would get too.
    Perhaps,
    Yes,
}

pub(super) fn read_settlement(reply: RawReply, terms: &Terms, responder: Responder) -> Verdict {
    let unknown = |report| Verdict::Unknown(Doubt { report: Some(report), ..Doubt::default() });
    let (status, body) = match reply {
        Ok(reply) => reply,
        Err(failure) if failure.kind == FailureKind::Unsent => {
            return Verdict::Unsettled(unanswered(failure));
        }
        Err(failure) => return unknown(no_answer(failure)),
    };
    if let Some(outcome) = object_in::<SettleOutcome>(&body).filter(|outcome| outcome.success) {
        return match outcome.transaction.clone().filter(|hash| is_transaction_id(hash)) {
            Some(transaction) if matches_terms(&outcome, terms) => Verdict::Settled(transaction),
            _ => unknown(fault(
                "The facilitator reported a success that does not match the payment.",
            )),
        };
    }
    let members = RawObject::parse(&body).unwrap_or_default();
    let success = members.read::<bool>("success");
    let said = ErrorReply::read(status, &members);
    // Anything in its place counts, since we may not know this chain's form of id.
    let named = members.get("transaction").map(|raw| raw.get());
    let names_transaction = named.is_some_and(|raw| !is_blank_transaction(raw));
    let transaction = members.read::<String>("transaction");
    let transaction = transaction.filter(|hash| names_transaction && is_transaction_id(hash));

    let is_promised = responder == Responder::OwnFunction && success == Some(false);
    let meaning = match said.meaning() {
        _ if success == Some(true) => None,
        // The official facilitators name the transaction when it reverted, and not when sending failed.
        Some(Meaning::Doubt) if is_promised && names_transaction && said.is_revert() => {
            Some(Meaning::Facilitator)
        }
        None if is_promised && !said.sounds_unsure() => {
            Some(Meaning::Buyer(Reason::SettlementRefused))
        }
        None if success.is_none() && said.is_turned_away() => Some(Meaning::Seller),
        known => known,
    };
    match meaning {
        Some(Meaning::Short) => Verdict::Short(transaction, said.report()),
        Some(meaning) if meaning != Meaning::Doubt && (is_promised || !names_transaction) => {
            let unsettled = unsettled(&said, meaning);
            let at_least = if names_transaction { Spent::Perhaps } else { Spent::No };
            Verdict::Unsettled(Unsettled { spent: unsettled.spent.max(at_least), ..unsettled })
        }
        _ => Verdict::Unknown(Doubt {
            reverts: !names_transaction && said.quotes_revert(),
            // A wait for a block is nobody's fault, and `onPending` hears of it.
            report: (said.code() != Some(ProblemKind::Pending.code())).then(|| said.report()),
            transaction,
        }),
    }
}

/// Verifying moves no money, so the only question is whose fault a refusal is.
#[allow(clippy::result_large_err, reason = "It is made once for a request to a facilitator.")]
pub(super) fn read_verification(reply: RawReply, responder: Responder) -> Result<(), Unsettled> {
    let (status, body) = reply.map_err(unanswered)?;
    let verdict = object_in::<VerifyResponse>(&body);
    if verdict.as_ref().is_some_and(|verdict| verdict.is_valid) {
        return Ok(());
    }
    let said = ErrorReply::read(status, &RawObject::parse(&body).unwrap_or_default());
    let meaning = match said.meaning() {
        Some(Meaning::Doubt) if said.quotes_revert() => Meaning::Unexplained,
        Some(Meaning::Doubt | Meaning::Short) => Meaning::Facilitator,
        Some(meaning) => meaning,
        None if verdict.is_none() || status >= 500 => Meaning::Facilitator,
        None if responder == Responder::OwnFunction => Meaning::Buyer(Reason::SettlementRefused),
        None => Meaning::Unexplained,
    };
    Err(unsettled(&said, meaning))
}

/// serde would also take a list, such as `[true, "0x1"]`, for the members in their order.
fn object_in<T: DeserializeOwned>(body: &str) -> Option<T> {
    body.trim_start().starts_with('{').then(|| serde_json::from_str(body).ok())?
}

fn matches_terms(outcome: &SettleOutcome, terms: &Terms) -> bool {
    let given = |field: &Option<String>| field.clone().filter(|text| !text.is_empty());
    given(&outcome.network).is_none_or(|network| caip2(&network) == terms.network)
        && given(&outcome.amount).is_none_or(|amount| parse_units(&amount) == Some(terms.amount))
}

fn unsettled(said: &ErrorReply, meaning: Meaning) -> Unsettled {
    // The buyer sees the facilitator's own code, with our words for it.
    let refusal = |cause: Reason| {
        let code = said.code().unwrap_or(cause.code()).into();
        PaymentError::Refused(Refusal { code, ..cause.into() })
    };
    let (error, spent, is_reported) = match meaning {
        Meaning::Spent => (Reason::AlreadyUsed.into(), Spent::Yes, false),
        Meaning::Buyer(Reason::SignatureInvalid) => {
            (Reason::SignatureInvalid.into(), Spent::No, false)
        }
        Meaning::Buyer(cause) => (refusal(cause), Spent::No, false),
        Meaning::Unexplained => (refusal(Reason::SettlementRefused), Spent::Perhaps, true),
        Meaning::Seller | Meaning::Facilitator | Meaning::Short | Meaning::Doubt => {
            let mut problem = Problem::from(ProblemKind::SettlementFailed);
            problem.message = format!("{} {}", said.summary(), problem.message);
            (problem.into(), Spent::No, true)
        }
    };
    Unsettled { error, spent, report: is_reported.then(|| said.report()) }
}

fn unanswered(failure: Failure) -> Unsettled {
    let error = ProblemKind::SettlementFailed.into();
    Unsettled { error, spent: Spent::No, report: Some(no_answer(failure)) }
}

pub(super) fn no_answer(failure: Failure) -> Report {
    fault(match failure.kind {
        FailureKind::Timeout => "The facilitator did not answer in time.",
        FailureKind::TooLarge => "The facilitator's answer was over the limit of 4 MiB.",
        _ => "The request to the facilitator failed.",
    })
    .caused_by(failure)
}

pub(super) fn fault(message: &str) -> Report {
    Report::new("facilitator_error", message)
}

/// Takes JSON text. Some facilitators write a hash of zeros for "none".
fn is_blank_transaction(raw: &str) -> bool {
    raw == "null" || raw.bytes().all(|byte| matches!(byte, b'"' | b'0' | b'x'))
}

pub(super) fn is_transaction_id(text: &str) -> bool {
    (1..=256).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic())
}

#[cfg(test)]
mod tests;
