//! One payment, and the writes that keep its sale and the books in step with its record.

use super::Gate;
use super::booking::{Bookkeeper, FIRST_PAUSE};
use super::outbox::Listeners;
use super::record::{self, PaymentRecord};
use crate::books::Filing;
use crate::common::*;
use crate::host::Bookkeeping;
use crate::rail::Rail;
use crate::store::Leased;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A payment, and what is at hand to work on it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub gate: &'a Gate,
    pub host: &'a dyn Host,
    pub id: B256,
    /// `None` if the offer has been withdrawn.
    pub rail: Option<&'a dyn Rail>,
    /// `None` with no request.
    pub credential: Option<&'a Credential>,
    /// The sale is this seller's, so this gate's observers hear of it.
    pub is_ours: bool,
}

impl<'a> Subject<'a> {
    /// One of the gate's own sales, with no request.
    pub fn new(gate: &'a Gate, host: &'a dyn Host, id: B256) -> Self {
        Self { gate, host, id, rail: None, credential: None, is_ours: true }
    }

    pub async fn load(&self) -> Result<Option<Versioned<PaymentRecord>>, StoreError> {
        store::load(self.host, &record::key(self.id)).await
    }

    pub fn listeners(&self) -> Listeners {
        if self.is_ours { self.gate.listeners() } else { 0 }
    }

    pub fn bookkeeper(&self) -> Bookkeeper {
        // Nothing could list a finished sale in a store that has no books.
        let unlisted = (self.host.bookkeeping() == Bookkeeping::None).then_some(0);
        let keep_for = self.gate.keep_sales.filter(|_| self.is_ours).or(unlisted);
        Bookkeeper {
            id: self.id,
            now: self.host.now(),
            listeners: self.listeners(),
            keep_for,
            redelivery: self.gate.redelivery(),
        }
    }

    fn filing(&self, record: &PaymentRecord, version: u64) -> Option<Filing> {
        let sale = Filing::is_needed(self.host).then(|| record.sale())??;
        // It must not outlive the record, whose versions would then start again.
        let keep_until = record.keep_until(self.host.now(), self.gate.redelivery());
        let keep_until = keep_until.map(|until| until.saturating_sub(record::KEEP_MARGIN / 2));
        let (due_at, was_owed) = (record.due_at(), record.booking.was_owed);
        Some(Filing { id: self.id, version, sale, due_at, keep_until, was_owed })
    }

    /// Must succeed before a write over `version`, whose sale `record` shows.
    pub async fn mark(&self, record: &PaymentRecord, version: u64) -> Result<(), StoreError> {
        let Some(filing) = self.filing(record, version) else { return Ok(()) };
        filing.mark(self.host, self.host.now() + self.gate.lease.duration).await
    }

    pub async fn file(&self, record: &PaymentRecord, version: u64) -> Result<(), StoreError> {
        let Some(filing) = self.filing(record, version) else { return Ok(()) };
        filing.file(self.host).await
    }

    /// Follows a write. If it fails the mark stands, and the reconciler files the sale.
    pub async fn file_after_write(&self, record: &PaymentRecord, version: u64) {
        if self.file(record, version).await.reported(self.host).is_err() {
            self.gate.wake_at(self.host, self.host.now() + FIRST_PAUSE);
        }
    }

    /// Follows a write whose fate is unknown. It, or its mark, may have left the sale due.
    pub fn look_after_doubt(&self) {
        self.gate.look_after_doubt(self.host);
    }

    /// Changes the record without its lease, unless `change` gives `None`. Gives what was written.
    /// `change` may be given its own result.
    pub async fn revise(
        &self,
        mut change: impl FnMut(PaymentRecord) -> Option<PaymentRecord>,
    ) -> Result<Option<PaymentRecord>, StoreError> {
        self.revise_version(|found| ready(change(found.record))).await
    }

    /// Writes `record`, unless someone has written since `version`.
    pub async fn replace(
        &self,
        version: u64,
        record: PaymentRecord,
    ) -> Result<Option<PaymentRecord>, StoreError> {
        self.revise_version(|it| ready((it.version == version).then(|| record.clone()))).await
    }

    /// [`Subject::revise`], for a change that awaits something or looks at the version.
    pub async fn revise_version<F: Future<Output = Option<PaymentRecord>>>(
        &self,
        mut change: impl FnMut(Versioned<PaymentRecord>) -> F,
    ) -> Result<Option<PaymentRecord>, StoreError> {
        let (host, key) = (self.host, record::key(self.id));
        let has_tried = &AtomicBool::new(false);
        let written = Update::idempotent(host, &key)
            .keep_until(|record: &PaymentRecord| {
                record.keep_until(host.now(), self.gate.redelivery())
            })
            .decide_version(|found| {
                let next = found.clone().map(&mut change);
                async move {
                    let (Some(found), Some(next)) = (found, next) else {
                        return Ok(Decision::Leave(None));
                    };
                    let Some(mut record) = next.await else { return Ok(Decision::Leave(None)) };
                    record.book(&self.bookkeeper());
                    has_tried.store(true, Relaxed);
                    // A record that is due already has its mark.
                    if found.record.due_at().is_none_or(|at| at > host.now()) {
                        self.mark(found.record.booked_or(&record), found.version).await?;
                    }
                    Ok::<_, StoreError>(Decision::Write(
                        record.clone(),
                        Some((record, found.version + 1)),
                    ))
                }
            });
        let written = written.await;
        // A change that finds its own unanswered write may well see nothing left to do.
        if has_tried.load(Relaxed) && !matches!(written, Ok(Some(_))) {
            self.look_after_doubt();
        }
        let Some((record, version)) = written? else { return Ok(None) };
        self.file_after_write(&record, version).await;
        Ok(Some(record))
    }
}
