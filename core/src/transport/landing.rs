//! The page that a person sees at a paid URL. It has no script and loads nothing.

use crate::chain::presets;
use crate::gate::{Gate, Item};
use crate::prelude::*;
use crate::terms::Resource;
use crate::wire::{HEADER_REQUIRED, HEADER_SIGNATURE, UPTO, X402Challenge};
use maud::{DOCTYPE, Markup, PreEscaped, html};

const STYLE: &str = include_str!("landing.css");

struct WayToPay<'a> {
    /// In whole tokens. `None` when it depends on the request.
    amount: Option<String>,
    symbol: Option<&'a str>,
    scheme: &'a str,
    network: &'a str,
    asset: &'a str,
    pay_to: &'a str,
}

pub fn of_challenge(challenge: &X402Challenge) -> String {
    let ways = challenge.accepts.iter().map(|terms| WayToPay {
        amount: terms.extra_text("amountFormatted").map(String::from),
        symbol: terms.extra_text("symbol"),
        scheme: &terms.scheme,
        network: &terms.network,
        asset: &terms.asset,
        pay_to: &terms.pay_to,
    });
    page(&challenge.resource, &ways.collect::<Vec<_>>())
}

/// Needs no effect.
pub fn of_gate(gate: &Gate, url: &str) -> String {
    let ways = gate.price_tags(None).into_iter().map(|tag| WayToPay {
        amount: tag.formatted(),
        symbol: tag.route.symbol.as_deref(),
        scheme: &tag.route.scheme,
        network: &tag.route.network,
        asset: &tag.route.asset,
        pay_to: &tag.route.pay_to,
    });
    page(&gate.resource(&Item { url, ..Item::default() }), &ways.collect::<Vec<_>>())
}

fn page(resource: &Resource, ways: &[WayToPay]) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            title { "Payment required" }
            style { (PreEscaped(STYLE)) }
            main {
                header {
                    h1 { "402 · Payment required" }
                    @if let Some(description) = &resource.description { p dir="auto" { (description) } }
                    @if !resource.url.is_empty() { p { code { (resource.url) } } }
                }
                @for alike in ways.chunk_by(WayToPay::differs_only_in_scheme) { (section(alike)) }
                footer {
                    "Pay with an x402 client: it reads the " code { (HEADER_REQUIRED) }
                    " header of this response and repeats the request with a "
                    code { (HEADER_SIGNATURE) } " header. A plain transfer to the recipient buys nothing."
                }
            }
        }
    };
    page.into_string()
}

fn section(alike: &[WayToPay]) -> Markup {
    let Some(way) = alike.first() else { return html! {} };
    let schemes: Vec<_> = alike.iter().map(|way| way.scheme).collect();
    html! {
        section {
            h2 { (way.price()) }
            dl {
                dt { "Network" } dd { (network_name(way.network)) }
                dt { "Scheme" } dd { (schemes.join(", ")) }
                dt { "Token" } dd { code { (way.asset) } }
                dt { "Recipient" } dd { code { (way.pay_to) } }
            }
        }
    }
}

impl WayToPay<'_> {
    fn price(&self) -> String {
        let symbol = self.symbol.unwrap_or("tokens");
        match &self.amount {
            Some(amount) if self.scheme == UPTO => format!("Up to {amount} {symbol}"),
            Some(amount) => format!("{amount} {symbol}"),
            None => format!("Priced by request, in {symbol}"),
        }
    }

    fn differs_only_in_scheme(&self, other: &Self) -> bool {
        (self.price(), self.network, self.asset, self.pay_to)
            == (other.price(), other.network, other.asset, other.pay_to)
    }
}

fn network_name(network: &str) -> String {
    let id = network.strip_prefix("eip155:").and_then(|id| id.parse().ok());
    match id.and_then(presets::by_id) {
        Some(chain) if chain.testnet => format!("{} ({network}), a test network", chain.name),
        Some(chain) => format!("{} ({network})", chain.name),
        None => network.into(),
    }
}
