//! Where challenges, payments and receipts sit in each protocol, in every dialect that we know.

mod a2a;
mod http;
mod mcp;

use super::challenge::Challenge;
use super::errors::quoted;
use super::journal::Payment;
use super::policy::host_of;
use crate::codes::{ProblemKind, Status};
use crate::hash::hash_parts;
use crate::host::Host;
use crate::json::reserved::mark;
use crate::json::{RawObject, canonical};
use crate::prelude::*;
use crate::wire::{Meaning, SettleOutcome, slash_twin};
use alloy_primitives::B256;
use serde::{Deserialize, Serialize};

/// What identifies a request. `arguments` and `message` are JSON text.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Request {
    Mcp { name: String, arguments: Option<String>, meta_keys: Vec<String> },
    Http { method: String, body_hash: String, header_names: Vec<String> },
    A2a { message: String },
}

/// A reply, as a binding saw it. With nothing in it, none came.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Observed {
    /// JSON text of a tool result, an A2A task, or anything that a user asks about.
    result: Option<String>,
    /// JSON text of the `code` and `data` of what the client threw.
    error: Option<String>,
    status: Option<u16>,
    headers: Vec<(String, String)>,
    body: Option<String>,
}

/// How a seller wants its payment written.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Dialect {
    Standard,
    V1,
    /// Cloudflare's MCP sellers take an object for no payment at all.
    Base64,
}

/// What the reply to a payment means.
pub enum Answer {
    Delivered,
    /// The caller's to handle: the tool's own error, say. Unless it is final, the payment is good
    /// for another try.
    Failed {
        is_final: bool,
    },
    /// Nothing is known, or the seller asks for the same payment again.
    Again {
        reason: String,
        after_seconds: Option<u64>,
    },
    Refused(String),
    Canceled,
}

/// Where a request went.
pub struct Seller {
    pub host: Option<String>,
    /// Without the credentials and query, which may be secret.
    pub label: Option<String>,
}

impl Seller {
    /// Reads a URL, or a name that stands for the host.
    pub fn read(seller: Option<&str>) -> Self {
        let Some(seller) = seller.map(str::trim) else { return Self { host: None, label: None } };
        let Some((scheme, rest)) = seller.split_once("://") else {
            return Self { host: Some(seller.to_lowercase()), label: Some(quoted(seller)) };
        };
        let host = host_of(seller);
        let rest = rest.split(['?', '#']).next().unwrap_or_default();
        let path: String = rest.chars().skip_while(|c| *c != '/').take(200).collect();
        Self { label: host.as_ref().map(|host| format!("{scheme}://{host}{path}")), host }
    }

    /// One spelling of a URL, since clients differ in a host's case, its port and an empty path.
    pub fn identity(seller: &str) -> String {
        let seller = seller.trim();
        let (Some((scheme, rest)), Some(host)) = (seller.split_once("://"), host_of(seller)) else {
            return seller.into();
        };
        let rest = rest.split('#').next().unwrap_or_default();
        let target = rest.find(['/', '?']).map_or("", |start| &rest[start..]);
        let target = target.strip_prefix('/').unwrap_or(target);
        format!("{}://{host}/{target}", scheme.to_ascii_lowercase())
    }
}

impl Request {
    /// Leaves out `_meta`, headers and message ids, which change from one try to the next. `None` if
    /// the binding could not write the arguments down.
    pub(super) fn identity(&self) -> Option<B256> {
        Some(match self {
            Self::Mcp { name, arguments, .. } => {
                let arguments = canonical(arguments.as_deref()?);
                hash_parts(&[b"mcp", name.as_bytes(), arguments.as_bytes()])
            }
            Self::Http { method, body_hash, .. } => {
                hash_parts(&[b"http", method.as_bytes(), body_hash.as_bytes()])
            }
            Self::A2a { message } => hash_parts(&[b"a2a", a2a::content(message).as_bytes()]),
        })
    }

    pub(super) fn label(&self) -> String {
        match self {
            Self::Mcp { name, .. } => quoted(name),
            Self::Http { method, .. } => quoted(method),
            Self::A2a { .. } => "message".into(),
        }
    }

    pub(super) fn has_payment(&self) -> bool {
        match self {
            Self::Mcp { meta_keys, .. } => meta_keys.iter().any(|key| mcp::is_payment_key(key)),
            Self::Http { header_names, .. } => header_names.iter().any(|it| http::is_payment(it)),
            Self::A2a { message } => a2a::has_payment(message),
        }
    }

    pub(super) fn challenge(&self, reply: &Observed) -> Option<(Challenge, Dialect)> {
        let plain = |challenge: Challenge| {
            let dialect = Dialect::of(&challenge);
            (challenge, dialect)
        };
        match self {
            Self::Mcp { .. } => mcp::challenge(reply),
            Self::Http { .. } => http::challenge(reply).map(plain),
            Self::A2a { .. } => a2a::challenge(reply).map(plain),
        }
    }

