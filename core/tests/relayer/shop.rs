//! Replicas of a gate that share a store, and buyers who send each payment once.

use crate::node::{Node, TOKEN};
use alloy_primitives::{Address, B256, U256, hex};
use farebox_core::chain::evm::Domain;
use farebox_core::chain::evm::authorization::Authorization;
use farebox_core::engine::{Service, Task};
use farebox_core::internals::signature::address_of;
use farebox_core::store::MemoryStore;
use k256::ecdsa::SigningKey;
use serde_json::{Value, json};
use std::collections::BTreeMap;

const SELLER: Address = Address::repeat_byte(0x22);
const LATENCY: u64 = 40;
pub const FACILITATOR: &str = "http://facilitator.invalid";

/// Given the time and a method, it may answer in the node's place with an HTTP response.
type Proxy = Box<dyn FnMut(u64, &str) -> Option<Value>>;

pub struct Shop {
    pub now: u64,
    pub node: Node,
    pub proxy: Proxy,
    /// What the facilitator says, whatever it has done.
    pub facilitator_says: Option<Value>,
    /// The facilitator does nothing, and gives its last answer again.
    pub repeats_success: bool,
    last_settlement: Value,
    pub resource_url: Option<String>,
    /// How far each replica's clock is ahead.
    pub skews: [i64; 2],
    pub store_latency: u64,
    /// The methods that reached the proxy.
    pub asked: Vec<String>,
    /// The codes that `onError` heard.
    pub faults: Vec<String>,
    /// What `onFailed` heard.
    pub failures: Vec<Value>,
    replicas: [Service; 2],
    store: MemoryStore,
    /// Each with its replica, and its value once it has ended.
    tasks: Vec<(usize, Task, Option<Value>)>,
    /// Effects under way, with their task, by the time of their reply.
    effects: BTreeMap<(u64, usize, u64), Value>,
}

pub fn address(payer: u8) -> Address {
    address_of(key(payer).verifying_key())
}

fn key(payer: u8) -> SigningKey {
    SigningKey::from_slice(&[payer; 32]).unwrap()
}

impl Shop {
    /// A relayer on a chain with a block every two seconds.
    pub fn open(options: Value) -> Self {
        Self::open_on(84532, 2_000, "node", options)
    }

    pub fn open_on(chain_id: u64, block_time: u64, runtime: &str, mut options: Value) -> Self {
        let mut all = json!({
            "chain": chain_id,
            "token": {"address": TOKEN, "decimals": 6, "name": "USDC", "version": "2"},
            "amount": "0.05",
            "payTo": SELLER,
            "rpcUrl": "http://rpc.invalid",
            "relayer": B256::repeat_byte(0xaa),
            "onFailed": {"$call": "onFailed"},
        });
        all.as_object_mut().unwrap().append(options.as_object_mut().unwrap());
        let (now, environment) = (1_800_000_000_000, json!({"runtime": runtime}).to_string());
        Self {
            now,
            node: Node::new(chain_id, block_time, now),
            proxy: Box::new(|_, _| None),
            facilitator_says: None,
            repeats_success: false,
            last_settlement: Value::Null,
            resource_url: None,
            skews: [0; 2],
            store_latency: 2,
            asked: Vec::new(),
            faults: Vec::new(),
            failures: Vec::new(),
            replicas: [(); 2]
                .map(|()| Service::new("gate", &all.to_string(), &environment).unwrap()),
            store: MemoryStore::new(usize::MAX),
            tasks: Vec::new(),
            effects: BTreeMap::new(),
        }
    }

    /// Starts a paid call, and gives its number.
    pub fn pay(&mut self, replica: usize, payer: u8) -> usize {
        self.pay_as(replica, address(payer), payer)
    }

    /// With a `signer` that is not `from`'s key, only the chain can judge the signature.
    pub fn pay_as(&mut self, replica: usize, from: Address, signer: u8) -> usize {
        let (chain_id, nonce) = (self.node.chain_id, U256::from(self.tasks.len()).into());
        let (value, valid_before) = (U256::from(50_000), U256::from(self.now / 1000 + 600));
        let authorization =
            Authorization { from, to: SELLER, value, valid_after: U256::ZERO, valid_before, nonce };
        let (name, version) = ("USDC".into(), "2".into());
        let hash = authorization.signing_hash(&Domain {
            name,
            version,
            chain_id,
            verifying_contract: TOKEN,
        });
        let (signature, id) = key(signer).sign_prehash_recoverable(&hash[..]);
        let signature =
            hex::encode_prefixed([&signature.to_bytes()[..], &[27 + id.to_byte()]].concat());
        let payment = json!({
            "x402Version": 2,
            "accepted": {"scheme": "exact", "network": format!("eip155:{chain_id}"), "asset": TOKEN},
            "payload": {"authorization": authorization, "signature": signature},
        });
        let meta = json!({"x402/payment": payment}).to_string();
        let call = json!({"name": "\"forecast\"", "meta": meta, "resourceUrl": self.resource_url});
        self.begin(replica, "mcp", &call)
    }

