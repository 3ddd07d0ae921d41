"""Generated from the Rust types by `cargo xtask types`. Do not edit."""

# fmt: off
# ruff: noqa: E501, I001, RUF100
from typing import Any, Literal, TypedDict
from ..wire import ClosingState, PassTerms, PaymentStatus, PolicyRefusal, PolicyRule, ReceiptChannel, SaleChannel, SaleState, X402Challenge, X402Receipt
from .callback import Callback


#: One message to the agent. `message` and `task` are JSON text.
class AgentCall(TypedDict, total=False):
    message: str | None
    task: str | None
    #: The version of A2A that the buyer speaks, where an SDK has translated its message.
    a2aVersion: str | None
    #: Of the HTTP request that carried it.
    headers: list[tuple[str, str]]
    #: The binding supplies `onStatus`.
    isWatched: bool
    #: Only their outlines are given, as they are too large to hand over or too deep to write.
    isOversized: bool
    #: The binding supplies `buyerLeft`.
    tellsLeaving: bool


class _PassUse(TypedDict):
    #: The sale that bought it.
    sale: str
    expiresAt: str


#: The pass on which a call runs.
class PassUse(_PassUse, total=False):
    #: After this call, on a pass that limits them.
    callsLeft: int


class _AgentRun(TypedDict):
    #: `None` when the payment settles after the run, and when there is none.
    receipt: X402Receipt | None
    #: Who pays, or holds the pass. `None` for a free call.
    payer: str | None
    #: The price was zero, so nothing was paid.
    free: bool
    #: The same for every run of one payment.
    idempotencyKey: str
    #: 1 for the payment's first run.
    attempt: int
    message: dict[str, Any]
    taskId: str
    contextId: str


_AgentRunRest = TypedDict("_AgentRunRest", {
    #: Present for a call on a pass, which an earlier payment bought.
    "pass": PassUse,
    #: The most that the run may charge, on a gate that meters.
    "maxAmount": str,
    #: In Unix milliseconds, by when a run that is paid for afterwards should end.
    "deadline": int,
}, total=False)


#: What an agent's `fulfill` is told.
class AgentRun(_AgentRun, _AgentRunRest):
    pass


class _AuthorizationCheck(TypedDict):
    #: Unix milliseconds.
    now: int


#: A bad `authorization` or `signature` is the buyer's, and gets a verdict. The rest is the
#: caller's.
class AuthorizationCheck(_AuthorizationCheck, total=False):
    authorization: Any
    signature: Any
    domain: Any


class _BodyRead(TypedDict):
    #: How many bytes were read.
    length: int
    #: Base64 of their hash.
    digest: str


class BodyRead(_BodyRead, total=False):
    text: str | None


#: Read the request's body, and leave it for the handler. A binding hashes it where it
#: lies, because copies of it could fill a Worker's memory.
class BodyWanted(TypedDict):
    #: Reading may stop anywhere past this.
    maxBytes: int
    #: The hash function, as WebCrypto names it.
    hash: str
    #: Decode it as UTF-8 too.
    asText: bool


#: How a store keeps the seller's books.
Bookkeeping = Literal["none"] | Literal["atomic"] | Literal["separate"]


#: A member by which sales can be found.
SaleIndex = (
    Literal["all"]
    | Literal["state"]
    | Literal["tool"]
    | Literal["payer"]
    | Literal["transaction"]
)


#: Gives sales as JSON, in falling order of `createdAt` and then `id`. Fewer than `limit`
#: means that there are no more. A store that lacks the index may give other sales among
#: them.
class BooksRequestList(TypedDict):
    op: Literal["list"]
    #: Which part of the books to read.
    part: int
    #: The member that must equal `value`.
    index: SaleIndex
    #: Empty with the index `all`.
    value: str
    #: The earliest `createdAt`.
    since: str
    #: With `beforeId`, the place that every sale must be below.
    before: str
    #: May be empty, which is below every id.
    beforeId: str
    #: The most to give.
    limit: int


#: Gives `<dueAt> <id>` for the sales that have a `dueAt`, earliest first.
class BooksRequestDue(TypedDict):
    op: Literal["due"]
    #: Which part of the books to read.
    part: int
    #: The most to give.
    limit: int


#: Files a sale in separate books, unless it is there with a higher revision. Gives
#: nothing.
class BooksRequestPut(TypedDict):
    op: Literal["put"]
    #: The id's first digit.
    part: int
    #: The sale's id.
    id: str
    #: Orders the writes of one sale.
    revision: int
    #: When the reconciler is to look at it, if ever.
    dueAt: int | None
    #: How long to keep it, in real time. Null is for good.
    keepMs: int | None
    #: As JSON.
    sale: str


#: Forgets a sale that has no record, if it is still due at `dueAt`. Gives nothing.
class BooksRequestRemove(TypedDict):
    op: Literal["remove"]
    #: The part that listed it.
    part: int
    #: The sale's id.
    id: str
    #: As it was listed.
    dueAt: int


#: A request for [`super::Host::books`]. The reply is a list of texts.
BooksRequest = BooksRequestList | BooksRequestDue | BooksRequestPut | BooksRequestRemove


class _BudgetLimit(TypedDict):
    rule: PolicyRule
    max: str
    spent: str
    reserved: str
    locked: str
    remaining: str


#: One limit, in whole tokens of its denomination, or in payments if it has none.
class BudgetLimit(_BudgetLimit, total=False):
    denomination: str
    windowSeconds: int


