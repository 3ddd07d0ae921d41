//! The origin at which a buyer has reached the seller, which its wallet signs in to.
//!
//! A proxy's headers are believed. A pass opens only the origin at which it was bought, so a buyer
//! who forges them fools nobody but itself.

use super::header;
use crate::chain::sign_in::NO_SITE;
use crate::common::*;
use crate::gate::Site;
use crate::options::is_loopback;

const MAX_HOST_BYTES: usize = 260;

/// `seen` is the origin as the server saw it, if the transport tells.
pub(super) fn site(headers: &Headers, seen: Option<&str>) -> Site {
    let first = |name| Some(header(headers, name)?.split(',').next()?.trim().to_ascii_lowercase());
    let (scheme, seen) = seen.and_then(|it| it.split_once("://")).unzip();
    let hosts = [first("x-forwarded-host"), first("host"), seen.map(str::to_ascii_lowercase)];
    let mut hosts = hosts.into_iter().flatten().filter(|it| is_host(it));
    let host = hosts.next().unwrap_or(NO_SITE.into());
    let inner_host = first("x-forwarded-host").and(hosts.next()).and_then(|it| {
        let name = without_port(&it);
        (name != without_port(&host) && is_site_name(name)).then(|| name.into())
    });
    let is_plain = match first("x-forwarded-proto").as_deref().or(scheme) {
        Some(scheme) => scheme == "http",
        None => is_loopback(&format!("http://{host}")),
    };
    let (scheme, usual_port) = if is_plain { ("http", ":80") } else { ("https", ":443") };
    let origin = format!("{scheme}://{}", host.strip_suffix(usual_port).unwrap_or(&host));
    Site { origin, inner_host }
}

fn without_port(host: &str) -> &str {
    host.split(':').next().unwrap_or(host)
}

/// Replicas behind one proxy differ by an address, or by a name without a dot.
fn is_site_name(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, last)| last.parse::<u8>().is_err())
}

/// A `Host` that is not one could pass for the start of a path.
pub(crate) fn is_host(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-._:[]".contains(&byte);
    (1..=MAX_HOST_BYTES).contains(&text.len()) && text.bytes().all(is_allowed)
}

#[test]
fn a_site_is_where_the_buyer_sent_its_request() {
    for (headers, seen, origin) in [
        (vec![("Host", "Shop.Test:443")], None, "https://shop.test"),
        (vec![("host", "127.0.0.1:3000")], None, "http://127.0.0.1:3000"),
        (vec![("x-forwarded-proto", "HTTPS, http")], Some("http://shop.test"), "https://shop.test"),
        (vec![("host", "app:80"), ("x-forwarded-host", "a.test, b")], None, "https://a.test"),
        (vec![("host", "a.test/b")], None, "https://pass.invalid"),
        (vec![], None, "https://pass.invalid"),
    ] {
        let headers = headers.into_iter().map(|(name, text)| (name.into(), text.into())).collect();
        assert_eq!(site(&headers, seen).origin, origin);
    }
}
