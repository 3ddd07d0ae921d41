//! Audits the books once the storm is over, against the chain and against what buyers heard.

use crate::buyer::Role;
use crate::chain::PRICE;
use crate::checks::{Heard, RequestLog, Violation};
use crate::sales::SaleLog;
use crate::scenario::{Rail, Response, Runtime};
use crate::world::{DAY, MINUTE, World};
use alloy_primitives::U256;
use farebox_core::books::{RefundPart, Sale, SaleState};
use farebox_core::host::{Bookkeeping, BooksRequest};
use serde_json::{Value, json};

/// A transfer to the seller, as the chain shows it.
pub struct Payment {
    /// `None` for a voucher.
    pub transaction: Option<String>,
    pub amount: u64,
    /// The payer and the recipient, where the model's chain has accounts.
    pub accounts: Option<[String; 2]>,
}

fn parts_of(sale: &Sale) -> &[RefundPart] {
    sale.refund.as_ref().map_or(&[], |refund| &refund.parts)
}

impl World {
    pub fn audit(&mut self) {
        let mut found = Vec::from(self.judge_books());
        found.extend(self.judge_repayments());
        for (index, log) in self.sales.iter().enumerate() {
            found.extend(self.judge_sale(log));
            found.extend(self.judge_refunds(index, log));
            found.extend(log.judge_hearing(&self.scenario.books));
        }
        let happened = found.into_iter().filter_map(|(happened, it)| happened.then_some(it));
        self.history.violations.extend(happened);
        self.judge_tabs();
        self.judge_earnings();
        if self.scenario.rail.is_channel() {
            self.audit_channels();
        }
    }

    pub fn has_work_left(&mut self) -> bool {
        let is_left = |log: &SaleLog| {
            !self.is_beyond_rail(log) && (log.due_at.is_some() || self.is_to_be_repaid(log.last()))
        };
        self.sales.iter().any(is_left) || self.has_sales_due() || self.channels.has_money_left()
    }

    fn is_beyond_rail(&self, log: &SaleLog) -> bool {
        log.is_in_doubt
            && match self.scenario.rail {
                // With no chain to ask, only the payment itself can end a doubt.
                Rail::Foreign | Rail::Driver => true,
                rail => rail.is_permit() && self.chain.is_obscurely_invalidated(log.nonce),
            }
    }

    /// What was paid to an earlier address is repaid only when the seller says so, and what its payer
    /// has withdrawn never is.
    fn is_to_be_repaid(&self, sale: &Sale) -> bool {
        let is_ours =
            !self.scenario.books.moves_pay_to || sale.pay_to == self.scenario.pay_to.to_string();
        self.scenario.books.refunds.is_some()
            && is_ours
            && sale.state == SaleState::Owed
            && !self.channels.has_lost(sale)
    }

    /// By the books' own lists, which may hold more than the records do.
    fn has_sales_due(&mut self) -> bool {
        let mut due = Vec::new();
        let keeping = self.scenario.books.keeping;
        for part in 0..if keeping == Bookkeeping::Atomic { 1 } else { 16 } {
            if keeping != Bookkeeping::None {
                due.extend(self.use_books(BooksRequest::Due { part, limit: 100 }));
            } else if let Some(list) =
                self.store.get(&format!("farebox:books:due:{part:x}"), self.now)
            {
                let list: Value = list.value.parse().unwrap();
                due.extend(list["record"].as_object().unwrap().keys().cloned());
            }
        }
        let doubts = || self.sales.iter().filter(|log| self.is_beyond_rail(log));
        due.iter().any(|line| !doubts().any(|log| line.ends_with(&log.last().id)))
    }

