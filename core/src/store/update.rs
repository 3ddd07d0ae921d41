//! The one loop that reads a record, changes it and swaps it, until the swap is won.

use super::{Record, StoreError, back_off, open, save};
use crate::host::{Host, Millis, Stored};
use crate::prelude::*;

/// Each lost race is another writer's progress, so only a broken store loses this many.
const MAX_RACES: u32 = 1_000;

/// A change to a record that others may be changing too. After a lost race the change runs again
/// on the winner's record, so it must do nothing but compute.
///
/// A swap that fails may still have landed. The constructor says what follows from that.
pub struct Update<'a, R> {
    host: &'a dyn Host,
    key: &'a str,
    /// How many failures of the store are met by trying again.
    retries: u32,
    /// The first try takes the key to be absent, and reads nothing.
    expects_absent: bool,
    keep_until: KeepUntil<'a, R>,
}

type KeepUntil<'a, R> = Box<dyn Fn(&R) -> Option<Millis> + Send + Sync + 'a>;

/// What a change has decided, with the value for its caller.
pub enum Decision<R, T> {
    /// Swaps even if the record is the same, which proves that it was current.
    Write(R, T),
    /// Writes nothing.
    Leave(T),
}

impl<'a, R: Record> Update<'a, R> {
    /// For a change that may be given its own result, and then changes nothing more. It is tried
    /// again when the store fails.
    pub fn idempotent(host: &'a dyn Host, key: &'a str) -> Self {
        Self { retries: 2, ..Self::at_most_once(host, key) }
    }

    /// For a change that must not be made twice, such as adding to a count. The store's first
    /// failure ends it, and after [`StoreError::Unavailable`] it may or may not have been made.
    pub fn at_most_once(host: &'a dyn Host, key: &'a str) -> Self {
        Self { host, key, retries: 0, expects_absent: false, keep_until: Box::new(|_| None) }
    }

    /// Until when the changed record is kept. Without this, or with `None`, it is kept for good.
    pub fn keep_until(self, until: impl Fn(&R) -> Option<Millis> + Send + Sync + 'a) -> Self {
        Self { keep_until: Box::new(until), ..self }
    }

    /// Writes `record` if the key is absent, and gives the record that the key then holds. It
    /// reads only after a lost race, and bears more failures, since nothing can be done twice.
    pub async fn insert(self, record: R) -> Result<R, StoreError>
    where
        R: Clone,
    {
        let write = || Decision::Write(record.clone(), record.clone());
        let update = Self { retries: 8, expects_absent: true, ..self };
        update.decide(|found| ready(Ok(found.map_or_else(write, Decision::Leave)))).await
    }

    /// Changes the record, or its default if it is absent. Writes nothing if it stays the same.
    pub async fn change<T>(self, mut change: impl FnMut(&mut R) -> T) -> Result<T, StoreError>
    where
        R: Clone + Default + PartialEq,
    {
        self.try_change(|found| {
            let is_absent = found.is_none();
            let value = change(found.get_or_insert_default());
            found.take_if(|record| is_absent && *record == R::default());
            Ok(value)
        })
        .await
    }

    /// Changes a record that may be absent. Writes nothing if `change` fails, leaves the record
    /// the same, or leaves `None`.
    pub async fn try_change<T, E: From<StoreError>>(
        self,
        mut change: impl FnMut(&mut Option<R>) -> Result<T, E>,
    ) -> Result<T, E>
    where
        R: Clone + PartialEq,
    {
        self.decide(|before| {
            let mut after = before.clone();
            ready(change(&mut after).map(|value| match after {
                Some(record) if Some(&record) != before.as_ref() => Decision::Write(record, value),
                _ => Decision::Leave(value),
            }))
        })
        .await
    }

    /// For a change that awaits other reads, or that must write even what has not changed.
    pub async fn decide<T, E: From<StoreError>, F>(
        self,
        mut decide: impl FnMut(Option<R>) -> F,
    ) -> Result<T, E>
    where
        F: Future<Output = Result<Decision<R, T>, E>>,
    {
        self.decide_version(|found| decide(found.map(|found| found.record))).await
    }

    /// [`Update::decide`], for a change that needs the version too.
    pub async fn decide_version<T, E: From<StoreError>, F>(
        self,
        mut decide: impl FnMut(Option<super::Versioned<R>>) -> F,
    ) -> Result<T, E>
    where
        F: Future<Output = Result<Decision<R, T>, E>>,
    {
        self.run(|stored| Ok(decide(stored.map(open).transpose()?))).await
    }

    /// Writes `record` over whatever is there, even if that is unreadable.
    pub async fn replace(self, record: R) -> Result<(), StoreError>
    where
        R: Clone,
    {
        self.run(|_| Ok(ready(Ok(Decision::Write(record.clone(), ()))))).await
    }

    pub(super) async fn run<T, E: From<StoreError>, F>(
        self,
        mut decide: impl FnMut(Option<Stored>) -> Result<F, StoreError>,
    ) -> Result<T, E>
    where
        F: Future<Output = Result<Decision<R, T>, E>>,
    {
        let Self { host, key, retries, expects_absent, keep_until } = self;
        let position = match host.update_queue() {
            Some(queue) => Some(queue.wait(host, key).await),
            None => None,
        };
        let mut failures = 0;
        for race in 0..MAX_RACES {
            let stored = if expects_absent && race == 0 { Ok(None) } else { host.get(key).await };
            let error = match stored {
                Ok(stored) => {
                    let version = stored.as_ref().map_or(0, |stored| stored.version);
                    let (record, value) = match decide(stored)?.await? {
                        Decision::Write(record, value) => (record, value),
                        Decision::Leave(value) => return Ok(value),
                    };
                    match save(host, key, version, &record, keep_until(&record)).await {
                        Ok(true) => return Ok(value),
                        lost => lost.err(),
                    }
                }
                Err(failure) => Some(failure.into()),
            };
            match error {
                None => {}
                Some(StoreError::Unavailable(_)) if failures < retries => failures += 1,
                Some(error) => return Err(error.into()),
            }
            // A store that fails needs longer than a rival does.
            back_off(host, race + 3 * failures).await;
            if let Some(position) = &position {
                position.check_in(host.now());
            }
        }
        Err(StoreError::CONTENDED.into())
    }
}
