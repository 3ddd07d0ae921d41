//! What a seed must not do, and what the seeds between them must reach.

use crate::chain::broadcast_in;
use crate::process::Call;
use crate::scenario::{MAX_AMOUNT, PRICE, Rail, in_tokens};
use crate::world::{Sim, World};
use alloy_primitives::{B256, U256, keccak256};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

pub type Coverage = BTreeMap<String, usize>;

pub const EXPECTED: &[&str] = &[
    "results",
    "deaths",
    "freezes",
    "payments sent again",
    "payments moved to a trailing slash",
    "challenges handed over unpaid",
    "cut bodies handed over",
    "cut bodies taken for lost replies",
    "paid by Exact",
    "paid by Upto",
    "paid by Proof",
    "paid for less than the ceiling",
    "served without settling",
    "released as expired",
    "released as replaced",
    "released as unsent",
    "reservations without a payment",
    "MAX_AMOUNT",
    "MAX_TOTAL",
    "MAX_PAYMENTS",
    "ALREADY_DELIVERED",
    "CANCELED",
    "CHAIN_UNAVAILABLE",
    "LEDGER_UNAVAILABLE",
    "PAID_UNDELIVERED",
    "PAYMENT_IN_PROGRESS",
    "PAYMENT_PENDING",
    "PAYMENT_REJECTED",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Violation {
    /// The chain shows more payments for a request than it had purchases.
    PaidTwice,
    /// The chain shows more than a limit allows.
    Overspent,
    /// A signed payment left without its record or its reservation.
    Unrecorded,
    /// Once all is quiet, the history or the budget is not what the chain shows.
    LedgerDiffers,
    /// A buyer who kept calling got nothing from a seller that would have served it.
    NotServed,
    /// A voucher is for more than its price and what the calls before it may have cost.
    Unjustified,
    /// A call never ended, or a channel never gave back its rest.
    Stuck,
}

#[derive(Default)]
pub struct History {
    pub violations: BTreeSet<Violation>,
    pub coverage: Coverage,
    pub digest: u64,
    pub calls: usize,
    pub items: Vec<ItemLog>,
    /// Each payment that has left a payer, with its item and its numbers in the ledger.
    departures: BTreeMap<B256, (usize, BTreeSet<u64>)>,
    /// What the payer reports in the end.
    pub budget: Value,
    entries: Vec<Value>,
}

#[derive(Default, Clone)]
pub struct ItemLog {
    /// The payments for which the seller has run.
    pub served: BTreeSet<B256>,
    /// Purchases that ended without the buyer's having the result, in the ways that docs/payer.md
    /// says need an idempotency key.
    pub repurchases: usize,
    /// A buyer stopped with neither a result nor the policy's refusal.
    pub was_turned_away: bool,
}

impl History {
    pub fn new(items: usize) -> Self {
        Self { items: vec![ItemLog::default(); items], ..Self::default() }
    }

    pub fn count(&mut self, what: &str) {
        *self.coverage.entry(what.into()).or_default() += 1;
    }
}

/// Asks a payer for its reports, as its owner would.
pub async fn audit(sim: Sim) {
    let call = Call::new(&sim, 0);
    let payer = &call.process.payer;
    let budget = json!(payer.budget(&*call).await.ok());
    let entries = payer.history(&*call, None, None).await.unwrap_or_default();
    let history = &mut sim.world().history;
    (history.budget, history.entries) = (budget, entries.iter().map(|it| json!(it)).collect());
}

impl World {
    pub fn require(&mut self, holds: bool, violation: Violation) {
        if !holds {
            self.note(format_args!("VIOLATION: {violation:?}"));
            self.history.violations.insert(violation);
        }
    }

    pub fn check_broadcast(&mut self, item: usize, request: &Value) {
        if let Some(raw) = broadcast_in(request).filter(|_| self.scenario.market.is_none()) {
            self.check_recorded(item, keccak256(raw));
        }
    }

    /// Called at the moment when a payment leaves its process.
    pub fn check_recorded(&mut self, item: usize, id: B256) {
        let spellings = [id.to_string(), U256::from_be_bytes(id.0).to_string()];
        let names_it = |record: &str| {
            let payload = record.split(r#""message":"#).next().unwrap_or_default();
            spellings.iter().any(|spelling| payload.contains(spelling))
        };
        // Two calls may sign the very same transaction, which then has two records.
        let records = self.store.iter().filter(|(_, stored)| names_it(&stored.value));
        let numbers: BTreeSet<u64> =
            records.filter_map(|(key, _)| key.split_once(":payment:")?.1.parse().ok()).collect();
        self.require(!numbers.is_empty(), Violation::Unrecorded);
        if self.history.departures.insert(id, (item, numbers)).is_some() {
            self.history.count("payments sent again");
        }
    }

    pub fn judge(&mut self, has_ended: bool) {
        self.require(has_ended, Violation::Stuck);
        self.judge_limits();
        for index in 0..self.scenario.items.len() {
            self.judge_item(index);
        }
        self.judge_ledger();
    }

    fn judge_limits(&mut self) {
        let amounts: Vec<_> = self.chain.movements.iter().map(|it| it.amount).collect();
        let is_within = amounts.iter().sum::<u64>() <= self.scenario.max_total
            && amounts.len() <= self.scenario.max_payments
            && amounts.iter().all(|amount| *amount <= MAX_AMOUNT);
        self.require(is_within, Violation::Overspent);
    }

    fn judge_item(&mut self, index: usize) {
        let (item, log) = (self.scenario.items[index], self.history.items[index].clone());
        let departures = self.history.departures.iter().filter(|(_, (it, _))| *it == index);
        let paid = departures.filter(|(id, _)| self.chain.find(**id).is_some()).count();
        let purchases = if item.has_key { 1 } else { item.buyers + log.repurchases };
        self.require(paid <= purchases, Violation::PaidTwice);
        self.require(!(item.conduct.would_serve() && log.was_turned_away), Violation::NotServed);
    }

    fn judge_ledger(&mut self) {
        let mut entries: BTreeMap<_, _> = (std::mem::take(&mut self.history.entries).into_iter())
            .map(|entry| (entry["number"].as_u64().unwrap(), entry))
            .collect();
        if entries.last_key_value().is_some_and(|(last, _)| *last > entries.len() as u64) {
            self.history.count("reservations without a payment");
        }
        for reason in entries.values().filter_map(|entry| entry["reason"].as_str()) {
            self.history.count(&format!("released as {reason}"));
        }
        let reserved = self.judge_pending(&entries);
        let mut total = 0;
        for (id, (index, numbers)) in std::mem::take(&mut self.history.departures) {
            let own: Vec<_> = numbers.iter().filter_map(|number| entries.remove(number)).collect();
            self.require(!own.is_empty(), Violation::Unrecorded);
            let paid = own.iter().filter(|entry| entry["status"] == "paid");
            let counted =
                paid.map(|it| it["amount"].as_str().unwrap().parse::<u64>().unwrap()).sum();
            let is_right = self.may_count(id, index, counted);
            self.require(is_right, Violation::LedgerDiffers);
            total += counted;
        }
        let budget = &self.history.budget;
        // What is left of the entries never left the payer.
        let is_equal = entries.values().all(|entry| entry["status"] != "paid")
            && budget["spent"] == in_tokens(total)
            && budget["reserved"] == in_tokens(reserved);
        self.require(is_equal, Violation::LedgerDiffers);
    }

    /// Gives what is still reserved. Only the payer's own transaction may be, since it has no expiry
    /// and stays valid until another takes its nonce.
    fn judge_pending(&mut self, entries: &BTreeMap<u64, Value>) -> u64 {
        let mut reserved = 0;
        for (number, _) in entries.iter().filter(|(_, entry)| entry["status"] == "pending") {
            let key = format!(":payment:{number}");
            let stored = self.store.iter().find(|(it, _)| it.ends_with(&key)).unwrap().1;
            let record: Value = stored.value.parse().unwrap();
            let nonce = record["record"]["signed"]["signed"]["transfer"]["nonce"].as_u64();
            let is_valid = nonce.is_some_and(|nonce| nonce >= self.chain.nonce_at(u64::MAX));
            self.require(is_valid, Violation::LedgerDiffers);
            self.history.count("transfers that were never sent");
            reserved += PRICE;
        }
        reserved
    }

    /// Whether the ledger may count so much for a payment. It counts what the chain shows, with
    /// two exceptions, which both leave less of the budget.
    fn may_count(&mut self, id: B256, index: usize, counted: u64) -> bool {
        let item = self.scenario.items[index];
        let moved = self.chain.find(id).map_or(0, |movement| movement.amount);
        if moved > 0 {
            self.history.count(&format!("paid by {:?}", item.rail));
        }
        if counted == moved {
            if (1..item.price).contains(&moved) {
                self.history.count("paid for less than the ceiling");
            }
            return true;
        }
        let is_hard_to_search = self.scenario.node_lags || self.chain.movements.len() > 4;
        let exception = match item.rail {
            // A result is reason enough to count a fixed price.
            Rail::Exact | Rail::Proof if self.history.items[index].served.contains(&id) => {
                "served without settling"
            }
            // The ceiling stands if the permit is used and the transaction cannot be found.
            Rail::Upto if moved > 0 && is_hard_to_search => "counted at the ceiling",
            _ => return false,
        };
        self.history.count(exception);
        counted == item.price
    }
}
