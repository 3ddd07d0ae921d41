//! The ten MCP tools: from a call's key and arguments to its result.

mod arguments;
mod caller;
mod card_number;
mod cards;
mod definitions;
mod limits;
mod transactions;

pub use definitions::definitions;

use super::CheckoutContext;
use super::error::{ErrorCode, Result};
use super::ucp::{self, MerchantOrigin};
use crate::common::*;
use crate::json::stringify;
use arguments::Arguments;
use caller::ToolCaller;
use definitions::TOOLS;

const MAX_IDEMPOTENCY_KEY_CHARS: usize = 200;
const MAX_URL_CHARS: usize = 2_048;
const MAX_WAIT_SECONDS: u32 = 22;

/// One `tools/call`. Each member is JSON text, or null if the binding could not write it.
#[apply(from_binding!)]
pub struct CheckoutCall {
    name: Option<String>,
    arguments: Option<String>,
    key: Option<String>,
    /// Whom a platform key acts for.
    buyer: Option<String>,
}

/// Gives the tool result.
pub async fn handle(context: CheckoutContext<'_>, call: &CheckoutCall) -> RawObject {
    let content = |text: &str| json!([{"type": "text", "text": text}]);
    match answer(context, call).await {
        Ok(value) => {
            let printed = stringify(&value);
            let result = RawObject::default().with("content", &content(printed.get()));
            result.with("structuredContent", &printed)
        }
        Err(error) => {
            error.report(context.host);
            let text = to_json(&error.to_value(&context.service.tool_prefix));
            RawObject::default().with("isError", &true).with("content", &content(&text))
        }
    }
}

async fn answer(context: CheckoutContext<'_>, call: &CheckoutCall) -> Result<Value> {
    let CheckoutContext { service, host } = context;
    let text = |json: &Option<String>| -> String {
        json.as_deref().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    };
    // A name that cannot be read must not pass for none, which would widen a platform key's reach.
    let named = call.buyer.as_deref().filter(|json| *json != "null").map(|_| text(&call.buyer));
    let caller = ToolCaller::authenticate(host, &text(&call.key), named.as_deref()).await?;
    let name = text(&call.name);
    let tool = TOOLS.iter().find(|tool| name.strip_prefix(&service.tool_prefix) == Some(tool.name));
    let tool = tool.ok_or_else(|| ErrorCode::UnknownTool.error("There is no such tool."))?;
    let arguments = Arguments::parse(call.arguments.as_deref())?;
    (tool.run)(&ToolRequest { context, caller }, arguments).await
}

/// One call, by a caller whose key is valid.
#[derive(Deref)]
struct ToolRequest<'a> {
    #[deref]
    context: CheckoutContext<'a>,
    caller: ToolCaller,
}

impl ToolRequest<'_> {
    fn origin(&self, arguments: &mut Arguments, name: &'static str) -> Result<MerchantOrigin> {
        let text = arguments.text(name, MAX_URL_CHARS)?;
        MerchantOrigin::parse(&text, &self.service.ucp.guard)
            .map_err(|why| arguments.invalid(name, why))
    }

    async fn check_compatibility(&self, mut arguments: Arguments) -> Result<Value> {
        let origin = self.origin(&mut arguments, "domain")?;
        arguments.finish()?;
        Ok(ucp::discover(self.host, &self.service.ucp, &origin).await.view(self.host.now()))
    }
}
