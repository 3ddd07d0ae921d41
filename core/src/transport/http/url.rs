//! A request's URL. The buyer writes both halves, and a price may depend on where the path begins.

use crate::prelude::*;
use crate::transport::site::is_host;

pub(super) fn origin(seen: &str) -> &str {
    match after_scheme(seen) {
        Some(host) if is_host(host) => seen,
        _ => "http://localhost",
    }
}

/// The path and query. A target may be a whole URL, which routers read by its path.
pub(super) fn path(target: &str) -> String {
    let after_host =
        after_scheme(target).map(|rest| rest.trim_start_matches(|c| c != '/' && c != '?'));
    let path = after_host.unwrap_or(target);
    format!("/{}", path.strip_prefix('/').unwrap_or(path))
}

/// The path and query to which a `Location` leads from the path `base`, if it stays on this server.
/// The scheme is not compared, since a server behind a proxy often mistakes its own.
pub(super) fn resolve(location: &str, origins: [&str; 2], base: &str) -> Option<String> {
    let location = location.split('#').next()?;
    if let Some(rest) = after_scheme(location).or(location.strip_prefix("//")) {
        let (host, path) = rest.split_at(rest.find('/')?);
        let is_ours = |origin| after_scheme(origin).is_some_and(|it| it.eq_ignore_ascii_case(host));
        return origins.into_iter().any(is_ours).then(|| path.into());
    }
    if location.starts_with('/') {
        return Some(location.into());
    }
    let (folder, _) = base.split('?').next()?.rsplit_once('/')?;
    Some(match location.strip_prefix("../") {
        Some(rest) => [folder.rsplit_once('/')?.0, "/", rest].concat(),
        None => [folder, "/", location.strip_prefix("./").unwrap_or(location)].concat(),
    })
}

fn after_scheme(url: &str) -> Option<&str> {
    let (scheme, rest) = url.split_once("://")?;
    (!scheme.is_empty() && scheme.bytes().all(|byte| byte.is_ascii_alphabetic())).then_some(rest)
}
