//! The `gate` service.

use super::{Created, Environment, Returned, Serve, parse_input, unknown};
use crate::books;
use crate::common::*;
use crate::gate::Gate;
use crate::protocol::x402;
#[cfg(feature = "a2a")]
use crate::transport::a2a::Agent;
use crate::transport::bare::{self, Challenge, Verdict};
#[cfg(feature = "mcp")]
use crate::transport::mcp::{self, wrapper::Wrapper};
#[cfg(feature = "http")]
use crate::transport::{http::HttpRoute, landing};

operations! {
    /// A price, and the means to collect it. It prepares a `tool`, a `route` or an `agent`.
    enum GateOperation for "gate" {
        /// A fresh challenge.
        Challenge(ResourceUrl) -> Challenge,
        /// Checks and settles a payment, and leaves the work to the caller.
        Verify(PresentedPayment) -> Verdict,
        /// Answers one `tools/call` with a tool result.
        #[cfg(feature = "mcp")]
        Mcp(ToolCall) -> RawObject
            where calls { run(crate::gate::RunContext) -> Value }
            where may_call { buyerLeft(()) -> bool },
        /// What a resource costs, in a form that can be published.
        Describe(ResourceUrl) -> RawObject,
        /// The HTML of a 402 for a resource. It needs no effect.
        #[cfg(feature = "http")]
        LandingPage(ResourceUrl) -> String,
        /// The HTML of a 402, from the text of its challenge. It needs no effect.
        #[cfg(feature = "http")]
        ChallengePage(String) -> String,
        /// Tries everything that the gate depends on.
        SelfTest() -> RawObject,
        /// Takes a payment's idempotency key, and asks the chain what became of it if it is pending.
        /// Gives true if it is no longer pending, or never was. It sends nothing and runs nothing.
        Resolve(String) -> bool,
        /// Takes a `SalesQuery`.
        Sales(Value) -> crate::books::SalesPage,
        /// Takes a `TotalsQuery`.
        Totals(Value) -> Vec<crate::books::Total>,
        /// Repays a sale, in whole or in part.
        Refund(RefundCall) -> crate::books::Sale,
        /// One pass of the reconciler, now.
        Reconcile() -> crate::gate::ReconcileReport,
        /// Claims every voucher now, and pays it out.
        ClaimChannels() -> Vec<crate::gate::ChannelPayout>,
        /// The pass that `wake` asks for. It fails only through `onError`.
        Sweep() -> (),
        /// What a request has left to be done for its sale.
        Follow(crate::gate::FollowUp) -> (),
        /// Watches settled payments for a reorganisation.
        Watch() -> (),
    }
    exports {
        crate::wire::X402Challenge, crate::terms::Receipt, crate::codes::Status,
        crate::gate::observers::PaidEvent, crate::gate::observers::FailedEvent, crate::gate::observers::PendingEvent,
        crate::gate::events::SaleEvent, crate::books::SalesPage, crate::books::Total, crate::gate::ReconcileReport,
        crate::gate::ChannelPayout, crate::gate::PassUse,
    }
}

#[apply(from_binding!)]
pub(super) struct ResourceUrl {
    url: Option<String>,
}

#[apply(from_binding!)]
pub(super) struct RefundCall {
    /// The sale's id.
    id: Value,
    /// `RefundArguments`, or null.
    options: Value,
}

#[apply(from_binding!)]
pub(super) struct PresentedPayment {
    /// JSON text of a payment, of its header, or of a list of headers.
    payment: Option<String>,
    /// The resource that a new challenge names.
    url: Option<String>,
}

/// One `tools/call`. `name`, `arguments` and `meta` are JSON text, and absent if the call lacks them.
#[apply(from_binding!)]
#[derive(Default)]
#[serde(default)]
pub(super) struct ToolCall {
    name: Option<String>,
    arguments: Option<String>,
    meta: Option<String>,
    /// Of the HTTP request that carried the call.
    headers: Headers,
    resource_url: Option<String>,
    /// Replaces the gate's or the tool's, for this call alone.
    price: Option<Value>,
    has_output_schema: bool,
    /// The call has arguments, but they cannot be written as JSON.
    has_unwritable_arguments: bool,
    /// A member was left out, as too large to hand over or too deep to write.
    is_oversized: bool,
    /// The binding supplies `buyerLeft`.
    tells_leaving: bool,
}

