//! Why a payer did not pay, or paid and has no result.

use crate::chain::RpcError;
use crate::chain::evm::SignError;
use crate::common::*;
use core::fmt::Display;

/// The rule that refused a payment. They are checked in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(super) enum PolicyRule {
    SessionExpired,
    Chain,
    Host,
    UnknownToken,
    Token,
    Recipient,
    Unsupported,
    Channels,
    GasNotAllowed,
    MaxAmount,
    MaxTotal,
    MaxTotalDenom,
    MaxPayments,
    WindowTotal,
    WindowCount,
    NotApproved,
    MaxGasFee,
}

/// Why the policy will not pay.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(extend("x-ours" = true)))]
pub(super) struct PolicyRefusal {
    pub rule: PolicyRule,
    pub message: String,
    /// What that rule still allows: whole tokens, or a number of payments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remaining: Option<String>,
}

/// What the policy makes of an offer. Unlike an [`Error`], a refusal leaves the others open.
pub(super) type Allowed<T> = Result<T, PolicyRefusal>;

impl PolicyRule {
    pub fn refuses(self, message: impl Into<String>) -> PolicyRefusal {
        PolicyRefusal { rule: self, message: message.into(), remaining: None }
    }
}

impl From<PolicyRefusal> for Error {
    fn from(PolicyRefusal { rule, message, remaining }: PolicyRefusal) -> Self {
        let message = format!("Payment declined: {message}");
        Error::new("PaymentDeclinedError", "PAYMENT_DECLINED", message)
            .with("rule", json!(rule))
            .with("remaining", remaining)
    }
}

pub(super) fn unsupported(why: impl Into<String>) -> PolicyRefusal {
    PolicyRule::Unsupported.refuses(why)
}

pub(super) fn unsupported_rail(rail: &str) -> PolicyRefusal {
    unsupported(format!("\"{}\" is not supported for this token.", quoted(rail)))
}

/// A payment could not be made or finished. With `retryable`, repeating the call is safe and may
/// succeed.
pub(super) fn payment_error(code: &str, retryable: bool, message: impl Into<String>) -> Error {
    Error::new("PaymentError", code, message).with("retryable", retryable)
}

pub(super) fn canceled() -> Error {
    payment_error("CANCELED", true, "The call was canceled.")
}

pub(super) fn missing_key() -> Error {
    Error::config("`key` is missing.")
}

pub(super) fn lacks_funds(account: impl Display, network: &str, lack: &str) -> Error {
    payment_error("INSUFFICIENT_FUNDS", false, format!("{account} on {network} {lack}."))
}

pub(super) fn chain_error(error: RpcError) -> Error {
    payment_error("CHAIN_UNAVAILABLE", true, format!("{error} Nothing was paid. Check `rpcUrl`."))
}

pub(super) fn signer_error(host: &dyn Host, error: SignError) -> Error {
    host.report(error.to_report());
    let retryable = matches!(error, SignError::Failed(_));
    payment_error("SIGNER_FAILED", retryable, format!("{error} Nothing was paid."))
}

/// A seller's words, fit for a message: short, on one line, and without anything long enough to be
/// an echo of a signature. Backticks are left to mark our own option names.
pub(super) fn quoted(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let words = words.filter(|word| !word.is_empty());
    let words: Vec<_> = words.map(|word| if word.len() > 100 { "…" } else { word }).collect();
    words.join(" ").replace('`', "'").chars().take(300).collect()
}
