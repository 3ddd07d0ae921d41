//! Builds a facilitator from a user's options.

use super::{FacilitatorService, Lane, chains};
use crate::amount;
use crate::chain::evm;
use crate::chain::keys::Family;
use crate::error::Error;
use crate::options::{Options, Setting};
use crate::prelude::*;
use crate::rail::{Relaying, Watch};
use crate::store::DataFile;
use alloy_primitives::{B256, keccak256};

impl FacilitatorService {
    pub fn new(mut options: Options, default_store: bool) -> Result<Self, Error> {
        let relaying = Relaying::read(&mut options)?;
        let min_amount = options.take("minAmount");
        let mut lanes = Vec::new();
        for chains::Served { family, relayer, rails } in chains::read(&mut options, &relaying)? {
            for rail in rails {
                let read = |setting: &Setting| {
                    amount::parse(&setting.text()?, rail.route().decimals)
                        .map_err(|problem| setting.error(problem))
                };
                let min_amount = min_amount.as_ref().map(read).transpose()?.unwrap_or_default();
                lanes.push(Lane { rail, family, relayer: relayer.clone(), min_amount });
            }
        }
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

/// It must be an account of one of the families served.
fn read_recipient(account: &Setting, lanes: &[Lane]) -> Result<String, Error> {
    let serves = |family| lanes.iter().any(|lane| lane.family == family);
    let is_solanas = serves(Family::Solana) && Family::Solana.spell(&account.text()?).is_some();
    match is_solanas || !serves(Family::Evm) {
        #[cfg(feature = "full")]
        true => crate::chain::svm::read_address(account).map(|it| it.to_string()),
        _ => evm::read_address(account).map(|it| it.to_string()),
    }
}

/// A list, one value, or text with commas as an environment variable would hold it.
pub(super) fn one_or_more(setting: &Setting) -> Vec<Setting> {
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
