//! Versioned records on top of the host's `get` and `swap`.
//!
//! A record that many may change goes through an [`Update`]. One that a single worker keeps to
//! itself while it acts on the world goes under a [`Lease`].

pub mod conformance;
mod data_file;
mod entry;
mod format;
mod lease;
mod memory;
#[cfg(test)]
pub(crate) mod released;
#[cfg(test)]
mod tests;
mod update;
mod watch;

pub use data_file::DataFile;
pub use entry::{Entry, PAYMENT_PREFIX};
pub(crate) use format::record;
pub use format::{Record, decode, encode};
pub use lease::{Fence, Lease, LeaseError, LeaseTerms, Leased, NoFence, renewing};
pub use memory::{Full, MemoryStore};
pub use update::{Decision, Update};
pub use watch::{HolderWatch, Liveness};

use crate::codes::{Problem, ProblemKind};
use crate::host::{Failure, FailureKind, Host, Millis, Report, Stored, random_below};

/// Keys of stored results. They may be dropped early, because a rerun replaces them.
pub const RESULT_PREFIX: &str = "farebox:result:";

/// Keys that mark a facilitator's success as counted. They never expire.
pub const SUCCESS_PREFIX: &str = "farebox:transaction:";

/// Why a record could not be read or written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StoreError {
    /// The store failed. A write may have happened all the same.
    Unavailable(Failure),
    /// There is no room for a new key.
    Full,
    /// Damaged, or written by a later release. It is never treated as absent.
    Unreadable,
}

impl StoreError {
    /// Every try lost its race.
    const CONTENDED: Self = Self::Unavailable(Failure { kind: FailureKind::Timeout, cause: None });

    /// What to tell the buyer.
    pub fn kind(self) -> ProblemKind {
        match self {
            Self::Unavailable(_) => ProblemKind::StoreUnavailable,
            Self::Full => ProblemKind::StoreFull,
            Self::Unreadable => ProblemKind::StoreUnreadable,
        }
    }

    /// What to tell the operator.
    pub fn report(self) -> Report {
        let report = |message| Report::new(self.kind().code(), message);
        match self {
            Self::Unavailable(failure) => report("The store failed.").caused_by(failure),
            Self::Full => report("The store is full. Use a larger one."),
            Self::Unreadable => report(
                "The store holds a record that is damaged, or was written by a later release.",
            ),
        }
    }
}

impl From<Failure> for StoreError {
    fn from(failure: Failure) -> Self {
        match failure.kind {
            FailureKind::Full => Self::Full,
            _ => Self::Unavailable(failure),
        }
    }
}

/// Tells the operator of a store's fault, and gives what to tell the buyer.
pub fn store_problem(host: &dyn Host, error: StoreError) -> Problem {
    host.report(error.report());
    error.kind().into()
}

/// For the faults of a store or a node.
pub trait Reported<T> {
    /// Tells the operator of an error, and gives what to tell the buyer.
    fn reported(self, host: &dyn Host) -> Result<T, Problem>;
}

impl<T> Reported<T> for Result<T, StoreError> {
    fn reported(self, host: &dyn Host) -> Result<T, Problem> {
        self.map_err(|error| store_problem(host, error))
    }
}

/// A record, with the version at which it was read.
#[derive(Debug, Clone, PartialEq)]
pub struct Versioned<T> {
    /// What the key held.
    pub record: T,
    /// What to expect in the next swap.
    pub version: u64,
}

/// Reads a record. `None` if the key is absent.
pub async fn load<T: Record>(
    host: &dyn Host,
    key: &str,
) -> Result<Option<Versioned<T>>, StoreError> {
    host.get(key).await?.map(open).transpose()
}

/// [`load`], for a caller that will not write.
pub async fn read<T: Record>(host: &dyn Host, key: &str) -> Result<Option<T>, StoreError> {
    Ok(load(host, key).await?.map(|found| found.record))
}

fn open<T: Record>(stored: Stored) -> Result<Versioned<T>, StoreError> {
    let record = decode(&stored.value).ok_or(StoreError::Unreadable)?;
    Ok(Versioned { record, version: stored.version })
}

/// Writes `record` if the key is still at `version` (0 for a new key).
pub async fn save<T: Record>(
    host: &dyn Host,
    key: &str,
    version: u64,
    record: &T,
    keep_until: Option<Millis>,
) -> Result<bool, StoreError> {
    let keep = keep_until.map(|until| keep_for(host, until));
    // Separate books are given the sale by itself.
    let has_entry = host.bookkeeping() != crate::host::Bookkeeping::Separate;
    let entry = has_entry.then(|| record.entry(host.now())).flatten();
    Ok(host.swap(key, version, &format::encode_with(record, entry), keep).await?)
}

/// Pauses after the `race`th lost swap, for a random time so that the rivals spread out.
async fn back_off(host: &dyn Host, race: u32) {
    host.sleep(1 + random_below(host, 4 << race.min(7))).await;
}

/// Never zero, which some stores take to mean "for good".
pub fn keep_for(host: &dyn Host, until: Millis) -> Millis {
    until.saturating_sub(host.now()).max(1_000)
}
