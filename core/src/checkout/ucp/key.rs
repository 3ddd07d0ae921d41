//! The P-256 key that signs our requests.

use crate::common::*;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use p256::ecdsa::signature::Signer;
use p256::ecdsa::{Signature, SigningKey};
use p256::pkcs8::DecodePrivateKey;
use sha2::{Digest, Sha256};

const STORE_KEY: &str = "farebox:ucp:key";

#[derive(Clone)]
pub(super) struct RequestSigner {
    secret: SigningKey,
    /// The RFC 7638 thumbprint, so that a new key has a new id.
    pub id: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct SigningKeyRecord {
    d: String,
}

store::record!(SigningKeyRecord, fixture = ucp_key);

impl RequestSigner {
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
        let keep_or_make = |found: &mut Option<SigningKeyRecord>| {
            Ok::<_, StoreError>(found.get_or_insert_with(|| generate(host)).clone())
        };
        let record = match store::read(host, STORE_KEY).await? {
            Some(record) => record,
            None => Update::idempotent(host, STORE_KEY).try_change(keep_or_make).await?,
        };
        let bytes = URL_SAFE_NO_PAD.decode(record.d).unwrap_or_default();
        SigningKey::from_slice(&bytes).map(Self::new).map_err(|_| StoreError::Unreadable)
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

fn generate(host: &dyn Host) -> SigningKeyRecord {
    loop {
        if let Ok(secret) = SigningKey::from_slice(&host.random()) {
            return SigningKeyRecord { d: URL_SAFE_NO_PAD.encode(secret.to_bytes()) };
        }
    }
}

/// The members are in the order that a thumbprint needs.
fn coordinates(secret: &SigningKey) -> Value {
    let point = secret.verifying_key().to_sec1_point(false);
    let (x, y) = point.as_bytes()[1..].split_at(32);
    let [x, y] = [x, y].map(|coordinate| URL_SAFE_NO_PAD.encode(coordinate));
    json!({"crv": "P-256", "kty": "EC", "x": x, "y": y})
}
