//! The operations of the `checkout` service.

use super::{Environment, Operations, Outcome, parse_input, unknown};
use crate::checkout::{Checkout, pages, tool_prefix, tools, transaction};
use crate::error::Error;
use crate::host::Host;
use crate::json::to_json;
use crate::options::{Options, Setting};
use crate::prelude::*;
use serde_json::{Value, json};

pub(super) fn create(options: Options, environment: &Environment) -> Result<Checkout, Error> {
    Checkout::new(options, environment.default_store, environment.own_http)
}

/// The `checkoutTools` function. `input` is the `toolPrefix` option, or `null`.
pub(super) fn definitions(input: &str) -> Result<Vec<Value>, Error> {
    let setting = parse_input::<Option<Value>>(input)?;
    let setting = setting.map(|value| Setting { name: "toolPrefix".into(), value });
    Ok(tools::definitions(&tool_prefix(setting.as_ref())?))
}

impl Operations for Checkout {
    fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }

    async fn run(&self, host: &dyn Host, operation: &str, input: &str) -> Outcome {
        Ok(match operation {
            "tool" => to_json(&tools::handle(self, host, &parse_input(input)?).await),
            "page" => to_json(&pages::handle(self, host, &parse_input(input)?).await),
            "reconcile" => to_json(&json!({ "checked": transaction::reconcile(self, host).await })),
            _ => return Err(unknown("operation", operation)),
        })
    }
}

#[cfg(feature = "schema")]
pub(super) fn list_types(_: &mut crate::schema::Catalog) {}
