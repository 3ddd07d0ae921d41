//! What the approval page shows, and the buyer's answer to it.

use super::leased::{LeasedTransaction, PATIENCE};
use super::record::{Approval, CloseReason, Remark, Stage, TransactionRecord};
use super::terms::{PurchaseTerms, digest};
use super::{flow, lookup, merchant};
use crate::checkout::CheckoutContext;
use crate::checkout::cards::{self, CardRecord};
use crate::checkout::error::Result;
use crate::checkout::records::{self, SecretHash};
use crate::checkout::ucp::{Checkout, MerchantOrigin};
use crate::prelude::*;

/// A transaction, as its buyer sees it. All text in `checkout` is the merchant's or the agent's.
pub struct Review {
    id: String,
    /// Whose password the page must ask for.
    pub buyer: String,
    pub origin: MerchantOrigin,
    /// Its `continue_url` is withheld until it is approved: the agent can open this page too. Show
    /// its destinations and `buyer.email` as well, since they are approved with it.
    pub checkout: Checkout,
    pub card: CardRecord,
    /// Approving charges the card. Otherwise it releases the link to the merchant's own page.
    pub charges_card: bool,
    /// Stands for all of the above, and comes back with the buyer's answer.
    pub terms: String,
    pub stage: Stage,
}

/// Reads stored state only. `token` is the last segment of the link.
pub async fn review(context: CheckoutContext<'_>, token: &str) -> Result<Review> {
    let (id, secret) = records::split_link(token).ok_or_else(lookup::not_found)?;
    let found = lookup::find(context.host, &id).await?;
    let found = found.filter(|it| SecretHash::of(&it.link_secret) == SecretHash::of(secret));
    describe(context, &found.ok_or_else(lookup::not_found)?).await
}

/// The caller must know that it is the buyer. If this gives a review that still awaits approval,
/// `terms` no longer stand, and the buyer must look again. A second answer changes nothing.
pub async fn approve(context: CheckoutContext<'_>, review: &Review, terms: &str) -> Result<Review> {
    let leased = LeasedTransaction::acquire(context, &review.id, PATIENCE).await?;
    let answer = async {
        let current = describe(context, &leased.read()).await?;
        if current.stage != Stage::AwaitingApproval || current.terms != terms {
            return Ok(());
        }
        let approval = Approval {
            terms: PurchaseTerms::of(&current.origin, &current.checkout),
            charges_card: current.charges_card,
            at: context.host.now(),
        };
        let approved = leased.write(|it| {
            it.approvals += 1;
            it.enter(Stage::Approved);
            it.refusal.clear();
            it.remarks.retain(|it| !matches!(it, Remark::TermsChanged | Remark::ApprovalExpired));
            it.approval = Some(approval);
        });
        approved.await?;
        flow::refresh(&leased).await
    };
    describe(context, &leased.run(Box::pin(answer)).await?).await
}

pub async fn decline(context: CheckoutContext<'_>, review: &Review) -> Result<()> {
    let leased = LeasedTransaction::acquire(context, &review.id, PATIENCE).await?;
    let answer = async {
        match leased.read().stage {
            Stage::AwaitingApproval => merchant::close(&leased, CloseReason::DeclinedByBuyer).await,
            _ => Ok(()),
        }
    };
    leased.run(Box::pin(answer)).await.map(drop)
}

async fn describe(context: CheckoutContext<'_>, transaction: &TransactionRecord) -> Result<Review> {
    let TransactionRecord { id, buyer, origin, checkout, card_id, stage, .. } = transaction.clone();
    let (mut checkout, card_id) = checkout.zip(card_id).ok_or_else(lookup::not_found)?;
    let card = cards::find(context.host, &card_id).await?.ok_or_else(lookup::not_found)?;
    let mut handlers = context.service.payment_handlers.iter();
    let charges_card = handlers.any(|handler| handler.offer_in(&checkout, &card).is_some());
    checkout.continue_url.take_if(|_| stage != Stage::LinkReady);
    let terms = hex::encode(digest(&json!([PurchaseTerms::of(&origin, &checkout), charges_card])));
    let stage = if transaction.is_order_unknown() { Stage::Unknown } else { stage };
    Ok(Review { id, buyer, origin, checkout, card, charges_card, terms, stage })
}
