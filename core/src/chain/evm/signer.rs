//! An account that signs: a private key, or the host's own signer.

use super::read_address;
use super::signature::{Recovery, address_of, recover};
use super::transaction::{SignedTransaction, Transaction, signature_in};
use super::typed_data::TypedData;
use crate::chain::options::{KeyHolder, SignerOptions};
use crate::common::*;
use alloy_primitives::Address;
use k256::ecdsa::{Signature, SigningKey};

/// Long enough for a key service or a person, and within the minute that a Solana blockhash lasts.
const TIMEOUT: Millis = 30_000;

/// It has no `Debug`, so that a key cannot be logged by accident.
#[derive(Clone)]
pub struct Signer {
    address: Address,
    source: Source,
}

#[derive(Clone)]
enum Source {
    Key(SigningKey),
    Host(Box<SignerOptions>),
}

/// Why there is no signature.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display)]
pub enum SignError {
    /// The host's signer lacks this function, and `sign` too.
    #[display("The signer has neither {_0} nor sign.")]
    Unsupported(&'static str),
    /// The host's signer threw, or did not answer.
    #[display("The signer failed.")]
    Failed(Failure),
    /// What came back is not the account's signature of what was asked.
    #[display("The signer's answer is not a signature by its address.")]
    Wrong,
}

impl Signer {
    /// Reads a private key, or `{ address, signTypedData, signTransaction, sign }`.
    /// No error quotes the value.
    pub(crate) fn read(setting: &Setting) -> Result<Self, Error> {
        if !setting.value.is_object() {
            return Self::read_key(setting);
        }
        if ["key", "privateKey", "private_key"].iter().any(|name| !setting.value[name].is_null()) {
            return match setting.read()? {
                KeyHolder { key: Some(key), private_key: None }
                | KeyHolder { key: None, private_key: Some(key) } => Self::read_key(&key),
                _ => Err(setting.error("has both `key` and `privateKey`. Give one")),
            };
        }
        let host: SignerOptions = setting.read()?;
        let signer =
            Self { address: read_address(&host.address)?, source: Source::Host(host.into()) };
        match signer.signs_transactions() || signer.signs_typed_data() {
            true => Ok(signer),
            false => Err(setting.error("needs `signTypedData`, `signTransaction` or `sign`")),
        }
    }

    fn read_key(setting: &Setting) -> Result<Self, Error> {
        let text = setting.value.as_str().unwrap_or_default().trim().to_ascii_lowercase();
        // Some readers of .env files keep the quotes.
        let text = text.trim_matches(['"', '\'']);
        let key = text.parse::<B256>().ok().and_then(|bytes| Self::from_key(&bytes));
        key.ok_or_else(|| {
            setting.error(if text.parse::<Address>().is_ok() {
                "is an address. Give the account's private key: 64 hex digits"
            } else if text.split_whitespace().count() >= 12 {
                "is a recovery phrase. Give one account's private key: 64 hex digits"
            } else {
                "must be a private key of 64 hex digits, or a signer"
            })
        })
    }

    /// `None` for zero, and for a number past the curve's order.
    pub fn from_key(key: &B256) -> Option<Self> {
        let key = SigningKey::from_slice(key.as_slice()).ok()?;
        Some(Self { address: address_of(key.verifying_key()), source: Source::Key(key) })
    }

    /// The account that signs.
    pub fn address(&self) -> Address {
        self.address
    }

    pub(crate) fn signs_transactions(&self) -> bool {
        self.host().is_none_or(|it| it.sign.is_some() || it.sign_transaction.is_some())
    }

    pub(crate) fn signs_typed_data(&self) -> bool {
        self.host().is_none_or(|it| it.sign.is_some() || it.sign_typed_data.is_some())
    }

    fn host(&self) -> Option<&SignerOptions> {
        if let Source::Host(functions) = &self.source { Some(functions) } else { None }
    }

    /// EIP-712. Gives 65 bytes, with a low `s` and a `v` of 27 or 28.
    pub async fn sign_typed_data(
        &self,
        host: &dyn Host,
        data: &TypedData,
    ) -> Result<Bytes, SignError> {
        match self.host().and_then(|it| it.sign_typed_data.as_ref()) {
            Some(function) => {
                self.checked(data.hash, &ask_signer(host, function, &data.json).await?)
            }
            None => self.sign_hash(host, data.hash, "signTypedData").await,
        }
    }

