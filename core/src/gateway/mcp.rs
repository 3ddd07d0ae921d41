//! Judges an MCP client's message by its outline. The binding builds what it forwards from the
//! members that are named here, so the upstream can read nothing in it that was not judged.

use super::Gateway;
use super::denial::resend_later;
use super::headers::{has_payment, values};
use super::rule::Subject;
use super::tools::passing_meta;
use crate::common::*;
use crate::json::from_base64;
use crate::wire::mcp::error_result;
use crate::wire::{
    MCP_DOTTED_PAYMENT_KEY, MCP_PAYMENT_META_KEY, MCP_SIGN_IN_META_KEY, MCP_STATUS_META_KEY,
};

/// The version without sessions.
const STATELESS: &str = "2026-07-28";
const MAX_META_KEYS: usize = 256;

const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;
const HEADER_MISMATCH: i32 = -32020;
const UNSUPPORTED_VERSION: i32 = -32022;

#[apply(from_binding!)]
#[derive(Clone, Copy, PartialEq)]
pub enum GatewayMessageKind {
    Request,
    /// A notification, or the answer to a question.
    Other,
    Batch,
    Invalid,
}

#[apply(from_binding!)]
pub struct GatewayMessage {
    pub(super) kind: GatewayMessageKind,
    pub(super) method: String,
    /// The tool's or the prompt's name, the resource's URI, or the type of what is to be completed.
    pub(super) name: Option<String>,
    /// The version of MCP that its `_meta` claims.
    pub(super) version: Option<String>,
    pub(super) meta_keys: Vec<String>,
    /// Of the HTTP request that carried it.
    pub(super) headers: Headers,
    /// From the request's admission.
    pub(super) client: String,
    pub(super) now: Millis,
}

/// It has an `error`, or a `result` to answer with, or else goes on.
#[apply(to_binding!)]
#[derive(Default)]
pub struct GatewayRuling {
    pub(super) error: Option<GatewayRpcError>,
    pub(super) result: Option<RawObject>,
    /// A call's, as its place in the plan.
    pub(super) rule: Option<usize>,
    /// The members of `params` that pass.
    pub(super) members: Vec<&'static str>,
    pub(super) meta_keys: Vec<String>,
}

#[apply(to_binding!)]
pub struct GatewayRpcError {
    /// Of the HTTP response.
    pub(super) status: u16,
    pub(super) code: i32,
    message: String,
    data: Option<Value>,
    retry_after_seconds: Option<u64>,
}

fn error(status: u16, code: i32, message: impl Into<String>) -> GatewayRpcError {
    GatewayRpcError { status, code, message: message.into(), data: None, retry_after_seconds: None }
}

impl Gateway {
    pub fn rule_on(&self, message: GatewayMessage) -> GatewayRuling {
        let is_payment = |key: &String| {
            [MCP_PAYMENT_META_KEY, MCP_DOTTED_PAYMENT_KEY, MCP_SIGN_IN_META_KEY]
                .contains(&key.as_str())
        };
        let judged = self.judge_message(&message);
        let rule = judged.as_ref().ok().and_then(|it| it.rule);
        let is_paying = rule.is_some_and(|it| !self.plan.rules[it].is_free)
            && (message.meta_keys.iter().any(is_payment) || has_payment(&message.headers));
        // An answer or a cancellation only ends work, which may be paid work.
        let is_counted = message.kind != GatewayMessageKind::Other;
        let counted =
            if is_counted { self.count(&message.client, is_paying, message.now) } else { Ok(()) };
        let ruling = match counted {
            Ok(()) => {
                judged.map(|it| GatewayRuling { meta_keys: passing_meta(message.meta_keys), ..it })
            }
            Err(seconds) if is_paying => {
                let status = resend_later(seconds);
                let meta = RawObject::default().with(MCP_STATUS_META_KEY, &status);
                let result = error_result(&status.message).with("_meta", &meta);
                Ok(GatewayRuling { result: Some(result), ..GatewayRuling::default() })
            }
            Err(seconds) => Err(GatewayRpcError {
                retry_after_seconds: Some(seconds),
                ..error(429, -32000, format!("Too many requests. Wait {seconds} s."))
            }),
        };
        ruling.unwrap_or_else(|it| GatewayRuling { error: Some(it), ..GatewayRuling::default() })
    }

