//! The ledger's record, and the arithmetic on it.

use super::channel::{Channel, Draw};
use super::history::{self, Boundaries, Tally};
use super::{Amount, LedgerError, Limit, LimitReason, LimitRefusal, Span, Usage};
use crate::common::*;

/// Beyond this, the oldest reservation is counted as spent, and can no longer be given back.
pub(super) const MAX_RESERVATIONS: usize = 1_000;
/// Reserving a committed id again is free while it is remembered, and counts twice afterwards.
const MAX_COMMITTED: usize = 64;

/// A request to reserve.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    /// Unique to the purchase, and short.
    pub id: String,
    pub unit: String,
    pub amount: Amount,
}

/// A reservation that is neither committed nor released.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reservation {
    pub spend: Spend,
    pub number: u64,
    /// It counts as of this time, even when it is committed later.
    pub at: Millis,
    edition: u64,
    /// Present for a call on a channel, whose money is counted there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub draw: Option<Draw>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LedgerRecord {
    /// The version of `limits`.
    edition: u64,
    /// Lets a writer whose reply was lost recognise its own edit.
    edit: String,
    /// Each with the edition from which it counts.
    limits: Vec<(Limit, u64)>,
    /// The number of the latest reservation, which is how many have ever been made.
    #[serde(rename = "reservations")]
    pub latest_number: u64,
    /// Oldest first.
    #[serde(rename = "holds")]
    pub reservations: Vec<Reservation>,
    committed: Vec<(String, u64)>,
    tallies: Vec<Tally>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub channels: Vec<Channel>,
}

store::record!(LedgerRecord, fixture = ledger);

impl LedgerRecord {
    /// The version of the saved limits: 0 until they are first saved.
    pub fn version(&self) -> u64 {
        self.edition
    }

    /// The usage of each saved limit, and then of each of `limits`.
    pub fn usage(&self, limits: &[Limit], now: Millis) -> Vec<Usage> {
        self.in_force(limits).map(|(limit, since)| self.usage_of(limit, since, now, None)).collect()
    }

    /// Whether `spend` would be reserved now.
    pub fn check(
        &self,
        spend: &Spend,
        limits: &[Limit],
        now: Millis,
    ) -> Result<(), Box<LimitRefusal>> {
        self.check_prepaid(spend, 0, limits, now)
    }

    /// [`LedgerRecord::check`], for a call on a channel that has so much `locked`.
    pub fn check_prepaid(
        &self,
        spend: &Spend,
        locked: Amount,
        limits: &[Limit],
        now: Millis,
    ) -> Result<(), Box<LimitRefusal>> {
        for (limit, since) in self.in_force(limits) {
            let usage = self.usage_of(limit, since, now, Some(&spend.id));
            let elsewhere = usage.locked.saturating_sub(locked.min(spend.amount));
            let counted = [usage.spent, usage.reserved, elsewhere];
            let room = counted.into_iter().fold(limit.max, Amount::saturating_sub);
            let reason = match limit.measure.weigh(&spend.unit, spend.amount, 1) {
                _ if !usage.active => match limit.span {
                    Span::Range { exclusive: true, .. } => LimitReason::OutsideRange,
                    _ => continue,
                },
                None => LimitReason::OtherUnit,
                Some(weight) if weight > room => LimitReason::Exceeded,
                Some(_) => continue,
            };
            return Err(Box::new(LimitRefusal { reason, usage }));
        }
        Ok(())
    }

    pub(super) fn reserve(
        &mut self,
        spend: &Spend,
        limits: &[Limit],
        now: Millis,
    ) -> Result<u64, LedgerError> {
        if let Some((_, number)) = self.committed.iter().find(|(id, _)| *id == spend.id) {
            return Ok(*number);
        }
        let existing = self.reservations.iter_mut().find(|open| open.spend.id == spend.id);
        let number = match existing {
            Some(open) if open.spend.unit == spend.unit && open.spend.amount >= spend.amount => {
                open.spend.amount = spend.amount;
                return Ok(open.number);
            }
            Some(open) => open.number,
            None => self.latest_number.saturating_add(1),
        };
        self.check(spend, limits, now).map_err(LedgerError::Refused)?;
        self.release(&spend.id);
        self.add_reservation(spend, number, None, now);
        Ok(number)
    }

    pub(super) fn add_reservation(
        &mut self,
        spend: &Spend,
        number: u64,
        draw: Option<Draw>,
        at: Millis,
    ) {
        self.latest_number = self.latest_number.max(number);
        let (spend, edition) = (spend.clone(), self.edition);
        self.reservations.push(Reservation { spend, number, at, edition, draw });
    }

