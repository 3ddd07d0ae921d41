//! What a seller tells catalogues about how to call a resource.

use super::Gate;
use crate::error::Error;
use crate::json::{Object, to_json};
use crate::options::{Options, Setting};
use crate::prelude::*;
use serde_json::Value;

const METHODS: [&str; 6] = ["GET", "HEAD", "DELETE", "POST", "PUT", "PATCH"];

/// It travels in a header each way, as base64, and Node refuses headers over 16 KiB.
const MAX_DISCOVERY_BYTES: usize = 6 << 10;

/// How a request arrived.
#[derive(Debug, Clone, Copy, Default)]
pub enum Endpoint<'a> {
    #[default]
    Unknown,
    Http {
        method: &'a str,
    },
    Mcp {
        tool: &'a str,
    },
    /// The catalogue has no form for an A2A agent.
    Agent,
}

/// What the seller declared. The request supplies the rest.
#[derive(Debug, Clone, Default)]
pub struct Discovery {
    pub(crate) method: Option<String>,
    pub(crate) body_type: Option<String>,
    pub(crate) route_template: Option<String>,
    pub(crate) tool_name: Option<String>,
    pub(crate) input: Option<Object>,
    pub(crate) input_schema: Option<Object>,
    pub(crate) output: Option<Value>,
    pub(crate) output_schema: Option<Object>,
}

impl Discovery {
    /// `None` for `false`.
    pub fn read(setting: &Setting) -> Result<Option<Self>, Error> {
        if let Ok(on) = setting.flag() {
            return Ok(on.then(Self::default));
        }
        if to_json(&setting.value).len() > MAX_DISCOVERY_BYTES {
            return Err(setting.error(
                "is over 6 KiB, which would not fit in a header. Shorten its examples and schemas",
            ));
        }
        let mut options = setting.options()?;
        let mut discovery = Self {
            method: options.read("method", |method| one_of(method, &METHODS))?,
            body_type: options
                .read("bodyType", |kind| one_of(kind, &["json", "form-data", "text"]))?,
            route_template: options.read("routeTemplate", Setting::text)?,
            tool_name: options.read("toolName", Setting::text)?,
            input: options.read("input", object)?,
            input_schema: options.read("inputSchema", object)?,
            ..Self::default()
        };
        if let Some(output) = options.read("output", Setting::options)? {
            discovery.read_output(output)?;
        }
        options.finish()?;
        Ok(Some(discovery))
    }

    fn read_output(&mut self, mut output: Options) -> Result<(), Error> {
        self.output = Some(output.require("example", "an example of the result")?.value);
        self.output_schema = output.read("schema", object)?;
        output.finish()
    }
}

impl Gate {
    /// Whether a tool's entry would take its name from the call. `own` replaces the gate's.
    pub fn lists_called_name(&self, own: Option<&Option<Discovery>>) -> bool {
        own.unwrap_or(&self.profile.discovery).as_ref().is_some_and(|it| it.tool_name.is_none())
    }
}

pub(super) fn object(setting: &Setting) -> Result<Object, Error> {
    setting.value.as_object().cloned().ok_or_else(|| setting.error("must be an object"))
}

fn one_of(setting: &Setting, choices: &[&str]) -> Result<String, Error> {
    let text = setting.text()?;
    let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(&text));
    choice
        .map(|choice| choice.to_string())
        .ok_or_else(|| setting.error(format!("must be one of {}", choices.join(", "))))
}
