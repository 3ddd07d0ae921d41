//! What must hold of a channel: as a voucher is charged, as the contract changes, and at the end.

use super::buyer::units_in;
use super::contract::{Call, State};
use super::{Channels, DELAY, Presented};
use crate::buyer::Role;
use crate::chain::PRICE;
use crate::checks::{Heard, TransferLog, Violation};
use crate::scenario::{Runtime, SKEW};
use crate::seller::Ending;
use crate::world::World;
use alloy_primitives::{B256, U256};
use farebox_core::books::{Sale, SaleState};
use farebox_core::host::Bookkeeping;
use serde_json::Value;

/// What the gates' record holds of a channel's state on the chain.
#[derive(Default)]
pub struct Known {
    balance: u64,
    claimed: u64,
    seen_at: u64,
    /// It has shown a withdrawal or a refund, after which a call may well read the chain.
    was_drawn_on: bool,
    /// The totals of the vouchers that it has been about to claim with.
    published: Vec<u64>,
}

impl Known {
    /// Whoever sends such a voucher may have read it on the chain.
    fn is_public(&self, max: u64) -> bool {
        max <= self.claimed || self.published.contains(&max)
    }
}

impl Channels {
    pub fn charged(&self) -> u64 {
        self.accounts.values().map(|it| it.charged).sum()
    }

    pub fn has_lost(&self, sale: &Sale) -> bool {
        sale.channel
            .as_ref()
            .is_some_and(|it| self.accounts[&it.id.parse::<B256>().unwrap()].has_lost)
    }

    /// Something that was charged could still reach the seller.
    pub fn has_money_left(&self) -> bool {
        let state = self.contract.latest();
        let owed = |(id, it): (&B256, &super::Account)| it.charged.min(state.channel(*id).balance);
        self.accounts.iter().map(owed).sum::<u64>() > state.paid_out()
    }

    pub fn is_voucher(&self, signature: &str) -> bool {
        let mut all = self.accounts.values().flat_map(|it| it.signatures.values());
        all.any(|it| it.to_string().contains(signature))
    }
}

impl World {
    fn require(&mut self, holds: bool, violation: Violation) {
        if !holds {
            self.note(format_args!("{violation:?}"));
            self.history.violations.push(violation);
        }
    }

    fn may_lose(&self) -> bool {
        self.scenario.channels.unwrap().downtime > DELAY / 2
    }

    /// Hears of the write that makes a voucher's sale paid.
    pub fn note_charge(&mut self, writer: usize, sale: usize) {
        let (nonce, sale) = (self.sales[sale].nonce, self.sales[sale].last());
        let (amount, booked) =
            (sale.amount.to::<u64>(), sale.channel.as_ref().unwrap().total.to::<u64>());
        let Presented { channel, max, .. } = self.channels.presented[&nonce];
        let account = self.channels.accounts.get_mut(&channel).unwrap();
        let before = account.charged;
        account.charged += amount;
        let balance = self.channels.contract.latest().channel(channel).balance;
        self.require(
            max == before + PRICE && booked == before + amount,
            Violation::VoucherOutOfTurn,
        );
        self.require(amount <= PRICE, Violation::WrongCharge);
        if amount == 0 {
            return self.history.count("channels: free calls");
        } else if before + amount > balance {
            self.lose(channel);
        }
        let runs = self.history.runs.iter();
        let mut own = runs.filter(|it| self.history.requests[it.request].sender.nonce == nonce);
        let is_earned = own.any(|run| !run.has_failed);
        let is_own_failure =
            self.history.runs.iter().any(|it| it.request == writer && it.has_failed);
        self.require(is_earned && !is_own_failure, Violation::FailedRunCharged);
        self.history.amounts.insert(nonce, amount);
        self.history.count(&format!("paid by {:?}", self.scenario.rail));
        self.history
            .transfers
            .push((self.now, TransferLog { nonce, request: writer, sent_at: self.now }));
    }

    fn lose(&mut self, channel: B256) {
        self.channels.accounts.get_mut(&channel).unwrap().has_lost = true;
        self.history.count("channels: losses after a long downtime");
        self.require(self.may_lose(), Violation::VoucherLost);
    }

