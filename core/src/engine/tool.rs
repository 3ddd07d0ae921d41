//! The `tool` service, which a gate prepares.

use super::gate::{Prepared, ToolCall, call_tool};
use super::{Returned, Serve};
use crate::common::*;
use crate::transport::mcp::wrapper::{
    HandlerCode, RejectedRun, ToolIdentity, WrappedCall, Wrapper,
};

operations! {
    /// An MCP tool's own handler behind a gate, with the options of `paid`.
    enum ToolOperation for "tool" {
        /// The `_meta` of the tool's entry in `tools/list`. It needs no effect.
        PriceMeta() -> RawObject,
        /// Names a tool whose runtime does not. Null if its options do. It needs no effect.
        Identify(HandlerCode) -> Option<ToolIdentity>,
        /// Answers one call with a tool result. The binding gives `price` the validated arguments.
        Call(WrappedCall) -> RawObject
            where calls { run(crate::gate::RunContext) -> serde_json::Value, buyerLeft(()) -> bool }
            where may_call { price(()) -> serde_json::Value },
        /// As the gate's `mcp`, at the tool's price.
        Answer(ToolCall) -> RawObject
            where calls { run(crate::gate::RunContext) -> serde_json::Value }
            where may_call { buyerLeft(()) -> bool },
        /// The runtime has refused a run's result, so the buyer may run it again.
        Rejected(RejectedRun) -> (),
    }
}

impl Serve for Prepared<Wrapper> {
    type Operation = ToolOperation;

    async fn serve(&self, host: &dyn Host, operation: Self::Operation) -> Result<Returned, Error> {
        use ToolOperation::*;
        let Self { gate, options: tool } = self;
        Ok(match operation {
            PriceMeta(returns) => returns.value(tool.price_meta(gate)),
            Identify(handler, returns) => returns.value(tool.identify(gate, &handler)?),
            Call(call, returns) => returns.value(tool.handle(gate, host, call).await?),
            Answer(call, returns) => returns.value(call_tool(gate, host, Some(tool), call).await?),
            Rejected(run, returns) => returns.after(run.undo(gate, host)).await,
        })
    }
}