    /// Waits for a call, as long as a stock buyer does. Gives "served", or the code of the answer.
    pub fn outcome(&mut self, call: usize) -> String {
        let patience = self.now + 60_000;
        while self.tasks[call].2.is_none() && self.now < patience {
            self.wait(100);
        }
        let result = self.tasks[call].2.as_ref().expect("the buyer has timed out");
        let text = result["content"][0]["text"].as_str().unwrap();
        let refusal = result["structuredContent"]["error"].as_str();
        let code = refusal.or(result["_meta"]["farebox/status"]["code"].as_str());
        let code = code.or(text.contains("SETTLEMENT_FAILED").then_some("SETTLEMENT_FAILED"));
        code.unwrap_or(text).split(':').next().unwrap().into()
    }

    pub fn buy(&mut self, replica: usize, payer: u8) -> String {
        let call = self.pay(replica, payer);
        self.outcome(call)
    }

    /// The outcomes other than "served" of `count` calls at once, by seven payers.
    pub fn burst(&mut self, count: usize, replicas: usize) -> Vec<String> {
        let calls: Vec<_> = (0..count).map(|n| self.pay(n % replicas, 1 + (n % 7) as u8)).collect();
        calls.into_iter().map(|call| self.outcome(call)).filter(|it| it != "served").collect()
    }

    pub fn times_asked(&self, method: &str) -> usize {
        self.asked.iter().filter(|it| *it == method).count()
    }

    /// The payers of the sales that the books show as reversed.
    pub fn reversed(&self) -> Vec<Value> {
        let list = json!({"op": "list", "part": 0, "index": "state", "value": "reversed", "since": "", "before": "9", "beforeId": "", "limit": 9});
        let sales = self.store.books(&serde_json::from_value(list).unwrap(), self.now);
        sales.iter().map(|sale| sale.parse::<Value>().unwrap()["payer"].take()).collect()
    }

    pub fn is_idle(&self) -> bool {
        self.tasks.iter().all(|(_, _, value)| value.is_some())
    }

    /// The task gets no more replies, and is not dropped either, as when a Worker's request ends.
    pub fn abandon(&mut self, call: usize) {
        self.effects.retain(|(_, task, _), _| *task != call);
    }

    pub fn wait(&mut self, duration: u64) {
        let end = self.now + duration;
        while let Some(due) = self.effects.first_entry().filter(|due| due.key().0 <= end) {
            let ((at, task, id), effect) = due.remove_entry();
            self.now = at;
            self.node.catch_up(at);
            if self.tasks[task].2.is_none() {
                let reply = self.perform(&effect).to_string();
                self.advance(task, |task, now| task.resume(id as u32, reply, now));
            }
        }
        self.now = end;
        self.node.catch_up(end);
    }

    fn begin(&mut self, replica: usize, operation: &str, input: &Value) -> usize {
        let (number, service) = (self.tasks.len(), &self.replicas[replica]);
        let task = service.task(operation.into(), input.to_string(), &number.to_be_bytes());
        self.tasks.push((replica, task, None));
        self.advance(number, Task::start);
        number
    }

    fn advance(&mut self, number: usize, step: impl FnOnce(&mut Task, u64) -> String) {
        let (replica, task, value) = &mut self.tasks[number];
        let step = step(task, self.now.saturating_add_signed(self.skews[*replica]));
        let (replica, step) = (*replica, serde_json::from_str::<Value>(&step).unwrap());
        assert_eq!(step["error"], Value::Null);
        *value = step.get("value").cloned();
        for effect in step["effects"].as_array().unwrap() {
            let delay = match effect["type"].as_str().unwrap() {
                "sleep" => effect["ms"].as_u64().unwrap(),
                "get" | "swap" => self.store_latency,
                "http" | "call" => LATENCY,
                "report" => {
                    self.faults.push(effect["code"].as_str().unwrap().into());
                    continue;
                }
                // These tests are of what happens with no reconciler.
                _ if effect["name"] == "wake" => continue,
                _ if effect["name"] == "watch" => {
                    self.begin(replica, "watch", &json!({}));
                    continue;
                }
                _ => {
                    self.failures.push(effect["argument"].clone());
                    continue;
                }
            };
            let id = effect["id"].as_u64().unwrap();
            self.effects.insert((self.now + delay, number, id), effect.clone());
        }
    }

    fn perform(&mut self, effect: &Value) -> Value {
        let text = |name: &str| effect[name].as_str().unwrap();
        match text("type") {
            "get" => json!(self.store.get(text("key"), self.now)),
            "swap" => {
                let version = effect["expectedVersion"].as_u64().unwrap();
                json!(
                    self.store
                        .swap(text("key"), version, text("value").into(), None, self.now)
                        .unwrap()
                )
            }
            "call" => json!([{"type": "text", "text": "served"}]),
            "http" => {
                let request: Value = serde_json::from_str(text("body")).unwrap();
                let answer = match request["method"].as_str() {
                    None if self.repeats_success => self.last_settlement.clone(),
                    None => {
                        self.last_settlement = self.node.settle(&request);
                        self.facilitator_says.clone().unwrap_or(self.last_settlement.clone())
                    }
                    Some(method) => {
                        self.asked.push(method.into());
                        if let Some(response) = (self.proxy)(self.now, method) {
                            return response;
                        }
                        self.node.answer(method, &request["params"])
                    }
                };
                json!({"status": 200, "body": answer.to_string()})
            }
            _ => Value::Null,
        }
    }
}
