//! x402's extensions: which a seller offers, and what a buyer may do with them.

use super::bazaar::{self, BAZAAR};
use crate::common::*;
use crate::gate::{Gate, Item};
use crate::json::contains;
use crate::terms::Resource;
use crate::wire::{PAYMENT_IDENTIFIER, SIGN_IN, X402Payment};

/// The extensions that a challenge for `item` offers.
pub fn extensions(gate: &Gate, item: &Item) -> Object {
    let mut extensions = gate.profile.extensions.clone().unwrap_or_default();
    let offered = gate.profile.payment_identifier.as_ref().and_then(|it| it.0.as_ref());
    extensions.extend(
        offered.map(|it| (PAYMENT_IDENTIFIER.into(), identifier(it.required == Some(true)))),
    );
    let discovery = item.discovery.unwrap_or(&gate.discovery).as_ref();
    let entry = discovery.and_then(|it| bazaar::extension(it, item.endpoint));
    extensions.extend(entry.map(|entry| (BAZAAR.into(), entry)));
    extensions
}

fn identifier(required: bool) -> Value {
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "properties": {
            "required": {"type": "boolean"},
            "id": {"type": "string", "minLength": 16, "maxLength": 128},
        },
        "required": ["required"],
    });
    json!({"info": {"required": required}, "schema": schema})
}

/// The facilitator takes an echoed extension as ours, so a buyer may add to one but not alter it.
pub fn check(payment: &X402Payment, ours: &Object) -> Result<(), Reason> {
    let is_altered = |(name, ours): (&String, &Value)| {
        let echoed = payment.extension_info(name);
        !echoed.is_null() && !contains(echoed, &ours["info"])
    };
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
    let is_required = ours.get(PAYMENT_IDENTIFIER).is_some_and(|it| it["info"]["required"] == true);
    match payment.identifier() {
        _ if ours.iter().any(is_altered) => Err(Reason::ExtensionMismatch),
        Some(id) if (16..=128).contains(&id.len()) && id.bytes().all(is_allowed) => Ok(()),
        Some(_) => Err(Reason::IdentifierInvalid),
        None if is_required => Err(Reason::IdentifierRequired),
        None => Ok(()),
    }
}

/// A catalogue takes the `bazaar` entry for the seller's word, so it is ours or there is none.
/// The other extensions go as the buyer sent them, since some carry the buyer's own data.
pub fn for_facilitator(
    payment: &X402Payment,
    ours: &Object,
    resource: &Resource,
) -> Option<Box<RawValue>> {
    let echoed = payment.extensions.as_ref().and_then(|raw| RawObject::parse(raw.get()));
    let mut extensions = echoed.unwrap_or_default().without(BAZAAR).without(SIGN_IN);
    // An entry is filed under the resource's URL.
    if let Some(entry) = ours.get(BAZAAR).filter(|_| !resource.url.is_empty()) {
        extensions.set(BAZAAR, entry);
    }
    (!extensions.is_empty()).then(|| to_raw(&extensions))
}
