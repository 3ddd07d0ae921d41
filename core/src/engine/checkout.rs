//! The `checkout` service.

use super::{Environment, Returned, Serve, parse_input};
use crate::checkout::pages::{self, PageRequest, PageResponse};
use crate::checkout::tools::{self, CheckoutCall};
use crate::checkout::{CheckoutContext, CheckoutService, reconcile, tool_prefix};
use crate::common::*;

operations! {
    /// Card checkout: its tools, its pages and its reconciler.
    enum CheckoutOperation for "checkout" {
        /// Answers one `tools/call` with its result.
        Tool(CheckoutCall) -> RawObject,
        /// Serves the buyer's pages and our UCP profile.
        Page(PageRequest) -> PageResponse,
        /// Rereads the merchants of the transactions that are due.
        Reconcile() -> Reconciled,
    }
}

#[apply(to_binding!)]
pub(super) struct Reconciled {
    /// How many transactions were looked at.
    checked: usize,
}

pub(super) fn create(options: Options, place: &Environment) -> Result<CheckoutService, Error> {
    CheckoutService::new(options, place.default_store, place.own_http)
}

/// The `checkoutTools` function. `input` is the `toolPrefix` option, or `null`.
pub(super) fn definitions(input: &str) -> Result<Vec<Value>, Error> {
    let setting = parse_input::<Option<Value>>(input)?;
    let setting = setting.map(|value| Setting { name: "toolPrefix".into(), value });
    Ok(tools::definitions(&tool_prefix(setting.as_ref())?))
}

impl Serve for CheckoutService {
    type Operation = CheckoutOperation;

    fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }

    async fn serve(&self, host: &dyn Host, operation: Self::Operation) -> Result<Returned, Error> {
        use CheckoutOperation::*;
        let context = CheckoutContext { service: self, host };
        Ok(match operation {
            Tool(call, returns) => returns.value(tools::handle(context, &call).await),
            Page(request, returns) => returns.value(pages::handle(context, &request).await),
            Reconcile(returns) => returns.value(Reconciled { checked: reconcile(context).await }),
        })
    }
}
