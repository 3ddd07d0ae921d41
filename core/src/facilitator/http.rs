//! The facilitator's three endpoints, under whatever path they are mounted.

use super::request::MAX_REQUEST_BYTES;
use super::{Caller, FacilitatorService};
use crate::common::*;

#[apply(from_binding!)]
#[cfg_attr(feature = "schema", schemars(rename = "FacilitatorCall"))]
pub struct HttpCall {
    pub method: String,
    /// A path or a whole URL.
    pub target: String,
    pub authorization: Option<String>,
    /// A binding may stop reading anywhere past the limit.
    pub body: Option<String>,
}

#[apply(to_binding!)]
#[cfg_attr(feature = "schema", schemars(rename = "FacilitatorReply"))]
pub struct HttpReply {
    pub status: u16,
    pub headers: Vec<(&'static str, &'static str)>,
    pub body: String,
}

impl HttpReply {
    fn new(status: u16, body: &impl Serialize) -> Self {
        let headers = vec![("content-type", "application/json"), ("cache-control", "no-store")];
        Self { status, headers, body: to_json(body) }
    }

    fn error(status: u16, code: &str, message: &str) -> Self {
        Self::new(status, &json!({"errorType": code, "errorMessage": message}))
    }

    fn with(mut self, name: &'static str, value: &'static str) -> Self {
        self.headers.push((name, value));
        self
    }
}

impl FacilitatorService {
    /// Every verdict has status 200, as the official Python client reads no other.
    pub async fn handle(&self, host: &dyn Host, call: &HttpCall) -> HttpReply {
        let path = call.target.split(['?', '#']).next().unwrap_or_default();
        let endpoint = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        let method = match endpoint {
            "supported" => "GET",
            "verify" | "settle" => "POST",
            _ => return HttpReply::error(404, "not_found", "Use /verify, /settle or /supported."),
        };
        if !call.method.eq_ignore_ascii_case(method) {
            let reply = HttpReply::error(405, "method_not_allowed", &format!("Use {method}."));
            return reply.with("allow", method);
        }
        // `/supported` needs no key, and lists what a caller who gets past the others is given.
        let caller = if self.api_key.is_some() { Caller::Seller } else { Caller::Anyone };
        if endpoint == "supported" {
            return HttpReply::new(200, &self.supported(host, caller).await);
        }
        if !self.is_authorized(call) {
            let reply =
                HttpReply::error(401, "unauthorized", "Send the API key as a Bearer token.");
            return reply.with("www-authenticate", "Bearer");
        }
        let body = call.body.as_deref();
        if body.is_some_and(|body| body.len() > MAX_REQUEST_BYTES) {
            return HttpReply::error(413, "invalid_payload", "A request is at most 128 KiB.");
        }
        match endpoint {
            "verify" => HttpReply::new(200, &self.verify(host, body, caller).await),
            _ => HttpReply::new(200, &self.settle(host, body, caller).await),
        }
    }

    /// Hashes are compared, so the time taken tells nothing of the key.
    fn is_authorized(&self, call: &HttpCall) -> bool {
        let given = call.authorization.as_deref().and_then(|header| header.trim().split_once(' '));
        let given = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        self.api_key.is_none_or(|ours| given.is_some_and(|(_, key)| keccak256(key.trim()) == ours))
    }
}
