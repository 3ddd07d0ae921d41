//! The ten MCP tools: from a call's key and arguments to its result.

mod arguments;
mod card_number;
mod definitions;
mod methods;
mod transactions;

pub(super) use arguments::Arguments;

use super::access::{self, Holder, keys};
use super::caller::Caller;
use super::problem::{Code, Problem};
use super::{Checkout, ucp};
use crate::host::Host;
use crate::json::{RawObject, stringify, to_json};
use crate::prelude::*;
use crate::wire::mcp::{error_result, text_content};
use definitions::Tool;
use serde::Deserialize;
use serde_json::Value;

const MAX_IDEMPOTENCY_KEY_CHARS: usize = 200;
const MAX_URL_CHARS: usize = 2_048;
const MAX_WAIT_SECONDS: u32 = 22;

/// One `tools/call`. Each member is JSON text, or `None` if the binding could not write it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Call {
    pub name: Option<String>,
    pub arguments: Option<String>,
    pub key: Option<String>,
    /// Whom a platform key acts for.
    pub buyer: Option<String>,
}

/// The answer to `tools/list`.
pub fn definitions(prefix: &str) -> Vec<Value> {
    Tool::ALL.iter().map(|tool| tool.definition(prefix)).collect()
}

/// Gives the tool result.
pub async fn handle(service: &Checkout, host: &dyn Host, call: &Call) -> RawObject {
    match answer(service, host, call).await {
        Ok(value) => {
            let printed = stringify(&value);
            let result = RawObject::default().with("content", &text_content(printed.get()));
            result.with("structuredContent", &printed)
        }
        Err(problem) => {
            problem.report(host);
            error_result(&to_json(&problem.to_value(&service.tool_prefix)))
        }
    }
}

async fn answer(service: &Checkout, host: &dyn Host, call: &Call) -> Result<Value, Problem> {
    let caller = authenticate(host, call).await?;
    let tool = string_in(&call.name).and_then(|name| Tool::named(&name, &service.tool_prefix));
    let tool = tool.ok_or_else(|| Problem::new(Code::UnknownTool, "There is no such tool."))?;
    caller.require(tool.permission())?;
    let arguments = Arguments::parse(call.arguments.as_deref())?;
    let visit = Visit { service, host, caller };
    match tool {
        Tool::CheckCompatibility => visit.check_compatibility(arguments).await,
        Tool::ListPaymentMethods => visit.list_methods(arguments).await,
        Tool::AddPaymentMethod => visit.add_method(arguments).await,
        Tool::DeletePaymentMethod => visit.delete_method(arguments).await,
        Tool::RequestTransaction => visit.request_transaction(arguments).await,
        Tool::GetTransaction => visit.get_transaction(arguments).await,
        Tool::UpdateTransaction => visit.update_transaction(arguments).await,
        Tool::CancelTransaction => visit.cancel_transaction(arguments).await,
        Tool::GetLimits => visit.get_limits(arguments).await,
        Tool::SetLimits => visit.set_limits(arguments).await,
    }
}

async fn authenticate(host: &dyn Host, call: &Call) -> Result<Caller, Problem> {
    let holder = keys::authenticate(host, &string_in(&call.key).unwrap_or_default()).await?;
    let holder = holder.ok_or_else(|| {
        Problem::new(Code::Unauthorized, "The key is missing, unknown or revoked.")
    })?;
    // A name that cannot be read must not pass for none, which would widen a platform key's reach.
    let read_name = |_| {
        let name = string_in(&call.buyer).and_then(|typed| access::buyer_name(&typed));
        name.ok_or_else(|| Problem::new(Code::BuyerRequired, access::BUYER_NAME_RULE))
    };
    let named = call.buyer.as_deref().filter(|text| *text != "null").map(read_name).transpose()?;
    match holder {
        Holder::Platform => Ok(Caller::Platform { buyer: named }),
        Holder::Buyer { buyer } if named.is_none_or(|named| named == buyer) => {
            Ok(Caller::Buyer(buyer))
        }
        Holder::Buyer { .. } => {
            Err(Problem::new(Code::Forbidden, "A buyer's key cannot act for another buyer."))
        }
    }
}

fn string_in(json: &Option<String>) -> Option<String> {
    serde_json::from_str(json.as_deref()?).ok()
}

/// One call, by a caller who has the tool's permission.
struct Visit<'a> {
    service: &'a Checkout,
    host: &'a dyn Host,
    caller: Caller,
}

impl Visit<'_> {
    fn origin(
        &self,
        arguments: &mut Arguments,
        name: &'static str,
    ) -> Result<ucp::Origin, Problem> {
        let text = arguments.text(name, MAX_URL_CHARS)?;
        self.service.ucp.origin(&text).map_err(|problem| arguments.invalid(name, problem))
    }

    async fn check_compatibility(&self, mut arguments: Arguments) -> Result<Value, Problem> {
        let origin = self.origin(&mut arguments, "domain")?;
        arguments.finish()?;
        Ok(self.service.ucp.discover(self.host, &origin).await.view(self.host.now()))
    }
}
