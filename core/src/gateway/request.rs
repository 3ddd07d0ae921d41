//! Judges a request by its head.

use super::config::GatewayPage;
use super::denial::GatewayDenial;
use super::headers::{for_upstream, has_payment, values};
use super::path::{Path, split_target};
use super::routes::no_rule;
use super::{Gateway, client};
use crate::common::*;

const MAX_TARGET_BYTES: usize = 8 << 10;

#[apply(from_binding!)]
pub struct GatewayRequest {
    pub(super) method: String,
    pub(super) target: String,
    pub(super) headers: Headers,
    /// Of the socket's other end.
    pub(super) address: String,
    /// Of a clock that never goes back.
    pub(super) now: Millis,
}

/// It has one of `denial`, `page` and `passage`, or none for a browser's preflight.
#[apply(to_binding!)]
#[derive(Default)]
pub struct GatewayAdmission {
    pub(super) denial: Option<GatewayDenial>,
    pub(super) page: Option<GatewayPage>,
    pub(super) passage: Option<GatewayPassage>,
    /// What the client's rate is counted by.
    client: String,
    /// The client's, as far as the proxies that are believed tell.
    address: String,
    /// At which the client has reached the gateway.
    origin: String,
    /// For the response, whatever it is.
    headers: Headers,
}

/// A request that may go to an HTTP API, once its rule has been paid.
#[apply(to_binding!)]
pub struct GatewayPassage {
    /// Its place in the plan.
    pub(super) rule: usize,
    /// In its normal spelling.
    pub(super) target: String,
    /// The same, beneath the upstream's base path.
    pub(super) upstream_target: String,
    pub(super) headers: Headers,
}

impl Gateway {
    pub fn admit(&self, request: &GatewayRequest) -> GatewayAdmission {
        let GatewayRequest { headers, address, .. } = request;
        let (plan, address) = (&self.plan, client::address(address, headers, self.plan.proxies));
        let mut admission = GatewayAdmission {
            client: client::network(address),
            address: address.map(|it| it.to_string()).unwrap_or_default(),
            origin: plan.origin.clone().unwrap_or_else(|| client::origin(headers, plan.proxies)),
            ..GatewayAdmission::default()
        };
        if self.allow_origin(request, &mut admission.headers) {
            return admission;
        }
        let judged = self.judge(request, &mut admission);
        // MCP's messages are counted once they are read, and a load balancer's probes never.
        let is_counted = match admission.page {
            Some(GatewayPage::Mcp) => request.method != "POST",
            page => page != Some(GatewayPage::Health),
        };
        let is_priced = admission.passage.as_ref().is_some_and(|it| !plan.rules[it.rule].is_free);
        let is_paying = is_priced && has_payment(headers);
        let counted =
            if is_counted { self.count(&admission.client, is_paying, request.now) } else { Ok(()) };
        match counted.map_err(|seconds| GatewayDenial::too_often(seconds, is_paying)).and(judged) {
            Ok(()) => admission,
            Err(denial) => {
                GatewayAdmission { denial: Some(denial), page: None, passage: None, ..admission }
            }
        }
    }

    fn judge(
        &self,
        request: &GatewayRequest,
        admission: &mut GatewayAdmission,
    ) -> Result<(), GatewayDenial> {
        let GatewayRequest { method, target, headers, .. } = request;
        check_protocol(request)?;
        let (path, query) = read_target(target)?;
        let spelling = path.spelling();
        let is_asked = |(page, own): &&(GatewayPage, String)| match page {
            GatewayPage::Mcp => own == spelling.trim_end_matches('/'),
            _ => *own == spelling && matches!(method.as_str(), "GET" | "HEAD"),
        };
        if let Some((page, _)) = self.plan.pages.iter().find(is_asked) {
            // A page that has rebound its name to this machine has a Host to match, so that says nothing.
            let is_foreign =
                |it: &str| !self.is_allowed(it) && self.plan.origin.as_deref() != Some(it);
            if *page == GatewayPage::Mcp && values(headers, "origin").any(is_foreign) {
                let message = "Pages of other sites may not call this server, unless its allowedOrigins names them.";
                return Err(GatewayDenial::new(403, "origin_not_allowed", message));
            }
            admission.page = Some(*page);
            return Ok(());
        }
        if self.plan.is_mcp {
            return Err(GatewayDenial {
                message: "This is an MCP server, at /mcp.".into(),
                ..no_rule()
            });
        }
        let rule = self.routes.find(method, &path)?;
        let target = spelling + query;
        let headers = for_upstream(headers, self.own_headers(admission));
        let upstream_target = [self.plan.base_path.as_str(), &target].concat();
        admission.passage = Some(GatewayPassage { rule, target, upstream_target, headers });
        Ok(())
    }