    /// `after` is what a transaction is about to make of the contract.
    pub(super) fn judge_transaction(&mut self, calls: &[Call], after: &State) {
        let is_withdrawal = matches!(calls, [Call::FinishWithdrawal(_)]);
        for (id, new) in &after.channels {
            let (old, charged) =
                (self.channels.contract.latest().channel(*id), self.channels.accounts[id].charged);
            self.require(new.claimed <= charged, Violation::ClaimedTooMuch);
            match new.balance < old.balance.min(charged) {
                true if is_withdrawal => self.lose(*id),
                is_taken => self.require(!is_taken, Violation::ChargeRefunded),
            }
            let is_made_good = old.balance < charged && new.balance > old.balance;
            let happened = [
                (old.balance == 0 && new.balance > 0, "deposits"),
                (old.balance > 0 && new.balance > old.balance, "top-ups"),
                (is_made_good, "deposits after a loss"),
                (new.claimed > old.claimed, "claims"),
                (new.claimed > old.claimed && old.withdrawing > 0, "claims during a withdrawal"),
                (new.refunds > old.refunds, "refunds"),
                (new.refunds > old.refunds && new.claimed < charged, "refunds without their claim"),
                (is_withdrawal && new.balance < old.balance, "withdrawals"),
            ];
            for (_, what) in happened.into_iter().filter(|it| it.0) {
                self.history.count(&format!("channels: {what}"));
            }
        }
    }

    /// Hears of each write of a channel's record that the store has taken.
    pub fn follow_channel(&mut self, id: &str, value: &str) {
        let (id, stored): (B256, Value) = (id.parse().unwrap(), value.parse().unwrap());
        let (record, known) =
            (&stored["record"], &mut self.channels.accounts.get_mut(&id).unwrap().known);
        let (chain, was_claimed) = (&record["chain"], known.claimed);
        (known.balance, known.claimed) =
            (units_in(&chain["balance"]), units_in(&chain["totalClaimed"]));
        known.seen_at = record["seenAt"].as_u64().unwrap();
        known.was_drawn_on |= chain["withdrawRequestedAt"] != 0 || !record["refund"].is_null();
        let published = record["published"].as_array().into_iter().flatten();
        known
            .published
            .extend(published.map(|it| it.as_str().unwrap().parse::<U256>().unwrap().to::<u64>()));
        // A claim shows its voucher to anyone.
        let claimed = known.claimed;
        let is_shown = |sale: &Sale| {
            let total = sale
                .channel
                .as_ref()
                .filter(|it| it.id == id.to_string())
                .map(|it| it.total.to::<u64>());
            sale.state.is_paid() && !sale.amount.is_zero() && total == Some(claimed)
        };
        let shown = self.sales.iter().find(|it| claimed > was_claimed && is_shown(it.last()));
        if let Some(nonce) = shown.map(|it| it.nonce).filter(|_| self.is_open) {
            self.tempt_thief(nonce);
        }
    }

    /// Nothing keeps the reconciler from reading each channel in time.
    pub(super) fn is_tended(&self) -> bool {
        let ((least, most), runtime) = (self.scenario.skews, self.scenario.books.runtime);
        self.scenario.is_calm() && runtime == Runtime::Node && least.abs_diff(most) < SKEW
    }

    /// Until when a call with this payment must ask nothing of a facilitator or a node.
    pub fn quiet_until(&self, nonce: B256) -> u64 {
        let Some(it) = self.channels.presented.get(&nonce) else { return 0 };
        let known = &self.channels.accounts[&it.channel].known;
        match it.has_deposit || it.max > known.balance {
            true => 0,
            false if self.is_tended() => u64::MAX,
            false => known.seen_at + DELAY / 4 - SKEW,
        }
    }

    /// A request has run for a payment's sale, or been given its result. That may be an earlier
    /// payment's, if that brought the same voucher for the same call.
    pub fn attribute(&mut self, request: usize, nonce: B256) {
        let own = self.history.requests[request].sender;
        if own.nonce != nonce {
            let [first, again] = [nonce, own.nonce].map(|it| self.channels.presented[&it]);
            let is_same = (first.channel, first.max) == (again.channel, again.max)
                && self.payment_with(nonce).0.asks_for == own.asks_for;
            self.require(is_same, Violation::ServedAnotherRequest);
            self.history.count("channels: collected with a new ticket");
            self.history.requests[request].sender.nonce = nonce;
        }
    }

