//! A card's three spending limits, and the other reasons for which a purchase is refused.

use super::records;
use crate::limits::{LimitReason, LimitRefusal};
use crate::prelude::*;

pub const UNIT: &str = "USD";

pub const PURCHASE: &str = "purchaseLimit";
pub const RECURRING: &str = "recurringLimit";
pub const CUSTOM: &str = "customLimit";

pub fn ledger_key(card_id: &str) -> String {
    records::key("ledger", card_id)
}

/// Tool results call it a denial.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
pub enum PurchaseRefusal {
    #[display("The total is above the card's limit for one purchase.")]
    PurchaseLimitExceeded,
    #[display("The total is above what the card has left for this period.")]
    RecurringLimitExceeded,
    #[display("The total is above what the card has left for these dates.")]
    CustomLimitExceeded,
    #[display("The card's limits are in US dollars, and cannot judge this currency.")]
    CurrencyNotSupported,
    #[display("The card has been removed, has expired or is not ready.")]
    CardUnavailable,
    #[display("The merchant takes no credential of ours, and gives no link at which to pay.")]
    NoPaymentRoute,
    #[display("The payment was refused, and no order was placed.")]
    PaymentDeclined,
}

impl PurchaseRefusal {
    /// Names the limit and none of its figures, which a buyer's key may not read.
    pub fn by_limit(refusal: &LimitRefusal) -> Self {
        match (refusal.reason, refusal.usage.limit.name.as_str()) {
            (LimitReason::OtherUnit, _) => Self::CurrencyNotSupported,
            (_, PURCHASE) => Self::PurchaseLimitExceeded,
            (_, RECURRING) => Self::RecurringLimitExceeded,
            _ => Self::CustomLimitExceeded,
        }
    }
}
