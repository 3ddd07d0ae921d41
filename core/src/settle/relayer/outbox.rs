//! Allots the account's nonces through the store, one key for each, so replicas never collide.
//!
//! A slot is reserved, and then holds its signed transaction. Whoever waits behind a slot can
//! send that transaction again, or fill a slot that was abandoned, so no gap lasts.

use super::Relayer;
use crate::chain::evm::transaction::{SignedTransaction, Transaction};
use crate::codes::{Problem, ProblemKind};
use crate::host::{Host, Millis};
use crate::prelude::*;
use crate::store::{self, StoreError, store_problem};
use alloy_primitives::B256;
use serde::{Deserialize, Serialize};

/// Longer than nodes keep a transaction waiting. After that, the chain's own evidence decides.
const KEEP: Millis = 6 * 60 * 60 * 1000;

/// The most slots that one search passes, and so about the most transactions in flight.
const MAX_PROBES: usize = 2_000;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Slot {
    /// The job that holds the nonce. `None` once it has been given back.
    pub owner: Option<B256>,
    pub touched_at: Millis,
    pub sent: Option<Sent>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Sent {
    pub transaction: Transaction,
    pub signed: SignedTransaction,
    /// Of this transaction and the cheaper ones before it, any one of which may be mined.
    pub hashes: Vec<B256>,
}

impl store::Record for Slot {
    const FORMAT: u32 = 1;
}

/// A slot, as last read or written. Version 0 is one that does not exist.
#[derive(Clone)]
pub(super) struct Place {
    pub nonce: u64,
    pub slot: Slot,
    pub version: u64,
}

/// Which nonce a job took last.
#[derive(Serialize, Deserialize)]
struct Mark {
    nonce: u64,
}

impl store::Record for Mark {
    const FORMAT: u32 = 1;
}

store::fixtures!(Slot: "relayer-slot", Mark: "relayer-mark");

/// A job, and the version of its mark.
pub(super) struct Bookmark {
    pub job: B256,
    version: u64,
}

impl Place {
    pub fn fill(&mut self, transaction: Transaction, signed: SignedTransaction) {
        let mut hashes = self.slot.sent.take().map(|sent| sent.hashes).unwrap_or_default();
        hashes.push(signed.hash());
        self.slot.sent = Some(Sent { transaction, signed, hashes });
    }

    pub fn hash(&self) -> Option<B256> {
        self.slot.sent.as_ref().map(|sent| sent.signed.hash())
    }
}

#[derive(Clone, Copy)]
pub(super) struct Outbox<'a> {
    pub host: &'a dyn Host,
    pub relayer: &'a Relayer,
}

impl Outbox<'_> {
    /// The transaction that an earlier attempt recorded for the job.
    pub async fn find(&self, job: B256) -> Result<(Bookmark, Option<Place>), Problem> {
        let key = self.relayer.key(&format!("job:{job:x}"));
        let mark = store::load::<Mark>(self.host, &key);
        let Some(mark) = mark.await.map_err(|error| self.problem(error))? else {
            return Ok((Bookmark { job, version: 0 }, None));
        };
        let bookmark = Bookmark { job, version: mark.version };
        for _ in 0..2 {
            let place = self.load(mark.record.nonce).await?;
            if place.slot.owner == Some(job) && place.slot.sent.is_some() {
                return Ok((bookmark, Some(place)));
            }
            // The earlier holder may only be asleep, and must not wake to a nonce that it can use.
            if place.slot.owner != Some(job) || self.release(place).await {
                return Ok((bookmark, None));
            }
        }
        Err(ProblemKind::StoreUnavailable.into())
    }

    /// Notes the job's nonce, unless another holder has noted one since `find`.
    pub async fn mark(&self, bookmark: &mut Bookmark, nonce: u64) -> Result<bool, Problem> {
        let key = self.relayer.key(&format!("job:{:x}", bookmark.job));
        let (mark, until) = (Mark { nonce }, Some(self.host.now() + KEEP));
        let saved = store::save(self.host, &key, bookmark.version, &mark, until).await;
        bookmark.version += 1;
        saved.map_err(|error| self.problem(error))
    }

    /// Takes the lowest free nonce that this process knows of, from `lowest` up.
    pub async fn reserve(&self, job: B256, lowest: u64) -> Result<Place, Problem> {
        for _ in 0..MAX_PROBES {
            let nonce = {
                let mut next = self.relayer.next_nonce.lock();
                let nonce = lowest.max(*next);
                *next = nonce.saturating_add(1);
                nonce
            };
            let taken = self.take(job, nonce).await.inspect_err(|_| self.rewind(nonce))?;
            if let Some(place) = taken {
                return Ok(place);
            }
        }
        Err(ProblemKind::SettlementFailed.into())
    }

    async fn take(&self, job: B256, nonce: u64) -> Result<Option<Place>, Problem> {
        let mut place = self.load(nonce).await?;
        if place.slot.sent.is_some() || !self.is_neglected(&place, false) {
            return Ok(None);
        }
        place.slot.owner = Some(job);
        Ok(self.save(&mut place).await?.then_some(place))
    }

    /// Gives back a nonce whose transaction no node holds, unless someone has touched it.
    pub async fn release(&self, mut place: Place) -> bool {
        place.slot = Slot::default();
        self.rewind(place.nonce);
        self.save(&mut place).await == Ok(true)
    }

    fn rewind(&self, nonce: u64) {
        let mut next = self.relayer.next_nonce.lock();
        *next = nonce.min(*next);
    }

    /// Nobody holds it, or its holder has done nothing for a while.
    pub fn is_neglected(&self, place: &Place, is_next: bool) -> bool {
        let Relayer { sightings, policy, .. } = self.relayer;
        sightings.is_neglected(place, is_next, policy.reprice_after, self.host.now())
    }

    pub async fn load(&self, nonce: u64) -> Result<Place, Problem> {
        let found =
            store::load::<Slot>(self.host, &self.relayer.key(&format!("nonce:{nonce}"))).await;
        let found = found.map_err(|error| self.problem(error))?;
        let (slot, version) = found.map(|found| (found.record, found.version)).unwrap_or_default();
        Ok(Place { nonce, slot, version })
    }

    /// `false` if the slot has changed since it was read.
    pub async fn save(&self, place: &mut Place) -> Result<bool, Problem> {
        let (key, now) = (self.relayer.key(&format!("nonce:{}", place.nonce)), self.host.now());
        place.slot.touched_at = now;
        let saved = store::save(self.host, &key, place.version, &place.slot, Some(now + KEEP));
        let saved = saved.await.map_err(|error| self.problem(error))?;
        if saved {
            place.version += 1;
            self.relayer.sightings.note(place, now);
        }
        Ok(saved)
    }

    fn problem(&self, error: StoreError) -> Problem {
        store_problem(self.host, error)
    }
}
