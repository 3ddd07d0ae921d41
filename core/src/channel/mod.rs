//! What a seller keeps of one payment channel, and the rules that need no effect.
//!
//! A channel serves one purchase at a time, which has its *turn*. That purchase is charged by the
//! write that makes its own record paid. Whoever next needs the channel reads that record, and ends
//! the turn with what it says, so no charge needs two writes to agree.

use crate::common::*;
use crate::terms::ChannelState;

/// A channel that has not been used for this long is no longer watched, unless it is owed something.
const IDLE_AFTER: Millis = 7 * DAY;
/// How long a refund that has not landed is sent again unasked.
const RESEND_FOR: Millis = DAY;
/// For this long after a reading, an earlier block is taken for a node that lags behind another.
const LONGEST_LAG: Millis = 2 * MINUTE;

/// How long a deposit that was sent and has not shown keeps another from being sent.
const AWAIT_DEPOSIT_FOR: Millis = 2 * MINUTE;
const MAX_PUBLISHED: usize = 16;

pub fn key(id: B256) -> String {
    format!("farebox:channel:{id:x}")
}

/// It has no `Debug`, since a voucher is as good as money.
#[skip_serializing_none]
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ChannelRecord {
    /// What makes the channel, in its rail's own form.
    pub setup: crate::json::Opaque,
    pub pay_to: String,
    /// How long a withdrawal must wait.
    pub delay: Millis,
    /// The total of every turn that has ended. It never falls.
    pub charged: U256,
    /// The last purchase that was charged anything. Its voucher covers `charged`.
    pub last: Option<Turn>,
    pub turn: Option<Turn>,
    pub used_at: Millis,
    pub chain: ChannelState,
    pub block: u64,
    pub seen_at: Millis,
    /// How much of `charged` is known to have reached `pay_to`.
    pub paid_out: U256,
    /// When the oldest charge that is not claimed was made.
    pub unclaimed_since: Option<Millis>,
    pub refund: Option<SignedRefund>,
    /// The totals above `chain.total_claimed` of vouchers that have been put in a claim.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub published: Vec<U256>,
    /// Deposits that are in a block, and lack their confirmations.
    #[serde(skip_serializing_if = "U256::is_zero")]
    pub unconfirmed: U256,
    /// The purchase whose deposit may be on its way, and when that was sent.
    pub awaited_deposit: Option<(B256, Millis)>,
    /// The buyer may believe that the balance is higher than it is.
    #[serde(skip_serializing_if = "core::ops::Not::not")]
    pub may_be_misjudged: bool,
    /// What `charged` was at the last deposit or refund.
    pub transferred_at_total: Option<U256>,
    /// Counts the times that it has been put on the reconciler's roster.
    pub listing: u32,
    pub is_listed: bool,
}

store::record!(ChannelRecord, fixture = channel);

/// One purchase, and the voucher that it brought.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Turn {
    pub purchase: B256,
    /// What the channel had been charged before it.
    pub before: U256,
    pub began_at: Millis,
    pub voucher: Voucher,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Voucher {
    /// The total that it allows to be claimed.
    pub max: U256,
    pub signature: Bytes,
}

/// A refund that anyone may send until the chain's nonce passes its own, so its money is spoken for.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SignedRefund {
    pub nonce: U256,
    pub amount: U256,
    pub signed_at: Millis,
    /// The buyer's request.
    pub voucher: Voucher,
}

/// What a chain showed of a channel.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Reading {
    pub state: ChannelState,
    pub block: u64,
    /// Deposits that `state` leaves out, for lack of confirmations.
    pub unconfirmed: U256,
    /// When it was asked for.
    pub at: Millis,
    /// All that its receiver has claimed has been sent there.
    pub is_paid_out: bool,
}

