//! Reads a seller's challenge, in v2 or v1, and writes the payment that answers it.

use super::errors::{Allowed, unsupported};
use crate::amount::parse_units;
use crate::chain::presets::caip2;
use crate::common::*;
use crate::json::from_base64;
use crate::wire::{MAX_PAYMENT_BYTES, PAYMENT_IDENTIFIER, PassTerms, SIGN_IN, TICKET};
use core::str::FromStr;

pub(super) const MAX_CHALLENGE_BYTES: usize = 1 << 20;
const MAX_OFFERS: usize = 1_024;
/// What the official SDKs assume when an offer names no `maxTimeoutSeconds`.
const USUAL_TIMEOUT_SECONDS: u64 = 300;
/// Room in a payment for its signed payload.
const PAYLOAD_BYTES: usize = 4 << 10;

/// It has no `Debug`, so that a ticket cannot be logged by accident.
pub(super) struct Challenge {
    pub version: u64,
    pub dialect: PaymentDialect,
    /// Those that could be read.
    pub offers: Vec<Offer>,
    pub url: Option<String>,
    pub description: Option<String>,
    pub error: Option<String>,
    whole: RawObject,
}

pub(super) struct Offer {
    pub scheme: String,
    /// CAIP-2, even in v1.
    pub network: String,
    pub amount: U256,
    pub asset: String,
    pub pay_to: String,
    pub timeout_seconds: u64,
    pub extra: Value,
    /// Sellers compare the echo with their offer literally, unknown members included.
    raw: Box<RawValue>,
}

/// How a seller wants its payment written.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum PaymentDialect {
    Standard,
    V1,
    /// Cloudflare's MCP sellers take an object for no payment at all.
    Base64,
}

impl Challenge {
    pub fn parse(text: &str) -> Option<Self> {
        let whole = RawObject::parse(Some(text).filter(|it| it.len() <= MAX_CHALLENGE_BYTES)?)?;
        let version = whole.read("x402Version")?;
        let accepts: Vec<&RawValue> = whole.read("accepts")?;
        // v1 describes the resource in each offer.
        let first = accepts.first().and_then(|raw| RawObject::parse(raw.get())).unwrap_or_default();
        let resource = whole.read::<RawObject>("resource").unwrap_or_default();
        Some(Self {
            version,
            dialect: if version == 1 { PaymentDialect::V1 } else { PaymentDialect::Standard },
            offers: accepts.iter().take(MAX_OFFERS).filter_map(|raw| Offer::read(raw)).collect(),
            url: resource.read("url").or_else(|| first.read("resource")),
            description: resource.read("description").or_else(|| first.read("description")),
            // Some sellers put an object there.
            error: whole.read("error").or_else(|| Some(whole.get("error")?.get().into())),
            whole,
        })
    }

    pub fn from_header(header: &str) -> Option<Self> {
        Self::parse(header.trim()).or_else(|| Self::parse(&from_base64(header)?))
    }

    /// Only Farebox issues tickets.
    pub fn has_ticket(&self) -> bool {
        self.offers.iter().any(|offer| offer.ticket().is_some())
    }

    pub fn extension(&self, name: &str) -> Option<RawObject> {
        self.whole.read::<RawObject>("extensions")?.read(name)
    }

    /// The period that a payment buys, if the seller says so.
    pub fn pass(&self) -> Option<PassTerms> {
        self.extension(SIGN_IN)?.read("pass").filter(|it: &PassTerms| it.id.len() <= 64)
    }

    /// Whether the payment, which echoes much of the challenge, would be within the limit.
    pub fn can_echo(&self, offer: &Offer) -> bool {
        let size = |key| self.whole.get(key).map_or(0, |raw| raw.get().len());
        let echo = offer.raw.get().len() + size("resource") + size("extensions");
        self.version == 1 || echo + PAYLOAD_BYTES <= MAX_PAYMENT_BYTES
    }

