//! The seller's handler as the gate's tool: which responses are failures, and which are kept.

use super::hold::{self, NoResponse};
use super::reply::SET_COOKIE;
use super::stream::Stream;
use super::{Reply, RequestHead, header, range, redirect};
use crate::common::*;
use crate::gate::{Handover, Output, Run, RunContext, Tool};
use crate::transport::handover;
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering};

/// Headers that describe one transmission, and so are not stored with a result.
const NOT_KEPT: [&str; 4] = ["connection", "date", "keep-alive", "transfer-encoding"];

struct Ran {
    /// Unless it is a redirect, the handler's own head. The binding still holds the body.
    reply: Reply,
    /// The response as the gate is to store it. Empty if it cannot be stored.
    text: String,
    /// It redirects to the same URL, with or without its trailing slash.
    is_redirect: bool,
}

pub(super) struct Handler<'a> {
    request: &'a RequestHead,
    /// This server's origin, as buyers see it.
    origin: &'a str,
    /// The fingerprint of this request with or without its trailing slash.
    twin: B256,
    /// Anyone who reads the chain can present a payment that has no secret, and must get no session.
    keeps_cookies: bool,
    /// The handler runs once for a request, even if that loses its claim and wins another.
    ran: spin::Once<Result<Ran, NoResponse>>,
    /// The gate was told that nobody would get the stream, and has not counted it.
    is_stream_dropped: AtomicBool,
    /// The try that the gate last counted the run as. A second claim counts it as another.
    attempt: AtomicU32,
}

impl<'a> Handler<'a> {
    pub fn new(request: &'a RequestHead, origin: &'a str, twin: B256, keeps_cookies: bool) -> Self {
        let (ran, is_stream_dropped) = (spin::Once::new(), AtomicBool::new(false));
        Self { request, origin, twin, keeps_cookies, ran, is_stream_dropped, attempt: 0.into() }
    }

    /// The reply for a result, which is this request's own or a stored one.
    pub fn reply(&self, output: &str) -> Option<Reply> {
        let own = self.ran.get().and_then(|ran| ran.as_ref().ok());
        if let Some(ran) = own.filter(|ran| ran.text == output) {
            let (mut reply, attempt) = (ran.reply.clone(), self.attempt.load(Ordering::Relaxed));
            reply.stream.iter_mut().for_each(|stream| stream.attempt = stream.attempt.max(attempt));
            return (!self.is_stream_dropped.load(Ordering::Relaxed)).then_some(reply);
        }
        let (stored, request) = (read_stored(output)?, self.request);
        if range::is_download(&stored) {
            return own.map(|ran| Reply { stream: None, ..ran.reply.clone() });
        }
        let part = (request.method == "GET").then(|| range::part_of(&stored, &request.headers));
        part.flatten().or(Some(stored))
    }

    /// For a run that needed no payment. Nothing is stored, so nobody need hear of a stream's end.
    pub fn uncharged_reply(&self) -> Option<Reply> {
        let ran = self.ran.get()?.as_ref().ok()?;
        Some(Reply { stream: None, ..ran.reply.clone() })
    }

    pub fn has_run(&self) -> bool {
        self.ran.is_completed()
    }

    async fn run_once(&self, host: &dyn Host, context: RunContext) -> &Result<Ran, NoResponse> {
        if let Some(ran) = self.ran.get() {
            return ran;
        }
        let ran = hold::run(host, &context).await.map(|response| self.classify(response, context));
        self.ran.call_once(|| ran)
    }

