//! What the core sees of a seller's reply, and what a reply to a payment can mean.

use super::{http, mcp};
use crate::codes::Status;
use crate::common::*;
use crate::json::reserved::mark;
use crate::payer::errors::quoted;
use crate::wire::Meaning;
use crate::wire::mcp::is_error;

/// What a binding knows of a reply before it reads the content, which can be large or endless.
#[apply(from_binding!)]
pub enum ReplyHead {
    /// Of a response.
    Http(http::UnreadResponse),
    /// Whether a tool result is an error.
    ToolError(bool),
}

/// How much of a reply's content a binding must read before it reports the reply.
#[apply(to_binding!)]
pub struct Excerpt {
    /// Bytes of a body, or characters of a tool result's first text. A failure to read them is
    /// reported as the request's own.
    pub(super) max_length: usize,
    /// Whether to report the body's text, or the tool result's `structuredContent`.
    pub(super) with_details: bool,
}

impl ReplyHead {
    /// What the payer needs of this reply.
    pub fn excerpt(&self) -> Excerpt {
        match self {
            Self::Http(head) => head.excerpt(),
            Self::ToolError(is_error) => mcp::excerpt(*is_error),
        }
    }
}

/// A reply, as a binding saw it. With nothing in it, none came.
#[derive(Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct SellerReply {
    /// JSON text of a tool result, an A2A task, or anything that a user asks about.
    pub(super) result: Option<String>,
    /// JSON text of the `code` and `data` of what the client threw.
    error: Option<String>,
    pub(super) status: Option<u16>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) body: Option<String>,
}

impl From<HttpResponse> for SellerReply {
    fn from(HttpResponse { status, headers, body }: HttpResponse) -> Self {
        Self { status: Some(status), headers, body: Some(body), ..Self::default() }
    }
}

impl SellerReply {
    pub(in crate::payer) fn is_response(&self) -> bool {
        self.status.is_some()
    }

    /// A few words for an answer. `None` for a redirect, and for what the client threw.
    pub(in crate::payer) fn summary(&self) -> Option<String> {
        if let Some(status) = self.status {
            return (!(300..400).contains(&status)).then(|| format!("HTTP {status}"));
        }
        Some(match Some(self.result()?).filter(is_error).as_ref().and_then(mcp::first_text) {
            Some(text) => format!("the error \"{}\"", quoted(&text)),
            None => "a result".into(),
        })
    }

    pub(super) fn result(&self) -> Option<RawObject> {
        RawObject::parse(&mark(self.result.as_deref()?))
    }

    pub(super) fn error(&self) -> Option<RawObject> {
        RawObject::parse(self.error.as_deref()?)
    }

    /// A JSON-RPC error that says the request itself is wrong is an answer. Clients report
    /// timeouts and dropped connections with other codes.
    pub(super) fn unanswered(&self) -> SellerAnswer {
        match self.error().and_then(|error| error.read::<i64>("code")) {
            Some(-32602..=-32600 | -32700 | -32042) => SellerAnswer::Failed { is_final: false },
            _ => SellerAnswer::Again { reason: "no reply".into(), after_seconds: None },
        }
    }
}

/// What the reply to a payment means.
pub(in crate::payer) enum SellerAnswer {
    Delivered,
    /// The caller's to handle: the tool's own error, say. Unless it is final, the payment is good
    /// for another try.
    Failed {
        is_final: bool,
    },
    /// As `Failed`, and a Farebox seller has itself said that it charged no voucher for it.
    Unsold {
        is_final: bool,
    },
    /// Nothing is known, or the seller asks for the same payment again.
    Again {
        reason: String,
        after_seconds: Option<u64>,
    },
    Refused(String),
}

impl SellerAnswer {
    /// Another call has the channel, so this one was neither run nor charged.
    pub fn is_busy(&self) -> bool {
        matches!(self, Self::Again { reason, .. } if reason.starts_with(Reason::ChannelBusy.code()))
    }

    /// The deposit is less than the seller, or its facilitator, will take.
    pub fn wants_larger_deposit(&self) -> bool {
        matches!(self, Self::Refused(reason) if reason.contains("deposit_below_min_deposit"))
    }

    /// Reads a Farebox seller's word on a payment that it neither served nor refused.
    pub(super) fn from_status(status: &Status) -> Self {
        Self::from_problem(&status.code, status.retryable, status.retry_after_seconds)
    }

    /// As [`SellerAnswer::from_status`], where only the code can be seen.
    pub(super) fn from_code(code: &str) -> Self {
        let known = ProblemKind::from_code(code).map(Problem::from);
        Self::from_problem(code, known.is_none_or(|it| it.retry_after_seconds.is_some()), Some(2))
    }

    fn from_problem(code: &str, retryable: bool, after_seconds: Option<u32>) -> Self {
        // Whether a failed run is worth repeating is for the caller to say.
        let callers = [ProblemKind::RunFailed, ProblemKind::SettlementFailed];
        if callers.map(ProblemKind::code).contains(&code) {
            return Self::Unsold { is_final: !retryable };
        } else if !retryable {
            return Self::Failed { is_final: true };
        }
        Self::Again { reason: code.into(), after_seconds: after_seconds.map(u64::from) }
    }

    /// Other sellers word "not yet", and their facilitator's doubts, as a refusal.
    pub(super) fn from_refusal(reason: Option<String>) -> Self {
        // These are a proof seller's own. No facilitator gives them.
        const UNMINED: [&str; 2] = ["tx_not_found", "insufficient_confirmations"];
        let reason = reason.unwrap_or_else(|| "it gave no reason".into());
        let is_wait = Meaning::within(&reason) == Some(Meaning::Doubt)
            || reason.starts_with(Reason::ChannelBusy.code())
            || UNMINED.iter().any(|code| reason.contains(code));
        if is_wait { Self::Again { reason, after_seconds: Some(2) } } else { Self::Refused(reason) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_code_is_final_if_the_same_payment_cannot_help() {
        for code in
            ["result_lost", "upto_settle_exceeds_max", "request_too_large", "request_unreadable"]
        {
            let answer = SellerAnswer::from_code(code);
            assert!(matches!(answer, SellerAnswer::Failed { is_final: true }), "{code}");
        }
        for code in ["settlement_pending", "of_a_later_release"] {
            assert!(matches!(SellerAnswer::from_code(code), SellerAnswer::Again { .. }), "{code}");
        }
    }
}
