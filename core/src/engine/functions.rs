//! The functions that need no host.

use super::step::Step;
use super::{Operation, Returned};
use crate::chain::evm::authorization::{AuthorizationVerdict, SignedAuthorization};
use crate::common::*;
use crate::json::reserved::mark;
use crate::json::{from_base64, stringify};
use crate::wire::{self, mcp};

/// A user's or a stranger's value, of any type. A binding sends null for one that it cannot write.
type Anything = Box<RawValue>;

operations! {
    /// The functions that need no host.
    enum PureFunction for "functions" {
        /// The names of headers and `_meta` keys.
        Constants() -> BTreeMap<&'static str, &'static str>,
        /// From a challenge to a tool result.
        ToMcpPaymentRequired(Value) -> RawObject,
        ToMcpPaymentResponse(PaidContent) -> RawObject,
        /// Takes a call's `params`.
        FromMcpPayment(Anything) -> Option<Anything>,
        /// Takes a tool result, as do the next two.
        FromMcpPaymentRequired(Anything) -> Option<RawObject>,
        IsMcpPaymentRequired(Anything) -> bool,
        FromMcpPaymentResponse(Anything) -> Option<Anything>,
        /// Takes the members of a payment.
        BuildMcpPaymentMeta(Anything) -> RawObject,
        /// Takes a header's text, and gives null unless it is base64 of JSON.
        DecodeBase64Json(Anything) -> Option<Anything>,
        VerifyAuthorization(AuthorizationCheck) -> AuthorizationVerdict,
        /// Gives false for text that is not an IP address.
        #[cfg(any(feature = "payer", feature = "checkout"))]
        IsPublicAddress(String) -> bool,
        /// From the `toolPrefix` option to the tools' definitions.
        #[cfg(feature = "checkout")]
        CheckoutTools(Anything) -> Vec<Value>,
        /// Takes a seller's reply, as the payer does.
        #[cfg(feature = "payer")]
        ReceiptOf(Anything) -> Option<wire::SettleOutcome>,
        /// Takes the command's `--store`.
        #[cfg(feature = "cli")]
        StorePlace(String) -> crate::command::StorePlace,
        #[cfg(all(feature = "seller", feature = "jwt"))]
        SignJwt(crate::settle::coinbase::SigningJob) -> String,
    }
    exports { crate::chain::evm::authorization::Authorization, AuthorizationVerdict }
}

/// Runs a function that needs no host. Gives a step that has its `value` or its `error`.
pub fn call(function: &str, input: &str) -> String {
    Step::default().ending(PureFunction::parse(function, &mark(input)).and_then(evaluate)).text()
}

fn evaluate(function: PureFunction) -> Result<Returned, Error> {
    use PureFunction::*;
    let object = |given: Anything| RawObject::parse(given.get()).unwrap_or_default();
    Ok(match function {
        Constants(returns) => returns.value(CONSTANTS.into()),
        ToMcpPaymentRequired(challenge, returns) => {
            returns.value(mcp::challenge_result(&stringify(&challenge)))
        }
        ToMcpPaymentResponse(paid, returns) => returns.value(paid.into_result()?),
        FromMcpPayment(params, returns) => {
            returns.value(mcp::meta_member(&object(params), wire::MCP_PAYMENT_META_KEY))
        }
        FromMcpPaymentRequired(result, returns) => {
            returns.value(mcp::challenge_in(&object(result)))
        }
        IsMcpPaymentRequired(result, returns) => {
            returns.value(mcp::challenge_in(&object(result)).is_some())
        }
        FromMcpPaymentResponse(result, returns) => {
            let outcome = mcp::meta_member(&object(result), wire::MCP_PAYMENT_RESPONSE_META_KEY);
            returns.value(outcome.filter(|raw| raw.get().starts_with('{')))
        }
        BuildMcpPaymentMeta(payment, returns) => returns.value(payment_meta(&object(payment))),
        DecodeBase64Json(header, returns) => returns.value(decode_base64_json(&header)),
        VerifyAuthorization(check, returns) => returns.value(check.verdict()?),
        #[cfg(any(feature = "payer", feature = "checkout"))]
        IsPublicAddress(text, returns) => {
            returns.value(text.parse().is_ok_and(crate::guard::is_public))
        }
        #[cfg(feature = "checkout")]
        CheckoutTools(prefix, returns) => {
            returns.value(super::checkout::definitions(prefix.get())?)
        }
        #[cfg(feature = "cli")]
        StorePlace(typed, returns) => returns.value(crate::command::StorePlace::read(&typed)?),
        #[cfg(feature = "payer")]
        ReceiptOf(reply, returns) => {
            let reply = serde_json::from_str(reply.get()).unwrap_or_default();
            returns.value(crate::payer::receipt_in(&reply))
        }
        #[cfg(all(feature = "seller", feature = "jwt"))]
        SignJwt(job, returns) => returns.value(crate::settle::coinbase::sign_jwt(&job)?),
    })
}

