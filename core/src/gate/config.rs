//! Builds a gate from a user's options.

use super::discovery::{Discovery, object};
use super::observers::Observers;
use super::offer::{Offer, Price};
use super::used_list::UsedList;
use super::{Gate, Profile};
use crate::error::Error;
use crate::host::Millis;
use crate::options::{Options, Setting};
use crate::prelude::*;
use crate::rail::{self, Entry, RailOptions, Storage, Watch, rails_for};
use crate::settle::CLOCK_SKEW;
use crate::store::{DataFile, LeaseTerms};

const HOUR: Millis = 60 * 60 * 1000;

/// Coinbase's facilitator refuses a longer description, and blames another field.
const MAX_DESCRIPTION_CHARS: usize = 500;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// Settle, then run.
    Upfront,
    /// Verify, run, then settle.
    Authorization,
}

/// Where a gate runs, and what kind of store it has.
#[derive(Debug, Clone, Copy, Default)]
pub struct Deployment {
    /// When the store was created, if replicas elsewhere cannot see it: memory, or the data file.
    pub memory_since: Option<Millis>,
    /// The user named no store, and the binding has opened no data file.
    pub default_store: bool,
    /// Each isolate has its own memory, and may be discarded at any time.
    pub workerd: bool,
}

impl Gate {
    pub fn new(mut options: Options, deployment: Deployment) -> Result<Self, Error> {
        let flow = options.read("flow", read_flow)?.unwrap_or(Flow::Upfront);
        let storage = Storage {
            memory_since: deployment.memory_since,
            per_isolate: deployment.workerd && deployment.default_store,
        };
        let rails = RailOptions::read(&mut options, flow == Flow::Authorization, storage)?;
        let mut number = |name, default, max| {
            Ok::<_, Error>(options.read(name, |n| n.integer(1, max))?.unwrap_or(default))
        };
        let duration = number("leaseSeconds", 20, 3_600)? * 1000;
        let gate = Self {
            max_timeout_seconds: number("maxTimeoutSeconds", 600, 86_400)?,
            max_unsettled_runs: number("maxUnsettledRuns", 8, 1_000)? as usize,
            lease: LeaseTerms {
                duration,
                clock_skew: CLOCK_SKEW,
                retention: options.read("redeliver", read_redelivery)?.unwrap_or(HOUR),
            },
            profile: Profile {
                description: options.read("description", read_description)?,
                mime_type: options.read("mimeType", Setting::text)?,
                extensions: options.read("extensions", object)?.unwrap_or_default(),
                identifier: options.read("paymentIdentifier", read_identifier)?.flatten(),
                discovery: options.read("discovery", Discovery::read)?.flatten(),
            },
            observers: Observers::read(&mut options)?,
            used_list: UsedList::read(&mut options)?,
            offers: read_offers(&mut options, &rails)?,
            watch: Watch::read(&mut options)?,
            flow,
            deployment,
        };
        options.finish()?;
        if deployment.default_store && gate.routes().any(|route| !route.testnet) {
            return Err(DataFile::Payments.required());
        }
        Ok(gate)
    }

    /// What the operator should hear once, at start-up.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.deployment.default_store && self.deployment.workerd {
            warnings.push(
                "This gate keeps payments in memory. After a restart, or on another replica, a \
                 buyer who was charged cannot collect. Set `store` to a durable store that all \
                 replicas share."
                    .into(),
            );
        }
        warnings.extend(rail::warnings(&Vec::from_iter(self.routes())));
        warnings
    }
}

fn read_offers(options: &mut Options, rails: &RailOptions) -> Result<Vec<Offer>, Error> {
    let shared = Shared { pay_to: options.take("payTo"), rpc_url: options.take("rpcUrl") };
    let Some(accept) = options.take("accept") else { return read_entry(options, &shared, rails) };
    if let Some(clash) =
        ["chain", "token", "amount"].into_iter().find_map(|name| options.take(name))
    {
        return Err(clash.error("cannot be used beside `accept`. Move it into each entry"));
    }
    let mut offers: Vec<Offer> = Vec::new();
    for entry in accept.list()? {
        let mut options = entry.options()?;
        let own = Shared {
            pay_to: options.take("payTo").or(shared.pay_to.clone()),
            rpc_url: options.take("rpcUrl").or(shared.rpc_url.clone()),
        };
        for offer in read_entry(&mut options, &own, rails)? {
            if offers.iter().any(|earlier| earlier.is_chosen_like(&offer)) {
                return Err(entry.error("repeats an earlier entry's chain and token. Remove one"));
            }
            offers.push(offer);
        }
        options.finish()?;
    }
    if offers.is_empty() {
        return Err(accept.error("is empty. List at least one chain, token and amount"));
    }
    if let Some(rpc_url) = &shared.rpc_url
        && offers.iter().any(|offer| offer.route().network != offers[0].route().network)
    {
        return Err(rpc_url.error("cannot serve several chains. Move it into each `accept` entry"));
    }
    Ok(offers)
}

/// Options that `accept` entries inherit.
struct Shared {
    pay_to: Option<Setting>,
    rpc_url: Option<Setting>,
}

fn read_entry(
    options: &mut Options,
    shared: &Shared,
    rails: &RailOptions,
) -> Result<Vec<Offer>, Error> {
    let chain = options.require("chain", "a chain's name, such as \"base\"")?;
    let token = options.require("token", "a token's symbol, such as \"USDC\"")?;
    let amount = options.require("amount", "the price as a string, such as \"0.05\"")?;
    let pay_to = match &shared.pay_to {
        Some(pay_to) => pay_to.clone(),
        None => options.require("payTo", "the address that receives the money")?,
    };
    let rpc_url = shared.rpc_url.as_ref().map(Setting::url).transpose()?;
    let price = Price::read(&amount)?;
    let offer = |rail| Offer::new(rail, price.clone()).map_err(|problem| amount.error(problem));
    let entry = Entry { chain: &chain, token: &token, pay_to: &pay_to, rpc_url };
    rails_for(&entry, rails)?.into_iter().map(offer).collect()
}

fn read_flow(flow: &Setting) -> Result<Flow, Error> {
    match flow.text()?.to_ascii_lowercase().as_str() {
        "upfront" => Ok(Flow::Upfront),
        "authorization" => Ok(Flow::Authorization),
        _ => Err(flow.error("must be \"upfront\" or \"authorization\"")),
    }
}

fn read_redelivery(redeliver: &Setting) -> Result<Millis, Error> {
    match redeliver.flag() {
        Ok(on) => Ok(if on { HOUR } else { 0 }),
        Err(_) => redeliver
            .integer(0, 30 * 24 * 3_600)
            .map(|seconds| seconds * 1000)
            .map_err(|_| redeliver.error("must be true, false, or whole seconds up to 30 days")),
    }
}

fn read_description(description: &Setting) -> Result<String, Error> {
    let text = description.text()?;
    if text.chars().count() > MAX_DESCRIPTION_CHARS {
        return Err(
            description.error("is over 500 characters, which facilitators refuse. Shorten it")
        );
    }
    Ok(text)
}

/// Whether an identifier is required, or `None` if it is not advertised.
fn read_identifier(setting: &Setting) -> Result<Option<bool>, Error> {
    if let Ok(on) = setting.flag() {
        return Ok(on.then_some(false));
    }
    let mut options = setting.options()?;
    let required = options.read("required", Setting::flag)?;
    options.finish()?;
    Ok(Some(required.unwrap_or(false)))
}