class _Budget(TypedDict):
    denomination: str
    spent: str
    #: Signed for, and not yet known to be spent or void.
    reserved: str
    #: Deposited in channels, and neither spent nor returned.
    locked: str
    #: The least that the total and the window leave.
    remaining: str
    limits: list[BudgetLimit]
    expired: bool


#: The amounts at the top are in whole tokens of the first of `policy.tokens`.
class Budget(_Budget, total=False):
    #: The payer's account on the first of `policy.chains`.
    address: str
    #: RFC 3339, in UTC.
    expiresAt: str


class Challenge(TypedDict):
    challenge: X402Challenge
    #: The challenge as the value of the `payment-required` header.
    requiredHeader: str


#: What `claimChannels` did for one token. Amounts are in its smallest unit.
class ChannelPayout(TypedDict):
    #: A CAIP-2 id.
    network: str
    #: The token's address.
    asset: str
    #: How many channels were paid out.
    channels: int
    #: What reached `payTo`.
    amount: str
    #: In whole tokens.
    amountFormatted: str
    #: The claims, and then the payout.
    transactions: list[str]


class _ChannelReport(TypedDict):
    #: Its id in the contract, as in the history.
    id: str
    state: ClosingState
    #: How it stands, and what to do next.
    message: str
    network: str
    asset: str
    payTo: str
    #: What the seller has had, or may still claim.
    spent: str
    #: What the chain has shown to be back in the wallet.
    returned: str
    #: What still counts against the budget, beside `spent`.
    locked: str


#: One channel, as `closeChannels` leaves it. Amounts are in whole tokens.
class ChannelReport(_ChannelReport, total=False):
    #: RFC 3339, in UTC.
    callAgainAt: str
    seller: str
    symbol: str


class _Check(TypedDict):
    #: What was checked.
    name: str
    #: It passed.
    ok: bool


#: The outcome of one check.
class Check(_Check, total=False):
    #: What went wrong.
    detail: str


#: One `tools/call`. Each member is JSON text, or null if the binding could not write it.
class CheckoutCall(TypedDict, total=False):
    name: str | None
    arguments: str | None
    key: str | None
    #: Whom a platform key acts for.
    buyer: str | None


class ConsentGiven(TypedDict):
    verdict: Literal["given"]


class ConsentWithheld(TypedDict):
    verdict: Literal["withheld"]
    message: str


class ConsentAsk(TypedDict):
    verdict: Literal["ask"]
    question: str
    ifDeclined: str
    ifUnable: str


Consent = ConsentGiven | ConsentWithheld | ConsentAsk


class _QuotedOffer(TypedDict):
    scheme: str
    network: str
    asset: str
    payTo: str
    #: In the token's smallest unit. For `upto`, the ceiling.
    amount: str
    #: Paying would send a transaction from the payer's account.
    spendsGas: bool


#: One way to pay. The symbol and decimals are ours, and absent for a token that we do not
#: know.
class QuotedOffer(_QuotedOffer, total=False):
    #: In whole tokens.
    amountFormatted: str
    symbol: str
    decimals: int
    #: What the limits count it in, such as `USD`.
    denomination: str
    #: For a channel, a ceiling on the deposit that paying may sign, in whole tokens.
    maxDeposit: str
    refusal: PolicyRefusal


class _Quote(TypedDict):
    #: The policy allows an offer. `onBeforePay` has not been asked, nor the balance read.
    payable: bool
    #: Every offer that could be read, in the seller's order.
    offers: list[QuotedOffer]


_QuoteRest = TypedDict("_QuoteRest", {
    #: The offer that would be paid, or else the one that came closest.
    "offer": QuotedOffer,
    "refusal": PolicyRefusal,
    #: Where the request went, without its query.
    "seller": str,
    #: The tool's name, or the request's method. For a bare challenge, the URL that it names.
    "resource": str,
    #: The seller's own words, shortened.
    "description": str,
    #: The seller says that the payment buys a period too.
    "pass": PassTerms,
}, total=False)


#: What the policy makes of a challenge.
class Quote(_Quote, _QuoteRest):
    pass


class _ConsentRequest(TypedDict):
    quote: Quote


class ConsentRequest(_ConsentRequest, total=False):
    #: A ceiling that the agent set for itself.
    maxPrice: str | None


class _DashboardRequest(TypedDict):
    method: str
    #: The path and the query.
    target: str


#: A request, as the server got it.
class DashboardRequest(_DashboardRequest, total=False):
    host: str | None
    cookie: str | None


class DashboardResponse(TypedDict):
    status: int
    headers: list[tuple[str, str]]
    body: str


class _EffectHttp(TypedDict):
    type: Literal["http"]
    id: int
    #: In upper case.
    method: str
    #: Absolute. It may hold an API key, so it must not be logged.
    url: str
    #: Names and values, in order.
    headers: list[tuple[str, str]]
    #: Covers the whole exchange, the reply's body included.
    timeoutMs: int
    #: A longer reply fails with [`FailureKind::TooLarge`].
    maxBytes: int


#: Send a request, without following redirects or retrying. The reply is an `HttpResponse`.
class EffectHttp(_EffectHttp, total=False):
    #: Sent as UTF-8.
    body: str
    #: The host must connect only to a public address, or fail with [`FailureKind::Blocked`].
    publicOnly: bool


#: Read from the store. The reply is a `Stored`, or null.
class EffectGet(TypedDict):
    type: Literal["get"]
    id: int
    key: str
    timeoutMs: int


#: Write if the key is at `expectedVersion`, and reply whether it was. Keep the value for
#: `keepMs` of real time, or for good if that is null.
class EffectSwap(TypedDict):
    type: Literal["swap"]
    id: int
    key: str
    expectedVersion: int
    value: str
    keepMs: int | None
    timeoutMs: int


