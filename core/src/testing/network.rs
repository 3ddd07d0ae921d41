//! A facilitator that settles whatever a gate has checked, and a node at which every wallet is rich.

use super::CHAIN_ID;
use crate::common::*;
use crate::wire::{EXACT, UPTO};

const FACILITATOR_ADDRESS: &str = "0x000000000000000000000000000000000000FAc1";

/// What becomes of a settlement.
#[apply(from_binding!)]
#[derive(Clone, Copy, Default, PartialEq)]
pub enum TestOutcome {
    #[default]
    Paid,
    Refused,
    Failed,
    Pending,
}

#[apply(from_binding!)]
pub struct NetworkRequest {
    url: String,
    body: String,
}

#[apply(to_binding!)]
pub struct NetworkReply {
    status: u16,
    body: String,
}

#[derive(Default)]
pub struct TestNetwork {
    pub outcome: Mutex<TestOutcome>,
}

impl TestNetwork {
    pub fn answer(&self, NetworkRequest { url, body }: &NetworkRequest) -> NetworkReply {
        let (request, network) =
            (body.parse().unwrap_or(Value::Null), format!("eip155:{CHAIN_ID}"));
        let refusal = "insufficient_funds";
        let (status, reply) = match (url.rsplit('/').next(), *self.outcome.lock()) {
            (Some("supported"), _) => {
                let extra = json!({"facilitatorAddress": FACILITATOR_ADDRESS});
                let kind = |scheme| json!({"x402Version": 2, "scheme": scheme, "network": network, "extra": extra});
                (200, json!({"kinds": [kind(EXACT), kind(UPTO)]}))
            }
            (Some("verify"), TestOutcome::Refused) => {
                (200, json!({"isValid": false, "invalidReason": refusal}))
            }
            (Some("verify"), _) => (200, json!({"isValid": true})),
            (Some("settle"), TestOutcome::Paid) => {
                let transaction = keccak256(to_json(&request["paymentPayload"]["payload"]));
                (200, json!({"success": true, "transaction": transaction, "network": network}))
            }
            (Some("settle"), TestOutcome::Refused) => (
                200,
                json!({"success": false, "errorReason": refusal, "transaction": "", "network": network}),
            ),
            (Some("settle"), TestOutcome::Failed) => (401, json!({"error": "Unauthorized"})),
            (Some("settle"), TestOutcome::Pending) => (500, json!({"error": "Internal error"})),
            _ => (200, as_node(&request)),
        };
        NetworkReply { status, body: to_json(&reply) }
    }
}

/// It keeps no state, so it has no word on what became of a payment.
fn as_node(request: &Value) -> Value {
    let result = match request["method"].as_str() {
        Some("eth_chainId") => json!(format!("{CHAIN_ID:#x}")),
        Some("eth_getCode") => json!("0x00"),
        Some("eth_call") => json!(B256::repeat_byte(0xff)),
        Some("eth_getTransactionReceipt") => Value::Null,
        _ => {
            let error = json!({"code": -32601, "message": "A test network has no blocks."});
            return json!({"jsonrpc": "2.0", "id": request["id"], "error": error});
        }
    };
    json!({"jsonrpc": "2.0", "id": request["id"], "result": result})
}
