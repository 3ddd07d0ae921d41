"""Generated from the Rust types by `cargo xtask types`. Do not edit."""

# fmt: off
# ruff: noqa: E501, I001, RUF100
from typing import Any, Literal, TypedDict


#: The payment channel on which a voucher was charged.
class ReceiptChannel(TypedDict):
    id: str
    #: All that the channel has been charged, this payment included.
    total: str


class _X402Receipt(TypedDict):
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


#: The seller's full record of a settled payment.
class X402Receipt(_X402Receipt, total=False):
    #: Present for a payment by voucher, which has no transaction of its own.
    channel: ReceiptChannel


class _PassUse(TypedDict):
    #: The sale that bought it.
    sale: str
    expires_at: str


#: The pass on which a call runs.
class PassUse(_PassUse, total=False):
    #: After this call, on a pass that limits them.
    calls_left: int


#: A payer's permission to move tokens once. Times are Unix seconds.
Authorization = TypedDict("Authorization", {
    "from": str,
    "to": str,
    "value": str,
    "validAfter": str,
    "validBefore": str,
    "nonce": str,
})


class _AuthorizationVerdict(TypedDict):
    isValid: bool


class AuthorizationVerdict(_AuthorizationVerdict, total=False):
    payer: str
    invalidReason: str


#: The rule that refused a payment. They are checked in this order.
PolicyRule = (
    Literal["SESSION_EXPIRED"]
    | Literal["CHAIN"]
    | Literal["HOST"]
    | Literal["UNKNOWN_TOKEN"]
    | Literal["TOKEN"]
    | Literal["RECIPIENT"]
    | Literal["UNSUPPORTED"]
    | Literal["CHANNELS"]
    | Literal["GAS_NOT_ALLOWED"]
    | Literal["MAX_AMOUNT"]
    | Literal["MAX_TOTAL"]
    | Literal["MAX_TOTAL_DENOM"]
    | Literal["MAX_PAYMENTS"]
    | Literal["WINDOW_TOTAL"]
    | Literal["WINDOW_COUNT"]
    | Literal["NOT_APPROVED"]
    | Literal["MAX_GAS_FEE"]
)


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
    window_seconds: int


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
    expires_at: str


class _Resource(TypedDict):
    url: str


#: The thing being sold.
class Resource(_Resource, total=False):
    description: str
    mimeType: str


#: One way to pay.
class PaymentRequirements(TypedDict):
    scheme: str
    network: str
    #: In the token's smallest unit.
    amount: str
    asset: str
    payTo: str
    maxTimeoutSeconds: int
    #: What is particular to the rail, such as the domain to sign in.
    extra: dict[str, Any]


class _X402Challenge(TypedDict):
    x402Version: int
    resource: Resource
    accepts: list[PaymentRequirements]


#: What a seller answers to an unpaid request: the specification's `PaymentRequired`.
class X402Challenge(_X402Challenge, total=False):
    error: str
    extensions: dict[str, Any]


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
    amount_formatted: str
    #: The claims, and then the payout.
    transactions: list[str]


#: `closed` is final. For `withdrawing` and `waiting`, call again at `callAgainAt`. For
#: `needs_gas` and `failed`, first do what the message says.
ClosingState = (
    Literal["closed"]
    | Literal["withdrawing"]
    | Literal["waiting"]
    | Literal["needs_gas"]
    | Literal["failed"]
)


class _ChannelReport(TypedDict):
    #: Its id in the contract, as in the history.
    id: str
    state: ClosingState
    #: How it stands, and what to do next.
    message: str
    network: str
    asset: str
    pay_to: str
    #: What the seller has had, or may still claim.
    spent: str
    #: What the chain has shown to be back in the wallet.
    returned: str
    #: What still counts against the budget, beside `spent`.
    locked: str


#: One channel, as `closeChannels` leaves it. Amounts are in whole tokens.
class ChannelReport(_ChannelReport, total=False):
    #: RFC 3339, in UTC.
    call_again_at: str
    seller: str
    symbol: str


