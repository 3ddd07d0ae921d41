//! A paid A2A task. Nothing is kept between messages: the task's history says what is being bought.

mod answer;
mod conversation;
mod dialect;
mod size;
mod task;

use super::circumstances::circumstances;
use super::{call_seller, handover, report_bad_return};
use crate::common::*;
use crate::gate::{
    Endpoint, Gate, Handover, Item, Job, Output, Price, PriceOption, Run, RunContext, Tool,
};
use crate::json::canonical;
use crate::protocol::x402::{self, Answer};
use crate::wire::a2a;
use answer::{keep_open, reply, status};
use conversation::{Conversation, OPEN_PAYMENT_KEY};
use dialect::Dialect;

const UNNAMED: &str = "a2a://agent";

const ON_STATUS_TIMEOUT: Millis = 5_000;

options! {
    /// The options of one agent.
    pub struct AgentOptions {
        /// Replaces the gate's amount. `"0"` is free.
        price: Option<PriceOption>,
        /// Named in the challenge. Payments are bound to it, so give each agent its own.
        resource_url: Option<String>,
        /// The paid work. Without it, a task is `completed` once and the work is the caller's.
        fulfill: Option<Function<crate::json::Object>>,
        /// The version of x402 to challenge in. Default: 1 for a buyer of A2A 0.3, and otherwise 2.
        x402_version: Option<Whole<1, 2>>,
    }
}

pub struct Agent {
    given: AgentOptions,
    price: Option<Price>,
}

/// One message to the agent. `message` and `task` are JSON text.
#[apply(from_binding!)]
#[derive(Default)]
#[serde(default)]
pub struct AgentCall {
    message: Option<String>,
    task: Option<String>,
    /// The version of A2A that the buyer speaks, where an SDK has translated its message.
    a2a_version: Option<String>,
    /// Of the HTTP request that carried it.
    headers: Headers,
    /// The binding supplies `onStatus`.
    is_watched: bool,
    /// Only their outlines are given, as they are too large to hand over or too deep to write.
    is_oversized: bool,
    /// The binding supplies `buyerLeft`.
    tells_leaving: bool,
}

/// What an agent's `fulfill` is told.
#[apply(to_binding!)]
pub struct AgentRun<'a> {
    #[serde(flatten)]
    run: RunContext,
    message: &'a RawObject,
    task_id: &'a str,
    context_id: &'a str,
}

impl Agent {
    pub fn new(gate: &Gate, options: Options) -> Result<Self, Error> {
        if gate.sells_pass(None) {
            return Err(Error::config(
                "A2A has no sign-in, so an agent needs a gate with no `pass`.",
            ));
        }
        gate.read_priced(options).map(|(given, price)| Self { given, price })
    }

    /// The entries for `capabilities.extensions` in the agent's card.
    pub fn card_extensions(&self, gate: &Gate) -> Vec<RawObject> {
        let tags = gate.price_tags(self.price.as_ref());
        let accepts: Vec<_> = tags.iter().map(|tag| tag.describe()).collect();
        let extension = |uri| {
            RawObject::default()
                .with("uri", uri)
                .with("description", "This agent's work is paid for over x402.")
                .with("required", &false)
                .with("params", &RawObject::default().with("accepts", &accepts))
        };
        a2a::EXTENSION_URIS.map(extension).into()
    }

