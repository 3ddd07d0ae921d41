//! The pieces that several pages show.

use crate::books::Sale;
use crate::command::words;
use crate::common::*;
use maud::{Markup, html};

/// A relative link, with those members of its query that have a value.
pub fn link(view: &str, members: &[(&str, Option<&str>)]) -> String {
    let given = members.iter().filter_map(|&(name, value)| Some((name, value?)));
    match form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish() {
        query if query.is_empty() => view.into(),
        query => format!("{view}?{query}"),
    }
}

pub fn search_for(text: &str) -> String {
    link("sales", &[("q", Some(text))])
}

/// Puts commas between the thousands of a number's whole part.
pub fn grouped(number: impl ToString) -> String {
    let mut text = number.to_string();
    let whole = text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len());
    (1..whole).rev().filter(|at| (whole - at) % 3 == 0).for_each(|at| text.insert(at, ','));
    text
}

pub fn number(units: U256, decimals: u8) -> String {
    grouped(words::number(units, decimals))
}

pub fn count_of_sales(count: u64) -> String {
    format!("{} sale{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// `part` of `whole`, as a length in SVG.
pub fn percent(part: U256, whole: U256) -> String {
    let share = part.saturating_mul(U256::from(100_000)).checked_div(whole).unwrap_or_default();
    amount::format(share, 3) + "%"
}

/// Says which chain, and whether its money is real.
pub fn network(network: &str) -> Markup {
    html! { (words::network(network)) @if words::is_testnet(network) { " " span.tag { "test" } } }
}

/// Text in any script, which leaves the direction of its neighbours alone.
pub fn tool(name: Option<&str>) -> Markup {
    match name.filter(|it| !it.is_empty()) {
        Some(name) => {
            html! { a href=(link("sales", &[("tool", Some(name))])) { bdi { (words::visible(name)) } } }
        }
        None => html! { span.faint { "Unnamed" } },
    }
}

pub fn payer(address: &str) -> Markup {
    html! { a.hex href=(search_for(address)) title=(words::visible(address)) { (words::shortened(address)) } }
}

pub fn state(sale: &Sale) -> Markup {
    let outstanding = words::voucher(sale).filter(|it| *it != "claimed");
    html! {
        span {
            span class={ "state " (sale.state.name()) } { (words::state(sale)) }
            @if let Some(word) = outstanding { " " span.tag.faint { (word) } }
        }
    }
}

/// The roles keep it a table for a screen reader where a phone's style lays it out otherwise.
pub fn sales_table(sales: &[Sale]) -> Markup {
    html! {
        table.sales role="table" aria-label="Sales, newest first" {
            thead { tr role="row" {
                @for heading in ["Time", "Tool", "Payer", "Network", "State"] {
                    th scope="col" role="columnheader" { (heading) }
                }
                th.number scope="col" role="columnheader" { "Amount" }
            } }
            tbody {
                @for sale in sales {
                    tr role="row" {
                        td role="cell" { a href=(search_for(&sale.id)) { (words::minute(&sale.created_at)) } }
                        td.name role="cell" { (tool(sale.tool.as_deref())) }
                        td role="cell" { (payer(&sale.payer)) }
                        td.faint role="cell" { (network(&sale.network)) }
                        td role="cell" { (state(sale)) }
                        td.number role="cell" { (grouped(words::money(sale, sale.amount))) }
                    }
                }
            }
        }
    }
}
