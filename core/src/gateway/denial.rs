//! The gateway's own answers to requests that go no further.

use crate::codes::Status;
use crate::common::*;
use crate::wire::HEADER_STATUS;

/// Its body is `{ code, message }`. It is never a 402.
#[apply(to_binding!)]
#[derive(Debug)]
pub struct GatewayDenial {
    pub(super) status: u16,
    pub(super) code: &'static str,
    pub(super) message: String,
    pub(super) headers: Headers,
}

impl GatewayDenial {
    pub(super) fn new(status: u16, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into(), headers: Vec::new() }
    }

    pub(super) fn bad_request(message: impl Into<String>) -> Self {
        Self::new(400, "bad_request", message)
    }

    pub(super) fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }

    pub(super) fn too_often(seconds: u64, is_paying: bool) -> Self {
        let denial =
            Self::new(429, "rate_limited", format!("Too many requests. Wait {seconds} s."));
        let denial = denial.with("retry-after", seconds);
        if !is_paying {
            return denial;
        }
        // The payment may have settled at an earlier try, and an SDK's own retry would be a new one.
        let Status { code, message, .. } = resend_later(seconds);
        Self { message, ..denial }.with(HEADER_STATUS, code).with("x-should-retry", false)
    }
}

pub(super) fn resend_later(seconds: u64) -> Status {
    let message = format!(
        "Too many requests, so this call charged nothing. Do not pay again: send the same payment in {seconds} s."
    );
    Problem { message, ..ProblemKind::RunBackingOff.into() }.retry_after(seconds).status()
}
