//! A host's own `PaymentDriver`: a facilitator that can also name a payment and look it up.

use crate::chain::is_caip2;
use crate::codes::{Problem, ProblemKind, Reason};
use crate::error::Error;
use crate::host::{BoxFuture, Host, Millis, Report};
use crate::json::{Object, RawObject, to_raw};
use crate::options::Setting;
use crate::prelude::*;
use crate::settle::{Facilitator, Settlement, Witness};
use crate::terms::Credential;
use crate::wire::{EXACT, FacilitatorRequest, UPTO};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use serde_json::value::RawValue;

const TIMEOUT: Millis = 10_000;

#[derive(Clone)]
pub struct Driver {
    /// A CAIP-2 id, or a namespace and `:*`.
    network: String,
    pub scheme: String,
    pub testnet: bool,
    /// Its `verify` and `settle`.
    pub facilitator: Facilitator,
    identify: String,
    extra: Option<String>,
    status: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "state", rename_all = "camelCase")]
enum Reported {
    Paid { transaction: String },
    Failed,
    Unknown,
}

impl Driver {
    pub fn read_all(setting: &Setting) -> Result<Vec<Self>, Error> {
        setting.list()?.iter().map(Self::read).collect()
    }

    /// Members that we do not know are the driver's own state.
    fn read(setting: &Setting) -> Result<Self, Error> {
        let mut options = setting.options()?;
        let given = options.require("network", "a CAIP-2 id, or a namespace such as \"near:*\"")?;
        let network = given.text()?;
        if !is_caip2(&network.replacen(":*", ":any", 1)) {
            return Err(given.error("must be a CAIP-2 id, or a namespace such as \"near:*\""));
        }
        let mut function = |name| options.require(name, "a function")?.callback();
        let [identify, _, _] = [function("identify")?, function("verify")?, function("settle")?];
        Ok(Self {
            network,
            identify,
            facilitator: Facilitator::read(setting)?,
            scheme: options.read("scheme", read_scheme)?.unwrap_or(EXACT.into()),
            testnet: options.read("testnet", Setting::flag)?.unwrap_or(false),
            extra: options.read("extra", Setting::callback)?,
            status: options.read("status", Setting::callback)?,
        })
    }

    pub fn serves(&self, network: &str) -> bool {
        let is_in = |family| network.starts_with(family);
        is_caip2(network)
            && (self.network == network || self.network.strip_suffix('*').is_some_and(is_in))
    }

    /// `None` if the driver does not take the payload for a payment.
    pub async fn identify(
        &self,
        host: &dyn Host,
        credential: &Credential,
    ) -> Result<Option<String>, Problem> {
        let id: Option<String> = ask(host, &self.identify, credential.payload.clone()).await?;
        Ok(id.filter(|id| !id.is_empty()))
    }

    pub async fn extra(
        &self,
        host: &dyn Host,
        network: &str,
        asset: &str,
    ) -> Result<Object, Problem> {
        let Some(function) = &self.extra else { return Ok(Object::new()) };
        ask(host, function, to_raw(&json!({"network": network, "asset": asset}))).await
    }
}

/// These have rules of their own, which a driver's rail would not follow.
fn read_scheme(setting: &Setting) -> Result<String, Error> {
    let scheme = setting.text()?;
    if scheme.is_empty() || scheme == UPTO || crate::rail::proof::is_proof(&scheme) {
        return Err(setting.error("must be \"exact\", or a name of your own"));
    }
    Ok(scheme)
}

async fn ask<T: DeserializeOwned>(
    host: &dyn Host,
    function: &str,
    argument: Box<RawValue>,
) -> Result<T, Problem> {
    let report = match host.call(function, argument, Some(TIMEOUT)).await {
        Ok(reply) => match serde_json::from_str(&reply) {
            Ok(value) => return Ok(value),
            Err(_) => {
                Report::new("driver_error", format!("{function} gave a value of the wrong form."))
            }
        },
        Err(failure) => Report::thrown("driver_error", format!("{function} failed."), failure),
    };
    host.report(report);
    Err(ProblemKind::ChainUnavailable.into())
}

/// Asks a driver about one payment. Without a driver or its `status`, the chain says nothing.
pub struct Lookup<'a> {
    pub driver: Option<&'a Driver>,
    pub request: &'a FacilitatorRequest<'a>,
}

impl Witness for Lookup<'_> {
    fn testify<'a>(
        &'a self,
        host: &'a dyn Host,
        since: Millis,
        _known: Option<&'a str>,
    ) -> BoxFuture<'a, Option<Settlement>> {
        Box::pin(async move {
            let function = self.driver?.status.as_ref()?;
            let argument = RawObject::parse(to_raw(self.request).get())?.with("since", &since);
            match ask(host, function, to_raw(&argument)).await.ok()? {
                Reported::Paid { transaction } => Some(Settlement::Paid { transaction }),
                Reported::Failed => Some(Settlement::Failed(Reason::SettlementRefused.into())),
                Reported::Unknown => None,
            }
        })
    }
}
