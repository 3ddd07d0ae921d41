//! A body that is still being written when its head leaves. A binding copies it as it passes, and
//! reports its end.

use super::Reply;
use crate::common::*;
use crate::gate::{Gate, Item, Outflow, StreamEnd};

const CUT_TIMEOUT: Millis = 2_000;

/// Names a run, and has its head as it would be stored. A binding hands it back unread.
#[apply(to_binding!)]
#[derive(Clone, Deserialize)]
pub struct Stream {
    pub(super) payment: String,
    pub(super) attempt: u32,
    pub(super) status: u16,
    pub(super) headers: Headers,
    /// Present if it is charged at its end. The binding then runs `meterStream` at once, and never
    /// `endStream`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) metered: Option<MeteredRequest>,
}

/// What `settleAmount` is told of a request.
#[apply(to_binding!)]
#[derive(Clone, Deserialize)]
pub(super) struct MeteredRequest {
    pub url: String,
    pub arguments: String,
}

#[apply(from_binding!)]
pub struct StreamReport {
    stream: Stream,
    #[serde(flatten)]
    stop: StreamStop,
}

/// How a stream stopped.
#[apply(from_binding!)]
pub struct StreamStop {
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
        let Self { stream, stop } = self;
        if let Ok(id) = stream.payment.parse() {
            gate.end_stream(host, id, stream.attempt, &stream.end_of(stop)).await;
        }
    }
}

impl Stream {
    pub async fn meter(&self, gate: &Gate, host: &dyn Host) {
        let (Ok(id), Some(MeteredRequest { url, arguments })) =
            (self.payment.parse(), &self.metered)
        else {
            return self.cut(host).await;
        };
        let item = Item { url, arguments: Some(arguments), ..Item::default() };
        gate.meter_stream(host, id, &item, self).await;
    }

    fn end_of(&self, StreamStop { end, body }: StreamStop) -> StreamEnd {
        let stored = |body| {
            to_json(&Reply { headers: self.headers.clone(), ..Reply::new(self.status, Some(body)) })
        };
        match end {
            StreamEnding::Complete => StreamEnd::Complete(body.map(stored)),
            StreamEnding::Left => StreamEnd::BuyerLeft,
            StreamEnding::Failed => StreamEnd::Failed,
        }
    }
}

#[async_trait]
impl Outflow for Stream {
    async fn ended(&self, host: &dyn Host) -> StreamEnd {
        let stop = host.call("ended", to_raw(&()), None).await.ok();
        stop.and_then(|it| serde_json::from_str(&it).ok())
            .map_or(StreamEnd::Failed, |it| self.end_of(it))
    }

    async fn cut(&self, host: &dyn Host) {
        let _ = host.call("cut", to_raw(&()), Some(CUT_TIMEOUT)).await;
    }
}
