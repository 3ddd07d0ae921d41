//! What we send: an agent's checkout, fitted to the merchant's version, and a payment instrument.

use super::version::Version;
use super::{Checkout, drop_nulls, items};
use crate::common::*;
use crate::json::depth;
use serde_json::Map;

const MAX_BYTES: usize = 64 << 10;
const MAX_DEPTH: usize = 32;
const MAX_QUANTITY: u64 = (1 << 53) - 1;

/// Members that could hold a way to pay, in the spelling that `fold` gives.
const PAYMENT_NAMES: [&str; 12] = [
    "payment",
    "paymentdata",
    "paymenttoken",
    "instruments",
    "credential",
    "ap2",
    "card",
    "cardnumber",
    "pan",
    "cvc",
    "cvv",
    "cryptogram",
];

/// A UCP create or update request that has items and no payment data.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckoutRequest(Map<String, Value>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RequestError {
    PaymentData,
    /// Completes the sentence "`checkout` …".
    Invalid(&'static str),
}

impl CheckoutRequest {
    pub fn parse(checkout: &Value) -> Result<Self, RequestError> {
        if depth(checkout) > MAX_DEPTH || to_json(checkout).len() > MAX_BYTES {
            return Err(RequestError::Invalid("must be at most 64 KiB and 32 levels deep"));
        }
        let mut checkout = checkout.clone();
        drop_nulls(&mut checkout);
        if holds_payment_data(&checkout) {
            return Err(RequestError::PaymentData);
        }
        let is_line = |line: &Value| {
            line["item"]["id"].as_str().is_some_and(|id| !id.is_empty())
                && line["quantity"].as_u64().is_some_and(|n| (1..=MAX_QUANTITY).contains(&n))
        };
        let lines = items(&checkout["line_items"]);
        let has_lines = !lines.is_empty() && lines.iter().all(is_line);
        match checkout {
            Value::Object(members) if has_lines => Ok(Self(members)),
            _ => Err(RequestError::Invalid(
                r#"must be an object whose line_items are like [{"item":{"id":"sku"},"quantity":1}]"#,
            )),
        }
    }

    /// The body of a create, or with `current` of an update. What a version demands and an agent
    /// cannot be expected to know is filled in.
    pub(super) fn body(&self, version: Version, current: Option<&Checkout>) -> Value {
        let mut body = Value::Object(self.0.clone());
        if let Some(members) = body.as_object_mut() {
            members.retain(|name, _| name != "id" && name != "payment");
        }
        if let Some(current) = current.filter(|_| version.is_january()) {
            body["id"] = current.id.as_str().into();
        }
        if version == Version::January11 {
            fill(&mut body, "currency", current.map_or("USD", |current| &current.currency));
            body["payment"] = json!({});
        }
        for line in items_mut(&mut body, "/line_items") {
            fit_item(&mut line["item"], version);
        }
        let line_ids = current.map(|current| name_lines(&mut body, version, current));
        let known_methods = current.map_or(&[][..], Checkout::fulfillment_methods);
        for (index, method) in items_mut(&mut body, "/fulfillment/methods").enumerate() {
            name_destinations(method, version);
            match &line_ids {
                Some(ids) => name_method(method, index, known_methods.get(index), ids),
                // Required here, though no line has an id yet.
                None if version == Version::January23 => fill(method, "line_item_ids", json!([])),
                None => {}
            }
        }
        body
    }
}

fn holds_payment_data(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(holds_payment_data),
        Value::Object(members) => members.iter().any(|(name, member)| {
            // 2026-01-11 requires an empty `payment`, so agents send one.
            let is_empty = member.as_object().is_some_and(Map::is_empty);
            (PAYMENT_NAMES.contains(&fold(name).as_str()) && !is_empty)
                || holds_payment_data(member)
        }),
        _ => false,
    }
}

fn items_mut<'a>(value: &'a mut Value, pointer: &str) -> impl Iterator<Item = &'a mut Value> {
    value.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten()
}