    /// EIP-191, as `personal_sign` does it.
    pub(crate) async fn sign_message(
        &self,
        host: &dyn Host,
        text: &str,
    ) -> Result<Bytes, SignError> {
        let hash = alloy_primitives::eip191_hash_message(text);
        match self.host().and_then(|it| it.sign_message.as_ref()) {
            Some(function) => {
                self.checked(hash, &ask_signer(host, function, &json!({"message": text})).await?)
            }
            None => self.sign_hash(host, hash, "signMessage").await,
        }
    }

    pub(crate) async fn sign_transaction(
        &self,
        host: &dyn Host,
        transaction: &Transaction,
    ) -> Result<SignedTransaction, SignError> {
        let hash = transaction.signing_hash();
        let signature = match self.host().and_then(|it| it.sign_transaction.as_ref()) {
            // Only the signature is taken, so the host cannot alter what is sent.
            Some(function) => {
                let raw = ask_signer(host, function, &transaction.json()).await?;
                self.checked(hash, &signature_in(&raw).ok_or(SignError::Wrong)?)?
            }
            None => self.sign_hash(host, hash, "signTransaction").await?,
        };
        transaction.with_signature(&signature).ok_or(SignError::Wrong)
    }

    async fn sign_hash(
        &self,
        host: &dyn Host,
        hash: B256,
        wanted: &'static str,
    ) -> Result<Bytes, SignError> {
        match &self.source {
            Source::Key(key) => {
                let (signature, id) = key.sign_prehash_recoverable(hash.as_slice());
                Ok([&signature.to_bytes()[..], &[27 + u8::from(id.is_y_odd())]].concat().into())
            }
            Source::Host(functions) => {
                let function = functions.sign.as_ref().ok_or(SignError::Unsupported(wanted))?;
                self.checked(hash, &ask_signer(host, function, &json!({"hash": hash})).await?)
            }
        }
    }

    /// Key services give `r ‖ s` with no `v` and either `s`, so `v` is found by recovery.
    fn checked(&self, hash: B256, given: &[u8]) -> Result<Bytes, SignError> {
        let rs = given.get(..64).filter(|_| given.len() <= 65).ok_or(SignError::Wrong)?;
        let rs = Signature::from_slice(rs).map_err(|_| SignError::Wrong)?.normalize_s().to_bytes();
        let mut candidates = [27, 28].into_iter().map(|v| Bytes::from([&rs[..], &[v]].concat()));
        let found =
            candidates.find(|with_v| recover(hash, with_v, self.address) == Recovery::Signer);
        found.ok_or(SignError::Wrong)
    }
}

/// Calls one of a host's signing functions, which answer with hex.
pub async fn ask_signer(
    host: &dyn Host,
    function: &str,
    argument: &Value,
) -> Result<Bytes, SignError> {
    let reply = host.call(function, to_raw(argument), Some(TIMEOUT)).await;
    let text: String =
        serde_json::from_str(&reply.map_err(SignError::Failed)?).map_err(|_| SignError::Wrong)?;
    text.parse().map_err(|_| SignError::Wrong)
}

impl SignError {
    /// For the operator.
    pub fn to_report(self) -> Report {
        let report = Report::new("signer_failed", self.to_string());
        match self {
            Self::Failed(failure) => report.caused_by(failure),
            _ => report,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloy_primitives::address;

    fn read(text: &str) -> Result<Address, String> {
        let setting = Setting { name: "relayer".into(), value: text.into() };
        Signer::read(&setting).map(|signer| signer.address()).map_err(|error| error.message)
    }

    #[test]
    fn a_key_is_read_however_it_was_pasted() {
        let key = "ab".repeat(31) + "01";
        let expected = read(&key).unwrap();
        for text in [format!(" 0x{key}\r\n"), format!("0X{key}").to_uppercase(), format!("'{key}'")]
        {
            assert_eq!(read(&text), Ok(expected));
        }
        let one = address!("0x7E5F4552091A69125d5DfCb7b8C2659029395Bdf");
        assert_eq!(read(&format!("{:064x}", 1)), Ok(one));
    }

    #[test]
    fn what_is_not_a_key_is_named_and_never_quoted() {
        for (text, cause) in [
            ("ab".repeat(20), "is an address"),
            ("word ".repeat(12), "recovery phrase"),
            ("ab".repeat(31), "64 hex digits"),
            ("ff".repeat(32), "64 hex digits"),
        ] {
            let message = read(&text).unwrap_err();
            assert!(message.contains(cause) && !message.contains(&text[..8]), "{message}");
        }
    }
}
