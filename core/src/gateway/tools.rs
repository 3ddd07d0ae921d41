//! Which of an MCP server's tools are offered, and what of its answers reaches a buyer.

use super::Gateway;
use super::rule::{GatewayRule, Subject};
use crate::common::*;
use crate::json::reserved::mark;
use crate::wire::mcp::challenge_in;

/// MPP's challenge, and also MCP's own request to open a URL, which has `elicitations`.
const NEEDS_URL_OR_PAYMENT: i64 = -32042;

/// What may be wrong with a result or an error of the upstream's.
#[apply(from_binding!)]
pub struct GatewayOutcome {
    pub(super) meta_keys: Vec<String>,
    /// JSON text of a JSON-RPC error, or of a result that is one.
    pub(super) failure: Option<String>,
}

#[apply(to_binding!)]
pub struct GatewayScreening {
    /// The keys of `_meta` that pass.
    pub(super) meta_keys: Vec<String>,
    /// The buyer would take it for ours, and pay.
    pub(super) is_challenge: bool,
}

impl Gateway {
    /// Names are matched exactly. The binding calls only those that the upstream lists, so no other
    /// spelling of a dear tool's name falls to the rule for all others.
    pub fn rule_for_tool(&self, tool: &str) -> Option<usize> {
        let rules = &self.plan.rules;
        let own =
            rules.iter().position(|it| matches!(&it.subject, Subject::Tool(name) if name == tool));
        own.or_else(|| rules.iter().position(|it| matches!(it.subject, Subject::OtherTools)))
    }

    /// Gives a warning for each rule that names none of `tools`. Beside a rule for all other tools
    /// that is an error, as the one that was meant would be sold at another price.
    pub fn check_tools(&self, tools: &[String]) -> Result<Vec<String>, Error> {
        let complaint = |rule: &GatewayRule| {
            let Subject::Tool(name) = &rule.subject else { return None };
            let fix = match tools.iter().find(|it| fold(it) == fold(name)) {
                _ if tools.contains(name) => return None,
                Some(near) => format!("Did you mean {}?", to_json(near)),
                None => format!("Its tools are {}.", to_json(&tools[..tools.len().min(50)])),
            };
            Some(format!("{} names no tool of the upstream. {fix}", rule.label))
        };
        let complaints: Vec<_> = self.plan.rules.iter().filter_map(complaint).collect();
        let has_others = self.plan.rules.iter().any(|it| matches!(it.subject, Subject::OtherTools));
        match complaints.first() {
            Some(first) if has_others => Err(Error::config(first)),
            _ => Ok(complaints),
        }
    }
}

impl GatewayOutcome {
    pub fn screen(self) -> GatewayScreening {
        let is_challenge = self.failure.as_deref().is_some_and(|text| {
            let failure = RawObject::parse(&mark(text)).unwrap_or_default();
            let opens_url = || {
                failure.read::<RawObject>("data").is_some_and(|it| it.get("elicitations").is_some())
            };
            text.contains("x402Version")
                || challenge_in(&failure).is_some()
                || match failure.read::<i64>("code") {
                    Some(NEEDS_URL_OR_PAYMENT) => !opens_url(),
                    code => code == Some(402),
                }
        });
        GatewayScreening { meta_keys: passing_meta(self.meta_keys), is_challenge }
    }
}

/// Leaves out the keys of payments, ours, and those that describe one hop. Some servers match keys
/// in any letter case.
pub(super) fn passing_meta(mut keys: Vec<String>) -> Vec<String> {
    const RESERVED: [&str; 7] = [
        "x402",
        "agentsx402",
        "farebox",
        "orgpaymentauth",
        "iomodelcontextprotocol",
        "progresstoken",
        "paymentidentifier",
    ];
    keys.retain(|key| {
        let folded = fold(&key.to_uppercase());
        !RESERVED.iter().any(|it| folded.starts_with(it))
    });
    keys
}
