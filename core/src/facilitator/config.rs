//! Builds a facilitator from a user's options.

use super::channel::ServedChannels;
use super::{FacilitatorService, ServedRail};
use crate::chain::name_of;
use crate::chain::options::{Account, ChainOption, TokenOption};
use crate::common::*;
use crate::options::Url;
use crate::rail::{Rail, RelayEntry, Relayed, Relaying, ReorgWatch, Route, relay_for};
use crate::settle::options::RelayerOptions;
use crate::store::DataFile;

options! {
    /// A facilitator of your own.
    pub struct FacilitatorOptions {
        /// Several chains, in place of `chain`, `rpcUrl` and `token`.
        chains: Option<Setting<Vec<Setting<SettledChain>>>>,
        /// The least that is worth the gas, in whole tokens.
        min_amount: Option<Setting<String>>,
        pay_to: Option<Recipients>,
        /// What HTTP callers must send as a bearer token.
        api_key: Option<Setting<String>>,
        /// How long a settlement's lease outlives a process that died. Default: 20.
        lease_seconds: Option<Whole<1, 3_600>>,
        ..settled: SettledChain,
        ..relaying: RelayerOptions,
    }

    /// A chain that a facilitator settles.
    pub struct SettledChain {
        chain: Option<ChainOption>,
        rpc_url: Option<Setting<Url>>,
        /// Default: all that the chain's preset has.
        token: Option<Tokens>,
    }
}

forms! {
    /// The addresses whose payments it may settle, or on testnets `*` for any.
    pub type Recipients = &str | Vec<Account>;
    /// One token, or several.
    pub type Tokens = &str | TokenOption | Vec<TokenOption>;
}

impl FacilitatorService {
    pub fn new(options: Options, default_store: bool) -> Result<Self, Error> {
        let given: FacilitatorOptions = options.whole()?;
        let (rails, channels) = read_rails(&given, &Relaying::new(&given.relaying)?)?;
        let none = || missing("payTo", "the addresses whose payments it may settle");
        let facilitator = Self {
            recipients: read_recipients(&given.pay_to.ok_or_else(none)?.0, &rails)?,
            api_key: given.api_key.map(hash_api_key).transpose()?,
            lease: given.lease_seconds.map_or(20, |it| it.0) * 1000,
            watch: ReorgWatch::new(&given.relaying),
            rails,
            channels,
        };
        if default_store && has_mainnet(&facilitator.rails) {
            return Err(DataFile::Payments.required());
        }
        Ok(facilitator)
    }
}

type Served = (Vec<ServedRail>, Vec<ServedChannels>);

/// There is at least one rail.
fn read_rails(given: &FacilitatorOptions, relaying: &Relaying) -> Result<Served, Error> {
    let (settled, min_amount) = (&given.settled, given.min_amount.as_ref());
    let Some(chains) = &given.chains else { return read_chain("", settled, relaying, min_amount) };
    let rpc_url = settled.rpc_url.as_ref().map(|it| &it.name);
    let [chain, token] = [settled.chain.as_deref(), settled.token.as_deref()];
    if let Some(clash) = chain.map(|it| &it.name).or(rpc_url).or(token.map(|it| &it.name)) {
        let problem = "cannot be used beside `chains`. Move it into each entry";
        return Err(Error::config(format!("`{clash}` {problem}.")));
    }
    let (mut rails, mut channels) = Served::default();
    for entry in &chains.value {
        let (own, own_channels) =
            read_chain(&format!("{}.", entry.name), &entry.value, relaying, min_amount)?;
        if rails.iter().any(|it| it.rail.route().network == own[0].rail.route().network) {
            return Err(entry.error("repeats an earlier entry's chain. List its tokens in one"));
        }
        rails.extend(own);
        channels.extend(own_channels);
    }
    if rails.is_empty() {
        return Err(chains.error("is empty. List at least one chain"));
    }
    Ok((rails, channels))
}

fn read_chain(
    prefix: &str,
    given: &SettledChain,
    relaying: &Relaying,
    min_amount: Option<&Setting<String>>,
) -> Result<Served, Error> {
    let none = || missing(&format!("{prefix}chain"), "a chain's name, such as \"base\"");
    let chain = given.chain.as_deref().ok_or_else(none)?;
    let rpc_url = given.rpc_url.clone().map(|it| it.value.0);
    let (tokens, relay) = (given.token.as_deref().map(one_or_more), relay_for(&name_of(chain)));
    let Relayed { account, rails, channels } =
        (relay.read)(RelayEntry { chain, rpc_url, tokens }, relaying)?;
    if rails.is_empty() {
        return Err(chain.error("has no tokens to settle. Name them in `token`"));
    }
    let least = |route: &Route| {
        let read = |it: &Setting<String>| {
            amount::parse(&it.value, route.decimals).map_err(|problem| it.error(problem))
        };
        min_amount.map_or(Ok(U256::ZERO), read)
    };
    let served = |rail: Box<dyn Rail>| {
        Ok(ServedRail { min_amount: least(rail.route())?, rail, relay, relayer: account.clone() })
    };
    let channels = channels
        .into_iter()
        .map(|it| Ok(ServedChannels { min_amount: least(it.route())?, contract: it }));
    Ok((
        rails.into_iter().map(served).collect::<Result<_, Error>>()?,
        channels.collect::<Result<_, Error>>()?,
    ))
}

fn has_mainnet(rails: &[ServedRail]) -> bool {
    rails.iter().any(|served| !served.rail.route().testnet)
}

fn read_recipients(pay_to: &Setting, rails: &[ServedRail]) -> Result<Option<Vec<String>>, Error> {
    match (pay_to.value.as_str().map(str::trim), has_mainnet(rails)) {
        (Some("*"), false) => return Ok(None),
        (Some("*"), true) => {
            return Err(pay_to.error(
                "is \"*\", which on a mainnet lets anyone spend your gas. List the recipients",
            ));
        }
        _ => {}
    }
    let read = |account: &Setting| read_recipient(account, rails);
    let listed: Vec<_> = one_or_more(pay_to).iter().map(read).collect::<Result<_, _>>()?;
    if listed.is_empty() {
        return Err(pay_to.error("is empty. List at least one address"));
    }
    Ok(Some(listed))
}

/// It must be an account of one of the families served, and the first of those words the refusal.
fn read_recipient(account: &Setting, rails: &[ServedRail]) -> Result<String, Error> {
    let text = account.text()?;
    let served =
        rails.iter().find(|served| (served.relay.spell)(&text).is_some()).unwrap_or(&rails[0]);
    (served.relay.read_account)(account)
}

/// A list, one value, or text with commas as an environment variable would hold it.
fn one_or_more(setting: &Setting) -> Vec<Setting> {
    let Some(text) = setting.value.as_str() else {
        return setting.list().unwrap_or_else(|_| vec![setting.clone()]);
    };
    let items = text.split(',').filter(|item| !item.trim().is_empty());
    items.map(|item| Setting { name: setting.name.clone(), value: item.into() }).collect()
}

fn hash_api_key(key: Setting<String>) -> Result<B256, Error> {
    if key.value.len() < 16 || !key.value.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(key.error("must be at least 16 ASCII characters, without spaces"));
    }
    Ok(keccak256(key.value))
}
