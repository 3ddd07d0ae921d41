//! How a call to a merchant fails. What matters most is whether it may have taken effect.

use super::{Checkout, MerchantMessage, items};
use crate::common::*;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc2822;

const MAX_RETRY_SECONDS: u64 = 3_600;

pub type CallResult<T = Checkout> = Result<T, CallError>;

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum CallError {
    /// The request never left, so it had no effect.
    Unsent,
    /// The merchant turned the request away unread, and asks for a pause.
    Busy { retry_after_seconds: Option<u64> },
    /// The merchant said no, and did nothing.
    Refused(MerchantRefusal),
    /// The checkout has moved on, perhaps to `completed`. Only rereading it tells.
    Conflict(MerchantRefusal),
    /// The merchant knows no such checkout or order. That is no proof that none was paid.
    NotFound,
    /// No answer came, or none that could be read. The request may have taken effect.
    Unknown { retry_after_seconds: Option<u64> },
}

/// A merchant's reasons, in its own words.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MerchantRefusal {
    pub http_status: u16,
    /// Such as `out_of_stock` or `profile_unreachable`.
    pub code: Option<String>,
    pub messages: Vec<MerchantMessage>,
}

impl CallError {
    pub(super) const UNREADABLE: Self = Self::Unknown { retry_after_seconds: None };

    /// Classifies a reply that is not a success by its HTTP status.
    pub(super) fn from_status(refusal: MerchantRefusal, retry_after_seconds: Option<u64>) -> Self {
        match refusal.http_status {
            404 | 410 => Self::NotFound,
            409 => Self::Conflict(refusal),
            429 => Self::Busy { retry_after_seconds },
            400..=407 | 411..=498 => Self::Refused(refusal),
            // A gateway may give a 5xx or 408, and a server a redirect, after the work is done.
            _ => Self::Unknown { retry_after_seconds },
        }
    }
}

impl From<Failure> for CallError {
    fn from(failure: Failure) -> Self {
        match failure.kind {
            FailureKind::Unsent | FailureKind::Blocked => Self::Unsent,
            _ => Self::UNREADABLE,
        }
    }
}

impl MerchantRefusal {
    /// Reads UCP's `messages`, or the `{ code, content }` and `{ code, detail }` of protocol errors.
    pub(super) fn read(http_status: u16, body: &Value) -> Self {
        let text = |key: &str| body[key].as_str().map(str::to_owned);
        let mut messages: Vec<MerchantMessage> = items(&body["messages"])
            .iter()
            .filter_map(|m| MerchantMessage::deserialize(m).ok())
            .collect();
        if messages.is_empty()
            && let Some(content) = ["content", "detail", "message"].into_iter().find_map(text)
        {
            let (kind, code) = ("error".into(), text("code"));
            messages.push(MerchantMessage { kind, code, content, ..MerchantMessage::default() });
        }
        let first_error = messages.iter().find(|message| message.kind == "error");
        let code = text("code").or_else(|| first_error?.code.clone());
        Self { http_status, code, messages }
    }

    /// The merchant refuses us as a platform, and not this request. MCP may say so under a 200.
    pub fn is_about_platform(&self) -> bool {
        matches!(self.http_status, 401 | 403)
            || self.mentions(&["forbidden", "unauthorized", "signature_", "profile_"])
    }

    fn mentions(&self, words: &[&str]) -> bool {
        let code = self.code.as_deref().unwrap_or_default().to_ascii_lowercase();
        words.iter().any(|word| code.contains(word))
    }

    /// For replies whose HTTP status says nothing.
    pub(super) fn classify_by_code(self) -> CallError {
        if self.code.as_deref().is_some_and(|code| code.eq_ignore_ascii_case("not_found")) {
            CallError::NotFound
        } else if self.mentions(&["conflict", "already", "not_modifiable", "in_progress"]) {
            CallError::Conflict(self)
        } else if self.mentions(&["internal", "timeout", "server_error", "service_unavailable"]) {
            CallError::UNREADABLE
        } else {
            CallError::Refused(self)
        }
    }
}

/// `Retry-After`, which is seconds or a date.
pub(super) fn retry_after(response: &HttpResponse, now: Millis) -> Option<u64> {
    let text = response.header("retry-after")?.trim();
    let until_date = || {
        let date = OffsetDateTime::parse(text, &Rfc2822).ok()?.unix_timestamp();
        Some(u64::try_from(date).ok()?.saturating_sub(now / 1000))
    };
    text.parse().ok().or_else(until_date).map(clamp_retry)
}

pub(super) fn clamp_retry(seconds: u64) -> u64 {
    seconds.clamp(1, MAX_RETRY_SECONDS)
}
