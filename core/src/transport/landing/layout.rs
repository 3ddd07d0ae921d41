//! What every page shares: its frame, its style, and the policy that confines it.

use crate::common::*;
use base64::engine::general_purpose::STANDARD;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

const STYLE: &str = include_str!("style.css");
const SCRIPT: &str = include_str!("pay.js");

const POLICY: &str = "default-src 'none'; base-uri 'none'; form-action 'none'; \
                      frame-ancestors 'none'; img-src data: blob:";
/// The one Trusted Types policy hands a result to its sandboxed frame.
const SCRIPT_POLICY: &str = "connect-src 'self'; media-src blob:; \
                             require-trusted-types-for 'script'; trusted-types result";

pub struct Page {
    pub html: String,
    has_script: bool,
}

impl Page {
    pub(super) fn new(title: &str, content: Markup, has_script: bool) -> Self {
        let document = html! {
            (DOCTYPE)
            html lang="en" {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(STYLE)) }
                main { (content) }
                @if has_script { script type="module" { (PreEscaped(SCRIPT)) } }
            }
        };
        Self { html: document.into_string(), has_script }
    }

    /// Its `Content-Security-Policy`.
    pub fn policy(&self) -> String {
        let policy = format!("{POLICY}; style-src {}", hash_source(STYLE));
        match self.has_script {
            true => format!("{policy}; script-src {}; {SCRIPT_POLICY}", hash_source(SCRIPT)),
            false => policy,
        }
    }
}

fn hash_source(text: &str) -> String {
    format!("'sha256-{}'", STANDARD.encode(Sha256::digest(text)))
}
