//! `paid(gate, handler)`: a tool's own handler behind a gate. A runtime tells a handler less than
//! the call held, and this makes up for it.

use super::Call;
use super::fingerprint::{DERIVED_NAME_LENGTH, TOOL_URL, ToolNames};
use crate::common::*;
use crate::gate::{Discovery, Gate, PassOption, PassPlan, Price, PriceOption, PriceTag};
use crate::options::Switch;
use crate::transport::header;
use base64::prelude::BASE64_STANDARD;

/// No 1.x SDK speaks this version of MCP or a later one, and the 2.x clients let an error's
/// `structuredContent` differ from the output schema.
const LENIENT_SINCE: &str = "2026-07-28";
const NAME_CHECKED_SINCE: &str = "2026-07-28";

options! {
    /// The options of `paid`.
    pub struct ToolOptions {
        /// What payments are bound to. Default: the tool's name where the SDK tells it, or else one
        /// that is derived from the code.
        name: Option<Setting<String>>,
        /// Replaces the gate's amount. A function gets the validated arguments. `"0"` is free.
        price: Option<PriceOption>,
        /// One payment buys a period of this tool. `false` sells by the call, whatever the gate does.
        pass: Option<PassOption>,
        /// Named in the challenge. Default: `mcp://tool/<name>`.
        resource_url: Option<String>,
        /// Replaces the gate's entry for the Bazaar catalogue.
        discovery: Option<Setting<Switch<Discovery>>>,
        /// `false` puts the challenge in the structured content too, for clients of any age.
        has_output_schema: Option<bool>,
    }
}

pub(crate) struct Wrapper {
    given: ToolOptions,
    pub price: Option<Price>,
    pub pass: Option<Option<PassPlan>>,
    discovery: Option<Option<Discovery>>,
}

/// What can be read of a function.
#[apply(from_binding!)]
pub(crate) struct HandlerCode {
    name: String,
    source: String,
    /// The `codeHash` of each handler that was wrapped before this one, for the same server.
    earlier: Vec<String>,
}

#[apply(to_binding!)]
pub(crate) struct ToolIdentity {
    name: String,
    code_hash: String,
    warning: Option<&'static str>,
}

/// One call, as a handler sees it. `arguments`, `sentArguments` and `meta` are JSON text.
#[apply(from_binding!)]
#[derive(Default)]
#[serde(default)]
pub(crate) struct WrappedCall {
    /// As validated. Absent if they cannot be written.
    arguments: Option<String>,
    /// As they came, where the runtime tells.
    sent_arguments: Option<String>,
    meta: Option<String>,
    /// Of the HTTP request that carried the call.
    headers: Headers,
    /// A member was left out, as too large to hand over or too deep to write.
    is_oversized: bool,
    /// What the runtime calls the tool, where it tells.
    name: Option<String>,
    /// Otherwise, the name from `identify`.
    derived_name: Option<String>,
    /// The name of the handler's function.
    handler_name: Option<String>,
    /// The names from `identify` of all the tools of the same server.
    siblings: Vec<String>,
    has_output_schema: Option<bool>,
    /// From the envelope of the request, which only the 2.x SDK reads.
    protocol_version: Option<String>,
}

impl WrappedCall {
    /// The name in the `Mcp-Name` header, if the SDK has held it to the call. The 2.x SDK does so
    /// for these versions of MCP, and its transports for older ones refuse their version header.
    fn checked_name(&self) -> Option<String> {
        let version = self.protocol_version.as_deref().filter(|it| *it >= NAME_CHECKED_SINCE)?;
        header(&self.headers, "mcp-protocol-version").filter(|it| *it == version)?;
        let name = header(&self.headers, "mcp-name")?;
        match name.strip_prefix("=?base64?").and_then(|it| it.strip_suffix("?=")) {
            Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok(),
            None => Some(name.into()),
        }
    }

    fn function_name(&self) -> Option<String> {
        let name = self.handler_name.as_deref()?.trim_start_matches("bound ");
        (!name.is_empty()).then(|| name.into())
    }
}

/// Names a run, as its `RunContext` did.
#[apply(from_binding!)]
pub(crate) struct RejectedRun {
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    idempotency_key: B256,
    attempt: u32,
}

impl Wrapper {
    pub fn new(gate: &Gate, options: Options) -> Result<Self, Error> {
        let (mut given, price) = gate.read_priced::<ToolOptions>(options)?;
        if let Some(name) = given.name.as_ref().filter(|name| name.value.is_empty()) {
            return Err(name.error("is empty"));
        }
        let pass = gate.read_pass(&given.pass, None)?;
        Ok(Self { discovery: Discovery::checked(given.discovery.take())?, price, pass, given })
    }