#: Ask the store's books. The reply is a list of strings.
class EffectBooks(TypedDict):
    type: Literal["books"]
    id: int
    request: BooksRequest
    timeoutMs: int


#: The reply is null.
class EffectSleep(TypedDict):
    type: Literal["sleep"]
    id: int
    ms: int


#: Call a function, and reply with what it returned.
class EffectCall(TypedDict):
    type: Literal["call"]
    id: int
    name: str
    argument: Any
    timeoutMs: int | None


#: Call a function without waiting for it.
class EffectNotify(TypedDict):
    type: Literal["notify"]
    name: str
    argument: Any


class _EffectReport(TypedDict):
    type: Literal["report"]
    #: Stable, and listed in `docs/errors.md`.
    code: str
    #: It holds no key, signature or ticket.
    message: str


#: Tell `onError` of a fault.
class EffectReport(_EffectReport, total=False):
    #: The [`Failure::cause`] behind it.
    cause: int
    #: The cause is the user's own exception, to be handed over unwrapped.
    original: bool


#: Something for the binding to do. One with an `id` needs a reply or a failure.
Effect = (
    EffectHttp
    | EffectGet
    | EffectSwap
    | EffectBooks
    | EffectSleep
    | EffectCall
    | EffectNotify
    | EffectReport
)


#: How a command ends, if not with an error.
class Ending(TypedDict):
    #: For stderr, so that it stays out of an export.
    note: str | None
    #: The exit status.
    status: int


class _EngineError(TypedDict):
    #: The class that bindings throw.
    name: str
    #: A stable identifier.
    code: str
    #: It has the names of options in backticks, as the caller spells them.
    message: str


#: An error for the programmer or operator. A buyer's bad input is a verdict, never one of
#: these.
class EngineError(_EngineError, total=False):
    #: Further properties of the thrown object.
    fields: dict[str, Any]


class Enrolled(TypedDict):
    buyer: str


class Enrolment(TypedDict, total=False):
    buyer: str | None
    password: str | None


RuntimeName = (
    Literal["node"]
    | Literal["workerd"]
    | Literal["browser"]
    | Literal["python"]
    | Literal["component"]
)


#: What a binding knows about where it runs.
class Environment(TypedDict, total=False):
    #: Absent for a host that is not one of our bindings.
    runtime: RuntimeName | None
    #: The user named no store, and the binding has opened no data file.
    defaultStore: bool
    #: When the store was created, if replicas elsewhere cannot see it: memory, or the data
    #: file.
    memorySince: int | None
    #: The store is the data file that a `ConfigError` named.
    dataFile: bool
    #: How the store keeps books.
    bookkeeping: Bookkeeping
    #: The binding starts no background work, as for a command that ends when it has answered.
    foreground: bool
    #: The user gave an HTTP client, whose connections the binding cannot see.
    ownHttp: bool
    #: For a command: each option's path, and the flag that messages name in its place.
    optionNames: list[tuple[str, str]] | None


#: How much of a reply's content a binding must read before it reports the reply.
class Excerpt(TypedDict):
    #: Bytes of a body, or characters of a tool result's first text. A failure to read them is
    #: reported as the request's own.
    maxLength: int
    #: Whether to report the body's text, or the tool result's `structuredContent`.
    withDetails: bool


class _FacilitatorCall(TypedDict):
    method: str
    #: A path or a whole URL.
    target: str


class FacilitatorCall(_FacilitatorCall, total=False):
    authorization: str | None
    #: A binding may stop reading anywhere past the limit.
    body: str | None


class FacilitatorReply(TypedDict):
    status: int
    headers: list[tuple[str, str]]
    body: str


class _FailedEvent(TypedDict):
    code: str
    detail: str
    #: The same payment may yet succeed.
    transient: bool


#: Given to `onFailed`. With the code `payment_owed` or `paid_unfulfilled`, `receipt` says
#: what is owed.
class FailedEvent(_FailedEvent, total=False):
    idempotencyKey: str
    #: As in the books.
    tool: str
    receipt: X402Receipt
    #: With the code `transfer_event_mismatch`, the transaction that brought too little.
    transaction: str


#: Why an effect gave no reply, as far as the core acts on it.
FailureKind = (
    Literal["unsent"]
    | Literal["blocked"]
    | Literal["timeout"]
    | Literal["too_large"]
    | Literal["full"]
    | Literal["other"]
)


#: The result left, under this lease.
class UnrecordedServed(TypedDict):
    kind: Literal["served"]
    lease: int
    onceOnly: bool


#: The result was held back, though the write that calls it delivered may have landed.
class UnrecordedWithheld(TypedDict):
    kind: Literal["withheld"]
    lease: int
    deliveredAt: int


#: This run's stream came to its end.
class UnrecordedStream(TypedDict):
    kind: Literal["stream"]
    attempt: int


#: The transport refused this run's result.
class UnrecordedRejection(TypedDict):
    kind: Literal["rejection"]
    attempt: int


#: What a request knows of a delivery, and could not record because the store failed.
Unrecorded = UnrecordedServed | UnrecordedWithheld | UnrecordedStream | UnrecordedRejection


class _FollowUp(TypedDict):
    #: The sale's id.
    id: str


#: What a request leaves to be done for its own sale.
class FollowUp(_FollowUp, total=False):
    #: Present if the store failed just as a delivery was being recorded.
    unrecorded: Unrecorded | None


