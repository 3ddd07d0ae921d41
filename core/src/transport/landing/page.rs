//! The HTML of a 402, and of a problem.

use super::command::command;
use super::layout::Page;
use super::note::{script_texts, title_of, without_advice};
use super::offer::{Offer, pass_of};
use super::words;
use crate::chain::sign_in::kind_on;
use crate::common::*;
use crate::gate::{Gate, Item, PriceTag};
use crate::terms::Resource;
use crate::wire::channel::BATCH_SETTLEMENT;
use crate::wire::{HEADER_REQUIRED, HEADER_SIGNATURE, PassTerms, X402Challenge};
use maud::{Markup, html};

/// The request that a page answers. Only one that is known whole can be paid for.
#[derive(Clone, Copy)]
pub enum Visit<'a> {
    /// The script repeats it, with this `Accept` header.
    Get { accept: &'a str },
    /// It had a body, which the page does not.
    Form,
    /// The seller serves the page itself, to any method and at any URL.
    Unknown,
}

pub fn of_visit(gate: &Gate, challenge: &X402Challenge, visit: Visit) -> Page {
    page(gate, &challenge.resource, &challenge.accepts, pass_of(challenge), visit)
}

pub fn of_challenge(gate: &Gate, challenge: &X402Challenge) -> String {
    of_visit(gate, challenge, Visit::Unknown).html
}

/// Needs no effect.
pub fn of_gate(gate: &Gate, url: &str) -> String {
    let offer = |PriceTag { route, amount }| {
        let mut terms = route.terms(amount.unwrap_or_default(), 0, false, Object::new());
        // A price that depends on the request has nothing to show.
        terms.extra.retain(|name, _| amount.is_some() || name != "amountFormatted");
        terms
    };
    let plan = gate.pass_plan(None);
    let pass = plan.map(|it| PassTerms { id: String::new(), seconds: it.seconds, calls: it.calls });
    let is_sold = |PriceTag { route, .. }: &PriceTag| {
        pass.is_none() || !route.abilities.meters && kind_on(&route.network).is_some()
    };
    let offers = Vec::from_iter(gate.price_tags(None).into_iter().filter(is_sold).map(offer));
    page(gate, &gate.resource(&Item { url, ..Item::default() }), &offers, pass, Visit::Unknown).html
}

pub fn of_problem(problem: &Problem, visit: Visit) -> Page {
    let may_reload = problem.retry_after_seconds.is_some() && matches!(visit, Visit::Get { .. });
    let content = html! {
        header { h1 { (problem.kind.http_status()) " · Error" } }
        section #status data-step="stop" {
            h2 { (title_of(problem)) }
            p { (without_advice(problem)) }
            p.aside { code { (problem.kind.code()) } }
            @if may_reload { a.button href="" { "Try again" } }
        }
    };
    Page::new(title_of(problem), content, false)
}

fn page(
    gate: &Gate,
    resource: &Resource,
    accepts: &[Terms],
    pass: Option<PassTerms>,
    visit: Visit,
) -> Page {
    let offers = Offer::all(gate, accepts, pass.as_ref());
    let content = html! {
        header {
            h1 #heading { "402 · Payment required" }
            @if let Some(description) = &resource.description { p.lead dir="auto" { (description) } }
            @if !resource.url.is_empty() { p { code { (resource.url) } } }
        }
        @if let Visit::Get { accept } = visit { (purchase(accept, pass.is_some())) }
        fieldset #offers aria-label="Ways to pay" {
            @for alike in offers.chunk_by(Offer::differs_only_in_scheme) {
                (section(alike, &resource.url, visit))
            }
            footer {
                "Any x402 client can pay: it reads the " code { (HEADER_REQUIRED) }
                " header and repeats the request with a " code { (HEADER_SIGNATURE) }
                " header. A plain transfer to the recipient buys nothing."
            }
        }
    };
    Page::new("Payment required", content, matches!(visit, Visit::Get { .. }))
}

/// Empty until the script fills it.
fn purchase(accept: &str, sells_pass: bool) -> Markup {
    let setup = json!({"accept": accept, "texts": script_texts(sells_pass)});
    html! {
        section #status tabindex="-1" data-setup=(to_json(&setup)) {
            div role="status" { h2 #title {} p #text {} }
            div #result {}
            dl #receipt hidden {
                dt { "Payment" } dd #summary {}
                dt { "Transaction" } dd { code #transaction {} }
            }
            button #action hidden {}
        }
    }
}

fn section(alike: &[Offer], url: &str, visit: Visit) -> Markup {
    let Some(offer) = alike.first() else { return html! {} };
    let schemes: Vec<_> = alike.iter().map(|offer| &*offer.scheme).collect();
    let payable = alike.iter().find(|offer| offer.domain().is_some());
    let command = alike.iter().find_map(|offer| command(offer, url));
    let is_live = matches!(visit, Visit::Get { .. });
    html! {
        section {
            h2 { (offer.price()) }
            p { "on " (words::network(&offer.network)) }
            @if offer.is_testnet { p.test { strong { "Test network." } " Not real money." } }
            @if let Some(pass) = offer.pass { p { "Buys a pass: " strong { (words::pass(pass)) } "." } }
            @match (visit, payable) {
                (Visit::Get { .. }, Some(offer)) => {
                    (buttons(offer, true))
                    p.aside.no-wallet { "No browser wallet was found. Open this page in a wallet's browser, or pay another way." }
                }
                (Visit::Get { .. }, None) => p.aside { "This page cannot pay this offer with a browser wallet." },
                (Visit::Form, _) => p.aside { "This page does not have the form that you sent, so it cannot pay for it. Send the request with an x402 client." },
                (Visit::Unknown, _) => {}
            }
            @if is_live && offer.pass.is_some() && offer.chain_id().is_some() {
                p.aside { "If you have one, signing in with its wallet is free." }
                (buttons(offer, false))
            }
            @if let Some(command) = command.filter(|_| !matches!(visit, Visit::Form)) {
                details.spare[is_live && payable.is_some()] open {
                    summary { "Pay from a terminal" }
                    pre { (command) }
                    @if is_live { button.copy.plain hidden { "Copy the command" } }
                    p.aside {
                        "It needs Farebox's npm package, and a private key in " code { "~/farebox.key" }
                        ". It fetches this URL with GET and pays at most once. Press Ctrl-D after the result."
                    }
                }
            }
            details {
                summary { "Details" }
                dl {
                    dt { "Network" } dd { code { (offer.network) } }
                    dt { "Scheme" } dd { (schemes.join(", ")) }
                    @if schemes.contains(&BATCH_SETTLEMENT) {
                        dt { "Deposit" } dd { "For " (BATCH_SETTLEMENT) " only. What is not spent can be taken back." }
                    }
                    dt { "Token" } dd { code { (offer.asset) } }
                    dt { "Recipient" } dd { code { (offer.pay_to) } }
                }
            }
        }
    }
}

/// Where the script puts a button for each wallet, which pays or only signs in.
fn buttons(offer: &Offer, pays: bool) -> Markup {
    let Some(chain) = offer.wallet_chain() else { return html! {} };
    let label = if pays { "Pay with" } else { "Sign in with" };
    let setup = json!({"id": offer.id(), "chain": chain, "pays": pays, "label": label});
    html! { div data-offer=(to_json(&setup)) {} }
}
