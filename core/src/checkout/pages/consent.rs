//! The form in which a buyer gives their password, and the check of it.

use super::layout::{Page, Tone, notice};
use super::{LinkRequest, PageResponse, csrf};
use crate::checkout::access::password::{self, PasswordCheck};
use crate::checkout::error::Result;
use crate::prelude::*;
use maud::{Markup, html};

const NOT_ENROLLED: &str = "You have no password yet. Ask whoever runs this service to set one \
    with you, then open this link again. Your agent cannot do that for you.";

/// Why a form is shown again.
pub(super) struct FormError {
    pub status: u16,
    pub text: String,
}

/// `None` means that the buyer sent this form. A forged one does not use up an attempt.
pub(super) async fn check(visit: &LinkRequest<'_>, buyer: &str) -> Result<Option<FormError>> {
    if !csrf::is_genuine(visit) {
        return Ok(Some(FormError { status: 403, text: csrf::NOT_GENUINE.into() }));
    }
    let typed = visit.request.field("password");
    let (status, text) = match password::check(visit.context.host, buyer, &typed).await? {
        PasswordCheck::Right => return Ok(None),
        PasswordCheck::Wrong { attempts_left } => {
            let left = count(attempts_left.into(), "attempt");
            (403, format!("That password is wrong. You have {left} left."))
        }
        PasswordCheck::Locked { until } => {
            let wait = match until.saturating_sub(visit.context.host.now()).div_ceil(60_000) {
                minutes @ ..120 => count(minutes, "minute"),
                minutes => count(minutes.div_ceil(60), "hour"),
            };
            let advice = "If they were not yours, tell whoever runs this service.";
            (429, format!("There were too many wrong passwords. Try again in {wait}. {advice}"))
        }
        PasswordCheck::NotEnrolled => (403, NOT_ENROLLED.into()),
    };
    Ok(Some(FormError { status, text }))
}

/// Answers with `page`, followed by a form that holds the password field and `controls`. A buyer
/// who has no password gets a notice in its place. `other` is the fields of a second form.
pub(super) async fn ask(
    visit: &LinkRequest<'_>,
    buyer: &str,
    page: Page,
    controls: Markup,
    other: Option<Markup>,
    error: Option<FormError>,
) -> Result<PageResponse> {
    let csrf = csrf::issue(visit);
    let fields = html! {
        @if let Some(error) = &error { (notice(Tone::Bad, &error.text)) }
        // Password managers file a password under this.
        input type="text" autocomplete="username" value=(buyer) hidden;
        label for="password" { "Password for " strong { (buyer) } }
        input id="password" name="password" type="password" autocomplete="current-password"
            required autofocus[error.is_some()];
        p.hint {
            "Type your password only at " strong { (visit.site.authority()) }
            ". Never give it to your agent."
        }
        (controls)
    };
    let is_enrolled = password::is_enrolled(visit.context.host, buyer).await?;
    let forms = html! {
        @if is_enrolled { (csrf.form(visit, fields)) } @else { (notice(Tone::Bad, NOT_ENROLLED)) }
        @if let Some(fields) = other { (csrf.form(visit, fields)) }
    };
    let status = error.map_or(200, |error| error.status);
    Ok(page.followed_by(forms).respond(status).with("set-cookie", csrf.cookie))
}

fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
