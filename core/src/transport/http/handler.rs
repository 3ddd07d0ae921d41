//! The seller's handler as the gate's tool: which responses are failures, and which are kept.

use super::reply::SET_COOKIE;
use super::{Headers, Reply, Request, header, range, redirect, stream};
use crate::gate::{Handover, Output, Run, RunContext, Tool};
use crate::host::{BoxFuture, Host};
use crate::json::{RawObject, to_json};
use crate::prelude::*;
use crate::transport::{NOT_A_CHALLENGE, call_seller, handover, report_bad_return};
use alloy_primitives::B256;
use core::sync::atomic::{AtomicBool, Ordering};

/// As base64, and with its headers, this fits in a stored result.
pub(super) const MAX_HELD_BYTES: u64 = 750 << 10;

/// These describe one transmission, not the result.
const NOT_KEPT: [&str; 4] = ["connection", "date", "keep-alive", "transfer-encoding"];

#[derive(PartialEq)]
enum Kind {
    Result,
    Failure,
    /// To the same URL, with or without its trailing slash.
    Redirect,
}

struct Ran {
    /// Unless it is a redirect, the handler's own head. The binding still holds the body.
    reply: Reply,
    /// What the gate is given.
    text: String,
    kind: Kind,
}

enum Unanswered {
    BuyerLeft,
    Fault,
}

/// What the handler knows of its route.
pub(super) struct Route<'a> {
    pub request: &'a Request,
    /// As buyers see it.
    pub origin: &'a str,
    /// The fingerprint of this request with or without its trailing slash.
    pub twin: B256,
    /// Anyone who reads the chain can present a payment that has no secret, and must get no session.
    pub keeps_cookies: bool,
}

pub(super) struct Handler<'a> {
    route: Route<'a>,
    /// A request can be handed on only once, though it may lose its claim and win another.
    ran: spin::Once<Result<Ran, Unanswered>>,
    /// The gate was told that nobody would get the stream, and has not counted it.
    is_stream_dropped: AtomicBool,
}

impl<'a> Handler<'a> {
    pub fn new(route: Route<'a>) -> Self {
        Self { route, ran: spin::Once::new(), is_stream_dropped: AtomicBool::new(false) }
    }

    /// The reply for a result, which is this request's own or a stored one.
    pub fn reply(&self, output: &str) -> Option<Reply> {
        let own = self.ran.get().and_then(|ran| ran.as_ref().ok());
        if let Some(ran) = own.filter(|ran| ran.text == output) {
            return (!self.is_stream_dropped.load(Ordering::Relaxed)).then(|| ran.reply.clone());
        }
        let (stored, request) = (read_stored(output)?, self.route.request);
        if range::is_download(&stored) {
            return own.map(|ran| Reply { stream: None, ..ran.reply.clone() });
        }
        let part = (request.method == "GET").then(|| range::part_of(&stored, &request.headers));
        part.flatten().or(Some(stored))
    }

    pub fn has_run(&self) -> bool {
        self.ran.is_completed()
    }

    async fn run_once(&self, host: &dyn Host, context: RunContext) -> &Result<Ran, Unanswered> {
        if let Some(ran) = self.ran.get() {
            return ran;
        }
        let ran = self.call(host, context).await;
        self.ran.call_once(|| ran)
    }

    async fn call(&self, host: &dyn Host, context: RunContext) -> Result<Ran, Unanswered> {
        let returned = call_seller(host, &context).await.ok_or(Unanswered::Fault)?;
        let seen = RawObject::parse(&returned).unwrap_or_default();
        let flag = |key| seen.read::<bool>(key).unwrap_or_default();
        let (response, streamed) = (Reply::read(&seen), flag("streamed"));
        // A stream that nobody reads has no end to keep.
        if flag("disconnected") && (response.is_none() || streamed) {
            return Err(Unanswered::BuyerLeft);
        }
        // There is no body for a stream, or for one too large to hold.
        let Some(mut response) = response.filter(|it| it.status >= 100) else {
            report_bad_return(host, "a response");
            return Err(Unanswered::Fault);
        };
        if response.status == 402 {
            report_bad_return(host, NOT_A_CHALLENGE);
            return Err(Unanswered::Fault);
        }
        response.headers.iter_mut().for_each(|(name, _)| name.make_ascii_lowercase());
        Ok(self.judge(response, streamed, &context))
    }

