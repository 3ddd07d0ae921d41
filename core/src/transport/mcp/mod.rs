//! A paid MCP tool call.

mod fingerprint;
pub(crate) mod wrapper;

use super::circumstances::circumstances;
use super::site::site;
use super::{NOT_A_CHALLENGE, call_seller, handover, header, payment_header, report_bad_return};
use crate::common::*;
use crate::gate::{
    Discovery, Endpoint, Gate, Handover, Item, Job, Likeness, Output, PassPlan, Price, Run,
    RunContext, Tool,
};
use crate::json::reserved::mark;
use crate::json::stringify;
use crate::protocol::x402::{self, Answer};
use crate::wire::arguments::{ARGUMENTS, META};
use crate::wire::mcp::{
    asks_for_input, challenge_in, challenge_result, edit_meta, error_result, has_whole_blocks,
    is_error, is_task, meta_member, read_result, text_content, with_content,
};
use crate::wire::{
    MCP_CHALLENGE_META_KEY, MCP_DOTTED_PAYMENT_KEY, MCP_DOTTED_RESPONSE_KEY, MCP_PASS_META_KEY,
    MCP_PAYMENT_META_KEY, MCP_PAYMENT_RESPONSE_META_KEY, MCP_SIGN_IN_META_KEY, MCP_STATUS_META_KEY,
    SIGN_IN, Unreadable, X402Challenge, X402Payment,
};
use fingerprint::{Fingerprint, ToolNames};

/// One `tools/call`.
#[derive(Default)]
pub struct Call<'a> {
    /// Named in the challenge.
    pub resource_url: String,
    /// JSON text of the tool's name.
    pub name: Option<String>,
    /// What the books call the tool, if not `name`. No payment is bound to it.
    pub booked_as: Option<&'a str>,
    /// JSON text.
    pub arguments: Option<&'a str>,
    /// The arguments before validation, if they differ: a default may change from try to try.
    pub sent_arguments: Option<&'a str>,
    /// JSON text of `_meta`.
    pub meta: Option<&'a str>,
    /// Of the HTTP request that carried the call. Some buyers put their payment there.
    pub headers: Headers,
    /// Replaces the gate's.
    pub price: Option<Price>,
    /// Replaces the gate's, even with nothing.
    pub pass: Option<&'a Option<PassPlan>>,
    /// Replaces the gate's, even with nothing.
    pub discovery: Option<&'a Option<Discovery>>,
    /// The tool may have an output schema, to which some clients hold even an error.
    pub has_output_schema: bool,
    /// The client is known to let an error's `structuredContent` differ from that schema.
    pub lenient_client: bool,
    /// The host supplies `buyerLeft`.
    pub tells_leaving: bool,
    /// The call has arguments, but they cannot be written as JSON.
    pub has_unwritable_arguments: bool,
    /// A member was left out, as too large to hand over or too deep to write.
    pub is_oversized: bool,
    /// Set by `paid`, whose runtime may tell it neither the tool's name nor the arguments as sent.
    pub names: Option<ToolNames>,
}

impl Call<'_> {
    fn is_within_limits(&self) -> bool {
        !self.is_oversized
            && [self.arguments, self.sent_arguments].iter().all(|it| ARGUMENTS.allows(*it))
            && [self.meta, self.name.as_deref()].iter().all(|it| META.allows(*it))
    }

    fn payment(&self, meta: &RawObject) -> Result<X402Payment, Unreadable> {
        // A payment could be neither priced by such arguments nor bound to them.
        if self.has_unwritable_arguments {
            return Err(None);
        }
        let in_meta = meta.get(MCP_PAYMENT_META_KEY).or(meta.get(MCP_DOTTED_PAYMENT_KEY));
        let payment = in_meta.ok_or(None).and_then(|it| X402Payment::from_json(it.get()));
        payment.or_else(|unreadable| {
            X402Payment::from_header(payment_header(&self.headers).ok_or(unreadable)?)
        })
    }
}

