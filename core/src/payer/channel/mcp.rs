//! Paying for an MCP tool call.

use super::{Answer, Dialect, Observed};
use crate::json::{RawObject, from_base64, to_base64};
use crate::payer::challenge::Challenge;
use crate::payer::journal::Payment;
use crate::prelude::*;
use crate::wire::mcp::{is_error, meta_member};
use crate::wire::{
    MCP_CHALLENGE_META_KEY, MCP_DOTTED_PAYMENT_KEY, MCP_DOTTED_RESPONSE_KEY, MCP_PAYMENT_META_KEY,
    MCP_PAYMENT_RESPONSE_META_KEY, MCP_STATUS_META_KEY, SettleOutcome,
};
use serde_json::value::RawValue;

pub fn is_payment_key(key: &str) -> bool {
    [MCP_PAYMENT_META_KEY, MCP_DOTTED_PAYMENT_KEY].contains(&key)
}

pub fn challenge(reply: &Observed) -> Option<(Challenge, Dialect)> {
    if let Some(challenge) = reply.error().as_ref().and_then(challenge_in_error) {
        let dialect = Dialect::of(&challenge);
        return Some((challenge, dialect));
    }
    let result = reply.result().filter(is_error)?;
    let structured = result.get("structuredContent").and_then(|raw| Challenge::parse(raw.get()));
    let in_meta = meta_member(&result, MCP_CHALLENGE_META_KEY);
    let only_in_meta = structured.is_none() && in_meta.is_some();
    let challenge = structured
        .or_else(|| Challenge::parse(in_meta?.get()))
        .or_else(|| Challenge::parse(&first_text(&result)?))?;
    // The resource's scheme gives Cloudflare's seller away when a framework has dropped `_meta`.
    let is_cloudflare = !challenge.has_ticket()
        && (only_in_meta || challenge.url.as_ref().is_some_and(|url| url.starts_with("x402://")));
    let dialect = if is_cloudflare { Dialect::Base64 } else { Dialect::of(&challenge) };
    Some((challenge, dialect))
}

fn challenge_in_error(error: &RawObject) -> Option<Challenge> {
    error.read::<i64>("code").filter(|code| matches!(code, 402 | -32042))?;
    let nested = || Challenge::parse(error.read::<RawObject>("data")?.get("x402")?.get());
    Challenge::parse(error.get("data")?.get()).or_else(nested)
}

pub fn attachment(payment: &Payment) -> RawObject {
    let (meta, encoded) = (RawObject::default(), to_base64(&payment.message));
    let object = serde_json::from_str::<&RawValue>(&payment.message).ok();
    match payment.dialect {
        Dialect::Standard => meta.with(MCP_PAYMENT_META_KEY, &object),
        Dialect::Base64 => meta.with(MCP_PAYMENT_META_KEY, &encoded),
        // Nothing in a v1 challenge tells which of the two its seller reads.
        Dialect::V1 => {
            meta.with(MCP_PAYMENT_META_KEY, &object).with(MCP_DOTTED_PAYMENT_KEY, &encoded)
        }
    }
}

pub fn answer(reply: &Observed) -> Answer {
    if let Some((challenge, _)) = challenge(reply) {
        return Answer::from_refusal(challenge.error);
    }
    let Some(result) = reply.result() else { return reply.unanswered() };
    let status = meta_member(&result, MCP_STATUS_META_KEY);
    if let Some(status) = status.and_then(|raw| serde_json::from_str(raw.get()).ok()) {
        return Answer::from_status(&status);
    }
    if let Some(code) = first_text(&result).as_deref().and_then(code_in) {
        return Answer::from_code(code);
    }
    match (is_error(&result), receipt(reply)) {
        // The client answers by repeating the call, which must carry this payment again.
        _ if result.read("resultType") == Some("input_required") => {
            Answer::Failed { is_final: false }
        }
        (false, _) => Answer::Delivered,
        // The seller charged for the error, and has not offered another run.
        (true, Some(receipt)) if receipt.success => Answer::Delivered,
        (true, _) => Answer::Failed { is_final: false },
    }
}

/// For a framework that hides `_meta`.
fn code_in(text: &str) -> Option<&str> {
    let unsettled = || Some(text.strip_prefix("x402 payment not completed (")?.split_once(')')?.0);
    let unserved =
        || text.strip_prefix("Payment settled (tx ")?.rsplit_once('(')?.1.strip_suffix(')');
    unsettled().or_else(unserved)
}

pub fn receipt(reply: &Observed) -> Option<SettleOutcome> {
    let result = reply.result()?;
    let keys = [MCP_PAYMENT_RESPONSE_META_KEY, MCP_DOTTED_RESPONSE_KEY];
    let raw = keys.iter().find_map(|key| meta_member(&result, key))?;
    let decoded = serde_json::from_str(raw.get()).ok().and_then(from_base64);
    serde_json::from_str(decoded.as_deref().unwrap_or(raw.get())).ok()
}

fn first_text(result: &RawObject) -> Option<String> {
    let blocks: Vec<&RawValue> = result.read("content")?;
    RawObject::parse(blocks.first()?.get())?.read("text")
}
