//! Spending limits, shared by the payer and the checkout tools.
//!
//! A [`Ledger`] is one record in the store. A purchase reserves its amount against every limit in
//! one compare-and-set, and is later committed or released. Every operation may be repeated, so
//! the answer to a store failure is to call it again.

mod channel;
mod history;
mod limit;
mod record;
#[cfg(test)]
mod tests;

pub use channel::{Channel, Deposit, Funding, Reading, Standing, Suspect, Turn, Want};
pub use limit::{Amount, Limit, LimitReason, LimitRefusal, Measure, Period, Span, Usage};
pub use record::{LedgerRecord, Reservation, Spend};

use crate::common::*;

#[derive(Debug, Clone, PartialEq, From)]
pub enum LedgerError {
    Refused(Box<LimitRefusal>),
    /// The saved limits are no longer at the version that the caller read.
    VersionConflict {
        current: u64,
    },
    /// Nothing may be spent. After `Unavailable`, the change may have been made.
    #[from]
    Store(StoreError),
}

/// The limits and the spending under one key of the store.
#[derive(Clone, Copy)]
pub struct Ledger<'a> {
    host: &'a dyn Host,
    key: &'a str,
}

impl<'a> Ledger<'a> {
    pub fn new(host: &'a dyn Host, key: &'a str) -> Self {
        Self { host, key }
    }

    pub async fn read(&self) -> Result<LedgerRecord, StoreError> {
        Ok(store::read(self.host, self.key).await?.unwrap_or_default())
    }

    /// Reserves against the saved limits and `limits`; the first that fails is reported.
    ///
    /// An id that is already reserved keeps its reservation, at the new amount if that fits. An id
    /// that was released is reserved afresh. Gives the reservation's number, counted from 1.
    pub async fn reserve(&self, spend: &Spend, limits: &[Limit]) -> Result<u64, LedgerError> {
        self.change(limits, |record| record.reserve(spend, limits, self.host.now())).await
    }

    /// Makes a reservation final, for `amount` if that differs from what was reserved.
    /// Does nothing if the id has no reservation. `limits` are those given to [`Ledger::reserve`].
    pub async fn commit(
        &self,
        id: &str,
        amount: Option<Amount>,
        limits: &[Limit],
    ) -> Result<(), LedgerError> {
        self.change(limits, |record| {
            record.commit(id, amount);
            Ok(())
        })
        .await
    }

    /// Gives a reservation back. Does nothing if the id has no reservation.
    pub async fn release(&self, id: &str) -> Result<(), LedgerError> {
        self.change(&[], |record| {
            record.release(id);
            Ok(())
        })
        .await
    }

    /// Replaces the saved limits if they are still at `version` (0 before the first save).
    /// A limit that is new or changed counts only what is reserved from now on.
    pub async fn replace_limits(
        &self,
        version: u64,
        limits: &[Limit],
    ) -> Result<LedgerRecord, LedgerError> {
        let edit = hex::encode(&self.host.random()[..8]);
        self.change(&[], |it| it.replace_limits(version, limits, &edit).map(|()| it.clone())).await
    }

    /// `apply` must be idempotent: after a lost reply it may be given its own work.
    pub async fn change<T>(
        &self,
        limits: &[Limit],
        apply: impl Fn(&mut LedgerRecord) -> Result<T, LedgerError>,
    ) -> Result<T, LedgerError> {
        let decide = |found: Option<LedgerRecord>| {
            let before = found.unwrap_or_default();
            let mut record = before.clone();
            let value = apply(&mut record)?;
            if record == before {
                return Ok(Decision::Leave(value));
            }
            record.compact(limits, self.host.now());
            Ok(Decision::Write(record, value))
        };
        Update::idempotent(self.host, self.key).decide(|found| ready(decide(found))).await
    }
}
