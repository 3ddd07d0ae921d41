//! Transfers of the model chain's token, presented by their hash.

use super::Cheque;
use crate::chain::{CHAIN_ID, SELLER, TOKEN, block_at};
use crate::scenario::Rail;
use crate::world::World;
use alloy_primitives::{B256, U64, U256, hex, keccak256};
use alloy_sol_types::SolCall;
use farebox_core::internals::proof::{TransferProof, transferCall};
use farebox_core::internals::signature::address_of;
use farebox_core::internals::transfer::SIGNED_PROOF;
use k256::ecdsa::SigningKey;
use serde_json::{Value, json};

pub fn issue(ticket: &str) -> (Cheque, Value) {
    let (key, hash) = (SigningKey::from_slice(&[1; 32]).unwrap(), keccak256(ticket));
    let (from, value) = (address_of(key.verifying_key()), U256::from(50_000));
    let proof = TransferProof::new(CHAIN_ID, hash, SELLER, ticket).signing_hash(CHAIN_ID);
    let (signature, id) = key.sign_prehash_recoverable(&proof[..]);
    let signature = hex::encode_prefixed([&signature.to_bytes()[..], &[id.to_byte()]].concat());
    let payment = json!({
        "accepted": {"scheme": SIGNED_PROOF, "network": format!("eip155:{CHAIN_ID}"), "asset": TOKEN},
        "payload": {"txHash": hash, "signature": signature},
    });
    let event = keccak256("Transfer(address,address,uint256)");
    // It serves as the transaction and as its receipt.
    let shown = json!({
        "from": from,
        "to": TOKEN,
        "value": "0x0",
        "input": hex::encode_prefixed(transferCall { to: SELLER, value }.abi_encode()),
        "logs": [{
            "address": TOKEN,
            "topics": [event, from.into_word(), SELLER.into_word()],
            "data": B256::from(value),
            "transactionHash": hash,
        }],
    });
    (Cheque { nonce: hash, transaction: hash.to_string(), expires_at: u64::MAX, shown }, payment)
}

impl World {
    /// A transfer that reverts has first succeeded, in a block that is replaced before it is confirmed.
    pub(super) fn has_forks(&self) -> bool {
        self.scenario.rail == Rail::EvmProof && self.scenario.confirmations > 1
    }

    pub(super) fn answer_for_evm_proof(&mut self, request: &Value) -> Value {
        let is_refund =
            self.chain.spendings.iter().any(|it| json!(it.transaction) == request["params"][0]);
        if is_refund || !request["method"].as_str().unwrap().starts_with("eth_getTransaction") {
            return self.answer_rpc(request);
        }
        let lags = self.goes_wrong();
        let found = self.ledger.find_transaction(&request["params"][0]).filter(|_| !lags);
        let shown = found.map(|it| {
            let mut shown = it.cheque.shown.clone();
            let confirmations = block_at(self.now) - block_at(it.at) + 1;
            let is_on_fork = self.has_forks() && confirmations < self.scenario.confirmations;
            shown["status"] = json!(U64::from(it.succeeded || is_on_fork));
            shown["blockNumber"] = json!(U64::from(block_at(it.at)));
            shown
        });
        json!({"result": shown})
    }
}
