//! Sends an event as the Standard Webhooks specification has it.

use crate::common::*;
use crate::options::Url;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

const MIN_SECRET_BYTES: usize = 16;
/// The specification's libraries read a secret with or without its padding.
const SECRETS: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

options! {
    /// Where each change of a sale is posted.
    pub struct WebhookOptions {
        url: Url = "the URL that events are posted to",
        /// `whsec_` and then base64. The receiver checks each signature with it.
        secret: Setting<String> = "\"whsec_\" and the output of: openssl rand -base64 32",
    }
}

pub struct Webhook {
    url: String,
    mac: Hmac<Sha256>,
}

impl Webhook {
    pub fn new(WebhookOptions { url, secret }: WebhookOptions) -> Result<Self, Error> {
        let key = SECRETS.decode(secret.value.trim_start_matches("whsec_")).ok();
        let mac = key
            .filter(|key| key.len() >= MIN_SECRET_BYTES)
            .and_then(|key| Hmac::new_from_slice(&key).ok());
        let wrong = "must be \"whsec_\" and then base64 of at least 16 random bytes. Make them with: \
                     openssl rand -base64 32";
        Ok(Self { url: url.0, mac: mac.ok_or_else(|| secret.error(wrong))? })
    }

    /// The timestamp is this try's, so that a receiver can refuse a replay.
    pub fn request(&self, id: &str, body: String, now: Millis, timeout: Millis) -> HttpRequest {
        let seconds = (now / 1000).to_string();
        let mac = self.mac.clone().chain_update([id, &seconds, &body].join("."));
        let signature = format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes()));
        let mut request = HttpRequest::post_json(&self.url, body, timeout);
        let headers = [("id", id.into()), ("timestamp", seconds), ("signature", signature)];
        request.headers.extend(headers.map(|(name, value)| (format!("webhook-{name}"), value)));
        request
    }
}