    /// Whether resources are free, and whether prompts are.
    pub fn free_kinds(&self) -> (bool, bool) {
        let subjects = || self.plan.rules.iter().map(|it| &it.subject);
        (
            subjects().any(|it| matches!(it, Subject::Resources)),
            subjects().any(|it| matches!(it, Subject::Prompts)),
        )
    }

    fn judge_message(&self, message: &GatewayMessage) -> Result<GatewayRuling, GatewayRpcError> {
        match message.kind {
            GatewayMessageKind::Request => check_envelope(message)?,
            GatewayMessageKind::Other => return Ok(GatewayRuling::default()),
            GatewayMessageKind::Batch => {
                return Err(error(
                    400,
                    INVALID_REQUEST,
                    "Batches are not served. Send each message by itself.",
                ));
            }
            GatewayMessageKind::Invalid => {
                return Err(error(400, INVALID_REQUEST, "The body must be one JSON-RPC message."));
            }
        }
        let (name, is_stateless) = (message.name.as_deref(), message.version.is_some());
        let (resources, prompts) = self.free_kinds();
        let mut rule = None;
        let members: &[_] = match message.method.as_str() {
            "initialize" | "ping" | "logging/setLevel" if !is_stateless => &[],
            "server/discover" | "subscriptions/listen" if is_stateless => &[],
            "tools/list" => &[],
            "tools/call" => {
                let found = name.and_then(|it| self.rule_for_tool(it));
                rule = Some(found.ok_or_else(|| {
                    error(200, INVALID_PARAMS, "No tool of that name is offered.")
                })?);
                &["name", "arguments", "inputResponses", "requestState"]
            }
            "resources/list" | "resources/templates/list" if resources => &["cursor"],
            "resources/read" if resources => &["uri", "inputResponses", "requestState"],
            "resources/subscribe" | "resources/unsubscribe" if resources && !is_stateless => {
                &["uri"]
            }
            "prompts/list" if prompts => &["cursor"],
            "prompts/get" if prompts => &["name", "arguments", "inputResponses", "requestState"],
            "completion/complete"
                if (resources && name == Some("ref/resource"))
                    || (prompts && name == Some("ref/prompt")) =>
            {
                &["ref", "argument", "context"]
            }
            _ => {
                return Err(error(
                    if is_stateless { 404 } else { 200 },
                    METHOD_NOT_FOUND,
                    "Method not found",
                ));
            }
        };
        Ok(GatewayRuling { rule, members: members.to_vec(), ..GatewayRuling::default() })
    }
}

/// A proxy in front may have judged the request by its headers, so they must agree with its body.
fn check_envelope(message: &GatewayMessage) -> Result<(), GatewayRpcError> {
    if message.meta_keys.len() > MAX_META_KEYS {
        return Err(error(400, INVALID_PARAMS, "_meta has at most 256 members here."));
    }
    let Some(version) = &message.version else { return Ok(()) };
    if version != STATELESS {
        let requested: String = version.chars().take(40).collect();
        let data = Some(json!({"supported": [STATELESS], "requested": requested}));
        return Err(GatewayRpcError {
            data,
            ..error(400, UNSUPPORTED_VERSION, "Unsupported protocol version")
        });
    }
    let is_named =
        matches!(message.method.as_str(), "tools/call" | "prompts/get" | "resources/read");
    let name = message.name.as_ref().filter(|_| is_named);
    for (header, expected) in [
        ("Mcp-Protocol-Version", Some(version)),
        ("Mcp-Method", Some(&message.method)),
        ("Mcp-Name", name),
    ] {
        let decoded =
            |it: &str| match it.strip_prefix("=?base64?").and_then(|it| it.strip_suffix("?=")) {
                Some(encoded) => from_base64(encoded),
                None => Some(it.into()),
            };
        if expected.is_some()
            && values(&message.headers, header).next().and_then(decoded).as_ref() != expected
        {
            return Err(error(
                400,
                HEADER_MISMATCH,
                format!("The {header} header must agree with the body."),
            ));
        }
    }
    Ok(())
}
