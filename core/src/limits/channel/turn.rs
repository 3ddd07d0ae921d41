//! Which channel a call is given, and how much is deposited for it.

use super::{Channel, Deposit, Draw, Standing};
use crate::common::*;
use crate::limits::{Amount, LedgerError, LedgerRecord, Limit, Span, Spend};
use alloy_primitives::B64;

/// How many calls to one seller can run side by side.
const MAX_ALIKE: usize = 8;
/// A seller that keeps changing its terms must not lock a deposit for each.
const MAX_PER_SELLER: usize = 16;
/// Every payment rewrites the record that holds them.
const MAX_CHANNELS: usize = 128;

/// A call that needs a channel.
pub struct Want<'a> {
    pub spend: &'a Spend,
    pub limits: &'a [Limit],
    pub terms: B64,
    pub seller: B64,
    pub holder: B64,
    pub until: Millis,
    /// For a new channel.
    pub salt: B256,
    /// It would rather wait for a busy channel than make a deposit.
    pub is_patient: bool,
    pub may_deposit: bool,
}

/// What bounds a deposit, beside the limits.
pub struct Funding {
    /// The most that the channel may hold unspent.
    pub target: Amount,
    /// The smallest deposit that the seller takes.
    pub least: Amount,
    /// Leave most of the budget and the wallet for others.
    pub is_modest: bool,
    pub wallet: Amount,
    pub nonce: B256,
    pub expires_at: Millis,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Turn {
    /// The call is reserved. Its voucher is for `base` and its price.
    Drawn {
        number: u64,
        salt: B256,
        base: Amount,
        deposit: Option<Deposit>,
    },
    /// The channel is leased, and needs [`LedgerRecord::fund_channel`].
    Unfunded(Box<Channel>),
    Busy,
    Unavailable,
}

impl LedgerRecord {
    /// The channels on these terms that take calls.
    pub fn channels_on(&self, terms: B64) -> impl Iterator<Item = &Channel> + Clone {
        self.channels.iter().filter(move |it| it.terms == terms && it.standing == Standing::Open)
    }

    pub fn is_in_dispute_with(&self, seller: B64) -> bool {
        self.channels.iter().any(|it| it.seller == seller && it.standing == Standing::Disputed)
    }

    /// A seller can take one price from each channel for nothing, so one that has lied gets no more.
    pub fn may_open_channel(&self, terms: B64, seller: B64) -> bool {
        self.channels_on(terms).count() < MAX_ALIKE
            && self.channels.iter().filter(|it| it.seller == seller).count() < MAX_PER_SELLER
            && self.channels.len() < MAX_CHANNELS
            && !self.is_in_dispute_with(seller)
    }

    /// Leases a channel, and reserves the call on it if it needs no deposit.
    pub fn take_channel(&mut self, want: &Want, now: Millis) -> Result<Turn, LedgerError> {
        if let Some(turn) = self.drawn(want.spend) {
            return Ok(turn);
        }
        let (price, holder) = (want.spend.amount, want.holder);
        let fits = |locked| self.check_prepaid(want.spend, locked, want.limits, now);
        let alike = self.channels_on(want.terms);
        let most_locked = alike.clone().map(Channel::locked).max().unwrap_or(0);
        fits(most_locked).map_err(LedgerError::Refused)?;

        let is_any_busy = alike.clone().any(|it| !it.is_free_for(holder, now));
        let may_deposit =
            |is_ours| want.may_deposit && (is_ours || !want.is_patient || !is_any_busy);
        let usable = alike.filter(|it| {
            it.is_free_for(holder, now)
                && fits(it.locked()).is_ok()
                && (it.covers(price) || may_deposit(it.is_held_by(holder)))
        });
        let best = usable.max_by_key(|it| {
            let is_clear = self.draws_on(it.salt).next().is_none();
            (it.is_held_by(holder), it.covers(price), is_clear, it.locked())
        });
        let may_open =
            may_deposit(false) && self.may_open_channel(want.terms, want.seller) && fits(0).is_ok();
        let mut channel = match best {
            Some(channel) => channel.clone(),
            // An earlier try of this write has opened it, and another call has taken it since.
            None if self.channel(want.salt).is_some() => return Ok(Turn::Busy),
            None if may_open => {
                let Want { salt, terms, seller, .. } = *want;
                let unit = want.spend.unit.clone();
                Channel { salt, terms, seller, unit, ..Channel::default() }
            }
            None => return Ok(if is_any_busy { Turn::Busy } else { Turn::Unavailable }),
        };
        self.release_channel(holder);
        channel.lease = Some((holder, want.until));
        match self.channels.iter_mut().find(|it| it.salt == channel.salt) {
            Some(stored) => *stored = channel.clone(),
            None => self.channels.push(channel.clone()),
        }
        match channel.covers(price) {
            true => self.draw(&channel, want, now),
            false => Ok(Turn::Unfunded(channel.into())),
        }
    }

