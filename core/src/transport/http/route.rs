//! The options of one paid route.

use super::fit;
use super::hold::MAX_HELD_BYTES;
use crate::common::*;
use crate::gate::{Discovery, Endpoint, Gate, Item, PassOption, PassPlan, Price, PriceOption};
use crate::options::{Switch, Url};

const DEFAULT_MAX_BODY_BYTES: u64 = 10 << 20;

options! {
    /// The options of one paid route.
    pub struct RouteOptions {
        /// Replaces the gate's amount. `"0"` is free.
        price: Option<PriceOption>,
        /// One payment buys a period of this route. `false` sells by the call, whatever the gate does.
        pass: Option<PassOption>,
        /// The scheme and host that buyers use, such as `https://example.com`. Default: the request's.
        origin: Option<Setting<Url>>,
        /// The largest request body. Default: 10 MiB.
        max_body_bytes: Option<Whole<0, { 1 << 30 }>>,
        /// `false` gives browsers JSON too.
        landing_page: Option<bool>,
        /// Replaces the gate's entry for the Bazaar catalogue.
        discovery: Option<Setting<Switch<Discovery>>>,
    }
}

pub struct HttpRoute {
    pub(super) price: Option<Price>,
    pub(super) origin: Option<String>,
    pub(super) max_body_bytes: u64,
    pub(super) landing_page: bool,
    /// Replaces the gate's, even with nothing.
    pub(super) discovery: Option<Option<Discovery>>,
    pub(super) pass: Option<Option<PassPlan>>,
    /// Says what the header of its challenge will lack.
    pub warning: Option<String>,
}

#[apply(to_binding!)]
pub struct RouteLimits {
    /// How much of a response's body is held back, and how much of a stream is copied.
    max_held_bytes: u64,
    /// How long a handler may stay silent once its buyer has left.
    max_orphan_ms: Millis,
}

impl HttpRoute {
    pub fn new(gate: &Gate, options: Options) -> Result<Self, Error> {
        let (given, price) = gate.read_priced::<RouteOptions>(options)?;
        let route = Self {
            price,
            pass: gate.read_pass(&given.pass, None)?,
            origin: given.origin.map(read_origin).transpose()?,
            max_body_bytes: given.max_body_bytes.map_or(DEFAULT_MAX_BODY_BYTES, |it| it.0),
            landing_page: given.landing_page.unwrap_or(true),
            discovery: Discovery::checked(given.discovery)?,
            warning: None,
        };
        Ok(Self { warning: fit::check_route(gate, &route.item("GET"))?, ..route })
    }

    pub(super) fn item<'a>(&'a self, method: &'a str) -> Item<'a> {
        let (price, discovery) = (self.price.clone(), self.discovery.as_ref());
        let (pass, endpoint) = (self.pass.as_ref(), Endpoint::Http { method });
        Item { price, discovery, pass, endpoint, ..Item::default() }
    }
}

impl RouteLimits {
    pub fn of(gate: &Gate) -> Self {
        Self { max_held_bytes: MAX_HELD_BYTES, max_orphan_ms: gate.max_timeout_seconds * 1000 }
    }
}

fn read_origin(origin: Setting<Url>) -> Result<String, Error> {
    let url = &origin.value.0;
    if url.contains(['?', '#', '@']) {
        return Err(origin.error("must have no query or password, as in \"https://example.com\""));
    }
    Ok(url.trim_end_matches('/').to_owned())
}