class _PolicyRefusal(TypedDict):
    rule: PolicyRule
    message: str


#: Why the policy will not pay.
class PolicyRefusal(_PolicyRefusal, total=False):
    #: What that rule still allows: whole tokens, or a number of payments.
    remaining: str


class _QuotedOffer(TypedDict):
    scheme: str
    network: str
    asset: str
    pay_to: str
    #: In the token's smallest unit. For `upto`, the ceiling.
    amount: str
    #: Paying would send a transaction from the payer's account.
    spends_gas: bool


#: One way to pay. The symbol and decimals are ours, and absent for a token that we do not
#: know.
class QuotedOffer(_QuotedOffer, total=False):
    #: In whole tokens.
    amount_formatted: str
    symbol: str
    decimals: int
    #: What the limits count it in, such as `USD`.
    denomination: str
    #: For a channel, a ceiling on the deposit that paying may sign, in whole tokens.
    max_deposit: str
    refusal: PolicyRefusal


class _PassTerms(TypedDict):
    #: The same for all of a seller's tools that may share the pass.
    id: str
    seconds: int


#: The period that a payment buys.
class PassTerms(_PassTerms, total=False):
    #: The most calls in that time.
    calls: int


class _Quote(TypedDict):
    #: The policy allows an offer. `onBeforePay` has not been asked, nor the balance read.
    payable: bool
    #: Every offer that could be read, in the seller's order.
    offers: list[QuotedOffer]


#: What the policy makes of a challenge.
class Quote(_Quote, total=False):
    #: The offer that would be paid, or else the one that came closest.
    offer: QuotedOffer
    refusal: PolicyRefusal
    #: Where the request went, without its query.
    seller: str
    #: The tool's name, or the request's method. For a bare challenge, the URL that it names.
    resource: str
    #: The seller's own words, shortened.
    description: str
    #: The seller says that the payment buys a period too.
    pass_: PassTerms


class _PaymentPayload(TypedDict):
    x402Version: int
    accepted: PaymentRequirements
    payload: dict[str, Any]


#: A buyer's payment.
class PaymentPayload(_PaymentPayload, total=False):
    resource: Resource
    extensions: dict[str, Any]


#: The body of a facilitator's `/verify` and `/settle`.
class FacilitatorRequest(TypedDict):
    x402Version: int
    paymentPayload: PaymentPayload
    paymentRequirements: PaymentRequirements


class _FailedEvent(TypedDict):
    code: str
    detail: str
    #: The same payment may yet succeed.
    transient: bool


#: Given to `onFailed`. With the code `payment_owed` or `paid_unfulfilled`, `receipt` says
#: what is owed.
class FailedEvent(_FailedEvent, total=False):
    idempotency_key: str
    #: As in the books.
    tool: str
    receipt: X402Receipt
    #: With the code `transfer_event_mismatch`, the transaction that brought too little.
    transaction: str


class _PaidEvent(TypedDict):
    scheme: str
    success: bool
    network: str
    transaction: str
    asset: str
    #: In the token's smallest unit.
    amount: str
    payer: str
    pay_to: str
    #: RFC 3339, in UTC.
    verified_at: str
    decimals: int
    amount_formatted: str
    idempotency_key: str


#: Given to `onPaid`, at most once for each payment.
class PaidEvent(_PaidEvent, total=False):
    #: Present for a payment by voucher, which has no transaction of its own.
    channel: ReceiptChannel
    symbol: str
    #: As in the books.
    tool: str


PaymentStatus = Literal["pending"] | Literal["paid"] | Literal["released"]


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
    pay_to: str
    #: In the token's smallest unit: what was taken if it is paid, and else what was signed
    #: for.
    amount: str
    amount_formatted: str
    valid_until: str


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
    idempotency_key: str


class _PendingEvent(TypedDict):
    network: str
    asset: str
    amount: str
    payer: str
    pay_to: str
    idempotency_key: str


