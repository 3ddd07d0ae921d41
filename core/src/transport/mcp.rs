//! A paid MCP tool call.

use super::mcp_likeness::{Guesswork, Request};
use super::{NOT_A_CHALLENGE, call_seller, handover, report_bad_return};
use crate::codes::{Problem, ProblemKind};
use crate::gate::{
    Discovery, Endpoint, Gate, Handover, Item, Job, Likeness, Output, Price, Run, RunContext, Tool,
};
use crate::host::{BoxFuture, Host};
use crate::json::reserved::mark;
use crate::json::{RawObject, stringify, to_json};
use crate::prelude::*;
use crate::protocol::x402::{self, Answer, Order};
use crate::terms::Receipt;
use crate::wire::arguments::{ARGUMENTS, META};
use crate::wire::mcp::{
    as_result, asks_for_input, challenge_in, challenge_result, error_result, has_whole_blocks,
    is_error, is_task, meta_member, text_content, with_meta,
};
use crate::wire::{
    MCP_CHALLENGE_META_KEY, MCP_DOTTED_PAYMENT_KEY, MCP_DOTTED_RESPONSE_KEY, MCP_PAYMENT_META_KEY,
    MCP_PAYMENT_RESPONSE_META_KEY, MCP_STATUS_META_KEY, Payment, Unreadable, X402Challenge,
};
use alloy_primitives::B256;

/// One `tools/call`. `name`, `arguments` and `meta` are JSON text.
#[derive(Default)]
pub struct Call<'a> {
    pub resource_url: String,
    pub name: Option<String>,
    pub arguments: Option<&'a str>,
    /// The arguments before validation, if they differ: a default may change from try to try.
    pub sent_arguments: Option<String>,
    pub meta: Option<&'a str>,
    /// The payment header of the HTTP request that carried the call.
    pub header: Option<&'a str>,
    pub price: Option<Price>,
    pub discovery: Option<Option<Discovery>>,
    /// The tool may have an output schema, to which some clients hold even an error.
    pub has_output_schema: bool,
    /// The client is known to let an error's `structuredContent` differ from that schema.
    pub lenient_client: bool,
    /// The binding supplies `buyerLeft`.
    pub tells_leaving: bool,
    /// The binding left a member out, as too large to hand over or too deep to write.
    pub is_oversized: bool,
    /// What the runtime did not tell of the call.
    pub guesswork: Option<Guesswork>,
}

impl Call<'_> {
    fn is_within_limits(&self) -> bool {
        !self.is_oversized
            && [self.arguments, self.sent_arguments.as_deref()]
                .iter()
                .all(|it| ARGUMENTS.allows(*it))
            && [self.meta, self.name.as_deref()].iter().all(|it| META.allows(*it))
    }
}

/// Gives the tool result.
pub async fn handle(gate: &Gate, host: &dyn Host, call: Call<'_>) -> RawObject {
    if !call.is_within_limits() {
        return problem_result(&ProblemKind::ArgumentsTooLarge.into());
    }
    let meta = call.meta.and_then(|meta| RawObject::parse(&mark(meta))).unwrap_or_default();
    let dotted = meta.get(MCP_DOTTED_PAYMENT_KEY);
    let in_meta = meta.get(MCP_PAYMENT_META_KEY).or(dotted).ok_or(Unreadable::Absent);
    let payment = match (in_meta.and_then(|raw| Payment::from_json(raw.get())), call.header) {
        (Err(_), Some(header)) => Payment::from_header(header),
        (payment, _) => payment,
    };
    let fulfill = payment.as_ref().ok().map(|it| Fulfill {
        request: Request::new(&call, it, host.now()),
        tells_leaving: call.tells_leaving,
    });
    let job = fulfill.as_ref().map(|tool| Job { fingerprint: tool.request.fingerprint, tool });
    let tool = call.name.as_deref().and_then(|name| serde_json::from_str::<String>(name).ok());
    let item = Item {
        url: &call.resource_url,
        price: call.price,
        arguments: call.arguments,
        endpoint: Endpoint::Mcp { tool: tool.as_deref().unwrap_or_default() },
        discovery: call.discovery.as_ref(),
    };
    let with_receipt = |mut result, receipt: &Receipt| {
        if dotted.is_some() {
            result = with_meta(result, MCP_DOTTED_RESPONSE_KEY, &receipt.outcome());
        }
        with_meta(result, MCP_PAYMENT_RESPONSE_META_KEY, &receipt.outcome())
    };
    match x402::sell(gate, host, &Order { item, payment, job }).await {
        Answer::Challenge(challenge) | Answer::Invalid { challenge, .. } => {
            challenged(&challenge, call.has_output_schema && !call.lenient_client)
        }
        Answer::Served { receipt, output } => match RawObject::parse(&mark(&output)) {
            Some(result) => with_receipt(result, &receipt),
            None => problem_result(&ProblemKind::StoreUnreadable.into()),
        },
        Answer::Unserved { receipt, output, problem } => {
            let result = match (output.as_deref().and_then(RawObject::parse), &receipt) {
                (Some(question), _) if asks_for_input(&question) => return question,
                (Some(own_error), _) => own_error,
                (None, Some(receipt)) => settled_note(receipt, &problem, call.has_output_schema),
                (None, None) => problem_result(&problem),
            };
            let result = with_meta(result, MCP_STATUS_META_KEY, &problem.status());
            receipt.iter().fold(result, with_receipt)
        }
        Answer::Problem(problem) => problem_result(&problem),
    }
}

