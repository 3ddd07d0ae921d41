//! Keeps requests to URLs that a stranger chose away from the operator's own network.
//!
//! The core judges what a URL shows. A name may resolve to anything, so the request is also marked
//! `public_only`, and the host asks [`is_public`] about the address that it connects to.

use crate::common::*;
use core::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use fluent_uri::Uri;

/// From IANA's special-purpose registry, with multicast and Azure's host agent.
const PRIVATE_V4: [([u8; 4], u32); 15] = [
    ([0, 0, 0, 0], 8),
    ([10, 0, 0, 0], 8),
    ([100, 64, 0, 0], 10),
    ([127, 0, 0, 0], 8),
    ([168, 63, 129, 16], 32),
    ([169, 254, 0, 0], 16),
    ([172, 16, 0, 0], 12),
    ([192, 0, 0, 0], 24),
    ([192, 0, 2, 0], 24),
    ([192, 88, 99, 0], 24),
    ([192, 168, 0, 0], 16),
    ([198, 18, 0, 0], 15),
    ([198, 51, 100, 0], 24),
    ([203, 0, 113, 0], 24),
    ([224, 0, 0, 0], 3),
];

/// Whether an address belongs to the public internet.
pub fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let differs =
        |(network, bits)| (address.to_bits() ^ u32::from_be_bytes(network)) >> (32 - bits) != 0;
    PRIVATE_V4.into_iter().all(differs)
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let carried =
        |high: u16, low: u16| is_public_v4((u32::from(high) << 16 | u32::from(low)).into());
    match address.segments() {
        // Mapped, NAT64 and 6to4 addresses lead to the IPv4 address inside them.
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => carried(high, low),
        // Protocol assignments such as Teredo, and documentation.
        [0x2001, ..0x200 | 0xdb8, ..] | [0x3fff, ..0x1000, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

/// An HTTP or HTTPS URL that every client reads in the same way.
#[derive(Debug, Clone, PartialEq)]
pub struct WebUrl {
    pub is_https: bool,
    /// In lower case. An IPv6 address keeps its brackets.
    pub host: String,
    /// `None` for the scheme's own.
    pub port: Option<u16>,
    pub path: String,
    pub query: Option<String>,
}

impl WebUrl {
    /// Refuses credentials, and hosts such as `0x7f.1` that only some clients take for addresses.
    pub fn parse(text: &str) -> Option<Self> {
        let url = Uri::parse(text).ok()?.normalize();
        let is_https = match url.scheme().as_str() {
            "https" => true,
            "http" => false,
            _ => return None,
        };
        let authority = url.authority().filter(|authority| !authority.has_userinfo())?;
        let own_port = if is_https { 443 } else { 80 };
        // `fetch` escapes an apostrophe and httpx does not, which would break a signature.
        let query = url.query().map(|query| query.as_str().replace('\'', "%27"));
        let url = Self {
            is_https,
            host: authority.host().to_ascii_lowercase(),
            port: authority.port_to_u16().ok()?.filter(|port| *port != own_port),
            path: if url.path().is_empty() { "/" } else { url.path().as_str() }.into(),
            query: query.filter(|query| !query.is_empty()),
        };
        (url.address().is_some() || is_domain(&url.host)).then_some(url)
    }

    /// Where a link leads. Only its origin is read, since browsers accept more in the rest than a
    /// URI may hold.
    pub fn site_of(link: &str) -> Option<Self> {
        let (scheme, rest) = link.split_once("://").filter(|_| !link.contains(char::is_control))?;
        Self::parse(&format!("{scheme}://{}", rest.split(['/', '?', '#']).next()?))
    }

    pub fn authority(&self) -> String {
        self.port.map_or_else(|| self.host.clone(), |port| format!("{}:{port}", self.host))
    }

    pub fn origin(&self) -> String {
        format!("{}://{}", if self.is_https { "https" } else { "http" }, self.authority())
    }

    pub fn is_loopback(&self) -> bool {
        let last_label = self.host.trim_end_matches('.').rsplit('.').next();
        self.address().map_or(last_label == Some("localhost"), |address| address.is_loopback())
    }

    fn address(&self) -> Option<IpAddr> {
        self.host.trim_matches(['[', ']']).parse().ok()
    }

    fn is_plainly_private(&self) -> bool {
        self.is_loopback() || self.address().is_some_and(|address| !is_public(address))
    }
}

impl core::fmt::Display for WebUrl {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "{}{}", self.origin(), self.path)?;
        self.query.iter().try_for_each(|query| write!(f, "?{query}"))
    }
}

fn is_domain(host: &str) -> bool {
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    let name = host.strip_suffix('.').unwrap_or(host);
    let last = name.rsplit('.').next().unwrap_or_default();
    let is_number = last.starts_with("0x") || last.bytes().all(|byte| byte.is_ascii_digit());
    name.len() <= 253 && name.split('.').all(is_label) && !is_number
}

forms! {
    /// `true`, or the origins on private addresses that may be called.
    pub type PrivateAddresses = bool | Vec<String>;
}

/// The operator's `allowPrivateAddresses`.
#[derive(Debug, Clone, Default)]
pub enum Guard {
    #[default]
    PublicOnly,
    /// These origins may be private.
    Except(Vec<String>),
    Off,
}

impl Guard {
    pub fn new(given: Option<PrivateAddresses>) -> Result<Self, Error> {
        let Some(setting) = given else { return Ok(Self::PublicOnly) };
        if let Ok(allowed) = setting.flag() {
            return Ok(if allowed { Self::Off } else { Self::PublicOnly });
        }
        let origin = |text: String| Some(WebUrl::parse(&text)?.origin());
        let origins = setting.list().ok().and_then(|items| {
            items.iter().map(|item| origin(item.text().ok()?)).collect::<Option<_>>()
        });
        origins.map(Self::Except).ok_or_else(|| {
            setting.error("must be true, false or a list of origins such as http://localhost:8080")
        })
    }

    pub fn allows_private(&self, url: &WebUrl) -> bool {
        match self {
            Self::PublicOnly => false,
            Self::Except(origins) => origins.contains(&url.origin()),
            Self::Off => true,
        }
    }

    /// What to tell an operator who gave `own_http`, a client that the binding cannot guard.
    pub fn warning(&self, own_http: bool) -> Option<String> {
        let text = "Requests go through your own HTTP client, so Farebox cannot see where a name \
            leads. That client must refuse private addresses itself.";
        (own_http && !matches!(self, Self::Off)).then(|| text.into())
    }

    /// Fails with [`FailureKind::Blocked`], having sent nothing, if the request may not be made.
    pub async fn http(
        &self,
        host: &dyn Host,
        request: HttpRequest,
    ) -> Result<HttpResponse, Failure> {
        let url = WebUrl::parse(&request.url).ok_or(FailureKind::Blocked)?;
        let public_only = !self.allows_private(&url);
        if public_only && url.is_plainly_private() {
            return Err(FailureKind::Blocked.into());
        }
        host.http(HttpRequest { url: url.to_string(), public_only, ..request }).await
    }
}
