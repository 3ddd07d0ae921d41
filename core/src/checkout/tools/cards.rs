//! The tools for cards.

use super::{Arguments, MAX_URL_CHARS, ToolRequest};
use crate::checkout::cards::{self, CardRecord, CardStatus};
use crate::checkout::error::{ErrorCode, Result};
use crate::checkout::setup::link;
use crate::common::*;
use crate::guard::WebUrl;

impl ToolRequest<'_> {
    pub async fn list_methods(&self, arguments: Arguments) -> Result<Value> {
        arguments.finish()?;
        let cards = cards::list(self.host, self.caller.buyer()?).await?;
        let now = self.host.now();
        let default = cards.iter().rfind(|card| card.can_pay(now));
        let data = cards.iter().map(|card| card.to_value(Some(card) == default, now));
        Ok(json!({ "data": data.collect::<Vec<_>>() }))
    }

    pub async fn add_method(&self, mut arguments: Arguments) -> Result<Value> {
        let return_url = arguments.optional_text("returnUrl", MAX_URL_CHARS)?;
        arguments.finish()?;
        let (service, host, buyer) = (self.service, self.host, self.caller.buyer()?);
        cards::require_room(cards::list(host, buyer).await?.len() + 1)?;
        let is_secure = |site: WebUrl| site.is_https || site.is_loopback();
        if return_url.as_ref().is_some_and(|url| !WebUrl::site_of(url).is_some_and(is_secure)) {
            let rule = "`returnUrl` must be an HTTPS URL, or an HTTP one on localhost.";
            return Err(ErrorCode::InvalidArgument.error(rule).with("argument", "returnUrl"));
        }
        let (link, token) = link::create(host, buyer, return_url).await?;
        let next_step = format!(
            "Give url to the buyer now: it is not shown again. Do not open it yourself, and never \
             ask for a card number or a password. When the buyer has finished, call \
             {0}list_payment_methods, or pass setupLink.id to {0}request_transaction at once.",
            service.tool_prefix
        );
        Ok(json!({
            "url": format!("{}/setup/{token}", service.public_url),
            "setupLink": {
                "id": link.id,
                "status": link.status(host.now()),
                "expiresAt": iso_time(link.expires_at),
            },
            "nextStep": next_step,
        }))
    }

    pub async fn delete_method(&self, mut arguments: Arguments) -> Result<Value> {
        let card_id = arguments.id("cardId")?;
        arguments.finish()?;
        self.caller.buyer()?;
        let card = self.card(&card_id).await?;
        let held = card.vaulted().filter(|_| card.status != CardStatus::Removed);
        let mut status = held.map_or(CardStatus::Removed, |_| CardStatus::RemovalPending);
        // First, so that the card cannot pay whatever becomes of the vault.
        cards::remove(self.host, &card, status).await?;
        if let (Some(held), Some(stripe)) = (held, &self.service.stripe)
            && stripe.detach(self.host, held).await.is_ok()
        {
            status = CardStatus::Removed;
            cards::remove(self.host, &card, status).await?;
        }
        let message = match status {
            CardStatus::Removed => "The card is removed. Orders are neither canceled nor refunded.",
            _ => "The card can no longer pay, but the vault still holds it. Call again to retry.",
        };
        Ok(json!({ "cardId": card_id, "status": status, "message": message }))
    }

    pub async fn card(&self, id: &str) -> Result<CardRecord> {
        let card = cards::find(self.host, id).await?;
        card.filter(|card| self.caller.may_act_for(&card.buyer)).ok_or_else(cards::not_found)
    }
}