fn challenged(challenge: &X402Challenge, text_only: bool) -> RawObject {
    let printed = stringify(challenge);
    let result = match text_only {
        true => error_result(printed.get()),
        false => challenge_result(&printed),
    };
    with_meta(result, MCP_CHALLENGE_META_KEY, &printed)
}

/// Not an error result, because buyers take those as uncharged. A tool with an output schema
/// is the exception: its runtime would replace a success that has no `structuredContent`.
fn settled_note(receipt: &Receipt, problem: &Problem, has_output_schema: bool) -> RawObject {
    let Problem { kind, message, .. } = problem;
    let text = format!("Payment settled (tx {}). {message} ({})", receipt.transaction, kind.code());
    match has_output_schema {
        true => error_result(&text),
        false => RawObject::default().with("content", &text_content(&text)),
    }
}

fn problem_result(problem: &Problem) -> RawObject {
    let Problem { kind, message, .. } = problem;
    let what = match kind {
        ProblemKind::SettlementFailed => "settlement failed",
        _ => "payment not completed",
    };
    let result = error_result(&format!("x402 {what} ({}): {message}", kind.code()));
    with_meta(result, MCP_STATUS_META_KEY, &problem.status())
}

fn asks_for_payment(result: &RawObject) -> bool {
    challenge_in(result).is_some() || meta_member(result, MCP_CHALLENGE_META_KEY).is_some()
}

struct Fulfill {
    request: Request,
    tells_leaving: bool,
}

impl Tool for Fulfill {
    fn handover<'a>(&'a self, host: &'a dyn Host, _: &'a Output) -> BoxFuture<'a, Handover> {
        Box::pin(handover(host, self.tells_leaving))
    }

    fn run<'a>(&'a self, host: &'a dyn Host, context: RunContext) -> BoxFuture<'a, Run> {
        Box::pin(async move {
            let Some(returned) = call_seller(host, &context).await else {
                return Run::Failed(None);
            };
            judge(returned).unwrap_or_else(|expected| {
                report_bad_return(host, expected);
                Run::Failed(None)
            })
        })
    }

    fn likeness(&self) -> Option<&Likeness> {
        self.request.likeness.as_ref()
    }

    fn resembles(&self, fingerprint: B256, likeness: Option<&Likeness>) -> bool {
        self.request.resembles(fingerprint, likeness)
    }
}

/// The error says what the tool should have returned.
fn judge(returned: String) -> Result<Run, &'static str> {
    let done = |text| Ok(Run::Done(Output { text, once_only: false }));
    match RawObject::parse(&returned) {
        Some(object) if asks_for_input(&object) => return Ok(Run::Asked(returned)),
        Some(object) if is_task(&object) => return done(returned),
        _ => {}
    }
    let result = as_result(&returned).filter(has_whole_blocks);
    match result.ok_or("a list of whole content blocks, or a tool result that has them")? {
        result if !is_error(&result) => done(to_json(&result)),
        result if asks_for_payment(&result) => Err(NOT_A_CHALLENGE),
        result => Ok(Run::Failed(Some(to_json(&result)))),
    }
}
