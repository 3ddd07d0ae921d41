//! Finds the x402 message in whatever a person has copied.

use super::Sample;
use crate::common::*;
use crate::json::from_base64;
use crate::payer::challenge::{Challenge, MAX_CHALLENGE_BYTES};
use crate::payer::transport::{SellerReply, challenge_in, receipt_in};
use crate::wire::{self, SettleOutcome, X402Payment};

/// The members under which JSON-RPC, MCP and the facilitator API carry a message.
const WRAPPERS: [&str; 7] = [
    "result",
    "error",
    "params",
    "_meta",
    wire::MCP_PAYMENT_META_KEY,
    wire::MCP_DOTTED_PAYMENT_KEY,
    "paymentPayload",
];
/// Enough for a payment, encoded, in the `_meta` of a whole request.
const MAX_LAYERS: usize = 6;

pub(super) enum FoundMessage {
    Challenge(Challenge),
    /// With the offer that came beside it or in it.
    Payment(Box<X402Payment>, Option<Challenge>),
    Receipt(SettleOutcome),
}

impl FoundMessage {
    pub fn read(sample: Sample) -> Result<Self, Error> {
        let Some(text) = sample.text else {
            return Self::in_reply(sample.reply).ok_or_else(|| {
                Error::argument("The server asks for no payment. For an MCP server, name a `tool`.")
            });
        };
        if text.len() > MAX_CHALLENGE_BYTES {
            return Err(Error::argument("The input is more than 1 MiB."));
        }
        // An HTTP message, as `curl -i` prints it, has one in a header's value or in its body.
        let values = text.lines().filter_map(|line| Some(line.split_once(':')?.1));
        let body = text.split_once("\r\n\r\n").or_else(|| text.split_once("\n\n"));
        // JSON is copied with what stood around it, and `base64` folds its lines.
        let braced = text.find('{').and_then(|start| text.get(start..=text.rfind('}')?));
        let unfolded: String = text.split_whitespace().collect();
        let rest = [body.map(|(_, it)| it), braced, Some(&unfolded)].into_iter().flatten();
        let mut parts = [text.as_str()].into_iter().chain(values).chain(rest);
        let found = parts.find_map(|part| Self::find(part, MAX_LAYERS).transpose());
        found.unwrap_or_else(|| Err(fault_in(&text)))
    }

    fn in_reply(reply: SellerReply) -> Option<Self> {
        challenge_in(&reply).map(Self::Challenge).or_else(|| receipt_in(&reply).map(Self::Receipt))
    }

    fn find(text: &str, layers: usize) -> Result<Option<Self>, Error> {
        let Some(layers) = layers.checked_sub(1) else { return Ok(None) };
        let text = text.trim();
        let Some(object) = RawObject::parse(text) else {
            let inner = serde_json::from_str::<String>(text).ok().or_else(|| from_base64(text));
            return inner.map_or(Ok(None), |inner| Self::find(&inner, layers));
        };
        if object.get("payload").is_some() {
            let payment = X402Payment::from_json(text).map_err(|fault| {
                let why = fault.unwrap_or(Reason::Malformed).explanation();
                Error::argument(format!("A seller cannot read this payment. {why}"))
            })?;
            return Ok(Some(Self::Payment(payment.into(), offer_in(&object, "accepted"))));
        }
        let reply = serde_json::from_value(json!({ "result": text, "error": text }));
        let receipt = || {
            let is_receipt =
                ["transaction", "errorReason"].iter().any(|it| object.get(it).is_some());
            serde_json::from_str(text).ok().filter(|_| is_receipt).map(Self::Receipt)
        };
        if let Some(found) = reply.ok().and_then(Self::in_reply).or_else(receipt) {
            return Ok(Some(found));
        }
        let mut inside = WRAPPERS.iter().filter_map(|key| object.get(key));
        let found = inside.find_map(|raw| Self::find(raw.get(), layers).transpose()).transpose()?;
        Ok(match found {
            Some(Self::Payment(payment, echo)) => {
                Some(Self::Payment(payment, offer_in(&object, "paymentRequirements").or(echo)))
            }
            other => other,
        })
    }
}

/// Why no message was found.
fn fault_in(text: &str) -> Error {
    match serde_json::from_str::<Value>(text) {
        Err(error) if text.trim_start().starts_with('{') => {
            Error::argument(format!("That is not valid JSON: {error}."))
        }
        Ok(json) if json.get("accepts").is_some() => Error::argument(
            "A buyer cannot read this challenge. It needs a whole number in x402Version, and a \
             list in accepts.",
        ),
        _ => Error::argument(
            "No x402 challenge, payment or receipt is in that. Give a URL that asks for payment, a \
             file, a header, or JSON.",
        ),
    }
}

fn offer_in(holder: &RawObject, key: &str) -> Option<Challenge> {
    let challenge = format!(r#"{{"x402Version":2,"accepts":[{}]}}"#, holder.get(key)?.get());
    Challenge::parse(&challenge).filter(|challenge| !challenge.offers.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::to_base64;

    const PAYMENT: &str = r#"{"x402Version":1,"scheme":"exact","network":"base","payload":{}}"#;

    fn read(text: &str) -> Result<FoundMessage, Error> {
        FoundMessage::read(Sample {
            text: Some(text.into()),
            reply: SellerReply::default(),
            seller: None,
        })
    }

    #[test]
    fn a_careless_copy_is_read_and_a_broken_one_explained() {
        let encoded = to_base64(PAYMENT);
        let folded = format!("{}\r\n{}\r\n", &encoded[..76], &encoded[76..]);
        for text in [folded, format!("```json\n{PAYMENT}\n```")] {
            assert!(matches!(read(&text), Ok(FoundMessage::Payment(..))), "{text}");
        }
        for (text, cause) in [
            ("{\"accepts\": [],\n}", "trailing comma at line 2"),
            (r#"{"x402Version": "2", "accepts": []}"#, "whole number in x402Version"),
        ] {
            assert!(read(text).is_err_and(|error| error.message.contains(cause)), "{text}");
        }
    }

    #[test]
    fn a_payment_is_found_under_any_wrapping() {
        let mut rng = fastrand::Rng::with_seed(6);
        for _ in 0..500 {
            let mut text = PAYMENT.to_owned();
            for _ in 0..rng.usize(..3) {
                text = match rng.bool() {
                    true => format!("\"{}\"", to_base64(&text)),
                    false => format!(r#"{{"{}":{text}}}"#, WRAPPERS[rng.usize(..WRAPPERS.len())]),
                };
            }
            let header = format!("GET / HTTP/1.1\r\nHost: a\r\n> X-Payment:  {text}\r\n");
            let body = format!("POST / HTTP/1.1\nHost: a\n\n{text}\n");
            for form in [text, header, body] {
                assert!(matches!(read(&form), Ok(FoundMessage::Payment(..))), "{form}");
                assert!(read(&form.replace('"', "").replace('=', "%")[..40]).is_err(), "{form}");
            }
        }
    }
}
