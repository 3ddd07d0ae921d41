//! Reads a buyer's payment, in any dialect. Nothing in it is trusted.

use super::{PAYMENT_IDENTIFIER, TICKET, TRANSFER_METHOD};
use crate::common::*;
use crate::json::{depth, from_base64};

pub const MAX_PAYMENT_BYTES: usize = 64 << 10;
pub const MAX_PAYMENT_DEPTH: usize = 32;

/// Why a payment that was sent cannot be read. `None` if none was sent.
pub type Unreadable = Option<Reason>;

/// It has no `Debug`, so that its signature and ticket cannot be logged by accident.
#[derive(Clone)]
pub struct X402Payment {
    pub version: u8,
    pub scheme: String,
    /// CAIP-2 in v2, a name in v1.
    pub network: String,
    pub asset: Option<String>,
    /// With `extra`, of the offer that the buyer echoed.
    pub amount: Option<U256>,
    pub extra: Value,
    /// The URL of the resource that the buyer echoed.
    pub resource_url: Option<String>,
    pub payload: Box<RawValue>,
    /// As they were written, to be passed on.
    pub extensions: Option<Box<RawValue>>,
    parsed_extensions: Value,
}

impl X402Payment {
    /// Reads JSON text that holds the payment as an object, or as a string in a header's form.
    pub fn from_json(text: &str) -> Result<Self, Unreadable> {
        if text == "null" {
            return Err(None);
        }
        if !text.starts_with('"') {
            return Self::from_object(text);
        }
        Self::from_header(&serde_json::from_str::<String>(text).map_err(|_| Reason::Malformed)?)
    }

    /// Reads base64 of JSON, or the JSON itself.
    pub fn from_header(text: &str) -> Result<Self, Unreadable> {
        let text = text.trim();
        if text.is_empty() {
            return Err(None);
        }
        if text.starts_with('{') {
            return Self::from_object(text);
        }
        if text.len() > MAX_PAYMENT_BYTES.div_ceil(3) * 4 {
            return Err(Some(Reason::TooLarge));
        }
        Self::from_object(&from_base64(text).ok_or(Reason::Malformed)?)
    }

    fn from_object(text: &str) -> Result<Self, Unreadable> {
        if text.len() > MAX_PAYMENT_BYTES {
            return Err(Some(Reason::TooLarge));
        }
        let whole: Value = serde_json::from_str(text).map_err(|error| {
            let too_deep = error.to_string().starts_with("recursion limit");
            if too_deep { Reason::TooDeep } else { Reason::Malformed }
        })?;
        if depth(&whole) > MAX_PAYMENT_DEPTH {
            return Err(Some(Reason::TooDeep));
        }
        Self::from_members(whole, text)
    }

    fn from_members(mut whole: Value, text: &str) -> Result<Self, Unreadable> {
        let raw = RawObject::parse(text).ok_or(Reason::Malformed)?;
        let version = whole["x402Version"].as_u64().filter(|version| matches!(version, 1 | 2));
        let version = version.ok_or(Reason::NoVersion)?;
        // v1 has the scheme and network at the top.
        let offer = if whole["accepted"].is_object() { &whole["accepted"] } else { &whole };
        let offered = |key| offer[key].as_str().map(str::to_owned).ok_or(Reason::NoOffer);
        let object = |key| raw.get(key).filter(|_| whole[key].is_object()).map(ToOwned::to_owned);
        Ok(Self {
            version: version as u8,
            scheme: offered("scheme")?,
            network: offered("network")?,
            asset: match &offer["asset"] {
                Value::Null if version == 1 => None,
                _ => Some(offered("asset")?),
            },
            amount: offer["amount"].as_str().and_then(|it| U256::from_str_radix(it, 10).ok()),
            extra: offer["extra"].clone(),
            resource_url: whole["resource"]["url"].as_str().map(String::from),
            payload: object("payload").ok_or(Reason::PayloadMalformed)?,
            extensions: object("extensions"),
            parsed_extensions: whole.get_mut("extensions").map(Value::take).unwrap_or_default(),
        })
    }

    pub fn transfer_method(&self) -> Option<&str> {
        self.extra[TRANSFER_METHOD].as_str()
    }

    pub fn ticket(&self) -> Option<&str> {
        self.extra[TICKET].as_str().filter(|ticket| !ticket.is_empty())
    }

    /// The `info` of an extension, or null.
    pub fn extension_info(&self, name: &str) -> &Value {
        &self.parsed_extensions[name]["info"]
    }

    /// The buyer's `payment-identifier`, which may be ill-formed.
    pub fn identifier(&self) -> Option<&str> {
        self.extension_info(PAYMENT_IDENTIFIER)["id"].as_str()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::{to_base64, to_json};

    const V2: &str = r#"{"x402Version":2,"accepted":{"scheme":"exact","network":"eip155:1","asset":"0x1","extra":{"ticket":"é"}},"payload":{"a":1.50}}"#;

    #[test]
    fn every_dialect_gives_the_same_payment() {
        for text in [V2.to_owned(), to_json(V2), to_json(&format!("{}\r\n", to_base64(V2)))] {
            let payment = X402Payment::from_json(&text).unwrap();
            assert_eq!((payment.ticket(), payment.payload.get()), (Some("é"), r#"{"a":1.50}"#));
        }
    }

    #[test]
    fn limits_are_named() {
        let nested = |levels| V2.replace("1.50", &("[".repeat(levels) + &"]".repeat(levels)));
        assert!(X402Payment::from_json(&nested(30)).is_ok());
        for levels in [31, 5_000] {
            assert_eq!(X402Payment::from_json(&nested(levels)).err(), Some(Some(Reason::TooDeep)));
        }
        let large = V2.replace("é", &"x".repeat(MAX_PAYMENT_BYTES));
        assert_eq!(X402Payment::from_json(&large).err(), Some(Some(Reason::TooLarge)));
        assert_eq!(
            X402Payment::from_header(&to_base64(&large)).err(),
            Some(Some(Reason::TooLarge))
        );
    }

    #[test]
    fn a_mutated_payment_is_read_only_if_it_is_still_json() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..5_000 {
            let mut text: Vec<char> = V2.chars().collect();
            for _ in 0..rng.usize(1..4) {
                let at = rng.usize(..text.len());
                text[at] = rng.choice("{}[]\":,\\u0 é".chars().collect::<Vec<_>>()).unwrap();
            }
            let text: String = text.into_iter().collect();
            if let Ok(payment) = X402Payment::from_json(&text) {
                let whole: Value = serde_json::from_str(&text).unwrap();
                assert_eq!(
                    payment.payload.get().parse::<Value>().ok().as_ref(),
                    Some(&whole["payload"])
                );
            }
        }
    }
}