fn fill(object: &mut Value, name: &str, value: impl Into<Value>) {
    if let Some(members) = object.as_object_mut() {
        members.entry(name).or_insert_with(|| value.into());
    }
}

fn fit_item(item: &mut Value, version: Version) {
    if let Some(members) = item.as_object_mut() {
        // These are the merchant's to state. One that echoed them would show the buyer the agent's.
        members.retain(|name, _| !matches!(name.as_str(), "title" | "price" | "image_url"));
    }
    if version == Version::January11 {
        // The official sample merchant fails without a title, and then ignores it.
        fill(item, "title", item["id"].clone());
    }
}

/// Gives each line the id that the merchant knows it by, and returns the ids.
fn name_lines(body: &mut Value, version: Version, current: &Checkout) -> Vec<Value> {
    let ids = |body: &Value| -> Vec<Value> {
        items(&body["line_items"]).iter().filter_map(|line| line.get("id").cloned()).collect()
    };
    let mut taken = ids(body);
    for line in items_mut(body, "/line_items").filter(|line| line.get("id").is_none()) {
        let is_free = |id: &String| !id.is_empty() && !taken.iter().any(|taken| taken == id);
        let same_item = current.line_items.iter().filter(|old| line["item"]["id"] == old.item.id);
        let mut id = same_item.map(|old| old.id.clone()).find(is_free);
        // This version alone wants an id even on a new line.
        if id.is_none() && version == Version::January23 {
            let is_new = |id: &String| current.line_items.iter().all(|old| old.id != *id);
            id = (taken.len() + 1..).map(|n| format!("line_{n}")).find(|n| is_free(n) && is_new(n));
        }
        if let Some(id) = id {
            taken.push(id.as_str().into());
            fill(line, "id", id);
        }
    }
    ids(body)
}

fn name_destinations(method: &mut Value, version: Version) {
    let is_shipping = method["type"] != "pickup";
    // An agent cannot select an address by an id that it never gave.
    if matches!(items(&method["destinations"]), [only] if only.get("id").is_none()) {
        fill(method, "selected_destination_id", "destination_1");
    }
    for (index, destination) in items_mut(method, "/destinations").enumerate() {
        fill(destination, "id", format!("destination_{}", index + 1));
        if is_shipping && version >= Version::August25 {
            fill(destination, "type", "shipping_address");
        }
    }
}

fn name_method(method: &mut Value, index: usize, known: Option<&Value>, line_ids: &[Value]) {
    let known = known.unwrap_or(&Value::Null);
    let id_or = |known: &Value, new: String| known.get("id").cloned().unwrap_or(new.into());
    fill(method, "id", id_or(known, format!("method_{}", index + 1)));
    fill(method, "line_item_ids", line_ids);
    for (index, group) in items_mut(method, "/groups").enumerate() {
        fill(group, "id", id_or(&known["groups"][index], format!("group_{}", index + 1)));
    }
}

/// A tokenised card. It has no `Debug`, because the token can be spent.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Instrument {
    pub id: String,
    /// The [`super::HandlerOffer::id`] that it is for.
    pub handler_id: String,
    pub brand: String,
    pub last_digits: String,
    /// `{ type, token }`, as the handler defines it.
    pub credential: Value,
}

impl Instrument {
    /// The body of a complete.
    pub(super) fn body(&self, version: Version) -> Value {
        let Self { id, handler_id, brand, last_digits, credential } = self;
        let mut card =
            json!({"id": id, "handler_id": handler_id, "type": "card", "credential": credential});
        if version == Version::January11 {
            fill(&mut card, "brand", brand.as_str());
            fill(&mut card, "last_digits", last_digits.as_str());
            return json!({"payment_data": card, "risk_signals": {}});
        }
        fill(&mut card, "selected", true);
        fill(&mut card, "display", json!({"brand": brand, "last_digits": last_digits}));
        json!({"payment": {"instruments": [card]}})
    }
}
