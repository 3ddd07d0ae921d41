//! The options of one paid route.

use super::fit;
use super::hold::MAX_HELD_BYTES;
use crate::error::Error;
use crate::gate::{Discovery, Endpoint, Gate, Item, Price};
use crate::host::Millis;
use crate::options::{Options, Setting};
use crate::prelude::*;
use serde::Serialize;

const DEFAULT_MAX_BODY_BYTES: u64 = 10 << 20;

pub struct HttpRoute {
    pub(super) price: Option<Price>,
    pub(super) origin: Option<String>,
    pub(super) max_body_bytes: u64,
    pub(super) landing_page: bool,
    /// Replaces the gate's, even with nothing.
    pub(super) discovery: Option<Option<Discovery>>,
    /// Says what the header of its challenge will lack.
    pub warning: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct RouteLimits {
    /// How much of a response's body is held back, and how much of a stream is copied.
    max_held_bytes: u64,
    /// How long a handler may stay silent once its buyer has left.
    max_orphan_ms: Millis,
}

impl HttpRoute {
    pub fn new(gate: &Gate, mut options: Options) -> Result<Self, Error> {
        let route = Self {
            price: gate.read_price(&mut options)?,
            origin: options.read("origin", read_origin)?,
            max_body_bytes: options
                .read("maxBodyBytes", |bytes| bytes.integer(0, 1 << 30))?
                .unwrap_or(DEFAULT_MAX_BODY_BYTES),
            landing_page: options.read("landingPage", Setting::flag)?.unwrap_or(true),
            discovery: options.read("discovery", Discovery::read)?,
            warning: None,
        };
        options.finish()?;
        Ok(Self { warning: fit::check_route(gate, &route.item("GET"))?, ..route })
    }

    pub(super) fn item<'a>(&'a self, method: &'a str) -> Item<'a> {
        let (price, discovery) = (self.price.clone(), self.discovery.as_ref());
        Item { price, discovery, endpoint: Endpoint::Http { method }, ..Item::default() }
    }
}

impl RouteLimits {
    pub fn of(gate: &Gate) -> Self {
        Self { max_held_bytes: MAX_HELD_BYTES, max_orphan_ms: gate.max_timeout_seconds() * 1000 }
    }
}

fn read_origin(origin: &Setting) -> Result<String, Error> {
    let url = origin.url()?;
    if url.contains(['?', '#', '@']) {
        return Err(origin.error("must have no query or password, as in \"https://example.com\""));
    }
    Ok(url.trim_end_matches('/').to_owned())
}
