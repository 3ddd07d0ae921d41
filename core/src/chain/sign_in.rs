//! A wallet's signed word that it is the caller (CAIP-122), as x402's `sign-in-with-x` carries it.

use super::evm::signature::{Recovery, recover};
use super::{EVM, SOLANA};
use crate::common::*;
use crate::json::from_base64;
use alloy_primitives::{Address, eip191_hash_message};

/// The domain of a seller that has no host. No site can have it.
pub const NO_SITE: &str = "pass.invalid";

/// Room for a contract wallet's signature.
const MAX_ENCODED_BYTES: usize = 16 << 10;

/// It has no `Debug`, so that its signature cannot be logged by accident.
#[skip_serializing_none]
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SignIn {
    pub domain: String,
    pub address: String,
    pub statement: Option<String>,
    pub uri: String,
    pub version: String,
    /// CAIP-2.
    pub chain_id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub nonce: String,
    pub issued_at: String,
    pub expiration_time: Option<String>,
    pub not_before: Option<String>,
    pub request_id: Option<String>,
    pub resources: Option<Vec<String>>,
    pub signature: String,
}

/// How accounts on a network sign. `None` if this build cannot check that.
pub fn kind_on(network: &str) -> Option<&'static str> {
    match network.split_once(':')?.0 {
        EVM => Some("eip191"),
        SOLANA if cfg!(feature = "solana") => Some("ed25519"),
        _ => None,
    }
}

/// Names a purchase to the seller that issued its ticket. No other seller can make it name one.
pub fn purchase_name(ticket_hash: B256) -> String {
    hex::encode(&ticket_hash[..16])
}

/// The host and port of a URL.
pub fn domain_of(url: &str) -> Option<&str> {
    url.split_once("://")?.1.split(['/', '?', '#']).next().filter(|it| !it.is_empty())
}

impl SignIn {
    /// Reads base64 of JSON.
    pub fn decode(encoded: &str) -> Option<Self> {
        let encoded = Some(encoded).filter(|it| it.len() <= MAX_ENCODED_BYTES)?;
        serde_json::from_str(&from_base64(encoded)?).ok()
    }

    /// The address in its one spelling.
    pub fn account(&self) -> Option<String> {
        match self.chain_id.split_once(':')?.0 {
            EVM => Some(self.address.parse::<Address>().ok()?.to_string()),
            _ => Some(self.address.clone()),
        }
    }

    /// What the wallet signs. `None` if a member could pass for several lines of another message.
    pub fn message(&self) -> Option<String> {
        kind_on(&self.chain_id).filter(|kind| *kind == self.kind)?;
        let (namespace, chain) = self.chain_id.split_once(':')?;
        let family = if namespace == EVM { "Ethereum" } else { "Solana" };
        let greeting = format!("{} wants you to sign in with your {family} account:", self.domain);
        let mut lines = vec![greeting, self.account()?, String::new()];
        lines.extend(self.statement.clone());
        // EIP-4361 keeps the line after an absent statement, and Solana's form does not.
        lines.extend((namespace == EVM || self.statement.is_some()).then(String::new));
        let members = [
            ("URI", Some(self.uri.as_str())),
            ("Version", Some(&self.version)),
            ("Chain ID", Some(chain)),
            ("Nonce", Some(&self.nonce)),
            ("Issued At", Some(&self.issued_at)),
            ("Expiration Time", self.expiration_time.as_deref()),
            ("Not Before", self.not_before.as_deref()),
            ("Request ID", self.request_id.as_deref()),
        ];
        lines.extend(members.iter().filter_map(|(name, it)| Some(format!("{name}: {}", (*it)?))));
        if let Some(all) = self.resources.as_ref().filter(|it| namespace == EVM || !it.is_empty()) {
            lines.push("Resources:".into());
            lines.extend(all.iter().map(|resource| format!("- {resource}")));
        }
        lines.iter().all(|line| !line.contains(char::is_control)).then(|| lines.join("\n"))
    }

    /// Whether the account's own key signed it. Only its chain can speak for a contract wallet.
    pub fn is_signed_by_key(&self) -> bool {
        if let Some((account, hash, signature)) = self.on_evm() {
            return recover(hash, &signature, account) != Recovery::Unrecognised;
        }
        #[cfg(feature = "solana")]
        if let (Some(message), Ok(signature), Ok(account)) =
            (self.message(), self.signature.parse(), self.address.parse())
        {
            return self.chain_id.starts_with(SOLANA)
                && super::svm::is_signed_by(message.as_bytes(), &signature, account);
        }
        false
    }

    /// The account, the hash that it signed and its signature. `None` on another family's chain.
    pub fn on_evm(&self) -> Option<(Address, B256, Bytes)> {
        self.chain_id.strip_prefix(EVM)?;
        let hash = eip191_hash_message(self.message()?);
        Some((self.address.parse().ok()?, hash, self.signature.parse().ok()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(chain_id: &str) -> SignIn {
        SignIn {
            domain: "shop.test".into(),
            address: "0x7e5f4552091a69125d5dfcb7b8c2659029395bdf".into(),
            uri: "https://shop.test/a".into(),
            version: "1".into(),
            chain_id: chain_id.into(),
            kind: kind_on(chain_id).unwrap().into(),
            nonce: "12345678".into(),
            issued_at: "2027-01-01T00:00:00Z".into(),
            ..SignIn::default()
        }
    }

    #[test]
    fn a_message_has_the_form_of_eip_4361() {
        assert_eq!(
            sample("eip155:1").message().unwrap(),
            "shop.test wants you to sign in with your Ethereum account:\n\
             0x7E5F4552091A69125d5DfCb7b8C2659029395Bdf\n\n\nURI: https://shop.test/a\n\
             Version: 1\nChain ID: 1\nNonce: 12345678\nIssued At: 2027-01-01T00:00:00Z"
        );
    }

    #[test]
    fn sign_ins_that_differ_never_have_one_message() {
        let mut rng = fastrand::Rng::with_seed(6);
        let pieces = ["", "a", "\n", "\r", "\nNonce: b", "\nRequest ID: c", "Resources:", "- d"];
        let mut seen = BTreeMap::new();
        for _ in 0..5_000 {
            let mut text = || rng.bool().then(|| rng.choice(pieces).unwrap().to_string());
            let it = SignIn {
                statement: text(),
                nonce: text().unwrap_or_default(),
                not_before: text(),
                request_id: text(),
                resources: text().map(|it| vec![it]),
                ..sample("eip155:1")
            };
            let Some(message) = it.message() else { continue };
            assert_eq!(*seen.entry(message).or_insert(to_json(&it)), to_json(&it));
        }
        assert!(seen.len() > 300);
    }
}
