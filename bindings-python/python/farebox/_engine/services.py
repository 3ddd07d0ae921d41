"""Generated from the Rust types by `cargo xtask types`. Do not edit."""

# fmt: off
# ruff: noqa: E501, I001, RUF100
# mypy: warn-return-any=False
from __future__ import annotations
from collections.abc import Mapping
from typing import Any, TYPE_CHECKING
from .service import Service

if TYPE_CHECKING:
    from ..wire import ReconcileReport, SettleOutcome, VerifyResponse
    from .boundary import AgentCall, AgentMessageCallbacks, Budget, Challenge, ChannelPayout, ChannelReport, CheckoutCall, CliAskForRefundsCallbacks, CliPayCallbacks, Consent, ConsentRequest, DashboardRequest, DashboardResponse, Ending, Enrolled, Enrolment, Excerpt, FacilitatorCall, FacilitatorReply, FollowUp, GateMcpCallbacks, GatewayAdmission, GatewayCancellation, GatewayCatalogue, GatewayMessage, GatewayOutcome, GatewayPlan, GatewayRelay, GatewayRequest, GatewayResponse, GatewayRuling, GatewayScreening, GivenKey, HandlerCode, HistoryRange, Inspection, KeyHolder, KeyInfo, KeyRequest, Listing, NetworkReply, NetworkRequest, NewKey, PageRequest, PageResponse, Paid, PayCall, PayerAskForRefundsCallbacks, PayerPayCallbacks, PaymentEntry, PresentedPayment, Printout, Quote, QuoteRequest, Reconciled, RefundCall, RejectedRun, Repayment, ReplyHead, RequestHead, ResourceUrl, RouteHttpCallbacks, RouteLimits, RouteMeterStreamCallbacks, RouteReply, Sale, SalesPage, SellerCliRefundCallbacks, SellerCliSalesCallbacks, SellerCliTotalsCallbacks, StoreCheck, Stream, StreamReport, Substitution, TestBuyer, ToolAnswerCallbacks, ToolCall, ToolCallCallbacks, ToolIdentity, Total, TypedRange, Verdict, WrappedCall


#: A price, and the means to collect it. It prepares a `tool`, a `route` or an `agent`.
class GateService(Service):
    def __init__(self, options: Mapping[str, Any], gate: Service | None = None) -> None:
        super().__init__("gate", options, gate)

    #: A fresh challenge.
    async def challenge(self, input: ResourceUrl) -> Challenge:
        return await self._run("challenge", input)

    def challenge_sync(self, input: ResourceUrl) -> Challenge:
        return self._run_sync("challenge", input)

    #: Checks and settles a payment, and leaves the work to the caller.
    async def verify(self, input: PresentedPayment) -> Verdict:
        return await self._run("verify", input)

    def verify_sync(self, input: PresentedPayment) -> Verdict:
        return self._run_sync("verify", input)

    #: Answers one `tools/call` with a tool result.
    async def mcp(self, input: ToolCall, callbacks: GateMcpCallbacks) -> dict[str, Any]:
        return await self._run("mcp", input, callbacks)

    def mcp_sync(self, input: ToolCall, callbacks: GateMcpCallbacks) -> dict[str, Any]:
        return self._run_sync("mcp", input, callbacks)

    #: What a resource costs, in a form that can be published.
    async def describe(self, input: ResourceUrl) -> dict[str, Any]:
        return await self._run("describe", input)

    def describe_sync(self, input: ResourceUrl) -> dict[str, Any]:
        return self._run_sync("describe", input)

    #: The HTML of a 402 for a resource. It needs no effect.
    async def landing_page(self, input: ResourceUrl) -> str:
        return await self._run("landingPage", input)

    def landing_page_sync(self, input: ResourceUrl) -> str:
        return self._run_sync("landingPage", input)

    #: The HTML of a 402, from the text of its challenge. It needs no effect.
    async def challenge_page(self, input: str) -> str:
        return await self._run("challengePage", input)

    def challenge_page_sync(self, input: str) -> str:
        return self._run_sync("challengePage", input)

    #: Tries everything that the gate depends on.
    async def self_test(self) -> dict[str, Any]:
        return await self._run("selfTest", None)

    def self_test_sync(self) -> dict[str, Any]:
        return self._run_sync("selfTest", None)

    #: Takes a payment's idempotency key, and asks the chain what became of it if it is
    #: pending. Gives true if it is no longer pending, or never was. It sends nothing and runs
    #: nothing.
    async def resolve(self, input: str) -> bool:
        return await self._run("resolve", input)

    def resolve_sync(self, input: str) -> bool:
        return self._run_sync("resolve", input)

    #: Takes a `SalesQuery`.
    async def sales(self, input: Any) -> SalesPage:
        return await self._run("sales", input)

    def sales_sync(self, input: Any) -> SalesPage:
        return self._run_sync("sales", input)

    #: Takes a `TotalsQuery`.
    async def totals(self, input: Any) -> list[Total]:
        return await self._run("totals", input)

    def totals_sync(self, input: Any) -> list[Total]:
        return self._run_sync("totals", input)

    #: Repays a sale, in whole or in part.
    async def refund(self, input: RefundCall) -> Sale:
        return await self._run("refund", input)

    def refund_sync(self, input: RefundCall) -> Sale:
        return self._run_sync("refund", input)

    #: One pass of the reconciler, now.
    async def reconcile(self) -> ReconcileReport:
        return await self._run("reconcile", None)

    def reconcile_sync(self) -> ReconcileReport:
        return self._run_sync("reconcile", None)

    #: Claims every voucher now, and pays it out.
    async def claim_channels(self) -> list[ChannelPayout]:
        return await self._run("claimChannels", None)

    def claim_channels_sync(self) -> list[ChannelPayout]:
        return self._run_sync("claimChannels", None)

    #: The pass that `wake` asks for. It fails only through `onError`.
    async def sweep(self) -> None:
        return await self._run("sweep", None)

    def sweep_sync(self) -> None:
        return self._run_sync("sweep", None)

    #: What a request has left to be done for its sale.
    async def follow(self, input: FollowUp) -> None:
        return await self._run("follow", input)

    def follow_sync(self, input: FollowUp) -> None:
        return self._run_sync("follow", input)

    #: Watches settled payments for a reorganisation.
    async def watch(self) -> None:
        return await self._run("watch", None)

    def watch_sync(self) -> None:
        return self._run_sync("watch", None)