#: Given to `onPending` whenever a settlement ends with its outcome unknown.
class PendingEvent(_PendingEvent, total=False):
    transaction: str
    #: The code of what the chain shows to be in the way, such as `insufficient_funds`.
    cause: str
    #: As in the books.
    tool: str


#: What one pass of the reconciler did.
class ReconcileReport(TypedDict):
    #: Sales that were looked at.
    checked: int
    #: Pending payments whose fate the chain has now shown.
    resolved: int
    #: Sales that became `owed`.
    owed: int
    #: Refunds that landed.
    refunded: int
    #: Deliveries that `onEvent` or the webhook took.
    events: int


#: One transfer back to the payer.
class RefundPart(TypedDict):
    #: RFC 3339, in UTC.
    created_at: str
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
    amount_formatted: str
    #: The last part's transaction, once that has landed.
    transaction: str | None
    #: The last part's reason.
    reason: str | None
    #: One for each call of `refund`, oldest first.
    parts: list[RefundPart]


#: Where a sale stands.
SaleState = (
    Literal["pending"]
    | Literal["delivered"]
    | Literal["owed"]
    | Literal["refunding"]
    | Literal["refunded"]
    | Literal["reversed"]
    | Literal["failed"]
)


#: The payment channel on which a sale was paid. Amounts are in the token's smallest unit.
class SaleChannel(TypedDict):
    #: As the contract knows it.
    id: str
    #: All that the channel had been charged, up to this sale and with it.
    total: str
    #: How much of this sale is earned, and has yet to reach `payTo`.
    unclaimed: str
    #: How much of it the payer withdrew before it was claimed.
    lost: str


class _Sale(TypedDict):
    #: The payment's `idempotencyKey`.
    id: str
    #: RFC 3339, in UTC.
    created_at: str
    #: When it took its present state.
    updated_at: str
    #: Where it stands.
    state: SaleState
    #: The tool's name, or a route's method and path.
    tool: str | None
    #: The account that paid.
    payer: str
    #: The account that was paid.
    pay_to: str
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
    amount_formatted: str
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


class _SettleOutcome(TypedDict):
    success: bool


#: A facilitator's answer to `/settle`, and the receipt that a buyer sees.
class SettleOutcome(_SettleOutcome, total=False):
    transaction: str
    network: str
    payer: str
    amount: str
    errorReason: str
    errorMessage: str
    #: For a payment channel, what was charged and how the channel stands.
    extra: dict[str, Any]


class _Status(TypedDict):
    code: str
    message: str
    #: Sending the same payment again may succeed.
    retryable: bool


#: Why a payment was neither served nor refused, for a buyer's program to act on.
class Status(_Status, total=False):
    retryAfterSeconds: int
    #: With the code `payment_refunded`, once the refund has landed.
    refundTransaction: str


class _Total(TypedDict):
    network: str
    asset: str
    symbol: str | None
    decimals: int
    #: The sales that were paid: `delivered`, `owed`, `refunding` or `refunded`.
    count: int
    #: What they were charged. All but `unclaimed` and `lost` has reached `payTo`.
    amount: str
    amount_formatted: str
    #: What has been sent back.
    refunded: str
    refunded_formatted: str
    #: What buyers are still to get, as a result or as a refund.
    owed: str
    owed_formatted: str
    #: What vouchers have earned, and has yet to reach `payTo`.
    unclaimed: str
    unclaimed_formatted: str
    #: What payers withdrew from their channels before it was claimed.
    lost: str
    lost_formatted: str
    #: What was earned: `amount`, less `refunded`, `owed` and `lost`.
    net: str
    net_formatted: str


#: The sums of one group's sales in one token. Amounts are in its smallest unit.
class Total(_Total, total=False):
    #: Such as `2026-01-31`.
    day: str
    #: Empty for the sales that name no tool.
    tool: str
    payer: str


class _VerifyResponse(TypedDict):
    isValid: bool


#: A facilitator's answer to `/verify`.
class VerifyResponse(_VerifyResponse, total=False):
    invalidReason: str
    invalidMessage: str
    payer: str
    #: For a payment channel, its state on chain.
    extra: dict[str, Any]