#: Its body is `{ code, message }`. It is never a 402.
class GatewayDenial(TypedDict):
    status: int
    code: str
    message: str
    headers: list[tuple[str, str]]


#: What the gateway answers itself.
GatewayPage = Literal["mcp"] | Literal["health"] | Literal["metrics"] | Literal["openapi"]


#: A request that may go to an HTTP API, once its rule has been paid.
class GatewayPassage(TypedDict):
    #: Its place in the plan.
    rule: int
    #: In its normal spelling.
    target: str
    #: The same, beneath the upstream's base path.
    upstreamTarget: str
    headers: list[tuple[str, str]]


#: It has one of `denial`, `page` and `passage`, or none for a browser's preflight.
class GatewayAdmission(TypedDict):
    denial: GatewayDenial | None
    page: GatewayPage | None
    passage: GatewayPassage | None
    #: What the client's rate is counted by.
    client: str
    #: The client's, as far as the proxies that are believed tell.
    address: str
    #: At which the client has reached the gateway.
    origin: str
    #: For the response, whatever it is.
    headers: list[tuple[str, str]]


#: A run that is not yet paid for, and that its buyer no longer waits for.
class GatewayCancellation(TypedDict):
    payer: str
    #: Of a clock that never goes back.
    now: int


class _GatewayPriceTag(TypedDict):
    scheme: str
    network: str
    asset: str


class GatewayPriceTag(_GatewayPriceTag, total=False):
    symbol: str | None
    amount: str | None
    amountFormatted: str | None


class _GatewayEntry(TypedDict):
    rule: int
    #: The gate's price tags. None if it is free.
    accepts: list[GatewayPriceTag]


#: A route, or a tool that the upstream has.
class GatewayEntry(_GatewayEntry, total=False):
    tool: str | None


class _GatewayCatalogue(TypedDict):
    origin: str
    entries: list[GatewayEntry]


class GatewayCatalogue(_GatewayCatalogue, total=False):
    title: str | None


class GatewayHop(TypedDict):
    method: str
    target: str
    upstreamTarget: str


GatewayMessageKind = Literal["request"] | Literal["batch"] | Literal["invalid"] | Literal["other"]


class _GatewayMessage(TypedDict):
    kind: GatewayMessageKind
    method: str
    metaKeys: list[str]
    #: Of the HTTP request that carried it.
    headers: list[tuple[str, str]]
    #: From the request's admission.
    client: str
    now: int


class GatewayMessage(_GatewayMessage, total=False):
    #: The tool's or the prompt's name, the resource's URI, or the type of what is to be
    #: completed.
    name: str | None
    #: The version of MCP that its `_meta` claims.
    version: str | None


class _GatewayOutcome(TypedDict):
    metaKeys: list[str]


#: What may be wrong with a result or an error of the upstream's.
class GatewayOutcome(_GatewayOutcome, total=False):
    #: JSON text of a JSON-RPC error, or of a result that is one.
    failure: str | None


class GatewayRule(TypedDict):
    #: For metrics, such as `GET /reports/*`.
    name: str
    #: What a message calls it: the flag, or the key in the file.
    label: str
    #: Its key in `prices`, whose value has its options.
    key: str | None
    #: What its flag says that it costs.
    price: str | None
    #: A route's pattern, which names its sales.
    path: str | None
    isFree: bool


class GatewayPlan(TypedDict):
    isMcp: bool
    rules: list[GatewayRule]
    #: Null for a command that speaks MCP over stdio.
    upstream: str | None
    #: They hold its credentials.
    upstreamHeaders: list[tuple[str, str]]
    host: str
    port: int
    origin: str | None
    #: Each with its path.
    pages: list[tuple[GatewayPage, str]]
    timeoutMs: int
    drainMs: int
    idleMs: int
    shared: bool
    roots: bool
    maxSessions: int
    maxFreeSessions: int


#: Send the `denial`, or make the request in `next`, or else pass the body on under this
#: head.
class GatewayRelay(TypedDict):
    denial: GatewayDenial | None
    next: GatewayHop | None
    status: int
    headers: list[tuple[str, str]]


class GatewayRequest(TypedDict):
    method: str
    target: str
    headers: list[tuple[str, str]]
    #: Of the socket's other end.
    address: str
    #: Of a clock that never goes back.
    now: int


class _GatewayResponse(TypedDict):
    status: int
    headers: list[tuple[str, str]]
    method: str
    target: str
    origin: str
    #: How many redirects have been followed.
    hops: int


class GatewayResponse(_GatewayResponse, total=False):
    #: The rule for which a payment is being spent, if one is.
    paidRule: int | None


class GatewayRpcError(TypedDict):
    #: Of the HTTP response.
    status: int
    code: int
    message: str
    data: Any
    retryAfterSeconds: int | None


#: It has an `error`, or a `result` to answer with, or else goes on.
class GatewayRuling(TypedDict):
    error: GatewayRpcError | None
    result: dict[str, Any] | None
    #: A call's, as its place in the plan.
    rule: int | None
    #: The members of `params` that pass.
    members: list[str]
    metaKeys: list[str]


class GatewayScreening(TypedDict):
    #: The keys of `_meta` that pass.
    metaKeys: list[str]
    #: The buyer would take it for ours, and pay.
    isChallenge: bool


class GivenKey(TypedDict, total=False):
    key: str | None


#: What can be read of a function.
class HandlerCode(TypedDict):
    name: str
    source: str
    #: The `codeHash` of each handler that was wrapped before this one, for the same server.
    earlier: list[str]


