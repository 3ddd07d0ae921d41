//! Pages of sales, and the search.

use super::layout::Page;
use super::parts::{link, sales_table};
use super::{Query, sale};
use crate::books::{self, SaleState, SalesPage, SalesQuery};
use crate::command::words;
use crate::common::*;
use crate::gate::Gate;
use maud::html;

pub async fn page(host: &dyn Host, query: &Query<'_>) -> Result<Page, Error> {
    let [search, state, tool, cursor] = ["q", "state", "tool", "cursor"].map(|it| query.get(it));
    let id = search.as_deref().and_then(|it| books::read_id(it).ok());
    if let Some(id) = id {
        match Gate::sale(host, id).await {
            Ok(found) => return Ok(sale::page(&found)),
            Err(error) if error.code == "sale_not_found" => {}
            Err(error) => return Err(error),
        }
    }
    let asked = books::read_argument(&json!({"state": state, "tool": tool, "cursor": cursor}))?;
    let found = match &search {
        // An EVM transaction looks like an id, and may have been copied without its `0x`.
        Some(text) => find(host, asked, id.map_or(text.clone(), |it| it.to_string())).await?,
        None => books::sales(host, &asked).await?,
    };

    let here = |state: Option<&str>, cursor: Option<&str>| {
        let (search, tool) = (search.as_deref(), tool.as_deref());
        link("sales", &[("q", search), ("tool", tool), ("state", state), ("cursor", cursor)])
    };
    let states = [None].into_iter().chain(SaleState::ALL.map(|it| Some(it.name())));
    let content = html! {
        div.heading {
            div {
                h1 { "Sales" }
                @for text in search.iter().chain(&tool) {
                    p.faint { "For " bdi { (words::visible(text)) } " · " a.more href="sales" { "Show all" } }
                }
            }
            nav.choices aria-label="State" {
                @for it in states {
                    a href=(here(it.as_deref(), None)) aria-current=[(it == state).then_some("true")] {
                        (it.as_deref().unwrap_or("all"))
                    }
                }
            }
        }
        @if found.sales.is_empty() {
            section.card.empty {
                h2 { "No sales found" }
                @if search.is_some() {
                    p { "Search takes a whole address, a payment's transaction or a sale's id." }
                }
            }
        } @else {
            section.card { (sales_table(&found.sales)) }
        }
        @if cursor.is_some() || found.cursor.is_some() {
            nav.paging aria-label="Paging" {
                @if cursor.is_some() { a.more href=(here(state.as_deref(), None)) { "Newest sales" } }
                @if let Some(older) = &found.cursor {
                    a.more rel="next" href=(here(state.as_deref(), Some(older))) { "Older sales" }
                }
            }
        }
    };
    Ok(Page { search: search.as_deref().map(words::visible), ..Page::new("Sales", content) })
}

/// Chains write accounts and transactions in many ways, so the text is tried as each.
async fn find(host: &dyn Host, mut query: SalesQuery, text: String) -> Result<SalesPage, Error> {
    query.filter.payer = Some(text);
    let by_payer = books::sales(host, &query).await?;
    if !by_payer.sales.is_empty() {
        return Ok(by_payer);
    }
    query.filter.transaction = query.filter.payer.take();
    books::sales(host, &query).await
}
