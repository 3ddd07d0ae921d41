//! The page that a person sees at a paid URL. It has no script and loads nothing.

use crate::chain::presets;
use crate::gate::{Gate, Item};
use crate::prelude::*;
use crate::terms::Resource;
use crate::wire::{HEADER_REQUIRED, HEADER_SIGNATURE, UPTO, X402Challenge};
use maud::{DOCTYPE, Markup, PreEscaped, html};

const STYLE: &str = include_str!("landing.css");

/// One way to pay.
struct Fare<'a> {
    /// In whole tokens. `None` when it depends on the request.
    amount: Option<String>,
    symbol: Option<&'a str>,
    scheme: &'a str,
    network: &'a str,
    asset: &'a str,
    pay_to: &'a str,
}

pub fn of_challenge(challenge: &X402Challenge) -> String {
    let fares = challenge.accepts.iter().map(|terms| Fare {
        amount: terms.extra_text("amountFormatted").map(String::from),
        symbol: terms.extra_text("symbol"),
        scheme: &terms.scheme,
        network: &terms.network,
        asset: &terms.asset,
        pay_to: &terms.pay_to,
    });
    page(&challenge.resource, &fares.collect::<Vec<_>>())
}

/// Needs no effect.
pub fn of_gate(gate: &Gate, url: &str) -> String {
    let fares = gate.price_tags(None).into_iter().map(|tag| Fare {
        amount: tag.formatted(),
        symbol: tag.route.symbol.as_deref(),
        scheme: &tag.route.scheme,
        network: &tag.route.network,
        asset: &tag.route.asset,
        pay_to: &tag.route.pay_to,
    });
    page(&gate.resource(&Item { url, ..Item::default() }), &fares.collect::<Vec<_>>())
}

fn page(resource: &Resource, fares: &[Fare]) -> String {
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
                @for alike in fares.chunk_by(Fare::differs_only_in_scheme) { (section(alike)) }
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

fn section(alike: &[Fare]) -> Markup {
    let Some(fare) = alike.first() else { return html! {} };
    let schemes: Vec<_> = alike.iter().map(|fare| fare.scheme).collect();
    html! {
        section {
            h2 { (fare.price()) }
            dl {
                dt { "Network" } dd { (network_name(fare.network)) }
                dt { "Scheme" } dd { (schemes.join(", ")) }
                dt { "Token" } dd { code { (fare.asset) } }
                dt { "Recipient" } dd { code { (fare.pay_to) } }
            }
        }
    }
}

impl Fare<'_> {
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
