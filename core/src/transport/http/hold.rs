//! Runs the handler and holds its response back, to learn whether it is a result or a stream.
//!
//! A body is a stream if it has no `Content-Length` and has not ended soon after its head was ready
//! to leave. A binding only waits for as long as it is told, and reports what stopped the wait.

use super::{Reply, header, range};
use crate::common::*;
use crate::gate::{RunContext, has_charged};
use crate::transport::{NOT_A_CHALLENGE, call_seller, report_bad_return};

/// As base64, and with its headers, this fits in a stored result.
pub(super) const MAX_HELD_BYTES: u64 = 750 << 10;

const STREAM_AFTER: Millis = 50;

/// The handler's head is ready to leave, or it has ended without one.
#[apply(from_binding!)]
#[derive(Default)]
pub struct Started {
    head: Option<ResponseHead>,
    /// The buyer has hung up.
    disconnected: bool,
}

#[apply(from_binding!)]
struct ResponseHead {
    status: u16,
    headers: Headers,
}

/// Keep the body until it ends or passes the route's `maxHeldBytes`.
#[apply(to_binding!)]
pub struct Hold {
    /// The longest wait, if there is one. A read that cannot be timed must then not be begun.
    wait_ms: Option<Millis>,
}

#[apply(from_binding!)]
pub struct Held {
    until: HoldEnd,
    /// Base64, if it was held until its `end`.
    body: Option<String>,
    /// The buyer has hung up.
    disconnected: bool,
}

/// What came first: the body's end, the limit on its size, or a wait that was given up.
#[apply(from_binding!)]
#[derive(PartialEq)]
enum HoldEnd {
    End,
    Limit,
    GaveUp,
}

pub(super) enum NoResponse {
    BuyerLeft,
    Fault,
}

/// Gives the response, and whether it is a stream. A stream has no body, nor has a response that
/// is too large to hold.
pub(super) async fn run(
    host: &dyn Host,
    context: &RunContext,
) -> Result<(Reply, bool), NoResponse> {
    let bad_return = |expected| {
        report_bad_return(host, expected);
        NoResponse::Fault
    };
    let started = call_seller(host, "run", to_raw(context)).await.ok_or(NoResponse::Fault)?;
    let Started { head, disconnected } = serde_json::from_str(&started).unwrap_or_default();
    let ResponseHead { status, mut headers } = match head {
        None if disconnected => return Err(NoResponse::BuyerLeft),
        head => head.filter(|head| head.status >= 100).ok_or_else(|| bad_return("a response"))?,
    };
    headers.iter_mut().for_each(|(name, _)| name.make_ascii_lowercase());
    let held = match status {
        // A WebSocket has no body, and can no more be delivered again than a stream.
        101 => Held { until: HoldEnd::GaveUp, body: None, disconnected },
        _ => hold(host, &headers).await.ok_or(NoResponse::Fault)?,
    };
    // A metered handler that has been stopped at the limit may have yet to say what it used. One
    // that knows its length, and has said or sends a file, gives a result that its buyer can collect again.
    let is_metered = context.may_be_metered();
    let is_stream = match held.until {
        HoldEnd::Limit if is_metered && header(&headers, "content-length").is_some() => {
            context.expects_charge && !range::has_validator(&headers) && !has_charged(host).await
        }
        HoldEnd::Limit => is_metered,
        until => until == HoldEnd::GaveUp,
    };
    match status {
        // A stream that nobody reads has no end to keep.
        _ if is_stream && held.disconnected => Err(NoResponse::BuyerLeft),
        402 => Err(bad_return(NOT_A_CHALLENGE)),
        _ => Ok((Reply { headers, ..Reply::new(status, held.body) }, is_stream)),
    }
}

async fn hold(host: &dyn Host, headers: &Headers) -> Option<Held> {
    let wait_ms = header(headers, "content-length").is_none().then_some(STREAM_AFTER);
    serde_json::from_str(&call_seller(host, "hold", to_raw(&Hold { wait_ms })).await?).ok()
}