/// A tool, a route or an agent, with the gate that it sells through.
pub(super) struct Prepared<T> {
    pub gate: Arc<Gate>,
    pub options: T,
}

pub(super) fn create(options: Options, environment: &Environment) -> Result<Gate, Error> {
    let mut gate = Gate::new(options, environment.deployment())?;
    gate.watch.background = environment.background();
    Ok(gate)
}

pub(super) fn prepare(gate: Arc<Gate>, kind: &str, given: Options) -> Created {
    match kind {
        #[cfg(feature = "mcp")]
        "tool" => Ok(Arc::new(Prepared { options: Wrapper::new(&gate, given)?, gate })),
        #[cfg(feature = "http")]
        "route" => Ok(Arc::new(Prepared { options: HttpRoute::new(&gate, given)?, gate })),
        #[cfg(feature = "a2a")]
        "agent" => Ok(Arc::new(Prepared { options: Agent::new(&gate, given)?, gate })),
        _ => Err(unknown("service", kind)),
    }
}

impl Serve for Gate {
    type Operation = GateOperation;

    fn warnings(&self) -> Vec<String> {
        self.warnings()
    }

    async fn serve(&self, host: &dyn Host, operation: Self::Operation) -> Result<Returned, Error> {
        use GateOperation::*;
        let text = |resource: ResourceUrl| resource.url.unwrap_or_default();
        Ok(match operation {
            Challenge(url, returns) => {
                returns.value(bare::challenge(self, host, &text(url)).await?)
            }
            Verify(PresentedPayment { payment, url }, returns) => {
                let url = url.unwrap_or_default();
                returns.value(bare::verify(self, host, &url, payment.as_deref()).await?)
            }
            #[cfg(feature = "mcp")]
            Mcp(call, returns) => returns.value(call_tool(self, host, None, call).await?),
            Describe(url, returns) => returns.value(x402::describe(self, host, &text(url)).await?),
            #[cfg(feature = "http")]
            LandingPage(url, returns) => returns.value(landing::of_gate(self, &text(url))),
            #[cfg(feature = "http")]
            ChallengePage(challenge, returns) => {
                returns.value(landing::of_challenge(self, &parse_input(&challenge)?))
            }
            SelfTest(returns) => returns.value(self.self_test(host).await),
            Resolve(key, returns) => {
                returns.value(self.resolve(host, books::read_id(&key)?).await?)
            }
            Sales(query, returns) => {
                returns.value(books::sales(host, &books::read_argument(&query)?).await?)
            }
            Totals(query, returns) => {
                returns.value(books::totals(host, &books::read_argument(&query)?).await?)
            }
            Refund(RefundCall { id, options }, returns) => {
                let id = books::read_id(id.as_str().unwrap_or_default())?;
                returns.value(self.refund(host, id, books::read_argument(&options)?).await?)
            }
            Reconcile(returns) => returns.value(self.reconcile(host).await?),
            ClaimChannels(returns) => returns.value(self.claim_channels(host).await?),
            Sweep(returns) => returns.after(self.sweep(host)).await,
            Follow(follow_up, returns) => returns.after(self.follow(host, follow_up)).await,
            Watch(returns) => returns.after(self.keep_watch(host)).await,
        })
    }
}

#[cfg(feature = "mcp")]
pub(super) async fn call_tool(
    gate: &Gate,
    host: &dyn Host,
    tool: Option<&Wrapper>,
    given: ToolCall,
) -> Result<RawObject, Error> {
    let price = given.price.map(|value| Setting { name: "price".into(), value });
    let price = price.map(|price| gate.check_price(&price)).transpose()?;
    let call = mcp::Call {
        resource_url: given.resource_url.unwrap_or_default(),
        name: given.name,
        arguments: given.arguments.as_deref(),
        meta: given.meta.as_deref(),
        headers: given.headers,
        price: price.or_else(|| tool?.price.clone()),
        pass: tool.and_then(|it| it.pass.as_ref()),
        has_output_schema: given.has_output_schema,
        has_unwritable_arguments: given.has_unwritable_arguments,
        is_oversized: given.is_oversized,
        tells_leaving: given.tells_leaving,
        ..mcp::Call::default()
    };
    Ok(mcp::handle(gate, host, call).await)
}
