//! A seller who calls `resolve` for its payments, at any time and on any gate.

use crate::world::World;
use alloy_primitives::B256;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// Above the number of any other task.
pub const FIRST_RESOLVE: usize = 3_000_000;

#[derive(Default)]
pub struct Resolver {
    /// By idempotency key.
    payments: BTreeMap<String, Followed>,
    /// The key that each call was given.
    calls: Vec<String>,
}

struct Followed {
    nonce: B256,
    is_pending: bool,
    /// The calls that are due or under way.
    calls: usize,
}

impl Resolver {
    pub fn is_at_work_on(&self, nonce: B256) -> bool {
        self.payments.values().any(|it| it.nonce == nonce && it.is_pending)
    }
}

impl World {
    /// Hears of each write that the store has taken.
    pub fn follow_payment(&mut self, request: usize, key: &str, value: &str) {
        let id = key.strip_prefix("farebox:payment:").filter(|id| id.len() == 64);
        let (Some(id), Some(_)) = (id, self.scenario.resolves_within) else { return };
        let (id, stored) = (format!("0x{id}"), value.parse::<Value>().unwrap());
        let state = stored["record"]["money"]["state"].as_str().unwrap();
        let payment = self.resolver.payments.entry(id.clone()).or_insert_with(|| {
            let nonce = self.history.requests[request].sender.nonce;
            Followed { nonce, is_pending: false, calls: 0 }
        });
        payment.is_pending = state == "pending";
        if request >= FIRST_RESOLVE && !payment.is_pending {
            let has_moved = state == "paid" && stored["record"]["charge"] != "0x0";
            self.history.resolutions.push((payment.nonce, has_moved));
            // Who sent the transaction makes no difference to `resolve`.
            let rail = format!("{:?}", self.scenario.rail).replace("Relayed", "");
            self.history.count(&format!("resolved as {state} on {rail}"));
        }
        if payment.is_pending && payment.calls == 0 {
            // Two sweeps race each other, as well as the buyer.
            for _ in 0..self.rng.usize(1..=2) {
                self.resolve_soon(id.clone());
            }
        }
    }

    fn resolve_soon(&mut self, id: String) {
        self.resolver.payments.get_mut(&id).unwrap().calls += 1;
        // Some doubts last as long as the seed, and calls that find nothing new only take time.
        let least = self.resolver.calls.len() as u64 * 100;
        self.within(self.scenario.resolves_within.unwrap().max(least), move |world| {
            let request = FIRST_RESOLVE + world.resolver.calls.len();
            let process = world.rng.usize(..world.scenario.gates);
            world.note(&format!("#{request} resolves {id} at gate {process}"));
            world.resolver.calls.push(id.clone());
            world.begin(request, process, "resolve", &json!(id));
        });
    }

    /// A call has ended, with a value or an error unless its process died.
    pub fn end_resolve(&mut self, request: usize, value: Option<Value>, error: Option<Value>) {
        assert!(value.as_ref().is_none_or(Value::is_boolean), "{value:?}");
        if let Some(error) = error {
            assert_eq!(error["code"], "store_unavailable", "{error}");
            self.history.count("resolves that the store failed");
        }
        let id = self.resolver.calls[request - FIRST_RESOLVE].clone();
        let payment = self.resolver.payments.get_mut(&id).unwrap();
        payment.calls -= 1;
        if payment.is_pending {
            self.resolve_soon(id);
        }
    }
}
