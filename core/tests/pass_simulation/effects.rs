//! Performs the effects of gates and payers, and makes some of them go wrong.

use crate::checks::Transfer;
use crate::scenario::Sabotage;
use crate::world::{Owner, World};
use alloy_primitives::keccak256;
use serde_json::{Value, json};

impl World {
    pub fn goes_wrong(&mut self) -> bool {
        self.chance(self.scenario.fault_percent)
    }

    pub fn perform(&mut self, task: u64, effect: Value) {
        let (Some(id), Some(running)) = (effect["id"].as_u64(), self.tasks.get(&task)) else {
            return;
        };
        let (owner, call) = (running.owner, running.call);
        let answer = move |world: &mut World, value: Value| {
            world.reply(task, id as u32, Ok(value.to_string()))
        };
        let value = match (effect["name"].as_str(), owner) {
            _ if let Some(ms) = effect["ms"].as_u64() => {
                return self.after(ms, move |world| answer(world, Value::Null));
            }
            (Some("send"), _) => {
                let attached = effect["argument"]["attach"].clone();
                return self.within(30, move |world| {
                    world.visit(call.unwrap(), attached, Box::new(answer))
                });
            }
            (Some("run"), Owner::Gate { visit, .. }) => {
                let result = self.run_tool(visit, &effect["argument"]);
                return self.within(self.scenario.longest_run, move |world| answer(world, result));
            }
            (Some("price"), _) => json!(if call.unwrap().has_key { "0" } else { "0.01" }),
            (Some("body"), _) => json!({"length": 0, "digest": ""}),
            (Some("hold"), _) => json!({"until": "end", "body": "", "disconnected": false}),
            (Some("buyerLeft"), _) => json!(false),
            _ => return self.exchange(task, id as u32, owner, effect),
        };
        self.after(0, move |world| answer(world, value));
    }

    fn run_tool(&mut self, visit: usize, context: &Value) -> Value {
        (self.log.visits[visit].run, self.log.visits[visit].ran_at) =
            (Some(context.clone()), self.now);
        match (self.scenario.is_http, self.chance(self.scenario.tool_failure_percent)) {
            (true, fails) => {
                let head = json!({"status": if fails { 500 } else { 200 }, "headers": []});
                json!({"head": head, "disconnected": false})
            }
            (false, true) => json!({"isError": true, "content": []}),
            (false, false) => json!([{"type": "text", "text": "result"}]),
        }
    }

    /// A request to a store, the facilitator or the node.
    fn exchange(&mut self, task: u64, id: u32, owner: Owner, effect: Value) {
        let fault = (owner != Owner::Auditor && self.goes_wrong()).then(|| self.rng.u8(..5));
        if let (Some(4), Owner::Gate { gate, .. }) = (fault, owner) {
            self.within(40, move |world| world.kill(gate));
        }
        let call = self.tasks[&task].call;
        self.within(20, move |world| {
            let value = match (fault, effect["url"].as_str()) {
                (Some(0 | 1), _) => Value::Null,
                (_, Some(url)) => {
                    let request = effect["body"].as_str().unwrap().parse().unwrap();
                    let body = world.answer_request(url, &request, call.unwrap().wallet);
                    json!({"status": 200, "body": body.to_string()})
                }
                _ => world.use_store(owner, &effect),
            };
            let reply = if let Some(..4) = fault { Err("other") } else { Ok(value.to_string()) };
            world.within(20, move |world| world.reply(task, id, reply));
        });
    }

    /// The node knows nothing, so only the facilitator ends a doubt.
    fn answer_request(&mut self, url: &str, request: &Value, wallet: usize) -> Value {
        if url.ends_with("/verify") {
            return json!({"isValid": true});
        } else if !url.ends_with("/settle") {
            return json!({"jsonrpc": "2.0", "id": request["id"], "error": {"code": -32601, "message": "No."}});
        }
        let authorization = &request["paymentPayload"]["payload"]["authorization"];
        let transaction = keccak256(authorization.to_string());
        let amount = authorization["value"].as_str().unwrap().parse().unwrap();
        let payer = authorization["from"].as_str().unwrap().to_ascii_lowercase();
        self.log.transfers.entry(transaction).or_insert(Transfer {
            wallet,
            payer,
            amount,
            at: self.now,
        });
        json!({"success": true, "transaction": transaction, "network": "eip155:84532"})
    }

    fn use_store(&mut self, owner: Owner, effect: &Value) -> Value {
        let (now, sabotage) = (self.now, self.scenario.sabotage);
        let store =
            if owner == Owner::Payer { &mut self.payers_store } else { &mut self.sellers_store };
        let Some(key) = effect["key"].as_str() else {
            return json!(
                store.books(&serde_json::from_value(effect["request"].clone()).unwrap(), now)
            );
        };
        let Some(value) = effect["value"].as_str() else { return json!(store.get(key, now)) };
        let is_forgotten = match sabotage {
            Some(Sabotage::Nonces) => key.starts_with("farebox:sign-in:"),
            Some(Sabotage::Passes) => key.starts_with("farebox:passes:"),
            Some(Sabotage::Counts) => value.contains(r#""used":1"#),
            Some(Sabotage::Turns) => key.ends_with(":turn"),
            None => false,
        };
        let (version, keep) =
            (effect["expectedVersion"].as_u64().unwrap(), effect["keepMs"].as_u64());
        json!(
            is_forgotten
                || store.swap(key, version, value.into(), keep.map(|it| now + it), now).unwrap()
        )
    }
}
