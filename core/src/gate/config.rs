//! Builds a gate from a user's options.

use super::offer::Offer;
use super::refund::{Refunds, Wallet};
use super::webhook::Webhook;
use super::{Discovery, Flow, Gate, GateOptions, Price, PriceOptions};
use crate::common::*;
use crate::rail::{self, AcceptEntry, ReorgWatch, Setup, rails_for, refunder_for};
use crate::settle::CLOCK_SKEW;
use crate::store::{DataFile, LeaseTerms};

/// Coinbase's facilitator refuses a longer description, and blames another field.
const MAX_DESCRIPTION_CHARS: usize = 500;

impl Gate {
    /// Checks the options, and makes no request. [`Options::of`] takes typed [`GateOptions`].
    pub fn new(options: Options, deployment: Deployment) -> Result<Self, Error> {
        let mut given: GateOptions = options.whole()?;
        if let Some(price) = given.price.clone()
            && given.offer.amount.replace(price.clone()).is_some()
        {
            return Err(price.error("is another name for `amount`. Give one"));
        }
        let flow = given.flow.unwrap_or(Flow::Upfront);
        let setup = Setup::new(&given.rails, flow == Flow::Authorization, deployment)?;
        let is_long = |it: &&Setting<String>| it.value.chars().count() > MAX_DESCRIPTION_CHARS;
        if let Some(long) = given.profile.description.as_ref().filter(is_long) {
            return Err(long.error("is over 500 characters, which facilitators refuse. Shorten it"));
        }
        let mut wallets = Vec::new();
        let offers = read_offers(&given, &setup, &mut wallets)?;
        let mut gate = Self {
            lease: LeaseTerms {
                duration: given.lease_seconds.map_or(20, |it| it.0) * 1000,
                clock_skew: CLOCK_SKEW,
                retention: given.redeliver.as_deref().map_or(Ok(HOUR), read_redelivery)?,
            },
            discovery: Discovery::checked(given.profile.discovery.clone())?.flatten(),
            offers,
            pass: None,
            refunds: given.refunds.as_ref().map(|it| Refunds::new(it, wallets)).transpose()?,
            webhook: given.webhook.clone().map(Webhook::new).transpose()?,
            keep_sales: given.keep_sales_days.map(|it| it.0 * DAY),
            alarm: Mutex::default(),
            habits: Default::default(),
            last_charges: Default::default(),
            max_timeout_seconds: given.max_timeout_seconds.map_or(600, |it| it.0),
            max_unsettled_runs: given.max_unsettled_runs.map_or(8, |it| it.0) as usize,
            watch: ReorgWatch::new(&given.rails.relaying),
            used_list: given.used_list.checked()?,
            observers: given.observers,
            profile: given.profile,
            flow,
            deployment,
        };
        gate.pass = gate.read_pass(&given.pass, Some(gate.goods(&given.pass)))?.flatten();
        if deployment.default_store && gate.routes().any(|route| !route.testnet) {
            return Err(DataFile::Payments.required());
        }
        if setup.channels.is_some() {
            gate.check_channels()?;
        }
        Ok(gate)
    }

    /// Tells this gate from its seller's others, as far as options can.
    fn goods(&self, pass: &impl Serialize) -> B256 {
        let prices = Vec::from_iter(self.offers.iter().take(1).map(Offer::price_label));
        keccak256(to_json(&(prices, &self.profile.description, pass)))
    }

    /// An unclaimed voucher is money, and the store is the only place that it is in.
    fn check_channels(&self) -> Result<(), Error> {
        let is_real = self.escrows().any(|it| !it.route().testnet);
        Err(Error::config(match self.deployment {
            _ if self.escrows().next().is_none() => {
                "`channels` needs a token on an EVM chain, such as USDC on Base."
            }
            it if it.is_per_isolate() => {
                "`channels` needs a `store`, such as a Durable Object. Each isolate has its own memory, and would lose vouchers."
            }
            it if is_real && !it.is_durable() => {
                "`channels` on a mainnet needs a durable `store`. In memory, a restart would lose every voucher that is not yet claimed."
            }
            _ => return Ok(()),
        }))
    }

    /// What the operator should hear once, at start-up.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.deployment.is_per_isolate() {
            warnings.push(
                "This gate keeps payments in memory. After a restart, or on another replica, a \
                 buyer who was charged cannot collect. Set `store` to a durable store that all \
                 replicas share."
                    .into(),
            );
        }
        if self.deployment.workerd && self.escrows().next().is_some() {
            warnings.push("A Worker claims vouchers only while it runs. Have a cron trigger call the gate's reconcile every few minutes, or a buyer could withdraw what it has spent.".into());
        }
        warnings.extend(rail::warnings(&Vec::from_iter(self.routes())));
        warnings
    }
}

/// Adds each entry's refund wallet to `wallets`.
fn read_offers(
    given: &GateOptions,
    setup: &Setup,
    wallets: &mut Vec<Wallet>,
) -> Result<Vec<Offer>, Error> {
    let shared = &given.offer;
    let Some(accept) = &given.accept else { return read_entry("", shared, given, setup, wallets) };
    let PriceOptions { chain, token, amount, .. } = shared;
    if let Some(clash) = chain.as_deref().or(token.as_deref()).or(amount.as_deref()) {
        return Err(clash.error("cannot be used beside `accept`. Move it into each entry"));
    }
    let mut offers: Vec<Offer> = Vec::new();
    for entry in &accept.value {
        for offer in read_entry(&format!("{}.", entry.name), &entry.value, given, setup, wallets)? {
            if offers.iter().any(|earlier| earlier.is_chosen_like(&offer)) {
                return Err(entry.error("repeats an earlier entry's chain and token. Remove one"));
            }
            offers.push(offer);
        }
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

fn read_entry(
    prefix: &str,
    own: &PriceOptions,
    given: &GateOptions,
    setup: &Setup,
    wallets: &mut Vec<Wallet>,
) -> Result<Vec<Offer>, Error> {
    let shared = &given.offer;
    let none = |name, example| move || missing(&format!("{prefix}{name}"), example);
    let chain = own.chain.as_ref().ok_or_else(none("chain", "a chain's name, such as \"base\""))?;
    let token =
        own.token.as_ref().ok_or_else(none("token", "a token's symbol, such as \"USDC\""))?;
    let amount = own.amount.as_ref();
    let amount = amount.ok_or_else(none("amount", "the price as a string, such as \"0.05\""))?;
    let pay_to = own.pay_to.as_ref().or(shared.pay_to.as_ref());
    let pay_to = pay_to.ok_or_else(none("payTo", "the address that receives the money"))?;
    let rpc_url = own.rpc_url.clone().or(shared.rpc_url.clone()).map(|it| it.value.0);
    let price = Price::read(amount)?;
    let offer = |rail| {
        Offer::new(rail, price.clone(), given.price.is_some())
            .map_err(|problem| amount.error(problem))
    };
    let entry = AcceptEntry { chain, token, pay_to, rpc_url };
    let rails = rails_for(&entry, setup)?;
    if let (Some(refunds), Some(rail)) = (&given.refunds, rails.first())
        && let Some(refunder) = refunder_for(&entry, setup, &refunds.key)?
    {
        wallets.push(Wallet::new(refunds, rail.route(), refunder)?);
    }
    rails.into_iter().map(offer).collect()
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