    /// Derives a name that every replica of one program repeats: from the handler's code, and its
    /// place among handlers with that code, as a loop or a factory makes. The price is part of it
    /// so that a cheap tool's payment can never rerun as a dear one's.
    pub fn identify(
        &self,
        gate: &Gate,
        handler: &HandlerCode,
    ) -> Result<Option<ToolIdentity>, Error> {
        if self.given.name.is_some() {
            return Ok(None);
        }
        if gate.lists_called_name(self.discovery.as_ref()) {
            return Err(Error::config(
                "`name` is needed beside `discovery`: a catalogue lists the tool under it.",
            ));
        }
        if self.pass.iter().flatten().any(PassPlan::is_for_one_tool) {
            return Err(Error::config(
                "`name` is needed beside `pass`, which must outlast a change of the tool's code.",
            ));
        }
        let short_hash =
            |parts: &[&[u8]]| hex::encode(&hash_parts(parts)[..DERIVED_NAME_LENGTH / 2]);
        let code = format!("{} {}", handler.name, handler.source);
        let code_hash = short_hash(&[code.as_bytes()]);
        let place = handler.earlier.iter().filter(|earlier| **earlier == code_hash).count();
        let price = gate.price_tags(self.price.as_ref()).first().and_then(PriceTag::formatted);
        let parts = [to_json(&(code, place)), price.unwrap_or_default()];
        Ok(Some(ToolIdentity {
            name: short_hash(&parts.each_ref().map(|part| part.as_bytes())),
            code_hash,
            warning: (place > 0).then_some(
                "Paid tools with the same code are told apart only by order. Give each its `name`.",
            ),
        }))
    }

    /// The `_meta` of the tool's entry in `tools/list`: ours, and what Cloudflare's buyer reads.
    pub fn price_meta(&self, gate: &Gate) -> RawObject {
        let tags = gate.price_tags(self.price.as_ref());
        let accepts: Vec<_> = tags.iter().map(PriceTag::describe).collect();
        let is_dollar = |symbol: &String| symbol.to_ascii_uppercase().contains("USD");
        let in_dollars = tags.iter().find(|tag| tag.route.symbol.as_ref().is_some_and(is_dollar));
        let number = in_dollars.and_then(|tag| RawValue::from_string(tag.formatted()?).ok());
        let is_free = tags.iter().all(|tag| tag.amount == Some(U256::ZERO));
        let pass = gate.pass_plan(self.pass.as_ref()).filter(|_| !is_free).map(|it| {
            RawObject::default().with("seconds", &it.seconds).with_some("calls", it.calls)
        });
        let price = RawObject::default().with("accepts", &accepts).with_some("pass", pass);
        RawObject::default()
            .with("farebox/price", &price)
            .with("agents-x402/paymentRequired", &!is_free)
            .with_some("agents-x402/priceUSD", number)
    }

    pub async fn handle(
        &self,
        gate: &Gate,
        host: &dyn Host,
        given: WrappedCall,
    ) -> Result<RawObject, Error> {
        if given.arguments.is_none() && !given.is_oversized {
            return Err(Error::argument(
                "The tool's arguments cannot be written as JSON, so nothing was charged.",
            ));
        }
        let ToolOptions { name, resource_url, has_output_schema, .. } = &self.given;
        let known_name = name.as_ref().map(|name| &name.value).or(given.name.as_ref());
        let name = known_name.or(given.derived_name.as_ref()).map_or("", String::as_str);
        let booked_as =
            known_name.cloned().or_else(|| given.checked_name()).or_else(|| given.function_name());
        let call = Call {
            resource_url: resource_url.clone().unwrap_or_else(|| format!("{TOOL_URL}{name}")),
            name: Some(to_json(name)),
            booked_as: booked_as.as_deref(),
            arguments: given.arguments.as_deref(),
            sent_arguments: given.sent_arguments.as_deref(),
            meta: given.meta.as_deref(),
            headers: given.headers,
            pass: self.pass.as_ref(),
            price: self.price.clone(),
            discovery: self.discovery.as_ref(),
            // Every buyer reads a challenge from the text, so doubt costs nothing.
            has_output_schema: has_output_schema.or(given.has_output_schema).unwrap_or(true),
            lenient_client: given.protocol_version.is_some_and(|it| *it >= *LENIENT_SINCE),
            tells_leaving: true,
            has_unwritable_arguments: false,
            is_oversized: given.is_oversized,
            names: Some(ToolNames {
                label: to_json(&[known_name, resource_url.as_ref()]),
                derived: given.derived_name,
                siblings: given.siblings,
            }),
        };
        Ok(super::handle(gate, host, call).await)
    }
}

impl RejectedRun {
    pub async fn undo(self, gate: &Gate, host: &dyn Host) {
        let message = "The tool's result does not fit its output schema.";
        host.report(Report::new(ProblemKind::RunFailed.code(), message));
        gate.undo_delivery(host, self.idempotency_key, self.attempt).await;
    }
}