#: What came first: the body's end, the limit on its size, or a wait that was given up.
HoldEnd = Literal["end"] | Literal["limit"] | Literal["gaveUp"]


class _Held(TypedDict):
    until: HoldEnd
    #: The buyer has hung up.
    disconnected: bool


class Held(_Held, total=False):
    #: Base64, if it was held until its `end`.
    body: str | None


class HistoryRange(TypedDict, total=False):
    limit: int | None
    before: int | None


#: Keep the body until it ends or passes the route's `maxHeldBytes`.
class Hold(TypedDict):
    #: The longest wait, if there is one. A read that cannot be timed must then not be begun.
    waitMs: int | None


#: A reply of any status, a redirect included.
class HttpResponse(TypedDict):
    #: The HTTP status code.
    status: int
    #: Names, in any case, and values.
    headers: list[tuple[str, str]]
    #: The whole body, as text.
    body: str


#: A reply, as a binding saw it. With nothing in it, none came.
class SellerReply(TypedDict, total=False):
    #: JSON text of a tool result, an A2A task, or anything that a user asks about.
    result: str | None
    #: JSON text of the `code` and `data` of what the client threw.
    error: str | None
    status: int | None
    headers: list[tuple[str, str]]
    body: str | None


#: What a person pasted or saved, or the reply from a URL that they named.
class Sample(TypedDict, total=False):
    text: str | None
    reply: SellerReply
    seller: str | None


class _Inspection(TypedDict):
    sample: Sample


class Inspection(_Inspection, total=False):
    #: The challenge to which a payment is held.
    against: Sample | None
    #: Without it, a payment is judged offline.
    rpcUrl: str | None


class KeyHolderBuyer(TypedDict):
    role: Literal["buyer"]
    buyer: str


class KeyHolderPlatform(TypedDict):
    role: Literal["platform"]


#: Whom a key speaks for.
KeyHolder = KeyHolderBuyer | KeyHolderPlatform


class KeyInfo(TypedDict):
    id: str
    role: Literal["buyer"] | Literal["platform"]
    buyer: str | None
    label: str | None
    #: Whether the buyer has a password.
    enrolled: bool | None
    createdAt: str
    revokedAt: str | None


#: It names either a buyer or the platform.
class KeyRequest(TypedDict, total=False):
    buyer: str | None
    platform: bool | None
    label: str | None


class _Listing(TypedDict):
    #: A `SalesQuery` or a `TotalsQuery`, as it was typed.
    query: Any
    json: bool
    csv: bool


#: What to print, and how.
class Listing(_Listing, total=False):
    #: The terminal's columns. Null if the output goes elsewhere.
    width: int | None


#: What `settleAmount` is told of a request.
class MeteredRequest(TypedDict):
    url: str
    arguments: str


class NetworkReply(TypedDict):
    status: int
    body: str


class NetworkRequest(TypedDict):
    url: str
    body: str


class NewKey(TypedDict):
    id: str
    role: Literal["buyer"] | Literal["platform"]
    buyer: str | None
    label: str | None
    #: Whether the buyer has a password.
    enrolled: bool | None
    createdAt: str
    revokedAt: str | None
    #: Given this once, since only its hash is stored.
    key: str


class PageRequest(TypedDict):
    method: str
    #: Without the query.
    path: str
    headers: list[tuple[str, str]]
    body: str


class PageResponse(TypedDict):
    status: int
    headers: list[tuple[str, str]]
    body: str


#: What came of a call.
class Paid(TypedDict):
    #: A payment was sent, here or before a redirect that led here.
    isSent: bool
    #: The response's body holds a channel. Give this to `endStream` once it has ended or been
    #: left.
    stream: str | None


class PaidContent(TypedDict, total=False):
    #: Content blocks, or a tool result.
    content: Any
    receipt: Any


class _PaidEvent(TypedDict):
    scheme: str
    success: bool
    network: str
    transaction: str
    asset: str
    #: In the token's smallest unit.
    amount: str
    payer: str
    payTo: str
    #: RFC 3339, in UTC.
    verifiedAt: str
    decimals: int
    amountFormatted: str
    idempotencyKey: str


#: Given to `onPaid`, at most once for each payment.
class PaidEvent(_PaidEvent, total=False):
    #: Present for a payment by voucher, which has no transaction of its own.
    channel: ReceiptChannel
    symbol: str
    #: As in the books.
    tool: str


class _SentToolCall(TypedDict):
    name: str
    metaKeys: list[str]


class SentToolCall(_SentToolCall, total=False):
    #: JSON text, or null if they cannot be written.
    arguments: str | None


class SentRequestMcp(TypedDict):
    mcp: SentToolCall


class SentHttpRequest(TypedDict):
    method: str
    #: SHA-256, in hex.
    bodyHash: str
    headerNames: list[str]


class SentRequestHttp(TypedDict):
    http: SentHttpRequest


class SentMessage(TypedDict):
    #: JSON text.
    message: str


class SentRequestA2a(TypedDict):
    a2a: SentMessage


#: What identifies a request.
SentRequest = SentRequestMcp | SentRequestHttp | SentRequestA2a


class _PayCall(TypedDict):
    request: SentRequest
    reply: SellerReply


#: A request that has been sent once without payment, and what came back.
class PayCall(_PayCall, total=False):
    #: The URL that was reached, or the user's name for it.
    seller: str | None
    #: What else tells this seller from others, such as the name that it gives itself.
    alias: str | None
    #: A random name for the client's connection, if it has neither a URL nor a command.
    connection: str | None
    idempotencyKey: str | None
    #: After a redirect, what `pay` gave for the request that was redirected.
    paidBefore: bool
    #: The binding supplies `approve`, the call's own `onBeforePay`.
    approves: bool
    #: The binding supplies `canceled`.
    cancelable: bool