#: The books in a store, with no gate. It only reads.
class BooksService(Service):
    def __init__(self, options: Mapping[str, Any], gate: Service | None = None) -> None:
        super().__init__("books", options, gate)

    #: Takes a `SalesQuery`.
    async def sales(self, input: Any) -> SalesPage:
        return await self._run("sales", input)

    def sales_sync(self, input: Any) -> SalesPage:
        return self._run_sync("sales", input)

    #: Takes a `TotalsQuery`.
    async def totals(self, input: Any) -> list[Total]:
        return await self._run("totals", input)

    def totals_sync(self, input: Any) -> list[Total]:
        return self._run_sync("totals", input)


#: An MCP tool's own handler behind a gate, with the options of `paid`.
class ToolService(Service):
    def __init__(self, options: Mapping[str, Any], gate: Service | None = None) -> None:
        super().__init__("tool", options, gate)

    #: The `_meta` of the tool's entry in `tools/list`. It needs no effect.
    async def price_meta(self) -> dict[str, Any]:
        return await self._run("priceMeta", None)

    def price_meta_sync(self) -> dict[str, Any]:
        return self._run_sync("priceMeta", None)

    #: Names a tool whose runtime does not. Null if its options do. It needs no effect.
    async def identify(self, input: HandlerCode) -> ToolIdentity | None:
        return await self._run("identify", input)

    def identify_sync(self, input: HandlerCode) -> ToolIdentity | None:
        return self._run_sync("identify", input)

    #: Answers one call with a tool result. The binding gives `price` the validated arguments.
    async def call(self, input: WrappedCall, callbacks: ToolCallCallbacks) -> dict[str, Any]:
        return await self._run("call", input, callbacks)

    def call_sync(self, input: WrappedCall, callbacks: ToolCallCallbacks) -> dict[str, Any]:
        return self._run_sync("call", input, callbacks)

    #: As the gate's `mcp`, at the tool's price.
    async def answer(self, input: ToolCall, callbacks: ToolAnswerCallbacks) -> dict[str, Any]:
        return await self._run("answer", input, callbacks)

    def answer_sync(self, input: ToolCall, callbacks: ToolAnswerCallbacks) -> dict[str, Any]:
        return self._run_sync("answer", input, callbacks)

    #: The runtime has refused a run's result, so the buyer may run it again.
    async def rejected(self, input: RejectedRun) -> None:
        return await self._run("rejected", input)

    def rejected_sync(self, input: RejectedRun) -> None:
        return self._run_sync("rejected", input)


