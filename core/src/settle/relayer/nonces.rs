//! Allots the account's nonces through the store, one key for each, so replicas never collide.
//!
//! A nonce is reserved, and then holds its signed transaction. A settlement that waits behind it
//! can send that transaction again, or use up a nonce that was abandoned, so no gap lasts.
//!
//! A write that loses its race is not repeated: the winner is doing the same work.

use crate::chain::evm::transaction::{SignedTransaction, Transaction};
use crate::common::*;
use crate::settle::CLOCK_SKEW;

/// Longer than nodes keep a transaction waiting. After that, the chain's own evidence decides.
const KEEP: Millis = 6 * 60 * 60 * 1000;

/// The most nonces that one search passes, and so about the most transactions in flight.
const MAX_PROBES: usize = 2_000;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct NonceRecord {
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

store::record!(NonceRecord, fixture = relayer_slot);

/// Which nonce a job took last.
#[derive(Serialize, Deserialize)]
struct JobRecord {
    nonce: u64,
}

store::record!(JobRecord, fixture = relayer_mark);

/// A nonce's record, as last read or written. At version 0 it does not exist.
#[derive(Clone)]
pub(super) struct Nonce {
    pub number: u64,
    pub record: NonceRecord,
    pub version: u64,
}

impl Nonce {
    pub fn assign(&mut self, transaction: Transaction, signed: SignedTransaction) {
        let mut hashes = self.record.sent.take().map(|sent| sent.hashes).unwrap_or_default();
        hashes.push(signed.hash());
        self.record.sent = Some(Sent { transaction, signed, hashes });
    }

    pub fn hash(&self) -> Option<B256> {
        self.record.sent.as_ref().map(|sent| sent.signed.hash())
    }
}

/// The work of settling one claim, and the version of its [`JobRecord`].
pub(super) struct RelayJob {
    pub id: B256,
    version: u64,
}

#[derive(Default)]
pub(super) struct Nonces {
    key_prefix: String,
    /// How long a nonce is left to its owner.
    patience: Millis,
    /// Where the search for a free nonce starts, so that tasks of one process rarely collide.
    next: Mutex<u64>,
    /// What this process has seen of each nonce that is not mined yet.
    seen: Mutex<BTreeMap<u64, NonceAge>>,
}

#[derive(Clone, Copy)]
struct NonceAge {
    version: u64,
    /// When we first saw this version. The clock that wrote `touched_at` may not agree with ours.
    since: Millis,
    /// The node refused its transaction while that queued behind others.
    was_refused: bool,
}

impl Nonces {
    pub fn new(key_prefix: String, patience: Millis) -> Self {
        Self { key_prefix, patience, ..Self::default() }
    }

    /// The job, with the transaction that an earlier attempt recorded for it.
    pub async fn open_job(
        &self,
        host: &dyn Host,
        id: B256,
    ) -> Result<(RelayJob, Option<Nonce>), Problem> {
        let Some(found) = store::load::<JobRecord>(host, &self.job_key(id)).await.reported(host)?
        else {
            return Ok((RelayJob { id, version: 0 }, None));
        };
        let job = RelayJob { id, version: found.version };
        for _ in 0..2 {
            let nonce = self.load(host, found.record.nonce).await?;
            let is_ours = nonce.record.owner == Some(id);
            if is_ours && nonce.record.sent.is_some() {
                return Ok((job, Some(nonce)));
            }
            // The earlier attempt may only have stalled, and must not go on to use its nonce.
            if !is_ours || self.release(host, nonce).await {
                return Ok((job, None));
            }
        }
        Err(ProblemKind::StoreUnavailable.into())
    }

    /// Records the job's nonce. `false` if another attempt has recorded one since we opened it.
    pub async fn save_job(
        &self,
        host: &dyn Host,
        job: &mut RelayJob,
        nonce: u64,
    ) -> Result<bool, Problem> {
        let (key, until) = (self.job_key(job.id), Some(host.now() + KEEP));
        let saved = store::save(host, &key, job.version, &JobRecord { nonce }, until).await;
        job.version += 1;
        saved.reported(host)
    }

    /// Takes the lowest free nonce that this process knows of, from `lowest` up.
    pub async fn reserve(&self, host: &dyn Host, job: B256, lowest: u64) -> Result<Nonce, Problem> {
        for _ in 0..MAX_PROBES {
            let number = {
                let mut next = self.next.lock();
                let number = lowest.max(*next);
                *next = number.saturating_add(1);
                number
            };
            let rewind = |_: &Problem| self.rewind(number);
            let mut nonce = self.load(host, number).await.inspect_err(rewind)?;
            if nonce.record.sent.is_none() && self.is_neglected(&nonce, false, host.now()) {
                nonce.record.owner = Some(job);
                if self.save(host, &mut nonce).await.inspect_err(rewind)? {
                    return Ok(nonce);
                }
            }
        }
        Err(ProblemKind::SettlementFailed.into())
    }

    /// Gives back a nonce whose transaction no node holds, unless someone has touched it.
    pub async fn release(&self, host: &dyn Host, mut nonce: Nonce) -> bool {
        nonce.record = NonceRecord::default();
        self.rewind(nonce.number);
        self.save(host, &mut nonce).await == Ok(true)
    }

    fn rewind(&self, number: u64) {
        let mut next = self.next.lock();
        *next = number.min(*next);
    }

    pub async fn load(&self, host: &dyn Host, number: u64) -> Result<Nonce, Problem> {
        let found = store::load(host, &self.nonce_key(number)).await.reported(host)?;
        let (record, version) = found.map(|it| (it.record, it.version)).unwrap_or_default();
        Ok(Nonce { number, record, version })
    }

    /// Picks up what other settlements have done to our transaction, such as raising its fee.
    pub async fn refresh(&self, host: &dyn Host, nonce: &mut Nonce) {
        if let Ok(found) = self.load(host, nonce.number).await
            && found.record.owner == nonce.record.owner
            && found.record.sent.is_some()
        {
            *nonce = found;
        }
    }

    /// `false` if the record has changed since it was read.
    pub async fn save(&self, host: &dyn Host, nonce: &mut Nonce) -> Result<bool, Problem> {
        let (key, now) = (self.nonce_key(nonce.number), host.now());
        nonce.record.touched_at = now;
        let saved = store::save(host, &key, nonce.version, &nonce.record, Some(now + KEEP))
            .await
            .reported(host)?;
        if saved {
            nonce.version += 1;
            self.see(nonce, now, false);
        }
        Ok(saved)
    }

    /// Nobody owns the nonce, or nobody has touched it for a while. One whose transaction was
    /// refused has waited already, and waits no more once it `is_next` to be mined.
    pub fn is_neglected(&self, nonce: &Nonce, is_next: bool, now: Millis) -> bool {
        let seen = self.see(nonce, now, false);
        let touched_at = seen.since.min(nonce.record.touched_at.saturating_add(CLOCK_SKEW));
        nonce.record.owner.is_none()
            || (is_next && seen.was_refused)
            || touched_at + self.patience <= now
    }

    pub fn note_refusal(&self, nonce: &Nonce, now: Millis) {
        self.see(nonce, now, true);
    }

    pub fn forget_before(&self, number: u64) {
        self.seen.lock().retain(|seen, _| *seen >= number);
    }

    fn see(&self, nonce: &Nonce, now: Millis, is_refused: bool) -> NonceAge {
        let new = NonceAge { version: nonce.version, since: now, was_refused: false };
        let mut all = self.seen.lock();
        let seen = all.entry(nonce.number).or_insert(new);
        if seen.version != nonce.version {
            *seen = new;
        }
        seen.was_refused |= is_refused;
        *seen
    }

    fn job_key(&self, id: B256) -> String {
        format!("{}job:{id:x}", self.key_prefix)
    }

    fn nonce_key(&self, number: u64) -> String {
        format!("{}nonce:{number}", self.key_prefix)
    }
}
