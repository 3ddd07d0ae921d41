//! What the script is to do after a reply, and what it tells the person.

use super::{plain_json, words};
use crate::common::*;
use crate::json::from_base64;
use crate::transport::header;
use crate::wire::{HEADER_PASS, HEADER_RESPONSE, HEADER_STATUS};

const MAX_WAIT_SECONDS: u32 = 600;

/// Only after `Refused` and `Changed` does the script forget a payment.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Step {
    /// The body has what the wallet is to sign.
    Sign,
    Refused,
    /// The offer that the page shows is no longer made.
    Changed,
    /// The body is the result.
    Show,
    /// The result is a redirect.
    Link,
    /// Send the same to `Location`, which is this URL with or without its trailing slash.
    Follow,
    /// Send the same again, unasked.
    Wait,
    /// The person may send the same again.
    Resend,
    Stop,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Note {
    step: Step,
    title: &'static str,
    text: String,
    transaction: Option<String>,
    wait_seconds: Option<u32>,
    /// The wallet has signed in and has no pass, so a payment would not be a second one.
    has_no_pass: bool,
    /// The body is the handler's own account of a failure.
    has_detail: bool,
}

impl Note {
    pub(super) fn new(step: Step, title: &'static str, text: &str) -> Self {
        let (text, transaction, wait_seconds) = (text.into(), None, None);
        Self { step, title, text, transaction, wait_seconds, has_no_pass: false, has_detail: false }
    }

    pub(super) fn price_changed() -> Self {
        let text = "The offer on this page is no longer made. Nothing was charged.";
        Self::new(Step::Changed, "The price has changed", text)
    }

    fn used_up() -> Self {
        let text = "It can collect nothing more. Paying again is a new purchase.";
        Self::new(Step::Refused, "Your earlier payment is used up", text)
    }

    /// A challenge that refuses nothing is no verdict on a payment, whose header may have been lost.
    pub(super) fn unheard() -> Self {
        Self::new(Step::Resend, "No answer", "The seller did not get all of the request.")
    }

    /// `error` is a challenge's: a code, and then its sentence.
    pub(super) fn of_refusal(error: &str) -> Self {
        use Reason::*;
        let (code, detail) = error.split_once(": ").unwrap_or((error, error));
        // A facilitator's refusal has its own code, and our sentence.
        let is = |all: &[Reason]| all.iter().any(|it| it.code() == code || it.detail() == detail);
        let other = format!("{detail} Nothing was charged.");
        let (title, text) = match () {
            _ if is(&[AmountTooLow, AmountTooHigh, WrongRecipient, WrongNetwork, WrongAsset]) => {
                return Self::price_changed();
            }
            _ if is(&[AlreadyUsed]) => return Self::used_up(),
            _ if is(&[InsufficientFunds]) => ("Too little money", &*other),
            _ if is(&[Expired, SignInExpired]) => {
                ("The signature has expired", "Nothing was charged. You can sign again.")
            }
            _ if is(&[NoPass, PassEnded]) => ("No pass", detail),
            _ => ("The seller refused", &*other),
        };
        Self { has_no_pass: is(&[NoPass, PassEnded]), ..Self::new(Step::Refused, title, text) }
    }

    /// For any reply but a 402. `is_handlers` says that its body is not the gate's.
    pub fn of_reply(status: u16, headers: &Headers, is_handlers: bool) -> Self {
        let read = |text: &str| serde_json::from_str::<Value>(text).ok();
        let receipt = header(headers, HEADER_RESPONSE).and_then(|it| read(&from_base64(it)?));
        let pass = header(headers, HEADER_PASS).and_then(read);
        let problem = header(headers, HEADER_STATUS).and_then(ProblemKind::from_code);
        let is_redirect = (300..400).contains(&status) && header(headers, "location").is_some();
        let step = if is_redirect { Step::Link } else { Step::Show };
        let mut note = match (problem.filter(|_| status >= 300), pass) {
            (Some(kind), _) => Self::of_problem(kind, receipt.is_some(), headers),
            _ if status >= 400 => Self::of_problem(ProblemKind::UnchargedRunFailed, false, headers),
            _ if receipt.is_some() => Self::new(step, "Paid", ""),
            (_, Some(pass)) => Self::new(step, "Signed in", &pass_left(&pass)),
            _ => Self::new(step, "No charge", "This request is now free."),
        };
        if is_redirect && problem.is_some() {
            note.step = Step::Follow;
        }
        let transaction = receipt.as_ref().and_then(|it| it["transaction"].as_str());
        note.transaction = transaction.filter(|it| !it.is_empty()).map(String::from);
        Self { has_detail: is_handlers && status >= 400, ..note }
    }

