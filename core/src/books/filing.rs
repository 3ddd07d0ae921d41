//! Keeps books that a swap does not write in step with the records.
//!
//! Before a write, the sale is *marked* as due. After it, the sale is *filed* as it then stands. A
//! crash in between leaves the mark, and the reconciler files the sale. Revisions follow the
//! record's version, with each mark between two filings, so a late write cannot undo a newer one.

use super::{Sale, agenda, ask, from_each_part, part_of};
use crate::common::*;
use crate::host::{Bookkeeping, BooksRequest};

/// A record's sale, as of one version of that record.
pub struct Filing {
    pub id: B256,
    /// Zero before the record is first written.
    pub version: u64,
    pub sale: Sale,
    pub due_at: Option<Millis>,
    /// `None` is for good.
    pub keep_until: Option<Millis>,
    /// It is owed, or has been.
    pub was_owed: bool,
}

/// A sale that the reconciler is to look at.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Due {
    pub at: Millis,
    pub id: B256,
}

impl Filing {
    /// Whether the host's store needs marks and filings at all.
    pub fn is_needed(host: &dyn Host) -> bool {
        host.bookkeeping() != Bookkeeping::Atomic
    }

    /// Has the reconciler look at the sale by `at`, unless a later version is filed first.
    pub async fn mark(self, host: &dyn Host, at: Millis) -> Result<(), StoreError> {
        let revision = 2 * self.version + 1;
        Self { due_at: Some(at), keep_until: None, ..self }.put(host, revision).await
    }

    pub async fn file(self, host: &dyn Host) -> Result<(), StoreError> {
        let revision = 2 * self.version;
        self.put(host, revision).await
    }

    async fn put(self, host: &dyn Host, revision: u64) -> Result<(), StoreError> {
        if host.bookkeeping() == Bookkeeping::None {
            return agenda::put(host, &self, revision).await;
        }
        let request = BooksRequest::Put {
            part: part_of(self.id),
            id: self.id.to_string(),
            revision,
            due_at: self.due_at,
            keep_ms: self.keep_until.map(|until| store::keep_for(host, until)),
            sale: to_json(&self.sale),
        };
        ask(host, request).await.map(drop)
    }
}

/// The sales that are due first, at most `limit` from each part, earliest first.
pub async fn due(host: &dyn Host, limit: u32) -> Result<Vec<Due>, StoreError> {
    let read_part = |part| async move {
        if host.bookkeeping() == Bookkeeping::None {
            return Ok(agenda::due(host, part).await?.into_iter().take(limit as usize).collect());
        }
        let read = |line: &String| {
            let (at, id) = line.split_once(' ')?;
            Some(Due { at: at.parse().ok()?, id: id.parse().ok()? })
        };
        let lines = ask(host, BooksRequest::Due { part, limit }).await?;
        lines.iter().map(read).collect::<Option<Vec<_>>>().ok_or(StoreError::Unreadable)
    };
    let mut due: Vec<_> = from_each_part(host, read_part).await?.into_iter().flatten().collect();
    due.sort_unstable();
    Ok(due)
}

/// Forgets a sale that has no record, unless it has been marked again since it was listed.
pub async fn remove(host: &dyn Host, Due { at, id }: Due) -> Result<(), StoreError> {
    let part = match host.bookkeeping() {
        Bookkeeping::None => return agenda::remove(host, id, at).await,
        Bookkeeping::Atomic => 0,
        Bookkeeping::Separate => part_of(id),
    };
    ask(host, BooksRequest::Remove { part, id: id.to_string(), due_at: at }).await.map(drop)
}
