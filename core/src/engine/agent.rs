//! The `agent` service, which a gate prepares.

use super::gate::Prepared;
use super::{Returned, Serve};
use crate::common::*;
use crate::transport::a2a::{Agent, AgentCall};

operations! {
    /// An A2A agent behind a gate.
    enum AgentOperation for "agent" {
        /// The entries for the agent's card: versions 0.1 and 0.2. It needs no effect.
        Extensions() -> Vec<RawObject>,
        /// Answers one message with its task.
        Message(AgentCall) -> RawObject where may_call {
            run(crate::transport::a2a::AgentRun) -> serde_json::Value,
            onStatus(RawObject) -> (),
            buyerLeft(()) -> bool,
        },
    }
}

impl Serve for Prepared<Agent> {
    type Operation = AgentOperation;

    async fn serve(&self, host: &dyn Host, operation: Self::Operation) -> Result<Returned, Error> {
        use AgentOperation::*;
        let Self { gate, options: agent } = self;
        Ok(match operation {
            Extensions(returns) => returns.value(agent.card_extensions(gate)),
            Message(call, returns) => returns.value(agent.handle(gate, host, &call).await),
        })
    }
}