    /// What `sales` and `totals` give.
    fn judge_books(&mut self) -> [(bool, Violation); 4] {
        let has_books = self.scenario.books.keeping != Bookkeeping::None;
        let query = if has_books { Value::Null } else { json!({"state": "owed"}) };
        let mut listed: Vec<Sale> =
            serde_json::from_value(self.ask("sales", &query)["sales"].take()).unwrap();
        let is_listed = |sale: &&Sale| has_books || sale.state == SaleState::Owed;
        let mut recorded: Vec<_> =
            self.sales.iter().map(SaleLog::last).filter(is_listed).cloned().collect();
        recorded.sort_by(|a, b| (&b.created_at, &b.id).cmp(&(&a.created_at, &a.id)));
        // A failed sale expires, and its entry does so a little before its record.
        let is_expired = |sale: &Sale| {
            sale.state == SaleState::Failed && listed.iter().all(|it| it.id != sale.id)
        };
        recorded.retain(|sale| !is_expired(sale));
        // These come from the channel, and are judged with it.
        for channel in listed.iter_mut().chain(&mut recorded).filter_map(|it| it.channel.as_mut()) {
            (channel.unclaimed, channel.lost) = (U256::ZERO, U256::ZERO);
        }
        let is_stale = listed != recorded;

        let (mut balance, mut is_unbooked) = (0, false);
        for (_, transfer) in &self.history.transfers {
            match self.sale_of(transfer.nonce).map(|sale| &self.sales[sale]) {
                Some(log) if self.is_beyond_rail(log) => {}
                Some(_) => balance += self.payment_with_nonce(transfer.nonce).unwrap().amount,
                // The seller cannot know of a buyer's own transfer until it is presented.
                None => is_unbooked |= !self.scenario.rail.is_proof(),
            }
        }
        let is_total_wrong = has_books && {
            let repaid: u64 = self.refunds.repayments.iter().map(|it| it.amount).sum();
            let totals = self.ask("totals", &Value::Null);
            let total = |name| totals[0][name].as_str().map_or(0, |it| it.parse().unwrap());
            (total("amount"), total("refunded")) != (balance, repaid) || totals.get(1).is_some()
        };
        [
            (is_stale, Violation::BooksDifferFromRecords),
            (is_unbooked, Violation::SaleDiffersFromChain),
            (is_total_wrong, Violation::WrongTotals),
            (self.has_sales_due(), Violation::LeftDue),
        ]
    }

    /// The buyer's own requests, with their numbers.
    fn requests_for(&self, log: &SaleLog) -> impl Iterator<Item = (usize, &RequestLog)> {
        let (all, nonce) = (self.history.requests.iter().enumerate(), log.nonce);
        all.filter(move |(_, it)| it.sender.nonce == nonce && it.sender.role == Role::Buyer)
    }

    /// The requests that gave the buyer a whole result, as far as the seller could tell.
    fn deliveries(&self, log: &SaleLog) -> impl Iterator<Item = (usize, &RequestLog)> {
        self.requests_for(log).filter(|(_, it)| it.is_handed_over && it.output().is_some())
    }

    /// Whether the store failed a request, and nothing lived to put the record right.
    fn is_uncorrected(&self, log: &SaleLog, request: &RequestLog) -> bool {
        request.disturbed && (log.is_uncorrected || self.scenario.books.runtime == Runtime::Other)
    }

    fn judge_sale(&self, log: &SaleLog) -> [(bool, Violation); 5] {
        use SaleState::*;
        let sale = log.last();
        let is_true = match self.payment_with_nonce(log.nonce) {
            _ if sale.state == Pending => true,
            Some(Payment { transaction, amount, accounts }) => {
                sale.state.is_paid()
                    && (&sale.transaction, sale.amount) == (&transaction, U256::from(amount))
                    && accounts.is_none_or(|[from, to]| (&from, &to) == (&sale.payer, &sale.pay_to))
            }
            // A metered run that used nothing is delivered with no transfer.
            None => sale.state == Failed || sale.state == Delivered && sale.amount.is_zero(),
        };
        let is_open = matches!(sale.state, Pending | Refunding) && !self.is_beyond_rail(log);
        let is_left_owed = sale.state == Owed
            && sale.refund.is_none()
            && self.deliveries(log).any(|(_, it)| !self.is_uncorrected(log, it));
        [
            (!is_true, Violation::SaleDiffersFromChain),
            (is_open, Violation::LeftOpen),
            (self.is_to_be_repaid(sale), Violation::DebtNotRepaid),
            (sale.state == Delivered && !self.may_be_delivered(log), Violation::FalselyDelivered),
            (is_left_owed, Violation::ServedAndOwed),
        ]
    }

    fn may_be_delivered(&self, log: &SaleLog) -> bool {
        let is_feed = self.scenario.response == Some(Response::Feed);
        // A feed is delivered once it begins, and another stream once its buyer leaves it.
        let was_streamed = log.had_tab
            || self.requests_for(log).any(|(_, it)| {
                it.first_byte_at.is_some() && (is_feed || it.has_left || it.is_handed_over)
            });
        let writer = log.changes().last().unwrap().writer;
        let was_interrupted = self.history.requests.get(writer).is_some_and(|it| {
            // With no refunds, a stored result is collected without a write. So a delivery whose
            // write went unanswered cannot be taken back.
            let may_be_collected =
                self.scenario.books.refunds.is_none() && !it.sender.collects_once;
            it.died || self.is_uncorrected(log, it) || it.disturbed && may_be_collected
        });
        self.deliveries(log).next().is_some() || was_streamed || was_interrupted
    }

