//! Where a request went.

use super::errors::quoted;
use crate::prelude::*;

/// All is absent if the client does not say, as over stdio.
#[derive(Default)]
pub(super) struct Seller {
    /// For `policy.hosts`.
    pub host: Option<String>,
    /// For people: without the credentials and query, which may be secret.
    pub label: Option<String>,
    /// For fingerprints: one spelling, since clients differ in a host's case, its port and an empty path.
    pub identity: Option<String>,
}

impl Seller {
    /// Reads a URL, or a name that stands for the host.
    pub fn read(seller: Option<&str>) -> Self {
        let Some(seller) = seller.map(str::trim) else { return Self::default() };
        let identity = Some(seller.into());
        let Some((scheme, rest)) = seller.split_once("://") else {
            return Self {
                host: Some(seller.to_lowercase()),
                label: Some(quoted(seller)),
                identity,
            };
        };
        let rest = rest.split('#').next().unwrap_or_default();
        let (authority, target) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let Some(host) = host_in(scheme, authority) else {
            return Self { identity, ..Self::default() };
        };
        let path: String = target.chars().take_while(|c| *c != '?').take(200).collect();
        let target = target.strip_prefix('/').unwrap_or(target);
        Self {
            label: Some(format!("{scheme}://{host}{path}")),
            identity: Some(format!("{}://{host}/{target}", scheme.to_ascii_lowercase())),
            host: Some(host),
        }
    }
}

/// The host and port in one spelling, without the scheme's usual port. Only the origin is parsed,
/// since clients leave characters in paths that a strict parser refuses.
fn host_in(scheme: &str, authority: &str) -> Option<String> {
    let origin = format!("{scheme}://{authority}").to_ascii_lowercase();
    let origin = fluent_uri::Uri::parse(origin.as_str()).ok()?;
    let authority = origin.authority()?;
    let name = Some(authority.host().trim_end_matches('.')).filter(|name| !name.is_empty())?;
    Some(match (origin.scheme().as_str(), authority.port_to_u16().ok()?) {
        (_, None) | ("https", Some(443)) | ("http", Some(80)) => name.into(),
        (_, Some(port)) => format!("{name}:{port}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seller_has_one_identity_and_a_label_without_secrets() {
        for (given, label, identity) in [
            (
                "HTTPS://u:p@Shop.test:443?key=/a#b",
                Some("HTTPS://shop.test"),
                "https://shop.test/?key=/a",
            ),
            (
                " http://shop.test:81/a b?c ",
                Some("http://shop.test:81/a b"),
                "http://shop.test:81/a b?c",
            ),
            ("My Server", Some("My Server"), "My Server"),
            ("https://a b/", None, "https://a b/"),
        ] {
            let seller = Seller::read(Some(given));
            assert_eq!(seller.label.as_deref(), label);
            assert_eq!(seller.identity.as_deref(), Some(identity));
        }
    }
}
