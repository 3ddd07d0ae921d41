//! The seller's gate: it challenges, and sees each payment through to one run and one result.

mod admission;
mod claim;
mod config;
mod delivery;
mod describe;
mod discovery;
mod flow;
mod identifier;
mod likeness;
mod meter;
mod observers;
mod offer;
mod price_tag;
mod record;
mod results;
mod running;
mod self_test;
mod serve;
mod subject;
mod takeover;
mod unsettled;

pub use config::{Deployment, Flow};
pub use delivery::{Handover, StreamEnd};
pub use discovery::{Discovery, Endpoint};
pub use likeness::Likeness;
pub use observers::{FailedEvent, PaidEvent, PendingEvent};
pub use offer::Price;
pub use price_tag::PriceTag;

use crate::codes::{Problem, Refusal};
use crate::host::{BoxFuture, Host, Millis};
use crate::json::Object;
use crate::prelude::*;
use crate::rail::Watch;
use crate::store::store_problem;
use crate::terms::{Receipt, Resource};
use crate::wire::{Payment, Unreadable, X402Challenge};
use alloy_primitives::B256;
use serde::Serialize;

pub struct Gate {
    offers: Vec<offer::Offer>,
    flow: Flow,
    /// How long a result can be collected again. Zero turns redelivery and reruns off.
    redelivery: Millis,
    lease: Millis,
    max_timeout_seconds: u64,
    max_unsettled_runs: usize,
    description: Option<String>,
    mime_type: Option<String>,
    extensions: Object,
    discovery: Option<Discovery>,
    observers: observers::Observers,
    used_list: Option<admission::UsedList>,
    /// The name of the function that prices an `upto` run which reported nothing.
    settle_amount: Option<String>,
    deployment: Deployment,
    pub watch: Watch,
}

/// What is for sale in one request.
#[derive(Default)]
pub struct Item<'a> {
    pub url: &'a str,
    /// Replaces the gate's own price.
    pub price: Option<Price>,
    /// JSON text, given to a price that is a function.
    pub arguments: Option<&'a str>,
    pub endpoint: Endpoint<'a>,
    /// Replaces the gate's own, even with nothing.
    pub discovery: Option<&'a Option<Discovery>>,
}

/// One request to a gate.
pub struct Order<'a> {
    pub item: Item<'a>,
    pub payment: Result<Payment, Unreadable>,
    /// `None` for a bare verification, which settles and leaves the work to the caller.
    pub job: Option<Job<'a>>,
}

#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// A hash of everything in the request that decides its result. A payment buys only this.
    pub fingerprint: B256,
    pub tool: &'a dyn Tool,
}

/// The work being sold.
pub trait Tool: Sync {
    fn run<'a>(&'a self, host: &'a dyn Host, context: RunContext) -> BoxFuture<'a, Run>;

    /// Recorded with the first claim, if the job's fingerprint may differ at the next try.
    fn likeness(&self) -> Option<&Likeness> {
        None
    }

    /// Whether this may be the request that was recorded, although its fingerprint is another.
    fn resembles(&self, _fingerprint: B256, _likeness: Option<&Likeness>) -> bool {
        false
    }

    /// Asked just before a result is recorded as delivered.
    fn handover<'a>(&'a self, _host: &'a dyn Host, _output: &'a Output) -> BoxFuture<'a, Handover> {
        Box::pin(async { Handover::Whole })
    }

    /// Whether a stored result answers this request. If not, the tool is run again.
    fn can_resend<'a>(
        &'a self,
        _host: &'a dyn Host,
        _stored: &'a str,
        _context: RunContext,
    ) -> BoxFuture<'a, bool> {
        Box::pin(async { true })
    }
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunContext {
    /// `None` when the payment settles after the run.
    pub receipt: Option<Receipt>,
    /// The same for every run of one payment.
    pub idempotency_key: String,
    /// 1 for the payment's first run.
    pub attempt: u32,
    /// The most that the run may charge, on a gate that offers `upto`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_amount: Option<String>,
}

pub enum Run {
    Done(Output),
    /// With the tool's own account of the failure, if it gave one.
    Failed(Option<String>),
    /// The tool has this question. The buyer answers by repeating the request, payment and all.
    Asked(String),
    /// It did nothing but send the buyer on, to the request with the fingerprint `to`.
    Moved {
        to: B256,
        output: String,
    },
}

pub struct Output {
    /// Opaque to the gate. Empty if the transport found the result too large to keep.
    pub text: String,
    /// `text` is not the whole result, as with a stream, so it cannot be delivered again.
    pub once_only: bool,
}

pub enum Answer {
    Challenge(X402Challenge),
    Invalid {
        refusal: Refusal,
        challenge: X402Challenge,
    },
    /// `output` is empty for a bare verification.
    Served {
        receipt: Receipt,
        output: String,
    },
    /// The run failed, asked a question or cannot be tried now.
    /// With a receipt, the buyer has been charged.
    Unserved {
        receipt: Option<Receipt>,
        output: Option<String>,
        problem: Problem,
    },
    Problem(Problem),
}

impl Gate {
    pub fn max_timeout_seconds(&self) -> u64 {
        self.max_timeout_seconds
    }

    /// See [`Watch::run`].
    pub async fn keep_watch(&self, host: &dyn Host) {
        self.watch.run(host, &Vec::from_iter(self.offers.iter().map(|offer| &*offer.rail))).await;
    }

    pub fn resource(&self, item: &Item) -> Resource {
        Resource {
            url: item.url.into(),
            description: self.description.clone(),
            mime_type: self.mime_type.clone(),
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