class _PaymentEntry(TypedDict):
    #: Rises with each payment in the ledger.
    number: int
    #: When it was signed: RFC 3339, in UTC.
    at: str
    status: PaymentStatus
    #: The seller gave the result.
    delivered: bool
    #: The tool's name, or the request's method.
    resource: str
    scheme: str
    network: str
    asset: str
    payTo: str
    #: In the token's smallest unit: what was taken if it is paid, and else what was signed
    #: for.
    amount: str
    amountFormatted: str
    validUntil: str


#: One signed payment. It holds neither the signature nor the ticket.
class PaymentEntry(_PaymentEntry, total=False):
    seller: str
    symbol: str
    #: For a voucher, that of the deposit which came with it.
    transaction: str
    #: For a voucher, its channel's id.
    channel: str
    #: Why it was released: `expired`, `canceled`, `reverted`, `replaced`, `unsent` or
    #: `unused`.
    reason: str
    idempotencyKey: str


class _PendingEvent(TypedDict):
    network: str
    asset: str
    amount: str
    payer: str
    payTo: str
    idempotencyKey: str


#: Given to `onPending` whenever a settlement ends with its outcome unknown.
class PendingEvent(_PendingEvent, total=False):
    transaction: str
    #: The code of what the chain shows to be in the way, such as `insufficient_funds`.
    cause: str
    #: As in the books.
    tool: str


class PresentedPayment(TypedDict, total=False):
    #: JSON text of a payment, of its header, or of a list of headers.
    payment: str | None
    #: The resource that a new challenge names.
    url: str | None


#: What a command prints, without and with `--json`.
class Printout(TypedDict):
    text: str
    json: Any
    #: False if a payment would be declined or refused, or a channel is not closed.
    isSound: bool


class _QuoteRequest(TypedDict):
    reply: SellerReply


class QuoteRequest(_QuoteRequest, total=False):
    seller: str | None


class Reconciled(TypedDict):
    #: How many transactions were looked at.
    checked: int


#: One transfer back to the payer.
class RefundPart(TypedDict):
    #: RFC 3339, in UTC.
    createdAt: str
    #: In the token's smallest unit.
    amount: str
    #: Null while it is on its way.
    transaction: str | None
    #: The seller's own words.
    reason: str | None


#: All that has been sent back for one sale, or is on its way.
class Refund(TypedDict):
    #: The sum of the parts, in the token's smallest unit.
    amount: str
    #: In whole tokens.
    amountFormatted: str
    #: The last part's transaction, once that has landed.
    transaction: str | None
    #: The last part's reason.
    reason: str | None
    #: One for each call of `refund`, oldest first.
    parts: list[RefundPart]


class RefundCall(TypedDict):
    #: The sale's id.
    id: Any
    #: `RefundArguments`, or null.
    options: Any


#: Names a run, as its `RunContext` did.
class RejectedRun(TypedDict):
    idempotencyKey: str
    attempt: int


class _Repayment(TypedDict):
    id: str
    #: `RefundArguments`.
    arguments: Any
    #: The person has agreed in advance.
    yes: bool
    #: There is a terminal to ask on.
    canAsk: bool


#: One refund, as it was typed.
class Repayment(_Repayment, total=False):
    #: The refund wallet's key, from the environment.
    key: str | None
    #: The text of the key's file.
    keyInFile: str | None
    facilitator: str | None
    rpcUrl: str | None


class _UnreadResponse(TypedDict):
    status: int
    headers: list[tuple[str, str]]
    #: It answers a request that the payer added to.
    isPaid: bool


#: A response whose body has not been read.
class UnreadResponse(_UnreadResponse, total=False):
    #: Given by a caller that buffers every body up to this size, and so never streams.
    bufferedBytes: int | None


#: Of a response.
class ReplyHeadHttp(TypedDict):
    http: UnreadResponse


#: Whether a tool result is an error.
class ReplyHeadToolError(TypedDict):
    toolError: bool


#: What a binding knows of a reply before it reads the content, which can be large or
#: endless.
ReplyHead = ReplyHeadHttp | ReplyHeadToolError


class _Report(TypedDict):
    #: Stable, and listed in `docs/errors.md`.
    code: str
    #: It holds no key, signature or ticket.
    message: str


#: A fault, for the operator's eyes.
class Report(_Report, total=False):
    #: The [`Failure::cause`] behind it.
    cause: int
    #: The cause is the user's own exception, to be handed over unwrapped.
    original: bool


class _RequestHead(TypedDict):
    method: str
    #: The scheme and host, as the server saw them.
    origin: str
    #: The path and query.
    target: str
    headers: list[tuple[str, str]]


class RequestHead(_RequestHead, total=False):
    #: The pattern of the route that takes it, such as `/forecast/:city`, if the framework
    #: tells.
    route: str | None
    #: What earlier middleware has already put on the response.
    responseHeaders: list[tuple[str, str]]
    #: Another gate is running its handler for this request.
    isBehindGate: bool


#: How to repeat a request.
class Resend(TypedDict):
    #: What to add: members of `_meta`, headers, or members of the message.
    attach: dict[str, Any]
    timeoutMs: int
    #: Replaces the URL of an HTTP request.
    url: str | None


class ResourceUrl(TypedDict, total=False):
    url: str | None


class ResponseHead(TypedDict):
    status: int
    headers: list[tuple[str, str]]


