//! Which call is working on which payment, across processes and restarts.
//!
//! One record holds a seat, with a lease of its own, for each call under way for a key. A seat
//! keeps its payment's number after its call has given up or died, for the next call to take over.

use super::Payer;
use super::errors::payment_error;
use super::journal::Journal;
use crate::common::*;
use crate::store::{HolderWatch, LeaseTerms};
use alloy_primitives::B64;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// How long an idempotency key, or an unresolved payment, stays attached to its request.
const KEEP: Millis = 30 * 24 * 60 * 60 * 1000;
const KEEP_EMPTY: Millis = 60 * 60 * 1000;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct SeatsRecord {
    seats: Vec<Seat>,
}

store::record!(SeatsRecord, fixture = payer_seats);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Seat {
    holder: B64,
    /// Rises with each renewal, so that a sign of life needs no common clock.
    beats: u32,
    lease_until: Millis,
    payment: Option<u64>,
}

impl Seat {
    fn heartbeat(&self) -> (B64, u32) {
        (self.holder, self.beats)
    }

    /// Whether it cannot be the seat of a call which had ended by the time of `earlier`. One write
    /// can land after its writer's death, so it takes two renewals to show life.
    fn is_live_since(&self, earlier: &[Seat]) -> bool {
        let has_our_payment = |it: &Seat| it.payment.is_some() && it.payment == self.payment;
        let then = earlier.iter().find(|it| it.holder == self.holder || has_our_payment(it));
        then.is_none_or(|then| {
            self.beats.wrapping_sub(if then.holder == self.holder { then.beats } else { 0 }) >= 2
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sharing {
    /// One call at a time.
    Exclusive,
    /// Calls that are alive side by side are separate purchases.
    SideBySide,
}

pub(super) struct HeldSeat<'a> {
    payer: &'a Payer,
    host: &'a dyn Host,
    key: String,
    pub holder: B64,
    /// The holder may have a channel's lease too, which is renewed and given up with the seat.
    has_channel: AtomicBool,
    /// The payment that an earlier call left in it.
    pub inherited: Option<u64>,
}

impl<'a> HeldSeat<'a> {
    /// Takes an idle seat, or else a new one. A held seat may be a dead process's, so it is first
    /// watched until it is renewed or lapses. The wait for an exclusive one is bounded.
    pub async fn take(journal: Journal<'a>, key: String, sharing: Sharing) -> Result<Self, Error> {
        let Journal { payer, host } = journal;
        let holder = B64::from_slice(&host.random()[..8]);
        payer.live_holders.lock().insert(holder);
        let mut held =
            Self { payer, host, key, holder, has_channel: false.into(), inherited: None };
        let (mut watch, mut first_seen) =
            (HolderWatch::new(LeaseTerms::lasting(payer.lease)), None);
        loop {
            let claim = |all: &mut Vec<Seat>| {
                watch.look(all.iter().map(Seat::heartbeat));
                let first_seen = first_seen.get_or_insert_with(|| all.clone());
                held.claim(all, sharing, &watch, first_seen)
            };
            if let Some(seat) = held.update(claim).await.map_err(|error| journal.error(error))? {
                held.inherited = seat.payment;
                return Ok(held);
            }
            if sharing == Sharing::Exclusive && watch.slept() > payer.timeout.max(2 * payer.lease) {
                let message = "Another call is still making this payment.";
                return Err(payment_error("PAYMENT_IN_PROGRESS", true, message));
            }
            watch.pause(host).await;
        }
    }

    /// Gives our seat, or `None` if another holder must be waited for.
    fn claim(
        &self,
        all: &mut Vec<Seat>,
        sharing: Sharing,
        watch: &HolderWatch<(B64, u32)>,
        first_seen: &[Seat],
    ) -> Option<Seat> {
        if let Some(own) = all.iter().find(|seat| seat.holder == self.holder) {
            return Some(own.clone());
        }
        let (now, lease) = (self.host.now(), self.payer.lease);
        let is_idle =
            |seat: &Seat| seat.lease_until <= now || watch.silence(&seat.heartbeat()) > lease;
        let ours =
            |payment| Seat { holder: self.holder, beats: 0, lease_until: now + lease, payment };
        let may_be_dead = |seat: &Seat| {
            !self.payer.live_holders.lock().contains(&seat.holder)
                && !seat.is_live_since(first_seen)
        };
        // An empty seat is waited for too. Its call may have ended with a payment on its way to the
        // store, and a new seat beside it would give one purchase two payments.
        let is_left = |it: &Seat| if is_idle(it) { it.payment.is_some() } else { may_be_dead(it) };
        if let Some(seat) = all.iter_mut().filter(|it| is_left(it)).max_by_key(|it| it.payment) {
            return is_idle(seat).then(|| {
                *seat = ours(seat.payment);
                seat.clone()
            });
        }
        if sharing == Sharing::Exclusive && !all.iter().all(is_idle) {
            return None;
        }
        all.retain(|seat| !is_idle(seat));
        all.push(ours(None));
        all.last().cloned()
    }

    /// Notes the payment that is about to be sent. False if the seat has been lost.
    pub async fn attach(&self, payment: u64) -> Result<bool, StoreError> {
        self.update_own(|seat| seat.payment = Some(payment)).await
    }

    /// Runs `work`, renewing the lease for as long as it takes.
    pub async fn renewing<T>(&self, work: impl Future<Output = T>) -> T {
        let beat = |seat: &mut Seat| {
            seat.beats = seat.beats.wrapping_add(1);
            seat.lease_until = self.host.now() + self.payer.lease;
        };
        let renew = || async {
            let is_ours = self.update_own(beat).await != Ok(false);
            if self.has_channel.load(Relaxed) {
                let until = self.host.now() + self.payer.lease;
                let _ =
                    self.journal().edit(|ledger| ledger.renew_channel(self.holder, until)).await;
            }
            is_ours
        };
        store::renewing(self.host, self.payer.lease, renew, work).await
    }

    pub fn note_channel(&self, may_hold_one: bool) {
        self.has_channel.store(may_hold_one, Relaxed);
    }

    /// If the store fails, the lease lapses.
    pub async fn release_channel(&self) {
        if self.has_channel.swap(false, Relaxed) {
            let _ = self.journal().edit(|ledger| ledger.release_channel(self.holder)).await;
        }
    }

    fn journal(&self) -> Journal<'a> {
        Journal { payer: self.payer, host: self.host }
    }

    /// Has this payer's other calls wait for the seat, since it is about to be left.
    pub fn announce_leaving(&self) {
        self.payer.live_holders.lock().remove(&self.holder);
    }

    /// With `keep`, the seat's payment stays for the next call. If the store fails, the lease
    /// lapses, which comes to the same as keeping it.
    pub async fn leave(self, keep: bool) {
        let leave = |all: &mut Vec<Seat>| {
            all.retain(|seat| seat.holder != self.holder || (keep && seat.payment.is_some()));
            if let Some(seat) = all.iter_mut().find(|seat| seat.holder == self.holder) {
                seat.lease_until = 0;
            }
        };
        self.release_channel().await;
        let _ = self.update(leave).await;
    }

    async fn update_own(&self, change: impl Fn(&mut Seat)) -> Result<bool, StoreError> {
        let is_own = |seat: &&mut Seat| seat.holder == self.holder;
        self.update(|all| all.iter_mut().find(is_own).map(&change).is_some()).await
    }

    async fn update<T>(
        &self,
        mut change: impl FnMut(&mut Vec<Seat>) -> T,
    ) -> Result<T, StoreError> {
        let keep = |record: &SeatsRecord| if record.seats.is_empty() { KEEP_EMPTY } else { KEEP };
        let update = Update::idempotent(self.host, &self.key);
        let update = update.keep_until(|record| Some(self.host.now() + keep(record)));
        update.change(|record| change(&mut record.seats)).await
    }
}

impl Drop for HeldSeat<'_> {
    fn drop(&mut self) {
        self.announce_leaving();
    }
}
