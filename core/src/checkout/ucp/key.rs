//! The P-256 key that signs our requests.

use crate::error::Error;
use crate::host::Host;
use crate::json::to_json;
use crate::options::Setting;
use crate::prelude::*;
use crate::store::{self, Record, StoreError};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use p256::ecdsa::signature::Signer;
use p256::ecdsa::{Signature, SigningKey};
use p256::pkcs8::DecodePrivateKey;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

const STORE_KEY: &str = "farebox:ucp:key";

#[derive(Clone)]
pub(super) struct Key {
    secret: SigningKey,
    /// The RFC 7638 thumbprint, so that a new key has a new id.
    pub id: String,
}

#[derive(Serialize, Deserialize)]
struct StoredKey {
    d: String,
}

impl Record for StoredKey {
    const FORMAT: u32 = 1;
}

store::fixtures!(StoredKey: "ucp-key");

impl Key {
    fn new(secret: SigningKey) -> Self {
        let id = URL_SAFE_NO_PAD.encode(Sha256::digest(to_json(&coordinates(&secret))));
        Self { secret, id }
    }

    pub fn from_setting(setting: &Setting) -> Result<Self, Error> {
        // A `.env` file holds a PEM on one line, with its line ends spelt out.
        let pem = setting.text()?.replace("\\n", "\n");
        SigningKey::from_pkcs8_pem(&pem).map(Self::new).map_err(|_| {
            setting.error(
                "must be a P-256 key that starts with -----BEGIN PRIVATE KEY-----. Make one with: \
                 openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256",
            )
        })
    }

    /// The key that all replicas share. The first to need it makes it.
    pub async fn from_store(host: &dyn Host) -> Result<Self, StoreError> {
        loop {
            if let Some(stored) = store::load::<StoredKey>(host, STORE_KEY).await? {
                let bytes = URL_SAFE_NO_PAD.decode(stored.record.d).unwrap_or_default();
                let secret = SigningKey::from_slice(&bytes).map_err(|_| StoreError::Unreadable)?;
                return Ok(Self::new(secret));
            }
            let Ok(secret) = SigningKey::from_slice(&host.random()) else { continue };
            let record = StoredKey { d: URL_SAFE_NO_PAD.encode(secret.to_bytes()) };
            if store::save(host, STORE_KEY, 0, &record, None).await? {
                return Ok(Self::new(secret));
            }
        }
    }

    pub fn public_jwk(&self) -> Value {
        let mut jwk = coordinates(&self.secret);
        for (name, value) in [("kid", self.id.as_str()), ("use", "sig"), ("alg", "ES256")] {
            jwk[name] = value.into();
        }
        jwk
    }

    /// ES256, as the 64 bytes of r and s.
    pub fn sign(&self, message: &str) -> Vec<u8> {
        let signature: Signature = self.secret.sign(message.as_bytes());
        signature.to_vec()
    }
}

/// The members are in the order that a thumbprint needs.
fn coordinates(secret: &SigningKey) -> Value {
    let point = secret.verifying_key().to_sec1_point(false);
    let (x, y) = point.as_bytes()[1..].split_at(32);
    let [x, y] = [x, y].map(|coordinate| URL_SAFE_NO_PAD.encode(coordinate));
    json!({"crv": "P-256", "kty": "EC", "x": x, "y": y})
}
