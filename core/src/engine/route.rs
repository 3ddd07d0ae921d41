//! The `route` service, which a gate prepares.

use super::gate::Prepared;
use super::{Returned, Serve};
use crate::common::*;
use crate::transport::http::{HttpRoute, Reply, RequestHead, RouteLimits, Stream, StreamReport};
#[cfg(feature = "schema")]
use crate::transport::http::{hold, request};

operations! {
    /// An HTTP handler behind a gate.
    enum RouteOperation for "route" {
        /// It needs no effect.
        Limits() -> RouteLimits,
        /// Answers one request. `body` gives null if the buyer broke off. `run` starts the handler,
        /// and neither it nor `hold` lets any of the response out.
        Http(RequestHead) -> Reply where calls {
            body(request::BodyWanted) -> Option<request::BodyRead>,
            run(crate::gate::RunContext) -> hold::Started,
            hold(hold::Hold) -> hold::Held,
            buyerLeft(()) -> bool,
        },
        /// For a reply with a `stream`. It must come before the end of the response.
        EndStream(StreamReport) -> (),
        /// For a reply whose `stream` is `metered`: run it as the head leaves, and end the response
        /// only after it. `charged` is that of the request's `run`, and takes how long to wait.
        MeterStream(Stream) -> () where calls {
            ended(()) -> crate::transport::http::StreamStop,
            charged(Millis) -> Value,
            cut(()) -> (),
        },
    }
}

impl Serve for Prepared<HttpRoute> {
    type Operation = RouteOperation;

    fn warnings(&self) -> Vec<String> {
        Vec::from_iter(self.options.warning.clone())
    }

    async fn serve(&self, host: &dyn Host, operation: Self::Operation) -> Result<Returned, Error> {
        use RouteOperation::*;
        let Self { gate, options: route } = self;
        Ok(match operation {
            Limits(returns) => returns.value(RouteLimits::of(gate)),
            Http(request, returns) => returns.value(route.handle(gate, host, &request).await),
            MeterStream(stream, returns) => returns.after(stream.meter(gate, host)).await,
            EndStream(report, returns) => returns.after(report.record(gate, host)).await,
        })
    }
}
