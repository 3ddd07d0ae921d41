//! The timed, exclusive right to work on one record.
//!
//! Time decides only when a lease may be taken over. What keeps two holders apart is the swap: a
//! new holder writes its name into the record, and every later write of the old one fails.

use super::{
    Decision, HolderWatch, Liveness, Record, StoreError, Update, Versioned, load, open, save,
};
use crate::host::{BoxFuture, Host, Millis};
use crate::prelude::*;
use core::future::pending;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

const RENEWALS_PER_LEASE: u64 = 4;

/// A renewal and a store that drops replies can each cost a write one try.
const WRITE_TRIES: u32 = 5;

/// Where a record keeps its lease.
pub trait Leased: Record + Clone + PartialEq + Send + Sync {
    /// The holder's name, with the record's fencing count if it has one.
    type Holder: PartialEq + Send + Sync;

    /// Whoever writes the record without the lease, and must not be written over, changes this.
    fn holder(&self) -> Self::Holder;

    /// Names a new holder after some of the bytes of `random`, raises the fencing count, and
    /// sets the lease's end.
    fn grant(&mut self, random: B256, until: Millis);

    /// By the holder's clock. Zero once released.
    fn lease_until(&self) -> Millis;

    /// Moves the lease's end. Zero releases it.
    fn set_lease_until(&mut self, until: Millis);

    /// Until when the store must keep the record, which is well past the lease's end. `None` is
    /// for good. `retention` is that of the [`LeaseTerms`].
    fn keep_until(&self, now: Millis, retention: Millis) -> Option<Millis>;
}

/// The settings of a lease.
#[derive(Debug, Clone, Copy)]
pub struct LeaseTerms {
    /// How long the lease outlives its holder's last write.
    pub duration: Millis,
    /// How far a holder's clock may be behind ours. For this long after its end, a lease is
    /// watched before it is taken over.
    pub clock_skew: Millis,
    /// For [`Leased::keep_until`], where that depends on a setting.
    pub retention: Millis,
}

impl LeaseTerms {
    /// A lease that may be taken over as soon as it ends.
    pub fn lasting(duration: Millis) -> Self {
        Self { duration, clock_skew: 0, retention: 0 }
    }
}

/// Why a holder's write is not known to have been made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LeaseError {
    /// The record has another holder. If the write landed at all, it did so before that.
    Lost,
    /// The write may or may not have happened.
    Store(StoreError),
}

/// What a worker asks just before an act that cannot be undone, such as sending a transaction.
pub trait Fence: Sync {
    /// Renews the right to act. Nothing more may be sent once this gives `false`.
    fn confirm(&self) -> BoxFuture<'_, bool>;
}

/// For work that no other worker can be doing, or that sends nothing.
pub struct NoFence;

impl Fence for NoFence {
    fn confirm(&self) -> BoxFuture<'_, bool> {
        Box::pin(async { true })
    }
}

/// A lease that we hold, or held. Dropping it writes nothing: it lapses, as after a crash.
pub struct Lease<'a, R: Leased> {
    host: &'a dyn Host,
    key: String,
    terms: LeaseTerms,
    holder: R::Holder,
    /// Only the holder writes, so a write can start from this copy and needs no read.
    latest: Mutex<Versioned<Arc<R>>>,
    is_lost: AtomicBool,
}

impl<'a, R: Leased> Lease<'a, R> {
    /// Writes `found.record` as ours, if the key is still at `found.version` (0 for a new key).
    /// The caller has judged that any earlier holder is [`Liveness::Gone`].
    pub async fn take(
        host: &'a dyn Host,
        key: String,
        terms: LeaseTerms,
        found: Versioned<R>,
    ) -> Result<Option<Self>, StoreError> {
        let Versioned { mut record, version } = found;
        record.grant(host.random().into(), host.now() + terms.duration);
        let keep_until = record.keep_until(host.now(), terms.retention);
        let taken = match save(host, &key, version, &record, keep_until).await {
            Ok(true) => Versioned { record, version: version + 1 },
            Ok(false) => return Ok(None),
            Err(error) => {
                let found = load::<R>(host, &key).await.ok().flatten();
                found.filter(|found| found.record.holder() == record.holder()).ok_or(error)?
            }
        };
        Ok(Some(Self::new(host, key, terms, taken)))
    }

