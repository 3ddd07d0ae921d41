//! The `cli` service: a payer, and what the `farebox` command adds to it.

use super::payer::{self, PayerService};
use super::{Environment, Operations, Outcome, parse_input};
use crate::error::Error;
use crate::guard::{Guard, WebUrl};
use crate::host::Host;
use crate::json::{RawObject, to_json};
use crate::options::Options;
use crate::payer::cli::{Threshold, table};
use crate::prelude::*;

pub(super) struct CliService {
    service: PayerService,
    threshold: Threshold,
    guard: Guard,
}

pub(super) fn create(mut options: Options, environment: &Environment) -> Result<CliService, Error> {
    let (guard, ask_above) = (Guard::from_options(&mut options)?, options.take("askAbove"));
    let service = payer::create(options, environment)?;
    Ok(CliService { threshold: Threshold::new(&service.payer, ask_above)?, service, guard })
}

impl Operations for CliService {
    fn warnings(&self) -> Vec<String> {
        self.service.warnings()
    }

    async fn run(&self, host: &dyn Host, operation: &str, input: &str) -> Outcome {
        let (payer, output) = (&self.service.payer, RawObject::default());
        Ok(match operation {
            "consent" => to_json(&self.threshold.judge(Options::parse(input)?)?),
            "mayBePrivate" => {
                let url = WebUrl::parse(&parse_input::<String>(input)?);
                let url = url.ok_or_else(|| Error::argument("Give an http or https URL."))?;
                to_json(&self.guard.allows_private(&url))
            }
            "inspect" => {
                let report = payer.inspect(host, parse_input(input)?).await?;
                to_json(&output.with("text", &report.text()).with("json", &report))
            }
            "statement" => {
                let mut page = Options::parse(input)?;
                let limit = page.read("limit", |given| given.integer(1, 1_000))?;
                let before = page.read("before", |given| given.integer(1, (1 << 53) - 1))?;
                let entries = payer.history(host, limit, before).await?;
                to_json(&output.with("text", &table(&entries)).with("json", &entries))
            }
            _ => self.service.run(host, operation, input).await?,
        })
    }
}

#[cfg(feature = "schema")]
pub(super) fn list_types(_: &mut crate::schema::Catalog) {}
