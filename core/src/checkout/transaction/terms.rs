//! What a buyer approves.

use crate::checkout::ucp::{Checkout, Origin};
use crate::json::{canonical, to_json};
use crate::prelude::*;
use alloy_primitives::{B256, keccak256};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Terms {
    /// The merchant, the items, the currency and the total.
    pub goods: B256,
    /// Who receives them, and where.
    pub delivery: B256,
}

impl Terms {
    pub fn of(origin: &Origin, checkout: &Checkout) -> Self {
        let mut lines: Vec<_> = (checkout.line_items.iter())
            .map(|line| (&line.item.id, &line.item.title, line.item.price, line.quantity))
            .collect();
        lines.sort();
        Self {
            goods: digest(&json!([origin, lines, checkout.currency, checkout.total()])),
            delivery: digest(&json!([destinations(checkout), checkout.buyer["email"]])),
        }
    }
}

/// The selected destination of each fulfillment method, or all that it has if none is selected.
pub fn destinations(checkout: &Checkout) -> Vec<&Value> {
    let of_each = checkout.fulfillment_methods().iter().flat_map(|method| {
        let selected = &method["selected_destination_id"];
        let all = method["destinations"].as_array().into_iter().flatten();
        all.filter(move |destination| selected.is_null() || destination["id"] == *selected)
    });
    of_each.collect()
}

/// The same for every spelling of one value.
pub(super) fn digest(value: &Value) -> B256 {
    keccak256(canonical(&to_json(value)))
}
