//! The shell command that pays an offer with `farebox wallet`.

use super::offer::Offer;
use super::{plain_json, words};
use crate::chain::presets;
use crate::chain::sign_in::domain_of;
use crate::chain::transfer::SIGNED_PROOF;
use crate::common::*;
use crate::options::is_loopback;
use crate::wire::channel::BATCH_SETTLEMENT;
use crate::wire::{EIP3009, EXACT, TRANSFER_METHOD, UPTO};

/// For a `GET` of `url`. `None` if flags cannot name the offer's chain, token or scheme.
///
/// Of the seller's and the buyer's text, only the URL gets in, and it stays inside its quotes.
pub(super) fn command(offer: &Offer, url: &str) -> Option<String> {
    let (scheme, _) = url.split_once("://").filter(|it| matches!(it.0, "http" | "https"))?;
    let (chain, token, price) =
        (words::preset_name(&offer.network)?, token(offer)?, offer.figure()?);
    // A ledger of its own spends no agent's budget, and refuses a command that is run twice.
    let ledger = hex::encode(&hash_parts(&[url.as_bytes(), offer.id().as_bytes()])[..4]);
    let mut flags = format!(
        "--key-file ~/farebox.key --chains {chain} --tokens {token} --max-amount {price} \
         --max-total {price} --ledger page-{ledger}{}",
        scheme_flag(offer)?
    );
    let host = domain_of(url)?;
    let origin = format!("{scheme}://{host}");
    if is_loopback(&origin) && crate::transport::site::is_host(host) {
        flags += &format!(" --allow-private '{origin}'");
    }
    let params = json!({"name": "pay_url", "arguments": {"url": url}});
    let call =
        plain_json(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}));
    // The wallet stops when its input ends, which `cat` leaves to the person.
    Some(format!("{{ printf '%s\\n' '{call}'; cat; }} | farebox wallet {flags}"))
}

/// The payer takes a symbol for its own preset of that name.
fn token<'a>(offer: &'a Offer) -> Option<&'a str> {
    match presets::by_network(&offer.network) {
        Some(chain) => {
            chain.tokens.iter().find(|it| offer.asset.parse() == Ok(it.address)).map(|it| it.symbol)
        }
        None => {
            offer.extra_text("symbol").filter(|it| ["USDC", "USDT", "USDG", "PYUSD"].contains(it))
        }
    }
}

fn scheme_flag(offer: &Offer) -> Option<&'static str> {
    match &*offer.scheme {
        EXACT
            if offer.chain_id().is_none() || offer.extra_text(TRANSFER_METHOD) == Some(EIP3009) =>
        {
            Some("")
        }
        EXACT | UPTO => Some(" --approve-permit2"),
        BATCH_SETTLEMENT => Some(" --channels"),
        SIGNED_PROOF => Some(" --onchain-proof"),
        _ => None,
    }
}
