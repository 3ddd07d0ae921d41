//! Reads the options of an entry on a chain that the core does not know.

use super::{Backend, Driver, ForeignRail};
use crate::error::Error;
use crate::json::Object;
use crate::options::Setting;
use crate::prelude::*;
use crate::rail::options::SettleOptions;
use crate::rail::supported::Supported;
use crate::rail::{Abilities, Entry, Rail, Route};
use crate::wire::EXACT;

const MAX_ACCOUNT_CHARS: usize = 256;

pub fn rail_for(
    network: String,
    driver: Option<&Driver>,
    Entry { token, pay_to, .. }: &Entry,
    settling: &SettleOptions,
) -> Result<Box<dyn Rail>, Error> {
    if !settling.offers_exact_on(&network)? {
        return Err(Error::config(format!("`exact` is false, but {network} has no other scheme.")));
    }
    let backend = match (driver, settling.facilitator.clone()) {
        (Some(driver), _) => Backend::Driver(driver.clone()),
        (None, Some(facilitator)) if facilitator.can_verify() => {
            Backend::Facilitator(Supported::new(facilitator))
        }
        (None, _) => {
            return Err(Error::config(format!(
                "Payments on {network} need a `facilitator` that can verify and settle them, or \
                 one of your own `drivers`."
            )));
        }
    };
    let mut token = token.options().map_err(|_| {
        token.error(format!("must be an object with `address` and `decimals` on {network}"))
    })?;
    let route = Route {
        scheme: driver.map_or(EXACT.into(), |driver| driver.scheme.clone()),
        asset: read_account(&token.require("address", "the token's id on its chain")?)?,
        decimals: token.require("decimals", "the token's decimals, such as 6")?.integer(0, 36)?
            as u8,
        symbol: token.read("symbol", Setting::text)?,
        pay_to: read_account(pay_to)?,
        method: None,
        testnet: driver.is_some_and(|driver| driver.testnet),
        network,
        // Without a driver to name the payment, each respelt copy would get a run on credit.
        abilities: Abilities { must_settle_first: driver.is_none(), ..Abilities::default() },
    };
    let extra = token.read("extra", read_extra)?.unwrap_or_default();
    token.finish()?;
    Ok(Box::new(ForeignRail { route, extra, backend }))
}

/// Some chains number their tokens.
fn read_account(setting: &Setting) -> Result<String, Error> {
    let text = setting.value.as_u64().map_or_else(|| setting.text(), |id| Ok(id.to_string()))?;
    let is_one_word = (1..=MAX_ACCOUNT_CHARS).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_graphic());
    if is_one_word { Ok(text) } else { Err(setting.error("must be an address, without spaces")) }
}

fn read_extra(setting: &Setting) -> Result<Object, Error> {
    setting.options()?;
    Ok(setting.value.as_object().cloned().unwrap_or_default())
}
