//! What a seller tells catalogues about how to call a resource.

use super::Gate;
use crate::common::*;
use crate::options::Switch;

const METHODS: [&str; 6] = ["GET", "HEAD", "DELETE", "POST", "PUT", "PATCH"];

/// An entry travels in a header each way, as base64, and Node refuses headers over 16 KiB.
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

options! {
    /// An entry in a catalogue. What is left out comes from the request.
    pub struct Discovery {
        method: Option<Setting<String>>,
        /// `json`, `form-data` or `text`.
        body_type: Option<Setting<String>>,
        /// Such as `/forecast/:city`, so that all such URLs make one entry.
        route_template: Option<String>,
        tool_name: Option<String>,
        /// An example of the query, the body or the tool's arguments.
        input: Option<Object>,
        input_schema: Option<Object>,
        output: Option<DiscoveryOutput>,
    }

    /// What a catalogue shows of the result.
    pub struct DiscoveryOutput {
        example: Value = "an example of the result",
        schema: Option<Object>,
    }
}

impl Discovery {
    /// `None` if the option was left out, and `Some(None)` for `false`.
    pub(crate) fn checked(
        given: Option<Setting<Switch<Self>>>,
    ) -> Result<Option<Option<Self>>, Error> {
        let Some(given) = given else { return Ok(None) };
        if to_json(&given).len() > MAX_DISCOVERY_BYTES {
            return Err(given.error(
                "is over 6 KiB, which would not fit in a header. Shorten its examples and schemas",
            ));
        }
        let Some(mut it) = given.value.0 else { return Ok(Some(None)) };
        spell_as_one_of(&mut it.method, &METHODS)?;
        spell_as_one_of(&mut it.body_type, &["json", "form-data", "text"])?;
        Ok(Some(Some(it)))
    }
}

impl Gate {
    /// Whether a tool's entry would take its name from the call. `own` replaces the gate's.
    pub(crate) fn lists_called_name(&self, own: Option<&Option<Discovery>>) -> bool {
        own.unwrap_or(&self.discovery).as_ref().is_some_and(|it| it.tool_name.is_none())
    }
}

fn spell_as_one_of(given: &mut Option<Setting<String>>, choices: &[&str]) -> Result<(), Error> {
    let Some(given) = given else { return Ok(()) };
    let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(&given.value));
    let none = || given.error(format!("must be one of {}", choices.join(", ")));
    given.value = choice.ok_or_else(none)?.to_string();
    Ok(())
}