class RouteLimits(TypedDict):
    #: How much of a response's body is held back, and how much of a stream is copied.
    maxHeldBytes: int
    #: How long a handler may stay silent once its buyer has left.
    maxOrphanMs: int


class _Stream(TypedDict):
    payment: str
    attempt: int
    status: int
    headers: list[tuple[str, str]]


#: Names a run, and has its head as it would be stored. A binding hands it back unread.
class Stream(_Stream, total=False):
    #: Present if it is charged at its end. The binding then runs `meterStream` at once, and
    #: never `endStream`.
    metered: MeteredRequest


class _RouteReply(TypedDict):
    status: int
    headers: list[tuple[str, str]]
    #: Base64. Null stands for the handler's own body, which the binding holds.
    body: str | None


#: This is also the form in which a response is stored. Header names are in lower case.
class RouteReply(_RouteReply, total=False):
    #: Set if the handler is still writing that body. The binding gives it to `endStream`.
    stream: Stream


class _RunContext(TypedDict):
    #: `None` when the payment settles after the run, and when there is none.
    receipt: X402Receipt | None
    #: Who pays, or holds the pass. `None` for a free call.
    payer: str | None
    #: The price was zero, so nothing was paid.
    free: bool
    #: The same for every run of one payment.
    idempotencyKey: str
    #: 1 for the payment's first run.
    attempt: int


_RunContextRest = TypedDict("_RunContextRest", {
    #: Present for a call on a pass, which an earlier payment bought.
    "pass": PassUse,
    #: The most that the run may charge, on a gate that meters.
    "maxAmount": str,
    #: In Unix milliseconds, by when a run that is paid for afterwards should end.
    "deadline": int,
}, total=False)


class RunContext(_RunContext, _RunContextRest):
    pass


class _Sale(TypedDict):
    #: The payment's `idempotencyKey`.
    id: str
    #: RFC 3339, in UTC.
    createdAt: str
    #: When it took its present state.
    updatedAt: str
    #: Where it stands.
    state: SaleState
    #: The tool's name, or a route's method and path.
    tool: str | None
    #: The account that paid.
    payer: str
    #: The account that was paid.
    payTo: str
    #: A CAIP-2 id.
    network: str
    #: The token's address.
    asset: str
    #: The token's symbol, if that is known.
    symbol: str | None
    #: The token's decimals.
    decimals: int
    #: In the token's smallest unit. Once it is paid, this is what arrived.
    amount: str
    #: In whole tokens.
    amountFormatted: str
    #: The payment's transaction, once one is known.
    transaction: str | None


#: One payment in the books.
class Sale(_Sale, total=False):
    #: Present once a refund has begun.
    refund: Refund
    #: Present for a sale that was paid by voucher.
    channel: SaleChannel


#: Given to `onEvent`, and posted to `webhook`, for each change of a sale's state.
class SaleEvent(TypedDict):
    #: The same each time that this event is delivered.
    id: str
    #: `sale.` and the new state, such as `sale.owed`.
    type: str
    #: When the state changed. RFC 3339, in UTC.
    timestamp: str
    #: As it stood then.
    sale: Sale


#: Some sales, newest first.
class SalesPage(TypedDict):
    #: At most `limit` of them.
    sales: list[Sale]
    #: Gives the next page. Null on the last.
    cursor: str | None


#: What the `signJwt` callback and function take. They give the signature in base64.
class SigningJob(TypedDict):
    algorithm: Literal["EdDSA"] | Literal["ES256"]
    #: PKCS#8, in base64.
    key: str
    message: str


class _Started(TypedDict):
    #: The buyer has hung up.
    disconnected: bool


#: The handler's head is ready to leave, or it has ended without one.
class Started(_Started, total=False):
    head: ResponseHead | None


class _Step(TypedDict):
    #: To be started, even in the last step. They may overlap.
    effects: list[Effect]


#: What a task wants next. It has ended if there is a `value` or an `error`.
class Step(_Step, total=False):
    #: The ids of sleeps and requests whose replies are no longer wanted.
    cancel: list[int]
    value: Any
    error: EngineError


#: What [`check_store`] found.
class StoreCheck(TypedDict):
    #: Every check passed.
    ok: bool
    #: In the order in which they ran.
    checks: list[Check]


StoreKind = Literal["sqlite"] | Literal["redis"] | Literal["postgres"]


#: Where a store is.
class StorePlace(TypedDict):
    kind: StoreKind
    #: A path, or a URL with its password.
    address: str
    #: For people. It holds no password. Null for a path that can be shown as it is.
    name: str | None
    #: What to strike from a driver's messages.
    secrets: list[str]


#: What a key holds.
class Stored(TypedDict):
    #: The text that was last written.
    value: str
    #: Counts the key's writes, from 1.
    version: int


#: `left` is the buyer's doing, and `failed` the handler's.
StreamEnding = Literal["complete"] | Literal["left"] | Literal["failed"]


class _StreamReport(TypedDict):
    stream: Stream
    end: StreamEnding


#: How a stream stopped.
class StreamReport(_StreamReport, total=False):
    #: Base64 of a complete stream of at most `maxHeldBytes`.
    body: str | None


class _StreamStop(TypedDict):
    end: StreamEnding


#: How a stream stopped.
class StreamStop(_StreamStop, total=False):
    #: Base64 of a complete stream of at most `maxHeldBytes`.
    body: str | None


#: Take out the options in `remove`, and add those in `add`.
class Substitution(TypedDict):
    remove: list[str]
    add: dict[str, Any]
    #: Requests to it are for the test network.
    url: str


