//! The facilitator's record of each payment, which lets one request at a time settle it.

use super::request::Admitted;
use super::response::Denial;
use crate::codes::Reason;
use crate::host::{BoxFuture, Host, Millis};
use crate::prelude::*;
use crate::settle::Lease;
use crate::store::{self, StoreError, Versioned, store_problem};
use crate::wire::PaymentRequirements;
use alloy_primitives::{B256, U256};
use serde::{Deserialize, Serialize};

/// Covers differences between the clocks of replicas, the store and the chain.
const KEEP_MARGIN: Millis = 5 * 60 * 1000;

/// A seller that has not asked again by then has given up, or has asked the chain.
const KEEP_IN_DOUBT: Millis = 7 * 24 * 60 * 60 * 1000;

/// A renewal can cost a write one try, and a lost reply another.
const WRITE_TRIES: u32 = 4;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Entry {
    pub digest: B256,
    /// With the amount that moves.
    pub terms: PaymentRequirements,
    pub signed_amount: U256,
    pub payer: String,
    pub claimed_at: Millis,
    pub valid_until: Millis,
    pub state: State,
    pub holder: B256,
    /// Zero once released.
    pub lease_until: Millis,
}

impl store::Record for Entry {
    const FORMAT: u32 = 1;
}

store::fixtures!(Entry: "facilitator-entry");

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum State {
    Pending,
    Failed,
    Paid,
}

/// A payment's place in the store, as it was read.
pub(super) struct Page {
    key: String,
    known: Option<Versioned<Entry>>,
}

impl Page {
    pub async fn open(host: &dyn Host, id: B256) -> Result<Self, Denial> {
        let key = format!("farebox:facilitated:{id:x}");
        let known = store::load(host, &key).await.map_err(|error| no_records(host, error))?;
        Ok(Self { key, known })
    }

    /// The record of an earlier settlement that is to be taken up again. `None` if no money has moved.
    pub fn in_doubt(&self, host: &dyn Host, it: &Admitted) -> Result<Option<&Entry>, Denial> {
        let known = self.known.as_ref().map(|known| &known.record);
        let Some(entry) = known.filter(|entry| entry.state != State::Failed) else {
            return Ok(None);
        };
        // A repeated `upto` run may use another amount. The first charge stands, and is reported.
        let is_same = entry.digest == it.identity.digest
            && (&entry.terms.asset, &entry.terms.pay_to) == (&it.terms.asset, &it.terms.pay_to)
            && entry.terms.extra.get("memo") == it.terms.extra.get("memo")
            && match it.ceiling() {
                Some(ceiling) => it.terms.amount <= ceiling,
                None => it.terms.amount == entry.terms.amount,
            };
        if entry.state == State::Paid || !is_same {
            return Err(Reason::AlreadyUsed.into());
        }
        if entry.lease_until > host.now() { Err(Denial::Pending(None)) } else { Ok(Some(entry)) }
    }
}

/// The leased right to settle one payment.
pub(super) struct Hold<'a> {
    host: &'a dyn Host,
    key: String,
    holder: B256,
    lease: Millis,
}

impl<'a> Hold<'a> {
    pub async fn take(
        host: &'a dyn Host,
        page: Page,
        mut entry: Entry,
        lease: Millis,
    ) -> Result<Self, Denial> {
        let hold = Self { host, key: page.key, holder: host.random().into(), lease };
        (entry.holder, entry.lease_until) = (hold.holder, host.now() + lease);
        match hold.save(page.known.map_or(0, |known| known.version), &entry).await {
            Ok(true) => Ok(hold),
            Ok(false) => Err(Denial::Pending(None)),
            Err(error) => Err(no_records(host, error)),
        }
    }

    /// Runs `work`, renewing the lease for as long as it takes.
    pub async fn renewing<T>(&self, work: impl Future<Output = T>) -> T {
        let renew = async {
            loop {
                self.host.sleep(self.lease / 4).await;
                // The work finds out about a lost lease before it sends anything.
                self.confirm().await;
            }
        };
        futures_lite::future::or(work, renew).await
    }

    /// Records the outcome and lets go. `false` if that could not be done.
    pub async fn end(&self, state: State) -> bool {
        self.write(state, 0).await
    }

    async fn write(&self, state: State, lease_until: Millis) -> bool {
        for race in 0..WRITE_TRIES {
            match self.try_write(state, lease_until).await {
                Ok(Some(is_ours)) => return is_ours,
                Ok(None) => {}
                Err(error) => {
                    store_problem(self.host, error);
                    store::back_off(self.host, race + 4).await;
                }
            }
        }
        false
    }

    /// `None` after a lost race.
    async fn try_write(&self, state: State, until: Millis) -> Result<Option<bool>, StoreError> {
        let known = store::load::<Entry>(self.host, &self.key).await?;
        let Some(Versioned { record, version }) =
            known.filter(|it| it.record.holder == self.holder)
        else {
            return Ok(Some(false));
        };
        let entry = Entry { state, lease_until: until, ..record };
        Ok(self.save(version, &entry).await?.then_some(true))
    }

    async fn save(&self, version: u64, entry: &Entry) -> Result<bool, StoreError> {
        let margin = if entry.state == State::Pending { KEEP_IN_DOUBT } else { KEEP_MARGIN };
        let keep_until = entry.valid_until.max(self.host.now()).saturating_add(margin);
        store::save(self.host, &self.key, version, entry, Some(keep_until)).await
    }
}

impl Lease for Hold<'_> {
    fn confirm(&self) -> BoxFuture<'_, bool> {
        Box::pin(self.write(State::Pending, self.host.now() + self.lease))
    }
}

fn no_records(host: &dyn Host, error: StoreError) -> Denial {
    store_problem(host, error);
    Denial::NoRecords
}
