//! Does what an open checkout's stage calls for.

use super::leased::LeasedTransaction;
use super::record::{Remark, Stage};
use super::{merchant, pay};
use crate::checkout::cards;
use crate::checkout::error::Result;
use crate::checkout::spending::{self, PurchaseRefusal};
use crate::checkout::ucp::{Checkout, CheckoutStatus};
use crate::limits::{Ledger, Spend};

/// Rereads the merchant, and goes as far as its answer allows.
pub async fn refresh(leased: &LeasedTransaction<'_>) -> Result<()> {
    merchant::reread(leased).await?;
    act(leased).await
}

/// The record must hold the outcome of a call just made.
pub async fn act(leased: &LeasedTransaction<'_>) -> Result<()> {
    step(leased).await?;
    // The merchant may answer a completion with new terms, which are checked in their turn.
    if leased.read().stage == Stage::Checking { step(leased).await } else { Ok(()) }
}

async fn step(leased: &LeasedTransaction<'_>) -> Result<()> {
    let transaction = leased.read();
    let is_fresh = !transaction.remarks.contains(&Remark::MerchantUnreachable);
    match (transaction.stage, transaction.checkout.as_ref().filter(|_| is_fresh)) {
        (Stage::Closing(reason), Some(_)) => merchant::close(leased, reason).await,
        (Stage::Denied(PurchaseRefusal::PaymentDeclined), _) => Ok(()),
        (stage, Some(checkout)) if stage.is_before_payment() => decide(leased, checkout).await,
        _ => Ok(()),
    }
}

/// Decides the stage by the card, the checkout and the limits, and pays if it is approved.
async fn decide(leased: &LeasedTransaction<'_>, checkout: &Checkout) -> Result<()> {
    let (host, transaction) = (leased.host, leased.read());
    let card = cards::find(host, transaction.card_id.as_deref().unwrap_or_default()).await?;
    let Some(card) = card.filter(|card| card.can_pay(host.now())) else {
        return leased.enter(Stage::Denied(PurchaseRefusal::CardUnavailable)).await;
    };
    let is_priced = match checkout.status {
        CheckoutStatus::ReadyForComplete => !checkout.awaits_fulfillment_choice(),
        status => status == CheckoutStatus::RequiresEscalation,
    };
    let Some(total) = checkout.total().filter(|_| is_priced) else {
        return leased.enter(Stage::Incomplete).await;
    };
    let mut handlers = leased.service.payment_handlers.iter();
    let route = handlers.find_map(|handler| Some((handler, handler.offer_in(checkout, &card)?)));
    if checkout.continue_url.is_none() && route.is_none() {
        return leased.enter(Stage::Denied(PurchaseRefusal::NoPaymentRoute)).await;
    }
    if let (Stage::Approved, Some(approval)) = (transaction.stage, transaction.approval) {
        let route = route.filter(|_| approval.charges_card);
        return pay::ApprovedPurchase { leased, card: &card, checkout, total, approval }
            .pay(route)
            .await;
    }
    // This only spares the buyer a useless approval. The reservation follows the approval.
    let id = transaction.reservation.as_ref().map(|it| it.id.clone()).unwrap_or_default();
    let spend = Spend { id, unit: checkout.currency.clone(), amount: total.into() };
    let ledger = Ledger::new(host, &spending::ledger_key(&card.id)).read().await?;
    match ledger.check(&spend, &[], host.now()) {
        Ok(()) => leased.enter(Stage::AwaitingApproval).await,
        Err(refusal) => leased.enter(Stage::Denied(PurchaseRefusal::by_limit(&refusal))).await,
    }
}
