//! Ties a form to the browser that it was shown in, so that no other site can send it.

use super::LinkRequest;
use crate::checkout::records::SecretHash;
use crate::common::*;
use maud::{Markup, html};

const FIELD: &str = "csrf";

pub(super) const NOT_GENUINE: &str = "Nothing was done, because that form did not come from this \
    page. Allow cookies for this site, and try again.";

pub(super) struct CsrfToken {
    /// For the form.
    token: String,
    /// For `Set-Cookie`.
    pub cookie: String,
}

impl CsrfToken {
    /// A form that posts `fields` back to the link.
    pub fn form(&self, visit: &LinkRequest, fields: Markup) -> Markup {
        html! {
            form method="post" action=(visit.url) {
                input type="hidden" name=(FIELD) value=(self.token);
                (fields)
            }
        }
    }
}

/// Keeps the browser's secret if it has one, so that the forms in its other tabs stay good.
pub(super) fn issue(visit: &LinkRequest) -> CsrfToken {
    let secret =
        secret(visit).map_or_else(|| hex::encode(visit.context.host.random()), str::to_owned);
    let secure = if visit.site.is_https { "; Secure" } else { "" };
    CsrfToken {
        token: token(visit, &secret),
        cookie: format!("{}={secret}; Path=/; HttpOnly; SameSite=Lax{secure}", cookie_name(visit)),
    }
}

pub(super) fn is_genuine(visit: &LinkRequest) -> bool {
    let request = visit.request;
    let is_from_here = match request.values_of("sec-fetch-site").next() {
        Some(site) => site == "same-origin",
        None => {
            request.values_of("origin").next().is_none_or(|origin| origin == visit.site.origin())
        }
    };
    let sent = SecretHash::of(&request.field(FIELD));
    is_from_here
        && secret(visit).is_some_and(|secret| SecretHash::of(&token(visit, secret)) == sent)
}

/// The prefix stops a sibling domain from setting the cookie. Browsers allow it only on HTTPS.
fn cookie_name(visit: &LinkRequest) -> &'static str {
    if visit.site.is_https { "__Host-farebox_csrf" } else { "farebox_csrf" }
}

fn secret<'a>(visit: &LinkRequest<'a>) -> Option<&'a str> {
    let is_ours = |text: &&str| text.len() == 64 && text.bytes().all(|c| c.is_ascii_hexdigit());
    visit.request.cookie(cookie_name(visit)).filter(is_ours)
}

fn token(visit: &LinkRequest, secret: &str) -> String {
    hex::encode(hash_parts(&[b"csrf".as_slice(), secret.as_bytes(), visit.token.as_bytes()]))
}
