//! The `ucp` service: the UCP client by itself, with no approval or limits around it.

use super::{Environment, Operations, Outcome, parse_input, unknown};
use crate::checkout::ucp::{CallError, Checkout, CheckoutRequest, Client, Instrument, Merchant};
use crate::error::Error;
use crate::host::Host;
use crate::json::to_json;
use crate::options::Options;
use crate::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub struct Ucp {
    client: Client,
    warnings: Vec<String>,
}

pub fn create(mut options: Options, environment: &Environment) -> Result<Ucp, Error> {
    let public_url = options.require("publicUrl", "this server's HTTPS URL")?.url()?;
    let client = Client::from_options(&mut options, &public_url)?;
    options.finish()?;
    Ok(Ucp { warnings: client.warnings(environment.own_http), client })
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Input {
    path: String,
    merchant: String,
    id: String,
    key: String,
    checkout: Value,
    current: Option<Checkout>,
    instrument: Option<Instrument>,
}

impl Operations for Ucp {
    fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }

    async fn run(&self, host: &dyn Host, operation: &str, input: &str) -> Outcome {
        let input: Input = parse_input(input)?;
        if operation == "profile" {
            let profile = self.client.profile(host, &input.path).await.map_err(|_| {
                Error::new("FareboxError", "store_unavailable", "The store did not answer.")
            })?;
            return Ok(to_json(&profile));
        }
        let origin = self.client.origin(&input.merchant);
        let origin = origin.map_err(|why| Error::argument(format!("`merchant` {why}.")))?;
        let discovery = self.client.discover(host, &origin).await;
        match &discovery.outcome {
            Ok(merchant) if operation != "check" => {
                self.call(host, merchant, operation, input).await
            }
            _ => Ok(to_json(&discovery.view(host.now()))),
        }
    }
}

impl Ucp {
    async fn call(
        &self,
        host: &dyn Host,
        merchant: &Merchant,
        operation: &str,
        input: Input,
    ) -> Result<String, Error> {
        let Input { id, key, checkout, current, instrument, .. } = &input;
        let missing = |name| Error::argument(format!("`{name}` is missing."));
        let request =
            || CheckoutRequest::parse(checkout).map_err(|bad| Error::argument(bad.to_string()));
        let client = &self.client;
        Ok(match operation {
            "create" => outcome(client.create(host, merchant, &request()?, key).await),
            "get" => outcome(client.get(host, merchant, id).await),
            "update" => {
                let current = current.as_ref().ok_or_else(|| missing("current"))?;
                outcome(client.update(host, merchant, current, &request()?, key).await)
            }
            "complete" => {
                let instrument = instrument.as_ref().ok_or_else(|| missing("instrument"))?;
                outcome(client.complete(host, merchant, id, instrument, key).await)
            }
            "cancel" => outcome(client.cancel(host, merchant, id, key).await),
            "order" => outcome(client.order(host, merchant, id).await),
            _ => return Err(unknown("operation", operation)),
        })
    }
}

fn outcome<T: Serialize>(result: Result<T, CallError>) -> String {
    result.map_or_else(|failure| to_json(&json!({"failure": failure})), |value| to_json(&value))
}
