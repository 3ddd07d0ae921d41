//! A Solana account that signs: a secret key, or the host's own signer.

use super::{Address, Signature, Transaction, is_signed_by, read_address};
use crate::chain::evm::{SignError, ask_signer};
use crate::chain::options::SolanaSignerOptions;
use crate::common::*;
use ed25519_dalek::{Signer as _, SigningKey};

/// It has no `Debug`, so that a key cannot be logged by accident.
#[derive(Clone)]
pub struct Signer {
    address: Address,
    source: Source,
}

#[derive(Clone)]
enum Source {
    Key(Box<SigningKey>),
    Host(Function<Value, String>),
}

impl Signer {
    /// Reads a secret key of 64 bytes, or `{ address, sign }`. No error quotes the value.
    pub fn read(setting: &Setting) -> Result<Self, Error> {
        if setting.value.get("address").is_some() {
            let SolanaSignerOptions { address, sign } = setting.read()?;
            return Ok(Self { address: read_address(&address)?, source: Source::Host(sign) });
        }
        let bytes = key_bytes(&setting.value).ok_or_else(|| {
            setting.error(
                "must be a Solana secret key of 64 bytes, in base58 or as a key file's list of \
                 numbers, or a signer",
            )
        })?;
        let key = SigningKey::from_keypair_bytes(&bytes).map_err(|_| {
            setting.error("is not a Solana secret key: its two halves do not match. Copy it again")
        })?;
        Ok(Self { address: key.verifying_key().to_bytes().into(), source: Source::Key(key.into()) })
    }

    pub fn address(&self) -> Address {
        self.address
    }

    pub async fn sign(&self, host: &dyn Host, message: &[u8]) -> Result<Signature, SignError> {
        let function = match &self.source {
            Source::Key(key) => return Ok(key.sign(message).to_bytes().into()),
            Source::Host(function) => function,
        };
        let reply = ask_signer(host, function, &json!({"message": hex::encode(message)})).await?;
        let signature = Signature::try_from(&reply[..]).ok();
        signature.filter(|it| is_signed_by(message, it, self.address)).ok_or(SignError::Wrong)
    }

    pub async fn sign_transaction(
        &self,
        host: &dyn Host,
        transaction: &Transaction,
    ) -> Result<Transaction, SignError> {
        let signature = self.sign(host, transaction.message()).await?;
        Ok(transaction.clone().with_signature(self.address, signature))
    }
}

/// Wallets export base58, `solana-keygen` writes a JSON list, and the bindings send bytes as hex.
fn key_bytes(value: &Value) -> Option<[u8; 64]> {
    if let Some(key) = ["key", "privateKey", "private_key"].iter().find_map(|name| value.get(name))
    {
        return key_bytes(key);
    }
    let list = |value| serde_json::from_value::<Vec<u8>>(value).ok()?.try_into().ok();
    let Some(text) = value.as_str() else { return list(value.clone()) };
    // Some readers of .env files keep the quotes.
    let text = text.trim().trim_matches(['"', '\'']);
    (text.parse::<Signature>().ok().map(Into::into))
        .or_else(|| hex::decode_to_array(text).ok())
        .or_else(|| list(serde_json::from_str(text).ok()?))
}
