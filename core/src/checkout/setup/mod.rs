//! How a buyer comes to have a payment method: a setup link, and behind it Stripe or nothing.

pub mod link;

use super::cards::{self, CardRecord, CardStatus, PaymentMethod};
use super::error::{CheckoutError, ErrorCode, Result};
use super::records;
use super::stripe::{IntentStatus, Stripe, StripeError};
use crate::common::*;
use link::SetupLinkRecord;

/// Where a setup stands.
pub enum SetupProgress {
    /// The buyer has yet to give their password, or must give it again for a new card form.
    NeedsConsent,
    /// Stripe.js is to collect the card, with this client secret.
    NeedsCard(String),
    /// Stripe has the card, and has yet to confirm it.
    Processing,
    Done,
}

/// Stripe is where cards are stored, and a page says the same whichever store has failed.
impl From<StripeError> for CheckoutError {
    fn from(_: StripeError) -> Self {
        ErrorCode::StoreUnavailable.error("The server could not use its card vault.")
    }
}

/// Takes an open link as far as it can go. `has_consent` says that the buyer has just given their
/// password. Without it, this only asks Stripe, never the browser, whether a card was saved.
pub async fn advance(
    host: &dyn Host,
    stripe: Option<&Stripe>,
    link: &SetupLinkRecord,
    has_consent: bool,
) -> Result<SetupProgress> {
    let link = if has_consent { link.record_consent(host).await? } else { link.clone() };
    let intent = match stripe.zip(link.intent.as_ref()) {
        Some((stripe, id)) => Some(stripe.intent(host, id).await?),
        None => None,
    };
    let intent = intent.filter(|intent| intent.status != IntentStatus::Canceled);
    let (method, is_confirmed) = match (stripe, intent) {
        (Some(stripe), Some(intent)) if intent.status != IntentStatus::Open => {
            let method = PaymentMethod::Stripe(stripe.card_of(host, &intent).await?);
            (method, intent.status == IntentStatus::Succeeded)
        }
        _ if !has_consent => return Ok(SetupProgress::NeedsConsent),
        (None, _) => (PaymentMethod::AtMerchant, true),
        (_, Some(intent)) => return Ok(SetupProgress::NeedsCard(intent.client_secret)),
        (Some(stripe), None) => {
            let mut intent = stripe.create_intent(host, &link.buyer, &link.id).await?;
            let recorded = link.record_intent(host, &intent.id).await?.intent;
            if let Some(winner) = recorded.filter(|id| *id != intent.id) {
                intent = stripe.intent(host, &winner).await?;
            }
            return Ok(SetupProgress::NeedsCard(intent.client_secret));
        }
    };
    // The link fixes the card's id, so however often this runs, the link gives one card.
    let id = records::derived_id(&["card", &link.id]);
    let status = if is_confirmed { CardStatus::Active } else { CardStatus::Pending };
    let card = CardRecord { id, buyer: link.buyer.clone(), status, method, created_at: host.now() };
    cards::add(host, &card).await?;
    if !is_confirmed {
        return Ok(SetupProgress::Processing);
    }
    link.record_card(host, &card.id).await.map(|_| SetupProgress::Done)
}
