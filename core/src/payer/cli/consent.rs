//! Whether a payment that the policy allows needs a person's word too.

use super::{network_name, price_of};
use crate::common::*;
use crate::error::Spelling;
use crate::payer::errors::quoted;
use crate::payer::policy::read_decimal;
use crate::payer::{Payer, Quote};

/// The most that a token may have.
const DECIMALS: u8 = 36;

/// The operator's `askAbove`, in the denomination of the policy's first token.
pub(crate) struct Threshold {
    unit: String,
    amount: Option<U256>,
}

#[apply(from_binding!)]
pub(crate) struct ConsentRequest {
    quote: Quote,
    /// A ceiling that the agent set for itself.
    max_price: Option<String>,
}

#[apply(to_binding!)]
#[serde(tag = "verdict", rename_all_fields = "camelCase")]
pub(crate) enum Consent {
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

    pub fn judge(&self, request: ConsentRequest, spelling: &Spelling) -> Result<Consent, Error> {
        let Quote { offer, resource, seller, description, .. } = request.quote;
        let offer = offer.ok_or_else(|| Error::argument("The quote has no offer."))?;
        let (price, unit) = (price_of(&offer), offer.denomination.as_deref().unwrap_or_default());
        let whole = offer.amount_formatted.as_deref().unwrap_or_default();
        let units = amount::parse(whole, DECIMALS).unwrap_or(U256::MAX);

        if let Some(text) = request.max_price
            && let ceiling = (Setting { name: "maxPrice".into(), value: text.into() })
            && units > read_decimal(&ceiling, unit, DECIMALS)?
        {
            let message = format!("Payment declined: {price} is more than this call's maxPrice.");
            return Ok(Consent::Withheld { message });
        }
        // No rate converts one denomination to another, so any other is asked about.
        if self.amount.is_none_or(|threshold| unit == self.unit && units <= threshold) {
            return Ok(Consent::Given);
        }
        let mut question = format!(
            "Pay {}{price} on {} to {}, for \"{}\" at {}?",
            if offer.is_ceiling() { "up to " } else { "" },
            network_name(&offer.network),
            quoted(&offer.pay_to),
            resource.unwrap_or_default(),
            // Our own label, whole: the agent must not hide the host behind a long path.
            seller.unwrap_or_default(),
        );
        if let Some(deposit) = &offer.max_deposit {
            question += &format!(
                " It may lock up to {deposit} in a channel, for this call and later ones."
            );
        }
        if offer.spends_gas {
            question += " It also spends gas.";
        }
        if let Some(words) = description.filter(|words| !words.is_empty()) {
            question += &format!("\n\nIn the seller's words: {words}");
        }
        let if_declined = format!("Payment declined: the user did not approve {price}.");
        let if_unable = spelling.write(&format!(
            "Payment declined: {price} needs the user's approval under `askAbove`, and this host \
             cannot ask for it."
        ));
        Ok(Consent::Ask { question, if_declined, if_unable })
    }
}
