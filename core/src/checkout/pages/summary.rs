//! A purchase, for a person to read. Others wrote most of its text, which is escaped, cut to
//! size, and kept in boxes of its own so that it cannot reorder or cover ours.

use crate::checkout::cards::CardRecord;
use crate::checkout::money;
use crate::checkout::transaction::approval::Review;
use crate::checkout::ucp::{Checkout, LineItem, MerchantMessage};
use crate::prelude::*;
use maud::{Markup, html};

const MAX_NAME_CHARS: usize = 200;
const MAX_MESSAGE_CHARS: usize = 5_000;
const MAX_LINKS: usize = 10;
/// Each row is one line of an address.
const ADDRESS: [&[&str]; 6] = [
    &["name", "full_name", "first_name", "last_name"],
    &["street_address"],
    &["extended_address"],
    &["address_locality", "address_region", "postal_code"],
    &["address_country"],
    &["phone_number"],
];

pub(super) fn purchase(review: &Review) -> Markup {
    let checkout = &review.checkout;
    let origin = &review.origin.to_string();
    html! {
        dl {
            dt { "Merchant" }
            dd { strong { (origin.rsplit("://").next().unwrap_or(origin)) } }
            @if let Some(order) = &checkout.order { dt { "Order" } dd { (name(&order.id)) } }
            @for destination in checkout.destinations() {
                dt { "Goes to" }
                dd { @for line in address(destination) { div { (name(&line)) } } }
            }
            @if let Some(email) = checkout.buyer["email"].as_str() {
                dt { "Email" }
                dd { (name(email)) }
            }
        }
        (bill(checkout))
        @for message in checkout.messages.iter().filter(|message| is_for_buyer(message)) {
            blockquote {
                div.hint { "The merchant says" }
                div { (clip(&message.content, MAX_MESSAGE_CHARS)) }
            }
        }
        @if !checkout.links.is_empty() {
            p.hint.links {
                span { "From the merchant:" }
                @for link in checkout.links.iter().take(MAX_LINKS) {
                    @let title = link.title.clone().unwrap_or_else(|| label(&link.kind));
                    a href=(link.url) target="_blank" rel="noreferrer" { (name(&title)) }
                }
            }
        }
    }
}

pub(super) fn total(checkout: &Checkout) -> String {
    let minor = checkout.total().and_then(|total| total.try_into().ok());
    minor.map_or_else(|| "not stated".into(), |minor| money::display(minor, &checkout.currency))
}

pub(super) fn method_name(card: &CardRecord) -> String {
    match card.vaulted() {
        Some(card) => format!("{} ending in {}", label(&card.brand), card.last4),
        None => "Pay at the merchant".into(),
    }
}

/// The last row is our own, so that the merchant's labels cannot disguise what is paid.
fn bill(checkout: &Checkout) -> Markup {
    let show = |minor| money::display(minor, &checkout.currency);
    html! {
        table {
            tbody.items {
                @for line in &checkout.line_items {
                    @let item = &line.item;
                    tr {
                        th scope="row" {
                            div { (name(if item.title.is_empty() { &item.id } else { &item.title })) }
                            div.hint {
                                @if let Some(each) = cost(line, 1).filter(|_| line.quantity > 1) {
                                    (line.quantity) " × " (show(each))
                                } @else {
                                    "Quantity " (line.quantity)
                                }
                            }
                        }
                        td { @if let Some(all) = cost(line, line.quantity) { (show(all)) } }
                    }
                }
            }
            tbody.sums {
                @for entry in checkout.totals.iter().filter(|entry| entry.kind != "total") {
                    @let text = entry.display_text.clone().unwrap_or_else(|| label(&entry.kind));
                    tr { th scope="row" { (name(&text)) } td { (show(entry.amount)) } }
                }
            }
            tfoot { tr { th scope="row" { "Total" } td { (total(checkout)) } } }
        }
    }
}

fn cost(line: &LineItem, quantity: u64) -> Option<i64> {
    line.item.price?.checked_mul(quantity)?.try_into().ok()
}

/// A place to pick up from holds its address one level down.
fn address(destination: &Value) -> Vec<String> {
    let part = |key: &&str| destination[*key].as_str().or(destination["address"][*key].as_str());
    let line = |keys: &[&str]| keys.iter().filter_map(part).collect::<Vec<_>>().join(" ");
    ADDRESS.into_iter().map(line).filter(|line| !line.is_empty()).collect()
}

/// A recoverable error is the agent's to fix.
fn is_for_buyer(message: &MerchantMessage) -> bool {
    message.severity.as_deref() != Some("recoverable")
        || message.presentation.as_deref() == Some("disclosure")
}

/// `items_discount` reads `Items discount`.
fn label(identifier: &str) -> String {
    let mut words = identifier.replace('_', " ");
    if let Some(initial) = words.get_mut(..1) {
        initial.make_ascii_uppercase();
    }
    words
}

fn name(text: &str) -> String {
    clip(text, MAX_NAME_CHARS)
}

fn clip(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
