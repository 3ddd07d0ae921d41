//! A body that is still being written when its head leaves. A binding copies it as it passes, and
//! reports its end.

use super::Reply;
use crate::common::*;
use crate::gate::{Gate, StreamEnd};

/// Names a run, and has its head as it would be stored. A binding hands it back unread.
#[apply(to_binding!)]
#[derive(Clone, Deserialize)]
pub(super) struct Stream {
    pub payment: String,
    pub attempt: u32,
    pub status: u16,
    pub headers: Headers,
}

#[apply(from_binding!)]
pub struct StreamReport {
    stream: Stream,
    end: StreamEnding,
    /// Base64 of a complete stream of at most `maxHeldBytes`.
    body: Option<String>,
}

/// `left` is the buyer's doing, and `failed` the handler's.
#[apply(from_binding!)]
enum StreamEnding {
    Complete,
    Left,
    Failed,
}

impl StreamReport {
    pub async fn record(self, gate: &Gate, host: &dyn Host) {
        let Stream { payment, attempt, status, headers } = self.stream;
        let stored = |body| to_json(&Reply { headers, ..Reply::new(status, Some(body)) });
        let end = match self.end {
            StreamEnding::Complete => StreamEnd::Complete(self.body.map(stored)),
            StreamEnding::Left => StreamEnd::BuyerLeft,
            StreamEnding::Failed => StreamEnd::Failed,
        };
        if let Ok(id) = payment.parse() {
            gate.end_stream(host, id, attempt, &end).await;
        }
    }
}
