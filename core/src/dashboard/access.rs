//! Who may read the dashboard.
//!
//! The printed link's token is exchanged for a cookie, so that it leaves the address bar. A browser
//! sends a cookie to every port of a host, so this one is confined to a path that no other server
//! on the machine can guess. The path alone, which the address bar does show, opens nothing.

use super::layout::Page;
use super::{DashboardRequest, DashboardResponse, Query};
use crate::common::*;
use maud::html;
use subtle::ConstantTimeEq;

const COOKIE: &str = "farebox_dashboard";
const LOOPBACK_NAMES: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

pub struct Access {
    token: String,
    folder: String,
    session: String,
}

pub enum Admission<'a> {
    /// With the path below the secret one.
    Let(&'a str, Query<'a>),
    Answered(DashboardResponse),
}

impl Access {
    pub fn new(host: &dyn Host) -> Self {
        Self { token: random_id(host), folder: random_id(host), session: random_id(host) }
    }

    pub fn link(&self, port: u16) -> String {
        format!("http://127.0.0.1:{port}/?token={}", self.token)
    }

    pub fn admit<'a>(&self, request: &'a DashboardRequest) -> Admission<'a> {
        let refuse = |status, title| {
            let advice = html! {
                "Open the link that " code { "farebox dashboard" } " printed. It makes a new one each time it starts."
            };
            Page::message(status, title, advice).respond(None)
        };
        let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
        let (folder, view) = path.trim_start_matches('/').split_once('/').unwrap_or_default();
        let mut cookies = request.cookie.iter().flat_map(|it| it.split(';'));
        let is_session = |cookie: &str| is_same(cookie.trim(), &self.cookie());

        Admission::Answered(if !request.host.as_deref().is_some_and(is_loopback) {
            refuse(403, "The dashboard has another address")
        } else if request.method != "GET" {
            refuse(405, "The dashboard only reads").with("allow", "GET")
        } else if Query(query).get("token").is_some_and(|it| is_same(&it, &self.token)) {
            let home = format!("/{}/", self.folder);
            let cookie = format!("{}; Path={home}; HttpOnly; SameSite=Lax", self.cookie());
            DashboardResponse::new(303, String::new())
                .with("set-cookie", cookie)
                .with("location", home)
        } else if is_same(folder, &self.folder) && cookies.any(is_session) {
            return Admission::Let(view, Query(query));
        } else {
            refuse(403, "These books are private")
        })
    }

    fn cookie(&self) -> String {
        format!("{COOKIE}={}", self.session)
    }
}

/// A site can point its own name at this machine, but cannot send ours. Any port will do, since a
/// tunnel has its own.
fn is_loopback(host: &str) -> bool {
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    LOOPBACK_NAMES.iter().any(|ours| ours.eq_ignore_ascii_case(name.map_or(host, |it| it.0)))
}

fn is_same(given: &str, secret: &str) -> bool {
    given.as_bytes().ct_eq(secret.as_bytes()).into()
}
