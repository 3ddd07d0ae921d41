//! Paying for an MCP tool call.

use super::{Excerpt, SellerAnswer, SellerReply, TransportRequest};
use crate::common::*;
use crate::json::{canonical, from_base64, to_base64};
use crate::payer::Challenge;
use crate::payer::challenge::{MAX_CHALLENGE_BYTES, PaymentDialect};
use crate::payer::errors::quoted;
use crate::wire::mcp::{asks_for_input, is_error, meta_member};
use crate::wire::{self, MCP_DOTTED_PAYMENT_KEY, MCP_PAYMENT_META_KEY, SettleOutcome};

#[apply(from_binding!)]
pub(in crate::payer) struct SentToolCall {
    name: String,
    /// JSON text, or null if they cannot be written.
    arguments: Option<String>,
    meta_keys: Vec<String>,
}

impl TransportRequest for SentToolCall {
    fn identity(&self) -> Option<B256> {
        let arguments = canonical(self.arguments.as_deref()?);
        Some(hash_parts(&[b"mcp", self.name.as_bytes(), arguments.as_bytes()]))
    }

    fn label(&self) -> String {
        quoted(&self.name)
    }

    fn has_payment(&self) -> bool {
        self.meta_keys
            .iter()
            .any(|key| key == MCP_PAYMENT_META_KEY || key == MCP_DOTTED_PAYMENT_KEY)
    }

    fn attachment(
        &self,
        _: &dyn Host,
        (message, dialect): (&str, PaymentDialect),
        _: &SellerReply,
    ) -> RawObject {
        let (meta, encoded) = (RawObject::default(), to_base64(message));
        let object = serde_json::from_str::<&RawValue>(message).ok();
        match dialect {
            PaymentDialect::Standard => meta.with(MCP_PAYMENT_META_KEY, &object),
            PaymentDialect::Base64 => meta.with(MCP_PAYMENT_META_KEY, &encoded),
            // Nothing in a v1 challenge tells which of the two its seller reads.
            PaymentDialect::V1 => {
                meta.with(MCP_PAYMENT_META_KEY, &object).with(MCP_DOTTED_PAYMENT_KEY, &encoded)
            }
        }
    }

    fn sign_in(&self, encoded: &str) -> Option<RawObject> {
        let is_free = self.meta_keys.iter().all(|key| key != wire::MCP_SIGN_IN_META_KEY);
        is_free.then(|| RawObject::default().with(wire::MCP_SIGN_IN_META_KEY, encoded))
    }

    fn answer(&self, reply: &SellerReply) -> SellerAnswer {
        if let Some(challenge) = challenge(reply) {
            return SellerAnswer::from_refusal(challenge.error);
        }
        let Some(result) = reply.result() else { return reply.unanswered() };
        let status = meta_member(&result, wire::MCP_STATUS_META_KEY);
        if let Some(status) = status.and_then(|raw| serde_json::from_str(raw.get()).ok()) {
            return SellerAnswer::from_status(&status);
        }
        if let Some(code) = first_text(&result).as_deref().and_then(code_in) {
            return SellerAnswer::from_code(code);
        }
        match (is_error(&result), receipt(reply)) {
            // The client answers by repeating the call, which must carry this payment again.
            _ if asks_for_input(&result) => SellerAnswer::Failed { is_final: false },
            (false, _) => SellerAnswer::Delivered,
            // The seller charged for the error, and has not offered another run.
            (true, Some(receipt)) if receipt.success => SellerAnswer::Delivered,
            (true, _) => SellerAnswer::Failed { is_final: false },
        }
    }
}

/// An error may hold a challenge. Any other result's text matters only as a seller's short notice.
pub(super) fn excerpt(is_error: bool) -> Excerpt {
    let max_length = if is_error { MAX_CHALLENGE_BYTES + 1 } else { 1024 };
    Excerpt { max_length, with_details: is_error }
}

pub(super) fn challenge(reply: &SellerReply) -> Option<Challenge> {
    if let Some(challenge) = reply.error().as_ref().and_then(challenge_in_error) {
        return Some(challenge);
    }
    let result = reply.result().filter(is_error)?;
    let structured = result.get("structuredContent").and_then(|raw| Challenge::parse(raw.get()));
    let in_meta = meta_member(&result, wire::MCP_CHALLENGE_META_KEY);
    let only_in_meta = structured.is_none() && in_meta.is_some();
    let mut challenge = structured
        .or_else(|| Challenge::parse(in_meta?.get()))
        .or_else(|| Challenge::parse(&first_text(&result)?))?;
    // The resource's scheme gives Cloudflare's seller away when a framework has dropped `_meta`.
    let has_its_scheme = challenge.url.as_ref().is_some_and(|url| url.starts_with("x402://"));
    if !challenge.has_ticket() && (only_in_meta || has_its_scheme) {
        challenge.dialect = PaymentDialect::Base64;
    }
    Some(challenge)
}

fn challenge_in_error(error: &RawObject) -> Option<Challenge> {
    error.read::<i64>("code").filter(|code| matches!(code, 402 | -32042))?;
    let nested = || Challenge::parse(error.read::<RawObject>("data")?.get("x402")?.get());
    Challenge::parse(error.get("data")?.get()).or_else(nested)
}

/// For a framework that hides `_meta`.
fn code_in(text: &str) -> Option<&str> {
    let unsettled = || Some(text.strip_prefix("x402 payment not completed (")?.split_once(')')?.0);
    let unserved =
        || text.strip_prefix("Payment settled (tx ")?.rsplit_once('(')?.1.strip_suffix(')');
    unsettled().or_else(unserved)
}

pub(super) fn receipt(reply: &SellerReply) -> Option<SettleOutcome> {
    let result = reply.result()?;
    let keys = [wire::MCP_PAYMENT_RESPONSE_META_KEY, wire::MCP_DOTTED_RESPONSE_KEY];
    let raw = keys.iter().find_map(|key| meta_member(&result, key))?;
    let decoded = serde_json::from_str(raw.get()).ok().and_then(from_base64);
    serde_json::from_str(decoded.as_deref().unwrap_or(raw.get())).ok()
}

/// `None` if it may have been cut. Languages count characters differently, so it is held to bytes.
pub(super) fn first_text(result: &RawObject) -> Option<String> {
    let blocks: Vec<&RawValue> = result.read("content")?;
    let text: String = RawObject::parse(blocks.first()?.get())?.read("text")?;
    (text.len() < excerpt(is_error(result)).max_length).then_some(text)
}