#: An HTTP handler behind a gate.
class RouteService(Service):
    def __init__(self, options: Mapping[str, Any], gate: Service | None = None) -> None:
        super().__init__("route", options, gate)

    #: It needs no effect.
    async def limits(self) -> RouteLimits:
        return await self._run("limits", None)

    def limits_sync(self) -> RouteLimits:
        return self._run_sync("limits", None)

    #: Answers one request. `body` gives null if the buyer broke off. `run` starts the handler,
    #: and neither it nor `hold` lets any of the response out.
    async def http(self, input: RequestHead, callbacks: RouteHttpCallbacks) -> RouteReply:
        return await self._run("http", input, callbacks)

    def http_sync(self, input: RequestHead, callbacks: RouteHttpCallbacks) -> RouteReply:
        return self._run_sync("http", input, callbacks)

    #: For a reply with a `stream`. It must come before the end of the response.
    async def end_stream(self, input: StreamReport) -> None:
        return await self._run("endStream", input)

    def end_stream_sync(self, input: StreamReport) -> None:
        return self._run_sync("endStream", input)

    #: For a reply whose `stream` is `metered`: run it as the head leaves, and end the response
    #: only after it. `charged` is that of the request's `run`, and takes how long to wait.
    async def meter_stream(self, input: Stream, callbacks: RouteMeterStreamCallbacks) -> None:
        return await self._run("meterStream", input, callbacks)

    def meter_stream_sync(self, input: Stream, callbacks: RouteMeterStreamCallbacks) -> None:
        return self._run_sync("meterStream", input, callbacks)


#: An A2A agent behind a gate.
class AgentService(Service):
    def __init__(self, options: Mapping[str, Any], gate: Service | None = None) -> None:
        super().__init__("agent", options, gate)

    #: The entries for the agent's card: versions 0.1 and 0.2. It needs no effect.
    async def extensions(self) -> list[dict[str, Any]]:
        return await self._run("extensions", None)

    def extensions_sync(self) -> list[dict[str, Any]]:
        return self._run_sync("extensions", None)

    #: Answers one message with its task.
    async def message(self, input: AgentCall, callbacks: AgentMessageCallbacks) -> dict[str, Any]:
        return await self._run("message", input, callbacks)

    def message_sync(self, input: AgentCall, callbacks: AgentMessageCallbacks) -> dict[str, Any]:
        return self._run_sync("message", input, callbacks)


#: A standard x402 facilitator that settles with the user's own account.
class FacilitatorService(Service):
    def __init__(self, options: Mapping[str, Any], gate: Service | None = None) -> None:
        super().__init__("facilitator", options, gate)

    #: The body of `/supported`.
    async def supported(self) -> Any:
        return await self._run("supported", None)

    def supported_sync(self) -> Any:
        return self._run_sync("supported", None)

    #: Takes the text of a request's body.
    async def verify(self, input: str | None) -> VerifyResponse:
        return await self._run("verify", input)

    def verify_sync(self, input: str | None) -> VerifyResponse:
        return self._run_sync("verify", input)

    #: Takes the text of a request's body.
    async def settle(self, input: str | None) -> SettleOutcome:
        return await self._run("settle", input)

    def settle_sync(self, input: str | None) -> SettleOutcome:
        return self._run_sync("settle", input)

    #: Serves the three endpoints.
    async def http(self, input: FacilitatorCall) -> FacilitatorReply:
        return await self._run("http", input)

    def http_sync(self, input: FacilitatorCall) -> FacilitatorReply:
        return self._run_sync("http", input)

    #: Watches settled payments for a reorganisation.
    async def watch(self) -> None:
        return await self._run("watch", None)

    def watch_sync(self) -> None:
        return self._run_sync("watch", None)


#: The conformance suite for stores.
class StoreCheckService(Service):
    def __init__(self, options: Mapping[str, Any], gate: Service | None = None) -> None:
        super().__init__("storeCheck", options, gate)

    #: Runs it on the binding's store.
    async def check(self) -> StoreCheck:
        return await self._run("check", None)

    def check_sync(self) -> StoreCheck:
        return self._run_sync("check", None)


