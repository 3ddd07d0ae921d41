//! A paid A2A task. Nothing is kept between messages: the task's history says what is being bought.

mod conversation;
mod dialect;
mod size;
mod task;

use super::{call_seller, handover, report_bad_return};
use crate::codes::{Problem, ProblemKind, Reason};
use crate::error::Error;
use crate::gate::{Endpoint, Gate, Handover, Item, Job, Output, Price, Run, RunContext, Tool};
use crate::hash::hash_parts;
use crate::host::{BoxFuture, Host, Millis, Report};
use crate::json::{RawObject, canonical, to_json, to_raw};
use crate::options::{Options, Setting};
use crate::prelude::*;
use crate::protocol::x402::{self, Answer, Order};
use crate::terms::Receipt;
use crate::wire::a2a::{self, ERROR_KEY, RECEIPTS_KEY, STATUS_KEY};
use crate::wire::{MCP_STATUS_META_KEY, Meaning, SettleOutcome};
use conversation::{Conversation, OPEN_PAYMENT_KEY};
use dialect::Dialect;
use task::State;

const UNNAMED: &str = "a2a://agent";

const ON_STATUS_TIMEOUT: Millis = 5_000;

pub struct AgentOptions {
    price: Option<Price>,
    resource_url: Option<String>,
    has_fulfill: bool,
    x402_version: Option<u64>,
}

impl AgentOptions {
    pub fn new(gate: &Gate, mut options: Options) -> Result<Self, Error> {
        let read = Self {
            price: gate.read_price(&mut options)?,
            resource_url: options.read("resourceUrl", Setting::text)?,
            has_fulfill: options.read("fulfill", Setting::callback)?.is_some(),
            x402_version: options.read("x402Version", |version| version.integer(1, 2))?,
        };
        options.finish()?;
        Ok(read)
    }

    /// Without a URL the price stands in, so that a cheap agent's payment cannot rerun at a dear one.
    fn identity(&self, gate: &Gate) -> String {
        let price = || gate.price_tags(self.price.as_ref()).first()?.formatted();
        self.resource_url.clone().or_else(price).unwrap_or_default()
    }

    /// The entries for `capabilities.extensions` in the agent's card.
    pub fn card_extensions(&self, gate: &Gate) -> [RawObject; 2] {
        let tags = gate.price_tags(self.price.as_ref());
        let accepts: Vec<_> = tags.iter().map(|tag| tag.describe()).collect();
        a2a::EXTENSION_URIS.map(|uri| {
            RawObject::default()
                .with("uri", uri)
                .with("description", "This agent's work is paid for over x402.")
                .with("required", &false)
                .with("params", &RawObject::default().with("accepts", &accepts))
        })
    }
}

/// One message to the agent. `message` and `task` are JSON text.
pub struct Call<'a> {
    pub message: Option<&'a str>,
    pub task: Option<&'a str>,
    /// The version of A2A that the buyer speaks, where an SDK has translated its message.
    pub a2a_version: Option<&'a str>,
    /// The binding supplies `onStatus`.
    pub is_watched: bool,
    /// The binding gave only their outlines, as they are too large to hand over or too deep to write.
    pub is_oversized: bool,
    /// The binding supplies `buyerLeft`.
    pub tells_leaving: bool,
}

