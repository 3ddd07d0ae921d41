//! The options of one paid route.

use super::fit;
use super::handler::MAX_HELD_BYTES;
use crate::error::Error;
use crate::gate::{Discovery, Endpoint, Gate, Item, Price};
use crate::host::Millis;
use crate::json::RawObject;
use crate::options::{Options, Setting};
use crate::prelude::*;

const DEFAULT_MAX_BODY_BYTES: u64 = 10 << 20;

/// A body of unknown length that takes longer than this is a stream.
const HOLD: Millis = 50;

pub struct HttpOptions {
    pub(super) price: Option<Price>,
    pub(super) origin: Option<String>,
    pub(super) max_body_bytes: u64,
    pub(super) landing_page: bool,
    /// Replaces the gate's, even with nothing.
    pub(super) discovery: Option<Option<Discovery>>,
}

impl HttpOptions {
    pub fn new(gate: &Gate, mut options: Options) -> Result<Self, Error> {
        let read = Self {
            price: gate.read_price(&mut options)?,
            origin: options.read("origin", read_origin)?,
            max_body_bytes: options
                .read("maxBodyBytes", |bytes| bytes.integer(0, 1 << 30))?
                .unwrap_or(DEFAULT_MAX_BODY_BYTES),
            landing_page: options.read("landingPage", Setting::flag)?.unwrap_or(true),
            discovery: options.read("discovery", Discovery::read)?,
        };
        options.finish()?;
        Ok(read)
    }

    /// Checks a route once, at start-up. Gives how much of a response a binding holds, and how long
    /// it waits for one whose buyer has left.
    pub fn check(self, gate: &Gate) -> Result<RawObject, Error> {
        let item = Item {
            price: self.price,
            endpoint: Endpoint::Http { method: "GET" },
            discovery: self.discovery.as_ref(),
            ..Item::default()
        };
        Ok(RawObject::default()
            .with("warning", &fit::check_route(gate, &item)?)
            .with("maxHeldBytes", &MAX_HELD_BYTES)
            .with("holdMs", &HOLD)
            .with("maxOrphanMs", &(gate.max_timeout_seconds() * 1000)))
    }
}

fn read_origin(origin: &Setting) -> Result<String, Error> {
    let url = origin.url()?;
    if url.contains(['?', '#', '@']) {
        return Err(origin.error("must have no query or password, as in \"https://example.com\""));
    }
    Ok(url.trim_end_matches('/').to_owned())
}