    /// Gives the task.
    pub async fn handle(&self, gate: &Gate, host: &dyn Host, call: &AgentCall) -> RawObject {
        let ([message, task], too_large) = size::within_limits(call);
        let conversation = &Conversation::read(host, message.as_deref(), task.as_deref());
        let payment = conversation.payment();
        let digest = payment.as_ref().ok().map(conversation::digest);
        if let Some(last) = conversation.other_open_payment(digest.as_deref()) {
            return keep_open(host, conversation, last.clone());
        }
        if let Some(problem) = too_large {
            return reply(host, conversation, Dialect::V2, Answer::Problem(problem), None, None);
        }
        if conversation.is_declined() {
            let text = "The buyer declined to pay.";
            return conversation.task(host, task::FAILED, text, &status(a2a::REJECTED));
        }

        let request = &conversation.request();
        let arguments = conversation::arguments(request);
        // Without the task's id, so that a buyer can collect after the task has ended or been lost.
        let (agent, asked) = (self.identity(gate), canonical(&arguments));
        let fingerprint = hash_parts(&[b"a2a", agent.as_bytes(), asked.as_bytes()]);
        let tool = AgentWork { agent: self, call, conversation, request, digest: &digest };
        let item = Item {
            url: self.given.resource_url.as_deref().unwrap_or(UNNAMED),
            price: self.price.clone(),
            arguments: Some(&arguments),
            endpoint: Endpoint::Agent,
            circumstances: gate
                .is_priced_by_function(self.price.as_ref())
                .then(|| circumstances(&call.headers, None)),
            ..Item::default()
        };
        let (network, paid_in) =
            payment.as_ref().ok().map(|it| (it.network.clone(), it.version)).unzip();
        let version = call.a2a_version.as_ref();
        let speaks_a2a_1 = version.map_or(conversation.is_a2a_1, |it| !it.trim().starts_with("0."));
        let dialect = Dialect::of(paid_in, self.given.x402_version.map(|it| it.0), speaks_a2a_1);
        let job = Some(Job { fingerprint, tool: &tool });
        let answer = x402::sell(gate, host, &item, payment, None, job).await;
        reply(host, conversation, dialect, answer, network, digest)
    }

    /// Without a URL the price stands in, so that a cheap agent's payment cannot rerun at a dear one.
    fn identity(&self, gate: &Gate) -> String {
        let price = || gate.price_tags(self.price.as_ref()).first()?.formatted();
        self.given.resource_url.clone().or_else(price).unwrap_or_default()
    }
}

struct AgentWork<'a> {
    agent: &'a Agent,
    call: &'a AgentCall,
    conversation: &'a Conversation,
    request: &'a RawObject,
    digest: &'a Option<String>,
}

impl AgentWork<'_> {
    /// Tells `onStatus` that work has begun. It is awaited, so that the final status comes last.
    async fn announce(&self, host: &dyn Host, is_free: bool) {
        let metadata = match is_free {
            true => RawObject::default(),
            false => status(a2a::VERIFIED).with(OPEN_PAYMENT_KEY, self.digest),
        };
        let task = self.conversation.task(host, task::WORKING, "Working.", &metadata);
        if let Err(failure) = host.call("onStatus", to_raw(&task), Some(ON_STATUS_TIMEOUT)).await {
            host.report(Report::thrown("observer_failed", "The status observer threw.", failure));
        }
    }
}

#[async_trait]
impl Tool for AgentWork<'_> {
    /// Without `fulfill` the seller's code gets the answer, and works even if the buyer has left.
    async fn handover(&self, host: &dyn Host, _: &Output) -> Handover {
        handover(host, self.call.tells_leaving && self.agent.given.fulfill.is_some()).await
    }

    async fn run(&self, host: &dyn Host, run: RunContext) -> Run {
        if self.call.is_watched {
            self.announce(host, run.free).await;
        }
        if self.agent.given.fulfill.is_none() {
            // The caller does the work on seeing `completed`, so it must see that only once.
            return Run::Done(Output { text: "[]".into(), once_only: true });
        }
        let Conversation { task_id, context_id, .. } = self.conversation;
        let context = AgentRun { run, message: self.request, task_id, context_id };
        match call_seller(host, "run", to_raw(&context)).await {
            Some(text) if self.conversation.artifacts(&text).is_some() => {
                Run::Done(Output { text, once_only: false })
            }
            Some(_) => {
                report_bad_return(host, "text, or a list of artifacts with parts");
                Run::Failed(None)
            }
            None => Run::Failed(None),
        }
    }
}