    /// Goes on with a lease that another task of the same request took, and has stopped renewing.
    pub fn resume(host: &'a dyn Host, key: String, terms: LeaseTerms, found: Versioned<R>) -> Self {
        Self::new(host, key, terms, found)
    }

    /// Reads the record and takes its lease. `None` if a live holder keeps it beyond `patience`.
    ///
    /// `prepare` is given the record once it is free, or `None`, and gives the record to hold.
    pub async fn acquire<E: From<StoreError>>(
        host: &'a dyn Host,
        key: String,
        terms: LeaseTerms,
        patience: Millis,
        prepare: impl Fn(Option<R>) -> Result<R, E>,
    ) -> Result<Option<Self>, E> {
        let (random, mut ours, mut watch) = (host.random().into(), None, HolderWatch::new(terms));
        loop {
            let mut decide = |found: Option<Versioned<R>>| {
                let version = found.as_ref().map_or(0, |found| found.version);
                if let Some(found) = &found {
                    if ours == Some(found.record.holder()) {
                        return Ok(Decision::Leave(Ok(found.clone())));
                    }
                    let liveness = watch.judge(found, host.now());
                    if liveness != Liveness::Gone {
                        return Ok(Decision::Leave(Err(liveness)));
                    }
                }
                let mut record = prepare(found.map(|found| found.record))?;
                record.grant(random, host.now() + terms.duration);
                ours = Some(record.holder());
                let taken = Versioned { record: record.clone(), version: version + 1 };
                Ok::<_, E>(Decision::Write(record, Ok(taken)))
            };
            let outcome = Update::idempotent(host, &key)
                .keep_until(|record: &R| record.keep_until(host.now(), terms.retention))
                .run(|stored| Ok(ready(decide(stored.map(open).transpose()?))));
            match outcome.await? {
                Ok(taken) => return Ok(Some(Self::new(host, key, terms, taken))),
                Err(Liveness::Alive) if watch.slept() >= patience => return Ok(None),
                Err(_) => watch.pause(host).await,
            }
        }
    }

    fn new(host: &'a dyn Host, key: String, terms: LeaseTerms, taken: Versioned<R>) -> Self {
        let holder = taken.record.holder();
        let latest = Versioned { record: Arc::new(taken.record), version: taken.version };
        Self { host, key, terms, holder, latest: latest.into(), is_lost: false.into() }
    }

    /// The record, as we last wrote or read it.
    pub fn record(&self) -> Arc<R> {
        self.latest.lock().record.clone()
    }

    /// [`Lease::record`], with its version.
    pub fn latest(&self) -> Versioned<Arc<R>> {
        self.latest.lock().clone()
    }

