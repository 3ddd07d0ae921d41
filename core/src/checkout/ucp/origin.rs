//! Which merchant is meant, and which of its URLs may be used.

use crate::guard::{Guard, WebUrl};
use crate::prelude::*;

/// A merchant's scheme, host and port, in one spelling.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, Display)]
pub struct MerchantOrigin(String);

impl MerchantOrigin {
    /// Reads a bare domain or an origin. An error completes a sentence about the argument.
    pub fn parse(text: &str, guard: &Guard) -> Result<Self, &'static str> {
        let text = text.trim();
        if !text.is_ascii() {
            return Err("must be in ASCII: give an international domain in its xn-- form");
        }
        let scheme = if text.contains("://") { "" } else { "https://" };
        let mut url = WebUrl::parse(&format!("{scheme}{text}"))
            .ok_or("must be a domain such as shop.example, or an HTTPS origin")?;
        if url.path != "/" || url.query.is_some() {
            return Err("must have no path or query, as in https://shop.example");
        }
        url.host = url.host.trim_end_matches('.').into();
        if is_secure(&url, guard) { Ok(Self(url.origin())) } else { Err("must use HTTPS") }
    }
}

/// Plain HTTP is for a merchant on this machine that the operator has allowed.
fn is_secure(url: &WebUrl, guard: &Guard) -> bool {
    url.is_https || (url.is_loopback() && guard.allows_private(url))
}

/// A URL from a merchant's profile, if we may call it.
pub(super) fn secure_url(text: &str, guard: &Guard) -> Option<WebUrl> {
    WebUrl::parse(text).filter(|url| is_secure(url, guard))
}

/// Whether a person may be sent there.
pub(super) fn is_safe_link(text: &str, guard: &Guard) -> bool {
    !text.contains(char::is_whitespace)
        && WebUrl::site_of(text).is_some_and(|site| is_secure(&site, guard))
}
