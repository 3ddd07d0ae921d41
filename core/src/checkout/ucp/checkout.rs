//! A checkout as a merchant reports it, in one shape for every version.

use super::origin::is_safe_link;
use super::{HandlerOffer, Merchant, items};
use crate::common::*;
use crate::guard::Guard;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Checkout {
    pub id: String,
    pub status: CheckoutStatus,
    /// Three capital letters. Some merchants echo whatever was asked for.
    pub currency: String,
    pub line_items: Vec<LineItem>,
    /// In the merchant's order. Discounts are negative, whatever the version.
    pub totals: Vec<Total>,
    #[serde(default)]
    pub messages: Vec<MerchantMessage>,
    #[serde(default)]
    pub links: Vec<Link>,
    /// RFC 3339.
    pub expires_at: Option<String>,
    /// Present only if it is safe to send a person there, as is true of every URL here.
    pub continue_url: Option<String>,
    pub order: Option<OrderConfirmation>,
    /// These four are as the merchant wrote them, or `null`.
    #[serde(default)]
    pub buyer: Value,
    #[serde(default)]
    pub fulfillment: Value,
    #[serde(default)]
    pub discounts: Value,
    #[serde(default)]
    pub actions: Value,
    /// The ways in which this checkout can be paid.
    #[serde(default)]
    pub handlers: Vec<HandlerOffer>,
    /// The entries of `totals` do not add up. UCP then forbids completing it for the buyer.
    #[serde(default)]
    pub totals_mismatch: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckoutStatus {
    Incomplete,
    RequiresEscalation,
    ReadyForComplete,
    CompleteInProgress,
    Completed,
    /// Also means expired.
    Canceled,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LineItem {
    #[serde(default)]
    pub id: String,
    pub item: Product,
    pub quantity: u64,
    #[serde(default)]
    pub totals: Vec<Total>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Product {
    pub id: String,
    #[serde(default)]
    pub title: String,
    /// For one, in minor units.
    pub price: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Total {
    #[serde(rename = "type")]
    pub kind: String,
    /// In minor units.
    pub amount: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub display_text: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct MerchantMessage {
    /// `error`, `warning` or `info`.
    #[serde(rename = "type")]
    pub kind: String,
    pub code: Option<String>,
    pub content: String,
    pub path: Option<String>,
    pub severity: Option<String>,
    /// A `disclosure` must be shown to the buyer.
    pub presentation: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Link {
    #[serde(rename = "type")]
    pub kind: String,
    pub url: String,
    pub title: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OrderConfirmation {
    pub id: String,
    pub permalink_url: Option<String>,
}

impl Checkout {
    pub(super) fn read(body: &Value, merchant: &Merchant, guard: &Guard) -> Option<Self> {
        let mut checkout = Self::deserialize(body).ok()?;
        checkout.currency.make_ascii_uppercase();
        let is_currency = checkout.currency.len() == 3
            && checkout.currency.bytes().all(|letter| letter.is_ascii_uppercase());

        checkout.continue_url.take_if(|url| !is_safe_link(url, guard));
        checkout.links.retain(|link| is_safe_link(&link.url, guard));
        if let Some(order) = &mut checkout.order {
            order.permalink_url.take_if(|url| !is_safe_link(url, guard));
        }

        checkout.handlers = HandlerOffer::all_in(body);
        if merchant.version.is_january() {
            let lines = checkout.line_items.iter_mut().flat_map(|line| &mut line.totals);
            for total in lines.chain(&mut checkout.totals).filter(|total| total.amount > 0) {
                if matches!(total.kind.as_str(), "discount" | "items_discount") {
                    total.amount = -total.amount;
                }
            }
            // The official sample merchant lists its handlers in its profile alone.
            if checkout.handlers.is_empty() {
                checkout.handlers.clone_from(&merchant.handlers);
            }
        }
        checkout.totals_mismatch = !merchant.version.is_january() && !checkout.adds_up();
        (is_currency && !checkout.id.is_empty()).then_some(checkout)
    }

    /// What the buyer pays, in minor units, if the merchant states exactly one such figure.
    pub fn total(&self) -> Option<u64> {
        let mut totals = self.totals.iter().filter(|entry| entry.kind == "total");
        let only = totals.next().filter(|_| totals.next().is_none())?;
        only.amount.try_into().ok()
    }

    fn adds_up(&self) -> bool {
        let parts = self.totals.iter().filter(|entry| entry.kind != "total");
        self.total().map(i128::from) == Some(parts.map(|entry| i128::from(entry.amount)).sum())
    }

    pub fn fulfillment_methods(&self) -> &[Value] {
        items(&self.fulfillment["methods"])
    }

    /// The selected destination of each fulfillment method, or all that it has if none is selected.
    pub fn destinations(&self) -> Vec<&Value> {
        let of_each = self.fulfillment_methods().iter().flat_map(|method| {
            let selected = &method["selected_destination_id"];
            let all = items(&method["destinations"]).iter();
            all.filter(move |destination| selected.is_null() || destination["id"] == *selected)
        });
        of_each.collect()
    }

    /// Options are on offer and none is chosen, so the total may yet rise. Some merchants say
    /// `ready_for_complete` all the same.
    pub fn awaits_fulfillment_choice(&self) -> bool {
        let mut groups = self.fulfillment_methods().iter().flat_map(|way| items(&way["groups"]));
        let is_chosen = |group: &Value| group["selected_option_id"].is_string();
        groups.clone().any(|group| !items(&group["options"]).is_empty()) && !groups.any(is_chosen)
    }
}

/// RFC 3339, as Unix milliseconds.
pub fn parse_time(text: &str) -> Option<Millis> {
    let at = OffsetDateTime::parse(text, &Rfc3339).ok()?;
    (at.unix_timestamp_nanos() / 1_000_000).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn totals_add_up_only_to_one_exact_sum() {
        let mut rng = fastrand::Rng::with_seed(9);
        let adds_up = |parts: &[i64], totals: &[i64]| {
            let parts = parts.iter().map(|amount| json!({"type": "fee", "amount": amount}));
            let totals = totals.iter().map(|amount| json!({"type": "total", "amount": amount}));
            let totals: Value = parts.chain(totals).collect();
            let body = json!({"id": "c", "status": "incomplete", "currency": "USD", "line_items": [], "totals": totals});
            Checkout::deserialize(body).unwrap().adds_up()
        };
        for _ in 0..1_000 {
            let [a, b] = [(); 2].map(|()| rng.i64(..) >> rng.choice([0, 1, 50]).unwrap());
            let sum = a.wrapping_add(b);
            assert_eq!(adds_up(&[a, b], &[sum]), a.checked_add(b).is_some_and(|sum| sum >= 0));
            assert!(!adds_up(&[a, b], &[sum ^ 1]) && !adds_up(&[a, b], &[sum, sum]));
        }
    }
}
