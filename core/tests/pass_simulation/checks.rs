//! What must hold of passes, judged by the transfers and by what left the gates.

use crate::scenario::{DEAR, TOOLS};
use crate::seeds::Coverage;
use crate::world::{Call, SKEW, World};
use alloy_primitives::B256;
use serde_json::Value;
use std::collections::BTreeMap;

/// Longer than any request takes between two of its steps.
const SLACK: u64 = 10_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Violation {
    /// The wallet has paid less than the tool costs, or its periods are over.
    ServedWithoutPass,
    SignInServedTwice,
    TooManyCalls,
    /// A wallet was asked to pay during a period that it has paid for.
    HolderChallenged,
    /// With no fault, one pass would have done.
    BoughtTwice,
    /// A call was free without the key, or not free with it.
    WronglyFree,
    /// A sale would be refunded, although its pass has been used.
    UsedAndOwed,
    TransferNotBooked,
}

pub struct Transfer {
    pub wallet: usize,
    pub payer: String,
    pub amount: u64,
    pub at: u64,
}

/// One request to a gate.
pub struct Visit {
    pub call: Call,
    pub began_at: u64,
    pub sign_in: Option<String>,
    /// What its run was told.
    pub run: Option<Value>,
    pub ran_at: u64,
    pub is_served: bool,
}

#[derive(Default)]
pub struct Log {
    pub visits: Vec<Visit>,
    pub transfers: BTreeMap<B256, Transfer>,
    pub counts: Coverage,
    pub violations: Vec<Violation>,
}

impl Log {
    fn count(&mut self, what: &str) {
        *self.counts.entry(what.into()).or_default() += 1;
    }

    fn check(&mut self, holds: bool, violation: Violation) {
        self.violations.extend((!holds).then_some(violation));
    }

    /// The results that left on the pass that `sale` bought.
    fn calls_on(&self, sale: &Value) -> usize {
        let runs = self.visits.iter().filter(|it| it.is_served).filter_map(|it| it.run.as_ref());
        runs.filter(|run| run["pass"]["sale"] == *sale).count()
    }
}

impl World {
    /// `error` begins with the code of a refusal or a problem.
    pub fn judge(&mut self, visit: usize, is_served: bool, error: Option<&str>) {
        let (log, period) = (&mut self.log, self.scenario.seconds * 1000);
        log.visits[visit].is_served = is_served;
        let Visit { call, began_at, ref sign_in, ref run, ran_at, .. } = log.visits[visit];
        let (sign_in, run) = (sign_in.clone(), run.clone().unwrap_or_default());
        let covers = |it: &&Transfer| it.wallet == call.wallet && it.amount >= TOOLS[call.tool].1;
        let paid_at: Vec<_> = log.transfers.values().filter(covers).map(|it| it.at).collect();

        let code = error.and_then(|text| text.split(':').next());
        code.inspect(|code| log.count(code));
        if matches!(code, Some("no_pass" | "pass_ended")) && self.scenario.calls.is_none() {
            // A doubt that nobody has resolved ends with the payment's validity.
            let sure_for = period.min(600_000) - 2 * SKEW;
            let holds = |at: &u64| *at < began_at && self.now < at + sure_for;
            // A payer that could not note its purchase cannot name it, nor can an older sign-in.
            let is_copy = log.visits[..visit].iter().any(|it| it.sign_in == sign_in);
            let may_be_unnamed =
                !self.scenario.is_http && (self.scenario.fault_percent > 0 || is_copy);
            log.check(may_be_unnamed || !paid_at.iter().any(holds), Violation::HolderChallenged);
        }
        if !run.is_null() {
            log.check(run["free"] == call.has_key, Violation::WronglyFree);
        }
        if !is_served {
            return;
        } else if run["pass"].is_null() {
            return log.count(if run["free"] == true { "served: free" } else { "served: payment" });
        }
        log.count("served: pass");
        let is_payer = log.transfers.values().filter(covers).any(|it| {
            run["payer"].as_str().is_some_and(|payer| payer.eq_ignore_ascii_case(&it.payer))
        });
        // A period begins when the gate learns of the transfer, which a lost answer delays.
        let delay = if self.scenario.fault_percent > 0 { 120_000 } else { 0 };
        let latest = paid_at.iter().max().map_or(0, |at| at + delay + 2 * SKEW + SLACK);
        let is_in_time = ran_at < latest + period * paid_at.len() as u64;
        log.check(is_payer && is_in_time, Violation::ServedWithoutPass);
        let served = log.visits.iter().filter(|it| it.is_served && it.sign_in == sign_in);
        let times = served.filter(|it| !it.call.has_key).count();
        log.check(times == 1, Violation::SignInServedTwice);
    }

    pub fn audit(&mut self, page: &Value) {
        let (log, scenario) = (&mut self.log, &self.scenario);
        let sales = page["sales"].as_array().unwrap();
        for sale in sales {
            let calls = log.calls_on(&sale["id"]) as u64;
            log.check(calls == 0 || sale["state"] == "delivered", Violation::UsedAndOwed);
            let own = log.visits.iter().filter(|it| {
                it.run.as_ref().is_some_and(|run| run["idempotencyKey"] == sale["id"])
            });
            let own: Vec<_> = own.map(|it| it.is_served).collect();
            // A first call that failed is not counted, though it may still be collected.
            let first = u64::from(own.first() == Some(&true));
            log.check(
                scenario.calls.is_none_or(|most| calls + first <= most),
                Violation::TooManyCalls,
            );
            if calls > 0 && !own.contains(&true) {
                log.count("a pass's first result came by sign-in");
            }
        }
        let booked = sales.iter().filter(|sale| sale["state"] != "failed").count();
        log.check(booked >= log.transfers.len(), Violation::TransferNotBooked);

        if scenario.fault_percent == 0 && scenario.calls.is_none() && scenario.seconds > 600 {
            let kind = |it: &Transfer| (it.wallet, it.amount == TOOLS[DEAR].1);
            let mut kinds: Vec<_> = log.transfers.values().map(kind).collect();
            kinds.sort_unstable();
            kinds.dedup();
            log.check(kinds.len() == log.transfers.len(), Violation::BoughtTwice);
        }
    }
}
