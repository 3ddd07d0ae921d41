//! Reads the options of an entry on a chain that the core does not know.

use super::{Driver, ForeignRail};
use crate::chain::options::{CustomToken, Id};
use crate::common::*;
use crate::rail::supported::Supported;
use crate::rail::{Abilities, AcceptEntry, Rail, Route, Setup};
use crate::wire::EXACT;

const MAX_ACCOUNT_CHARS: usize = 256;

pub fn rail_for(
    network: String,
    driver: Option<&Driver>,
    AcceptEntry { token, pay_to, .. }: &AcceptEntry,
    setup: &Setup,
) -> Result<Box<dyn Rail>, Error> {
    if !setup.offers_exact_on(&network)? {
        return Err(Error::config(format!("`exact` is false, but {network} has no other scheme.")));
    }
    let usual = || setup.facilitator.clone().filter(|it| it.can_verify());
    let facilitator = driver.map(Driver::facilitator).or_else(usual).ok_or_else(|| {
        Error::config(format!(
            "Payments on {network} need a `facilitator` that can verify and settle them, or one of \
             your own `drivers`."
        ))
    })?;
    if token.options().is_err() {
        let problem = format!("must be an object with `address` and `decimals` on {network}");
        return Err(token.error(problem));
    }
    let token = CustomToken::read_with(token, &["extra"])?;
    let route = Route {
        scheme: driver.and_then(|it| it.scheme.clone()).map_or(EXACT.into(), |it| it.value),
        asset: read_account(&token.address)?,
        decimals: token.decimals(None)?,
        symbol: token.symbol,
        pay_to: read_account(&pay_to.read()?)?,
        method: None,
        testnet: driver.is_some_and(|driver| driver.testnet == Some(true)),
        network,
        // Without a driver to name the payment, each respelt copy would get a run on credit.
        abilities: Abilities { must_settle_first: driver.is_none(), ..Abilities::default() },
    };
    let (extra, driver) = (token.extra.unwrap_or_default(), driver.cloned());
    Ok(Box::new(ForeignRail { route, extra, supported: Supported::new(facilitator), driver }))
}

fn read_account(account: &Id) -> Result<String, Error> {
    let text = account.to_text()?;
    let is_one_word = (1..=MAX_ACCOUNT_CHARS).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_graphic());
    if is_one_word { Ok(text) } else { Err(account.error("must be an address, without spaces")) }
}
