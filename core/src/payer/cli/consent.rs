//! Whether a payment that the policy allows needs a person's word too.

use super::network_name;
use crate::amount;
use crate::error::Error;
use crate::options::{Options, Setting};
use crate::payer::Payer;
use crate::payer::errors::quoted;
use crate::payer::policy::read_decimal;
use crate::prelude::*;
use alloy_primitives::U256;
use serde::Serialize;
use serde_json::Value;

/// The most that a token may have.
const DECIMALS: u8 = 36;

/// The operator's `askAbove`, in the denomination of the policy's first token.
pub struct Threshold {
    unit: String,
    amount: Option<U256>,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "verdict", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Consent {
    Given,
    Withheld { message: String },
    Ask { question: String, if_declined: String, if_unable: String },
}

impl Threshold {
    pub fn new(payer: &Payer, given: Option<Setting>) -> Result<Self, Error> {
        let unit = payer.policy.denominations.first().cloned().unwrap_or_default();
        let amount = given.map(|given| read_decimal(&given, &unit, DECIMALS)).transpose()?;
        Ok(Self { unit, amount })
    }

    /// `call` has the `quote`, and may have `maxPrice`, a ceiling that the agent set for itself.
    pub fn judge(&self, mut call: Options) -> Result<Consent, Error> {
        let quote = call.require("quote", "a quote")?.value;
        let offer = &quote["offer"];
        let text = |value: &Value| quoted(value.as_str().unwrap_or_default());
        let (whole, unit) = (text(&offer["amountFormatted"]), text(&offer["denomination"]));
        let units = amount::parse(&whole, DECIMALS).unwrap_or(U256::MAX);
        let price = format!("{whole} {}", text(offer.get("symbol").unwrap_or(&offer["asset"])));

        let ceiling = call.read("maxPrice", |given| read_decimal(given, &unit, DECIMALS))?;
        if ceiling.is_some_and(|ceiling| units > ceiling) {
            let message = format!("Payment declined: {price} is more than this call's maxPrice.");
            return Ok(Consent::Withheld { message });
        }
        // No rate converts one denomination to another, so any other is asked about.
        if self.amount.is_none_or(|threshold| unit == self.unit && units <= threshold) {
            return Ok(Consent::Given);
        }
        let mut question = format!(
            "Pay {}{price} on {} to {}, for \"{}\" at {}?",
            if offer["scheme"] == "upto" { "up to " } else { "" },
            network_name(&text(&offer["network"])),
            text(&offer["payTo"]),
            text(&quote["resource"]),
            // Our own label, whole: the agent must not hide the host behind a long path.
            quote["seller"].as_str().unwrap_or_default(),
        );
        if offer["spendsGas"] == true {
            question += " It also spends gas.";
        }
        if let Some(words) = quote.get("description").map(text).filter(|words| !words.is_empty()) {
            question += &format!("\n\nIn the seller's words: {words}");
        }
        Ok(Consent::Ask {
            question,
            if_declined: format!("Payment declined: the user did not approve {price}."),
            if_unable: format!(
                "Payment declined: {price} needs the user's approval under `askAbove`, and this \
                 host cannot ask for it."
            ),
        })
    }
}
