//! The keys, ids and secrets of the checkout's records.

use crate::common::*;

/// What is stored of a random secret. Such a secret cannot be guessed, so a fast hash is enough,
/// and the time that a comparison of hashes takes says nothing about it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct SecretHash(B256);

impl SecretHash {
    pub fn of(secret: &str) -> Self {
        Self(keccak256(secret))
    }
}

pub fn key(kind: &str, id: &str) -> String {
    format!("farebox:checkout:{kind}:{id}")
}

/// A UUID that depends on `parts` alone, so that a repeated step names the same thing.
pub fn derived_id(parts: &[&str]) -> String {
    uuid_from(hash_parts(&parts.iter().map(|part| part.as_bytes()).collect::<Vec<_>>()).0)
}

/// A version 4 UUID, from the first half of `bytes`.
pub fn uuid_from(bytes: [u8; 32]) -> String {
    uuid::Builder::from_random_bytes(core::array::from_fn(|at| bytes[at])).into_uuid().to_string()
}

/// The id and the secret in the last segment of a link, which reads `<id>.<secret>`.
pub fn split_link(token: &str) -> Option<(String, &str)> {
    let (id, secret) = token.split_once('.')?;
    Some((uuid::Uuid::try_parse(id).ok()?.to_string(), secret))
}
