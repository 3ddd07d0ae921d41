//! What a facilitator said when it did not succeed, in any of the shapes that facilitators use.

use super::verdict::fault;
use crate::common::*;
use crate::wire::{Meaning, code_in};

/// No word of a message is this long, and every signature, key and ticket is.
const SECRET_LENGTH: usize = 24;

/// Coinbase gives `invalid_payload` with these words even to the request that sent the transfer.
const SENT_ALREADY: [&str; 3] = ["already submitted", "already on-chain", "already known"];

/// Words by which a function of the user's passes on an exception, and not a decision.
const UNSURE: [&str; 7] =
    ["pending", "timeout", "timed", "unexpected", "internal", "unknown", "socket"];

pub(super) struct ErrorReply {
    status: u16,
    /// Empty if none was given.
    reason: String,
    message: String,
}

impl ErrorReply {
    pub fn read(status: u16, body: &RawObject) -> Self {
        let first = |keys: &[&str]| {
            keys.iter().find_map(|key| body.read::<String>(key).filter(|text| !text.is_empty()))
        };
        // `error` is free text in most servers, so it is a reason only if it is a known one.
        let error = first(&["error"]);
        let reason = first(&["errorReason", "invalidReason", "errorType"])
            .or_else(|| error.clone().filter(|error| Meaning::of(error).is_some()));
        let message = first(&[
            "errorMessage",
            "invalidMessage",
            "errorReasonDetails",
            "invalidReasonDetails",
        ]);
        let message = message.or(error.filter(|error| Some(error) != reason.as_ref()));
        Self { status, reason: reason.unwrap_or_default(), message: message.unwrap_or_default() }
    }

    /// The table's meaning of the reason, unless the message shows that it does not hold.
    pub fn meaning(&self) -> Option<Meaning> {
        Some(match Meaning::of(&self.reason)? {
            Meaning::Short => Meaning::Short,
            _ if self.says(&SENT_ALREADY) => Meaning::Doubt,
            Meaning::Seller if self.quotes_revert() => Meaning::Doubt,
            Meaning::Unexplained if self.says(&["alreadyprocessed"]) => Meaning::Spent,
            // The official facilitator takes its own empty wallet for the payer's.
            Meaning::Buyer(Reason::InsufficientFunds) if self.says(&["funds for gas"]) => {
                Meaning::Facilitator
            }
            meaning => meaning,
        })
    }

    /// The reason's code, if it has the form of one and so is safe to show.
    pub fn code(&self) -> Option<&str> {
        let code = code_in(&self.reason);
        let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
        let is_code = (1..=100).contains(&code.len())
            && code.bytes().all(is_plain)
            && code.split('_').all(|word| word.len() < SECRET_LENGTH);
        is_code.then_some(code)
    }

    pub fn is_revert(&self) -> bool {
        self.reason.ends_with("transaction_failed")
    }

    pub fn quotes_revert(&self) -> bool {
        self.says(&["execution reverted", "unable to estimate gas"]) && !self.says(&SENT_ALREADY)
    }

    pub fn sounds_unsure(&self) -> bool {
        let reason = self.reason.to_lowercase();
        UNSURE.iter().any(|word| reason.contains(word))
    }

    /// Something in front of the facilitator's code refused the request. A bare 400 is not among
    /// these, since some facilitators give it for any exception.
    pub fn is_turned_away(&self) -> bool {
        self.reason.is_empty()
            && matches!(self.status, 301 | 307 | 308 | 401..=405 | 413..=415 | 429)
    }

    /// For the buyer's eyes too.
    pub fn summary(&self) -> String {
        match self.code() {
            Some(code) => format!("The facilitator answered {code}."),
            None => format!("The facilitator answered HTTP {} with no known reason.", self.status),
        }
    }

    pub fn report(&self) -> Report {
        let beyond_code = self.code().and_then(|code| self.reason.split_once(code));
        let rest = beyond_code.map_or(&*self.reason, |(_, rest)| rest.trim_start_matches(':'));
        let detail = without_secrets(&format!("{rest} {}", self.message));
        fault(format!("{} {detail}", self.summary()).trim_end())
    }

    fn says(&self, phrases: &[&str]) -> bool {
        let said = format!("{} {}", self.reason, self.message).to_lowercase();
        phrases.iter().any(|phrase| said.contains(phrase))
    }
}

/// Facilitators pass on their libraries' errors, which quote calldata and URLs.
fn without_secrets(message: &str) -> String {
    let is_safe = |word: &&str| word.len() < SECRET_LENGTH && !word.contains("://");
    let words = message.split_whitespace().take(40);
    words.map(|word| Some(word).filter(is_safe).unwrap_or("…")).collect::<Vec<_>>().join(" ")
}