    fn classify(&self, (mut response, is_stream): (Reply, bool), context: RunContext) -> Ran {
        let RequestHead { method, origin, target, .. } = self.request;
        let origins = [origin, self.origin];
        if let Some(reply) = redirect::to_twin(&response, method, origins, target) {
            return Ran { text: to_json(&reply), reply, is_redirect: true };
        }
        let download = range::download_head(&response, method);
        let headers = self.kept_headers(&response.headers);
        let kept = Reply { headers, ..Reply::new(response.status, response.body.take()) };
        if is_stream && !is_failure(&response) && download.is_none() {
            let RunContext { idempotency_key: payment, attempt, .. } = context;
            let (status, headers) = (kept.status, kept.headers.clone());
            response.stream = Some(Stream { payment, attempt, status, headers, metered: None });
        }
        // With no text the gate keeps nothing.
        let stored = download.or(Some(kept).filter(|kept| kept.body.is_some()));
        let text = stored.as_ref().map(to_json).unwrap_or_default();
        Ran { reply: response, text, is_redirect: false }
    }

    fn kept_headers(&self, headers: &Headers) -> Headers {
        let earlier = &self.request.response_headers;
        let values = |headers: &Headers, name: &str| -> Vec<String> {
            let named = headers.iter().filter(|(key, _)| key.eq_ignore_ascii_case(name));
            named.map(|(_, value)| value.clone()).collect()
        };
        // Earlier middleware sets its headers afresh for each request, such as a CORS origin.
        let is_kept = |pair: &&(String, String)| match pair.0.as_str() {
            SET_COOKIE => self.keeps_cookies && !earlier.contains(pair),
            name => !NOT_KEPT.contains(&name) && values(headers, name) != values(earlier, name),
        };
        headers.iter().filter(is_kept).cloned().collect()
    }
}

fn read_stored(output: &str) -> Option<Reply> {
    serde_json::from_str(output).ok()
}

/// A 304 holds nothing, and would be wrong for the same request without its condition.
fn is_failure(reply: &Reply) -> bool {
    reply.status >= 400 || reply.status == 304
}

/// A WebSocket or a stream of events may never end, so its buyer has been served once it begins.
fn is_feed(reply: &Reply) -> bool {
    let kind = header(&reply.headers, "content-type").unwrap_or_default().to_ascii_lowercase();
    reply.status == 101 || kind.starts_with("text/event-stream")
}

#[async_trait]
impl Tool for Handler<'_> {
    async fn run(&self, host: &dyn Host, context: RunContext) -> Run {
        self.attempt.store(context.attempt, Ordering::Relaxed);
        let Ok(Ran { reply, text, is_redirect }) = self.run_once(host, context).await else {
            return Run::Failed(None);
        };
        let text = text.clone();
        match is_redirect {
            true => Run::Moved { to: self.twin, output: text },
            false if is_failure(reply) => Run::Failed(Some(text)),
            false => Run::Done(Output { text, once_only: reply.stream.is_some() }),
        }
    }

    /// Nothing tells when a WebSocket ends.
    fn is_still_writing(&self) -> bool {
        matches!(self.ran.get(), Some(Ok(Ran { reply, .. })) if reply.stream.is_some() && reply.status != 101)
    }

    async fn handover(&self, host: &dyn Host, output: &Output) -> Handover {
        match (handover(host, true).await, self.ran.get()) {
            (told, _) if !output.once_only => told,
            (Handover::Missed, _) => {
                self.is_stream_dropped.store(true, Ordering::Relaxed);
                Handover::Missed
            }
            (_, Some(Ok(ran))) if is_feed(&ran.reply) => Handover::Whole,
            _ => Handover::Begun,
        }
    }

    /// Another part of a download is the same result, so the handler gives it outside the count.
    fn must_run_again(&self, stored: &str) -> bool {
        read_stored(stored).is_some_and(|it| range::is_download(&it))
    }

    async fn can_resend(&self, host: &dyn Host, stored: &str, context: RunContext) -> bool {
        let Some(stored) = read_stored(stored).filter(range::is_download) else { return true };
        if context.receipt.is_none() {
            return false;
        }
        match self.run_once(host, context).await {
            Ok(ran) => ran.is_redirect || range::continues(&stored, &ran.reply),
            Err(unanswered) => matches!(unanswered, NoResponse::BuyerLeft),
        }
    }
}
