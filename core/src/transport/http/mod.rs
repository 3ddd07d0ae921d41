//! A paid HTTP request. A binding reads the request's body and runs the handler when asked to, and
//! holds the handler's response back until it is told what to send.

mod audience;
mod fit;
mod handler;
pub mod hold;
mod range;
mod redirect;
mod reply;
pub mod request;
pub mod route;
mod stream;
mod url;

pub use reply::Reply;
use request::BodyRead;
pub use request::RequestHead;
pub use route::{HttpRoute, RouteLimits};
use stream::MeteredRequest;
#[cfg(feature = "schema")]
pub use stream::StreamStop;
pub use stream::{Stream, StreamReport};

use super::circumstances::{circumstances, priced_headers};
use super::site::site;
use super::{header, landing, payment_header};
use crate::common::*;
use crate::gate::{Gate, Item, Job, Site};
use crate::protocol::x402::{self, Answer};
use crate::wire::{SIGN_IN, X402Payment, slash_twin};
use audience::Audience;
use handler::Handler;

impl HttpRoute {
    pub async fn handle(&self, gate: &Gate, host: &dyn Host, request: &RequestHead) -> Reply {
        let audience = Audience::of(self, request);
        let reply = match request.is("OPTIONS") {
            // A browser's preflight must succeed, and holds whatever earlier middleware allows.
            true => Ok(Reply::empty(204)),
            false if request.is_behind_gate => Err(refuse_second_gate(host)),
            false => self.sell(gate, host, request, audience).await,
        };
        let reply = reply.unwrap_or_else(|problem| match audience {
            Audience::Person(visit) => Reply::problem_page(&problem, visit),
            _ => Reply::problem(&problem),
        });
        let reply = reply.finish(&request.response_headers, request.is("HEAD"));
        if matches!(audience, Audience::Script(_)) { reply.with_note() } else { reply }
    }

    async fn sell(
        &self,
        gate: &Gate,
        host: &dyn Host,
        request: &RequestHead,
        audience: Audience<'_>,
    ) -> Result<Reply, Problem> {
        let RequestHead { method, origin, target, headers, response_headers, .. } = request;
        let url =
            [self.origin.as_deref().unwrap_or(url::origin(origin)), &url::path(target)].concat();
        let presented = payment_header(headers);
        // A HEAD request could only buy an empty body, so it is shown the price and never charged.
        let is_head = request.is("HEAD");
        let payment = presented.filter(|_| !is_head).ok_or(None).and_then(X402Payment::from_header);

        let sells_pass = gate.sells_pass(self.pass.as_ref());
        let sign_in = header(headers, SIGN_IN).filter(|_| sells_pass && !is_head);

        let tags = gate.price_tags(self.price.as_ref());
        let is_priced_by_request = tags.iter().any(|tag| tag.amount.is_none());
        let may_be_free = tags.iter().any(|tag| tag.amount.is_none_or(|it| it.is_zero()));
        let body = match payment.is_ok() || sign_in.is_some() || may_be_free {
            true => BodyRead::ask(host, self.max_body_bytes, is_priced_by_request).await?,
            false => BodyRead::default(),
        };

        let bound = RawObject::default().with("method", method).with("url", &url);
        let bound = bound.with("body", body.text.as_deref().unwrap_or_default());
        let arguments = to_json(&bound);
        let priced_by =
            is_priced_by_request.then(|| to_json(&bound.with("headers", &priced_headers(headers))));
        let site = sells_pass.then(|| match self.origin.clone() {
            Some(origin) => Site { origin, inner_host: None },
            None => site(headers, Some(origin)),
        });
        let origin = self.origin.as_ref().unwrap_or(origin);
        let twin = body.fingerprint(method, origin, &slash_twin(target));
        let keeps_cookies = payment.as_ref().is_ok_and(super::has_secret);
        let handler = Handler::new(request, origin, twin, keeps_cookies);
        let item = Item {
            url: &url,
            arguments: Some(&arguments),
            priced_by: priced_by.as_deref(),
            circumstances: is_priced_by_request.then(|| circumstances(headers, None)),
            name: request.route.as_deref(),
            site,
            ..self.item(method)
        };
        let job =
            Some(Job { fingerprint: body.fingerprint(method, origin, target), tool: &handler });
        match x402::sell(gate, host, &item, payment, sign_in, job).await {
            Answer::Challenge(mut challenge) | Answer::Invalid { mut challenge, .. } => {
                if is_head && presented.is_some() {
                    challenge.error = Some(Reason::HeadRequest.explanation());
                }
                let own = match audience {
                    Audience::Program => None,
                    Audience::Person(visit) => {
                        Some(Reply::page(402, &landing::of_visit(gate, &challenge, visit)))
                    }
                    Audience::Script(asked) => {
                        let (note, body) = landing::answer_script(gate, host, &challenge, asked);
                        Some(Reply::to_script(&note, &body))
                    }
                };
                Ok(Reply::challenge(&challenge, own, response_headers))
            }
            Answer::Served { receipt, output } => {
                let failed =
                    || handler.has_run().then(|| Reply::problem(&ProblemKind::RunFailed.into()));
                let mut reply =
                    handler.reply(&output).or_else(failed).ok_or(ProblemKind::StoreUnreadable)?;
                if let Some(stream) = reply.stream.as_mut().filter(|_| receipt.is_open) {
                    stream.metered = Some(MeteredRequest { url, arguments });
                }
                Ok(reply.with_receipt(Some(&receipt)))
            }
            Answer::Uncharged { pass, .. } => Ok(handler
                .uncharged_reply()
                .ok_or(ProblemKind::UnchargedRunFailed)?
                .with_pass(pass)),
            Answer::Unserved { receipt, output, problem } => {
                let reply = match output.and_then(|output| handler.reply(&output)) {
                    Some(own_error) => own_error.with_status_of(&problem),
                    None => Reply::problem(&problem),
                };
                Ok(reply.with_receipt(receipt.as_ref()))
            }
            Answer::Problem(problem) => Err(problem),
        }
    }
}

/// A second gate on one route would wait for the first gate's run, which is waiting for it.
fn refuse_second_gate(host: &dyn Host) -> Problem {
    let message = "A route is behind two payment gates, so its buyer pays the first and cannot pass \
                   the second. Give each route one, with its own `price`.";
    host.report(Report::new("two_gates", message));
    ProblemKind::RunFailed.into()
}
