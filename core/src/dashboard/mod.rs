//! `farebox dashboard`: the books as pages that only read. They hold no script, and load nothing.

mod access;
mod chart;
mod figures;
mod layout;
mod overview;
mod parts;
mod sale;
mod sales;

use crate::command::words;
use crate::common::*;
use access::{Access, Admission};
use layout::Page;
use maud::html;

/// A request, as the server got it.
#[apply(from_binding!)]
pub struct DashboardRequest {
    method: String,
    /// The path and the query.
    target: String,
    host: Option<String>,
    cookie: Option<String>,
}

#[apply(to_binding!)]
pub struct DashboardResponse {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: String,
}

pub struct Dashboard {
    store_name: String,
    access: spin::Once<Access>,
}

/// The members of a URL's query. An empty one counts as absent.
struct Query<'a>(&'a str);

impl Query<'_> {
    fn get(&self, name: &str) -> Option<String> {
        let found = form_urlencoded::parse(self.0.as_bytes()).find(|(key, _)| key == name);
        found.map(|(_, value)| value.trim().to_owned()).filter(|value| !value.is_empty())
    }
}

impl Dashboard {
    pub fn new(store_name: &str) -> Self {
        Self { store_name: words::visible(store_name), access: spin::Once::new() }
    }

    fn access(&self, host: &dyn Host) -> &Access {
        self.access.call_once(|| Access::new(host))
    }

    pub fn welcome(&self, host: &dyn Host, port: u16) -> String {
        format!(
            "The books in {} are at\n\n  {}\n\nWhoever has this link can read them, on this \
             machine, until you press Ctrl-C.\n",
            self.store_name,
            self.access(host).link(port)
        )
    }

    pub async fn answer(&self, host: &dyn Host, request: &DashboardRequest) -> DashboardResponse {
        let (view, query) = match self.access(host).admit(request) {
            Admission::Let(view, query) => (view, query),
            Admission::Answered(response) => return response,
        };
        let page = match view {
            "" => overview::page(host, &query).await,
            "sales" => sales::page(host, &query).await,
            _ => Ok(Page::message(
                404,
                "There is no such page",
                html! { a href="./" { "See the overview" } },
            )),
        };
        page.unwrap_or_else(failure).respond(Some(&self.store_name))
    }
}

/// A store that fails must never look like one without sales.
fn failure(error: Error) -> Page {
    if error.code == "INVALID_ARGUMENT" {
        let advice = html! { "Part of its address is wrong. " a href="./" { "See the overview" } };
        return Page::message(400, "This link does not work", advice);
    }
    let advice =
        html! { (error.message) " The terminal shows the cause. " a href="" { "Try again" } };
    Page::message(503, "The books cannot be read", advice)
}
