//! Who sent a request, and to which origin, believing only the proxies that the operator names.

use super::headers::values;
use crate::common::*;
use crate::transport::is_host;
use core::net::{IpAddr, SocketAddr};

/// Each proxy appends the address that it saw, so only the last `proxies` entries are not the
/// client's own words.
pub fn address(socket: &str, headers: &Headers, proxies: usize) -> Option<IpAddr> {
    let forwarded: Vec<&str> = list(headers, "x-forwarded-for").collect();
    let entry = forwarded.len().checked_sub(proxies).and_then(|at| forwarded.get(at));
    entry.and_then(|it| read(it)).or_else(|| read(socket))
}

fn read(text: &str) -> Option<IpAddr> {
    let with_port = || text.parse::<SocketAddr>().ok().map(|it| it.ip());
    let bare = text.trim_matches(['[', ']']).split('%').next()?;
    bare.parse::<IpAddr>().ok().or_else(with_port).map(|it| it.to_canonical())
}

/// What a rate is counted by. One subscriber has a whole /64 of IPv6.
pub fn network(address: Option<IpAddr>) -> String {
    match address {
        Some(IpAddr::V6(address)) => format!("{:x}/64", address.to_bits() >> 64),
        address => address.map(|it| it.to_string()).unwrap_or_default(),
    }
}

pub fn origin(headers: &Headers, proxies: usize) -> String {
    let forwarded = |name| list(headers, name).last().filter(|_| proxies > 0);
    let hosts = [forwarded("x-forwarded-host"), values(headers, "host").next()];
    let host = hosts.into_iter().flatten().find(|it| is_host(it)).unwrap_or("localhost");
    let is_secure = list(headers, "x-forwarded-proto").any(|it| it.eq_ignore_ascii_case("https"));
    format!("{}://{host}", if is_secure && proxies > 0 { "https" } else { "http" })
}

fn list<'a>(headers: &'a Headers, name: &'a str) -> impl Iterator<Item = &'a str> {
    values(headers, name).flat_map(|it| it.split(',')).map(str::trim)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_named_proxy_wrote_is_believed() {
        let headers = ["1.1.1.1, 2.2.2.2:80", "[2001:db8::1:2]:443"]
            .map(|it| ("X-Forwarded-For".to_string(), it.to_string()))
            .to_vec();
        let seen = |proxies| network(address("::ffff:10.0.0.1", &headers, proxies));
        assert_eq!(
            [0, 1, 2, 4].map(seen),
            ["10.0.0.1", "20010db800000000/64", "2.2.2.2", "10.0.0.1"]
        );
    }
}
