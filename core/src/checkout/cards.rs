//! A buyer's payment methods. No card number is ever here.

use super::error::{CheckoutError, ErrorCode, Result};
use super::records;
use crate::common::*;
use time::UtcDateTime;

const MAX_CARDS: usize = 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CardRecord {
    /// A UUID.
    pub id: String,
    pub buyer: String,
    pub status: CardStatus,
    pub method: PaymentMethod,
    pub created_at: Millis,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CardStatus {
    /// The vault has yet to confirm it.
    Pending,
    Active,
    /// It cannot pay, and the vault may still hold it.
    RemovalPending,
    Removed,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PaymentMethod {
    /// The buyer pays on the merchant's own page.
    AtMerchant,
    Stripe(VaultedCard),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VaultedCard {
    /// Stripe's `cus_…`.
    pub customer: String,
    /// Stripe's `pm_…`.
    pub payment_method: String,
    pub brand: String,
    pub last4: String,
    pub exp_month: u8,
    pub exp_year: i32,
}

store::record!(CardRecord, fixture = checkout_card);

/// The ids of one buyer's cards, oldest first.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct WalletRecord(Vec<String>);

store::record!(WalletRecord, fixture = checkout_wallet);

impl CardRecord {
    pub fn vaulted(&self) -> Option<&VaultedCard> {
        match &self.method {
            PaymentMethod::Stripe(vaulted) => Some(vaulted),
            PaymentMethod::AtMerchant => None,
        }
    }

    pub fn is_removed(&self) -> bool {
        matches!(self.status, CardStatus::RemovalPending | CardStatus::Removed)
    }

    pub fn can_pay(&self, now: Millis) -> bool {
        self.status == CardStatus::Active && self.vaulted().is_none_or(|card| !card.is_expired(now))
    }

    pub fn to_value(&self, is_default: bool, now: Millis) -> Value {
        let vaulted = self.vaulted();
        json!({
            "id": self.id,
            "type": if vaulted.is_some() { "card" } else { "pay_at_merchant" },
            "status": self.status,
            "brand": vaulted.map(|card| &card.brand),
            "last4": vaulted.map(|card| &card.last4),
            "expMonth": vaulted.map(|card| card.exp_month),
            "expYear": vaulted.map(|card| card.exp_year),
            "isDefault": is_default,
            "readiness": if self.can_pay(now) { "ready" } else { "not_ready" },
        })
    }
}

impl VaultedCard {
    /// A card is good to the end of its month.
    fn is_expired(&self, now: Millis) -> bool {
        UtcDateTime::from_unix_timestamp((now / 1_000) as i64).is_ok_and(|today| {
            (today.year(), u8::from(today.month())) > (self.exp_year, self.exp_month)
        })
    }
}

/// Adds a card, or replaces the pending one of the same id. It may be repeated after a failure,
/// so derive the id from the setup link. A card that was removed stays removed.
pub async fn add(host: &dyn Host, card: &CardRecord) -> Result<()> {
    if find(host, &card.id).await?.is_some_and(|known| known.is_removed()) {
        return Ok(());
    }
    // Listed first, so that no card can exist that its buyer cannot see.
    let list = |wallet: &mut Option<WalletRecord>| {
        let WalletRecord(ids) = wallet.get_or_insert_default();
        if !ids.contains(&card.id) {
            ids.push(card.id.clone());
        }
        require_room(ids.len())
    };
    Update::idempotent(host, &wallet_key(&card.buyer)).try_change(list).await?;
    let add = |known: &mut Option<CardRecord>| {
        if known.as_ref().is_none_or(|known| known.status == CardStatus::Pending) {
            *known = Some(card.clone());
        }
        Ok(())
    };
    Update::idempotent(host, &card_key(&card.id)).try_change(add).await
}

pub fn require_room(cards: usize) -> Result<()> {
    if cards <= MAX_CARDS {
        return Ok(());
    }
    Err(ErrorCode::TooManyCards.error(format!("A buyer has at most {MAX_CARDS} cards.")))
}

/// It may be any buyer's, so the caller must check `buyer`.
pub async fn find(host: &dyn Host, id: &str) -> Result<Option<CardRecord>> {
    Ok(store::read(host, &card_key(id)).await?)
}

/// The pending and active cards, newest first.
pub async fn list(host: &dyn Host, buyer: &str) -> Result<Vec<CardRecord>> {
    let wallet = store::read::<WalletRecord>(host, &wallet_key(buyer)).await?;
    let mut cards = Vec::new();
    for id in wallet.unwrap_or_default().0.iter().rev() {
        cards.extend(find(host, id).await?.filter(|card| !card.is_removed()));
    }
    Ok(cards)
}

/// Stops a card from paying. `status` is one of the two that say so.
pub async fn remove(host: &dyn Host, card: &CardRecord, status: CardStatus) -> Result<()> {
    let mark = |known: &mut Option<CardRecord>| -> Result<()> {
        if let Some(known) = known.as_mut().filter(|known| known.status != CardStatus::Removed) {
            known.status = status;
        }
        Ok(())
    };
    Update::idempotent(host, &card_key(&card.id)).try_change(mark).await?;
    let unlist = |wallet: &mut WalletRecord| wallet.0.retain(|id| *id != card.id);
    Ok(Update::idempotent(host, &wallet_key(&card.buyer)).change(unlist).await?)
}

/// Another buyer's card is answered as one that does not exist.
pub fn not_found() -> CheckoutError {
    ErrorCode::CardNotFound.error("This buyer has no card with that id.")
}

pub fn unavailable() -> CheckoutError {
    ErrorCode::CardUnavailable.error("The card has been removed, has expired or is not ready.")
}

fn card_key(id: &str) -> String {
    records::key("card", id)
}

fn wallet_key(buyer: &str) -> String {
    records::key("wallet", buyer)
}
