//! The page behind a setup link.

use super::consent::{self, FormError};
use super::layout::{Page, Tone, external_link, notice};
use super::{LinkRequest, PageResponse, not_found, summary};
use crate::checkout::cards;
use crate::checkout::error::Result;
use crate::checkout::setup::link::{LinkStatus, SetupLinkRecord};
use crate::checkout::setup::{self, SetupProgress};
use crate::checkout::stripe::Stripe;
use maud::html;

pub(super) async fn answer(visit: &LinkRequest<'_>) -> Result<PageResponse> {
    let Some(link) = setup::link::follow(visit.context.host, visit.token).await? else {
        return Ok(not_found());
    };
    match link.status(visit.context.host.now()) {
        LinkStatus::Completed => completed(visit, &link).await,
        LinkStatus::Expired => {
            let text = "Nothing was added. Ask your agent for a new link.";
            Ok(Page::message(Tone::Plain, "This link has expired", text).respond(410))
        }
        LinkStatus::Open => advance(visit, &link).await,
    }
}

async fn advance(visit: &LinkRequest<'_>, link: &SetupLinkRecord) -> Result<PageResponse> {
    let (stripe, is_posted) = (visit.context.service.stripe.as_ref(), !visit.request.reads());
    if is_posted && let Some(error) = consent::check(visit, &link.buyer).await? {
        return ask(visit, link, Some(error)).await;
    }
    Ok(match (setup::advance(visit.context.host, stripe, link, is_posted).await?, stripe) {
        (SetupProgress::Done, _) => PageResponse::see(&visit.url),
        (SetupProgress::Processing, _) => {
            let text = "Your bank has yet to answer. This page will update by itself.";
            Page::message(Tone::Plain, "Checking your card", text).respond(200).refreshing()
        }
        (SetupProgress::NeedsCard(secret), Some(stripe)) => card_form(visit, stripe, &secret),
        _ => ask(visit, link, None).await?,
    })
}

async fn ask(
    visit: &LinkRequest<'_>,
    link: &SetupLinkRecord,
    error: Option<FormError>,
) -> Result<PageResponse> {
    let (title, button, how) = match visit.context.service.stripe {
        Some(_) => (
            "Add a card",
            "Agree and continue",
            "Stripe keeps your card for the purchases that you approve. Neither your agent nor \
             this service sees its number.",
        ),
        None if !visit.context.service.payment_handlers.is_empty() => (
            "Add a payment method",
            "Agree and add",
            "No card is kept here. Each purchase says whether approving pays for it, or leaves \
             you to pay on the merchant’s own page.",
        ),
        None => (
            "Add a payment method",
            "Add “pay at the merchant”",
            "No card is kept here. After you approve a purchase, you pay on the merchant’s own page.",
        ),
    };
    let content = html! {
        p { "Your agent would like to prepare purchases for you." }
        ul {
            li { "You see each purchase first, and nothing is bought until you approve it with your password." }
            li { (how) }
            li { "Your agent can remove it whenever you ask." }
        }
    };
    let page = Page::new(Tone::Plain, title, content);
    consent::ask(visit, &link.buyer, page, html! { button { (button) } }, None, error).await
}

fn card_form(visit: &LinkRequest, stripe: &Stripe, client_secret: &str) -> PageResponse {
    let content = html! {
        p { "These details go straight to Stripe. Nothing is charged now." }
        noscript { (notice(Tone::Bad, "Stripe’s card form needs JavaScript.")) }
        form id="card-form" data-key=(stripe.publishable_key) data-secret=(client_secret)
            data-next=(visit.url) {
            p id="card-error" class="notice bad" role="alert" hidden {}
            label for="card" { "Card" }
            div id="card" {}
            button disabled { "Save card" }
        }
    };
    Page::new(Tone::Plain, "Enter your card", content).with_card_script(stripe).respond(200)
}

/// The agent chose the return URL, so the buyer is told where it leads and is not sent there.
async fn completed(visit: &LinkRequest<'_>, link: &SetupLinkRecord) -> Result<PageResponse> {
    let card = cards::find(visit.context.host, link.card_id.as_deref().unwrap_or_default()).await?;
    let Some(card) = card.filter(|card| !card.is_removed()) else {
        let text = "What it added has since been removed. Ask your agent for a new link.";
        return Ok(Page::message(Tone::Plain, "This link has been used", text).respond(410));
    };
    let content = html! {
        dl { dt { "Method" } dd { (summary::method_name(&card)) } }
        p { "You can go back to your agent. It will ask you to approve each purchase." }
        @if let Some(url) = &link.return_url { (external_link("Continue to", url)) }
    };
    Ok(Page::new(Tone::Good, "Payment method added", content).respond(200))
}
