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

pub use http::{PageRequest, PageResponse};

use super::CheckoutContext;
use super::error::{CheckoutError, ErrorCode, Result};
use super::ucp::PROFILE_CACHE_CONTROL;
use crate::guard::WebUrl;
use crate::prelude::*;
use layout::{Page, Tone};

/// One request for a link.
struct LinkRequest<'a> {
    context: CheckoutContext<'a>,
    request: &'a PageRequest,
    site: &'a WebUrl,
    /// The link's last segment.
    token: &'a str,
    /// The link, as it was handed out.
    url: String,
}

pub async fn handle(context: CheckoutContext<'_>, request: &PageRequest) -> PageResponse {
    let mut response = route(context, request).await.unwrap_or_else(|error| {
        error.report(context.host);
        explain(&error)
    });
    if request.method == "HEAD" {
        response.body.clear();
    }
    response
}

async fn route(context: CheckoutContext<'_>, request: &PageRequest) -> Result<PageResponse> {
    let CheckoutContext { service, host } = context;
    let site = WebUrl::parse(&service.public_url).expect("it was printed from a parsed URL");
    // A proxy or a framework may or may not have taken off the folder that `publicUrl` names.
    let inside = request.path.strip_prefix(site.path.trim_end_matches('/'));
    let path = inside.filter(|rest| rest.starts_with('/')).unwrap_or(&request.path);

    let link = path.strip_prefix('/').and_then(|rest| rest.split_once('/'));
    let Some((kind @ ("setup" | "approve"), token)) = link else {
        return Ok(match service.ucp.profile(host, path).await? {
            None => not_found(),
            Some(_) if !request.reads() => not_allowed("GET, HEAD"),
            Some(profile) => PageResponse::new(200, profile)
                .with("content-type", "application/json")
                .with("cache-control", PROFILE_CACHE_CONTROL),
        });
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
    let visit = LinkRequest { context, request, site: &site, token, url };
    match kind {
        "setup" => setup::answer(&visit).await,
        _ => approval::answer(&visit).await,
    }
}

fn not_found() -> PageResponse {
    let text = "Check that you have the whole link, or ask your agent for a new one.";
    Page::message(Tone::Plain, "There is nothing at this link", text).respond(404)
}

fn not_allowed(methods: &str) -> PageResponse {
    PageResponse::new(405, String::new()).with("allow", methods)
}

fn explain(error: &CheckoutError) -> PageResponse {
    match error.code {
        ErrorCode::TransactionNotFound => not_found(),
        ErrorCode::TooManyCards => {
            let text = format!("{} Ask your agent to remove one first.", error.message);
            Page::message(Tone::Bad, "There is no room for another", &text).respond(409)
        }
        _ => {
            let text = "Open the link again in a moment to see where things stand.";
            Page::message(Tone::Bad, "This could not be done just now", text).respond(503)
        }
    }
}
