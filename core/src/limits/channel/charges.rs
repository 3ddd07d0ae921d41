//! What raises a channel's total. Only a call of our own does, and by no more than its price.
//!
//! Every voucher is for the total and one price. Of the calls that were signed on one total, an
//! honest seller can therefore charge only one, and the rest are void once the total has moved.

use super::{Channel, Standing};
use crate::common::*;
use crate::limits::{Amount, LedgerRecord, Reservation};

/// A reservation's place on a channel.
#[skip_serializing_none]
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Draw {
    pub channel: B256,
    /// The channel's total when it was reserved.
    pub base: Amount,
    /// Once it is known, the reservation waits only for its payment's record to be told.
    pub fate: Option<Fate>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fate {
    pub charge: Amount,
    /// The seller charged one of several calls, and did not say which.
    pub is_guess: bool,
}

/// A call that may have been charged without our hearing how much.
#[derive(Debug, Clone, Copy)]
pub struct Suspect {
    pub number: u64,
    pub is_delivered: bool,
}

impl LedgerRecord {
    /// The calls on a channel whose fate is not known.
    pub fn draws_on(&self, salt: B256) -> impl Iterator<Item = &Reservation> {
        let is_open = move |it: Draw| it.channel == salt && it.fate.is_none();
        self.reservations.iter().filter(move |it| it.draw.is_some_and(is_open))
    }

    pub fn fate_of(&self, number: u64) -> Option<Fate> {
        self.reservations.iter().find(|it| it.number == number)?.draw?.fate
    }

    /// Takes in the total that a seller gave in answer to a voucher that was built on `base`.
    /// `asker` is that voucher's reservation. A request for a refund has none.
    pub fn correct(
        &mut self,
        salt: B256,
        (base, asker): (Amount, Option<u64>),
        total: Amount,
        suspects: &[Suspect],
        now: Millis,
    ) {
        // Otherwise the answer is older than what we know.
        if self.channel(salt).is_none_or(|it| it.total != base) || total == base {
            return;
        }
        if total < base {
            self.move_total(salt, total, |_| Fate { charge: 0, is_guess: false });
        } else if !self.attribute(salt, total - base, asker, suspects) {
            if asker.is_none() {
                self.concede(salt, total, now);
            }
            self.change_channel(salt, |it| {
                if it.standing == Standing::Open {
                    it.standing = Standing::Disputed;
                }
            });
        }
    }

    /// Forgets a channel that is finished. What did not come back is spent, whoever took it.
    pub fn retire_channel(&mut self, salt: B256, suspects: &[Suspect], now: Millis) {
        let Some(channel) = self.channel(salt).filter(|it| it.is_finished(now)).cloned() else {
            return;
        };
        let unexplained = channel.funded.saturating_sub(channel.spent);
        if unexplained > 0 && !self.attribute(salt, unexplained, None, suspects) {
            self.add_tally(&channel.unit, unexplained, now);
        }
        self.move_total(salt, channel.total, |_| Fate { charge: 0, is_guess: false });
        self.channels.retain(|it| it.salt != salt);
    }

    /// For a call whose receipt has come.
    pub(in crate::limits) fn charge_draw(&mut self, reservation: &Reservation, charge: Amount) {
        let Some(Draw { channel, base, fate: None }) = reservation.draw else { return };
        let charge = charge.min(reservation.spend.amount);
        if charge > 0 {
            let own = |number| if number == reservation.number { charge } else { 0 };
            self.move_total(channel, base + charge, |it| Fate { charge: own(it), is_guess: false });
        }
    }

    /// A refund needs the seller's total. One that it can claim already gives it nothing new.
    fn concede(&mut self, salt: B256, total: Amount, now: Millis) {
        let is_claimable = |it: &&Channel| total <= it.signed.max(it.claimed).min(it.outlay());
        let Some(channel) = self.channel(salt).filter(is_claimable).cloned() else { return };
        if total > channel.spent {
            self.add_tally(&channel.unit, total - channel.spent, now);
            self.change_channel(salt, |it| it.spent = total);
        }
        self.move_total(salt, total, |_| Fate { charge: 0, is_guess: false });
    }

    /// Lays a charge on the call that most likely had it. False if none can have.
    fn attribute(
        &mut self,
        salt: B256,
        charge: Amount,
        asker: Option<u64>,
        suspects: &[Suspect],
    ) -> bool {
        // A seller that gives results again would not have corrected the call that it had charged.
        let likelihood = |it: &Reservation| {
            let suspect = suspects.iter().find(|suspect| suspect.number == it.number)?;
            let (is_other, price) = (asker != Some(it.number), it.spend.amount);
            (charge <= price).then_some((
                is_other,
                charge == price,
                suspect.is_delivered,
                it.number,
            ))
        };
        let able: Vec<_> = self.draws_on(salt).filter_map(likelihood).collect();
        let (Some(&(.., chosen)), Some(channel)) = (able.iter().max(), self.channel(salt)) else {
            return false;
        };
        self.move_total(salt, channel.total.saturating_add(charge), |number| Fate {
            charge: if number == chosen { charge } else { 0 },
            is_guess: able.len() > 1 && able.iter().any(|it| it.3 == number),
        });
        true
    }

    /// Decides every call that was signed on the total until now.
    fn move_total(&mut self, salt: B256, total: Amount, fate: impl Fn(u64) -> Fate) {
        let mut charges = Vec::new();
        for Reservation { draw, number, spend, at, .. } in &mut self.reservations {
            if let Some(draw) = draw.as_mut().filter(|it| it.channel == salt && it.fate.is_none()) {
                let Fate { charge, .. } = *draw.fate.insert(fate(*number));
                charges.extend((charge > 0).then(|| (spend.unit.clone(), charge, *at)));
            }
        }
        for (unit, charge, at) in charges {
            self.add_tally(&unit, charge, at);
            self.change_channel(salt, |it| it.spent = it.spent.saturating_add(charge));
        }
        self.change_channel(salt, |it| it.total = total);
    }
}
