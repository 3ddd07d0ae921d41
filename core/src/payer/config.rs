//! Reads a payer's options.

use super::keys::Keys;
use super::policy::Policy;
use super::seats::Seats;
use super::{AllowedChain, Payer, Rails, wallet};
use crate::error::Error;
use crate::options::{Options, Setting};
use crate::prelude::*;
use crate::store::DataFile;
use serde_json::{Value, json};

/// What the binding knows about where the payer runs.
pub struct PayerEnvironment {
    /// The user named no store, and the binding has opened no data file.
    pub default_store: bool,
    /// It runs in a Worker.
    pub workerd: bool,
}

impl Payer {
    /// Fails with a `ConfigError` that names the option and the fix.
    pub fn new(mut options: Options, environment: PayerEnvironment) -> Result<Self, Error> {
        let keys = Keys::read(&mut options)?;
        let no_policy = || Setting { name: "policy".into(), value: json!({}) };
        let mut rules = options.take("policy").unwrap_or_else(no_policy).options()?;
        let rpc_url = options.read("rpcUrl", Setting::url)?;
        let rails = Rails::read(&mut options, &mut rules)?;

        let mut chains: Vec<AllowedChain> = Vec::new();
        for chain in list_or(&mut rules, "chains", keys.default_chains())? {
            let chain = keys.open(&chain, rpc_url.clone(), &rails)?;
            if chains.iter().all(|other| other.network != chain.network) {
                chains.push(chain);
            }
        }
        for token in list_or(&mut rules, "tokens", json!(["USDC"]))? {
            wallet::allow_token(&mut chains, &token)?;
        }

        let created_at = options.read("createdAt", |at| at.integer(0, u64::MAX))?;
        let policy = Policy::read(&mut rules, &chains, created_at)?;
        let hook = options.take("onBeforePay");
        let on_before_pay = match (hook, rules.take("onBeforePay")) {
            (Some(hook), Some(_)) => return Err(hook.error("is also in `policy`. Give it once")),
            (hook, in_policy) => hook.or(in_policy).as_ref().map(Setting::callback).transpose()?,
        };
        rules.finish()?;

        let ledger = options.read("ledger", read_ledger_name)?.or(keys.account);
        // Without a ledger to report on, a payer that cannot pay only quotes.
        let keeps_books = !keys.read_only || ledger.is_some();
        let prefix = format!("farebox:payer:{}", ledger.unwrap_or_else(|| "default".into()));
        let mut seconds = |name, max, default| {
            let given = options.read(name, |setting| setting.integer(1, max));
            given.map(|seconds| seconds.unwrap_or(default) * 1000)
        };
        let timeout = seconds("timeoutSeconds", 86_400, 600)?;
        let lease = seconds("leaseSeconds", 600, 10)?;
        let retries = options.read("maxRetries", |setting| setting.integer(0, 100))?;
        let on_paid = options.read("onPaid", Setting::callback)?;
        options.finish()?;

        let is_real_money = chains.iter().any(|chain| !chain.is_testnet);
        if environment.default_store && is_real_money && keeps_books {
            return Err(DataFile::Ledger.required());
        }
        let is_forgetful = environment.default_store && environment.workerd && !keys.read_only;
        let warning = "This payer keeps its ledger in memory, so a restart renews its budget and \
                       forgets payments under way. Set `store`, as docs/payer.md shows.";
        Ok(Self {
            chains,
            policy,
            ledger_key: format!("{prefix}:ledger"),
            prefix,
            read_only: keys.read_only,
            on_before_pay,
            on_paid,
            max_retries: retries.unwrap_or(4) as u32,
            timeout,
            seats: Seats { lease, ..Seats::default() },
            warnings: is_forgetful.then(|| warning.into()).into_iter().collect(),
        })
    }
}

fn list_or(rules: &mut Options, name: &'static str, default: Value) -> Result<Vec<Setting>, Error> {
    let unset = || Setting { name: format!("policy.{name}"), value: default };
    read_list(&rules.take(name).unwrap_or_else(unset))
}

/// A list, or one item by itself. An empty list would read as "any" to some and "none" to others.
pub(super) fn read_list(setting: &Setting) -> Result<Vec<Setting>, Error> {
    match setting.list() {
        Ok(items) if items.is_empty() => Err(setting.error("is empty. List some, or leave it out")),
        Ok(items) => Ok(items),
        Err(_) if setting.value.as_str().is_some_and(|text| text.contains(',')) => {
            Err(setting.error("has a comma. Give a list, with one string for each"))
        }
        Err(_) => Ok(vec![setting.clone()]),
    }
}

/// An address names the ledger that its key has by default, in any letter case.
fn read_ledger_name(setting: &Setting) -> Result<String, Error> {
    let name = setting.text()?;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if !(1..=60).contains(&name.len()) || !name.chars().all(is_plain) {
        return Err(setting.error("must be 1 to 60 letters, digits, dots, hyphens or underscores"));
    }
    Ok(name.parse::<alloy_primitives::Address>().map_or(name, |address| address.to_string()))
}