#: A facilitator and a node for users' tests. No operation needs an effect.
class TestNetworkService(Service):
    def __init__(self, options: Mapping[str, Any], gate: Service | None = None) -> None:
        super().__init__("testNetwork", options, gate)

    #: Takes the names of a gate's options.
    async def for_gate(self, input: list[str]) -> Substitution:
        return await self._run("forGate", input)

    def for_gate_sync(self, input: list[str]) -> Substitution:
        return self._run_sync("forGate", input)

    async def for_buyer(self, input: TestBuyer) -> Substitution:
        return await self._run("forBuyer", input)

    def for_buyer_sync(self, input: TestBuyer) -> Substitution:
        return self._run_sync("forBuyer", input)

    async def answer(self, input: NetworkRequest) -> NetworkReply:
        return await self._run("answer", input)

    def answer_sync(self, input: NetworkRequest) -> NetworkReply:
        return self._run_sync("answer", input)

    #: Takes what is to become of settlements from now on.
    async def settle_as(self, input: Any) -> None:
        return await self._run("settleAs", input)

    def settle_as_sync(self, input: Any) -> None:
        return self._run_sync("settleAs", input)


#: A buyer's keys, policy and budget.
class PayerService(Service):
    def __init__(self, options: Mapping[str, Any], gate: Service | None = None) -> None:
        super().__init__("payer", options, gate)

    #: Pays the challenge in a reply, repeating the request through `send`. Unless it fails,
    #: the latest reply is the caller's.
    async def pay(self, input: PayCall, callbacks: PayerPayCallbacks) -> Paid:
        return await self._run("pay", input, callbacks)

    def pay_sync(self, input: PayCall, callbacks: PayerPayCallbacks) -> Paid:
        return self._run_sync("pay", input, callbacks)

    #: How much of a reply to read and report. It needs no effect.
    async def excerpt(self, input: ReplyHead) -> Excerpt:
        return await self._run("excerpt", input)

    def excerpt_sync(self, input: ReplyHead) -> Excerpt:
        return self._run_sync("excerpt", input)

    #: What paying would come to, or null if the reply holds no challenge.
    async def quote(self, input: QuoteRequest) -> Quote | None:
        return await self._run("quote", input)

    def quote_sync(self, input: QuoteRequest) -> Quote | None:
        return self._run_sync("quote", input)

    async def budget(self) -> Budget:
        return await self._run("budget", None)

    def budget_sync(self) -> Budget:
        return self._run_sync("budget", None)

    async def history(self, input: HistoryRange) -> list[PaymentEntry]:
        return await self._run("history", input)

    def history_sync(self, input: HistoryRange) -> list[PaymentEntry]:
        return self._run_sync("history", input)

    #: Frees the channel of a stream that `pay` named.
    async def end_stream(self, input: str) -> None:
        return await self._run("endStream", input)

    def end_stream_sync(self, input: str) -> None:
        return self._run_sync("endStream", input)

    #: As `pay`, but it answers the challenge by asking for the rest of the seller's channels.
    async def ask_for_refunds(self, input: PayCall, callbacks: PayerAskForRefundsCallbacks) -> Paid:
        return await self._run("askForRefunds", input, callbacks)

    def ask_for_refunds_sync(self, input: PayCall, callbacks: PayerAskForRefundsCallbacks) -> Paid:
        return self._run_sync("askForRefunds", input, callbacks)

    async def close_channels(self) -> list[ChannelReport]:
        return await self._run("closeChannels", None)

    def close_channels_sync(self) -> list[ChannelReport]:
        return self._run_sync("closeChannels", None)


