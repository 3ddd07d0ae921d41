//! What every page shares: its frame, its style, and the headers that confine it.

use super::PageResponse;
use crate::checkout::stripe::Stripe;
use crate::guard::WebUrl;
use crate::prelude::*;
use base64::engine::general_purpose::STANDARD;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

const STYLE: &str = include_str!("style.css");
const CARD_SCRIPT: &str = include_str!("card.js");
const POLICY: &str = "default-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; img-src data:";
/// Links are secrets. With `no-referrer`, browsers would also blank a form's `Origin`.
const REFERRER_POLICY: &str = "same-origin";

/// It is displayed as its CSS class.
#[derive(Clone, Copy, PartialEq, Display)]
#[display(rename_all = "lowercase")]
pub(super) enum Tone {
    Plain,
    Good,
    Bad,
}

pub(super) struct Page {
    title: &'static str,
    tone: Tone,
    content: Markup,
    /// What the page may load besides its style.
    sources: String,
}

impl Page {
    pub fn new(tone: Tone, title: &'static str, content: Markup) -> Self {
        Self { title, tone, content, sources: String::new() }
    }

    pub fn message(tone: Tone, title: &'static str, text: &str) -> Self {
        Self::new(tone, title, html! { p { (text) } })
    }

    pub fn followed_by(self, more: Markup) -> Self {
        Self { content: html! { (self.content) (more) }, ..self }
    }

    /// No page that asks for a password may have this, or any other script.
    pub fn with_card_script(self, stripe: &Stripe) -> Self {
        let origin = |url| WebUrl::parse(url).map(|url| url.origin()).unwrap_or_default();
        let scripts = format!("{} https://*.js.stripe.com", origin(&stripe.script_url));
        let sources = format!(
            "; script-src {} {scripts}; frame-src {scripts} https://hooks.stripe.com; \
             connect-src {}",
            hash_source(CARD_SCRIPT),
            origin(&stripe.api_url),
        );
        let tags = html! { script src=(stripe.script_url) {} script { (PreEscaped(CARD_SCRIPT)) } };
        Self { sources, ..self.followed_by(tags) }
    }

    pub fn respond(self, status: u16) -> PageResponse {
        let document = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta name="referrer" content=(REFERRER_POLICY);
                    link rel="icon" href="data:,";
                    title { (self.title) " · Farebox" }
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    header { "Farebox" }
                    main { h1 class=(self.tone) { (self.title) } (self.content) }
                }
            }
        };
        let policy = format!("{POLICY}; style-src {}{}", hash_source(STYLE), self.sources);
        PageResponse::new(status, document.into_string())
            .with("content-type", "text/html; charset=utf-8")
            .with("cache-control", "no-store")
            .with("content-security-policy", policy)
            .with("referrer-policy", REFERRER_POLICY)
            .with("x-frame-options", "DENY")
            .with("x-robots-tag", "noindex")
    }
}

pub(super) fn notice(tone: Tone, text: &str) -> Markup {
    let role = (tone == Tone::Bad).then_some("alert");
    html! { p class={ "notice " (tone) } role=[role] { (text) } }
}

/// A button that leaves for another site, and names it.
pub(super) fn external_link(verb: &str, url: &str) -> Markup {
    let name = WebUrl::site_of(url).map_or_else(|| "the merchant".into(), |site| site.authority());
    html! { a.button href=(url) rel="noreferrer" { (verb) " " (name) } }
}

fn hash_source(text: &str) -> String {
    format!("'sha256-{}'", STANDARD.encode(Sha256::digest(text)))
}
