//! Coinbase's hosted facilitator, which wants a fresh JWT for each request.

use super::options::CoinbaseKey;
use crate::common::*;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT, URL_SAFE_NO_PAD};

pub const URL: &str = "https://api.cdp.coinbase.com/platform/v2/x402";

/// Every binding supplies this function. JavaScript has WebCrypto, which spares a seller's Worker
/// two more curves; the others hand the argument to the engine's function of that name.
pub const SIGN_JWT: &str = "signJwt";

const LIFETIME_SECONDS: u64 = 120;

/// Each algorithm's name in a JWT, and the PKCS#8 encoding of its key up to the 32 secret bytes.
type Algorithm = (&'static str, &'static [u8]);
const ED25519: Algorithm = ("EdDSA", &hex!("302e020100300506032b657004220420"));
const P256: Algorithm =
    ("ES256", &hex!("3041020100301306072a8648ce3d020106082a8648ce3d030107042730250201010420"));

/// It has no `Debug`, so that it cannot be logged by accident.
#[derive(Clone)]
pub struct ApiKey {
    id: String,
    algorithm: &'static str,
    /// In base64.
    pkcs8: String,
}

/// What the `signJwt` callback and function take. They give the signature in base64.
#[apply(to_binding!)]
#[derive(Deserialize)]
pub struct SigningJob {
    #[cfg_attr(feature = "schema", schemars(extend("enum" = ["EdDSA", "ES256"])))]
    algorithm: String,
    /// PKCS#8, in base64.
    key: String,
    message: String,
}

impl ApiKey {
    pub fn new(given: CoinbaseKey) -> Result<Self, Error> {
        let CoinbaseKey { api_key_id: id, api_key_secret: secret } = given;
        if id.value.is_empty() {
            return Err(id.error("is empty"));
        }
        let ((algorithm, prefix), bytes) = read_secret(&secret.value).ok_or_else(|| {
            secret.error("must be a whole Ed25519 key in base64, or a P-256 private key in PEM")
        })?;
        Ok(Self { id: id.value, algorithm, pkcs8: STANDARD.encode([prefix, &bytes].concat()) })
    }

    /// The `Authorization` header, which is good for this method and path alone.
    pub async fn authorize(
        &self,
        host: &dyn Host,
        request: &HttpRequest,
    ) -> Result<String, Failure> {
        let url = fluent_uri::Iri::parse(request.url.as_str()).or(Err(FailureKind::Unsent))?;
        let authority = url.authority().ok_or(FailureKind::Unsent)?.as_str().to_ascii_lowercase();
        let now = host.now() / 1000;
        let header = RawObject::default()
            .with("alg", self.algorithm)
            .with("kid", &self.id)
            .with("typ", "JWT")
            .with("nonce", &random_id(host));
        let claims = RawObject::default()
            .with("sub", &self.id)
            .with("iss", "cdp")
            .with("uris", &[format!("{} {authority}{}", request.method, url.path().as_str())])
            .with("iat", &now)
            .with("nbf", &now)
            .with("exp", &(now + LIFETIME_SECONDS));
        let message = [header, claims].map(|part| URL_SAFE_NO_PAD.encode(to_json(&part))).join(".");
        let (algorithm, key) = (self.algorithm.into(), self.pkcs8.clone());
        let job = SigningJob { algorithm, key, message };
        let reply = host.call(SIGN_JWT, to_raw(&job), Some(request.timeout_ms)).await?;
        let signature = serde_json::from_str::<String>(&reply).ok();
        let signature = signature.and_then(|text| STANDARD.decode(text).ok());
        let signature = URL_SAFE_NO_PAD.encode(signature.ok_or(FailureKind::Unsent)?);
        Ok(format!("Bearer {}.{signature}", job.message))
    }
}

/// Takes the secret as Coinbase's portal shows it, and as `.env` files leave it: in quotes, on one
/// line, or with `\n` spelt out. Both encodings of a P-256 key are fixed around the scalar, which
/// spares every seller's Worker an ASN.1 parser.
fn read_secret(text: &str) -> Option<(Algorithm, [u8; 32])> {
    const P256_OID: [u8; 10] = hex!("06082a8648ce3d030107");
    /// In SEC 1 and in PKCS#8 alike: version 1, then a string of 32 bytes.
    const BEFORE_SCALAR: [u8; 5] = hex!("0201010420");

    let text = text.trim_matches(['"', '\'']).replace("\\n", "").replace("\\r", "");
    let pem = text.split_once("PRIVATE KEY-----").map(|(_, rest)| rest.split('-').next());
    let encoded: String = pem.unwrap_or(Some(&text))?.split_whitespace().collect();
    let bytes = STANDARD_PAD_INDIFFERENT.decode(encoded).ok()?;
    if pem.is_none() {
        // The seed, then the public key.
        return (bytes.len() == 64).then_some((ED25519, *bytes.first_chunk()?));
    }
    let find = |part: &[u8]| bytes.windows(part.len()).position(|window| window == part);
    find(&P256_OID)?;
    Some((P256, *bytes[find(&BEFORE_SCALAR)? + BEFORE_SCALAR.len()..].first_chunk()?))
}

/// Answers the `signJwt` call, with the signature in base64.
#[cfg(feature = "jwt")]
pub fn sign_jwt(job: &SigningJob) -> Result<String, Error> {
    use p256::ecdsa::signature::Signer;

    let sign = || {
        let key = STANDARD.decode(&job.key).ok()?;
        if let Some(seed) = key.strip_prefix(ED25519.1) {
            let key = ed25519_dalek::SigningKey::try_from(seed).ok()?;
            return Some(STANDARD.encode(key.try_sign(job.message.as_bytes()).ok()?.to_bytes()));
        }
        let key = p256::ecdsa::SigningKey::from_slice(key.strip_prefix(P256.1)?).ok()?;
        let signature: p256::ecdsa::Signature = key.try_sign(job.message.as_bytes()).ok()?;
        Some(STANDARD.encode(signature.to_bytes()))
    };
    sign().ok_or_else(|| Error::argument("The API key cannot sign."))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pem(der: &[u8]) -> String {
        let label = "PRIVATE KEY-----";
        format!("-----BEGIN {label}\n{}\n-----END {label}\n", STANDARD.encode(der))
    }

    #[test]
    fn a_key_cut_short_is_refused() {
        let der = [P256.1, &[7; 32]].concat();
        assert_eq!(read_secret(&pem(&der)), Some((P256, [7; 32])));
        assert_eq!(read_secret(&STANDARD.encode([7; 64])), Some((ED25519, [7; 32])));
        for length in 0..der.len() {
            assert_eq!(read_secret(&pem(&der[..length])), None);
        }
        for length in 0..64 {
            assert_eq!(read_secret(&STANDARD.encode(vec![7; length])), None);
        }
    }

    #[test]
    fn stray_white_space_never_changes_a_key() {
        let mut rng = fastrand::Rng::with_seed(11);
        for _ in 0..500 {
            let bytes: [u8; 64] = core::array::from_fn(|_| rng.u8(..));
            let mut pieces: Vec<_> = STANDARD.encode(bytes).chars().map(String::from).collect();
            for _ in 0..4 {
                let space = rng.choice([" ", "\n", "\r\n", "\\n", "\t"]).unwrap();
                pieces.insert(rng.usize(..=pieces.len()), space.into());
            }
            assert_eq!(read_secret(&pieces.concat()).unwrap().1, bytes[..32]);
        }
    }
}