/// Gives the task.
pub async fn handle(
    gate: &Gate,
    host: &dyn Host,
    options: AgentOptions,
    call: Call<'_>,
) -> RawObject {
    let ([message, task], refusal) = size::screen(&call);
    let talk = Conversation::read(host, message.as_deref(), task.as_deref());
    if let Some(problem) = refusal {
        return match talk.other_open_payment(None) {
            Some(last) => remind(host, &talk, last.clone()),
            None => reply(host, &talk, Dialect::V2, Answer::Problem(problem), None, None),
        };
    }
    let payment = talk.payment();
    let digest = payment.as_ref().ok().map(conversation::digest);
    if let Some(last) = talk.other_open_payment(digest.as_deref()) {
        return remind(host, &talk, last.clone());
    }
    if talk.is_declined() {
        return talk.task(
            host,
            State::Failed,
            "The buyer declined to pay.",
            &status(a2a::REJECTED),
        );
    }

    let request = talk.request();
    let arguments = conversation::arguments(&request);
    // Without the task's id, so that a buyer can collect after the task has ended or been lost.
    let (agent, asked) = (options.identity(gate), canonical(&arguments));
    let fingerprint = hash_parts(&[b"a2a", agent.as_bytes(), asked.as_bytes()]);
    let (has_fulfill, is_watched) = (options.has_fulfill, call.is_watched);
    let tool = Fulfill {
        talk: &talk,
        request: &request,
        digest: &digest,
        has_fulfill,
        is_watched,
        tells_leaving: call.tells_leaving,
    };
    let item = Item {
        url: options.resource_url.as_deref().unwrap_or(UNNAMED),
        price: options.price,
        arguments: Some(&arguments),
        endpoint: Endpoint::Agent,
        discovery: None,
    };
    let network = payment.as_ref().ok().map(|payment| payment.network.clone());
    let speaks_a2a_1 = call.a2a_version.map_or(talk.is_v1, |it| !it.trim().starts_with("0."));
    let paid_in = payment.as_ref().ok().map(|payment| payment.version);
    let dialect = Dialect::of(paid_in, options.x402_version, speaks_a2a_1);
    let job = Some(Job { fingerprint, tool: &tool });
    let answer = x402::sell(gate, host, &Order { item, payment, job }).await;
    reply(host, &talk, dialect, answer, network, digest)
}

/// A challenge now, or taking a second payment, would charge for one task twice.
fn remind(host: &dyn Host, talk: &Conversation, mut last: RawObject) -> RawObject {
    if last.get(MCP_STATUS_META_KEY).is_none() {
        last.set(MCP_STATUS_META_KEY, &Problem::from(ProblemKind::InProgress).status());
    }
    let text = "This task has a payment under way. Do not pay again: send the same payment.";
    talk.task(host, State::InputRequired, text, &last)
}

fn reply(
    host: &dyn Host,
    talk: &Conversation,
    dialect: Dialect,
    answer: Answer,
    network: Option<String>,
    digest: Option<String>,
) -> RawObject {
    let (receipt, problem) = match answer {
        Answer::Challenge(challenge) => {
            let metadata = dialect.ask(status(a2a::REQUIRED), &challenge);
            let text = challenge.error.as_deref().unwrap_or("Payment is required.");
            return talk.task(host, State::InputRequired, text, &metadata);
        }
        Answer::Invalid { refusal, challenge } => {
            let metadata = dialect.ask(failure(&refusal.code, network), &challenge);
            return talk.task(host, State::InputRequired, refusal.detail, &metadata);
        }
        Answer::Served { receipt, output } => match talk.artifacts(&output) {
            Some(artifacts) => {
                let task = talk.task(host, State::Completed, "Paid.", &paid(&receipt));
                return task.with("artifacts", &artifacts);
            }
            None => (Some(receipt), Problem::from(ProblemKind::StoreUnreadable)),
        },
        Answer::Unserved { receipt, problem, .. } => (receipt, problem),
        Answer::Problem(problem) => (None, problem),
    };
    // A failed task takes no more messages, so it stays open while its payment may yet be served.
    let is_open =
        problem.retry_after_seconds.is_some() && problem.kind != ProblemKind::SettlementFailed;
    let mut metadata = match (&receipt, &network) {
        (Some(receipt), _) => paid(receipt),
        (None, Some(_)) if is_open => status(a2a::SUBMITTED),
        (None, _) => failure(problem.kind.code(), network),
    };
    if let Some(digest) = digest.filter(|_| is_open) {
        metadata.set(OPEN_PAYMENT_KEY, &digest);
    }
    let state = if is_open { State::InputRequired } else { State::Failed };
    talk.task(host, state, &problem.message, &metadata.with(MCP_STATUS_META_KEY, &problem.status()))
}

