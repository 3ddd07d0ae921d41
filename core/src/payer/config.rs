//! Reads a payer's options.

use super::channel::ChannelRules;
use super::keys::Keys;
use super::policy::Policy;
use super::{AllowedChain, Payer, PayerOptions, Rails, wallet};
use crate::common::*;
use crate::options::{List, Read};
use crate::store::DataFile;

impl Payer {
    /// Fails with a `ConfigError` that names the option and the fix.
    pub fn new(options: Options, deployment: Deployment) -> Result<Self, Error> {
        let mut given: PayerOptions = options.whole()?;
        let rules = given.policy.take().unwrap_or_default();
        let (keys, rails) = (Keys::new(&given)?, Rails::new(&given, &rules)?);

        let mut chains: Vec<AllowedChain> = Vec::new();
        for chain in list_or(&rules.chains, "policy.chains", keys.default_chains())? {
            let chain = keys.open(&chain, &rails)?;
            if chains.iter().all(|other| other.network != chain.network) {
                chains.push(chain);
            }
        }
        for token in list_or(&rules.tokens, "policy.tokens", json!(["USDC"]))? {
            wallet::allow_token(&mut chains, &token)?;
        }

        let policy = Policy::new(&rules, &chains, given.created_at.map(|it| it.0))?;
        let on_before_pay = match (given.on_before_pay, rules.on_before_pay) {
            (Some(hook), Some(_)) => return Err(hook.error("is also in `policy`. Give it once")),
            (hook, in_policy) => hook.or(in_policy).map(|hook| hook.callback()).transpose()?,
        };

        let ledger = given.ledger.as_deref().map(read_ledger_name).transpose()?.or(keys.account);
        // Without a ledger to report on, a payer that cannot pay only quotes.
        let keeps_books = !keys.read_only || ledger.is_some();
        let prefix = format!("farebox:payer:{}", ledger.unwrap_or_else(|| "default".into()));

        let is_real_money = chains.iter().any(|chain| !chain.is_testnet);
        if deployment.default_store && is_real_money && keeps_books {
            return Err(DataFile::Ledger.required());
        }
        let channels = given.channels.as_ref().and_then(|it| it.0.as_ref());
        let channels = channels.map(|it| ChannelRules::new(it, &policy)).transpose()?;
        let can_forget = deployment.is_per_isolate() || (is_real_money && !deployment.is_durable());
        if channels.is_some() && !keys.read_only && can_forget {
            return Err(Error::config(
                "`channels` needs a durable `store` on a mainnet, and in a Worker. In memory, a restart \
                 would lose every deposit.",
            ));
        }
        if deployment.default_store && channels.is_some() && keeps_books && !deployment.workerd {
            return Err(DataFile::Channels.required());
        }
        let is_forgetful = deployment.is_per_isolate() && !keys.read_only;
        let warning = "This payer keeps its ledger in memory, so a restart renews its budget and \
                       forgets payments under way. Set `store`, as docs/payer.md shows.";
        Ok(Self {
            chains,
            policy,
            channels,
            ledger_key: format!("{prefix}:ledger"),
            prefix,
            read_only: keys.read_only,
            on_before_pay,
            on_paid: given.on_paid.as_deref().map(String::from),
            max_retries: given.max_retries.map_or(4, |it| it.0 as u32),
            timeout: given.timeout_seconds.map_or(600, |it| it.0) * 1000,
            lease: given.lease_seconds.map_or(10, |it| it.0) * 1000,
            live_holders: Mutex::default(),
            warnings: is_forgetful.then(|| warning.into()).into_iter().collect(),
        })
    }
}

fn list_or<T: Read + Clone>(
    given: &Option<List<T>>,
    name: &str,
    usual: Value,
) -> Result<Vec<T>, Error> {
    let unset = || Setting { name: name.into(), value: usual }.read();
    given.clone().map_or_else(unset, |list| Ok(list.0))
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
