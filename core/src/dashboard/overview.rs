//! The first page: what was earned, from what and whom, and what is unfinished.

use super::Query;
use super::chart::chart;
use super::figures::{Revenue, Unfinished};
use super::layout::Page;
use super::parts::{self, count_of_sales, grouped, link, number, percent};
use crate::books::{self, SaleState, SalesQuery, Total};
use crate::command::words;
use crate::common::*;
use maud::{Markup, html};

const PERIODS: [(u64, &str); 4] = [(7, "7 days"), (30, "30 days"), (90, "90 days"), (365, "Year")];
const USUAL_DAYS: u64 = 30;
const RECENT_SALES: u64 = 10;
const TOP: usize = 5;

pub async fn page(host: &dyn Host, query: &Query<'_>) -> Result<Page, Error> {
    let latest = SalesQuery { limit: Some(Whole(RECENT_SALES)), ..SalesQuery::default() };
    let recent = books::sales(host, &latest).await?;
    if recent.sales.is_empty() {
        return Ok(Page::new("Overview", no_sales_yet()));
    }
    let asked = query.get("days").and_then(|it| it.parse().ok());
    let days = asked.filter(|it| PERIODS.iter().any(|(days, _)| days == it)).unwrap_or(USUAL_DAYS);
    let since = (host.now() / DAY + 1).saturating_sub(days) * DAY;
    let revenue = Revenue::since(host, since).await?;
    let mut unfinished = Vec::new();
    for state in [SaleState::Owed, SaleState::Refunding, SaleState::Pending] {
        unfinished.push(Unfinished::read(host, state).await?);
    }

    let asset = query.get("asset");
    let chosen = revenue.tokens.iter().find(|it| Some(key_of(it)) == asset);
    let chosen = chosen.or(revenue.tokens.first());
    let here = |days: u64, asset: Option<&str>| {
        link("./", &[("days", Some(&days.to_string())), ("asset", asset)])
    };
    let content = html! {
        div.heading {
            h1 { "Overview" }
            nav.choices aria-label="Period" {
                @for (length, name) in PERIODS {
                    a href=(here(length, asset.as_deref())) aria-current=[(length == days).then_some("true")] { (name) }
                }
            }
        }
        @if revenue.tokens.len() > 1 {
            nav.tokens aria-label="Token" {
                @for token in &revenue.tokens {
                    a href=(here(days, Some(&key_of(token)))) aria-current=[(Some(token) == chosen).then_some("true")] {
                        b { (number(token.net, token.decimals)) " " (symbol(token)) } " "
                        span.faint { (parts::network(&token.network)) }
                    }
                }
            }
        }
        @if let Some(token) = chosen {
            (headline(token, of_token(&revenue.payers, token).len()))
            section.card {
                div.heading {
                    h2 { "Revenue by day" }
                    p.legend aria-hidden="true" { span.net { "Net" } span.back { @if token.lost.is_zero() { "Refunded or owed" } @else { "Refunded, owed or lost" } } }
                }
                (chart(token, &of_token(&revenue.days, token), since, days))
            }
        } @else {
            section.card.empty {
                h2 { "Nothing was paid in the last " (days) " days" }
                p { "Choose a longer period, or see the sales below." }
            }
        }
        section.card {
            div.heading { h2 { "Unfinished" } p.faint { "Of any age" } }
            div.unfinished { @for it in &unfinished { (unfinished_sales(it)) } }
        }
        @if let Some(token) = chosen {
            div.pair {
                (ranking("Top tools", "Tool", &of_token(&revenue.tools, token)))
                (ranking("Top payers", "Payer", &of_token(&revenue.payers, token)))
            }
        }
        section.card {
            div.heading {
                h2 { "Recent sales" }
                @if let Some(cursor) = &recent.cursor {
                    a.more href=(link("sales", &[("cursor", Some(cursor))])) { "Older sales" }
                }
            }
            (parts::sales_table(&recent.sales))
        }
    };
    Ok(Page::new("Overview", content))
}

