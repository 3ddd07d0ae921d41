//! The refund wallet, and a seller who calls `refund` while buyers collect.

use crate::chain::PRICE;
use crate::seller::{Chore, Ending};
use crate::world::World;
use alloy_primitives::{Address, B256};
use farebox_core::books::Sale;
use farebox_core::chain::evm::Signer;
use serde_json::{Value, json};
use std::sync::LazyLock;

pub const REFUND_KEY: B256 = B256::repeat_byte(8);

const MAX_ORDERS: usize = 6;
const MAX_CALLS: usize = 5;

/// With these the sale needs no refund, or not this one.
const REFUSALS: &[&str] = &[
    "already_refunded",
    "refund_too_large",
    "refund_limit_reached",
    "sale_collected",
    "sale_not_paid",
];

/// After these the seller calls again.
const FAILURES: &[&str] = &[
    "chain_unavailable",
    "refund_in_progress",
    "refund_refused",
    "refund_wallet_empty",
    "sale_busy",
    "store_unavailable",
];

pub fn refund_address() -> Address {
    static ADDRESS: LazyLock<Address> =
        LazyLock::new(|| Signer::from_key(&REFUND_KEY).unwrap().address());
    *ADDRESS
}

/// One refund that the seller wants, however many calls it takes.
pub struct Order {
    pub sale: usize,
    /// `None` for all that is left.
    pub amount: Option<u64>,
    pub if_owed: bool,
    /// It names the order in the books.
    pub reason: String,
    has_key: bool,
    calls: usize,
    /// The sale that a call gave.
    pub answer: Option<Sale>,
}

/// A transfer out of the refund wallet.
pub struct Repayment {
    pub transaction: String,
    pub to: String,
    pub amount: u64,
    pub at: u64,
}

#[derive(Default)]
pub struct Refunds {
    pub orders: Vec<Order>,
    pub repayments: Vec<Repayment>,
}

impl World {
    pub fn drain_refund_wallet(&mut self) {
        if self.scenario.books.refunds.is_some_and(|it| it.runs_dry) {
            let from = self.rng.choice([1, 10_000, 60_000]).unwrap();
            self.within(from, |world| {
                world.set_wallet_empty(true);
                world.within(200_000, |world| world.set_wallet_empty(false));
            });
        }
    }

    fn set_wallet_empty(&mut self, is_empty: bool) {
        self.note(format_args!("the refund wallet is empty: {is_empty}"));
        match is_empty {
            true => self.chain.unfunded.insert(refund_address()),
            false => self.chain.unfunded.remove(&refund_address()),
        };
    }

    pub fn is_wallet_empty(&self) -> bool {
        self.chain.unfunded.contains(&refund_address())
    }

    pub fn repay(&mut self, transaction: String, to: String, amount: u64) {
        self.history.count(&format!("refunded on {:?}", self.scenario.rail));
        self.refunds.repayments.push(Repayment { transaction, to, amount, at: self.now });
    }

    pub fn maybe_refund(&mut self, sale: usize, within: u64) {
        if let Some(order) = self.maybe_order(sale, 1) {
            self.within(within, move |world| world.call_refund(order));
        }
    }

    /// Times a refund so that its write is about to land as a buyer's does, `delay` from now.
    pub fn maybe_race_buyer(&mut self, sale: usize, delay: u64) {
        let is_owed = !self.sales[sale].last().owed().is_zero();
        if is_owed && let Some(order) = self.maybe_order(sale, 2) {
            let lead = self.rng.u64(100..300);
            self.after(delay.saturating_sub(lead), move |world| world.call_refund(order));
        }
    }

    fn maybe_order(&mut self, sale: usize, eagerness: u8) -> Option<usize> {
        let (percent, order) =
            (self.scenario.books.refunds?.call_percent, self.refunds.orders.len());
        (self.is_open && order < MAX_ORDERS && self.chance(percent * eagerness)).then_some(())?;
        let amount = self.rng.choice([None, None, None, Some(PRICE / 5), Some(PRICE * 3 / 5)])?;
        self.refunds.orders.push(Order {
            sale,
            amount,
            if_owed: self.rng.bool(),
            reason: format!("order {order}"),
            // Only a key tells a second call for a part from a second part.
            has_key: amount.is_some() || self.rng.bool(),
            calls: 0,
            answer: None,
        });
        Some(order)
    }

    fn call_refund(&mut self, index: usize) {
        // After the days that then pass, the sale may rightly have expired.
        if !self.is_open {
            return;
        }
        let (process, order) = (self.any_gate(), &mut self.refunds.orders[index]);
        order.calls += 1;
        let options = json!({
            "amount": order.amount.map(|units| format!("0.{units:06}")),
            "reason": order.reason,
            "ifOwed": order.if_owed,
            "idempotencyKey": order.has_key.then_some(&order.reason),
        });
        let call: Value = json!({"id": self.sales[order.sale].last().id, "options": options});
        self.begin_chore(Chore::Refund(index), process, &call);
    }

    pub fn end_refund(&mut self, index: usize, ending: Ending) {
        let calls_again = match ending {
            None => true,
            Some(Ok(sale)) => {
                self.refunds.orders[index].answer = Some(serde_json::from_value(sale).unwrap());
                // The seller's own code may fail after the call.
                self.goes_wrong()
            }
            Some(Err(error)) => {
                let code = error["code"].as_str().unwrap();
                assert!(REFUSALS.contains(&code) || FAILURES.contains(&code), "{error}");
                self.history.count(&format!("refund calls: {code}"));
                FAILURES.contains(&code)
            }
        };
        if calls_again && self.refunds.orders[index].calls < MAX_CALLS {
            self.history.count("refund calls: repeated");
            self.within(30_000, move |world| world.call_refund(index));
        }
    }
}
