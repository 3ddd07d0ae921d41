//! `challenge`, `verify` and `verifyObject`, for callers with a transport of their own.

use crate::error::Error;
use crate::gate::{Gate, Item};
use crate::host::Host;
use crate::json::{RawObject, stringify, to_base64, to_json};
use crate::prelude::*;
use crate::protocol::x402::{self, Answer, Order};
use crate::wire::{MAX_PAYMENT_BYTES, Payment, Unreadable, X402Challenge};

/// Room for several headers of the largest payment.
const MAX_HEADER_LIST_BYTES: usize = 8 * MAX_PAYMENT_BYTES;

pub async fn challenge(gate: &Gate, host: &dyn Host, url: &str) -> Result<RawObject, Error> {
    let challenge = x402::challenge(gate, host, &Item { url, ..Item::default() }).await?;
    Ok(with_challenge(RawObject::default(), &challenge))
}

/// `payment` is the JSON text of an object, of a header, or of a list whose first item is a header.
pub async fn verify(
    gate: &Gate,
    host: &dyn Host,
    url: &str,
    payment: Option<&str>,
) -> Result<RawObject, Error> {
    let payment = payment.ok_or(Unreadable::Absent).and_then(|text| {
        if text.len() > MAX_HEADER_LIST_BYTES {
            return Err(Unreadable::TooLarge);
        }
        match serde_json::from_str::<Vec<String>>(text) {
            Ok(headers) => Payment::from_header(headers.first().ok_or(Unreadable::Absent)?),
            Err(_) => Payment::from_json(text),
        }
    });
    let order = Order { item: Item { url, ..Item::default() }, payment, job: None };
    let verdict = |kind| RawObject::default().with("kind", kind);
    let unpaid = |verdict, challenge| with_challenge(verdict, challenge).with("statusCode", &402);
    match &x402::sell(gate, host, &order).await {
        Answer::Served { receipt, .. } => Ok(verdict("paid")
            .with("receipt", receipt)
            .with("receiptHeader", &to_base64(&to_json(&receipt.outcome())))),
        Answer::Challenge(challenge) => Ok(unpaid(verdict("challenge"), challenge)),
        Answer::Invalid { refusal, challenge } => Ok(unpaid(
            verdict("invalid").with("error", &refusal.code).with("detail", refusal.detail),
            challenge,
        )),
        Answer::Unserved { problem, .. } | Answer::Problem(problem) => Err(problem.clone().into()),
    }
}

fn with_challenge(object: RawObject, challenge: &X402Challenge) -> RawObject {
    let printed = stringify(challenge);
    object.with("challenge", &printed).with("requiredHeader", &to_base64(printed.get()))
}
