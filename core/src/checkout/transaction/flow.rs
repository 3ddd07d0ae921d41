//! Rereads the merchant, and does what the stage then calls for.

use super::lease::Work;
use super::pay;
use super::record::{Denial, Ending, Remark, Stage, Transaction};
use super::stages::{miss, observe};
use crate::checkout::problem::Problem;
use crate::checkout::ucp::{CallError, Checkout, Status};
use crate::checkout::{cards, records, spending};
use crate::host::Host;
use crate::json::to_json;
use crate::limits::{Ledger, Spend};
use crate::prelude::*;
use alloy_primitives::hex;

/// The record holds the checkout, and is rewritten at every step.
const MAX_CHECKOUT_BYTES: usize = 256 << 10;

pub(super) type Answer = Result<Checkout, CallError>;

#[derive(PartialEq)]
pub(super) enum Next {
    Rest,
    /// The merchant has spoken since, and the approval is spent.
    JudgeAgain,
}

pub(super) async fn rest_at(work: &Work<'_>, stage: Stage) -> Result<Next, Problem> {
    work.write(|transaction| transaction.enter(stage)).await.map(|()| Next::Rest)
}

/// Rereads the merchant, and goes as far as its answer allows.
pub(super) async fn refresh(work: &Work<'_>) -> Result<(), Problem> {
    reread(work).await?;
    act(work).await
}

/// Whether the merchant answered. Nothing is paid or canceled.
pub(super) async fn reread(work: &Work<'_>) -> Result<bool, Problem> {
    let transaction = work.read();
    let Some(known) = transaction.checkout.as_ref().filter(|_| !transaction.is_final()) else {
        return Ok(false);
    };
    let answer = match work.host.now() < transaction.quiet_until {
        true => Err(CallError::Unsent),
        false => work.service.ucp.get(work.host, &transaction.merchant, &known.id).await,
    };
    let now = work.host.now();
    let answer = within_size(answer);
    let is_answered = answer.is_ok();
    work.write(|transaction| match answer {
        Ok(checkout) => observe(transaction, checkout, now),
        Err(error) => miss(transaction, &error, now),
    })
    .await?;
    Ok(is_answered)
}

/// Does what the stage calls for. The record must hold the outcome of a call just made.
pub(super) async fn act(work: &Work<'_>) -> Result<(), Problem> {
    loop {
        let transaction = work.read();
        let is_fresh = !transaction.remarks.contains(&Remark::MerchantUnreachable);
        let Some(checkout) = transaction.checkout.as_ref().filter(|_| is_fresh) else {
            return Ok(());
        };
        match transaction.stage {
            Stage::Closing(ending) => return close(work, ending).await,
            Stage::Checking
            | Stage::Incomplete
            | Stage::Denied(_)
            | Stage::AwaitingApproval
            | Stage::Approved => {}
            _ => return Ok(()),
        }
        if judge(work, &transaction, checkout).await? == Next::Rest {
            return Ok(());
        }
    }
}

/// Decides an open checkout's stage, and pays if it is approved.
async fn judge(
    work: &Work<'_>,
    transaction: &Transaction,
    checkout: &Checkout,
) -> Result<Next, Problem> {
    if transaction.stage == Stage::Denied(Denial::PaymentDeclined) {
        return Ok(Next::Rest);
    }
    let card = cards::find(work.host, transaction.card_id.as_deref().unwrap_or_default()).await?;
    let Some(card) = card.filter(|card| card.can_pay(work.host.now())) else {
        return rest_at(work, Stage::Denied(Denial::CardUnavailable)).await;
    };
    let is_priced = match checkout.status {
        Status::ReadyForComplete => !checkout.awaits_fulfillment_choice(),
        status => status == Status::RequiresEscalation,
    };
    let Some(total) = checkout.total().filter(|_| is_priced) else {
        return rest_at(work, Stage::Incomplete).await;
    };
    if checkout.continue_url.is_none() && work.service.handler_for(&card, checkout).is_none() {
        return rest_at(work, Stage::Denied(Denial::NoPaymentRoute)).await;
    }
    if let (Stage::Approved, Some(approval)) = (transaction.stage, transaction.approval) {
        return pay::pay(work, &card, checkout, total, approval).await;
    }
    // Only a look, to spare the buyer a useless approval. The reservation follows the approval.
    let id = transaction.hold.as_ref().map(|hold| hold.id.clone()).unwrap_or_default();
    let spend = Spend { id, unit: checkout.currency.clone(), amount: total.into() };
    let book = Ledger::new(work.host, &spending::ledger_key(&card.id)).read().await?;
    match book.check(&spend, &[], work.host.now()) {
        Ok(()) => rest_at(work, Stage::AwaitingApproval).await,
        Err(refusal) => rest_at(work, Stage::Denied(spending::denial_for(&refusal))).await,
    }
}

/// Cancels at the merchant. While an order could still be placed, only its word ends the matter.
pub(super) async fn close(work: &Work<'_>, ending: Ending) -> Result<(), Problem> {
    work.write(|transaction| transaction.enter(Stage::Closing(ending))).await?;
    let transaction = work.read();
    if let Some(checkout) = &transaction.checkout {
        let (ucp, key) = (&work.service.ucp, fresh_key(work.host));
        match ucp.cancel(work.host, &transaction.merchant, &checkout.id, &key).await {
            Ok(checkout) => work.write(|it| observe(it, checkout, work.host.now())).await?,
            Err(error) => {
                work.write(|it| it.heed(&error, work.host.now())).await?;
                reread(work).await?;
            }
        }
    }
    work.write(|transaction| {
        if transaction.stage == Stage::Closing(ending) && !transaction.is_exposed() {
            transaction.enter(Stage::Closed(ending));
        }
    })
    .await
}

/// For a write that is safe to make twice, and whose second body may differ from its first.
pub(super) fn fresh_key(host: &dyn Host) -> String {
    records::derived_id(&[&hex::encode(host.random())])
}

pub(super) fn within_size(answer: Answer) -> Answer {
    answer.and_then(|checkout| {
        let is_over = matches!(checkout.status, Status::Completed | Status::Canceled);
        match is_over || to_json(&checkout).len() <= MAX_CHECKOUT_BYTES {
            true => Ok(checkout),
            false => Err(CallError::Unknown { retry_after_seconds: None }),
        }
    })
}