    pub fn judge_channel_answer(&mut self, request: usize) {
        if let Some(run) = self.history.requests[request].answer.run() {
            self.attribute(
                request,
                self.history.requests[self.history.runs[run].request].sender.nonce,
            );
        }
        let log = &self.history.requests[request];
        let Presented { channel, max, .. } = self.channels.presented[&log.sender.nonce];
        let account = &self.channels.accounts[&channel];
        let total = Some(&log.shown["channelState"]["chargedCumulativeAmount"])
            .filter(|it| !it.is_null())
            .map_or(0, units_in);
        // The official buyers take a correction only with a voucher of their own that covers it.
        let proof = &log.shown["voucherState"];
        let is_proven = || {
            let signed = proof["signedMaxClaimable"].as_str().map_or(0, |it| it.parse().unwrap());
            signed >= total
                && account
                    .signatures
                    .get(&signed)
                    .is_some_and(|it| proof["signature"] == it.to_string())
        };
        let needs_proof = total > 0 && log.answer.is_correction() && !account.known.is_public(max);
        let is_told_true = total <= account.charged && (!needs_proof || is_proven());
        let is_refunded = log.answer == Heard::Status("channel_refunded".into());
        let is_refund_real =
            !is_refunded || self.channels.contract.latest().channel(channel).refunds > 0;
        let must_be_quiet =
            log.output().is_some() && self.now < log.quiet_until && !account.known.was_drawn_on;
        let is_quiet = !(must_be_quiet && log.has_asked_chain);
        let is_turned_away = log.answer.is_correction()
            && log.sender.role == Role::Buyer
            && !account.known.is_public(max)
            && self.is_owed_to(request);
        let shares_voucher = self.history.requests.iter().any(|it| {
            let other = self.channels.presented[&it.sender.nonce];
            let is_rival =
                it.sender.purchase != log.sender.purchase && it.sender.role == Role::Buyer;
            is_rival
                && (other.channel, other.max) == (channel, max)
                && it.started_at.abs_diff(log.started_at) < 50
        });
        if shares_voucher && log.output().is_some() {
            self.history.count("channels: served beside an identical voucher");
        }
        if must_be_quiet {
            self.history.count("channels: calls that needed no chain");
        }
        self.require(is_told_true && is_refund_real, Violation::ChannelMisreported);
        self.require(is_quiet, Violation::VoucherAskedChain);
        self.require(!is_turned_away, Violation::OwedAndCorrected);
    }

    /// Whether the channel's last charge was for this very voucher and call, and is owed its result.
    fn is_owed_to(&self, request: usize) -> bool {
        let log = &self.history.requests[request];
        let Presented { channel, max, .. } = self.channels.presented[&log.sender.nonce];
        let (charged, claimed) = (
            self.channels.accounts[&channel].charged,
            self.channels.contract.latest().channel(channel).claimed,
        );
        self.sales.iter().any(|it| {
            let (first, version) =
                (self.channels.presented[&it.nonce], it.versions.last().unwrap());
            let Sale { state, refund, amount, .. } = &version.sale;
            (first.channel, first.max) == (channel, max)
                && (*state, refund.is_none()) == (SaleState::Owed, true)
                && version.at < log.started_at
                && charged == max - PRICE + amount.to::<u64>()
                && claimed <= max - PRICE
                && self.payment_with(it.nonce).0.asks_for == log.sender.asks_for
        })
    }

    /// `charged` is what had been charged when the seller called `claimChannels`.
    pub fn end_claim(&mut self, charged: u64, ending: Ending) {
        match ending {
            Some(Ok(_)) => {
                self.history.count("channels: claimed by hand");
                let is_paid = self.channels.contract.latest().paid_out() >= charged;
                // Channels to an earlier address are left to its own gates for a while.
                let is_excused = self.may_lose() || self.scenario.books.moves_pay_to;
                self.require(is_paid || is_excused, Violation::ChannelMisreported);
            }
            Some(Err(error)) => {
                assert!(
                    error["code"] == "claim_failed" || error["code"] == "store_unavailable",
                    "{error}"
                );
                self.history.count("channels: failed claims by hand");
            }
            None => {}
        }
    }

    /// The books' `amount`, `unclaimed` and `lost`, if the store has books.
    fn channel_totals(&mut self) -> Option<[u64; 3]> {
        (self.scenario.books.keeping != Bookkeeping::None).then(|| {
            let totals = self.ask("totals", &Value::Null);
            ["amount", "unclaimed", "lost"]
                .map(|name| totals[0][name].as_str().map_or(0, |it| it.parse().unwrap()))
        })
    }

    pub(super) fn judge_unclaimed(&mut self) {
        let Some([amount, unclaimed, lost]) = self.channel_totals() else { return };
        // Separate books may not yet show a sale whose writer died.
        let unfiled = self.channels.charged() - amount;
        let paid = self.channels.contract.latest().paid_out();
        self.require(unfiled > 0 || amount - unclaimed - lost == paid, Violation::WrongUnclaimed);
        if unclaimed > 0 {
            self.history.count("channels: books with unclaimed vouchers");
        }
    }

    /// After the last claim, the seller has all that was charged but for what was withdrawn.
    pub fn audit_channels(&mut self) {
        let state = self.channels.contract.latest();
        let missing = |(id, it): (&B256, &super::Account)| {
            (it.charged - state.channel(*id).claimed.min(it.charged), it.has_lost)
        };
        let missing: Vec<_> = self.channels.accounts.iter().map(missing).collect();
        let lost: u64 = missing.iter().filter(|(_, has_lost)| *has_lost).map(|it| it.0).sum();
        let (charged, paid) = (self.channels.charged(), state.paid_out());
        self.require(paid + lost == charged, Violation::LeftUnclaimed);
        let totals = self.channel_totals();
        self.require(totals.is_none_or(|it| it == [charged, 0, lost]), Violation::WrongUnclaimed);
    }
}