    fn judge(&self, mut response: Reply, streamed: bool, context: &RunContext) -> Ran {
        let Request { method, origin, target, .. } = self.route.request;
        let origins = [origin, self.route.origin];
        if let Some(reply) = redirect::to_twin(&response, method, origins, target) {
            return Ran { text: to_json(&reply), reply, kind: Kind::Redirect };
        }
        // A 304 holds nothing, and would be wrong for the same request without its condition.
        let is_failure = response.status >= 400 || response.status == 304;
        let download = range::download_head(&response, method);
        let headers = self.kept_headers(&response.headers);
        let kept = Reply { headers, ..Reply::new(response.status, response.body.take()) };
        if streamed && !is_failure && download.is_none() {
            response.stream = Some(stream::handle_for(context, &kept));
        }
        // With no text the gate keeps nothing.
        let stored = download.or(Some(kept).filter(|kept| kept.body.is_some()));
        let kind = if is_failure { Kind::Failure } else { Kind::Result };
        Ran { reply: response, text: stored.as_ref().map(to_json).unwrap_or_default(), kind }
    }

    fn kept_headers(&self, headers: &Headers) -> Headers {
        let earlier = &self.route.request.response_headers;
        let values = |headers: &Headers, name: &str| -> Vec<String> {
            let named = headers.iter().filter(|(key, _)| key.eq_ignore_ascii_case(name));
            named.map(|(_, value)| value.clone()).collect()
        };
        // Earlier middleware sets its headers afresh for each request, such as a CORS origin.
        let is_kept = |pair: &&(String, String)| match pair.0.as_str() {
            SET_COOKIE => self.route.keeps_cookies && !earlier.contains(pair),
            name => !NOT_KEPT.contains(&name) && values(headers, name) != values(earlier, name),
        };
        headers.iter().filter(is_kept).cloned().collect()
    }
}

fn read_stored(output: &str) -> Option<Reply> {
    Reply::read(&RawObject::parse(output)?)
}

/// Such a stream may never end, so its buyer has been served once it begins.
fn is_feed(reply: &Reply) -> bool {
    let kind = header(&reply.headers, "content-type").unwrap_or_default().to_ascii_lowercase();
    reply.status == 101 || kind.starts_with("text/event-stream")
}

impl Tool for Handler<'_> {
    fn run<'a>(&'a self, host: &'a dyn Host, context: RunContext) -> BoxFuture<'a, Run> {
        Box::pin(async move {
            let Ok(Ran { reply, text, kind }) = self.run_once(host, context).await else {
                return Run::Failed(None);
            };
            let text = text.clone();
            match kind {
                Kind::Result => Run::Done(Output { text, once_only: reply.stream.is_some() }),
                Kind::Failure => Run::Failed(Some(text)),
                Kind::Redirect => Run::Moved { to: self.route.twin, output: text },
            }
        })
    }

    fn handover<'a>(&'a self, host: &'a dyn Host, output: &'a Output) -> BoxFuture<'a, Handover> {
        Box::pin(async move {
            match (handover(host, true).await, self.ran.get()) {
                (told, _) if !output.once_only => told,
                (Handover::Missed, _) => {
                    self.is_stream_dropped.store(true, Ordering::Relaxed);
                    Handover::Missed
                }
                (_, Some(Ok(ran))) if is_feed(&ran.reply) => Handover::Whole,
                _ => Handover::Begun,
            }
        })
    }

    /// Another part of a download is the same result, so the handler gives it outside the count.
    fn can_resend<'a>(
        &'a self,
        host: &'a dyn Host,
        stored: &'a str,
        context: RunContext,
    ) -> BoxFuture<'a, bool> {
        Box::pin(async move {
            let Some(stored) = read_stored(stored).filter(range::is_download) else { return true };
            if context.receipt.is_none() {
                return false;
            }
            match self.run_once(host, context).await {
                Ok(ran) => ran.kind == Kind::Redirect || range::continues(&stored, &ran.reply),
                Err(unanswered) => matches!(unanswered, Unanswered::BuyerLeft),
            }
        })
    }
}
