//! The functions that need no host.

use super::{parse_input, unknown};
use crate::chain::evm::Domain;
use crate::chain::evm::authorization::{AuthorizationVerdict, SignedAuthorization};
use crate::error::Error;
use crate::json::reserved::mark;
use crate::json::{RawObject, from_base64, stringify, to_json};
use crate::prelude::*;
use crate::wire::{self, mcp};
use serde_json::value::RawValue;
use serde_json::{Value, json};

pub(super) fn call(function: &str, input: &str) -> Result<String, Error> {
    let object = || RawObject::parse(&mark(input)).unwrap_or_default();
    Ok(match function {
        "constants" => to_json(&constants()),
        "toMcpPaymentRequired" => {
            to_json(&mcp::challenge_result(&stringify(&parse_input::<Value>(input)?)))
        }
        "toMcpPaymentResponse" => to_json(&payment_response(&object())?),
        "fromMcpPayment" => to_json(&mcp::payment_in(&object())),
        "fromMcpPaymentRequired" => to_json(&mcp::challenge_in(&object())),
        "isMcpPaymentRequired" => to_json(&mcp::challenge_in(&object()).is_some()),
        "fromMcpPaymentResponse" => to_json(&mcp::settlement_in(&object())),
        "buildMcpPaymentMeta" => to_json(&payment_meta(&object())),
        #[cfg(any(feature = "full", feature = "checkout"))]
        "isPublicAddress" => {
            let address = parse_input::<String>(input)?.parse();
            to_json(&address.is_ok_and(crate::guard::is_public))
        }
        #[cfg(feature = "checkout")]
        "checkoutTools" => to_json(&super::checkout::definitions(input)?),
        #[cfg(feature = "full")]
        "receiptOf" => to_json(&crate::payer::receipt_in(&parse_input(input).unwrap_or_default())),
        "decodeBase64Json" => to_json(&decode_base64_json(input)),
        "verifyAuthorization" => to_json(&verify_authorization(input)?),
        #[cfg(feature = "full")]
        "signJwt" => to_json(&crate::settle::coinbase::sign_jwt(&object())?),
        _ => return Err(unknown("function", function)),
    })
}

fn constants() -> Value {
    json!({
        "HEADER_REQUIRED": wire::HEADER_REQUIRED,
        "HEADER_SIGNATURE": wire::HEADER_SIGNATURE,
        "HEADER_RESPONSE": wire::HEADER_RESPONSE,
        "HEADER_SIGNATURE_V1": wire::HEADER_SIGNATURE_V1,
        "HEADER_RESPONSE_V1": wire::HEADER_RESPONSE_V1,
        "MCP_PAYMENT_META_KEY": wire::MCP_PAYMENT_META_KEY,
        "MCP_PAYMENT_RESPONSE_META_KEY": wire::MCP_PAYMENT_RESPONSE_META_KEY,
    })
}

/// Copies the members that are present, in the order given.
fn pick(from: &RawObject, keys: &[&str], into: RawObject) -> RawObject {
    let members = keys.iter().filter_map(|key| Some((key, from.get(key)?)));
    members.fold(into, |into, (key, value)| into.with(key, value))
}

fn payment_response(input: &RawObject) -> Result<RawObject, Error> {
    let result = input.get("content").and_then(|content| mcp::as_result(content.get()));
    let (result, receipt) = result.zip(input.read::<RawObject>("receipt")).ok_or_else(|| {
        Error::argument("Give a list of content blocks or a tool result, and a receipt.")
    })?;
    let outcome = RawObject::default().with("success", &true);
    let outcome = pick(&receipt, &["success", "transaction", "network", "payer"], outcome);
    Ok(mcp::with_meta(result, wire::MCP_PAYMENT_RESPONSE_META_KEY, &outcome))
}

fn payment_meta(input: &RawObject) -> RawObject {
    let payment = RawObject::default().with("x402Version", &2);
    let payment =
        pick(input, &["x402Version", "resource", "accepted", "payload", "extensions"], payment);
    RawObject::default().with(wire::MCP_PAYMENT_META_KEY, &payment)
}

fn decode_base64_json(input: &str) -> Option<Box<RawValue>> {
    RawValue::from_string(from_base64(&serde_json::from_str::<String>(input).ok()?)?).ok()
}

fn verify_authorization(input: &str) -> Result<AuthorizationVerdict, Error> {
    let object = RawObject::parse(input).unwrap_or_default();
    let (domain, now) =
        object.read::<Domain>("domain").zip(object.read("now")).ok_or_else(|| {
            Error::argument(
                "The domain needs a name, a version, a chainId and a verifyingContract.",
            )
        })?;
    Ok(match serde_json::from_str::<SignedAuthorization>(input) {
        Ok(signed) => signed.verify(&domain, now),
        Err(_) => AuthorizationVerdict {
            is_valid: false,
            payer: None,
            invalid_reason: Some("invalid_payload".into()),
        },
    })
}
