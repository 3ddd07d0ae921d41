//! A paid HTTP request. A binding reads the request's body and runs the handler when asked to, and
//! holds the handler's response back until it is told what to send.

mod fit;
mod handler;
mod options;
mod range;
mod redirect;
mod reply;
mod stream;
mod url;

pub use options::HttpOptions;
pub use reply::Reply;
pub use stream::end_stream;

use super::landing;
use crate::codes::{Problem, ProblemKind, Reason};
use crate::gate::{Endpoint, Gate, Item, Job};
use crate::hash::hash_parts;
use crate::host::{Host, Report};
use crate::json::{RawObject, to_json, to_raw};
use crate::prelude::*;
use crate::protocol::x402::{self, Answer, Order};
use crate::wire::{HEADER_SIGNATURE, HEADER_SIGNATURE_V1, Payment, Unreadable, slash_twin};
use handler::{Handler, Route};

type Headers = Vec<(String, String)>;

pub struct Request {
    method: String,
    /// The scheme and host, as the server saw them.
    origin: String,
    /// The path and query.
    target: String,
    headers: Headers,
    /// What earlier middleware has already put on the response.
    response_headers: Headers,
    /// Another gate is running its handler for this request.
    is_behind_gate: bool,
}

impl Request {
    /// By hand here and for responses, since a derived reader is several times the size in wasm.
    pub fn read(input: &RawObject) -> Self {
        let text = |key| input.read::<String>(key).unwrap_or_default();
        Self {
            method: text("method"),
            origin: text("origin"),
            target: text("target"),
            headers: input.read("headers").unwrap_or_default(),
            response_headers: input.read("responseHeaders").unwrap_or_default(),
            is_behind_gate: input.read("isBehindGate").unwrap_or_default(),
        }
    }

    fn is(&self, method: &str) -> bool {
        self.method.eq_ignore_ascii_case(method)
    }
}

#[derive(Default)]
struct Body {
    sha256: String,
    text: String,
}

pub async fn handle(
    gate: &Gate,
    host: &dyn Host,
    options: HttpOptions,
    request: &Request,
) -> Reply {
    let reply = match request.is("OPTIONS") {
        // A browser's preflight must succeed, and holds whatever earlier middleware allows.
        true => Reply::empty(204),
        false if request.is_behind_gate => refuse_second_gate(host),
        false => answer(gate, host, options, request).await,
    };
    reply.finish(&request.response_headers, request.is("HEAD"))
}

/// It would wait for the first gate's run, which waits for it.
fn refuse_second_gate(host: &dyn Host) -> Reply {
    let message = "A route is behind two payment gates, so its buyer pays the first and cannot pass \
                   the second. Give each route one, with its own `price`.";
    host.report(Report::new("two_gates", message));
    Reply::problem(&ProblemKind::RunFailed.into())
}

