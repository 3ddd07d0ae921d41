//! The page that a person sees at a paid URL. It has no script and loads nothing.

use crate::chain::presets;
use crate::common::*;
use crate::gate::{Gate, Item, PriceTag};
use crate::terms::Resource;
use crate::wire::channel::BATCH_SETTLEMENT;
use crate::wire::{HEADER_REQUIRED, HEADER_SIGNATURE, UPTO, X402Challenge};
use maud::{DOCTYPE, Markup, PreEscaped, html};

const STYLE: &str = include_str!("landing.css");

pub fn of_challenge(gate: &Gate, challenge: &X402Challenge) -> String {
    page(gate, &challenge.resource, &challenge.accepts)
}

/// Needs no effect.
pub fn of_gate(gate: &Gate, url: &str) -> String {
    let offer = |PriceTag { route, amount }| {
        let mut terms = route.terms(amount.unwrap_or_default(), 0, false, Object::new());
        // A price that depends on the request has nothing to show.
        terms.extra.retain(|name, _| amount.is_some() || name != "amountFormatted");
        terms
    };
    let offers = Vec::from_iter(gate.price_tags(None).into_iter().map(offer));
    page(gate, &gate.resource(&Item { url, ..Item::default() }), &offers)
}

fn page(gate: &Gate, resource: &Resource, ways: &[Terms]) -> String {
    let tags = gate.price_tags(None);
    let price = |way: &Terms| price(way, &tags);
    let differ_only_in_scheme = |a: &Terms, b: &Terms| {
        (price(a), &a.network, &a.asset, &a.pay_to) == (price(b), &b.network, &b.asset, &b.pay_to)
    };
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
                @for alike in ways.chunk_by(differ_only_in_scheme) { (section(&price(&alike[0]), alike)) }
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

fn section(price: &str, alike: &[Terms]) -> Markup {
    let Some(way) = alike.first() else { return html! {} };
    let schemes: Vec<_> = alike.iter().map(|way| &*way.scheme).collect();
    html! {
        section {
            h2 { (price) }
            dl {
                dt { "Network" } dd { (network_name(&way.network)) }
                dt { "Scheme" } dd { (schemes.join(", ")) }
                @if schemes.contains(&BATCH_SETTLEMENT) {
                    dt { "Deposit" } dd { "For " (BATCH_SETTLEMENT) " only. What is not spent can be taken back." }
                }
                dt { "Token" } dd { code { (way.asset) } }
                dt { "Recipient" } dd { code { (way.pay_to) } }
            }
        }
    }
}

fn price(way: &Terms, tags: &[PriceTag]) -> String {
    // A channel's offer looks the same whether or not its gate meters.
    let is_fixed =
        || tags.iter().any(|it| it.route.made(way) && it.route.abilities.has_fixed_price);
    let is_ceiling = way.scheme == UPTO || way.scheme == BATCH_SETTLEMENT && !is_fixed();
    let symbol = way.extra_text("symbol").unwrap_or("tokens");
    match way.extra_text("amountFormatted") {
        Some(amount) if is_ceiling => format!("Up to {amount} {symbol}"),
        Some(amount) => format!("{amount} {symbol}"),
        None => format!("Priced by request, in {symbol}"),
    }
}

fn network_name(network: &str) -> String {
    match presets::by_network(network) {
        Some(chain) if chain.testnet => format!("{} ({network}), a test network", chain.name),
        Some(chain) => format!("{} ({network})", chain.name),
        None => network.into(),
    }
}