impl ChannelRecord {
    /// Takes in a reading, unless a newer one is known.
    pub fn see(&mut self, reading: &Reading) {
        if reading.block < self.block && reading.at < self.seen_at + LONGEST_LAG {
            return;
        }
        // The count of confirmations may have come from a node that lags.
        let held = reading.state.balance.saturating_add(reading.unconfirmed);
        let balance = reading.state.balance.max(self.chain.balance.min(held));
        let state = ChannelState { balance, ..reading.state };
        self.may_be_misjudged |= state.balance < self.chain.balance;
        self.awaited_deposit.take_if(|_| state.balance > self.chain.balance);
        // What is left after a claim was charged since, and is not due yet.
        self.unclaimed_since.take_if(|_| state.total_claimed > self.chain.total_claimed);
        self.published.retain(|max| *max > state.total_claimed);
        self.unconfirmed = held - balance;
        (self.chain, self.block, self.seen_at) =
            (state, reading.block, self.seen_at.max(reading.at));
        self.charged = self.charged.max(state.total_claimed);
        self.paid_out = if reading.is_paid_out {
            state.total_claimed
        } else {
            self.paid_out.min(state.total_claimed)
        };
        self.refund.take_if(|it| it.nonce < state.refund_nonce);
        self.unclaimed_since =
            (!self.claimable().is_zero()).then(|| self.unclaimed_since.unwrap_or(reading.at));
    }

    /// The last reading that it took in.
    pub fn reading(&self) -> Reading {
        Reading {
            state: self.chain,
            block: self.block,
            unconfirmed: self.unconfirmed,
            at: self.seen_at,
            is_paid_out: !self.awaits_payout(),
        }
    }

    /// Ends the turn, whose purchase can no longer be charged anything but `charge`.
    pub fn end_turn(&mut self, charge: U256) {
        let Some(turn) = self.turn.take().filter(|_| !charge.is_zero()) else { return };
        self.charged = self.charged.max(turn.before.saturating_add(charge));
        self.unclaimed_since.get_or_insert(turn.began_at);
        self.last = Some(turn);
    }

    /// A withdrawal may have begun just after the last reading. A voucher is taken only in the first
    /// quarter of its delay, which leaves the rest to run and to claim in.
    pub fn is_fresh(&self, now: Millis) -> bool {
        now < self.seen_at + self.delay / 4
    }

    /// By when a run that begins now must end, for its charge to be claimed in time.
    pub fn deadline(&self) -> Millis {
        self.seen_at + self.delay / 4 * 3
    }

    pub fn is_withdrawing(&self) -> bool {
        self.chain.withdraw_requested_at != 0
    }

    /// The highest total that the channel can pay.
    pub fn cover(&self) -> U256 {
        self.chain.balance.saturating_sub(self.refund.as_ref().map_or(U256::ZERO, |it| it.amount))
    }

    /// Whether a voucher for `max` buys something at `price`, once `deposit` has landed.
    pub fn admits(&self, max: U256, price: U256, deposit: U256) -> Result<(), Reason> {
        if self.is_withdrawing() {
            Err(Reason::Withdrawing)
        } else if self.charged.checked_add(price) != Some(max) {
            Err(Reason::WrongTotal)
        } else if self.is_public(max) {
            Err(Reason::VoucherPublic)
        } else if max <= self.cover().saturating_add(deposit) {
            Ok(())
        } else if self.may_be_misjudged {
            // Only a correction makes the official buyers read the balance again.
            Err(Reason::WrongTotal)
        } else {
            Err(Reason::OverBalance)
        }
    }

    /// Whether anyone who reads the chain may hold a voucher for this total. It then proves nothing
    /// about who sent it.
    pub fn is_public(&self, max: U256) -> bool {
        max <= self.chain.total_claimed || self.published.contains(&max)
    }

    /// Notes that the voucher for `max` is about to be put in a claim.
    pub fn publish(&mut self, max: U256) {
        if !self.is_public(max) {
            self.published.push(max);
            self.published.drain(..self.published.len().saturating_sub(MAX_PUBLISHED));
        }
    }

