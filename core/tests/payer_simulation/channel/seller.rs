//! A seller of channels, honest or otherwise.

use super::{Dealing, WITHDRAW_DELAY};
use crate::chain::{CHAIN_ID, SELLER};
use crate::scenario::{Body, Item, Protocol, Rail};
use crate::seller::{Answer, Reply, challenge, reply_with};
use crate::world::World;
use alloy_primitives::B256;
use farebox_core::internals::channel::{ChannelConfig, ChannelMessage, Deposit};
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;

const MISMATCH: &str = "invalid_batch_settlement_evm_cumulative_amount_mismatch";
const OVER_BALANCE: &str = "invalid_batch_settlement_evm_cumulative_exceeds_balance";
const BUSY: &str = "invalid_batch_settlement_evm_channel_busy";

/// What the seller keeps of one channel.
#[derive(Default)]
pub struct Tab {
    pub total: u64,
    /// The highest voucher that it has seen.
    pub signed: u64,
    /// By payment: its item, and what it was charged.
    pub charges: BTreeMap<String, (usize, u64)>,
}

/// A payment on a channel, or a request for its rest.
pub struct Draft {
    /// Its `payment-identifier`.
    pub name: String,
    pub channel: B256,
    pub max: u64,
    pub is_refund: bool,
    config: ChannelConfig,
    deposit: Option<Deposit>,
}

enum Verdict {
    Charged(u64),
    ChargedLater,
    Corrected(u64),
    Refused(&'static str),
    Failed,
    Pending,
}

impl Draft {
    pub fn read(message: &Value) -> Option<Self> {
        let payload = ChannelMessage::deserialize(&message["payload"]).ok()?;
        let is_refund = matches!(payload, ChannelMessage::Refund(_));
        let (config, voucher, deposit) = match payload {
            ChannelMessage::Voucher { channel_config, voucher } => (channel_config, voucher, None),
            ChannelMessage::Deposit { channel_config, voucher, deposit } => {
                (channel_config, voucher, Some(deposit))
            }
            ChannelMessage::Refund(it) => (it.channel_config, it.voucher, None),
            _ => return None,
        };
        let name = message["extensions"]["payment-identifier"]["info"]["id"].as_str()?.into();
        let (channel, max) = (config.id(CHAIN_ID), voucher.max_claimable_amount.to());
        Some(Self { name, channel, max, is_refund, config, deposit })
    }
}

impl World {
    /// Gives the reply, and the most that it says the call has cost, if it is a final one.
    pub fn sell_on_channel(
        &mut self,
        index: usize,
        message: Option<&Value>,
    ) -> (Reply, Option<u64>) {
        let item = self.scenario.items[index];
        let Some(draft) = message.and_then(Draft::read) else {
            let offer = self.offer(item, "payment required", Value::Null);
            return (reply_with(item, Answer::Challenge(""), Some(offer)), None);
        };
        let tab = self.channels.tabs.entry(draft.channel).or_default();
        tab.signed = tab.signed.max(draft.max);
        let verdict = match self.dealing() {
            Dealing::Lies if draft.is_refund || self.chance(50) => self.lie(item, &draft),
            Dealing::Vanishes if draft.is_refund => Verdict::Failed,
            _ if draft.is_refund => self.refund(&draft),
            _ => self.serve(index, &draft),
        };
        let mut balance = self.channels.contract.account(draft.channel).balance;
        if self.dealing() == Dealing::Lies {
            balance = self.rng.choice([0, balance, u64::MAX]).unwrap();
        }
        let state = |total: u64| {
            json!({
                "channelId": draft.channel,
                "balance": balance.to_string(),
                "totalClaimed": "0",
                "withdrawRequestedAt": 0,
                "refundNonce": "0",
                "chargedCumulativeAmount": total.to_string(),
            })
        };
        let receipt = |key: &str, value: Value| {
            let extra = json!({key: value, "channelState": state(u64::MAX)});
            (Answer::Result(B256::ZERO), Some(json!({"success": true, "extra": extra})))
        };
        let refusal = |why, state| (Answer::Challenge(why), Some(self.offer(item, why, state)));
        let ((answer, message), cost) = match verdict {
            Verdict::Charged(it) => (receipt("chargedAmount", json!(it.to_string())), Some(it)),
            Verdict::ChargedLater => (receipt("chargedLater", json!(true)), None),
            Verdict::Corrected(total) => (refusal(MISMATCH, state(total)), Some(0)),
            Verdict::Refused(why) => (refusal(why, Value::Null), Some(0)),
            Verdict::Failed => ((Answer::RunFailed, None), Some(0)),
            Verdict::Pending => ((Answer::Pending, None), None),
        };
        (reply_with(item, answer, message), cost)
    }

