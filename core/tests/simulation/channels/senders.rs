//! The channels contract as a gate meets it: through a node that may lag, and a facilitator that
//! may lie.

use super::contract::Call;
use crate::chain::block_at;
use crate::effects::Exchange;
use crate::rails::permit::bytes_in;
use crate::world::World;
use alloy_primitives::{Bytes, U64, keccak256};
use farebox_core::internals::channel::{CHANNELS, ChannelMessage, DepositAuthorization};
use serde::Deserialize;
use serde_json::{Value, json};

pub fn is_for_channels(request: &Value) -> bool {
    request["params"][0]["to"].as_str().is_some_and(|to| to.parse() == Ok(CHANNELS))
}

/// The transaction that a message stands for, and the facilitator's word for its kind.
fn calls_in(payload: &Value) -> (Vec<Call>, &'static str) {
    let claim = |rows, signature: Option<Bytes>| Some(Call::Claim { rows, signature: signature? });
    match ChannelMessage::deserialize(payload).unwrap() {
        ChannelMessage::Deposit { channel_config: config, deposit, .. } => {
            let DepositAuthorization::Receive(it) = deposit.authorization else {
                panic!("a permit")
            };
            let (amount, valid_before) = (deposit.amount.to(), it.valid_before.to());
            (vec![Call::Deposit { config, amount, salt: it.salt, valid_before }], "deposit")
        }
        ChannelMessage::Claim { claims, claim_authorizer_signature: signature } => {
            (vec![claim(claims, signature).unwrap()], "claim")
        }
        ChannelMessage::Settle { receiver, .. } => (vec![Call::PayOut(receiver)], "settle"),
        ChannelMessage::Refund(it) => {
            let refund = Call::Refund {
                config: it.channel_config,
                amount: it.amount.unwrap().to(),
                nonce: it.refund_nonce.unwrap().to(),
                signature: it.refund_authorizer_signature.unwrap(),
            };
            let first = claim(it.claims.unwrap(), it.claim_authorizer_signature);
            (first.into_iter().chain([refund]).collect(), "refund")
        }
        ChannelMessage::Voucher { .. } => panic!("a voucher was sent to be settled"),
    }
}

impl World {
    /// `None` for a question that any chain's model answers.
    pub fn answer_for_channels(&mut self, request: &Value) -> Option<Value> {
        let params = &request["params"];
        let error = |message: &str| json!({"error": {"code": -32000, "message": message}});
        Some(match request["method"].as_str().unwrap() {
            "eth_getBlockByNumber" if params[0] == "latest" && self.goes_wrong() => {
                self.history.count("channels: lagging nodes");
                let behind = U64::from(block_at(self.now) - self.rng.u64(2..8));
                let request =
                    json!({"method": "eth_getBlockByNumber", "params": [behind, params[1]]});
                return Some(self.answer_node((0, 0), &request));
            }
            _ if !is_for_channels(request) => return None,
            "eth_estimateGas" => match self.try_calls(&Call::read(&bytes_in(&params[0]["data"]))) {
                Some(_) => json!({"result": U64::from(100_000)}),
                None => error("execution reverted"),
            },
            _ if self.goes_wrong() => error("header not found"),
            _ => {
                let block = params[1].as_str().unwrap().parse::<U64>().unwrap().to();
                let answer = self.channels.contract.at(block).view(&bytes_in(&params[0]["data"]));
                json!({"result": Bytes::from(answer)})
            }
        })
    }

    pub fn settle_on_channel(&mut self, exchange: Exchange, body: &Value) {
        assert!(!body.to_string().contains("ticket"), "a ticket reached the facilitator");
        let (mut calls, kind) = calls_in(&body["paymentPayload"]["payload"]);
        let transaction = keccak256(self.rng.u64(..).to_be_bytes()).to_string();
        let success = json!({
            "success": true,
            "transaction": transaction,
            "extra": {"channelState": {"balance": "1000000000", "totalClaimed": "0"}},
        });
        let failure = move |how: &str| {
            let reason = format!("invalid_batch_settlement_evm_{kind}_{how}_failed");
            json!({"success": false, "errorReason": reason, "transaction": ""})
        };
        let lie_percent = self.scenario.channels.unwrap().lie_percent;
        if self.is_stormy() && self.chance(lie_percent) {
            let says_sent = self.rng.bool();
            self.history.count(&format!("channels: lies about a {kind}"));
            self.say(exchange, (200, if says_sent { success } else { failure("simulation") }));
            // Whoever holds a refund's signature can send it late, and without the claim before it.
            if !says_sent || self.rng.bool() {
                let (last, blocks_late) = (calls.pop().unwrap(), self.rng.u64(..40));
                self.mine(blocks_late, move |world| _ = world.mine_calls(&[last]));
            }
        } else if self.try_calls(&calls).is_none() {
            self.say(exchange, (200, failure("simulation")));
        } else if let Some(waits) = self.stumble(exchange, &transaction) {
            let congestion = if self.goes_wrong() { self.rng.u64(..40) } else { 0 };
            self.mine(congestion, move |world| {
                let verdict =
                    if world.mine_calls(&calls) { success } else { failure("transaction") };
                if waits {
                    world.say(exchange, (200, verdict));
                }
            });
        }
    }
}
