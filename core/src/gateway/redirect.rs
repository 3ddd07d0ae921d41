//! Reads a URL that the upstream wrote, as a buyer of the gateway would have to spell it.

use super::Gateway;
use super::path::{Path, split_target};
use crate::common::*;
use crate::options::is_loopback;

pub enum Place {
    /// Another server, such as one that holds a file to download.
    Elsewhere,
    /// A target at the gateway, and a fragment.
    Here(String, String),
    /// On the upstream, where the gateway does not reach.
    Hidden,
}

impl Gateway {
    /// `from` is the target that was asked for, at `origin`.
    pub(super) fn place_of(&self, location: &str, origin: &str, from: &str) -> Place {
        // A header's bytes come as Latin-1.
        let escape = |c: char| {
            if c.is_ascii_graphic() { c.to_string() } else { format!("%{:02X}", c as u32 & 0xff) }
        };
        let location: String = location.trim().chars().map(escape).collect();
        let (location, fragment) = location.split_at(location.find('#').unwrap_or(location.len()));
        let base = self.plan.base_path.as_str();
        let is_scheme =
            |it: &str| it.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
        let scheme = location.split_once(':').filter(|(scheme, _)| is_scheme(scheme));
        let mut is_public = false;
        let target = match scheme.map_or(location, |(_, rest)| rest).strip_prefix("//") {
            Some(rest) => {
                let (authority, target) =
                    rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
                let authority =
                    authority.rsplit('@').next().unwrap_or_default().to_ascii_lowercase();
                is_public = origin
                    .split_once("://")
                    .is_some_and(|(_, it)| it.eq_ignore_ascii_case(&authority));
                if !is_public && !self.is_upstream(&authority) {
                    return Place::Elsewhere;
                }
                format!("/{target}")
            }
            None if scheme.is_some() => return Place::Elsewhere,
            None if location.starts_with('/') => location.into(),
            None => {
                let (path, _) = split_target(from);
                let is_same_path = location.is_empty() || location.starts_with('?');
                let kept = if is_same_path { path } else { path.trim_end_matches(|c| c != '/') };
                [base, kept, location].concat()
            }
        };
        let (path, query) = split_target(&target);
        let Ok(path) = Path::parse(path).map(|it| it.spelling()) else { return Place::Hidden };
        let within = path.strip_prefix(base).filter(|it| it.is_empty() || it.starts_with('/'));
        match within.or(is_public.then_some(path.as_str())) {
            Some(path) => {
                Place::Here(format!("/{}{query}", path.trim_start_matches('/')), fragment.into())
            }
            None => Place::Hidden,
        }
    }

    /// A server often leaves out its port, or calls itself by another of this machine's names.
    fn is_upstream(&self, authority: &str) -> bool {
        let (host, port) = host_and_port(authority);
        let named = super::headers::values(&self.plan.upstream_headers, "host");
        named.chain([self.plan.authority.as_str()]).map(host_and_port).any(
            |(own_host, own_port)| {
                let are_local =
                    [host, own_host].iter().all(|it| is_loopback(&format!("http://{it}")));
                (host.eq_ignore_ascii_case(own_host) || are_local)
                    && (port.is_none() || port == own_port)
            },
        )
    }
}

fn host_and_port(authority: &str) -> (&str, Option<&str>) {
    match authority.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')) {
        Some((host, "80" | "443")) => (host, None),
        Some((host, port)) => (host, Some(port)),
        None => (authority, None),
    }
}