    fn of_problem(kind: ProblemKind, is_paid: bool, headers: &Headers) -> Self {
        use ProblemKind::*;
        let problem = Problem::from(kind);
        let (step, title, text) = match kind {
            Pending | InProgress | PassPending => (
                Step::Wait,
                "Waiting for the payment",
                "Do not pay again. This page keeps asking, and is safe to reload.",
            ),
            RunBackingOff => (Step::Wait, "Waiting to try again", "This costs nothing more."),
            RunFailed if is_paid => (
                Step::Resend,
                "The request failed",
                "You have paid. Trying again uses that payment, and costs nothing more.",
            ),
            RunFailed => (Step::Resend, "The request failed", "Nothing has been charged."),
            _ if problem.retry_after_seconds.is_some() => {
                (Step::Resend, title_of(&problem), without_advice(&problem))
            }
            _ => (Step::Stop, title_of(&problem), &*problem.message),
        };
        let seconds = header(headers, "retry-after").and_then(|it| it.parse().ok()).unwrap_or(1);
        let wait_seconds = (step == Step::Wait).then(|| u32::clamp(seconds, 1, MAX_WAIT_SECONDS));
        Self { wait_seconds, ..Self::new(step, title, text) }
    }

    /// A script can read no redirect, and `fetch` would take the payment along to its target.
    pub fn hides_redirect(&self) -> bool {
        matches!(self.step, Step::Link | Step::Follow)
    }

    pub fn to_header(&self) -> String {
        plain_json(self)
    }
}

fn pass_left(pass: &Value) -> String {
    let until = pass["expiresAt"].as_str().and_then(|it| it.get(..16)).unwrap_or_default();
    let calls =
        pass["callsLeft"].as_u64().map(|it| format!(", with {} left", words::count(it, "call")));
    format!("Your pass lasts until {} UTC{}.", until.replace('T', " "), calls.unwrap_or_default())
}

pub(super) fn title_of(problem: &Problem) -> &'static str {
    match problem.kind {
        ProblemKind::Refunded => "Refunded",
        ProblemKind::RequestTooLarge => "The request is too large",
        _ if problem.retry_after_seconds.is_some() => "The seller is unavailable",
        _ => "The request failed",
    }
}

/// The last sentence tells a program to try again. A person gets a button.
pub(super) fn without_advice(problem: &Problem) -> &str {
    let end = problem.message.rfind(". ").filter(|_| problem.retry_after_seconds.is_some());
    end.map_or(&problem.message, |end| &problem.message[..=end])
}

/// What the script says when it has no note.
pub(super) fn script_texts(sells_pass: bool) -> Value {
    let say = |title: &str, text: &str| json!({"title": title, "text": text});
    let fault = |title, text| json!(Note::new(Step::Resend, title, text));
    let reuse = "Trying again sends the same payment, so you cannot be charged twice.";
    json!({
        "connect": say("Open your wallet", "Allow this site, and the network if it asks."),
        "signIn": say("Sign in with your wallet", "This is free, and looks for your pass."),
        "sign": say("Confirm in your wallet", "One signature pays. It needs no gas."),
        "sending": say("Sending", "This page is safe to reload."),
        "declined": fault("Declined in the wallet", "Nothing was charged."),
        "walletBusy": fault("Your wallet is waiting", "Answer its open request, and try again."),
        "walletFailed": fault("The wallet could not do this", "Nothing was charged."),
        "wrongChain": fault("Wrong network", "Switch your wallet to the offer's network, and try again."),
        "unreached": fault("No answer", "The seller could not be reached. Nothing was charged."),
        "lost": fault("No answer", reuse),
        "cut": fault("The result broke off", "Trying again costs nothing more."),
        "tooLarge": Note::new(Step::Stop, "The result is too large", "This page holds its first 128 MiB. Ask the seller for the rest."),
        "usedUp": Note::used_up(),
        "heading": "Your purchase",
        "anyWallet": "your wallet",
        "resend": "Try again",
        "reload": "See the new price",
        "again": if sells_pass { "Load again" } else { "Buy again" },
        "copied": "Copied",
        "save": "Save",
        "open": "Continue to",
        "result": "The result",
    })
}