fn no_sales_yet() -> Markup {
    html! {
        section.card.empty {
            h1 { "No sales yet" }
            p { "Each payment appears here as soon as a buyer presents it." }
            p {
                "Expected some? Give " code { "--store" } " the store that your gate has, and for Redis its "
                code { "--prefix" } ". On a test network, a gate without a " code { "store" }
                " keeps its sales in memory, where this page cannot see them."
            }
        }
    }
}

fn key_of(token: &Total) -> String {
    format!("{}/{}", token.network, token.asset)
}

fn symbol(token: &Total) -> String {
    words::token(token.symbol.as_deref(), &token.asset)
}

fn of_token<'a>(totals: &'a [Total], token: &Total) -> Vec<&'a Total> {
    totals.iter().filter(|it| it.network == token.network && it.asset == token.asset).collect()
}

fn headline(token: &Total, payers: usize) -> Markup {
    let money = |units| html! { (number(units, token.decimals)) " " small { (symbol(token)) } };
    let figure = |name: &str, value: Markup, note: Markup| {
        html! { div.card { dt { (name) } dd.figure { (value) } dd.faint { (note) } } }
    };
    let from = html! { "from " (grouped(payers)) @if payers == 1 { " payer" } @else { " payers" } };
    html! {
        dl.headline {
            (figure("Net revenue", money(token.net), html! { "on " (parts::network(&token.network)) }))
            (figure("Paid sales", html! { (grouped(token.count)) }, from))
            (figure("Refunded", money(token.refunded), html! { "of " (number(token.amount, token.decimals)) " paid" }))
            (figure("Owed", money(token.owed), html! { "to buyers" }))
        }
        @if !(token.unclaimed.is_zero() && token.lost.is_zero()) {
            dl.headline {
                (figure("Unclaimed", money(token.unclaimed), html! { "earned by vouchers, and not yet paid out" }))
                (figure("Lost", money(token.lost), html! { "withdrawn by payers before the claim" }))
            }
        }
    }
}

fn unfinished_sales(Unfinished { state, count, sums }: &Unfinished) -> Markup {
    let meaning = match state {
        SaleState::Owed => "Paid, with no result",
        SaleState::Refunding => "On the way back to the payer",
        _ => "Being paid, or still running",
    };
    html! {
        div {
            h3 {
                span class={ "state " @if *count > 0 { (state.name()) } } { (state.name()) } " "
                @if *count == 0 {
                    span.faint { "None" }
                } @else {
                    a.more href=(link("sales", &[("state", Some(&state.name()))])) { (count_of_sales(*count)) }
                }
            }
            p.faint { (meaning) }
            @for (sale, sum) in sums.values() {
                p { b { (grouped(words::money(sale, *sum))) } " " span.faint { (parts::network(&sale.network)) } }
            }
        }
    }
}

fn ranking(title: &str, heading: &str, totals: &[&Total]) -> Markup {
    let mut top = totals.to_vec();
    top.sort_by_key(|it| core::cmp::Reverse(it.net));
    top.truncate(TOP);
    let places = top.iter().map(|it| words::places(it.net, it.decimals)).max().unwrap_or(0);
    html! {
        section.card {
            div.heading { h2 { (title) } @if totals.len() > TOP { p.faint { (TOP) " of " (grouped(totals.len())) } } }
            table.ranking aria-label=(title) {
                thead { tr { th scope="col" { (heading) } th.number scope="col" { "Sales" } th.number scope="col" { "Net" } } }
                tbody {
                    @for total in &top {
                        tr {
                            td.name {
                                @match &total.payer {
                                    Some(payer) => (parts::payer(payer)),
                                    None => (parts::tool(total.tool.as_deref())),
                                }
                                svg aria-hidden="true" { rect.net width=(percent(total.net, top[0].net)) height="100%" rx="2" {} }
                            }
                            td.number { (grouped(total.count)) }
                            td.number { (grouped(words::padded(total.net, total.decimals, places))) }
                        }
                    }
                }
            }
        }
    }
}
