//! The operations of the `payer` service.

use super::{Environment, Operations, Outcome, parse_input, unknown};
use crate::error::{Error, Spelling};
use crate::host::Host;
use crate::json::to_json;
use crate::options::Options;
use crate::payer::{Deployment, Observed, Payer};
use crate::prelude::*;
use serde::Deserialize;

pub(super) struct PayerService {
    pub(super) payer: Payer,
    spelling: Spelling,
}

pub(super) fn create(options: Options, environment: &Environment) -> Result<PayerService, Error> {
    let deployment =
        Deployment { default_store: environment.default_store, workerd: environment.is_workerd() };
    let payer = Payer::new(options, deployment)?;
    Ok(PayerService { payer, spelling: environment.spelling() })
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Input {
    reply: Observed,
    seller: Option<String>,
    limit: Option<u64>,
    before: Option<u64>,
}

impl Operations for PayerService {
    fn warnings(&self) -> Vec<String> {
        self.payer.warnings()
    }

    async fn run(&self, host: &dyn Host, operation: &str, input: &str) -> Outcome {
        let payer = &self.payer;
        if operation == "pay" {
            return Ok(to_json(&payer.pay(host, &parse_input(input)?).await?));
        }
        let Input { reply, seller, limit, before } = parse_input(input)?;
        Ok(match operation {
            "quote" => {
                let mut quote = payer.quote(host, &reply, seller.as_deref()).await?;
                for refusal in quote.iter_mut().flat_map(|quote| quote.refusals()) {
                    refusal.message = self.spelling.write(&refusal.message);
                }
                to_json(&quote)
            }
            "budget" => to_json(&payer.budget(host).await?),
            "history" => to_json(&payer.history(host, limit, before).await?),
            _ => return Err(unknown("operation", operation)),
        })
    }
}

#[cfg(feature = "schema")]
pub(super) fn list_types(catalog: &mut crate::schema::Catalog) {
    catalog.export::<(crate::payer::Quote, crate::payer::Budget, crate::payer::PaymentEntry)>();
}