async fn answer(gate: &Gate, host: &dyn Host, options: HttpOptions, request: &Request) -> Reply {
    let Request { method, origin, target, headers, response_headers, .. } = request;
    let url =
        options.origin.as_deref().unwrap_or(url::origin(origin)).to_owned() + &url::path(target);
    let presented = payment_header(headers);
    // It could only buy an empty body, so it is shown the price and nothing else.
    let is_head = request.is("HEAD");
    let payment =
        presented.filter(|_| !is_head).ok_or(Unreadable::Absent).and_then(Payment::from_header);

    let is_priced_by_request =
        gate.price_tags(options.price.as_ref()).iter().any(|tag| tag.amount.is_none());
    let body = match payment.is_ok() || is_priced_by_request {
        true => read_body(host, options.max_body_bytes, is_priced_by_request).await,
        false => Ok(Body::default()),
    };
    let body = match body {
        Ok(body) => body,
        Err(problem) => return Reply::problem(&problem),
    };

    // A price function sees only what the payment is bound to.
    let arguments = RawObject::default().with("method", method).with("url", &url);
    let arguments = to_json(&arguments.with("body", &body.text));
    let origin = options.origin.as_ref().unwrap_or(origin);
    let [fingerprint, twin] = [target, &slash_twin(target)].map(|target| {
        let bound: [&str; 5] = ["http", method, origin, target, &body.sha256];
        hash_parts(&bound.map(str::as_bytes))
    });
    let keeps_cookies =
        payment.as_ref().is_ok_and(|it| it.ticket().is_some() || it.identifier().is_some());
    let handler = Handler::new(Route { request, origin, twin, keeps_cookies });
    let item = Item {
        url: &url,
        price: options.price,
        arguments: Some(&arguments),
        endpoint: Endpoint::Http { method },
        discovery: options.discovery.as_ref(),
    };
    let job = Some(Job { fingerprint, tool: &handler });
    match x402::sell(gate, host, &Order { item, payment, job }).await {
        Answer::Challenge(mut challenge) | Answer::Invalid { mut challenge, .. } => {
            if is_head && presented.is_some() {
                let reason = Reason::HeadRequest;
                challenge.error = Some(format!("{}: {}", reason.code(), reason.detail()));
            }
            let wants_page = options.landing_page && presented.is_none() && is_browser(headers);
            let page = wants_page.then(|| landing::of_challenge(&challenge));
            Reply::challenge(&challenge, page, response_headers)
        }
        Answer::Served { receipt, output } => match handler.reply(&output) {
            Some(reply) => reply.with_receipt(Some(&receipt)),
            None if handler.has_run() => {
                Reply::problem(&ProblemKind::RunFailed.into()).with_receipt(Some(&receipt))
            }
            None => Reply::problem(&ProblemKind::StoreUnreadable.into()),
        },
        Answer::Unserved { receipt, output, problem } => {
            let own_error = output.and_then(|output| handler.reply(&output));
            own_error
                .map_or_else(|| Reply::problem(&problem), |reply| reply.with_status_of(&problem))
                .with_receipt(receipt.as_ref())
        }
        Answer::Problem(problem) => Reply::problem(&problem),
    }
}

async fn read_body(host: &dyn Host, max_bytes: u64, as_text: bool) -> Result<Body, Problem> {
    let wanted = RawObject::default().with("maxBytes", &max_bytes).with("asText", &as_text);
    let read = host.call("body", to_raw(&wanted), None).await.map_err(|failure| {
        let message = "The request's body could not be read. Put the payment middleware ahead of \
                       whatever consumes it.";
        host.report(Report::new(ProblemKind::RequestUnreadable.code(), message).caused_by(failure));
        ProblemKind::RequestUnreadable
    })?;
    let read = RawObject::parse(&read).unwrap_or_default();
    if read.get("tooLarge").is_some() {
        let message = format!("A request's body is at most {max_bytes} bytes here.");
        return Err(Problem { message, ..ProblemKind::RequestTooLarge.into() });
    }
    let sha256 = read.read("sha256").ok_or(ProblemKind::RequestIncomplete)?;
    Ok(Body { sha256, text: read.read("text").unwrap_or_default() })
}

/// A browser puts HTML first when it navigates. So does Java's client, which also asks for GIFs.
fn is_browser(headers: &Headers) -> bool {
    header(headers, "accept").map(str::to_ascii_lowercase).is_some_and(|accept| {
        accept.starts_with("text/html") && !accept.contains("json") && !accept.contains("image/gif")
    })
}

pub fn payment_header(headers: &Headers) -> Option<&str> {
    header(headers, HEADER_SIGNATURE).or(header(headers, HEADER_SIGNATURE_V1))
}

/// The first value that is not blank.
fn header<'a>(headers: &'a Headers, name: &str) -> Option<&'a str> {
    let named = headers.iter().filter(|(key, _)| key.eq_ignore_ascii_case(name));
    named.map(|(_, value)| value.trim()).find(|value| !value.is_empty())
}
