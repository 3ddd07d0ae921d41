//! One sale, with nothing shortened.

use super::layout::Page;
use super::parts::{self, grouped, search_for};
use crate::books::Sale;
use crate::command::words::{self, visible};
use maud::html;

pub fn page(sale: &Sale) -> Page {
    let money = |units| grouped(words::money(sale, units));
    let promised = sale.refund.as_ref().map(|it| it.amount).unwrap_or_default();
    let is_lost = sale.channel.as_ref().is_some_and(|it| !it.lost.is_zero());
    let content = html! {
        div.heading { h1 { "Sale of " (money(sale.amount)) } (parts::state(sale)) }
        section.card {
            dl.facts {
                dt { "Tool" } dd { (parts::tool(sale.tool.as_deref())) }
                dt { "Made" } dd { (words::minute(&sale.created_at)) }
                dt { "Last changed" } dd { (words::minute(&sale.updated_at)) }
                dt { "Payer" } dd { a.hex href=(search_for(&sale.payer)) { (visible(&sale.payer)) } }
                dt { "Paid to" } dd.hex { (visible(&sale.pay_to)) }
                dt { "Network" } dd { (parts::network(&sale.network)) }
                dt { "Token" } dd.hex { (visible(&sale.asset)) }
                @if let Some(channel) = &sale.channel {
                    dt { "Channel" } dd.hex { (visible(&channel.id)) }
                    @for (name, units) in [("Unclaimed", channel.unclaimed), ("Lost", channel.lost)] {
                        @if !units.is_zero() { dt { (name) } dd { (money(units)) } }
                    }
                } @else {
                    dt { "Transaction" } dd.hex { (visible(sale.transaction.as_deref().unwrap_or("None is known"))) }
                }
                dt { "Id" } dd.hex { (sale.id) }
            }
        }
        @for part in sale.refund.iter().flat_map(|it| &it.parts) {
            section.card {
                div.heading { h2 { "Refund of " (money(part.amount)) } }
                dl.facts {
                    dt { "Begun" } dd { (words::minute(&part.created_at)) }
                    dt { "Transaction" } dd.hex { (visible(part.transaction.as_deref().unwrap_or("On its way"))) }
                    @if let Some(reason) = &part.reason { dt { "Reason" } dd { bdi { (visible(reason)) } } }
                }
            }
        }
        @if sale.state.is_paid() && promised < sale.amount && !is_lost {
            section.card {
                div.heading { h2 { "To refund it" } }
                p.faint { "This page only reads. Run this with the same " code { "--store" } ":" }
                code.command { "farebox refund " (sale.id) }
            }
        }
    };
    Page::new("Sale", content)
}
