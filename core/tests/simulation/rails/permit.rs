//! Permit2, for `exact` and `upto`. The model chain knows a permit as an authorization.

use super::relayer::relayer_address;
use crate::chain::{PRICE, TOKEN};
use crate::scenario::Rail;
use crate::world::World;
use alloy_primitives::{B256, Bytes, U64, U256, keccak256};
use alloy_sol_types::{SolCall, SolValue};
use farebox_core::chain::evm::authorization::Authorization;
use farebox_core::internals::permit2::{
    EXACT_PROXY, PERMIT2, Permit, Permitted, Settler, UPTO_PROXY, Witness, nonceBitmapCall,
};
use serde_json::{Value, json};

/// The permit that allows the same transfer for the same time.
pub fn permit_for(rail: Rail, it: &Authorization) -> Permit {
    let facilitator = rail.is_metered().then(|| Settler(relayer_address()));
    Permit {
        from: it.from,
        permitted: Permitted { token: TOKEN, amount: U256::from(PRICE) },
        spender: if rail.is_metered() { UPTO_PROXY } else { EXACT_PROXY },
        nonce: it.nonce.into(),
        deadline: it.valid_before - U256::ONE,
        witness: Witness { to: it.to, facilitator, valid_after: it.valid_after },
    }
}

/// What a facilitator is asked to move.
pub fn draw_in(body: &Value) -> Option<Authorization> {
    let permit = body["paymentPayload"]["payload"].get("permit2Authorization")?;
    let permit: Permit = serde_json::from_value(permit.clone()).unwrap();
    Some(Authorization {
        from: permit.from,
        to: permit.witness.to,
        value: body["paymentRequirements"]["amount"].as_str().unwrap().parse().unwrap(),
        valid_after: permit.witness.valid_after,
        valid_before: permit.deadline + U256::ONE,
        nonce: permit.nonce.into(),
    })
}

pub fn bytes_in(hex: &Value) -> Bytes {
    hex.as_str().unwrap().parse().unwrap()
}

impl World {
    pub(super) fn answer_for_permits(&mut self, request: &Value) -> Value {
        let (params, rail) = (&request["params"], self.scenario.rail);
        let block = |tag: &Value| tag.as_str().unwrap().parse::<U64>().map_or(u64::MAX, |n| n.to());
        let method = request["method"].as_str().unwrap();
        if !matches!(method, "eth_call" | "eth_getLogs" | "eth_getTransactionByHash") {
            return self.answer_rpc(request);
        }
        if self.goes_wrong() {
            return match method {
                "eth_getLogs" => json!({"result": []}),
                _ => json!({"error": {"code": -32000, "message": "missing trie node"}}),
            };
        }
        let mut spendings = self.chain.spendings.iter();
        let result = match method {
            "eth_call" => {
                let call = nonceBitmapCall::abi_decode(&bytes_in(&params[0]["data"])).unwrap();
                let spent = spendings.filter(|it| it.block <= block(&params[1]));
                let bits = spent.map(|it| place_of(it.authorization.nonce));
                let mask = bits.filter(|(word, _)| *word == call.word).map(|(_, bit)| bit);
                json!(B256::from(mask.sum::<U256>()))
            }
            "eth_getLogs" => {
                let blocks = block(&params[0]["fromBlock"])..=block(&params[0]["toBlock"]);
                let logs = spendings.filter(|it| blocks.contains(&it.block)).map(|it| {
                    let event = keccak256("UnorderedNonceInvalidation(address,uint256,uint256)");
                    let invalidation = json!({
                        "address": PERMIT2,
                        "topics": [event, it.authorization.from.into_word()],
                        "data": Bytes::from(place_of(it.authorization.nonce).abi_encode()),
                        "transactionHash": it.transaction,
                        "blockNumber": U64::from(it.block),
                    });
                    if it.canceled { invalidation } else { it.logs().remove(1) }
                });
                logs.filter(|log| log["topics"][1] == params[0]["topics"][1]).collect()
            }
            _ => json!(spendings.find(|it| json!(it.transaction) == params[0]).map(|found| {
                let permit = permit_for(rail, &found.authorization);
                let call = permit.settlement(Bytes::new(), found.authorization.value);
                json!({"to": if found.canceled { PERMIT2 } else { call.to }, "input": call.data})
            })),
        };
        json!({"result": result})
    }
}

/// A nonce's word in Permit2's bitmap, and its bit there.
fn place_of(nonce: B256) -> (U256, U256) {
    (U256::from_be_bytes(nonce.0) >> 8, U256::ONE << nonce[31])
}