class TestBuyer(TypedDict):
    #: Of its options.
    names: list[str]
    #: A fresh private key.
    key: str


#: One `tools/call`. `name`, `arguments` and `meta` are JSON text, and absent if the call
#: lacks them.
class ToolCall(TypedDict, total=False):
    name: str | None
    arguments: str | None
    meta: str | None
    #: Of the HTTP request that carried the call.
    headers: list[tuple[str, str]]
    resourceUrl: str | None
    #: Replaces the gate's or the tool's, for this call alone.
    price: Any
    hasOutputSchema: bool
    #: The call has arguments, but they cannot be written as JSON.
    hasUnwritableArguments: bool
    #: A member was left out, as too large to hand over or too deep to write.
    isOversized: bool
    #: The binding supplies `buyerLeft`.
    tellsLeaving: bool


class ToolIdentity(TypedDict):
    name: str
    codeHash: str
    warning: str | None


class _Total(TypedDict):
    network: str
    asset: str
    symbol: str | None
    decimals: int
    #: The sales that were paid: `delivered`, `owed`, `refunding` or `refunded`.
    count: int
    #: What they were charged. All but `unclaimed` and `lost` has reached `payTo`.
    amount: str
    amountFormatted: str
    #: What has been sent back.
    refunded: str
    refundedFormatted: str
    #: What buyers are still to get, as a result or as a refund.
    owed: str
    owedFormatted: str
    #: What vouchers have earned, and has yet to reach `payTo`.
    unclaimed: str
    unclaimedFormatted: str
    #: What payers withdrew from their channels before it was claimed.
    lost: str
    lostFormatted: str
    #: What was earned: `amount`, less `refunded`, `owed` and `lost`.
    net: str
    netFormatted: str


#: The sums of one group's sales in one token. Amounts are in its smallest unit.
class Total(_Total, total=False):
    #: Such as `2026-01-31`.
    day: str
    #: Empty for the sales that name no tool.
    tool: str
    payer: str


class TypedRange(TypedDict, total=False):
    limit: str | None
    before: str | None


class Unpaid(TypedDict):
    challenge: X402Challenge
    #: The challenge as the value of the `payment-required` header.
    requiredHeader: str
    statusCode: Literal[402]


class VerdictPaid(TypedDict):
    kind: Literal["paid"]
    receipt: X402Receipt
    receiptHeader: str


#: There was no payment, or none that could be read.
class VerdictChallenge(TypedDict):
    kind: Literal["challenge"]
    challenge: X402Challenge
    #: The challenge as the value of the `payment-required` header.
    requiredHeader: str
    statusCode: Literal[402]


#: The payment was refused. `error` is a stable reason code.
class VerdictInvalid(TypedDict):
    kind: Literal["invalid"]
    error: str
    detail: str
    challenge: X402Challenge
    #: The challenge as the value of the `payment-required` header.
    requiredHeader: str
    statusCode: Literal[402]


Verdict = VerdictPaid | VerdictChallenge | VerdictInvalid


#: One call, as a handler sees it. `arguments`, `sentArguments` and `meta` are JSON text.
class WrappedCall(TypedDict, total=False):
    #: As validated. Absent if they cannot be written.
    arguments: str | None
    #: As they came, where the runtime tells.
    sentArguments: str | None
    meta: str | None
    #: Of the HTTP request that carried the call.
    headers: list[tuple[str, str]]
    #: A member was left out, as too large to hand over or too deep to write.
    isOversized: bool
    #: What the runtime calls the tool, where it tells.
    name: str | None
    #: Otherwise, the name from `identify`.
    derivedName: str | None
    #: The name of the handler's function.
    handlerName: str | None
    #: The names from `identify` of all the tools of the same server.
    siblings: list[str]
    hasOutputSchema: bool | None
    #: From the envelope of the request, which only the 2.x SDK reads.
    protocolVersion: str | None


class _GateMcpCallbacks(TypedDict):
    run: Callback


class GateMcpCallbacks(_GateMcpCallbacks, total=False):
    buyerLeft: Callback


class _ToolCallCallbacks(TypedDict):
    run: Callback
    buyerLeft: Callback


class ToolCallCallbacks(_ToolCallCallbacks, total=False):
    price: Callback


class _ToolAnswerCallbacks(TypedDict):
    run: Callback


class ToolAnswerCallbacks(_ToolAnswerCallbacks, total=False):
    buyerLeft: Callback


class RouteHttpCallbacks(TypedDict):
    body: Callback
    run: Callback
    hold: Callback
    buyerLeft: Callback


class RouteMeterStreamCallbacks(TypedDict):
    ended: Callback
    charged: Callback
    cut: Callback


class AgentMessageCallbacks(TypedDict, total=False):
    run: Callback
    onStatus: Callback
    buyerLeft: Callback


class _PayerPayCallbacks(TypedDict):
    send: Callback


class PayerPayCallbacks(_PayerPayCallbacks, total=False):
    approve: Callback
    canceled: Callback


class PayerAskForRefundsCallbacks(TypedDict):
    send: Callback


class _CliPayCallbacks(TypedDict):
    send: Callback


class CliPayCallbacks(_CliPayCallbacks, total=False):
    approve: Callback
    canceled: Callback


class CliAskForRefundsCallbacks(TypedDict):
    send: Callback


class SellerCliSalesCallbacks(TypedDict):
    print: Callback


class SellerCliTotalsCallbacks(TypedDict):
    print: Callback


class SellerCliRefundCallbacks(TypedDict):
    print: Callback
    ask: Callback
