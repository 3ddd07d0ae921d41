//! `paid(gate, handler)`: a tool's own handler behind a gate. A runtime tells a handler less than
//! the call held, and this makes up for it.

use super::mcp::Call;
use super::mcp_likeness::{DERIVED_NAME_LENGTH, Guesswork, TOOL_URL};
use crate::error::Error;
use crate::gate::{Discovery, Gate, Price, PriceTag};
use crate::hash::hash_parts;
use crate::json::{RawObject, to_json};
use crate::options::{Options, Setting};
use crate::prelude::*;
use alloy_primitives::hex;
use serde_json::value::RawValue;

/// No 1.x SDK speaks this version of MCP or a later one, and the 2.x clients let an error's
/// `structuredContent` differ from the output schema.
const LENIENT_SINCE: &str = "2026-07-28";

pub struct Wrapper {
    name: Option<String>,
    price: Option<Price>,
    resource_url: Option<String>,
    discovery: Option<Option<Discovery>>,
    has_output_schema: Option<bool>,
}

/// What a binding could learn of one call, beyond what [`Call`] holds.
#[derive(Default)]
pub struct Hints {
    pub name: String,
    /// `name` came from [`Wrapper::derive_name`].
    pub is_name_derived: bool,
    /// The derived names of the tools that were wrapped together with this one.
    pub siblings: Vec<String>,
    pub has_output_schema: Option<bool>,
    pub protocol_version: Option<String>,
}

impl Wrapper {
    pub fn new(gate: &Gate, mut options: Options) -> Result<Self, Error> {
        let wrapper = Self {
            name: options.read("name", read_name)?,
            price: gate.read_price(&mut options)?,
            resource_url: options.read("resourceUrl", Setting::text)?,
            discovery: options.read("discovery", Discovery::read)?,
            has_output_schema: options.read("hasOutputSchema", Setting::flag)?,
        };
        options.finish()?;
        Ok(wrapper)
    }

    /// Stands in for a name that the runtime does not tell. `handler` describes the function in a
    /// way that every replica of one program repeats. The price is part of it so that, even if two
    /// descriptions are equal, a cheap tool's payment cannot rerun as a dear one's.
    pub fn derive_name(&self, gate: &Gate, handler: &str) -> Result<String, Error> {
        if gate.lists_called_name(self.discovery.as_ref()) {
            return Err(Error::config(
                "`name` is needed beside `discovery`: a catalogue lists the tool under it.",
            ));
        }
        let tags = gate.price_tags(self.price.as_ref());
        let price = tags.first().and_then(PriceTag::formatted).unwrap_or_default();
        Ok(hex::encode(
            &hash_parts(&[handler.as_bytes(), price.as_bytes()])[..DERIVED_NAME_LENGTH / 2],
        ))
    }

    /// The `_meta` of the tool's entry in `tools/list`: ours, and what Cloudflare's buyer reads.
    pub fn advertisement(&self, gate: &Gate) -> RawObject {
        let tags = gate.price_tags(self.price.as_ref());
        let accepts: Vec<_> = tags.iter().map(PriceTag::describe).collect();
        let meta = RawObject::default()
            .with("farebox/price", &RawObject::default().with("accepts", &accepts))
            .with("agents-x402/paymentRequired", &true);
        let is_dollar = |symbol: &String| symbol.to_ascii_uppercase().contains("USD");
        let in_dollars = tags.iter().find(|tag| tag.route.symbol.as_ref().is_some_and(is_dollar));
        let number = in_dollars.and_then(|tag| RawValue::from_string(tag.formatted()?).ok());
        number.iter().fold(meta, |meta, number| meta.with("agents-x402/priceUSD", number))
    }

    /// Completes a call with what the options and the hints say.
    pub fn complete<'a>(self, call: Call<'a>, hints: Hints) -> Result<Call<'a>, Error> {
        if call.arguments.is_none() && !call.is_oversized {
            return Err(Error::argument(
                "The tool's arguments cannot be written as JSON, so nothing was charged.",
            ));
        }
        let derived_name = hints.is_name_derived.then(|| hints.name.clone());
        let name = self.name.unwrap_or(hints.name);
        let label = to_json(&[derived_name.is_none().then_some(&name), self.resource_url.as_ref()]);
        Ok(Call {
            guesswork: Some(Guesswork { label, derived_name, siblings: hints.siblings }),
            resource_url: self.resource_url.unwrap_or_else(|| format!("{TOOL_URL}{name}")),
            name: Some(to_json(&name)),
            price: self.price,
            discovery: self.discovery,
            // Every buyer reads a challenge from the text, so doubt costs nothing.
            has_output_schema: self.has_output_schema.or(hints.has_output_schema).unwrap_or(true),
            lenient_client: hints.protocol_version.is_some_and(|given| *given >= *LENIENT_SINCE),
            ..call
        })
    }
}

fn read_name(name: &Setting) -> Result<String, Error> {
    Some(name.text()?).filter(|text| !text.is_empty()).ok_or_else(|| name.error("is empty"))
}
