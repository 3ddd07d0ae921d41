//! The seller's gate: it challenges, and takes each payment to one run and one result.
//!
//! It speaks of neutral terms, credentials and receipts, and knows rails only by their abilities.
//! `visit` takes a request as far as a claim, `machine` decides each step from there, and `driver`
//! performs it.

mod admission;
mod claim;
mod config;
mod discovery;
mod driver;
mod identifier;
mod likeness;
mod machine;
mod meter;
pub(crate) mod observers;
mod offer;
pub(crate) mod options;
mod order;
mod price_tag;
mod record;
mod results;
mod self_test;
mod unattended;
mod unsettled;
mod used_list;
mod visit;

pub use crate::host::Deployment;
pub(crate) use discovery::Endpoint;
pub(crate) use likeness::Likeness;
pub(crate) use offer::Price;
pub(crate) use options::*;
pub(crate) use order::*;
pub(crate) use price_tag::PriceTag;

use crate::common::*;
use crate::rail::ReorgWatch;
use crate::store::LeaseTerms;
use crate::terms::Resource;
use machine::{Caller, Context};

/// Sells at one price list. Make one with [`Gate::new`], and hand each call to a transport.
pub struct Gate {
    offers: Vec<offer::Offer>,
    flow: Flow,
    /// Its retention is the time for redelivery.
    lease: LeaseTerms,
    pub(crate) max_timeout_seconds: u64,
    max_unsettled_runs: usize,
    observers: Observers,
    used_list: UsedList,
    deployment: Deployment,
    pub(crate) profile: Profile,
    pub(crate) discovery: Option<Discovery>,
    pub(crate) watch: ReorgWatch,
}

impl Gate {
    /// See [`ReorgWatch::run`].
    pub(crate) async fn keep_watch(&self, host: &dyn Host) {
        self.watch.run(host, &Vec::from_iter(self.offers.iter().map(|offer| &*offer.rail))).await;
    }

    pub(crate) fn resource(&self, item: &Item) -> Resource {
        let Profile { description, mime_type, .. } = &self.profile;
        Resource {
            url: item.url.into(),
            description: description.clone().map(|it| it.value),
            mime_type: mime_type.clone(),
        }
    }

    fn redelivery(&self) -> Millis {
        self.lease.retention
    }

    fn has_shared_store(&self) -> bool {
        self.deployment.memory_since.is_none()
    }

    fn context(&self, host: &dyn Host, caller: Caller) -> Context {
        Context {
            now: host.now(),
            redelivery: self.redelivery(),
            stream_lease: self.max_timeout_seconds * 1000,
            shared_store: self.has_shared_store(),
            caller,
            has_tried: false,
        }
    }
}

/// Spaces out looks at something that another request is working on.
#[derive(Default)]
struct Patience {
    waited: Millis,
}

impl Patience {
    const LIMIT: Millis = 5_000;

    /// Sleeps a little longer each time. `false` once the buyer has waited long enough.
    async fn wait(&mut self, host: &dyn Host) -> bool {
        if self.waited >= Self::LIMIT {
            return false;
        }
        let pause = (self.waited / 2).clamp(20, 500);
        self.waited += pause;
        host.sleep(pause).await;
        true
    }
}
