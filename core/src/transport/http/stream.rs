//! A body that is still being written when its head leaves. A binding copies it as it passes, and
//! reports its end.

use super::Reply;
use crate::gate::{Gate, RunContext, StreamEnd};
use crate::host::Host;
use crate::json::{RawObject, to_json};
use crate::prelude::*;

/// What a binding hands back at the end. `kept` is the head as it would be stored.
pub(super) fn handle_for(context: &RunContext, kept: &Reply) -> String {
    let handle = RawObject::default().with("payment", &context.idempotency_key);
    to_json(&handle.with("attempt", &context.attempt).with("head", kept))
}

/// `report` is `{ stream, end, body? }`.
pub async fn end_stream(gate: &Gate, host: &dyn Host, report: &RawObject) -> Option<()> {
    let handle = RawObject::parse(&report.read::<String>("stream")?)?;
    let head = Reply::read(&handle.read("head")?)?;
    let end = match report.read("end")? {
        "complete" => {
            let whole = report.read("body").map(|body| Reply { body: Some(body), ..head });
            StreamEnd::Complete(whole.as_ref().map(to_json))
        }
        "failed" => StreamEnd::Failed,
        _ => StreamEnd::BuyerLeft,
    };
    gate.end_stream(host, handle.read("payment")?, handle.read("attempt")?, &end).await;
    Some(())
}