    /// Applies `change` and renews the lease, unless it has been released or `change` sets its end.
    ///
    /// `change` may run again, but is not given its own result, so it takes effect once. For that
    /// to hold, a holder's writes must follow one another. Only renewals may overlap them.
    pub async fn write(&self, change: impl Fn(&mut R)) -> Result<(), LeaseError> {
        if self.is_lost.load(Relaxed) {
            return Err(LeaseError::Lost);
        }
        let (host, mut base) = (self.host, self.latest.lock().clone());
        let (mut unanswered, mut error) = (Vec::new(), LeaseError::Store(StoreError::CONTENDED));
        for tries in 0..WRITE_TRIES {
            let mut record = R::clone(&base.record);
            if let until @ 1.. = record.lease_until() {
                // A lease that was made longer, as a stream's is, must stay so.
                record.set_lease_until(until.max(host.now() + self.terms.duration));
            }
            change(&mut record);
            let keep_until = record.keep_until(host.now(), self.terms.retention);
            match save(host, &self.key, base.version, &record, keep_until).await {
                Ok(true) => {
                    self.remember(Versioned { record, version: base.version + 1 });
                    return Ok(());
                }
                Ok(false) => {}
                Err(failed) => {
                    unanswered.push(record);
                    error = LeaseError::Store(failed);
                    host.sleep(100 << tries).await;
                }
            }
            match load::<R>(host, &self.key).await {
                Ok(Some(found)) if unanswered.iter().any(|sent| shows(&found.record, sent)) => {
                    self.remember(found);
                    return Ok(());
                }
                Ok(Some(found)) if found.record.holder() == self.holder => {
                    base = self.remember(found);
                }
                Ok(_) => {
                    self.is_lost.store(true, Relaxed);
                    return Err(LeaseError::Lost);
                }
                Err(failed) => error = LeaseError::Store(failed),
            }
        }
        Err(error)
    }

    /// Applies `change`, and gives the lease up in the same write.
    pub async fn release(&self, change: impl Fn(&mut R)) -> Result<(), LeaseError> {
        self.write(|record| {
            change(record);
            record.set_lease_until(0);
        })
        .await
    }

    /// Extends the lease, and so proves that it is still ours. One that was released is lost.
    pub async fn renew(&self) -> Result<(), LeaseError> {
        if self.record().lease_until() != 0 {
            self.write(|_| {}).await?;
        }
        // A release may also have overlapped the write.
        if self.record().lease_until() == 0 { Err(LeaseError::Lost) } else { Ok(()) }
    }

    /// Runs `work`, renewing the lease for as long as it takes. If the lease is lost, the work
    /// finds out at its next write.
    pub fn renewing<T>(&self, work: impl Future<Output = T>) -> impl Future<Output = T> {
        let renew = || async { self.renew().await != Err(LeaseError::Lost) };
        // Each future around `work` would hold it twice, until wasm's stack could not take one.
        renewing(self.host, self.terms.duration, renew, Box::pin(work))
    }

    /// Whether the last write is recent enough that nobody can have taken the lease over.
    pub fn is_fresh(&self) -> bool {
        !self.is_lost.load(Relaxed)
            && self.record().lease_until() >= self.host.now() + self.terms.duration * 2 / 3
    }

    /// Keeps `found`, unless an overlapping write has seen a later version, and gives it back.
    fn remember(&self, found: Versioned<R>) -> Versioned<Arc<R>> {
        let found = Versioned { record: Arc::new(found.record), version: found.version };
        let mut latest = self.latest.lock();
        if found.version > latest.version {
            *latest = found.clone();
        }
        found
    }
}

impl<R: Leased> Fence for Lease<'_, R> {
    fn confirm(&self) -> BoxFuture<'_, bool> {
        Box::pin(async { self.renew().await.is_ok() })
    }
}

/// Whether `found` is what was `sent`, or a renewal of it.
fn shows<R: Leased>(found: &R, sent: &R) -> bool {
    let mut renewed = sent.clone();
    if let until @ 1.. = sent.lease_until() {
        renewed.set_lease_until(until.max(found.lease_until()));
    }
    renewed == *found
}

/// Runs `work`, and meanwhile calls `renew` often enough for a lease of `duration`, until it says
/// that the lease is lost. After a mere failure it should say `true`, and be called again.
pub async fn renewing<T, F: Future<Output = bool>>(
    host: &dyn Host,
    duration: Millis,
    renew: impl Fn() -> F,
    work: impl Future<Output = T>,
) -> T {
    let renewals = async {
        loop {
            host.sleep(duration / RENEWALS_PER_LEASE).await;
            if !renew().await {
                return pending().await;
            }
        }
    };
    futures_lite::future::or(work, renewals).await
}
