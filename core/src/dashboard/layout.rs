//! What every page shares: its frame, its style, and the headers that confine it.

use super::DashboardResponse;
use crate::prelude::*;
use base64::engine::general_purpose::STANDARD;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

const STYLE: &str = include_str!("style.css");
const POLICY: &str = "default-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; img-src data:";

#[derive(Default)]
pub struct Page {
    pub status: u16,
    pub title: &'static str,
    /// What the search box holds.
    pub search: Option<String>,
    pub content: Markup,
}

impl Page {
    pub fn new(title: &'static str, content: Markup) -> Self {
        Self { status: 200, title, search: None, content }
    }

    pub fn message(status: u16, title: &'static str, advice: Markup) -> Self {
        let content = html! { section.card.notice role="alert" { h1 { (title) } p { (advice) } } };
        Self { status, ..Self::new(title, content) }
    }

    /// Without a store's name, the page is for a stranger, and says nothing of the books.
    pub fn respond(self, store_name: Option<&str>) -> DashboardResponse {
        let current = |title| (self.title == title).then_some("page");
        let document = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    link rel="icon" href="data:,";
                    title { (self.title) " · Farebox" }
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    header {
                        span.brand { "Farebox" }
                        @if store_name.is_some() {
                            nav aria-label="Pages" {
                                a href="./" aria-current=[current("Overview")] { "Overview" }
                                a href="sales" aria-current=[current("Sales")] { "Sales" }
                            }
                            form role="search" action="sales" {
                                input type="search" name="q" value=[&self.search] required
                                    aria-label="Payer, transaction or sale id"
                                    placeholder="Payer, transaction or sale id"
                                    autocomplete="off" autocapitalize="off" spellcheck="false";
                                button { "Search" }
                            }
                        }
                    }
                    main { (self.content) }
                    @if let Some(name) = store_name {
                        footer { "Read from " (name) ". Days and times are in UTC." }
                    }
                }
            }
        };
        let policy =
            format!("{POLICY}; style-src 'sha256-{}'", STANDARD.encode(Sha256::digest(STYLE)));
        DashboardResponse::new(self.status, document.into_string())
            .with("content-type", "text/html; charset=utf-8")
            .with("content-security-policy", policy)
    }
}

impl DashboardResponse {
    pub(super) fn new(status: u16, body: String) -> Self {
        Self { status, headers: Vec::new(), body }
            .with("cache-control", "no-store")
            .with("cross-origin-opener-policy", "same-origin")
            .with("cross-origin-resource-policy", "same-origin")
            .with("referrer-policy", "no-referrer")
            .with("x-content-type-options", "nosniff")
    }

    pub(super) fn with(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }
}