    /// A stock buyer signs a new deposit for each try, and each would lock more of its money.
    pub fn awaits_other_deposit(&self, purchase: B256, now: Millis) -> bool {
        let is_recent =
            |(sender, at): (B256, Millis)| sender != purchase && now < at + AWAIT_DEPOSIT_FOR;
        !self.unconfirmed.is_zero() || self.awaited_deposit.is_some_and(is_recent)
    }

    /// A buyer who holds so much unspent has not heard that its last deposit landed.
    pub fn needs_deposit(&self, max: U256, deposit: U256) -> bool {
        max > self.cover() || deposit > self.cover().saturating_sub(self.charged)
    }

    /// Notes a deposit or a refund, and says whether anything was charged since the last.
    pub fn has_earned_transfer(&mut self) -> bool {
        self.transferred_at_total.replace(self.charged).is_some_and(|total| total < self.charged)
    }

    /// The total to claim.
    pub fn claim_to(&self) -> U256 {
        let signed = self.last.as_ref().map_or(U256::ZERO, |it| it.voucher.max);
        self.charged.min(self.chain.balance).min(signed)
    }

    pub fn claimable(&self) -> U256 {
        self.claim_to().saturating_sub(self.chain.total_claimed)
    }

    /// What was charged, and withdrawn before it was claimed. A later deposit makes it good.
    pub fn lost(&self) -> U256 {
        self.charged.saturating_sub(self.chain.balance)
    }

    pub fn awaits_payout(&self) -> bool {
        self.paid_out < self.chain.total_claimed
    }

    /// A withdrawal is pending, or may have been for some time without our knowing.
    pub fn is_urgent(&self, now: Millis) -> bool {
        self.is_withdrawing() || !self.is_fresh(now)
    }

    pub fn is_claim_due(&self, now: Millis, every: Millis) -> bool {
        self.unclaimed_since.is_some_and(|since| since + every.min(self.delay / 2) <= now)
    }

    /// The refund has had time to land, and would still move something.
    pub fn is_refund_overdue(&self, now: Millis) -> bool {
        let is_late =
            |it: &SignedRefund| (it.signed_at + MINUTE..self.used_at + RESEND_FOR).contains(&now);
        self.refund.as_ref().is_some_and(is_late) && self.chain.balance > self.charged
    }

    /// Makes the refund one of all that is left, if the part that it holds back is what the next call
    /// lacks. A stock buyer sees the whole balance, and would never top it up.
    pub fn widen_refund(&mut self) {
        let price =
            self.last.as_ref().map_or(U256::ONE, |it| it.voucher.max.saturating_sub(it.before));
        let (left, free) = (
            self.chain.balance.saturating_sub(self.charged),
            self.cover().saturating_sub(self.charged),
        );
        if let Some(refund) = self.refund.as_mut().filter(|_| self.turn.is_none() && free < price) {
            refund.amount = refund.amount.max(left);
        }
    }

    /// Whether the reconciler has anything to do for it. An idle channel is read too, so that its
    /// next call need not ask the chain.
    pub fn needs_watching(&self, now: Millis) -> bool {
        let is_in_use = self.turn.is_some()
            || self.chain.balance > self.charged && now < self.used_at + IDLE_AFTER;
        let has_work = is_in_use || !self.claimable().is_zero() || self.awaits_payout();
        // A deposit that a reorganisation has dropped may be mined again.
        let may_come_back = !self.lost().is_zero() && now < self.used_at + DAY;
        has_work && !self.chain.balance.is_zero() || may_come_back
    }

    /// Anyone can name a channel, so one that never held money is forgotten.
    pub fn keep_until(&self, now: Millis) -> Option<Millis> {
        (self.listing == 0 && self.chain == ChannelState::default()).then_some(now + DAY)
    }

    /// Of a charge that took the total to `total`, what has yet to reach the seller, and what cannot.
    pub fn outstanding(&self, total: U256, charge: U256) -> (U256, U256) {
        let above = |mark: U256| total.saturating_sub(mark).min(charge);
        let lost = above(self.chain.balance);
        (above(self.paid_out).saturating_sub(lost), lost)
    }
}

#[cfg(test)]
mod tests;
