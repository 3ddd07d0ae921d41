//! Explains a challenge, and what the policy makes of it.

use super::{Explanation, network_name, price_of};
use crate::payer::errors::quoted;
use crate::payer::{Challenge, Quote};
use crate::prelude::*;

pub(super) fn explain(challenge: &Challenge, quote: Quote) -> Explanation {
    let mut out =
        Explanation::new("challenge", format!("An x402 v{} challenge", challenge.version));
    out.fact("Resource", quote.resource.clone());
    out.fact("Description", quote.description.clone());
    out.fact("Seller says", challenge.error.as_deref().map(quoted));
    for (index, (offer, terms)) in quote.offers.iter().zip(&challenge.offers).enumerate() {
        let ceiling = if offer.is_ceiling() { "up to " } else { "" };
        let price = format!("{ceiling}{} on {}", price_of(offer), network_name(&offer.network));
        out.fact(&format!("Offer {}", index + 1), price);
        out.fact("  To", quoted(&offer.pay_to));
        let gas = if offer.spends_gas { ", and it spends gas" } else { "" };
        let scheme = quoted(&offer.scheme);
        out.fact("  Scheme", format!("{scheme}, within {} s{gas}", terms.timeout_seconds));
        out.fact("  Deposit", offer.max_deposit.as_ref().map(|most| format!("up to {most}")));
        let refusal = offer.refusal.as_ref().filter(|_| quote.offers.len() > 1);
        out.fact("  Declined", refusal.map(|refusal| refusal.message.clone()));
    }
    if let Some(refusal) = &quote.refusal {
        out.defect(json!(refusal.rule).as_str().unwrap_or_default(), &refusal.message);
    }
    out.quote = Some(quote);
    out.conclude("Your policy allows this payment.", "Your policy declines this payment:")
}
