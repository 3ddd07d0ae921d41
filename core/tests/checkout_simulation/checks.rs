//! What must hold on every seed, judged by the merchant's books and by what the tools return.

use crate::merchant::Order;
use crate::operator::{BUYER_KEY, CARD_ID, PLATFORM_KEY, cents};
use crate::world::World;
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// What a thousand seeds must reach between them, or the checks have little to judge.
pub const EXPECTED: &[&str] = &[
    "death",
    "freeze",
    "calls race",
    "form sent twice",
    "approval of old terms",
    "order by token",
    "order by link",
    "order found by the reconciler",
    "two orders on one card",
    "Stripe refuses",
    "token asked for again",
    "token does not cover the charge",
    "token revoked",
    // Statuses of a payment.
    "authorized",
    "canceling",
    "submitted",
    "unknown",
    // Reasons.
    "canceled_by_agent",
    "checkout_expired",
    "declined_by_buyer",
    "merchant_change_unconfirmed",
    "merchant_unreachable",
    "no_payment_route",
    "payment_declined",
    "payment_handler_unavailable",
    "purchase_limit_exceeded",
    "recurring_limit_exceeded",
    "terms_changed",
    "total_changed",
    // Errors.
    "MERCHANT_REFUSED",
    "MERCHANT_UNAVAILABLE",
    "STORE_UNAVAILABLE",
    "TRANSACTION_LOCKED",
    "VERSION_CONFLICT",
];

/// How many seeds reached each thing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Violation {
    /// One transaction has two orders, and so two charges.
    PaidTwice,
    /// The merchant read the same token in two completions.
    CompletedTwice,
    /// A token or a link was released for a total that the buyer never approved.
    NotApproved,
    OverLimit,
    /// The merchant has an order that its transaction does not show, or said that there was none.
    OrderNotOnRecord,
    /// A transaction shows an order that the merchant does not have.
    OrderInvented,
    /// An order for a total that was never approved is shown as governed.
    FalselyGoverned,
    /// A transaction is still open after its checkout has expired.
    NeverEnded,
    LedgerDiffers,
    StillReserved,
}

#[derive(Default)]
pub struct History {
    pub violations: BTreeSet<Violation>,
    pub reached: BTreeSet<String>,
    /// Of the events, when they are traced.
    pub digest: u64,
}

impl History {
    pub fn reach(&mut self, what: &str) {
        self.reached.insert(what.into());
    }
}

impl World {
    pub fn violate(&mut self, violation: Violation) {
        self.note(|_| format!("VIOLATION: {violation:?}"));
        self.history.violations.insert(violation);
    }

    fn require(&mut self, holds: bool, otherwise: Violation) {
        if !holds {
            self.violate(otherwise);
        }
    }

    /// A token or a link that can pay `total` has left the checkout.
    pub fn check_authority(&mut self, purchase: usize, total: u64) {
        self.require(self.purchases[purchase].approved.contains(&total), Violation::NotApproved);
        self.require(total <= self.scenario.purchase_limit, Violation::OverLimit);
    }

    /// Any result that shows a transaction.
    pub fn check_view(&mut self, purchase: usize, view: &Value) {
        let reasons = view["checkout"]["reasons"].as_array().into_iter().flatten();
        for what in reasons.chain([&view["payment"]["status"]]) {
            self.history.reach(what.as_str().unwrap());
        }
        let order = self.merchant.orders.iter().position(|order| order.purchase == purchase);
        let Some(shown) = view["order"]["evidence"]["orderId"].as_str() else {
            let has_ended = view["localSession"]["state"] == "closed";
            return self.require(order.is_none() || !has_ended, Violation::OrderNotOnRecord);
        };
        let Some(order) = order.filter(|order| order.to_string() == shown) else {
            return self.violate(Violation::OrderInvented);
        };
        let total = self.merchant.orders[order].total;
        let is_approved = self.purchases[purchase].approved.contains(&total);
        self.require(
            view["checkout"]["governed"] == false || is_approved,
            Violation::FalselyGoverned,
        );
    }

    /// Runs long after the last fault. It only reads, so what it finds unfinished stays so.
    pub fn judge(&mut self) {
        for purchase in 0..self.purchases.len() {
            self.judge_purchase(purchase);
        }
        let orders = &self.merchant.orders;
        if orders.len() > 1 {
            self.history.reach("two orders on one card");
        }
        let gated: u64 = orders.iter().map(|order| self.amount_gated(order)).sum();
        self.require(gated <= self.scenario.budget, Violation::OverLimit);

        let card = json!({"cardId": CARD_ID});
        self.call_tool(PLATFORM_KEY, "get_card_spending_limits", &card, |world, limits| {
            let usage = &limits.unwrap()["usage"]["recurringLimit"];
            let [used, reserved] =
                ["used", "reserved"].map(|it| cents(usage[it].as_str().unwrap()));
            world.require(reserved == 0, Violation::StillReserved);
            let is_right = world.sums_of_books().contains(&(used - reserved));
            world.require(is_right, Violation::LedgerDiffers);
        });
    }

    fn judge_purchase(&mut self, purchase: usize) {
        let orders = self.merchant.orders.iter().filter(|order| order.purchase == purchase);
        let by_token: Vec<_> = orders.map(|order| order.token_cap.is_some()).collect();
        self.require(by_token.len() <= 1, Violation::PaidTwice);
        let view = &self.purchases[purchase].view;
        if let Some(&by_token) = by_token.first() {
            self.history.reach(if by_token { "order by token" } else { "order by link" });
        }
        // With no result, the agent had no link for the buyer, and nothing could be paid.
        if view.is_null() {
            return self.require(by_token.is_empty(), Violation::NotApproved);
        }
        let was_waiting =
            view["payment"]["status"] == "authorized" || view["order"]["outcome"] == "unknown";
        let arguments = json!({"transactionId": view["transactionId"]});
        self.call_tool(BUYER_KEY, "get_transaction", &arguments, move |world, view| {
            let view = view.unwrap();
            world.check_view(purchase, &view);
            let is_confirmed = view["order"]["outcome"] == "confirmed";
            if was_waiting && is_confirmed {
                world.history.reach("order found by the reconciler");
            }
            world.require(by_token.is_empty() || is_confirmed, Violation::OrderNotOnRecord);
            world.require(view["localSession"]["state"] == "closed", Violation::NeverEnded);
        });
    }

    /// Limits cap a token. Of a payment at the link, they answer only for what was approved.
    fn amount_gated(&self, order: &Order) -> u64 {
        let approved = self.purchases[order.purchase].approved.iter().copied();
        order.token_cap.unwrap_or_else(|| approved.fold(order.total, u64::min))
    }

    /// What the ledger may hold. It is the sum of the orders, except that a merchant that has had
    /// a token is taken to have charged all that was reserved, if its total then fell.
    fn sums_of_books(&self) -> BTreeSet<u64> {
        self.merchant.orders.iter().fold([0].into(), |sums, order| {
            let mut amounts = vec![order.token_cap.unwrap_or(order.total)];
            if order.token_cap.is_none() && self.scenario.takes_stripe {
                let approved = &self.purchases[order.purchase].approved;
                amounts.extend(approved.iter().filter(|total| **total > order.total));
            }
            sums.iter().flat_map(|sum| amounts.iter().map(move |amount| sum + amount)).collect()
        })
    }
}
