//! What a payer must not do on channels, judged by what left it and by the contract.

use super::Dealing;
use super::seller::Draft;
use crate::checks::Violation;
use crate::scenario::Sabotage;
use crate::world::World;
use alloy_primitives::B256;
use farebox_core::internals::amount;
use serde_json::Value;

pub const EXPECTED: &[&str] = &[
    "channels opened",
    "top-ups",
    "corrections",
    "streams",
    "vouchers sent again",
    "refunds",
    "false refunds",
    "channels closed",
    "channels withdrawing",
    "channels waiting",
    "paid beside a channel",
    "CHANNEL_DISPUTED",
];

pub struct SentVoucher {
    name: String,
    channel: B256,
    /// The call that sent it last.
    call: usize,
    max: u64,
    price: u64,
    /// What its one answer said that it cost.
    cost: Option<u64>,
    /// No fault and no other call can have kept the payer from acting on that answer.
    is_plain: bool,
}

impl World {
    /// Called at the moment when a message leaves its process.
    pub fn check_voucher(&mut self, call: usize, index: usize, message: &Value) {
        let Some(Draft { name, channel, max, is_refund, .. }) = Draft::read(message) else {
            return;
        };
        let record_of =
            |name: &str| self.store.values().map(|it| &it.value).find(|it| it.contains(name));
        let is_recorded = record_of(&name).is_some();
        let is_first_call =
            record_of(&name).is_some_and(|it| it.contains(r#""progress":"sending""#));
        let (mut is_plain, mut is_new) = (is_first_call && !self.is_stormy(), true);
        let mut justified = self.never_sent(channel, &name);
        for earlier in self.channels.vouchers.iter_mut().filter(|it| it.channel == channel) {
            is_new &= earlier.name != name;
            // One call's correction may be laid on another that is under way, up to its price.
            let is_beside = earlier.call != call
                && (earlier.name == name || !self.channels.ended_calls.contains(&earlier.call));
            let is_held =
                record_of(&earlier.name).is_none_or(|it| it.contains(r#""money":"held""#));
            if is_beside || is_held {
                (earlier.is_plain, is_plain) = (false, false);
            }
            if earlier.name == name {
                earlier.call = call;
            }
            let cost = earlier.cost.filter(|_| earlier.is_plain);
            justified += cost.unwrap_or(earlier.price).min(earlier.price);
        }
        let price = if is_refund { 0 } else { self.scenario.items[index].price };
        self.require(is_refund || is_recorded, Violation::Unrecorded);
        // A refund for a total that the seller can claim already gives it nothing.
        let is_conceded = is_refund
            && self.channels.vouchers.iter().any(|it| it.channel == channel && max <= it.max);
        self.require(is_conceded || max <= justified + price, Violation::Unjustified);
        if !is_new {
            self.history.count("vouchers sent again");
        } else if !is_refund {
            self.channels.vouchers.push(SentVoucher {
                name,
                channel,
                call,
                max,
                price,
                cost: None,
                is_plain,
            });
        }
    }

    /// The prices of the vouchers whose calls ended between storing and sending them. No payer can
    /// tell those from unanswered ones.
    fn never_sent(&self, channel: B256, except: &str) -> u64 {
        let has_left = |text: &str| {
            text.contains(except) || self.channels.vouchers.iter().any(|it| text.contains(&it.name))
        };
        let channel = channel.to_string();
        let records = self.store.iter().filter(|(key, it)| {
            key.contains(":payment:") && it.value.contains(&channel) && !has_left(&it.value)
        });
        let prices =
            records.filter_map(|(_, it)| it.value.split_once(r#""amount":""#)?.1.split('"').next());
        prices.map(|price| price.parse::<u64>().unwrap()).sum()
    }

    pub fn note_cost(&mut self, message: &Value, cost: Option<u64>) {
        let name = Draft::read(message).map(|draft| draft.name);
        if let Some(sent) =
            self.channels.vouchers.iter_mut().find(|it| Some(&it.name) == name.as_ref())
        {
            sent.is_plain &= cost.is_some();
            sent.cost = sent.cost.max(cost);
        }
    }

    pub(super) fn hides_channels(&self) -> bool {
        self.is_sabotaged(Sabotage::EmptyChannels)
    }

    /// What the wallet is down by.
    fn outlay(&self) -> u64 {
        self.channels.contract.holdings()
            + self.chain.movements.iter().map(|it| it.amount).sum::<u64>()
    }

    pub(super) fn check_outlay(&mut self) {
        self.require(self.outlay() <= self.scenario.max_total, Violation::Overspent);
    }

    fn budgeted(&self, part: &str) -> u64 {
        amount::parse(self.history.budget[part].as_str().unwrap(), 6).unwrap().to()
    }

    /// Once the calls have ended, with the channels still open.
    pub fn judge_open_channels(&mut self) {
        let counted: u64 =
            ["spent", "reserved", "locked"].map(|part| self.budgeted(part)).iter().sum();
        self.require(self.outlay() <= counted, Violation::LedgerDiffers);
        let most = self.scenario.market.unwrap().deposit.unwrap_or(self.scenario.max_total);
        let is_within = self
            .channels
            .tabs
            .iter()
            .all(|(id, tab)| self.channels.contract.account(*id).balance <= tab.signed + most);
        self.require(is_within, Violation::Overspent);
    }

    pub fn judge_closed_channels(&mut self, has_ended: bool) {
        let is_closed = self.channels.reports.iter().all(|it| it["state"] == "closed");
        let (spent, rest) =
            (self.budgeted("spent"), self.budgeted("locked") + self.budgeted("reserved"));
        self.require(has_ended && is_closed && rest == 0, Violation::Stuck);
        self.require(self.outlay() <= spent, Violation::LedgerDiffers);
        self.check_outlay();
        let is_recovered = self.channels.tabs.iter().all(|(id, tab)| {
            let earned = if self.dealing() == Dealing::Lies { tab.signed } else { tab.total };
            self.channels.contract.account(*id).balance <= earned
        });
        self.require(is_recovered, Violation::Stuck);
        if !self.chain.movements.is_empty() {
            self.history.count("paid beside a channel");
        }
        if self.dealing() == Dealing::Lies {
            return;
        }
        self.require(self.outlay() == spent, Violation::LedgerDiffers);
        for (index, item) in self.scenario.items.clone().into_iter().enumerate() {
            let log = &self.history.items[index];
            let charges = self.channels.tabs.values().flat_map(|tab| tab.charges.values());
            let paid = charges.filter(|(it, charge)| *it == index && *charge > 0).count()
                + log.served.len();
            let purchases = if item.has_key { 1 } else { item.buyers + log.repurchases };
            let is_served = self.dealing() == Dealing::Stock || !log.was_turned_away;
            self.require(paid <= purchases, Violation::PaidTwice);
            self.require(is_served, Violation::NotServed);
        }
    }
}
