//! Experimental: pays with Stripe's shared payment tokens, which are in preview.
//!
//! A token lets one seller charge one vaulted card, up to an amount and until a time.

use super::{CardCredential, CredentialError, CredentialRequest, CredentialResult};
use crate::checkout::cards::CardRecord;
use crate::checkout::stripe::Stripe;
use crate::checkout::ucp::HandlerOffer;
use crate::common::*;

pub const NAME: &str = "com.stripe.payments";
pub const WARNING: &str = "Paying with Stripe's shared payment tokens is experimental: \
    they are in preview, and Farebox has not been tried against live Stripe.";

const HANDLER_VERSION: &str = "2026-06-25";
const API_VERSION: &str = "2026-07-29.preview";
const TOKENS: &str = "/v1/shared_payment/issued_tokens";
/// Stripe and ISO 4217 disagree on their decimals, so a cap could be wrong a hundredfold.
const DISPUTED_CURRENCIES: [&str; 3] = ["ISK", "MGA", "UGX"];

#[derive(Deserialize)]
struct IssuedToken {
    id: String,
    status: Option<String>,
}

/// Our entry in the `payment_handlers` of our profile.
pub fn advertisement() -> Value {
    json!([{
        "id": "stripe_payments",
        "version": HANDLER_VERSION,
        "spec": "https://docs.stripe.com/agentic-commerce/protocols/ucp/stripe-payments-handler",
        "schema": format!("https://ucp.stripe.com/payments/{HANDLER_VERSION}/schema.json"),
        "available_instruments": [{"type": "card"}],
    }])
}

pub(super) async fn issue(stripe: &Stripe, request: &CredentialRequest<'_>) -> CredentialResult {
    let parties = request.card.vaulted().zip(seller_for(request.card, request.offer));
    let parties = parties.filter(|_| !DISPUTED_CURRENCIES.contains(&request.currency));
    let (card, seller) = parties.ok_or(CredentialError::NotAccepted)?;
    let form = [
        ("payment_method", card.payment_method.as_str()),
        ("seller_details[network_business_profile]", seller),
        ("usage_limits[currency]", &request.currency.to_ascii_lowercase()),
        ("usage_limits[max_amount]", &request.amount.to_string()),
        ("usage_limits[expires_at]", &(request.expires_at / 1000).to_string()),
    ];
    let mut issue = preview(TOKENS, &form);
    // After a lost answer Stripe gives the same token, so one approval never yields two.
    issue.headers.push(("idempotency-key".into(), request.idempotency_key.into()));
    let token = stripe.send::<IssuedToken>(request.host, issue, &format!("POST {TOKENS}")).await;
    let token = token.map_err(|error| match error.status {
        Some(402) => CredentialError::Declined,
        // The account is not in the preview, say, or may not pay this seller.
        Some(400 | 401 | 403 | 404) => CredentialError::NotAccepted,
        _ => CredentialError::Unavailable,
    })?;
    if !is_id(&token.id, "spt_") {
        return Err(CredentialError::NotAccepted);
    }
    // The bank wants the buyer in person, and the merchant's page can arrange that.
    if token.status.is_some_and(|status| status != "active") {
        revoke(stripe, request.host, &token.id).await;
        return Err(CredentialError::NotAccepted);
    }
    let value = json!({"type": "stripe_payment_token", "token": token.id});
    Ok(CardCredential { value, reference: Some(token.id) })
}

pub(super) async fn revoke(stripe: &Stripe, host: &dyn Host, token: &str) {
    let request = preview(&format!("{TOKENS}/{token}/revoke"), &[]);
    // The path holds the token, so a failure is reported under other words.
    let _ = stripe.send::<Value>(host, request, "a request to revoke a token").await;
}

fn preview(path: &str, fields: &[(&str, &str)]) -> HttpRequest {
    let mut request = Stripe::form(path, fields);
    request.headers.push(("stripe-version".into(), API_VERSION.into()));
    request
}

/// The merchant's Stripe profile, if its offer takes this card.
pub(super) fn seller_for<'a>(card: &CardRecord, offer: &'a HandlerOffer) -> Option<&'a str> {
    let card = card.vaulted()?;
    let takes_card = |instrument: &&Value| {
        let brands = instrument["constraints"]["brands"].as_array();
        let is_ours =
            |brand: &Value| brand.as_str().is_some_and(|it| it.eq_ignore_ascii_case(&card.brand));
        instrument["type"] == "card" && brands.is_none_or(|brands| brands.iter().any(is_ours))
    };
    // An offer that lists no instruments takes them all.
    let instrument = match offer.available_instruments.as_slice() {
        [] => &Value::Null,
        listed => listed.iter().find(takes_card)?,
    };
    let own = &instrument["config"];
    [&own["business_profile"], &own["network_id"], &offer.config["business_profile"]]
        .into_iter()
        .find_map(|id| id.as_str().filter(|id| is_id(id, "profile_")))
}

fn is_id(text: &str, prefix: &str) -> bool {
    text.starts_with(prefix)
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
