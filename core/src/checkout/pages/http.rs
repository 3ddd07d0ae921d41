//! A request and a response, as they cross to a binding.

use crate::prelude::*;

/// A binding may stop reading a body once it has more than this.
pub(super) const MAX_FORM_BYTES: usize = 16 << 10;

#[apply(from_binding!)]
pub struct PageRequest {
    pub method: String,
    /// Without the query.
    pub path: String,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

#[apply(to_binding!)]
pub struct PageResponse {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

impl PageRequest {
    pub(super) fn reads(&self) -> bool {
        matches!(self.method.as_str(), "GET" | "HEAD")
    }

    /// HTTP/2 splits cookies over several headers, which some servers join with commas.
    pub(super) fn cookie(&self, name: &str) -> Option<&str> {
        let mut cookies = self.values_of("cookie").flat_map(|header| header.split([';', ',']));
        cookies.find_map(|cookie| cookie.trim().strip_prefix(name)?.strip_prefix('='))
    }

    /// A field of the posted form. It is empty if it is absent.
    pub(super) fn field(&self, name: &str) -> String {
        let mut fields = form_urlencoded::parse(self.body.as_bytes());
        fields.find(|(key, _)| key == name).map(|(_, value)| value.into()).unwrap_or_default()
    }

    pub(super) fn values_of(&self, name: &'static str) -> impl Iterator<Item = &str> {
        let named = self.headers.iter().filter(move |(key, _)| key.eq_ignore_ascii_case(name));
        named.map(|(_, value)| value.as_str())
    }
}

impl PageResponse {
    pub(super) fn new(status: u16, body: String) -> Self {
        Self { status, headers: vec![("x-content-type-options", "nosniff".into())], body }
    }

    /// Answers a form, so that reloading the page does not send it again.
    pub(super) fn see(url: &str) -> Self {
        Self::new(303, String::new()).with("location", url).with("cache-control", "no-store")
    }

    /// Has the browser look again in a moment.
    pub(super) fn refreshing(self) -> Self {
        self.with("refresh", "3")
    }

    pub(super) fn with(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }
}