    fn judge_refunds(&self, index: usize, log: &SaleLog) -> [(bool, Violation); 4] {
        let (sale, parts) = (log.last(), parts_of(log.last()));
        let orders = || self.refunds.orders.iter().filter(|order| order.sale == index);
        let is_misheard = orders().any(|order| {
            let own: Vec<_> =
                parts.iter().filter(|it| it.reason.as_ref() == Some(&order.reason)).collect();
            let is_other =
                |part: &&RefundPart| order.amount.is_some_and(|it| part.amount != U256::from(it));
            // A call for all that is left may be answered with another's refund of that.
            let is_made =
                !own.is_empty() || order.amount.is_none() && sale.refunded() == sale.amount;
            own.len() > 1 || own.iter().any(is_other) || order.answer.is_some() && !is_made
        });

        let begun = log.versions.iter().position(|it| it.sale.refund.is_some());
        let was_undelivered =
            begun.is_some_and(|at| log.versions[at - 1].sale.state != SaleState::Delivered);
        let is_for_debt = |part: &RefundPart| {
            let order = orders().find(|order| part.reason.as_ref() == Some(&order.reason));
            order.is_none_or(|order| order.if_owed)
        };
        let has_both = (was_undelivered || parts.iter().any(is_for_debt))
            && self.deliveries(log).any(|(number, it)| !self.is_unrecorded_stream(number, it));

        // A part refund of a delivered sale leaves the result to collect.
        let ends_collecting = |sale: &Sale| {
            sale.refund.as_ref().is_some_and(|it| was_undelivered || it.amount == sale.amount)
        };
        let is_misled = self.requests_for(log).any(|(_, request)| {
            let known = log.versions.iter().rfind(|it| it.at < request.started_at);
            let Some(known) = known.filter(|it| ends_collecting(&it.sale)) else { return false };
            let landed = sale.refund.as_ref().unwrap().transaction.as_ref();
            match (&request.answer, &request.refund_notice) {
                (Heard::Challenge(_) | Heard::Output(_), _) => true,
                (_, Some(notice)) => {
                    known.sale == *sale && landed.is_some_and(|it| !notice.contains(it))
                }
                _ => false,
            }
        });
        [
            (sale.refunded() > sale.amount, Violation::RefundedTooMuch),
            (is_misheard, Violation::RefundOrderMisheard),
            (has_both, Violation::RefundedAndCollected),
            (is_misled, Violation::NotToldOfRefund),
        ]
    }

    /// A stream has left before its end can be recorded. That comes too late if the stream outlasts
    /// `maxTimeoutSeconds`, or if the store or the process then stalls.
    fn is_unrecorded_stream(&self, number: usize, request: &RequestLog) -> bool {
        let mut runs = self.history.runs.iter().filter(|run| run.request == number);
        self.scenario.has_streams()
            && self.scenario.response != Some(Response::Feed)
            && runs.next_back().is_some_and(|run| !run.is_final || request.disturbed)
    }

    /// Each transfer out of the refund wallet is one part of one sale's refund.
    fn judge_repayments(&self) -> [(bool, Violation); 2] {
        let repayments = &self.refunds.repayments;
        let booked = self.sales.iter().map(SaleLog::last).flat_map(|sale| {
            let landed = parts_of(sale).iter().filter(|it| it.transaction.is_some());
            landed.map(|it| (it.transaction.as_ref().unwrap(), &sale.payer, it.amount.to::<u64>()))
        });
        let sent = repayments.iter().map(|it| (&it.transaction, &it.to, it.amount));
        let [mut booked, mut sent] = [booked.collect::<Vec<_>>(), sent.collect()];
        booked.sort_unstable();
        sent.sort_unstable();
        // The limit counts a refund as it begins, which is up to an hour before it lands.
        let in_day_from = |start: u64| {
            let day =
                repayments.iter().filter(|it| (start..start + DAY - 60 * MINUTE).contains(&it.at));
            day.map(|it| it.amount).sum::<u64>()
        };
        let limit = self.scenario.books.refunds.and_then(|it| it.prices_per_day);
        let is_over = limit
            .is_some_and(|it| repayments.iter().any(|first| in_day_from(first.at) > it * PRICE));
        [(booked != sent, Violation::RefundDiffersFromChain), (is_over, Violation::OverDailyLimit)]
    }
}