const CONSTANTS: [(&str, &str); 7] = [
    ("HEADER_REQUIRED", wire::HEADER_REQUIRED),
    ("HEADER_SIGNATURE", wire::HEADER_SIGNATURE),
    ("HEADER_RESPONSE", wire::HEADER_RESPONSE),
    ("HEADER_SIGNATURE_V1", wire::HEADER_SIGNATURE_V1),
    ("HEADER_RESPONSE_V1", wire::HEADER_RESPONSE_V1),
    ("MCP_PAYMENT_META_KEY", wire::MCP_PAYMENT_META_KEY),
    ("MCP_PAYMENT_RESPONSE_META_KEY", wire::MCP_PAYMENT_RESPONSE_META_KEY),
];

#[apply(from_binding!)]
pub(super) struct PaidContent {
    /// Content blocks, or a tool result.
    content: Option<Anything>,
    receipt: Option<Anything>,
}

impl PaidContent {
    fn into_result(self) -> Result<RawObject, Error> {
        let result = self.content.and_then(|content| mcp::read_result(content.get()));
        let receipt = self.receipt.and_then(|receipt| RawObject::parse(receipt.get()));
        let (result, receipt) =
            result.and_then(mcp::with_content).zip(receipt).ok_or_else(|| {
                Error::argument("Give a list of content blocks or a tool result, and a receipt.")
            })?;
        let outcome = RawObject::default().with("success", &true);
        let outcome = pick(&receipt, &["success", "transaction", "network", "payer"], outcome);
        Ok(mcp::edit_meta(result, |meta| meta.set(wire::MCP_PAYMENT_RESPONSE_META_KEY, &outcome)))
    }
}

fn payment_meta(given: &RawObject) -> RawObject {
    let payment = RawObject::default().with("x402Version", &2);
    let payment =
        pick(given, &["x402Version", "resource", "accepted", "payload", "extensions"], payment);
    RawObject::default().with(wire::MCP_PAYMENT_META_KEY, &payment)
}

/// Copies the members that are present, in the order given.
fn pick(from: &RawObject, keys: &[&str], into: RawObject) -> RawObject {
    keys.iter().fold(into, |into, key| into.with_some(key, from.get(key)))
}

fn decode_base64_json(header: &RawValue) -> Option<Box<RawValue>> {
    RawValue::from_string(from_base64(&serde_json::from_str::<String>(header.get()).ok()?)?).ok()
}

/// A bad `authorization` or `signature` is the buyer's, and gets a verdict. The rest is the caller's.
#[apply(from_binding!)]
pub(super) struct AuthorizationCheck {
    authorization: Option<Anything>,
    signature: Option<Anything>,
    domain: Option<Anything>,
    /// Unix milliseconds.
    now: u64,
}

impl AuthorizationCheck {
    fn verdict(&self) -> Result<AuthorizationVerdict, Error> {
        let domain = self.domain.as_ref().and_then(|raw| serde_json::from_str(raw.get()).ok());
        let domain = domain.ok_or_else(|| {
            Error::argument(
                "The domain needs a name, a version, a chainId and a verifyingContract.",
            )
        })?;
        let signed = RawObject::default().with("authorization", &self.authorization);
        let signed = to_json(&signed.with("signature", &self.signature));
        Ok(match serde_json::from_str::<SignedAuthorization>(&signed) {
            Ok(signed) => signed.verify(&domain, self.now),
            Err(_) => AuthorizationVerdict {
                is_valid: false,
                payer: None,
                invalid_reason: Some("invalid_payload".into()),
            },
        })
    }
}
