//! A model of a facilitator. It never lies about a transfer, but it often does not know.

use crate::answers::Said;
use crate::chain::{transaction_of, until_next_block};
use crate::checks::TransferLog;
use crate::effects::{Exchange, http_reply};
use crate::rails::permit::draw_in;
use crate::refunds::refund_address;
use crate::world::World;
use alloy_primitives::{B256, keccak256};
use farebox_core::chain::evm::authorization::Authorization;
use serde_json::{Value, json};

pub const FACILITATOR_URL: &str = "http://facilitator.invalid";

fn authorization_in(body: &Value) -> Authorization {
    assert!(!body.to_string().contains("ticket"), "a ticket reached the facilitator");
    let authorization = &body["paymentPayload"]["payload"]["authorization"];
    draw_in(body).unwrap_or_else(|| serde_json::from_value(authorization.clone()).unwrap())
}

impl World {
    pub fn verify(&mut self, body: &Value) -> Value {
        let obstacle = self.chain.reverts(&authorization_in(body), self.now);
        json!({"isValid": obstacle.is_none(), "invalidReason": obstacle.map(|it| self.name(it))})
    }

    pub fn say(&mut self, exchange: Exchange, (status, body): Said) {
        self.answer(exchange, http_reply(status, &body));
    }

    /// Answers at once if something goes wrong. `None` if nothing is then sent, and otherwise
    /// whether the answer is still to come.
    pub fn stumble(&mut self, exchange: Exchange, transaction: &str) -> Option<bool> {
        if !(self.is_stormy() && self.chance(self.scenario.stumble_percent)) {
            return Some(true);
        }
        let (said, sends) = match self.rng.u8(..8) {
            0 => (self.outage(), false),
            other => (self.doubt(transaction), other > 2),
        };
        self.say(exchange, said);
        sends.then_some(false)
    }

    pub fn settle(&mut self, exchange: Exchange, sent_at: u64, body: &Value) {
        if body["paymentPayload"]["payload"]["type"].is_string() {
            return self.settle_on_channel(exchange, body);
        }
        let authorization = authorization_in(body);
        let transaction = transaction_of(&authorization);
        let is_paid = self.chain.find(authorization.nonce).is_some_and(|it| !it.canceled);
        if is_paid && self.scenario.repeats_success {
            self.history.count("repeated successes");
            return self.say(exchange, (200, json!({"success": true, "transaction": transaction})));
        }
        if let Some(obstacle) = self.chain.reverts(&authorization, self.now) {
            let said = self.refusal(obstacle);
            return self.say(exchange, said);
        }
        let Some(waits) = self.stumble(exchange, &transaction.to_string()) else { return };
        let cause =
            TransferLog { nonce: authorization.nonce, request: exchange.caller.request, sent_at };
        self.tempt_front_runner(&authorization, cause);
        let congestion = if self.goes_wrong() { self.rng.u64(..40) } else { 0 };
        self.mine(congestion, move |world| {
            let empty = keccak256(world.rng.u64(..).to_be_bytes());
            let verdict = match world.transfer(&authorization, cause, transaction) {
                true => json!({"success": true, "transaction": transaction}),
                false if world.skip(&authorization, empty).is_some() => {
                    json!({"success": true, "transaction": empty})
                }
                false => json!({"success": false, "errorReason": "invalid_exact_evm_transaction_failed", "transaction": transaction}),
            };
            if waits {
                world.answer(exchange, http_reply(200, &verdict));
            }
        });
    }

    pub fn mine(&mut self, blocks_late: u64, transaction: impl FnOnce(&mut World) + 'static) {
        self.after(until_next_block(self.now) + blocks_late * until_next_block(0), transaction);
    }

    /// A stranger may copy a transaction out of the mempool, and get there first.
    pub fn tempt_front_runner(&mut self, authorization: &Authorization, cause: TransferLog) {
        // Only the settler that it names can draw on an `upto` permit.
        if self.goes_wrong() && !self.scenario.rail.is_metered() {
            let copy = authorization.clone();
            self.mine(0, move |world| {
                world.transfer(&copy, cause, transaction_of(&copy));
            });
        }
    }

    pub fn transfer(
        &mut self,
        authorization: &Authorization,
        cause: TransferLog,
        transaction: B256,
    ) -> bool {
        let succeeds = self.chain.simulate(authorization, self.now).is_ok();
        self.note(format_args!("mined {}: {succeeds}", authorization.nonce));
        if succeeds {
            self.chain.spend(authorization, transaction, false, self.now);
        }
        if succeeds && authorization.from == refund_address() {
            let Authorization { to, value, .. } = authorization;
            self.repay(transaction.to_string(), to.to_string(), value.to());
        } else if succeeds {
            self.history.amounts.insert(authorization.nonce, authorization.value.to());
            self.history.count(&format!("paid by {:?}", self.scenario.rail));
            self.history.transfers.push((self.now, cause));
            self.tempt_thief(authorization.nonce);
        }
        succeeds
    }
}
