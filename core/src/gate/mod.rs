//! The seller's gate: it challenges, and takes each payment to one run and one result.
//!
//! It speaks of neutral terms, credentials and receipts, and knows rails only by their abilities.
//! `visit` takes a request as far as a claim, `machine` decides each step from there, and `driver`
//! performs it.

mod admission;
mod background;
mod booking;
mod channel;
mod claim;
mod config;
mod discovery;
mod driver;
pub(crate) mod events;
mod habit;
mod identifier;
mod likeness;
mod machine;
mod meter;
pub(crate) mod observers;
mod offer;
pub(crate) mod options;
mod order;
mod outbox;
mod pass;
mod price;
mod price_tag;
mod recipient;
mod reconciler;
pub(crate) mod record;
mod refund;
mod results;
mod self_test;
mod subject;
mod tab;
mod unattended;
mod uncharged;
mod unsettled;
mod used_list;
mod visit;
mod webhook;

pub use crate::host::Deployment;
pub(crate) use background::FollowUp;
pub use channel::ChannelPayout;
pub(crate) use discovery::Endpoint;
pub(crate) use likeness::Likeness;
pub(crate) use meter::has_charged;
pub(crate) use options::*;
pub(crate) use order::*;
pub(crate) use pass::{PassOffer, PassOption, PassPlan, PassUse, Site};
pub(crate) use price::Price;
pub(crate) use price_tag::PriceTag;
pub use reconciler::ReconcileReport;
pub use refund::RefundArguments;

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
    webhook: Option<webhook::Webhook>,
    refunds: Option<refund::Refunds>,
    /// How long a finished sale is kept. `None` is for good.
    keep_sales: Option<Millis>,
    alarm: Mutex<background::Alarm>,
    last_charges: channel::LastCharges,
    habits: habit::Habits,
    used_list: UsedList,
    deployment: Deployment,
    pub(crate) profile: Profile,
    pub(crate) discovery: Option<Discovery>,
    pass: Option<PassPlan>,
    pub(crate) watch: ReorgWatch,
}

impl Gate {
    /// See [`ReorgWatch::run`].
    pub(crate) async fn keep_watch(&self, host: &dyn Host) {
        self.watch
            .run(host, &Vec::from_iter(self.offers.iter().map(|offer| &*offer.rail)), self)
            .await;
    }

    pub(crate) fn resource(&self, item: &Item) -> Resource {
        let Profile { description, mime_type, .. } = &self.profile;
        Resource {
            url: item.url.into(),
            description: description.clone().map(|it| it.value),
            mime_type: mime_type.clone(),
        }
    }

    fn listeners(&self) -> outbox::Listeners {
        let Observers { on_event, on_failed, on_paid, .. } = &self.observers;
        let given = [
            (outbox::ON_EVENT, on_event.is_some()),
            (outbox::WEBHOOK, self.webhook.is_some()),
            (outbox::ON_FAILED, on_failed.is_some()),
            (outbox::ON_PAID, on_paid.is_some()),
        ];
        given.into_iter().filter_map(|(listener, is_given)| is_given.then_some(listener)).sum()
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
            has_refunds: self.refunds.is_some(),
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

    fn is_spent(&self) -> bool {
        self.waited >= Self::LIMIT
    }

    /// Sleeps a little longer each time. `false` once the buyer has waited long enough.
    async fn wait(&mut self, host: &dyn Host) -> bool {
        if self.is_spent() {
            return false;
        }
        let pause = (self.waited / 2).clamp(20, 500);
        self.waited += pause;
        host.sleep(pause).await;
        true
    }
}
