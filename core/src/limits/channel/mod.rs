//! Money that is locked in payment channels, and the rules for it that need no effect.
//!
//! A channel lives in the ledger's own record, so that one write leases it, holds a call to the
//! limits and counts its deposit. All that may be in it counts against every total and window. A
//! call only moves its charge from locked to spent.
//!
//! The lease keeps calls from waiting for each other at the seller. No sum depends on it.

mod charges;
#[cfg(test)]
mod tests;
mod turn;

pub use charges::{Draw, Suspect};
pub use turn::{Funding, Turn, Want};

use super::{Amount, LedgerRecord};
use crate::common::*;
use alloy_primitives::B64;

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Channel {
    pub salt: B256,
    /// Equal for channels that differ only in their salt.
    pub terms: B64,
    pub seller: B64,
    pub unit: String,
    pub standing: Standing,
    /// Confirmed deposits, less what the chain has shown to be returned. It includes `spent`.
    pub funded: Amount,
    pub returned: Amount,
    /// Signed, and not yet confirmed or expired.
    pub deposits: Vec<Deposit>,
    /// The total that the seller is thought to honour. It only decides when to ask the chain.
    pub cover: Amount,
    /// What the next voucher builds on.
    pub total: Amount,
    /// What its calls have cost. It is above `total` if the seller has forgotten some.
    pub spent: Amount,
    /// What the chain has shown the seller to have claimed.
    pub claimed: Amount,
    /// The highest voucher that has been sent, which the seller can claim whatever we say.
    #[serde(default)]
    pub signed: Amount,
    /// The seller has refused a deposit as too small, so its `minDeposit` is no mere wish.
    #[serde(default)]
    pub has_minimum: bool,
    /// Of the last confirmed reading.
    block: u64,
    lease: Option<(B64, Millis)>,
    /// When the seller last refused a payment on it.
    pub refused_at: Option<Millis>,
    /// When the seller last said that it was giving the rest back.
    pub promised_at: Option<Millis>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Standing {
    #[default]
    Open,
    /// The seller asked for a total that our calls do not justify.
    Disputed,
    Closing,
}

/// Every signature for it has one nonce, so at most one of them lands.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Deposit {
    pub nonce: B256,
    pub amount: Amount,
    pub expires_at: Millis,
    /// In a block that is not confirmed.
    pub has_landed: bool,
}

/// What one block shows of a channel.
#[derive(Debug, Clone, Default)]
pub struct Reading {
    pub block: u64,
    pub time: Millis,
    pub is_confirmed: bool,
    pub balance: Amount,
    pub claimed: Amount,
    pub withdrawing_since: Option<Millis>,
    /// The deposits that were asked about, and whether each one's nonce is used.
    pub nonces: Vec<(B256, bool)>,
}

impl Channel {
    /// The most that can have left the wallet for it, and not come back.
    pub fn outlay(&self) -> Amount {
        self.deposits.iter().fold(self.funded, |sum, it| sum.saturating_add(it.amount))
    }

    pub fn locked(&self) -> Amount {
        self.outlay().saturating_sub(self.spent)
    }

    pub fn covers(&self, price: Amount) -> bool {
        self.total.saturating_add(price) <= self.cover.min(self.outlay())
    }

    /// What is the payer's to take back, of a balance of which so much is claimed.
    pub fn rest_of(&self, balance: Amount, claimed: Amount) -> Amount {
        balance.saturating_sub(claimed.max(self.total))
    }

    pub fn is_leased(&self, now: Millis) -> bool {
        self.lease.is_some_and(|(_, until)| now < until)
    }

    /// Nothing more can go into it or come out of it.
    pub fn is_finished(&self, now: Millis) -> bool {
        (self.standing == Standing::Closing || self.funded == 0)
            && self.deposits.is_empty()
            && self.rest_of(self.funded, self.claimed) == 0
            && !self.is_leased(now)
    }

    /// Only a confirmed block gives budget back.
    pub fn see(&mut self, reading: &Reading) {
        if reading.block < self.block {
            return;
        }
        let is_used = |it: &Deposit| reading.nonces.contains(&(it.nonce, true));
        self.deposits.iter_mut().for_each(|it| it.has_landed = is_used(it));
        if reading.is_confirmed {
            let landed = self.deposits.iter().filter(|it| it.has_landed);
            let funded = landed.fold(self.funded, |sum, it| sum.saturating_add(it.amount));
            let has_expired = |it: &Deposit| {
                reading.nonces.contains(&(it.nonce, false)) && it.expires_at <= reading.time
            };
            self.deposits.retain(|it| !it.has_landed && !has_expired(it));
            self.funded = funded.min(reading.balance);
            self.returned = self.returned.saturating_add(funded - self.funded);
            (self.block, self.claimed) = (reading.block, reading.claimed);
        }
        self.cover = reading.balance.min(self.outlay());
        // A deposit into a channel that holds less than its total would go straight to the seller.
        if reading.withdrawing_since.is_some() || self.outlay() < self.total {
            self.standing = Standing::Closing;
        }
    }

    fn is_held_by(&self, holder: B64) -> bool {
        self.lease.is_some_and(|(it, _)| it == holder)
    }

    fn is_free_for(&self, holder: B64, now: Millis) -> bool {
        self.is_held_by(holder) || !self.is_leased(now)
    }
}

impl LedgerRecord {
    pub fn channel(&self, salt: B256) -> Option<&Channel> {
        self.channels.iter().find(|it| it.salt == salt)
    }

    pub fn change_channel(&mut self, salt: B256, change: impl FnOnce(&mut Channel)) {
        self.channels.iter_mut().find(|it| it.salt == salt).map(change);
    }

    /// Takes one channel's lease if it is free. False while another call has it.
    pub fn lease_channel(&mut self, salt: B256, holder: B64, until: Millis, now: Millis) -> bool {
        let is_free = self.channel(salt).is_none_or(|it| it.is_free_for(holder, now));
        if is_free {
            self.change_channel(salt, |it| it.lease = Some((holder, until)));
        }
        is_free
    }

    pub fn renew_channel(&mut self, holder: B64, until: Millis) {
        let leases = self.channels.iter_mut().filter_map(|it| it.lease.as_mut());
        leases.filter(|(it, _)| *it == holder).for_each(|(_, end)| *end = until.max(*end));
    }

    /// A channel for which no deposit was ever signed is forgotten.
    pub fn release_channel(&mut self, holder: B64) {
        self.channels.retain_mut(|it| {
            let was_ours = it.lease.take_if(|(it, _)| *it == holder).is_some();
            !was_ours || it.outlay() > 0 || it.block > 0
        });
    }
}
