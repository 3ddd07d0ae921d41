//! The status, headers and body that go to the buyer.

use super::stream::Stream;
use super::{fit, header};
use crate::common::*;
use crate::json::{stringify, to_base64};
use crate::transport::landing::{self, HEADER_PAGE, Note, Page, Visit};
use crate::wire::{
    HEADER_PASS, HEADER_REQUIRED, HEADER_RESPONSE, HEADER_RESPONSE_V1, HEADER_STATUS,
    X402Challenge, v1,
};

const CACHE_CONTROL: &str = "cache-control";
const EXPOSE: &str = "access-control-expose-headers";
const RETRY_AFTER: &str = "retry-after";
/// OpenAI's and Anthropic's SDKs retry an error unless this is `false`, and over a stock buyer each
/// of their retries is a new payment.
const SHOULD_RETRY: &str = "x-should-retry";
pub(super) const SET_COOKIE: &str = "set-cookie";

const EXPOSED: [&str; 5] =
    [HEADER_REQUIRED, HEADER_RESPONSE, HEADER_RESPONSE_V1, HEADER_STATUS, RETRY_AFTER];

/// This is also the form in which a response is stored. Header names are in lower case.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "RouteReply"))]
pub struct Reply {
    pub(super) status: u16,
    pub(super) headers: Headers,
    /// Base64. Null stands for the handler's own body, which the binding holds.
    pub(super) body: Option<String>,
    /// Set if the handler is still writing that body. The binding gives it to `endStream`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) stream: Option<Stream>,
}

impl Reply {
    pub(super) fn new(status: u16, body: Option<String>) -> Self {
        Self { status, headers: Vec::new(), body, stream: None }
    }

    pub(super) fn empty(status: u16) -> Self {
        Self::new(status, Some(String::new()))
    }

    fn of_text(status: u16, content_type: &str, text: &str) -> Self {
        Self::new(status, Some(to_base64(text)))
            .with("content-type", content_type)
            .with("content-length", &text.len().to_string())
            .with("x-content-type-options", "nosniff")
    }

    pub(super) fn page(status: u16, page: &Page) -> Self {
        Self::of_text(status, "text/html; charset=utf-8", &page.html)
            .with("content-security-policy", &page.policy())
    }

    pub(super) fn problem_page(problem: &Problem, visit: Visit) -> Self {
        Self::page(problem.kind.http_status(), &landing::of_problem(problem, visit))
            .with_status_of(problem)
    }

    /// A 402 for the page's script.
    pub(super) fn to_script(note: &Note, body: &Value) -> Self {
        Self::of_text(402, "application/json", &to_json(body)).with(HEADER_PAGE, &note.to_header())
    }

    /// Tells the page's script what any other reply means.
    pub(super) fn with_note(self) -> Self {
        if self.status == 402 {
            return self;
        }
        let note = Note::of_reply(self.status, &self.headers, self.body.is_none());
        let status = if note.hides_redirect() { 200 } else { self.status };
        Self { status, ..self }.with(HEADER_PAGE, &note.to_header())
    }

    /// v2 buyers read the header and v1 buyers the body, so one reply serves both. A page and its
    /// script have their `own` body.
    pub(super) fn challenge(
        challenge: &X402Challenge,
        own: Option<Self>,
        earlier: &Headers,
    ) -> Self {
        let fitted = fit::challenge(challenge, earlier);
        let reply = match own {
            Some(own) => own,
            None => {
                let text = match v1::challenge(challenge) {
                    Some(old) if fitted.extensions == challenge.extensions => to_json(&old),
                    Some(old) => to_json(&old.with("extensions", &challenge.extensions)),
                    None => stringify(challenge).get().into(),
                };
                Self::of_text(402, "application/json", &text)
            }
        };
        reply.with(HEADER_REQUIRED, &to_base64(stringify(&fitted).get()))
    }

    /// Never a 402, which a buyer would answer by paying again.
    pub(super) fn problem(problem: &Problem) -> Self {
        let body = to_json(&problem.status());
        Self::of_text(problem.kind.http_status(), "application/json", &body).with_status_of(problem)
    }

    pub(super) fn with_status_of(self, problem: &Problem) -> Self {
        let mut reply = self.with(HEADER_STATUS, problem.kind.code());
        if problem.kind.may_follow_a_charge() {
            reply = reply.with(SHOULD_RETRY, "false");
        }
        match (problem.retry_after_seconds, header(&reply.headers, RETRY_AFTER)) {
            (Some(seconds), None) => reply.with(RETRY_AFTER, &seconds.to_string()),
            _ => reply,
        }
    }

    pub(super) fn with_receipt(self, receipt: Option<&Receipt>) -> Self {
        let Some(receipt) = receipt else { return self };
        let encoded = to_base64(&to_json(&fit::receipt(receipt.outcome())));
        let mut reply = self.with(HEADER_RESPONSE, &encoded);
        // No v1 buyer has a channel, and its long receipt should not fill a proxy's buffer twice.
        if receipt.channel.is_none() {
            reply = reply.with(HEADER_RESPONSE_V1, &encoded);
        }
        if reply.status >= 400 { reply.with(SHOULD_RETRY, "false") } else { reply }
    }

    pub(super) fn with_pass(self, pass: Option<crate::gate::PassUse>) -> Self {
        pass.iter().fold(self, |reply, pass| reply.with(HEADER_PASS, &to_json(pass)))
    }

    /// Adds what earlier middleware had set, and what every reply carries.
    pub(super) fn finish(mut self, earlier: &Headers, is_head: bool) -> Self {
        // The handler's own reply was made on top of the earlier headers.
        if let Some(body) = &mut self.body {
            let is_new =
                |name: &str| name == SET_COOKIE || self.headers.iter().all(|(own, _)| own != name);
            let earlier =
                earlier.iter().map(|(name, text)| (name.to_ascii_lowercase(), text.clone()));
            let mut headers: Headers = earlier.filter(|(name, _)| is_new(name)).collect();
            headers.append(&mut self.headers);
            self.headers = headers;
            if is_head {
                body.clear();
            }
        }
        let mut exposed = self.list(EXPOSE);
        exposed.retain(|name| !EXPOSED.contains(&name.as_str()));
        exposed.extend(EXPOSED.map(String::from));
        let occasional = [SHOULD_RETRY, HEADER_PASS].into_iter();
        exposed.extend(occasional.filter(|it| header(&self.headers, it).is_some()).map(Into::into));
        // Streams of events rely on `no-transform` to keep proxies from buffering them.
        let caching = match self.list(CACHE_CONTROL).iter().any(|word| word == "no-transform") {
            true => "no-store, private, no-transform",
            false => "no-store, private",
        };
        self.headers.retain(|(name, _)| !allows_caching(name));
        self.with(CACHE_CONTROL, caching).with(EXPOSE, &exposed.join(", "))
    }

    pub(super) fn with(mut self, name: &str, value: &str) -> Self {
        self.headers.retain(|(key, _)| key != name);
        self.headers.push((name.into(), value.into()));
        self
    }

    fn list(&self, name: &str) -> Vec<String> {
        let values = self.headers.iter().filter(|(key, _)| key == name);
        let items = values.flat_map(|(_, value)| value.split(',')).map(str::trim);
        items.filter(|item| !item.is_empty()).map(str::to_ascii_lowercase).collect()
    }
}

/// A CDN obeys its own header over `Cache-Control`, and would then serve the result to anyone.
fn allows_caching(name: &str) -> bool {
    name.ends_with(CACHE_CONTROL)
        || ["expires", "surrogate-control", "edge-control", "x-accel-expires"].contains(&name)
}