    /// What to add to the request: members of `_meta`, headers, or members of the message.
    pub(super) fn attachment(
        &self,
        host: &dyn Host,
        payment: &Payment,
        challenged: &Observed,
    ) -> RawObject {
        match self {
            Self::Mcp { .. } => mcp::attachment(payment),
            Self::Http { .. } => http::attachment(payment),
            Self::A2a { message } => a2a::attachment(host, payment, message, challenged),
        }
    }

    /// What to add to the request to be challenged afresh, where a payment answers one challenge:
    /// an A2A task that has ended takes no more messages.
    pub(super) fn reopening(&self, host: &dyn Host) -> Option<RawObject> {
        matches!(self, Self::A2a { .. }).then(|| a2a::new_message(host))
    }

    /// Where the same payment must go instead, if that is what the seller at `url` replied.
    pub(super) fn moved_to(&self, url: Option<&str>, reply: &Observed) -> Option<String> {
        url.filter(|_| matches!(self, Self::Http { .. }) && http::is_moved(reply)).map(slash_twin)
    }

    pub(super) fn answer(&self, reply: &Observed) -> Answer {
        match self {
            Self::Mcp { .. } => mcp::answer(reply),
            Self::Http { .. } => http::answer(reply),
            Self::A2a { .. } => a2a::answer(reply),
        }
    }
}

impl Dialect {
    fn of(challenge: &Challenge) -> Self {
        if challenge.version == 1 { Self::V1 } else { Self::Standard }
    }
}

impl Observed {
    fn result(&self) -> Option<RawObject> {
        RawObject::parse(&mark(self.result.as_deref()?))
    }

    fn error(&self) -> Option<RawObject> {
        RawObject::parse(self.error.as_deref()?)
    }

    /// A JSON-RPC error that says the request itself is wrong is an answer. Clients report
    /// timeouts and dropped connections with other codes.
    fn unanswered(&self) -> Answer {
        match self.error().and_then(|error| error.read::<i64>("code")) {
            Some(-32602..=-32600 | -32700 | -32042) => Answer::Failed { is_final: false },
            _ => Answer::Again { reason: "no reply".into(), after_seconds: None },
        }
    }
}

impl Answer {
    /// Reads a Farebox seller's word on a payment that it neither served nor refused.
    fn from_status(status: &Status) -> Self {
        // Whether a failed run is worth repeating is for the caller to say.
        let is_callers =
            [ProblemKind::RunFailed, ProblemKind::SettlementFailed].map(ProblemKind::code);
        if !status.retryable || is_callers.contains(&status.code.as_str()) {
            return Self::Failed { is_final: !status.retryable };
        }
        let after_seconds = status.retry_after_seconds.map(u64::from);
        Self::Again { reason: status.code.clone(), after_seconds }
    }

    /// As [`Answer::from_status`], where only the code can be seen.
    fn from_code(code: &str) -> Self {
        let is_final = [
            ProblemKind::ArgumentsTooLarge,
            ProblemKind::IdentifierConflict,
            ProblemKind::PriceUnavailable,
            ProblemKind::ResultLost,
            ProblemKind::RunsExhausted,
            ProblemKind::TransferMismatch,
            ProblemKind::Unfulfilled,
        ];
        Self::from_status(&Status {
            code: code.into(),
            message: String::new(),
            retryable: !is_final.map(ProblemKind::code).contains(&code),
            retry_after_seconds: Some(2),
        })
    }

    /// Other sellers word "not yet", and their facilitator's doubts, as a refusal.
    fn from_refusal(reason: Option<String>) -> Self {
        const PROOF_WAITS: [&str; 2] = ["tx_not_found", "insufficient_confirmations"];
        let reason = reason.unwrap_or_else(|| "it gave no reason".into());
        let is_wait = Meaning::within(&reason) == Some(Meaning::Doubt)
            || PROOF_WAITS.iter().any(|code| reason.contains(code));
        match is_wait {
            true => Self::Again { reason, after_seconds: Some(2) },
            false => Self::Refused(reason),
        }
    }
}

/// Finds a challenge in a reply of any protocol, or in a user's copy of one.
pub(super) fn challenge_in(observed: &Observed) -> Option<Challenge> {
    let bare = || {
        let text = observed.result.as_deref()?;
        match serde_json::from_str::<String>(text) {
            Ok(header) => Challenge::from_header(&header),
            Err(_) => Challenge::parse(text),
        }
    };
    let in_mcp = || Some(mcp::challenge(observed)?.0);
    bare()
        .or_else(|| http::challenge(observed))
        .or_else(in_mcp)
        .or_else(|| a2a::challenge(observed))
}

/// The seller's account of a settlement, in a reply of any protocol.
pub fn receipt_in(observed: &Observed) -> Option<SettleOutcome> {
    http::receipt(observed).or_else(|| mcp::receipt(observed)).or_else(|| a2a::receipt(observed))
}