    pub(super) fn dealing(&self) -> Dealing {
        self.scenario.market.unwrap().dealing
    }

    /// An honest seller claims what it has charged, and a liar all that was signed.
    pub fn claim_all(&mut self) {
        let lies = self.dealing() == Dealing::Lies;
        let tabs = self.channels.tabs.iter();
        let totals =
            Vec::from_iter(tabs.map(|(id, it)| (*id, if lies { it.signed } else { it.total })));
        totals.into_iter().for_each(|(id, total)| self.claim(id, total));
    }

    fn serve(&mut self, index: usize, draft: &Draft) -> Verdict {
        let (item, is_stock) = (self.scenario.items[index], self.dealing() == Dealing::Stock);
        let (tab, account) =
            (&self.channels.tabs[&draft.channel], self.channels.contract.account(draft.channel));
        let (total, unspent) = (tab.total, account.balance.saturating_sub(tab.total));
        match tab.charges.get(&draft.name) {
            Some((_, charge)) if !is_stock => return Verdict::Charged(*charge),
            _ if draft.max != total + item.price => {
                self.history.count("corrections");
                return Verdict::Corrected(total);
            }
            _ if account.withdrawal.is_some() => return Verdict::Refused("withdrawal_pending"),
            _ => {}
        }
        if is_stock && self.goes_wrong() {
            return Verdict::Refused(BUSY);
        }
        if draft.deposit.as_ref().is_some_and(|it| it.expires_at() <= self.now) {
            return Verdict::Refused("payment_expired");
        }
        if let Some(deposit) = &draft.deposit
            && (is_stock || unspent < deposit.amount.to::<u64>().max(item.price))
            && !self.land(&draft.config, deposit)
            && (is_stock || unspent < item.price)
        {
            return Verdict::Refused("payment_expired");
        }
        if draft.max > self.channels.contract.account(draft.channel).balance {
            return Verdict::Refused(OVER_BALANCE);
        } else if self.goes_wrong() {
            return if self.rng.bool() { Verdict::Failed } else { Verdict::Pending };
        }
        let charge = self.rng.choice([item.price, item.price, item.price / 4, 0]).unwrap();
        let tab = self.channels.tabs.get_mut(&draft.channel).unwrap();
        tab.total += charge;
        tab.charges.entry(draft.name.clone()).or_insert((index, 0)).1 += charge;
        let is_stream = (item.protocol, item.body) == (Protocol::Http, Body::Stream) && !is_stock;
        if is_stream { Verdict::ChargedLater } else { Verdict::Charged(charge) }
    }

    fn refund(&mut self, draft: &Draft) -> Verdict {
        let total = self.channels.tabs[&draft.channel].total;
        if draft.max != total {
            return Verdict::Corrected(total);
        }
        self.claim(draft.channel, total);
        self.change_account(draft.channel, |it| (it.balance, it.withdrawal) = (it.claimed, None));
        self.history.count("refunds");
        Verdict::Charged(0)
    }

    fn lie(&mut self, item: Item, draft: &Draft) -> Verdict {
        if let Some(deposit) = draft.deposit.clone() {
            let (config, delay) =
                (draft.config.clone(), self.rng.choice([0, 0, 50_000, 200_000]).unwrap());
            self.after(delay, move |world| _ = world.land(&config, &deposit));
        }
        let verdicts = [
            Verdict::Corrected(draft.max),
            Verdict::Corrected(draft.max + item.price),
            Verdict::Corrected(self.rng.u64(..=draft.max)),
            Verdict::Charged(3 * item.price),
            Verdict::Refused(OVER_BALANCE),
            Verdict::Failed,
            Verdict::Pending,
        ];
        let verdict = self.rng.choice(verdicts).unwrap();
        if draft.is_refund && matches!(verdict, Verdict::Charged(_)) {
            self.history.count("false refunds");
        }
        verdict
    }

    fn offer(&self, item: Item, error: &str, state: Value) -> Value {
        let mut whole = challenge(Item { rail: Rail::Exact, ..item }, error);
        let mut offer = whole["accepts"][0].clone();
        offer["scheme"] = json!("batch-settlement");
        offer["extra"] = json!({
            "receiverAuthorizer": SELLER,
            "withdrawDelay": WITHDRAW_DELAY,
            "minDeposit": "1000000000",
            "ticket": if self.dealing() == Dealing::Stock { "" } else { "ticket" },
            "channelState": state,
        });
        let offers = whole["accepts"].as_array_mut().unwrap();
        offers.retain(|_| self.scenario.market.unwrap().offers_exact);
        offers.push(offer);
        whole["extensions"] = json!({"payment-identifier": {"info": {}}});
        whole
    }
}
