//! Which version of x402 a buyer is challenged in. One challenge cannot serve both.

use crate::common::*;
use crate::json::stringify;
use crate::wire::a2a::{REQUIRED_KEY, REQUIRED_V2_KEY};
use crate::wire::{X402Challenge, v1};

/// The extension's reference client reads nothing of a challenge that names any other network.
const REFERENCE_NETWORKS: [&str; 3] = ["eip155:8453", "eip155:84532", "eip155:43114"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    V1,
    V2,
}

impl Dialect {
    /// A payment shows what its buyer reads. Without one, or the seller's word, a buyer of A2A 0.3
    /// is taken for the reference client, which announces nothing and reads only v1.
    pub fn of(paid_in: Option<u8>, configured: Option<u64>, speaks_a2a_1: bool) -> Self {
        match paid_in.map(u64::from).or(configured) {
            Some(1) => Self::V1,
            None if !speaks_a2a_1 => Self::V1,
            _ => Self::V2,
        }
    }

    /// Adds the challenge to a status's metadata.
    pub fn ask(self, metadata: RawObject, challenge: &X402Challenge) -> RawObject {
        let whole = stringify(challenge);
        match (self == Self::V1).then(|| in_v1(challenge)).flatten() {
            Some(old) => metadata.with(REQUIRED_KEY, &old).with(REQUIRED_V2_KEY, &whole),
            None => metadata.with(REQUIRED_KEY, &whole),
        }
    }
}

fn in_v1(challenge: &X402Challenge) -> Option<RawObject> {
    let mut known = challenge.clone();
    known.accepts.retain(|terms| REFERENCE_NETWORKS.contains(&terms.network.as_str()));
    v1::challenge(&known)
}
