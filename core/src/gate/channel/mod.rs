//! Sells on payment channels: takes each voucher's turn, and later claims what was charged.
//!
//! `crate::channel` has the record and its rules. Here are the reads and writes that apply them.

mod claims;
mod deposit;
mod quota;
mod refund;
mod roster;
mod round;
mod turn;

pub use round::{ChannelPayout, Urge};

use super::Gate;
use super::machine;
use super::record::PaymentRecord;
use super::subject::Subject;
use crate::channel::{self, ChannelRecord};
use crate::common::*;
use crate::rail::Escrow;
use crate::settle::Sent;
use crate::store::{HolderWatch, Liveness};
use crate::terms::{ChannelState, ChannelTransfer};

/// Our node may be behind the sender's. Together these are long enough for Ethereum's next block.
const PAUSES_FOR_BLOCK: [Millis; 8] = [0, 250, 750, 1_000, 2_000, 3_000, 4_000, 5_000];
/// Each further look follows a write that lost to the purchase's own progress.
const MAX_LOOKS: usize = 4;

/// What a payment's record keeps of its channel.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChannelPart {
    pub id: B256,
    /// What the channel had been charged before this payment.
    pub before: U256,
    pub state: ChannelState,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deposit: Option<ChannelTransfer>,
    /// By when a run must end.
    pub deadline: Millis,
    /// How long the record must outlive its charge, which the channel may not have read yet.
    pub keep_for: Millis,
}

/// What this process has lately charged by voucher. A charge is final, so the channel's next call
/// need not read it back.
#[derive(Default)]
pub struct LastCharges(Mutex<BTreeMap<B256, U256>>);

impl LastCharges {
    const MAX_KEPT: usize = 1_024;

    fn note(&self, purchase: B256, charge: U256) {
        let mut charges = self.0.lock();
        if charges.len() >= Self::MAX_KEPT {
            charges.clear();
        }
        charges.insert(purchase, charge);
    }

    fn take(&self, purchase: B256) -> Option<U256> {
        self.0.lock().remove(&purchase)
    }
}

impl Gate {
    /// Follows the write that made a payment paid.
    pub(super) async fn after_voucher(&self, host: &dyn Host, id: B256, record: &PaymentRecord) {
        // One that cost nothing has earned nothing, and leaves its voucher good to come again.
        let Some(part) = record.channel.as_ref().filter(|_| !record.amount().is_zero()) else {
            return;
        };
        self.last_charges.note(id, record.amount());
        if part.deposit.is_some() {
            quota::give_back(host, &record.terms, &record.payer).await;
        }
    }
}

type Found = Versioned<ChannelRecord>;

/// One channel, and what is at hand to work on it.
#[derive(Clone, Copy)]
struct Channel<'a> {
    gate: &'a Gate,
    host: &'a dyn Host,
    escrow: &'a dyn Escrow,
    id: B256,
}

impl Channel<'_> {
    async fn load(&self) -> Result<Option<Found>, StoreError> {
        store::load(self.host, &channel::key(self.id)).await
    }

    /// Ends the turn in this copy, unless its purchase is still at work.
    ///
    /// A purchase is charged only under its lease, and writes the channel after taking that lease.
    /// So one that is free and unpaid cannot be charged without making this copy's swap fail.
    async fn end_turn(
        &self,
        record: &mut ChannelRecord,
        watch: &mut HolderWatch,
    ) -> Result<(), StoreError> {
        let Some(id) = record.turn.as_ref().map(|turn| turn.purchase) else { return Ok(()) };
        if let Some(charge) = self.gate.last_charges.take(id) {
            record.end_turn(charge);
            return Ok(());
        }
        let mut subject = Subject::new(self.gate, self.host, id);
        subject.is_ours = self.gate.is_paid_to(&record.pay_to);
        for _ in 0..MAX_LOOKS {
            let charge = match subject.load().await? {
                Some(found) if found.record.is_paid() => found.record.amount(),
                Some(found) if found.record.is_held() || found.record.tab.is_some() => {
                    let written = match watch.judge(&found, self.host.now()) {
                        Liveness::Gone if found.record.tab.is_some() => {
                            Box::pin(subject.close_tab(found)).await?
                        }
                        Liveness::Gone => {
                            Box::pin(subject.replace(found.version, machine::lapse(found.record)))
                                .await?
                        }
                        _ => break,
                    };
                    if let Some(record) = written {
                        Box::pin(subject.follow_up(&record)).await;
                    }
                    continue;
                }
                _ => U256::ZERO,
            };
            record.end_turn(charge);
            break;
        }
        Ok(())
    }

    /// Brings this copy up to date with the chain.
    async fn read_chain(&self, record: &mut ChannelRecord) -> Result<(), Problem> {
        let readings = self.escrow.read(self.host, &[record]).await?;
        readings.iter().for_each(|reading| record.see(reading));
        Ok(())
    }

    /// Reads the chain until `has_landed`, for as long as what was `sent` may yet show there.
    async fn await_chain(
        &self,
        record: &mut ChannelRecord,
        sent: &Sent,
        has_landed: impl Fn(&ChannelRecord) -> bool,
    ) -> bool {
        for pause in pauses_after(sent) {
            self.host.sleep(*pause).await;
            if self.read_chain(record).await.is_ok() && has_landed(record) {
                return true;
            }
        }
        false
    }

    /// It comes before the write that says so, or a voucher could be held where nobody would look.
    async fn list_if_needed(&self, record: &mut ChannelRecord) -> Result<(), StoreError> {
        if !record.is_listed && record.needs_watching(self.host.now()) {
            (record.listing, record.is_listed) = (record.listing.saturating_add(1), true);
            roster::add(self.host, self.escrow.route(), self.id, record.listing).await?;
        }
        Ok(())
    }

    /// Writes `found`, unless someone has written since it was read.
    async fn save(&self, found: &mut Found) -> Result<bool, StoreError> {
        self.list_if_needed(&mut found.record).await?;
        let (key, until) = (channel::key(self.id), found.record.keep_until(self.host.now()));
        let is_saved = store::save(self.host, &key, found.version, &found.record, until).await?;
        found.version += u64::from(is_saved);
        Ok(is_saved)
    }

    /// Gives the stored record what `seen` knows of the chain, and makes `change`, which may be
    /// given its own result. A busy channel's own calls are what it races with.
    async fn update(
        &self,
        seen: &ChannelRecord,
        change: impl Fn(&mut ChannelRecord),
    ) -> Result<ChannelRecord, StoreError> {
        let (host, key) = (self.host, channel::key(self.id));
        let update = Update::idempotent(host, &key)
            .keep_until(|it: &ChannelRecord| it.keep_until(host.now()));
        let changed = update.decide(|found: Option<ChannelRecord>| {
            let mut record = found.clone().unwrap_or_else(|| seen.clone());
            record.see(&seen.reading());
            change(&mut record);
            async move {
                self.list_if_needed(&mut record).await?;
                Ok::<_, StoreError>(match found.as_ref() == Some(&record) {
                    true => Decision::Leave(record),
                    false => Decision::Write(record.clone(), record),
                })
            }
        });
        changed.await
    }
}

/// After a refusal there is one look, since someone else may have sent the same call.
fn pauses_after(sent: &Sent) -> &'static [Millis] {
    if matches!(sent, Sent::Refused(_)) { &PAUSES_FOR_BLOCK[..1] } else { &PAUSES_FOR_BLOCK }
}