    /// `id` is used if the seller takes a `payment-identifier`.
    pub fn payment(&self, offer: &Offer, payload: &Value, id: &str) -> String {
        let mut payment = RawObject::default().with("x402Version", &self.version);
        if self.version == 1 {
            let offer = RawObject::parse(offer.raw.get()).unwrap_or_default();
            payment.set("scheme", &offer.get("scheme"));
            payment.set("network", &offer.get("network"));
            return to_json(&payment.with("payload", payload));
        }
        if let Some(resource) = self.whole.get("resource") {
            payment.set("resource", resource);
        }
        payment = payment.with("accepted", &offer.raw).with("payload", payload);
        if let Some(mut extensions) = self.whole.read::<RawObject>("extensions") {
            if let Some(extension) = extensions.read::<RawObject>(PAYMENT_IDENTIFIER) {
                let info = extension.read::<RawObject>("info").unwrap_or_default().with("id", id);
                extensions.set(PAYMENT_IDENTIFIER, &extension.with("info", &info));
            }
            payment.set("extensions", &extensions);
        }
        to_json(&payment)
    }
}

impl Offer {
    fn read(raw: &RawValue) -> Option<Self> {
        let offer = RawObject::parse(raw.get())?;
        let amount = offer.get("amount").or(offer.get("maxAmountRequired"))?.get();
        // Each of these is shown to people and kept in the history.
        let name = |key| {
            let is_name = |text: &String| {
                (1..=128).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic())
            };
            offer.read(key).filter(is_name)
        };
        let timeout = offer.read::<f64>("maxTimeoutSeconds").filter(|seconds| *seconds >= 1.0);
        Some(Self {
            scheme: name("scheme")?,
            network: caip2(&name("network")?),
            amount: parse_units(amount.trim_matches('"'))?,
            asset: name("asset")?,
            pay_to: name("payTo")?,
            timeout_seconds: timeout.map_or(USUAL_TIMEOUT_SECONDS, |seconds| seconds as u64),
            extra: offer.read("extra").filter(Value::is_object).unwrap_or(json!({})),
            raw: raw.to_owned(),
        })
    }

    pub fn recipient<Address: FromStr>(&self) -> Allowed<Address> {
        self.pay_to.parse().map_err(|_| unsupported("The recipient is not an address."))
    }

    pub fn extra_text(&self, key: &str) -> Option<&str> {
        self.extra[key].as_str()
    }

    pub fn ticket(&self) -> Option<&str> {
        self.extra_text(TICKET).filter(|ticket| !ticket.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OFFER: &str = r#"{"scheme":"exact","network":"eip155:1","amount":"50","asset":"0xA","payTo":"0xB","maxTimeoutSeconds":60,"extra":{"n":1.50},"new":[]}"#;

    fn challenge(offer: &str) -> String {
        format!(r#"{{"x402Version":2,"error":{{"a":1}},"accepts":[null,{offer}]}}"#)
    }

    #[test]
    fn the_offer_is_echoed_untouched() {
        let challenge = Challenge::parse(&challenge(OFFER)).unwrap();
        assert_eq!(
            challenge.payment(&challenge.offers[0], &json!({}), "id"),
            format!(r#"{{"x402Version":2,"accepted":{OFFER},"payload":{{}}}}"#)
        );
    }

    #[test]
    fn an_amount_is_digits_or_the_offer_is_left_out() {
        for amount in ["\"-5\"", "\"0x10\"", "\"1e3\"", "0.5", "\"\"", "null", "\" 5\""] {
            let text = challenge(&OFFER.replace("\"50\"", amount));
            assert!(Challenge::parse(&text).unwrap().offers.is_empty(), "{amount}");
        }
    }

    #[test]
    fn what_is_signed_for_is_what_the_echo_says_however_it_is_mutated() {
        let mut rng = fastrand::Rng::with_seed(4);
        let alphabet: Vec<char> = "{}[]\":,\\u019 é-.".chars().collect();
        let mut read = 0;
        for _ in 0..5_000 {
            let mut text: Vec<char> = challenge(OFFER).chars().collect();
            let at = rng.usize(..text.len());
            text[at] = alphabet[rng.usize(..alphabet.len())];
            let Some(found) = Challenge::parse(&String::from_iter(text)) else { continue };
            for offer in found.offers.iter().filter(|_| found.version == 2) {
                let payment = RawObject::parse(&found.payment(offer, &json!({}), "id")).unwrap();
                let echo: RawObject = payment.read("accepted").unwrap();
                assert_eq!(echo.read("payTo"), Some(offer.pay_to.clone()));
                assert_eq!(echo.read("amount").and_then(parse_units), Some(offer.amount));
                read += 1;
            }
        }
        assert!(read > 500);
    }
}