#: A payer with two more options, `askAbove` and `allowPrivateAddresses`.
class CliService(Service):
    def __init__(self, options: Mapping[str, Any], gate: Service | None = None) -> None:
        super().__init__("cli", options, gate)

    #: This and the next six are the payer's.
    async def pay(self, input: PayCall, callbacks: CliPayCallbacks) -> Paid:
        return await self._run("pay", input, callbacks)

    def pay_sync(self, input: PayCall, callbacks: CliPayCallbacks) -> Paid:
        return self._run_sync("pay", input, callbacks)

    async def excerpt(self, input: ReplyHead) -> Excerpt:
        return await self._run("excerpt", input)

    def excerpt_sync(self, input: ReplyHead) -> Excerpt:
        return self._run_sync("excerpt", input)

    async def quote(self, input: QuoteRequest) -> Quote | None:
        return await self._run("quote", input)

    def quote_sync(self, input: QuoteRequest) -> Quote | None:
        return self._run_sync("quote", input)

    async def budget(self) -> Budget:
        return await self._run("budget", None)

    def budget_sync(self) -> Budget:
        return self._run_sync("budget", None)

    async def history(self, input: HistoryRange) -> list[PaymentEntry]:
        return await self._run("history", input)

    def history_sync(self, input: HistoryRange) -> list[PaymentEntry]:
        return self._run_sync("history", input)

    async def end_stream(self, input: str) -> None:
        return await self._run("endStream", input)

    def end_stream_sync(self, input: str) -> None:
        return self._run_sync("endStream", input)

    async def ask_for_refunds(self, input: PayCall, callbacks: CliAskForRefundsCallbacks) -> Paid:
        return await self._run("askForRefunds", input, callbacks)

    def ask_for_refunds_sync(self, input: PayCall, callbacks: CliAskForRefundsCallbacks) -> Paid:
        return self._run_sync("askForRefunds", input, callbacks)

    #: Closes the channels, as far as they can be now.
    async def close(self) -> Printout:
        return await self._run("close", None)

    def close_sync(self) -> Printout:
        return self._run_sync("close", None)

    #: Whether to ask the person before a payment, and what to say.
    async def consent(self, input: ConsentRequest) -> Consent:
        return await self._run("consent", input)

    def consent_sync(self, input: ConsentRequest) -> Consent:
        return self._run_sync("consent", input)

    #: Whether the operator lets an origin lead to a private address.
    async def may_be_private(self, input: str) -> bool:
        return await self._run("mayBePrivate", input)

    def may_be_private_sync(self, input: str) -> bool:
        return self._run_sync("mayBePrivate", input)

    #: Explains a challenge, a payment or a receipt.
    async def inspect(self, input: Inspection) -> Printout:
        return await self._run("inspect", input)

    def inspect_sync(self, input: Inspection) -> Printout:
        return self._run_sync("inspect", input)

    #: The history, for a range as a person typed it.
    async def statement(self, input: TypedRange) -> Printout:
        return await self._run("statement", input)

    def statement_sync(self, input: TypedRange) -> Printout:
        return self._run_sync("statement", input)


#: The books in a store, for a person. `print` writes to stdout, and gives true once the
#: text has been taken, or false if nobody reads any more.
class SellerCliService(Service):
    def __init__(self, options: Mapping[str, Any], gate: Service | None = None) -> None:
        super().__init__("sellerCli", options, gate)

    async def sales(self, input: Listing, callbacks: SellerCliSalesCallbacks) -> Ending:
        return await self._run("sales", input, callbacks)

    def sales_sync(self, input: Listing, callbacks: SellerCliSalesCallbacks) -> Ending:
        return self._run_sync("sales", input, callbacks)

    async def totals(self, input: Listing, callbacks: SellerCliTotalsCallbacks) -> Ending:
        return await self._run("totals", input, callbacks)

    def totals_sync(self, input: Listing, callbacks: SellerCliTotalsCallbacks) -> Ending:
        return self._run_sync("totals", input, callbacks)

    #: `ask` shows a question, and gives the line that is typed.
    async def refund(self, input: Repayment, callbacks: SellerCliRefundCallbacks) -> Ending:
        return await self._run("refund", input, callbacks)

    def refund_sync(self, input: Repayment, callbacks: SellerCliRefundCallbacks) -> Ending:
        return self._run_sync("refund", input, callbacks)

    #: Takes the port that is listened on, and gives the words that hold the link.
    async def welcome(self, input: int) -> str:
        return await self._run("welcome", input)

    def welcome_sync(self, input: int) -> str:
        return self._run_sync("welcome", input)

    async def dashboard(self, input: DashboardRequest) -> DashboardResponse:
        return await self._run("dashboard", input)

    def dashboard_sync(self, input: DashboardRequest) -> DashboardResponse:
        return self._run_sync("dashboard", input)


