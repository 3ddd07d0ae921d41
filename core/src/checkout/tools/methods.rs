//! The tools for cards and their limits.

use super::{Arguments, MAX_URL_CHARS, Visit};
use crate::checkout::cards::{self, Card, CardStatus};
use crate::checkout::problem::Problem;
use crate::checkout::setup::link;
use crate::checkout::spending;
use crate::clock::iso_time;
use crate::limits::Ledger;
use crate::prelude::*;
use serde_json::{Value, json};

impl Visit<'_> {
    pub async fn list_methods(&self, arguments: Arguments) -> Result<Value, Problem> {
        arguments.finish()?;
        let cards = cards::list(self.host, self.caller.buyer()?).await?;
        let now = self.host.now();
        let default = cards.iter().rfind(|card| card.can_pay(now));
        let data = cards.iter().map(|card| card.to_value(Some(card) == default, now));
        Ok(json!({ "data": data.collect::<Vec<_>>() }))
    }

    pub async fn add_method(&self, mut arguments: Arguments) -> Result<Value, Problem> {
        let return_url = arguments.optional_text("returnUrl", MAX_URL_CHARS)?;
        arguments.finish()?;
        let (service, host, buyer) = (self.service, self.host, self.caller.buyer()?);
        cards::require_room(cards::list(host, buyer).await?.len() + 1)?;
        let (link, url) =
            link::create(host, &service.public_url, buyer, return_url.as_deref()).await?;
        let next_step = format!(
            "Give url to the buyer now: it is not shown again. Do not open it yourself, and never \
             ask for a card number or a password. When the buyer has finished, call \
             {0}list_payment_methods, or pass setupLink.id to {0}request_transaction at once.",
            service.tool_prefix
        );
        Ok(json!({
            "url": url,
            "setupLink": {
                "id": link.id,
                "status": link.status(host.now()),
                "expiresAt": iso_time(link.expires_at),
            },
            "nextStep": next_step,
        }))
    }

    pub async fn delete_method(&self, mut arguments: Arguments) -> Result<Value, Problem> {
        let card_id = arguments.id("cardId")?;
        arguments.finish()?;
        self.caller.buyer()?;
        let card = self.card(&card_id).await?;
        let held = card.vaulted().filter(|_| card.status != CardStatus::Removed);
        // First, so that the card cannot pay whatever becomes of the vault.
        let mut status = cards::remove(self.host, &card, held.is_none()).await?;
        if let (Some(held), Some(stripe)) = (held, &self.service.stripe)
            && stripe.forget(self.host, held).await.is_ok()
        {
            status = cards::remove(self.host, &card, true).await?;
        }
        let message = match status {
            CardStatus::Removed => "The card is removed. Orders are neither canceled nor refunded.",
            _ => "The card can no longer pay, but the vault still holds it. Call again to retry.",
        };
        Ok(json!({ "cardId": card_id, "status": status, "message": message }))
    }

    pub async fn get_limits(&self, mut arguments: Arguments) -> Result<Value, Problem> {
        let card_id = arguments.id("cardId")?;
        arguments.finish()?;
        let key = self.ledger_key(&card_id).await?;
        let book = Ledger::new(self.host, &key).read().await?;
        Ok(spending::to_value(&card_id, &book, self.host.now()))
    }

    pub async fn set_limits(&self, mut arguments: Arguments) -> Result<Value, Problem> {
        let card_id = arguments.id("cardId")?;
        let version = arguments.integer("version", u32::MAX)?;
        let limits = spending::read_limits(&mut arguments)?;
        arguments.finish()?;
        let key = self.ledger_key(&card_id).await?;
        let book = Ledger::new(self.host, &key).replace_limits(version, &limits).await?;
        Ok(spending::to_value(&card_id, &book, self.host.now()))
    }

    async fn ledger_key(&self, card_id: &str) -> Result<String, Problem> {
        match self.card(card_id).await?.is_removed() {
            true => Err(cards::unavailable()),
            false => Ok(spending::ledger_key(card_id)),
        }
    }

    async fn card(&self, id: &str) -> Result<Card, Problem> {
        let card = cards::find(self.host, id).await?;
        card.filter(|card| self.caller.reaches(&card.buyer)).ok_or_else(cards::not_found)
    }
}
