//! What an MCP payment is bound to. Some runtimes tell a handler neither its tool's name nor which
//! arguments are defaults, so one call need not look the same twice. Stored payments hold these
//! hashes, so they must never change.

use super::Call;
use crate::common::*;
use crate::gate::Likeness;
use crate::json::{Leaf, canonical, canonical_without};
use crate::transport::has_secret;
use crate::wire::X402Payment;
use core::cell::Cell;

pub(super) const TOOL_URL: &str = "mcp://tool/";

/// In hexadecimal digits.
pub(super) const DERIVED_NAME_LENGTH: usize = 16;

/// How long before the gate sees a call its runtime may have filled in the time.
const RECENT: Millis = 60_000;

/// What is known of which tool a call is for.
pub struct ToolNames {
    /// The options that name the tool, which a deployment leaves as they are.
    pub(super) label: String,
    /// The name that was derived from the tool's code, for want of another.
    pub(super) derived: Option<String>,
    /// The derived names of the tools beside this one, which are therefore not its earlier selves.
    pub(super) siblings: Vec<String>,
}

pub(super) struct Fingerprint {
    /// It leaves out `_meta`, where progress tokens and trace ids change from one try to the next.
    pub exact: B256,
    /// It also leaves out what may differ at the next try: generated defaults and a derived name.
    pub likeness: Option<Likeness>,
    /// The fingerprint under the derived name that the payment's challenge had, if that is gone.
    former: Option<B256>,
    siblings: Vec<String>,
}

impl Fingerprint {
    pub fn new(call: &Call, payment: &X402Payment, now: Millis) -> Self {
        let given = call.sent_arguments.or(call.arguments);
        let given = given.filter(|text| *text != "null").unwrap_or("{}");
        let names = call.names.as_ref();

        let minutes = [now, now.saturating_sub(RECENT)].map(iso_time);
        let has_generated = Cell::new(false);
        let hides_defaults = names.is_some() && call.sent_arguments.is_none();
        // A payment with no secret is public on chain, and an id may be all that guards its result.
        let is_secret = has_secret(payment);
        let without_defaults = canonical_without(given, &|leaf| {
            let is_generated = hides_defaults
                && (is_present(leaf, now, &minutes) || (is_secret && is_random_id(leaf)));
            has_generated.set(has_generated.get() || is_generated);
            is_generated
        });
        let likeness = names.filter(|it| it.derived.is_some() || has_generated.get());
        let likeness = likeness.map(|it| Likeness {
            request: hash_parts(&[
                b"mcp likeness",
                it.label.as_bytes(),
                without_defaults.as_bytes(),
            ]),
            tool: it.derived.clone(),
        });

        let arguments = if has_generated.get() { canonical(given) } else { without_defaults };
        let fingerprint = |url: &str, name: &str| {
            hash_parts(&[b"mcp", url.as_bytes(), canonical(name).as_bytes(), arguments.as_bytes()])
        };
        let siblings = names.map(|it| it.siblings.clone()).unwrap_or_default();
        let former_url = payment.resource_url.as_deref().filter(|url| *url != call.resource_url);
        let former = former_url.filter(|_| names.is_some()).and_then(|url| {
            let name = url.strip_prefix(TOOL_URL).filter(|name| is_derived(name))?;
            (!siblings.iter().any(|it| it == name)).then(|| fingerprint(url, &to_json(name)))
        });
        Self {
            exact: fingerprint(&call.resource_url, call.name.as_deref().unwrap_or("null")),
            likeness,
            former,
            siblings,
        }
    }

    pub fn resembles(&self, fingerprint: B256, likeness: Option<&Likeness>) -> bool {
        let is_alike = self.likeness.as_ref().zip(likeness).is_some_and(|(ours, first)| {
            let is_sibling = first.tool.as_ref().is_some_and(|name| self.siblings.contains(name));
            ours.request == first.request && (ours.tool == first.tool || !is_sibling)
        });
        is_alike || self.former == Some(fingerprint)
    }
}

fn is_derived(name: &str) -> bool {
    name.len() == DERIVED_NAME_LENGTH && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whether a value is the present time, in one of the ways in which a schema's default writes it.
/// `minutes` are this minute and the one before, in ISO form.
fn is_present(leaf: Leaf, now: Millis, minutes: &[String; 2]) -> bool {
    let is_now = |millis: f64| (now as f64 - millis).abs() <= RECENT as f64;
    match leaf {
        Leaf::Number(number) => is_now(number) || is_now(number * 1000.0),
        // A date alone, or a date with the hour and minute.
        Leaf::Text(text) if text.len() >= 10 => minutes.iter().any(|minute| {
            text.get(..10) == minute.get(..10)
                && (text.len() == 10 || text.get(11..16) == minute.get(11..16))
        }),
        Leaf::Text(_) => false,
    }
}

/// A UUID of version 4 or 7.
fn is_random_id(leaf: Leaf) -> bool {
    let Leaf::Text(text) = leaf else { return false };
    text.len() == 36
        && text.bytes().enumerate().all(|(at, byte)| match at {
            8 | 13 | 18 | 23 => byte == b'-',
            14 => matches!(byte, b'4' | b'7'),
            _ => byte.is_ascii_hexdigit(),
        })
}
