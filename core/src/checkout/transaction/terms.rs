//! What a buyer approves.

use crate::checkout::ucp::{Checkout, MerchantOrigin};
use crate::common::*;
use crate::json::canonical;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct PurchaseTerms {
    /// The merchant, the items, the currency and the total.
    pub goods: B256,
    /// Who receives them, and where.
    pub delivery: B256,
}

impl PurchaseTerms {
    pub fn of(origin: &MerchantOrigin, checkout: &Checkout) -> Self {
        let mut lines: Vec<_> = (checkout.line_items.iter())
            .map(|line| (&line.item.id, &line.item.title, line.item.price, line.quantity))
            .collect();
        lines.sort();
        Self {
            goods: digest(&json!([origin, lines, checkout.currency, checkout.total()])),
            delivery: digest(&json!([checkout.destinations(), checkout.buyer["email"]])),
        }
    }
}

/// The same for every spelling of one value.
pub fn digest(value: &Value) -> B256 {
    keccak256(canonical(&to_json(value)))
}
