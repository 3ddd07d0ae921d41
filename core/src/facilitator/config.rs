//! Builds a facilitator from a user's options.

use super::{FacilitatorService, Lane};
use crate::amount;
use crate::error::Error;
use crate::options::{Options, Setting};
use crate::prelude::*;
use crate::rail::{Rail, RelayEntry, Relaying, Watch, name_of, relay_for};
use crate::store::DataFile;
use alloy_primitives::{B256, keccak256};

impl FacilitatorService {
    pub fn new(mut options: Options, default_store: bool) -> Result<Self, Error> {
        let relaying = Relaying::read(&mut options)?;
        let min_amount = options.take("minAmount");
        let lanes = read_lanes(&mut options, &relaying, min_amount.as_ref())?;
        let pay_to = options.require("payTo", "the addresses whose payments it may settle")?;
        let facilitator = Self {
            recipients: read_recipients(&pay_to, &lanes)?,
            api_key: options.read("apiKey", read_api_key)?,
            lease: options.read("leaseSeconds", |n| n.integer(1, 3_600))?.unwrap_or(20) * 1000,
            watch: Watch::read(&mut options)?,
            lanes,
        };
        options.finish()?;
        if default_store && has_mainnet(&facilitator.lanes) {
            return Err(DataFile::Payments.required());
        }
        Ok(facilitator)
    }
}

/// Reads `chain`, `rpcUrl` and `token`, or `chains`, a list of the same. There is at least one lane.
fn read_lanes(
    options: &mut Options,
    relaying: &Relaying,
    min_amount: Option<&Setting>,
) -> Result<Vec<Lane>, Error> {
    let Some(chains) = options.take("chains") else {
        return read_chain(options, relaying, min_amount);
    };
    if let Some(clash) = ["chain", "rpcUrl", "token"].into_iter().find_map(|it| options.take(it)) {
        return Err(clash.error("cannot be used beside `chains`. Move it into each entry"));
    }
    let mut lanes: Vec<Lane> = Vec::new();
    for entry in chains.list()? {
        let mut options = entry.options()?;
        let own = read_chain(&mut options, relaying, min_amount)?;
        options.finish()?;
        if lanes.iter().any(|it| it.rail.route().network == own[0].rail.route().network) {
            return Err(entry.error("repeats an earlier entry's chain. List its tokens in one"));
        }
        lanes.extend(own);
    }
    if lanes.is_empty() {
        return Err(chains.error("is empty. List at least one chain"));
    }
    Ok(lanes)
}

fn read_chain(
    options: &mut Options,
    relaying: &Relaying,
    min_amount: Option<&Setting>,
) -> Result<Vec<Lane>, Error> {
    let chain = options.require("chain", "a chain's name, such as \"base\"")?;
    let rpc_url = options.read("rpcUrl", Setting::url)?;
    let tokens = options.take("token").as_ref().map(one_or_more);
    let relay = relay_for(&name_of(&chain));
    let (relayer, rails) = (relay.read)(RelayEntry { chain: &chain, rpc_url, tokens }, relaying)?;
    if rails.is_empty() {
        return Err(chain.error("has no tokens to settle. Name them in `token`"));
    }
    let lane = |rail: Box<dyn Rail>| {
        let read = |it: &Setting| {
            amount::parse(&it.text()?, rail.route().decimals).map_err(|problem| it.error(problem))
        };
        let min_amount = min_amount.map(read).transpose()?.unwrap_or_default();
        Ok(Lane { rail, relay, relayer: relayer.clone(), min_amount })
    };
    rails.into_iter().map(lane).collect()
}

fn has_mainnet(lanes: &[Lane]) -> bool {
    lanes.iter().any(|lane| !lane.rail.route().testnet)
}

fn read_recipients(pay_to: &Setting, lanes: &[Lane]) -> Result<Option<Vec<String>>, Error> {
    match (pay_to.value.as_str().map(str::trim), has_mainnet(lanes)) {
        (Some("*"), false) => return Ok(None),
        (Some("*"), true) => {
            return Err(pay_to.error(
                "is \"*\", which on a mainnet lets anyone spend your gas. List the recipients",
            ));
        }
        _ => {}
    }
    let read = |account: &Setting| read_recipient(account, lanes);
    let listed: Vec<_> = one_or_more(pay_to).iter().map(read).collect::<Result<_, _>>()?;
    if listed.is_empty() {
        return Err(pay_to.error("is empty. List at least one address"));
    }
    Ok(Some(listed))
}

/// It must be an account of one of the families served, and the first of those words the refusal.
fn read_recipient(account: &Setting, lanes: &[Lane]) -> Result<String, Error> {
    let text = account.text()?;
    let lane = lanes.iter().find(|lane| (lane.relay.spell)(&text).is_some()).unwrap_or(&lanes[0]);
    (lane.relay.read_account)(account)
}

/// A list, one value, or text with commas as an environment variable would hold it.
fn one_or_more(setting: &Setting) -> Vec<Setting> {
    let Some(text) = setting.value.as_str() else {
        return setting.list().unwrap_or_else(|_| vec![setting.clone()]);
    };
    let items = text.split(',').filter(|item| !item.trim().is_empty());
    items.map(|item| Setting { name: setting.name.clone(), value: item.into() }).collect()
}

fn read_api_key(setting: &Setting) -> Result<B256, Error> {
    let key = setting.text()?;
    if key.len() < 16 || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(setting.error("must be at least 16 ASCII characters, without spaces"));
    }
    Ok(keccak256(key))
}
