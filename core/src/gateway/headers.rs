//! Which headers cross the gateway.

use crate::common::*;
use crate::wire::{
    HEADER_REQUIRED, HEADER_RESPONSE, HEADER_RESPONSE_V1, HEADER_SIGNATURE, HEADER_SIGNATURE_V1,
    SIGN_IN,
};

/// They describe one connection, or how a body is framed on it.
const OF_ONE_HOP: [&str; 8] = [
    "connection",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "http2-settings",
    "expect",
];

const OF_PAYMENTS: [&str; 8] = [
    HEADER_SIGNATURE,
    HEADER_SIGNATURE_V1,
    SIGN_IN,
    HEADER_REQUIRED,
    HEADER_RESPONSE,
    HEADER_RESPONSE_V1,
    "payment-receipt",
    "settlement-overrides",
];

/// By these a server would take another method, path, host or client than was judged.
const OVERRIDES: [&str; 15] = [
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-rewrite-url",
    "x-matched-path",
    "x-script-name",
    "script-name",
    "path-info",
    "unencoded-url",
    "iis-wasurlrewritten",
    "x-host",
    "x-real-ip",
    "x-client-ip",
    "true-client-ip",
    "client-ip",
];
const OVERRIDE_PREFIXES: [&str; 8] = [
    "forwarded",
    "x-forwarded",
    "x-original-",
    "x-envoy-",
    "x-middleware-",
    "x-invoke-",
    "x-now-",
    "x-override-",
];

/// Schemes of `Authorization` and `WWW-Authenticate` that carry a payment or ask for one.
const PAYMENT_SCHEMES: [&str; 3] = ["payment", "l402", "lsat"];

pub fn values<'a>(headers: &'a Headers, name: &'a str) -> impl Iterator<Item = &'a str> {
    headers.iter().filter(move |(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, it)| it.trim())
}

pub fn has_payment(headers: &Headers) -> bool {
    [HEADER_SIGNATURE, HEADER_SIGNATURE_V1, SIGN_IN]
        .iter()
        .any(|it| values(headers, it).next().is_some())
}

/// CGI and its heirs give `Farebox_Payer` and `Farebox.Payer` the name of `Farebox-Payer`.
fn plain(name: &str) -> String {
    name.chars()
        .map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' })
        .collect()
}

fn is_ours(name: &str) -> bool {
    OF_ONE_HOP.contains(&name)
        || OF_PAYMENTS.contains(&name)
        || name.starts_with("farebox-")
        || name.starts_with("proxy-")
}

/// Those that are for the other end, each with its plain name first.
fn end_to_end(headers: &Headers) -> impl Iterator<Item = (String, &(String, String))> {
    let named = values(headers, "connection").flat_map(|it| it.split(','));
    let named: BTreeSet<_> = named.map(|it| plain(it.trim())).collect();
    let is_payment = |name: &str, value: &str| {
        let scheme = value.split_whitespace().next().unwrap_or_default().to_ascii_lowercase();
        matches!(name, "authorization" | "www-authenticate")
            && PAYMENT_SCHEMES.contains(&scheme.as_str())
    };
    headers.iter().map(|pair| (plain(&pair.0), pair)).filter(move |(name, (_, value))| {
        !is_ours(name) && !named.contains(name) && !is_payment(name, value)
    })
}

/// The buyer's headers, less any that could pass for ours or for those in `own`. The binding frames
/// the body.
pub fn for_upstream(headers: &Headers, own: Headers) -> Headers {
    let replaced: BTreeSet<_> = own.iter().map(|(name, _)| plain(name)).collect();
    let passes = |name: &str| {
        !replaced.contains(name)
            // CGI makes `Proxy` the variable HTTP_PROXY.
            && !matches!(name, "content-length" | "proxy")
            && !OVERRIDES.contains(&name)
            && !OVERRIDE_PREFIXES.iter().any(|it| name.starts_with(it))
    };
    let kept = end_to_end(headers).filter(|(name, _)| passes(name));
    own.into_iter().chain(kept.map(|(_, pair)| pair.clone())).collect()
}

/// With their names in lower case. `Alt-Svc` names the upstream's own ports.
pub fn for_buyer(headers: &Headers) -> Headers {
    let kept = end_to_end(headers).filter(|(name, _)| name != "alt-svc");
    kept.map(|(_, (name, value))| (name.to_ascii_lowercase(), value.clone())).collect()
}

/// Reads the headers that the operator adds. A message never holds a value, or a name that may be one.
pub fn check_own(given: Setting<Object>) -> Result<Headers, Error> {
    let check = |(name, value): (&String, &Value)| {
        let name = name.trim().to_ascii_lowercase();
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        {
            return Err(given.error(
                "has a name that is not a header's. One is like \"Authorization: Bearer …\"",
            ));
        }
        // The upstream may ask for a secret, by which it knows the gateway.
        if (is_ours(&plain(&name)) && name != "farebox-secret") || name == "content-length" {
            return Err(
                given.error(format!("sets {name}, which the gateway decides itself. Leave it out"))
            );
        }
        let is_text =
            |it: &&str| !it.is_empty() && it.bytes().all(|it| (b' '..=b'~').contains(&it));
        match value.as_str().map(str::trim).filter(is_text) {
            Some(value) => Ok((name, value.to_owned())),
            None => Err(given.error(format!("must give {name} one line of ASCII text"))),
        }
    };
    given.value.iter().map(check).collect()
}
