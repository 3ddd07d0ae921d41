//! Paying for an HTTP request.

use super::{Excerpt, SellerAnswer, SellerReply, TransportRequest};
use crate::codes::Status;
use crate::common::*;
use crate::host::header;
use crate::json::{from_base64, to_base64};
use crate::payer::Challenge;
use crate::payer::challenge::{MAX_CHALLENGE_BYTES, PaymentDialect};
use crate::payer::errors::quoted;
use crate::wire::{self, HEADER_SIGNATURE, HEADER_SIGNATURE_V1, HEADER_STATUS, SettleOutcome};

/// The largest result that a Farebox seller keeps for collecting again.
const MAX_COLLECTABLE_BYTES: usize = 1 << 20;
const HASH_OF_NOTHING: &str = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

#[apply(from_binding!)]
pub(in crate::payer) struct SentHttpRequest {
    method: String,
    /// SHA-256, in hex.
    body_hash: String,
    header_names: Vec<String>,
}

/// A response whose body has not been read.
#[apply(from_binding!)]
pub struct UnreadResponse {
    status: u16,
    headers: Vec<(String, String)>,
    /// It answers a request that the payer added to.
    is_paid: bool,
    /// Given by a caller that buffers every body up to this size, and so never streams.
    buffered_bytes: Option<usize>,
}

impl UnreadResponse {
    /// A paid body that is no stream is read before it counts as delivered, so that losing part of
    /// it is a lost reply, and the same payment fetches it again.
    pub(super) fn excerpt(&self) -> Excerpt {
        let header = |name| header(&self.headers, name).unwrap_or_default();
        let media_type = header("content-type").split(';').next().unwrap_or_default().trim();
        let is_small = match header("content-length").parse::<u64>() {
            Ok(length) => length <= MAX_COLLECTABLE_BYTES as u64,
            // A CDN that compresses JSON drops its length.
            Err(_) => media_type.eq_ignore_ascii_case("application/json"),
        };
        let max_length = match self.buffered_bytes {
            _ if self.status == 402 => MAX_CHALLENGE_BYTES,
            Some(bytes) if self.is_paid => bytes,
            None if self.is_paid && is_small => MAX_COLLECTABLE_BYTES,
            _ => 0,
        };
        Excerpt { max_length, with_details: max_length > 0 && self.status >= 400 }
    }
}

impl SentHttpRequest {
    pub(super) fn bare(method: &str) -> Self {
        Self { method: method.into(), body_hash: HASH_OF_NOTHING.into(), header_names: Vec::new() }
    }
}

impl TransportRequest for SentHttpRequest {
    fn identity(&self) -> Option<B256> {
        Some(hash_parts(&[b"http", self.method.as_bytes(), self.body_hash.as_bytes()]))
    }

    fn label(&self) -> String {
        quoted(&self.method)
    }

    fn has_payment(&self) -> bool {
        let has = |ours| self.header_names.iter().any(|name| name.eq_ignore_ascii_case(ours));
        has(HEADER_SIGNATURE) || has(HEADER_SIGNATURE_V1)
    }

    fn attachment(
        &self,
        _: &dyn Host,
        (message, dialect): (&str, PaymentDialect),
        _: &SellerReply,
    ) -> RawObject {
        let is_v1 = dialect == PaymentDialect::V1;
        let name = if is_v1 { HEADER_SIGNATURE_V1 } else { HEADER_SIGNATURE };
        RawObject::default().with(name, &to_base64(message))
    }

    fn sign_in(&self, encoded: &str) -> Option<RawObject> {
        let is_free = !self.header_names.iter().any(|it| it.eq_ignore_ascii_case(wire::SIGN_IN));
        is_free.then(|| RawObject::default().with(wire::SIGN_IN, encoded))
    }

    fn is_http(&self) -> bool {
        true
    }

    fn answer(&self, reply: &SellerReply) -> SellerAnswer {
        let Some(status) = reply.status else { return reply.unanswered() };
        let code = header(&reply.headers, HEADER_STATUS);
        if status < 400 && code.is_none() {
            return SellerAnswer::Delivered;
        }
        let (challenge, receipt) = (challenge(reply), receipt(reply));
        if status == 402 || challenge.is_some() {
            let reason = receipt.and_then(|receipt| receipt.error_reason);
            return SellerAnswer::from_refusal(reason.or_else(|| challenge?.error));
        }
        if let Some(code) = code {
            let status = reply.body.as_deref().and_then(|body| serde_json::from_str(body).ok());
            let status = status.filter(|status: &Status| status.code == code);
            return status
                .as_ref()
                .map_or(SellerAnswer::from_code(code), SellerAnswer::from_status);
        }
        match status {
            // The seller charged for this answer, and would give the same again.
            400..500 if receipt.as_ref().is_some_and(|it| it.success) => SellerAnswer::Delivered,
            408 | 429 | 502..=504 if receipt.is_none() => {
                let after = header(&reply.headers, "retry-after");
                let after_seconds = after.and_then(|seconds| seconds.trim().parse().ok());
                SellerAnswer::Again { reason: format!("HTTP {status}"), after_seconds }
            }
            _ => SellerAnswer::Failed { is_final: false },
        }
    }

    /// A POST that said what it wanted in its body asks for nothing without one.
    fn harmless_methods(&self) -> Vec<String> {
        let had_body = self.method == "POST" && self.body_hash != HASH_OF_NOTHING;
        ["GET"].into_iter().chain(had_body.then_some("POST")).map(Into::into).collect()
    }

    /// A Farebox seller redirects without serving only to add or remove the URL's trailing slash.
    fn moved_to(&self, url: Option<&str>, reply: &SellerReply) -> Option<String> {
        let is_redirect = matches!(reply.status, Some(301 | 302 | 307 | 308));
        header(&reply.headers, HEADER_STATUS).filter(|_| is_redirect).and(url).map(wire::slash_twin)
    }
}

pub(super) fn challenge(reply: &SellerReply) -> Option<Challenge> {
    // The official seller answers 412 when a Permit2 allowance is missing.
    reply.status.filter(|status| matches!(status, 402 | 412))?;
    let in_header = header(&reply.headers, wire::HEADER_REQUIRED).and_then(Challenge::from_header);
    in_header.or_else(|| Challenge::parse(reply.body.as_deref()?))
}

pub(super) fn receipt(reply: &SellerReply) -> Option<SettleOutcome> {
    let names = [wire::HEADER_RESPONSE, wire::HEADER_RESPONSE_V1];
    let encoded = names.iter().find_map(|name| header(&reply.headers, name))?;
    serde_json::from_str(&from_base64(encoded)?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_challenge_or_a_paid_body_that_is_no_stream_is_read() {
        const MIB: usize = 1 << 20;
        let (json, events) =
            (("Content-Type", "Application/JSON ; v=1"), ("content-type", "text/event-stream"));
        for (status, (name, value), is_paid, buffered_bytes, expected) in [
            (402, events, false, None, (MIB, true)),
            (200, json, false, None, (0, false)),
            (500, json, false, Some(9), (0, false)),
            (200, json, true, None, (MIB, false)),
            (503, json, true, None, (MIB, true)),
            (200, ("content-length", "1048576"), true, None, (MIB, false)),
            (200, ("content-length", "1048577"), true, None, (0, false)),
            (200, events, true, None, (0, false)),
            (200, events, true, Some(9), (9, false)),
        ] {
            let headers = vec![(name.into(), value.into())];
            let excerpt = UnreadResponse { status, headers, is_paid, buffered_bytes }.excerpt();
            assert_eq!((excerpt.max_length, excerpt.with_details), expected, "{status} {value}");
        }
    }
}
