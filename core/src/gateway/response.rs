//! Judges the head of an HTTP API's response.

use super::Gateway;
use super::denial::GatewayDenial;
use super::headers::{for_buyer, values};
use super::redirect::Place;
use super::request::read_target;
use crate::common::*;
use crate::wire::slash_twin;
use percent_encoding::percent_decode_str;

const MAX_HOPS: u32 = 5;

#[apply(from_binding!)]
pub struct GatewayResponse {
    pub(super) status: u16,
    pub(super) headers: Headers,
    pub(super) method: String,
    pub(super) target: String,
    pub(super) origin: String,
    /// The rule for which a payment is being spent, if one is.
    pub(super) paid_rule: Option<usize>,
    /// How many redirects have been followed.
    pub(super) hops: u32,
}

/// Send the `denial`, or make the request in `next`, or else pass the body on under this head.
#[apply(to_binding!)]
pub struct GatewayRelay {
    pub(super) denial: Option<GatewayDenial>,
    pub(super) next: Option<GatewayHop>,
    pub(super) status: u16,
    pub(super) headers: Headers,
}

#[apply(to_binding!)]
pub struct GatewayHop {
    pub(super) method: String,
    pub(super) target: String,
    upstream_target: String,
}

impl Gateway {
    pub fn relay(&self, response: &GatewayResponse) -> GatewayRelay {
        let GatewayResponse { status, headers, origin, target, .. } = response;
        let rewritten = |location: &str| match self.place_of(location, origin, target) {
            Place::Elsewhere => Some(location.into()),
            Place::Here(target, fragment) => Some(target + &fragment),
            Place::Hidden => None,
        };
        let sets_cors = !self.plan.allowed_origins.is_empty();
        let header = |(name, value): (String, String)| {
            let value = match name.as_str() {
                "location" | "content-location" => rewritten(&value)?,
                "link" => rewrite_links(&value, &rewritten)?,
                "refresh" => match value.split_once('=') {
                    Some((delay, url)) => {
                        format!("{delay}={}", rewritten(url.trim_matches(['\'', '"']))?)
                    }
                    None => value,
                },
                "vary" if sets_cors => value + ", origin",
                name if sets_cors && name.starts_with("access-control-allow-") => return None,
                _ => value,
            };
            Some((name, value))
        };
        let headers = for_buyer(headers).into_iter().filter_map(header).collect();
        let mut relay = GatewayRelay { denial: None, next: None, status: *status, headers };
        relay.denial = match status {
            402 => {
                let message = "The server behind this gateway asked for a payment of its own. Do not pay again.";
                Some(GatewayDenial::new(502, "upstream_wants_payment", message))
            }
            301..=303 | 307 | 308 => self.redirect(response, &mut relay).err(),
            _ => None,
        };
        relay
    }

    /// A stock buyer follows a redirect with the payment that it has just spent, and is asked for
    /// another. So one that leads to a priced route must not be what the payment buys.
    fn redirect(
        &self,
        response: &GatewayResponse,
        relay: &mut GatewayRelay,
    ) -> Result<(), GatewayDenial> {
        let GatewayResponse { status, headers, method, target, origin, hops, .. } = response;
        let astray = |message: String| GatewayDenial::new(502, "upstream_redirect", message);
        let Some(location) = values(headers, "location").next() else { return Ok(()) };
        let is_done = matches!(status, 302 | 303) && !matches!(method.as_str(), "GET" | "HEAD");
        let to = match self.place_of(location, origin, target) {
            Place::Elsewhere => return Ok(()),
            Place::Here(to, _) => to,
            Place::Hidden if is_done => {
                relay.status = 200;
                return Ok(());
            }
            Place::Hidden => {
                return Err(astray("The server redirected to a place that is not offered.".into()));
            }
        };
        let Some(paid) = response.paid_rule else { return Ok(()) };
        // The gate makes the payment good there too.
        let is_twin = percent_decode_str(&to).eq(percent_decode_str(&slash_twin(target)));
        if is_twin && *hops == 0 && !is_done && *status != 303 {
            return Ok(());
        }
        let method = if is_done { "GET" } else { method.as_str() };
        let found = read_target(&to).and_then(|(path, _)| self.routes.find(method, &path));
        let cost = |rule: usize| self.plan.rules.get(rule).map(|it| it.cost);
        let is_covered = |rule: usize| {
            self.plan.rules[rule].is_free
                || cost(paid).zip(cost(rule)).is_some_and(|(a, b)| a.covers(b))
        };
        match found.ok() {
            Some(rule) if is_done && self.plan.rules[rule].is_free => {}
            Some(rule) if *hops < MAX_HOPS && is_covered(rule) => {
                let upstream_target = [self.plan.base_path.as_str(), &to].concat();
                relay.next =
                    Some(GatewayHop { method: method.into(), target: to, upstream_target });
            }
            // The work is what was sold. The buyer is told where its outcome is, and not sent there.
            _ if is_done => relay.status = 200,
            _ => {
                let message =
                    format!("The server redirected to {to}, which this payment does not cover.");
                return Err(astray(message).with("location", to));
            }
        }
        Ok(())
    }
}

fn rewrite_links(value: &str, rewritten: &dyn Fn(&str) -> Option<String>) -> Option<String> {
    let (mut text, mut rest) = (String::new(), value);
    while let Some((before, after)) = rest.split_once('<')
        && let Some((url, after)) = after.split_once('>')
    {
        text.extend([before, "<", &rewritten(url)?, ">"]);
        rest = after;
    }
    Some(text + rest)
}
