use crate::Component;
use crate::text::{call, embed};
use crate::wit::codec::{Error, Guest};
use farebox_core::engine::{RawObject, to_json};

/// For the functions that give `null` where they find nothing.
fn find(function: &str, input: &str) -> Option<String> {
    call(function, input).ok().filter(|found| found != "null")
}

impl Guest for Component {
    fn to_mcp_payment_required(challenge: String) -> Result<String, Error> {
        call("toMcpPaymentRequired", &challenge)
    }

    fn to_mcp_payment_response(content: String, receipt: String) -> Result<String, Error> {
        let input = RawObject::default()
            .with("content", &embed(&content))
            .with("receipt", &embed(&receipt));
        call("toMcpPaymentResponse", &to_json(&input))
    }

    fn from_mcp_payment(params: String) -> Option<String> {
        find("fromMcpPayment", &params)
    }

    fn from_mcp_payment_required(result: String) -> Option<String> {
        find("fromMcpPaymentRequired", &result)
    }

    fn is_mcp_payment_required(result: String) -> bool {
        call("isMcpPaymentRequired", &result).is_ok_and(|answer| answer == "true")
    }

    fn from_mcp_payment_response(result: String) -> Option<String> {
        find("fromMcpPaymentResponse", &result)
    }

    fn build_mcp_payment_meta(payment: String) -> String {
        find("buildMcpPaymentMeta", &payment).unwrap_or_default()
    }

    fn decode_base64_json(header: String) -> Option<String> {
        find("decodeBase64Json", &to_json(&header))
    }

    fn verify_authorization(
        authorization: String,
        signature: String,
        domain: String,
        now: u64,
    ) -> Result<String, Error> {
        let input = RawObject::default()
            .with("authorization", &embed(&authorization))
            .with("signature", &signature)
            .with("domain", &embed(&domain))
            .with("now", &now);
        call("verifyAuthorization", &to_json(&input))
    }
}
