//! Paying for an HTTP request.

use super::{Answer, Dialect, Observed};
use crate::codes::Status;
use crate::json::{RawObject, from_base64, to_base64};
use crate::payer::challenge::Challenge;
use crate::payer::journal::Payment;
use crate::prelude::*;
use crate::wire::{
    HEADER_REQUIRED, HEADER_RESPONSE, HEADER_RESPONSE_V1, HEADER_SIGNATURE, HEADER_SIGNATURE_V1,
    HEADER_STATUS, SettleOutcome,
};

pub fn is_payment(name: &str) -> bool {
    [HEADER_SIGNATURE, HEADER_SIGNATURE_V1].iter().any(|ours| name.eq_ignore_ascii_case(ours))
}

pub fn challenge(reply: &Observed) -> Option<Challenge> {
    // The official seller answers 412 when a Permit2 allowance is missing.
    reply.status.filter(|status| matches!(status, 402 | 412))?;
    let in_header = header(reply, HEADER_REQUIRED).and_then(Challenge::from_header);
    in_header.or_else(|| Challenge::parse(reply.body.as_deref()?))
}

pub fn attachment(payment: &Payment) -> RawObject {
    let name = if payment.dialect == Dialect::V1 { HEADER_SIGNATURE_V1 } else { HEADER_SIGNATURE };
    RawObject::default().with(name, &to_base64(&payment.message))
}

/// A Farebox seller redirects without serving only to add or remove the URL's trailing slash.
pub fn is_moved(reply: &Observed) -> bool {
    matches!(reply.status, Some(301 | 302 | 307 | 308)) && header(reply, HEADER_STATUS).is_some()
}

pub fn answer(reply: &Observed) -> Answer {
    let Some(status) = reply.status else { return reply.unanswered() };
    if status < 400 && header(reply, HEADER_STATUS).is_none() {
        return Answer::Delivered;
    }
    let (challenge, receipt) = (challenge(reply), receipt(reply));
    if status == 402 || challenge.is_some() {
        let reason = receipt.and_then(|receipt| receipt.error_reason);
        return Answer::from_refusal(reason.or_else(|| challenge?.error));
    }
    if let Some(code) = header(reply, HEADER_STATUS) {
        let status = reply.body.as_deref().and_then(|body| serde_json::from_str(body).ok());
        let status = status.filter(|status: &Status| status.code == code);
        return status.as_ref().map_or_else(|| Answer::from_code(code), Answer::from_status);
    }
    match status {
        // The seller charged for this answer, and would give the same again.
        400..500 if receipt.as_ref().is_some_and(|receipt| receipt.success) => Answer::Delivered,
        408 | 429 | 502..=504 if receipt.is_none() => Answer::Again {
            reason: format!("HTTP {status}"),
            after_seconds: header(reply, "retry-after").and_then(|it| it.trim().parse().ok()),
        },
        _ => Answer::Failed { is_final: false },
    }
}

pub fn receipt(reply: &Observed) -> Option<SettleOutcome> {
    let encoded = header(reply, HEADER_RESPONSE).or(header(reply, HEADER_RESPONSE_V1))?;
    serde_json::from_str(&from_base64(encoded)?).ok()
}

fn header<'a>(reply: &'a Observed, name: &str) -> Option<&'a str> {
    let found = reply.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
    found.map(|(_, value)| value.as_str())
}
