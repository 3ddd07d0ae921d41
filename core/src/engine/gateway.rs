//! The `gateway` service.

use super::{Returned, Serve};
use crate::common::*;
use crate::gateway::mcp::{GatewayMessage, GatewayRuling};
use crate::gateway::openapi::GatewayCatalogue;
use crate::gateway::request::{GatewayAdmission, GatewayRequest};
use crate::gateway::response::{GatewayRelay, GatewayResponse};
use crate::gateway::tools::{GatewayOutcome, GatewayScreening};
use crate::gateway::{Gateway, GatewayCancellation, GatewayPlan};

operations! {
    /// The rules of `farebox serve`. No operation needs an effect.
    enum GatewayOperation for "gateway" {
        Plan() -> GatewayPlan,
        /// Judges a request by its head, and counts it.
        Admit(GatewayRequest) -> GatewayAdmission,
        /// Judges the head of an HTTP API's response.
        Relay(GatewayResponse) -> GatewayRelay,
        /// Whether the run may be stopped, and so cost nothing. It is counted.
        MayCancel(GatewayCancellation) -> bool,
        /// Judges an MCP client's message, and counts it.
        RuleOn(GatewayMessage) -> GatewayRuling,
        /// Judges an MCP server's answer.
        Screen(GatewayOutcome) -> GatewayScreening,
        /// Whether resources are free, and whether prompts are.
        FreeKinds() -> (bool, bool),
        /// Takes the names of tools, and gives the place of each one's rule in the plan.
        RulesForTools(Vec<String>) -> Vec<Option<usize>>,
        /// Takes the names of all the upstream's tools, and gives warnings.
        CheckTools(Vec<String>) -> Vec<String>,
        Openapi(GatewayCatalogue) -> Value,
    }
}

impl Serve for Gateway {
    type Operation = GatewayOperation;

    fn warnings(&self) -> Vec<String> {
        self.plan.warnings.clone()
    }

    async fn serve(&self, _: &dyn Host, operation: Self::Operation) -> Result<Returned, Error> {
        use GatewayOperation::*;
        Ok(match operation {
            Plan(returns) => returns.borrowed(&self.plan),
            Admit(request, returns) => returns.value(self.admit(&request)),
            Relay(response, returns) => returns.value(self.relay(&response)),
            MayCancel(run, returns) => returns.value(self.may_cancel(&run)),
            RuleOn(message, returns) => returns.value(self.rule_on(message)),
            Screen(outcome, returns) => returns.value(outcome.screen()),
            FreeKinds(returns) => returns.value(self.free_kinds()),
            RulesForTools(names, returns) => {
                returns.value(names.iter().map(|it| self.rule_for_tool(it)).collect())
            }
            CheckTools(names, returns) => returns.value(self.check_tools(&names)?),
            Openapi(catalogue, returns) => returns.value(self.openapi(&catalogue)),
        })
    }
}
