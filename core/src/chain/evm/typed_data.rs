//! An EIP-712 message, as a hash for a key and as JSON for a wallet.

use crate::prelude::*;
use alloy_sol_types::{Eip712Domain, SolStruct};
use serde_json::Map;

/// An EIP-712 message, ready to be signed.
pub struct TypedData {
    pub(crate) hash: B256,
    /// `{ domain, types, primaryType, message }`, as viem and eth_account take it.
    pub(crate) json: Value,
}

impl TypedData {
    /// `message` is `value` as JSON, with integers as decimal strings.
    pub fn new<S: SolStruct>(value: &S, domain: &Eip712Domain, message: Value) -> Self {
        let fields = [
            ("name", domain.name.as_ref().map(|name| json!(name))),
            ("version", domain.version.as_ref().map(|version| json!(version))),
            ("chainId", domain.chain_id.map(|id| json!(id.saturating_to::<u64>()))),
            ("verifyingContract", domain.verifying_contract.map(|at| json!(at.to_string()))),
        ];
        let fields: Map<_, _> =
            fields.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect();
        let types = types_in(&S::eip712_encode_type());
        Self {
            hash: value.eip712_signing_hash(domain),
            json: json!({"domain": fields, "types": types, "primaryType": S::NAME, "message": message}),
        }
    }
}

/// Reads EIP-712's own notation: `Mail(address to,Body body)Body(string text)`.
fn types_in(encoded: &str) -> Map<String, Value> {
    let member = |(kind, name): (&str, &str)| json!({"name": name, "type": kind});
    let members =
        |list: &str| list.split(',').filter_map(|m| m.split_once(' ').map(member)).collect();
    let structs = encoded.split(')').filter_map(|definition| definition.split_once('('));
    structs.map(|(name, list)| (name.to_owned(), members(list))).collect()
}
