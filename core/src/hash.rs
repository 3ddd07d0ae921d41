//! The hash from which keys and fingerprints are made.

use crate::prelude::*;

/// Hashes a list so that no other list gives the same bytes.
pub fn hash_parts(parts: &[&[u8]]) -> B256 {
    let mut bytes = Vec::with_capacity(parts.iter().map(|part| 8 + part.len()).sum());
    for part in parts {
        bytes.extend((part.len() as u64).to_be_bytes());
        bytes.extend(*part);
    }
    keccak256(bytes)
}