fn status(status: &str) -> RawObject {
    RawObject::default().with(STATUS_KEY, status)
}

fn paid(receipt: &Receipt) -> RawObject {
    status(a2a::COMPLETED).with(RECEIPTS_KEY, &[receipt.outcome()])
}

fn failure(code: &str, network: Option<String>) -> RawObject {
    let receipt = SettleOutcome {
        transaction: Some(String::new()),
        network,
        error_reason: Some(code.into()),
        ..SettleOutcome::default()
    };
    status(a2a::FAILED).with(ERROR_KEY, error_code(code)).with(RECEIPTS_KEY, &[receipt])
}

/// The extension's code for one of ours or a facilitator's, which spell a reason in several ways.
fn error_code(reason: &str) -> &'static str {
    if Meaning::of(reason) == Some(Meaning::Buyer(Reason::InsufficientFunds)) {
        return "INSUFFICIENT_FUNDS";
    }
    const CODES: [(&[&str], &str); 5] = [
        (&["already_used", "canceled"], "DUPLICATE_NONCE"),
        (&["expired", "not_yet_valid", "valid_before", "valid_after"], "EXPIRED_PAYMENT"),
        (&["signature"], "INVALID_SIGNATURE"),
        (&["network"], "NETWORK_MISMATCH"),
        (&["amount", "value_mismatch"], "INVALID_AMOUNT"),
    ];
    let found = CODES.iter().find(|(words, _)| words.iter().any(|word| reason.contains(word)));
    found.map_or("SETTLEMENT_FAILED", |(_, code)| code)
}

struct Fulfill<'a> {
    talk: &'a Conversation,
    request: &'a RawObject,
    digest: &'a Option<String>,
    has_fulfill: bool,
    is_watched: bool,
    tells_leaving: bool,
}

impl Fulfill<'_> {
    /// Awaited, so that this status cannot arrive after the last one.
    async fn announce(&self, host: &dyn Host) {
        let metadata = status(a2a::VERIFIED).with(OPEN_PAYMENT_KEY, self.digest);
        let task = self.talk.task(host, State::Working, "Working.", &metadata);
        if let Err(failure) = host.call("onStatus", to_raw(&task), Some(ON_STATUS_TIMEOUT)).await {
            host.report(Report::thrown("observer_failed", "The status observer threw.", failure));
        }
    }
}

impl Tool for Fulfill<'_> {
    /// Without `fulfill` the answer is for the caller, who does the work whoever has left.
    fn handover<'a>(&'a self, host: &'a dyn Host, _: &'a Output) -> BoxFuture<'a, Handover> {
        Box::pin(handover(host, self.tells_leaving && self.has_fulfill))
    }

    fn run<'a>(&'a self, host: &'a dyn Host, context: RunContext) -> BoxFuture<'a, Run> {
        Box::pin(async move {
            if self.is_watched {
                self.announce(host).await;
            }
            if !self.has_fulfill {
                // The caller does the work on seeing `completed`, so it must see that only once.
                return Run::Done(Output { text: "[]".into(), once_only: true });
            }
            let context = RawObject::parse(&to_json(&context))
                .unwrap_or_default()
                .with("message", self.request)
                .with("taskId", &self.talk.task_id)
                .with("contextId", &self.talk.context_id);
            match call_seller(host, &context).await {
                Some(text) if self.talk.artifacts(&text).is_some() => {
                    Run::Done(Output { text, once_only: false })
                }
                Some(_) => {
                    report_bad_return(host, "text, or a list of artifacts with parts");
                    Run::Failed(None)
                }
                None => Run::Failed(None),
            }
        })
    }
}
