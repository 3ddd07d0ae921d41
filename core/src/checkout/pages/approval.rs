//! The page behind an approval link.

use super::consent::{self, FormError};
use super::layout::{Page, Tone, external_link, notice};
use super::{LinkRequest, PageResponse, csrf, summary};
use crate::checkout::error::Result;
use crate::checkout::transaction::approval::{self, Review};
use crate::checkout::transaction::{CloseReason, Stage};
use crate::prelude::*;
use maud::{Markup, html};

pub(super) async fn answer(visit: &LinkRequest<'_>) -> Result<PageResponse> {
    let review = approval::review(visit.context, visit.token).await?;
    if visit.request.reads() {
        return show(visit, &review).await;
    }
    if review.stage != Stage::AwaitingApproval {
        return Ok(PageResponse::see(&visit.url));
    }
    match visit.request.field("answer").as_str() {
        "approve" => approve(visit, review).await,
        "decline" => decline(visit, &review).await,
        _ => {
            let error = FormError { status: 400, text: "Choose Approve or Decline.".into() };
            ask(visit, &review, Some(error)).await
        }
    }
}

async fn approve(visit: &LinkRequest<'_>, review: Review) -> Result<PageResponse> {
    let terms = visit.request.field("terms");
    if let Some(mut error) = consent::check(visit, &review.buyer).await? {
        // The buyer is about to retype a password, and may not think to read the page again.
        if terms != review.terms {
            error.text.push_str(" The purchase has also changed, so check it again.");
        }
        return ask(visit, &review, Some(error)).await;
    }
    let review = approval::approve(visit.context, &review, &terms).await?;
    if review.stage != Stage::AwaitingApproval {
        return Ok(PageResponse::see(&visit.url));
    }
    let text = "This purchase changed after it was shown to you, so nothing was paid. \
                Check it again before you answer.";
    ask(visit, &review, Some(FormError { status: 409, text: text.into() })).await
}

/// It takes no password: whoever holds the link had it from the agent, which can cancel anyway.
async fn decline(visit: &LinkRequest<'_>, review: &Review) -> Result<PageResponse> {
    if csrf::is_genuine(visit) {
        approval::decline(visit.context, review).await?;
        return Ok(PageResponse::see(&visit.url));
    }
    // Shown a password field now, a buyer would take it for the way to finish declining.
    let csrf = csrf::issue(visit);
    let content = html! {
        (summary::purchase(review))
        (notice(Tone::Bad, csrf::NOT_GENUINE))
        (csrf.form(visit, decline_button()))
    };
    let page = Page::new(Tone::Plain, "Decline this purchase?", content);
    Ok(page.respond(403).with("set-cookie", csrf.cookie))
}

/// It needs a form of its own, since Enter in a password field presses that form's first button.
fn decline_button() -> Markup {
    html! { button.quiet name="answer" value="decline" { "Decline" } }
}

async fn ask(
    visit: &LinkRequest<'_>,
    review: &Review,
    error: Option<FormError>,
) -> Result<PageResponse> {
    let total = summary::total(&review.checkout);
    let consequence = match (review.charges_card, review.card.vaulted()) {
        (true, Some(_)) => {
            format!("Approving charges {total} to your {}.", summary::method_name(&review.card))
        }
        // One of the operator's own handlers, which needs no card of ours.
        (true, None) => format!("Approving pays {total} to this merchant, and places the order."),
        (false, _) => "Approving charges nothing. You then pay on the merchant’s own page, where \
                       no saved card is used and your limits do not apply."
            .into(),
    };
    let content = html! { (summary::purchase(review)) (notice(Tone::Plain, &consequence)) };
    let controls = html! {
        input type="hidden" name="terms" value=(review.terms);
        button name="answer" value="approve" { "Approve " (total) }
    };
    let page = Page::new(Tone::Plain, "Approve this purchase?", content);
    consent::ask(visit, &review.buyer, page, controls, Some(decline_button()), error).await
}

async fn show(visit: &LinkRequest<'_>, review: &Review) -> Result<PageResponse> {
    let link = review.checkout.continue_url.as_ref();
    let (tone, title, text) = match review.stage {
        Stage::AwaitingApproval => return ask(visit, review, None).await,
        Stage::SetupRequired | Stage::Opening | Stage::Checking | Stage::Incomplete => (
            Tone::Plain,
            "Not ready to approve",
            "Your agent is still arranging this purchase, and will tell you when to come back.",
        ),
        Stage::Denied(refusal) => (Tone::Bad, "This cannot be paid", &*refusal.to_string()),
        Stage::LinkReady if link.is_some() => {
            (Tone::Good, "Approved", "To place the order, pay on the merchant’s own page.")
        }
        Stage::Approved | Stage::LinkReady | Stage::Submitted => (
            Tone::Plain,
            "Approved",
            "The merchant has yet to answer. This page will update by itself.",
        ),
        Stage::Unknown => (
            Tone::Bad,
            "The order is not confirmed",
            "The merchant’s answer was lost, so the order may have been placed. Do not buy it \
             again. Look here later, or ask the merchant.",
        ),
        Stage::Confirmed => (Tone::Good, "Order placed", "The merchant has confirmed your order."),
        Stage::Closing(CloseReason::DeclinedByBuyer)
        | Stage::Closed(CloseReason::DeclinedByBuyer) => {
            (Tone::Plain, "Declined", "You declined this purchase.")
        }
        Stage::Closing(_) | Stage::Closed(_) => {
            (Tone::Plain, "This purchase has ended", "It was canceled, or it expired.")
        }
    };
    let order = review.checkout.order.as_ref().filter(|_| review.stage == Stage::Confirmed);
    let content = html! {
        p { (text) }
        @if let Some(url) = link { (external_link("Pay at", url)) }
        @if let Some(url) = order.and_then(|order| order.permalink_url.as_ref()) {
            (external_link("See your order at", url))
        }
        (summary::purchase(review))
    };
    let response = Page::new(tone, title, content).respond(200);
    let is_paying = matches!(review.stage, Stage::Approved | Stage::LinkReady | Stage::Submitted);
    Ok(if is_paying && link.is_none() { response.refreshing() } else { response })
}
