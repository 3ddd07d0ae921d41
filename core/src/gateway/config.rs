//! The gateway's own options, checked and with their defaults. The gate reads the rest.

use super::headers::check_own;
use super::path::{Path, split_target};
use super::rule::{GatewayRule, Sources};
use crate::common::*;
use crate::options::Url;
use crate::transport::is_host;

const MCP_PATH: &str = "/mcp";

options! {
    struct GatewayOptions {
        upstream: Option<Setting<Url>>,
        command: Option<Setting>,
        upstream_headers: Option<Setting<Object>>,
        prices: Option<Object>,
        free: Option<Vec<Setting<String>>>,
        host: Option<String>,
        port: Option<Whole<0, 65_535>>,
        origin: Option<Setting<String>>,
        allowed_origins: Option<Vec<Setting<String>>>,
        proxies: Option<Whole<0, 16>>,
        rate_limit: Option<Whole<0, 60_000_000>>,
        timeout_seconds: Option<Whole<1, 86_400>>,
        drain_seconds: Option<Whole<0, 86_400>>,
        shared: Option<bool>,
        roots: Option<bool>,
        max_sessions: Option<Whole<1, 100_000>>,
        max_free_sessions: Option<Whole<1, 100_000>>,
        idle_seconds: Option<Whole<1, 86_400>>,
        health_path: Option<Setting>,
        metrics_path: Option<Setting>,
        openapi_path: Option<Setting>,
    }
}

/// What the gateway answers itself.
#[apply(to_binding!)]
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum GatewayPage {
    Mcp,
    Health,
    Metrics,
    Openapi,
}

#[apply(to_binding!)]
pub struct GatewayPlan {
    pub(super) is_mcp: bool,
    pub(super) rules: Vec<GatewayRule>,
    /// Null for a command that speaks MCP over stdio.
    upstream: Option<String>,
    /// They hold its credentials.
    pub(super) upstream_headers: Headers,
    host: String,
    port: u64,
    pub(super) origin: Option<String>,
    /// Each with its path.
    pub(super) pages: Vec<(GatewayPage, String)>,
    timeout_ms: Millis,
    drain_ms: Millis,
    idle_ms: Millis,
    shared: bool,
    roots: bool,
    max_sessions: u64,
    max_free_sessions: u64,
    /// The upstream's host and port.
    #[serde(skip)]
    pub(super) authority: String,
    /// What comes before every path that is forwarded. It does not end in a slash.
    #[serde(skip)]
    pub(super) base_path: String,
    #[serde(skip)]
    pub(super) allowed_origins: Vec<String>,
    #[serde(skip)]
    pub(super) proxies: usize,
    #[serde(skip)]
    pub(super) rate_limit: u64,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

impl GatewayPlan {
    pub(super) fn read(mut options: Options) -> Result<Self, Error> {
        let mut flags = |name| options.member::<Option<_>>(name, "").map(Option::unwrap_or_default);
        let (price_flags, free_flags) = (flags("price_flags")?, flags("free_flags")?);
        let given: GatewayOptions = options.whole()?;
        let (prices, free) = (given.prices.unwrap_or_default(), given.free.unwrap_or_default());
        let rules = Sources { price_flags, free_flags, prices, free }.read()?;
        let is_mcp = rules.iter().all(|it| it.pattern().is_none());
        check_upstream(given.upstream.is_some(), given.command.as_ref(), is_mcp)?;
        let place = given.upstream.as_ref().map(|it| read_place(it, is_mcp)).transpose()?;
        if let (None, Some(headers)) = (&place, &given.upstream_headers) {
            return Err(
                headers.error("is for an upstream at a URL. A command gets your environment")
            );
        }
        // A session of a command is a process.
        let sessions = if place.is_some() { 1024 } else { 16 };
        let (authority, base_path) = place.unwrap_or_default();
        let allowed = given.allowed_origins.unwrap_or_default();
        let any_or_one =
            |it: &Setting<String>| if it.value == "*" { Ok("*".into()) } else { read_origin(it) };
        let warnings = rules.iter().filter_map(GatewayRule::warning).collect();
        let mut plan = Self {
            upstream: given.upstream.map(|it| it.value.0),
            upstream_headers: given
                .upstream_headers
                .map(check_own)
                .transpose()?
                .unwrap_or_default(),
            host: given.host.filter(|it| !it.is_empty()).unwrap_or_else(|| "127.0.0.1".into()),
            port: given.port.map_or(8402, |it| it.0),
            origin: given.origin.as_ref().map(read_origin).transpose()?,
            allowed_origins: allowed.iter().map(any_or_one).collect::<Result<_, _>>()?,
            pages: Vec::from_iter(is_mcp.then(|| (GatewayPage::Mcp, MCP_PATH.into()))),
            timeout_ms: given.timeout_seconds.map_or(300, |it| it.0) * 1000,
            drain_ms: given.drain_seconds.map_or(20, |it| it.0) * 1000,
            idle_ms: given.idle_seconds.map_or(300, |it| it.0) * 1000,
            shared: given.shared.unwrap_or(false),
            roots: given.roots.unwrap_or(false),
            max_sessions: given.max_sessions.map_or(sessions, |it| it.0),
            max_free_sessions: given.max_free_sessions.map_or(sessions / 2, |it| it.0),
            proxies: given.proxies.map_or(0, |it| it.0 as usize),
            rate_limit: given.rate_limit.map_or(1200, |it| it.0),
            warnings,
            is_mcp,
            rules,
            authority,
            base_path,
        };
        for (page, option, given, usual) in [
            (GatewayPage::Health, "healthPath", given.health_path, "/_farebox/health"),
            (GatewayPage::Metrics, "metricsPath", given.metrics_path, "/_farebox/metrics"),
            (GatewayPage::Openapi, "openapiPath", given.openapi_path, "/openapi.json"),
        ] {
            let setting =
                given.unwrap_or_else(|| Setting { name: option.into(), value: usual.into() });
            plan.add_page(page, &setting)?;
        }
        Ok(plan)
    }