    /// Counts money that a channel has lost, apart from any call.
    pub(super) fn add_tally(&mut self, unit: &str, amount: Amount, at: Millis) {
        let (unit, edition) = (unit.into(), self.edition);
        self.tallies.push(Tally { unit, first: at, last: at, edition, amount, count: 0 });
    }

    /// See [`super::Ledger::commit`].
    pub fn commit(&mut self, id: &str, amount: Option<Amount>) {
        let Some(index) = self.reservations.iter().position(|open| open.spend.id == id) else {
            return;
        };
        let reservation = self.reservations[index].clone();
        let amount = amount.unwrap_or(reservation.spend.amount);
        self.charge_draw(&reservation, amount);
        let Reservation { spend, number, at, edition, draw } = self.reservations.remove(index);
        // A channel has counted its call's money by now.
        let amount = if draw.is_some() { 0 } else { amount };
        self.tallies.push(Tally {
            unit: spend.unit,
            first: at,
            last: at,
            edition,
            amount,
            count: 1,
        });
        self.committed.push((spend.id, number));
    }

    /// See [`super::Ledger::release`].
    pub fn release(&mut self, id: &str) {
        self.reservations.retain(|open| open.spend.id != id);
    }

    pub(super) fn replace_limits(
        &mut self,
        version: u64,
        limits: &[Limit],
        edit: &str,
    ) -> Result<(), LedgerError> {
        let next = version.saturating_add(1);
        if self.edition == next && self.edit == edit {
            return Ok(());
        }
        if self.edition != version {
            return Err(LedgerError::VersionConflict { current: self.edition });
        }
        let carry_over = |limit: &Limit| {
            let unchanged = self.limits.iter().find(|(saved, _)| saved == limit);
            unchanged.cloned().unwrap_or_else(|| (limit.clone(), next))
        };
        self.limits = limits.iter().map(carry_over).collect();
        self.edition = next;
        self.edit = edit.into();
        Ok(())
    }

    pub(super) fn compact(&mut self, limits: &[Limit], now: Millis) {
        while self.reservations.len() > MAX_RESERVATIONS {
            let oldest = self.reservations[0].spend.id.clone();
            self.commit(&oldest, None);
        }
        self.committed.drain(..self.committed.len().saturating_sub(MAX_COMMITTED));
        let bounds = self.in_force(limits).map(|(limit, _)| limit.span.bounds(now));
        let boundaries = Boundaries {
            times: bounds.flat_map(|(start, end)| [start, end]).flatten().collect(),
            editions: self.limits.iter().map(|(_, since)| *since).collect(),
        };
        history::compact(&mut self.tallies, &boundaries, now);
    }

    fn in_force<'a>(&'a self, limits: &'a [Limit]) -> impl Iterator<Item = (&'a Limit, u64)> {
        let saved = self.limits.iter().map(|(limit, since)| (limit, *since));
        saved.chain(limits.iter().map(|limit| (limit, 0)))
    }

    fn usage_of(&self, limit: &Limit, since: u64, now: Millis, except: Option<&str>) -> Usage {
        let (starts_at, ends_at) = limit.span.bounds(now);
        // Only a date range ends for good. In a calendar period, a payment that a faster clock has
        // dated in the next period counts too.
        let end = ends_at.filter(|_| matches!(limit.span, Span::Range { .. }));
        let overlaps =
            |first, last| last >= starts_at.unwrap_or(0) && end.is_none_or(|end| first < end);
        let counts = |edition, first, last| {
            limit.span != Span::Each && edition >= since && overlaps(first, last)
        };
        let spent = (self.tallies.iter())
            .filter(|tally| counts(tally.edition, tally.first, tally.last))
            .filter_map(|tally| limit.measure.weigh(&tally.unit, tally.amount, tally.count))
            .fold(0, Amount::saturating_add);
        let reserved = (self.reservations.iter())
            .filter(|open| except != Some(&open.spend.id) && counts(open.edition, open.at, open.at))
            .filter_map(|open| {
                let amount = if open.draw.is_some() { 0 } else { open.spend.amount };
                limit.measure.weigh(&open.spend.unit, amount, 1)
            })
            .fold(0, Amount::saturating_add);
        // It can be spent at any moment, so it counts in every window.
        let locked = (self.channels.iter())
            .filter(|channel| limit.span != Span::Each && limit.measure.is_in(&channel.unit))
            .fold(0, |sum: Amount, channel| sum.saturating_add(channel.locked()));
        Usage {
            limit: limit.clone(),
            spent,
            reserved,
            locked,
            remaining: [spent, reserved, locked]
                .into_iter()
                .fold(limit.max, Amount::saturating_sub),
            starts_at,
            ends_at,
            active: end.is_none() || overlaps(now, now),
        }
    }
}