    /// Counts the deposit that a channel needs, if any, and reserves the call on it. The channel has
    /// just been read from the chain.
    pub fn fund_channel(
        &mut self,
        salt: B256,
        want: &Want,
        funding: &Funding,
        now: Millis,
    ) -> Result<Turn, LedgerError> {
        if let Some(turn) = self.drawn(want.spend) {
            return Ok(turn);
        }
        let is_ours = |it: &&Channel| it.is_held_by(want.holder) && it.standing == Standing::Open;
        let Some(mut channel) = self.channel(salt).filter(is_ours).cloned() else {
            return Ok(Turn::Busy);
        };
        if !channel.covers(want.spend.amount) {
            let Some(deposit) = self.deposit_for(&channel, want, funding, now) else {
                let fits = self.check_prepaid(want.spend, channel.locked(), want.limits, now);
                return fits.map(|()| Turn::Unavailable).map_err(LedgerError::Refused);
            };
            channel.deposits.retain(|it| it.nonce != deposit.nonce);
            channel.deposits.push(deposit);
            self.change_channel(salt, |it| *it = channel.clone());
        }
        self.draw(&channel, want, now)
    }

    /// One that has not landed is signed again, so that no seller can collect a second by hiding it.
    fn deposit_for(
        &self,
        channel: &Channel,
        want: &Want,
        funding: &Funding,
        now: Millis,
    ) -> Option<Deposit> {
        let (price, unspent) = (want.spend.amount, channel.outlay().saturating_sub(channel.total));
        let earlier = channel.deposits.iter().find(|it| !it.has_landed);
        let others = self.channels_on(want.terms).filter(|it| it.salt != channel.salt);
        let on_their_way =
            others.filter(|it| it.is_leased(now)).map(|it| it.outlay().saturating_sub(it.cover));
        let wallet = on_their_way.fold(funding.wallet, Amount::saturating_sub);
        let wallet = wallet.checked_sub(earlier.map_or(0, |it| it.amount))?;

        let available = self.room(&channel.unit, want.limits, now).min(wallet);
        let (share, may_raise) = match funding.is_modest {
            true => self.modest_share(channel, price, funding, available),
            false => (available, true),
        };
        let more = match earlier {
            Some(_) if unspent >= price => 0,
            // A whole number of calls is also a whole number of the token's smallest units.
            _ if share < funding.target.saturating_sub(unspent) => {
                (unspent.saturating_add(share) / price * price).saturating_sub(unspent)
            }
            _ => funding.target.saturating_sub(unspent),
        };
        let lacking = funding.least.saturating_sub(earlier.map_or(0, |it| it.amount));
        if more < lacking && (!may_raise || lacking > available || funding.least > funding.target) {
            return None;
        }
        let more = more.max(lacking);
        let deposit = Deposit {
            nonce: earlier.map_or(funding.nonce, |it| it.nonce),
            amount: earlier.map_or(0, |it| it.amount).saturating_add(more),
            expires_at: earlier.map_or(0, |it| it.expires_at).max(funding.expires_at),
            has_landed: false,
        };
        (deposit.amount > 0 && unspent.saturating_add(more) >= price).then_some(deposit)
    }

    /// What a channel gets of the money that is free, and whether a seller's minimum may raise that.
    ///
    /// A seller's channels together get half, and past that only what each call is about to spend.
    /// One that only lets calls run side by side gets a small part of what the first did.
    fn modest_share(
        &self,
        channel: &Channel,
        price: Amount,
        funding: &Funding,
        available: Amount,
    ) -> (Amount, bool) {
        let others = self.channels.iter().filter(|it| {
            it.seller == channel.seller && it.unit == channel.unit && it.salt != channel.salt
        });
        let held = others.map(Channel::locked).fold(0, Amount::saturating_add);
        let (whole, two_calls) = (available.saturating_add(held), price.saturating_mul(2));
        let small = (funding.target.min(whole / 4) / MAX_ALIKE as Amount).max(two_calls);
        let is_extra = self
            .channels_on(channel.terms)
            .any(|it| it.salt != channel.salt && it.locked() / 2 > small);
        let wish = if is_extra { small } else { (available / 4).max(two_calls) };
        let room = (whole / 2).saturating_sub(held).max(if held == 0 { two_calls } else { price });
        (wish.min(room).min(available), !is_extra || funding.least <= room)
    }

    /// The least that any total or window leaves.
    fn room(&self, unit: &str, limits: &[Limit], now: Millis) -> Amount {
        let usages = self.usage(limits, now).into_iter();
        let sums = usages.filter(|it| it.limit.span != Span::Each && it.limit.measure.is_in(unit));
        sums.map(|it| it.remaining).min().unwrap_or(0)
    }

    fn draw(&mut self, channel: &Channel, want: &Want, now: Millis) -> Result<Turn, LedgerError> {
        let fits = self.check_prepaid(want.spend, channel.locked(), want.limits, now);
        fits.map_err(LedgerError::Refused)?;
        let draw = Draw { channel: channel.salt, base: channel.total, fate: None };
        self.add_reservation(want.spend, self.latest_number.saturating_add(1), Some(draw), now);
        Ok(self.drawn(want.spend).unwrap_or(Turn::Unavailable))
    }

    fn drawn(&self, spend: &Spend) -> Option<Turn> {
        let reservation = self.reservations.iter().find(|it| it.spend.id == spend.id)?;
        let Draw { channel: salt, base, .. } = reservation.draw?;
        let lacking = self.channel(salt).filter(|it| base.saturating_add(spend.amount) > it.cover);
        let deposit = lacking.and_then(|it| it.deposits.iter().find(|it| !it.has_landed)).copied();
        Some(Turn::Drawn { number: reservation.number, salt, base, deposit })
    }
}