/// Gives the tool result.
pub async fn handle(gate: &Gate, host: &dyn Host, call: Call<'_>) -> RawObject {
    if !call.is_within_limits() {
        return problem_result(&ProblemKind::ArgumentsTooLarge.into());
    }
    let meta = call.meta.and_then(|meta| RawObject::parse(&mark(meta))).unwrap_or_default();
    let payment = call.payment(&meta);
    let work = ToolWork {
        fingerprint: payment.as_ref().ok().map(|it| Fingerprint::new(&call, it, host.now())),
        tells_leaving: call.tells_leaving,
    };
    let fingerprint = work.fingerprint.as_ref().map_or(B256::ZERO, |it| it.exact);
    // Arguments that the price has not seen must not run free either.
    let job = (!call.has_unwritable_arguments).then_some(Job { fingerprint, tool: &work });
    let sign_in = meta.read::<String>(MCP_SIGN_IN_META_KEY);
    let sign_in = sign_in.as_deref().or(header(&call.headers, SIGN_IN));
    let has_circumstances = payment.is_ok() && gate.is_priced_by_function(call.price.as_ref());
    let tool = call.name.as_deref().and_then(|name| serde_json::from_str::<String>(name).ok());
    let item = Item {
        url: &call.resource_url,
        price: call.price.clone(),
        circumstances: has_circumstances.then(|| circumstances(&call.headers, Some(&meta))),
        pass: call.pass,
        site: gate.sells_pass(call.pass).then(|| site(&call.headers, None)),
        arguments: call.arguments,
        name: call.booked_as,
        endpoint: Endpoint::Mcp { tool: tool.as_deref().unwrap_or_default() },
        discovery: call.discovery,
        ..Item::default()
    };
    let add_receipt = |result_meta: &mut RawObject, receipt: &Receipt| {
        let outcome = receipt.outcome();
        if meta.get(MCP_DOTTED_PAYMENT_KEY).is_some() {
            result_meta.set(MCP_DOTTED_RESPONSE_KEY, &outcome);
        }
        result_meta.set(MCP_PAYMENT_RESPONSE_META_KEY, &outcome);
    };
    match x402::sell(gate, host, &item, payment, sign_in, job).await {
        Answer::Challenge(challenge) | Answer::Invalid { challenge, .. } => {
            challenged(&challenge, call.has_output_schema && !call.lenient_client)
        }
        Answer::Served { receipt, output } => match RawObject::parse(&mark(&output)) {
            Some(result) => edit_meta(result, |meta| add_receipt(meta, &receipt)),
            None => problem_result(&ProblemKind::StoreUnreadable.into()),
        },
        Answer::Uncharged { output, pass } => match RawObject::parse(&mark(&output)) {
            Some(result) if pass.is_none() => result,
            Some(result) => edit_meta(result, |meta| meta.set(MCP_PASS_META_KEY, &pass)),
            None => problem_result(&ProblemKind::UnchargedRunFailed.into()),
        },
        Answer::Unserved { receipt, output, problem } => {
            let result = match (output.as_deref().and_then(RawObject::parse), &receipt) {
                (Some(question), _) if asks_for_input(&question) => return question,
                (Some(own_error), _) => own_error,
                (None, Some(receipt)) => settled_note(receipt, &problem, call.has_output_schema),
                (None, None) => problem_result(&problem),
            };
            edit_meta(result, |meta| {
                meta.set(MCP_STATUS_META_KEY, &problem.status());
                receipt.inspect(|receipt| add_receipt(meta, receipt));
            })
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
    edit_meta(result, |meta| meta.set(MCP_CHALLENGE_META_KEY, &printed))
}

/// Not an error result, because buyers take those as uncharged. A tool with an output schema
/// is the exception: its runtime would replace a success that has no `structuredContent`.
fn settled_note(receipt: &Receipt, problem: &Problem, has_output_schema: bool) -> RawObject {
    let Problem { kind, message, .. } = problem;
    let text = match receipt.transaction.as_str() {
        _ if *kind == ProblemKind::ChannelRefunded => format!("{message} ({})", kind.code()),
        "" => format!("Payment settled. {message} ({})", kind.code()),
        transaction => format!("Payment settled (tx {transaction}). {message} ({})", kind.code()),
    };
    match has_output_schema {
        true => error_result(&text),
        false => RawObject::default().with("content", &text_content(&text)),
    }
}

fn problem_result(problem: &Problem) -> RawObject {
    let Problem { kind, message, .. } = problem;
    let what = match kind {
        ProblemKind::SettlementFailed => "x402 settlement failed",
        ProblemKind::UnchargedRunFailed => "The tool failed",
        _ => "x402 payment not completed",
    };
    let result = error_result(&format!("{what} ({}): {message}", kind.code()));
    edit_meta(result, |meta| meta.set(MCP_STATUS_META_KEY, &problem.status()))
}

fn asks_for_payment(result: &RawObject) -> bool {
    challenge_in(result).is_some() || meta_member(result, MCP_CHALLENGE_META_KEY).is_some()
}

struct ToolWork {
    /// `None` with no payment.
    fingerprint: Option<Fingerprint>,
    tells_leaving: bool,
}

#[async_trait]
impl Tool for ToolWork {
    async fn handover(&self, host: &dyn Host, _: &Output) -> Handover {
        handover(host, self.tells_leaving).await
    }

    async fn run(&self, host: &dyn Host, context: RunContext) -> Run {
        let Some(returned) = call_seller(host, "run", to_raw(&context)).await else {
            return Run::Failed(None);
        };
        classify(returned).unwrap_or_else(|expected| {
            report_bad_return(host, expected);
            Run::Failed(None)
        })
    }

    fn likeness(&self) -> Option<&Likeness> {
        self.fingerprint.as_ref()?.likeness.as_ref()
    }

    fn resembles(&self, fingerprint: B256, likeness: Option<&Likeness>) -> bool {
        self.fingerprint.as_ref().is_some_and(|it| it.resembles(fingerprint, likeness))
    }
}

/// The error says what the tool should have returned.
fn classify(returned: String) -> Result<Run, &'static str> {
    let done = |text| Ok(Run::Done(Output { text, once_only: false }));
    let result = match read_result(&returned) {
        Some(object) if asks_for_input(&object) => return Ok(Run::Asked(returned)),
        Some(object) if is_task(&object) => return done(returned),
        read => read.and_then(with_content).filter(has_whole_blocks),
    };
    match result.ok_or("a list of whole content blocks, or a tool result that has them")? {
        result if !is_error(&result) => done(to_json(&result)),
        result if asks_for_payment(&result) => Err(NOT_A_CHALLENGE),
        result => Ok(Run::Failed(Some(to_json(&result)))),
    }
}
