//! A body that is still being written when its head leaves. A binding copies it as it passes, and
//! reports its end.

use super::Reply;
use crate::gate::{Gate, StreamEnd};
use crate::host::Host;
use crate::json::to_json;
use crate::prelude::*;
use crate::transport::Headers;
use serde::{Deserialize, Serialize};

/// Names a run, and has its head as it would be stored. A binding hands it back unread.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(super) struct Stream {
    pub payment: String,
    pub attempt: u32,
    pub status: u16,
    pub headers: Headers,
}

#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct StreamReport {
    stream: Stream,
    end: StreamEnding,
    /// Base64 of a complete stream of at most `maxHeldBytes`.
    body: Option<String>,
}

/// `left` is the buyer's doing, and `failed` the handler's.
#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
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