    fn own_headers(&self, admission: &GatewayAdmission) -> Headers {
        let (scheme, host) = admission.origin.split_once("://").unwrap_or_default();
        let configured = &self.plan.upstream_headers;
        let usual = [
            ("host", self.plan.authority.as_str()),
            ("x-forwarded-for", &admission.address),
            ("x-forwarded-host", host),
            ("x-forwarded-proto", scheme),
        ];
        let usual = usual.into_iter().filter(|(name, _)| values(configured, name).next().is_none());
        usual
            .map(|(name, value)| (name.into(), value.into()))
            .chain(configured.iter().cloned())
            .collect()
    }

    fn is_allowed(&self, origin: &str) -> bool {
        self.plan.allowed_origins.iter().any(|it| it == "*" || it == origin)
    }

    /// Adds the headers of CORS. Gives true for a preflight, which they answer in full.
    fn allow_origin(&self, request: &GatewayRequest, reply: &mut Headers) -> bool {
        let mut add = |name: &str, value: &str| reply.push((name.into(), value.into()));
        if !self.plan.allowed_origins.is_empty() {
            add("vary", "origin");
        }
        let first = |name| values(&request.headers, name).next();
        let Some(origin) = first("origin").filter(|it| self.is_allowed(it)) else { return false };
        add("access-control-allow-origin", origin);
        match first("access-control-request-method").filter(|_| request.method == "OPTIONS") {
            Some(method) => {
                add("access-control-allow-methods", method);
                add(
                    "access-control-allow-headers",
                    first("access-control-request-headers").unwrap_or("*"),
                );
                add("access-control-max-age", "600");
                true
            }
            None => {
                add("access-control-expose-headers", "mcp-session-id, retry-after, farebox-status");
                false
            }
        }
    }
}

fn check_protocol(
    GatewayRequest { method, headers, .. }: &GatewayRequest,
) -> Result<(), GatewayDenial> {
    let unsupported = |message| Err(GatewayDenial::new(501, "not_supported", message));
    // Java offers h2c with every request, and is content with HTTP/1.1.
    if values(headers, "upgrade").any(|it| !it.eq_ignore_ascii_case("h2c")) {
        return unsupported("A connection cannot be upgraded here.");
    }
    // TRACE would echo the upstream's credentials. The others name a second path in a header.
    if matches!(method.as_str(), "TRACE" | "TRACK" | "CONNECT" | "COPY" | "MOVE") {
        return unsupported("This method is not served.");
    }
    if values(headers, "transfer-encoding").any(|it| !it.eq_ignore_ascii_case("chunked")) {
        return unsupported("The only transfer coding here is chunked.");
    }
    Ok(())
}

/// Gives the path and the query.
pub(super) fn read_target(target: &str) -> Result<(Path, &str), GatewayDenial> {
    if target.len() > MAX_TARGET_BYTES {
        return Err(GatewayDenial::new(414, "bad_request", "A URL is at most 8 KiB here."));
    }
    if !target.bytes().all(|it| it.is_ascii_graphic() && it != b'#') {
        return Err(GatewayDenial::bad_request(
            "The URL has a character that must be percent-encoded.",
        ));
    }
    let (path, query) = split_target(target);
    let path =
        Path::parse(path).map_err(|it| GatewayDenial::bad_request(format!("The path {it}.")))?;
    let fields = query.trim_start_matches('?').split(';');
    if fields
        .flat_map(|it| form_urlencoded::parse(it.as_bytes()))
        .any(|(name, _)| names_method(&name))
    {
        return Err(GatewayDenial::bad_request(
            "The query may not name another method. Send that method itself.",
        ));
    }
    Ok((path, query))
}

/// `_method`, which PHP also reads in `.method`, and its kin. A plain `method` is an API's own.
fn names_method(name: &str) -> bool {
    let name = name.split(['[', '\0']).next().unwrap_or_default();
    match fold(name).as_str() {
        "method" | "httpmethod" => !name.starts_with(|c: char| c.is_ascii_alphabetic()),
        "xhttpmethod" | "xhttpmethodoverride" | "xmethodoverride" => true,
        _ => false,
    }
}