    fn add_page(&mut self, page: GatewayPage, setting: &Setting) -> Result<(), Error> {
        if setting.value == false {
            return Ok(());
        }
        let path = setting.text().ok().and_then(|it| Path::parse(&it).ok());
        let path =
            path.ok_or_else(|| setting.error("must be a path such as \"/status\", or false"))?;
        let text = path.spelling();
        if self.pages.iter().any(|(_, taken)| *taken == text) {
            return Err(
                setting.error(format!("is {text}, which the gateway uses already. Choose another"))
            );
        }
        let fix = format!("Set `{}` in --config to another path, or to false.", setting.name);
        for rule in &self.rules {
            match rule.pattern().filter(|it| it.takes("GET") && it.matches(&path)) {
                Some(pattern) if pattern.is_literal() => {
                    let label = &rule.label;
                    return Err(Error::config(format!(
                        "{label} names a path that the gateway answers itself. {fix}"
                    )));
                }
                // No upstream has a path with our name in it.
                Some(_) if !rule.is_free && !text.starts_with("/_farebox/") => {
                    self.warnings.push(format!(
                        "{} covers {text}, which the gateway answers itself. {fix}",
                        rule.label
                    ))
                }
                _ => {}
            }
        }
        self.pages.push((page, text));
        Ok(())
    }
}

fn check_upstream(has_url: bool, command: Option<&Setting>, is_mcp: bool) -> Result<(), Error> {
    let is_words = |it: &Vec<Value>| !it.is_empty() && it.iter().all(Value::is_string);
    match command {
        Some(it) if !it.value.as_array().is_some_and(is_words) => Err(it.error(
            "must be a list of a program and its arguments, as in [\"python\", \"server.py\"]",
        )),
        Some(_) if !has_url && !is_mcp => Err(Error::config(
            "The rules are for an HTTP API, so give its URL too, as in: farebox serve \
             http://127.0.0.1:8000 … -- python -m http.server 8000",
        )),
        None if !has_url => Err(Error::config(
            "Name the upstream: its URL, or -- and the command that starts an MCP server.",
        )),
        _ => Ok(()),
    }
}

/// Gives the authority and the base path. Messages leave the URL out, since it may hold a key.
fn read_place(url: &Setting<Url>, is_mcp: bool) -> Result<(String, String), Error> {
    let text = url.value.0.as_str();
    let rest = text.split_once("://").map_or(text, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    if authority.contains('@') {
        return Err(url.error(
            "has a password. Put it in FAREBOX_UPSTREAM_HEADERS, as \"Authorization: Basic …\"",
        ));
    }
    if !is_mcp && rest.contains(['?', '#']) {
        return Err(url.error("has a query. Give only what comes before each route's path"));
    }
    let path = Path::parse(split_target(text).0);
    let path = path.map_err(|problem| url.error(format!("has a path that {problem}")))?;
    Ok((authority.to_ascii_lowercase(), path.spelling().trim_end_matches('/').into()))
}

/// As a browser writes it.
fn read_origin(given: &Setting<String>) -> Result<String, Error> {
    let origin = given.value.trim_end_matches('/').to_ascii_lowercase();
    let usual_port = match origin.split_once("://") {
        Some(("http", host)) if is_host(host) => ":80",
        Some(("https", host)) if is_host(host) => ":443",
        _ => {
            return Err(
                given.error("must be a scheme and a host alone, as in \"https://example.com\"")
            );
        }
    };
    Ok(origin.strip_suffix(usual_port).unwrap_or(&origin).into())
}
