//! The operations of the `gate` service.

use super::{Environment, Operations, Outcome, parse_input, unknown};
use crate::error::Error;
use crate::gate::{Deployment, Gate, Price};
use crate::host::Host;
use crate::json::{RawObject, to_json};
use crate::options::{Options, Setting};
use crate::prelude::*;
use crate::rail::WATCH;
use crate::transport::{bare, http, mcp};
use serde::Deserialize;
use serde_json::Value;

pub(super) fn create(options: Options, environment: &Environment) -> Result<Gate, Error> {
    let deployment = Deployment {
        memory_since: environment.memory_since,
        default_store: environment.default_store,
        workerd: environment.runtime == "workerd",
    };
    let mut gate = Gate::new(options, deployment)?;
    gate.watch.background = environment.background();
    Ok(gate)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Input {
    url: Option<String>,
    payment: Option<String>,
    resource_url: Option<String>,
    name: Option<String>,
    arguments: Option<String>,
    meta: Option<String>,
    headers: Vec<(String, String)>,
    price: Option<Value>,
    has_output_schema: bool,
    is_oversized: bool,
    tells_leaving: bool,
    wrapper: Option<RawObject>,
}

impl Input {
    fn price(&self, gate: &Gate) -> Result<Option<Price>, Error> {
        let setting = self.price.clone().map(|value| Setting { name: "price".into(), value });
        setting.map(|setting| gate.check_price(&setting)).transpose()
    }
}

impl Operations for Gate {
    fn warnings(&self) -> Vec<String> {
        self.warnings()
    }

    async fn run(&self, host: &dyn Host, operation: &str, input: &str) -> Outcome {
        if super::web::OPERATIONS.contains(&operation) {
            return super::web::run(self, host, operation, input).await;
        }
        if operation == WATCH {
            return Ok(to_json(&self.keep_watch(host).await));
        }
        let input: Input = parse_input(input)?;
        let url = input.url.as_deref().unwrap_or_default();
        let value = match operation {
            "challenge" => bare::challenge(self, host, url).await?,
            "verify" | "verifyObject" => {
                bare::verify(self, host, url, input.payment.as_deref()).await?
            }
            "mcp" => {
                let call = mcp::Call {
                    resource_url: input.resource_url.clone().unwrap_or_default(),
                    name: input.name.clone(),
                    arguments: input.arguments.as_deref(),
                    meta: input.meta.as_deref(),
                    header: http::payment_header(&input.headers),
                    price: input.price(self)?,
                    has_output_schema: input.has_output_schema,
                    is_oversized: input.is_oversized,
                    tells_leaving: input.tells_leaving,
                    ..mcp::Call::default()
                };
                let call = match &input.wrapper {
                    Some(wrapper) => super::mcp::complete(self, call, wrapper)?,
                    None => call,
                };
                mcp::handle(self, host, call).await
            }
            "mcpTool" => super::mcp::describe_tool(self, &input.wrapper.unwrap_or_default())?,
            "mcpRejected" => {
                super::mcp::reject_result(self, host, &input.wrapper.unwrap_or_default()).await;
                RawObject::default()
            }
            "selfTest" => self.self_test(host).await,
            _ => return Err(unknown("operation", operation)),
        };
        Ok(to_json(&value))
    }
}
