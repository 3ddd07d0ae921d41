//! Who will read a reply.

use super::{HttpRoute, RequestHead, header, payment_header};
use crate::transport::landing::{HEADER_PAGE, Visit};
use crate::wire::SIGN_IN;

#[derive(Clone, Copy)]
pub(super) enum Audience<'a> {
    Program,
    /// A browser is navigating.
    Person(Visit<'a>),
    /// The 402 page's script, with what it asks.
    Script(&'a str),
}

impl<'a> Audience<'a> {
    pub fn of(route: &HttpRoute, request: &'a RequestHead) -> Self {
        let headers = &request.headers;
        let is_signed = payment_header(headers).or(header(headers, SIGN_IN)).is_some();
        match header(headers, HEADER_PAGE) {
            _ if !route.landing_page => Self::Program,
            Some(asked) if request.is("GET") => Self::Script(asked),
            _ if is_signed || !request.is_from_browser() => Self::Program,
            _ if request.is("GET") || request.is("HEAD") => {
                Self::Person(Visit::Get { accept: header(headers, "accept").unwrap_or_default() })
            }
            _ => Self::Person(Visit::Form),
        }
    }
}