#: The rules of `farebox serve`. No operation needs an effect.
class GatewayService(Service):
    def __init__(self, options: Mapping[str, Any], gate: Service | None = None) -> None:
        super().__init__("gateway", options, gate)

    async def plan(self) -> GatewayPlan:
        return await self._run("plan", None)

    def plan_sync(self) -> GatewayPlan:
        return self._run_sync("plan", None)

    #: Judges a request by its head, and counts it.
    async def admit(self, input: GatewayRequest) -> GatewayAdmission:
        return await self._run("admit", input)

    def admit_sync(self, input: GatewayRequest) -> GatewayAdmission:
        return self._run_sync("admit", input)

    #: Judges the head of an HTTP API's response.
    async def relay(self, input: GatewayResponse) -> GatewayRelay:
        return await self._run("relay", input)

    def relay_sync(self, input: GatewayResponse) -> GatewayRelay:
        return self._run_sync("relay", input)

    #: Whether the run may be stopped, and so cost nothing. It is counted.
    async def may_cancel(self, input: GatewayCancellation) -> bool:
        return await self._run("mayCancel", input)

    def may_cancel_sync(self, input: GatewayCancellation) -> bool:
        return self._run_sync("mayCancel", input)

    #: Judges an MCP client's message, and counts it.
    async def rule_on(self, input: GatewayMessage) -> GatewayRuling:
        return await self._run("ruleOn", input)

    def rule_on_sync(self, input: GatewayMessage) -> GatewayRuling:
        return self._run_sync("ruleOn", input)

    #: Judges an MCP server's answer.
    async def screen(self, input: GatewayOutcome) -> GatewayScreening:
        return await self._run("screen", input)

    def screen_sync(self, input: GatewayOutcome) -> GatewayScreening:
        return self._run_sync("screen", input)

    #: Whether resources are free, and whether prompts are.
    async def free_kinds(self) -> tuple[bool, bool]:
        return await self._run("freeKinds", None)

    def free_kinds_sync(self) -> tuple[bool, bool]:
        return self._run_sync("freeKinds", None)

    #: Takes the names of tools, and gives the place of each one's rule in the plan.
    async def rules_for_tools(self, input: list[str]) -> list[int | None]:
        return await self._run("rulesForTools", input)

    def rules_for_tools_sync(self, input: list[str]) -> list[int | None]:
        return self._run_sync("rulesForTools", input)

    #: Takes the names of all the upstream's tools, and gives warnings.
    async def check_tools(self, input: list[str]) -> list[str]:
        return await self._run("checkTools", input)

    def check_tools_sync(self, input: list[str]) -> list[str]:
        return self._run_sync("checkTools", input)

    async def openapi(self, input: GatewayCatalogue) -> Any:
        return await self._run("openapi", input)

    def openapi_sync(self, input: GatewayCatalogue) -> Any:
        return self._run_sync("openapi", input)


#: Card checkout: its tools, its pages and its reconciler.
class CheckoutService(Service):
    def __init__(self, options: Mapping[str, Any], gate: Service | None = None) -> None:
        super().__init__("checkout", options, gate)

    #: Answers one `tools/call` with its result.
    async def tool(self, input: CheckoutCall) -> dict[str, Any]:
        return await self._run("tool", input)

    def tool_sync(self, input: CheckoutCall) -> dict[str, Any]:
        return self._run_sync("tool", input)

    #: Serves the buyer's pages and our UCP profile.
    async def page(self, input: PageRequest) -> PageResponse:
        return await self._run("page", input)

    def page_sync(self, input: PageRequest) -> PageResponse:
        return self._run_sync("page", input)

    #: Rereads the merchants of the transactions that are due.
    async def reconcile(self) -> Reconciled:
        return await self._run("reconcile", None)

    def reconcile_sync(self) -> Reconciled:
        return self._run_sync("reconcile", None)


#: The keys and passwords of card checkout.
class CheckoutAccessService(Service):
    def __init__(self, options: Mapping[str, Any], gate: Service | None = None) -> None:
        super().__init__("checkoutAccess", options, gate)

    async def create_key(self, input: KeyRequest) -> NewKey:
        return await self._run("createKey", input)

    def create_key_sync(self, input: KeyRequest) -> NewKey:
        return self._run_sync("createKey", input)

    #: Oldest first, the revoked ones too.
    async def list_keys(self) -> list[KeyInfo]:
        return await self._run("listKeys", None)

    def list_keys_sync(self) -> list[KeyInfo]:
        return self._run_sync("listKeys", None)

    #: Takes a key's id, or all of it.
    async def revoke_key(self, input: GivenKey) -> KeyInfo:
        return await self._run("revokeKey", input)

    def revoke_key_sync(self, input: GivenKey) -> KeyInfo:
        return self._run_sync("revokeKey", input)

    #: It also ends a lock.
    async def set_password(self, input: Enrolment) -> Enrolled:
        return await self._run("setPassword", input)

    def set_password_sync(self, input: Enrolment) -> Enrolled:
        return self._run_sync("setPassword", input)

    #: Whom a key speaks for, unless it is unknown or revoked.
    async def identify(self, input: GivenKey) -> KeyHolder | None:
        return await self._run("identify", input)

    def identify_sync(self, input: GivenKey) -> KeyHolder | None:
        return self._run_sync("identify", input)
