//! What browsers and merchants fetch: the setup page, the approval page and our UCP profile.
//!
//! The agent holds every link, so to add a method or to approve takes the buyer's password too.

mod approval;
mod consent;
mod csrf;
mod http;
mod layout;
mod setup;
mod summary;

pub use http::{Request, Response};

use super::Checkout;
use super::problem::{Code, Problem};
use super::ucp::PROFILE_CACHE_CONTROL;
use crate::guard::WebUrl;
use crate::host::Host;
use crate::prelude::*;
use layout::{Page, Tone};

/// One request for a link.
struct Visit<'a> {
    service: &'a Checkout,
    host: &'a dyn Host,
    request: &'a Request,
    site: &'a WebUrl,
    /// The link's last segment.
    token: &'a str,
    /// The link, as it was handed out.
    url: String,
}

pub async fn handle(service: &Checkout, host: &dyn Host, request: &Request) -> Response {
    let mut response = route(service, host, request).await.unwrap_or_else(|problem| {
        problem.report(host);
        explain(&problem)
    });
    if request.method == "HEAD" {
        response.body.clear();
    }
    response
}

async fn route(
    service: &Checkout,
    host: &dyn Host,
    request: &Request,
) -> Result<Response, Problem> {
    let site = WebUrl::parse(&service.public_url).expect("it was printed from a parsed URL");
    // A proxy or a framework may or may not have taken off the folder that `publicUrl` names.
    let inside = request.path.strip_prefix(site.path.trim_end_matches('/'));
    let path = inside.filter(|rest| rest.starts_with('/')).unwrap_or(&request.path);

    let link = path.strip_prefix('/').and_then(|rest| rest.split_once('/'));
    let Some((kind @ ("setup" | "approve"), token)) = link else {
        return profile(service, host, request, path).await;
    };
    if !request.reads() && request.method != "POST" {
        return Ok(not_allowed("GET, HEAD, POST"));
    }
    if request.body.len() > http::MAX_FORM_BYTES {
        let text = format!("A form holds at most {} bytes.", http::MAX_FORM_BYTES);
        return Ok(Page::message(Tone::Bad, "That was too much to send", &text).respond(413));
    }
    // A link that ends a sentence is often copied with its punctuation.
    let token = token.trim_end_matches(['.', ',', ')', '/']);
    let url = format!("{}/{kind}/{token}", service.public_url);
    let visit = Visit { service, host, request, site: &site, token, url };
    match kind {
        "setup" => setup::answer(&visit).await,
        _ => approval::answer(&visit).await,
    }
}

async fn profile(
    service: &Checkout,
    host: &dyn Host,
    request: &Request,
    path: &str,
) -> Result<Response, Problem> {
    Ok(match service.ucp.profile(host, path).await? {
        None => not_found(),
        Some(_) if !request.reads() => not_allowed("GET, HEAD"),
        Some(profile) => Response::new(200, profile)
            .with("content-type", "application/json")
            .with("cache-control", PROFILE_CACHE_CONTROL),
    })
}

fn not_found() -> Response {
    let text = "Check that you have the whole link, or ask your agent for a new one.";
    Page::message(Tone::Plain, "There is nothing at this link", text).respond(404)
}

fn not_allowed(methods: &str) -> Response {
    Response::new(405, String::new()).with("allow", methods)
}

fn explain(problem: &Problem) -> Response {
    match problem.code {
        Code::TransactionNotFound => not_found(),
        Code::TooManyCards => {
            let text = format!("{} Ask your agent to remove one first.", problem.message);
            Page::message(Tone::Bad, "There is no room for another", &text).respond(409)
        }
        _ => unavailable(),
    }
}

fn unavailable() -> Response {
    let text = "Open the link again in a moment to see where things stand.";
    Page::message(Tone::Bad, "This could not be done just now", text).respond(503)
}
