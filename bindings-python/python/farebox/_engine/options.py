"""Generated from the Rust types by `cargo xtask types`. Do not edit."""

# fmt: off
# ruff: noqa: E501, I001, RUF100
from __future__ import annotations
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Literal, TYPE_CHECKING, TypeAlias, TypedDict

if TYPE_CHECKING:
    from datetime import date, datetime
    from decimal import Decimal
    from .._prices import PriceContext
    from .._route import PricedRequest
    from ..a2a import A2AFulfillContext
    from ..facilitator import Facilitator
    from ..payment_driver import PaymentDriver
    from ..wire import FacilitatorRequest, FailedEvent, PaidEvent, PaymentEntry, PendingEvent, Quote, SaleEvent, SaleState, SettleOutcome, VerifyResponse


Id: TypeAlias = 'str | int'
"""Text, or a number where a chain counts such things."""


Url: TypeAlias = 'str'
"""An absolute HTTP or HTTPS URL."""


class CustomChain(TypedDict, total=False):
    """A chain with its endpoint."""
    id: Id
    rpc_url: Url | None


ChainOption: TypeAlias = 'str | int | CustomChain | Mapping[str, Any]'
"""A preset's name, a CAIP-2 id, an EVM chain id, or any chain with its endpoint."""


class CustomToken(TypedDict, total=False):
    """A token that has no preset."""
    address: Id
    decimals: int
    symbol: str
    name: Id
    """With `version`, its EIP-712 domain. EVM only."""
    version: Id
    extra: Mapping[str, Any]
    """Goes into the offer, on a chain that only a facilitator or a driver knows."""


TokenOption: TypeAlias = 'str | CustomToken | Mapping[str, Any]'
"""A preset's symbol or address, or any token with its decimals."""


Money: TypeAlias = 'str | Decimal'
"""In whole tokens, such as `0.05` or `$0.05`."""


PriceOption: TypeAlias = 'str | Money | Callable[[dict[str, Any]], Money | Awaitable[Money]] | Callable[[dict[str, Any], PriceContext], Money | Awaitable[Money]]'
"""In whole tokens, such as `0.05` or `$0.05`, or a function of the call, which may give
`"0"`."""


Account: TypeAlias = 'str'
"""An address on the chain in question."""


class PriceOptions(TypedDict, total=False):
    """One way to pay. An `accept` entry inherits `pay_to` and `rpc_url`."""
    chain: ChainOption
    """A preset's name, a CAIP-2 id, an EVM chain id, or any chain with its endpoint."""
    token: TokenOption
    """A preset's symbol or address, or any token with its decimals."""
    amount: PriceOption
    """In whole tokens, such as `0.05` or `$0.05`, or a function of the call, which may give
    `"0"`."""
    pay_to: Account
    """The address that receives the money."""
    rpc_url: Url | None
    """Default: the preset's public endpoint, used only when the chain must be asked."""


class PassOptions(TypedDict, total=False):
    """One payment buys a period, in which its wallet calls by signing in."""
    seconds: int
    calls: int
    """The most calls in that time, the first included. Default: any number."""
    name: str
    """Tools whose passes have one name share them."""


Flow: TypeAlias = 'Literal["upfront"] | Literal["authorization"]'
"""Whether the run comes before the settlement or after it."""


Redeliver: TypeAlias = 'bool | int'
"""For how many seconds a payment collects its stored result. Default: an hour."""


class KeyHolder(TypedDict, total=False):
    """A private key, under either name."""
    key: Id
    private_key: Id


SignerOptions: TypeAlias = 'object'
"""An account whose key is elsewhere. `sign` is given a hash, and stands in for the others."""


SolanaSignerOptions: TypeAlias = 'object'
"""A Solana account whose key is elsewhere."""


Key: TypeAlias = 'object'
"""A private key, or a signer."""


Keys: TypeAlias = 'object'
"""A key, or a list with one for each family of chains."""


class RefundOptions(TypedDict, total=False):
    """The wallet from which buyers are repaid."""
    key: Keys
    """A key or a signer, or a list with one for each family of chains."""
    after_seconds: int
    """How long a sale is owed before it is repaid. Until then its buyer can collect. Default:
    3600."""
    max_per_day: Money
    """The most to send back in any 24 hours, in whole tokens, for each token. Default: no
    limit."""
    automatic: bool
    """`False` repays only the sales that are given to `refund`."""


class WebhookOptions(TypedDict, total=False):
    """Where each change of a sale is posted."""
    url: object
    secret: str
    """`whsec_` and then base64. The receiver checks each signature with it."""


class HeadersRequest(TypedDict, total=False):
    """Given to a function that makes a facilitator's headers."""
    endpoint: str
    """`verify`, `settle` or `supported`."""


FacilitatorHeaders: TypeAlias = 'Mapping[str, str] | Callable[[HeadersRequest], Mapping[str, str] | Awaitable[Mapping[str, str]]]'
"""A function is called for each request, so it can mint a token."""


class CoinbaseKey(TypedDict, total=False):
    """A secret API key: Ed25519 in base64, or P-256 in PEM."""
    api_key_id: str
    api_key_secret: str


class RemoteFacilitator(TypedDict, total=False):
    """A facilitator's service."""
    url: Url
    """With `coinbase`, the default is Coinbase's own."""
    headers: FacilitatorHeaders
    """A function is called for each request, so it can mint a token."""
    coinbase: CoinbaseKey | Mapping[str, Any]
    """A secret API key: Ed25519 in base64, or P-256 in PEM."""
    timeout_seconds: int
    """Default: 40."""


class OwnFacilitator(TypedDict, total=False):
    """Each function gets the facilitator API's request body, and returns its response body."""
    settle: Callable[[FacilitatorRequest], SettleOutcome | Awaitable[SettleOutcome]]
    verify: Callable[[FacilitatorRequest], VerifyResponse | Awaitable[VerifyResponse]]
    supported: Callable[[], Mapping[str, Any] | Awaitable[Mapping[str, Any]]]
    timeout_seconds: int


FacilitatorOption: TypeAlias = 'str | RemoteFacilitator | Mapping[str, Any] | OwnFacilitator | Mapping[str, Any]'
"""Who settles payments on chain: a URL, or an object."""


TransferMethod: TypeAlias = 'Literal["auto"] | Literal["eip3009"] | Literal["permit2"]'
"""How `exact` moves an EVM token."""


class FacilitatedOptions(TypedDict, total=False):
    """A facilitator, as PipRail names one."""
    facilitator: FacilitatorOption
    """Who settles payments on chain: a URL, or an object."""
    auth_headers: FacilitatorHeaders
    """A function is called for each request, so it can mint a token."""
    fee_payer: Account
    """The facilitator's Solana account."""


SettleOption: TypeAlias = 'Literal["self"] | Literal["keyless"] | FacilitatedOptions | Mapping[str, Any]'
"""PipRail's way to say who settles: `self`, `keyless` or a facilitator."""


class ExactOptions(TypedDict, total=False):
    """The fixed-price scheme."""
    method: TransferMethod
    """How `exact` moves an EVM token."""
    settle: SettleOption
    """PipRail's way to say who settles: `self`, `keyless` or a facilitator."""
    relayer: Key
    """A private key, or a signer."""


class UptoOptions(TypedDict, total=False):
    """The metered scheme."""
    relayer: Key
    """Default: whoever settles for the gate."""
    facilitator_address: Account
    """The facilitator's account, which saves asking its `/supported`."""
    settle_amount: Callable[[dict[str, Any]], object]
    """Called after a run that did not call `charge`. A string of digits is in the smallest
    unit."""


class ChannelOptions(TypedDict, total=False):
    """Payment channels: a buyer deposits once, and its calls then need no transaction."""
    withdraw_delay_seconds: int
    """How long a buyer must wait to take its money out by itself. Vouchers are safe for as
    long as the seller is never down for half of it. Default: a day."""
    claim_every_seconds: int
    """How long a voucher waits to be claimed with others. Default: 3600."""
    min_deposit: Money
    """The deposit that buyers are asked for, in whole tokens. Default: ten times the price,
    and at least $1 of a dollar token."""


class ProofOptions(TypedDict, total=False):
    """Proofs of a transfer."""
    allow_unsigned: bool
    """Also take PipRail's proofs, with which whoever presents the hash first is served."""


class DriverStatusPaid(TypedDict, total=False):
    state: Literal["paid"]
    transaction: str


class DriverStatusFailed(TypedDict, total=False):
    state: Literal["failed"]


class DriverStatusUnknown(TypedDict, total=False):
    state: Literal["unknown"]


DriverStatus: TypeAlias = 'DriverStatusPaid | Mapping[str, Any] | DriverStatusFailed | Mapping[str, Any] | DriverStatusUnknown | Mapping[str, Any]'
"""What the chain shows of a payment."""


Driver: TypeAlias = 'PaymentDriver | Mapping[str, Any]'
"""Your own code for chains that Farebox does not know."""


class RelayingOptions(TypedDict, total=False):
    """What a relayer may spend, and how long it waits."""
    max_fee_gwei: Id
    """The most to pay for a unit of gas. Default: no limit."""
    max_gas: int
    """The most gas for one settlement. Default: 2,000,000."""
    max_gas_per_payer: int
    """The most gas that one payer may have in flight, or waste in an hour. Default: 4,000,000."""
    max_lamports_per_payer: int
    """The same on Solana, where it counts fees. Default: 400,000."""
    reprice_seconds: int
    """How long a transaction waits before its fee is raised. Default: 15."""
    timeout_seconds: int
    """How long to wait for a block before answering "pending". Default: 30."""


MinConfirmations: TypeAlias = 'int | Literal["safe"] | Literal["finalized"]'
"""How deep a payment's block must lie: a count of blocks, `safe` or `finalized`."""


class IdentifierOptions(TypedDict, total=False):
    """The buyer's own name for a purchase."""
    required: bool


class DiscoveryOutput(TypedDict, total=False):
    """What a catalogue shows of the result."""
    example: Any
    schema: Mapping[str, Any]


class Discovery(TypedDict, total=False):
    """An entry in a catalogue. What is left out comes from the request."""
    method: str
    body_type: str
    """`json`, `form-data` or `text`."""
    route_template: str
    """Such as `/forecast/:city`, so that all such URLs make one entry."""
    tool_name: str
    input: Mapping[str, Any]
    """An example of the query, the body or the tool's arguments."""
    input_schema: Mapping[str, Any]
    output: DiscoveryOutput | Mapping[str, Any]
    """What a catalogue shows of the result."""


class GateOptions(TypedDict, total=False):
    """Everything that a gate can be told."""
    accept: Sequence[PriceOptions]
    """Several ways to pay, in place of `chain`, `token` and `amount`."""
    price: PriceOption
    """Another name for `amount`, under which `"0"` is free."""
    pass_: bool | PassOptions | Mapping[str, Any]
    """One payment buys a period, for all of the gate's tools that cost no more."""
    flow: Flow
    """Default: `upfront`."""
    redeliver: Redeliver
    """For how many seconds a payment collects its stored result. Default: an hour."""
    max_timeout_seconds: int
    """How long a buyer has to pay. Default: 600."""
    lease_seconds: int
    """How long a lease outlives a process that died. A live one renews it. Default: 20."""
    max_unsettled_runs: int
    """How many runs on credit one payer may have that are not yet settled. Default: 8."""
    refunds: RefundOptions | Mapping[str, Any]
    """Repays a sale that stays owed, and lets `refund` repay any."""
    webhook: WebhookOptions | Mapping[str, Any]
    """Where each change of a sale is posted."""
    keep_sales_days: int
    """How long a finished sale stays in the books. Default: for good."""
    chain: ChainOption
    """A preset's name, a CAIP-2 id, an EVM chain id, or any chain with its endpoint."""
    token: TokenOption
    """A preset's symbol or address, or any token with its decimals."""
    amount: PriceOption
    """In whole tokens, such as `0.05` or `$0.05`, or a function of the call, which may give
    `"0"`."""
    pay_to: Account
    """The address that receives the money."""
    rpc_url: Url | None
    """Default: the preset's public endpoint, used only when the chain must be asked."""
    facilitator: FacilitatorOption | Facilitator | None
    """Who settles payments on chain."""
    exact: bool | ExactOptions | Mapping[str, Any]
    """The fixed-price scheme. Default: on, unless `upto` is."""
    upto: bool | UptoOptions | Mapping[str, Any]
    """Makes `amount` a ceiling: the run comes first, and is charged what it gives to `charge`."""
    channels: bool | ChannelOptions | Mapping[str, Any]
    """Offers payment channels too: a buyer deposits once, and its calls then need no
    transaction."""
    onchain_proof: bool | ProofOptions | Mapping[str, Any]
    """The rail where the buyer transfers first, and then presents the hash. Default: on if no
    `facilitator` or `relayer` is named, or if nothing else can be offered."""
    drivers: Sequence[Driver]
    """Your own code for other chains."""
    relayer: Keys
    """The account that sends settlements and pays their gas."""
    relaying: RelayingOptions | Mapping[str, Any]
    """What a relayer may spend, and how long it waits."""
    wallet_factories: Sequence[Account]
    """The ERC-6492 factories from which the relayer may deploy a buyer's wallet."""
    min_confirmations: MinConfirmations
    """Default: what suits the chain."""
    watch_seconds: int
    """How long a settled payment is watched for a reorganisation. Default: 1200."""
    description: str
    """At most 500 characters."""
    mime_type: str
    extensions: Mapping[str, Any]
    """Copied into every challenge."""
    payment_identifier: bool | IdentifierOptions | Mapping[str, Any]
    """Offer the `payment-identifier` extension."""
    discovery: bool | Discovery | Mapping[str, Any]
    """Offer the `bazaar` extension, so that facilitators list the resource."""
    on_paid: Callable[[PaidEvent], object]
    """Observers are not awaited, and their failures never change a verdict."""
    on_failed: Callable[[FailedEvent], object]
    on_pending: Callable[[PendingEvent], object]
    on_event: Callable[[SaleEvent], object]
    """Hears each change of a sale at least once. It is awaited, and called again if it throws."""
    is_used: Callable[[str], object]
    mark_used: Callable[[str], object]
    release_used: Callable[[str], object]


class ToolOptions(TypedDict, total=False):
    """The options of `paid`."""
    name: str
    """What payments are bound to. Default: the tool's name where the SDK tells it, or else one
    that is derived from the code."""
    price: PriceOption
    """Replaces the gate's amount. A function gets the validated arguments. `"0"` is free."""
    pass_: bool | PassOptions | Mapping[str, Any]
    """One payment buys a period of this tool. `False` sells by the call, whatever the gate
    does."""
    resource_url: str | None
    """Named in the challenge. Default: `mcp://tool/<name>`."""
    discovery: bool | Discovery | Mapping[str, Any]
    """Replaces the gate's entry for the Bazaar catalogue."""
    has_output_schema: bool
    """`False` puts the challenge in the structured content too, for clients of any age."""


class RouteOptions(TypedDict, total=False):
    """The options of one paid route."""
    price: Money | Callable[[PricedRequest], Money | Awaitable[Money]]
    """Replaces the gate's amount. `"0"` is free."""
    pass_: bool | PassOptions | Mapping[str, Any]
    """One payment buys a period of this route. `False` sells by the call, whatever the gate
    does."""
    origin: Url | None
    """The scheme and host that buyers use, such as `https://example.com`. Default: the
    request's."""
    max_body_bytes: int
    """The largest request body. Default: 10 MiB."""
    landing_page: bool
    """`False` gives browsers JSON too."""
    discovery: bool | Discovery | Mapping[str, Any]
    """Replaces the gate's entry for the Bazaar catalogue."""


class AgentOptions(TypedDict, total=False):
    """The options of one agent."""
    price: PriceOption
    """Replaces the gate's amount. `"0"` is free."""
    resource_url: str | None
    """Named in the challenge. Payments are bound to it, so give each agent its own."""
    fulfill: Callable[[A2AFulfillContext], object] | None
    """The paid work. Without it, a task is `completed` once and the work is the caller's."""
    x402_version: Literal[1, 2] | None
    """The version of x402 to challenge in. Default: 1 for a buyer of A2A 0.3, and otherwise 2."""


Tokens: TypeAlias = 'str | TokenOption | Sequence[TokenOption]'
"""One token, or several."""


class SettledChain(TypedDict, total=False):
    """A chain that a facilitator settles."""
    chain: ChainOption
    """A preset's name, a CAIP-2 id, an EVM chain id, or any chain with its endpoint."""
    rpc_url: Url | None
    token: Tokens
    """Default: all that the chain's preset has."""


Recipients: TypeAlias = 'str | Sequence[Account]'
"""The addresses whose payments it may settle, or on testnets `*` for any."""


class FacilitatorOptions(TypedDict, total=False):
    """A facilitator of your own."""
    chains: Sequence[SettledChain]
    """Several chains, in place of `chain`, `rpc_url` and `token`."""
    min_amount: Money
    """The least that is worth the gas, in whole tokens."""
    pay_to: Recipients
    """The addresses whose payments it may settle, or on testnets `*` for any."""
    api_key: str | None
    """What HTTP callers must send as a bearer token."""
    lease_seconds: int
    """How long a settlement's lease outlives a process that died. Default: 20."""
    chain: ChainOption
    """A preset's name, a CAIP-2 id, an EVM chain id, or any chain with its endpoint."""
    rpc_url: Url | None
    token: Tokens
    """Default: all that the chain's preset has."""
    relayer: Keys
    """The account that sends settlements and pays their gas."""
    relaying: RelayingOptions | Mapping[str, Any]
    """What a relayer may spend, and how long it waits."""
    wallet_factories: Sequence[Account]
    """The ERC-6492 factories from which the relayer may deploy a buyer's wallet."""
    min_confirmations: MinConfirmations
    """Default: what suits the chain."""
    watch_seconds: int
    """How long a settled payment is watched for a reorganisation. Default: 1200."""


PolicyAmount: TypeAlias = 'Money | Mapping[str, Money]'
"""Whole tokens, as in `"0.10"`; or, for tokens of several kinds, `{"USD": "5", "ETH":
"0.01"}`."""


Count: TypeAlias = 'int'
"""A number of payments."""


Text: TypeAlias = 'str'
"""Text, which the code that knows its purpose checks."""


Expiry: TypeAlias = 'int | datetime'
"""A number is Unix milliseconds."""


BeforePay: TypeAlias = 'Callable[[Quote], bool | Awaitable[bool]]'
"""Asked before anything is signed. Only `True` approves."""


class PaymentPolicy(TypedDict, total=False):
    """Whom the payer may pay, until when, and how much."""
    max_gas_fee: Money
    """The most that one transaction's gas may cost, in the chain's own coin. Default: 0.002."""
    chains: Sequence[ChainOption]
    """In order of preference. Default: Base and Base Sepolia."""
    tokens: Sequence[TokenOption]
    """Default: USDC. Among several chains, a token of your own names its `chain`."""
    max_validity_seconds: int
    """The longest that a signature stays valid. Default: 600."""
    ttl_seconds: int
    """From the payer's creation."""
    window_seconds: int
    """The length of the rolling window."""
    max_amount: PolicyAmount
    """For each payment. Default: $0.10."""
    max_total: PolicyAmount
    """For the ledger's whole life, across chains and tokens. Default: $1."""
    max_total_per_denom: PolicyAmount
    """As `max_total`, under PipRail's name."""
    max_payments: Count
    """A number of payments."""
    window_total: PolicyAmount
    """Whole tokens, as in `"0.10"`; or, for tokens of several kinds, `{"USD": "5", "ETH":
    "0.01"}`."""
    max_payments_per_window: Count
    """A number of payments."""
    hosts: Sequence[Text]
    """`api.example.com`, or `*.example.com`, which includes `example.com`. Default: any."""
    recipients: Sequence[Account]
    """The addresses that may be paid. Default: any."""
    expires_at: Expiry
    """A number is Unix milliseconds."""
    on_before_pay: BeforePay
    """Asked before anything is signed. Only `True` approves."""


class PayerChannels(TypedDict, total=False):
    """What the payer may lock in payment channels."""
    deposit: PolicyAmount
    """The most that one channel holds unspent. Default: what the seller asks for, up to ten
    times `policy.max_amount` and a quarter of what is left of the budget."""
    max_withdraw_delay_seconds: int
    """The longest that a seller may make a withdrawal wait. Default: a day."""


class PayerOptions(TypedDict, total=False):
    """Everything that a payer can be told."""
    read_only: bool
    """It needs no key, and only quotes and reports."""
    key: Keys
    """A private key or a signer; or a list with one for EVM and one for Solana."""
    signer: Key
    """Another name for `key`."""
    policy: PaymentPolicy
    """Whom the payer may pay, until when, and how much."""
    rpc_url: Url | None
    """For every chain that names none. Default: the preset's public endpoint."""
    onchain_proof: bool | ProofOptions | Mapping[str, Any]
    """Pay by transferring first, which spends gas."""
    channels: bool | PayerChannels | Mapping[str, Any]
    """Prefer a payment channel, which locks a deposit so that calls need no transaction."""
    min_confirmations: MinConfirmations
    """How deep a payment's block must lie: a count of blocks, `safe` or `finalized`."""
    approve_permit2: bool
    """Give Permit2 an allowance when an offer needs one, which spends gas."""
    on_before_pay: BeforePay
    """Asked before anything is signed. Only `True` approves."""
    ledger: Text
    """Payers with one store and one ledger name share a budget. Default: the key's address."""
    timeout_seconds: int
    """The longest wait for the answer to a payment. Default: 600."""
    lease_seconds: int
    """How long a dead process's payment is left alone. Default: 10."""
    max_retries: int
    """How often one call sends its payment again. Default: 4."""
    on_paid: Callable[[PaymentEntry], object]
    """Hears of each payment that got its result. It is not awaited."""


RawUrl: TypeAlias = 'Url'
"""A URL, which the code that knows its purpose checks."""


class OwnHandler(TypedDict, total=False):
    """Your side of one UCP payment handler."""
    name: str
    """As merchants list it, such as `com.example.pay`."""
    create_credential: Callable[[dict[str, Any]], object]
    """Must move no money. After a throw or a crash, it is called again with the same request."""
    revoke: Callable[[dict[str, Any]], object]
    """Withdraws a credential that bought nothing."""


class StripeOptions(TypedDict, total=False):
    """A Stripe account."""
    secret_key: Text
    publishable_key: Text
    api_url: Text
    script_url: Text
    experimental_shared_tokens: bool
    """Pays merchants that take Stripe's shared payment tokens. Not tried against live Stripe."""


PrivateAddresses: TypeAlias = 'bool | Sequence[str]'
"""`True`, or the origins on private addresses that may be called."""


MerchantCredentials: TypeAlias = 'object'
"""Headers, or a function that gives them."""


MerchantHeaders: TypeAlias = 'Mapping[str, MerchantCredentials]'
"""For each merchant's origin, its credentials."""


class CheckoutOptions(TypedDict, total=False):
    """Everything that card checkout can be told."""
    public_url: RawUrl
    """Where buyers and merchants reach this server: HTTPS, or HTTP for localhost."""
    payment_handlers: Sequence[OwnHandler | object]
    """The first that a merchant accepts is used."""
    lease_seconds: int
    """How long a dead replica's transactions wait for another. Default: 15."""
    stripe: StripeOptions | Mapping[str, Any]
    """Vaults cards at Stripe. Without it, buyers pay at the merchant."""
    tool_prefix: Text
    """Default: `farebox_`."""
    allow_private_addresses: PrivateAddresses
    """`True`, or the origins on private addresses that may be called."""
    profile_url: RawUrl
    """The folder from which merchants download our UCP profiles. Default: `<public_url>/ucp`."""
    merchant_timeout_seconds: int
    """Default: 30."""
    merchant_headers: MerchantHeaders
    """For each merchant's origin, its credentials."""
    signing_key: Text
    """A P-256 key in PEM. Default: one that is made once and kept in the store."""


Moment: TypeAlias = 'str | int | date'
"""A date or an RFC 3339 time, Unix milliseconds, `today`, `yesterday`, or an age such as
`7d`. A day begins at midnight UTC."""


class SalesQuery(TypedDict, total=False):
    """Which sales to list. They come newest first."""
    limit: int
    """Default: 50."""
    cursor: str
    """From the page before, with the same filters."""
    state: SaleState
    tool: str
    payer: str
    pay_to: str
    transaction: str
    since: Moment
    """The earliest `created_at`."""
    until: Moment
    """Sales from this moment on are left out."""


Grouping: TypeAlias = 'Literal["day"] | Literal["tool"] | Literal["payer"]'
"""What the sales of one total have in common, beside their token."""


class TotalsQuery(TypedDict, total=False):
    """Which sales to add up, and how to group them."""
    by: Grouping
    """Default: one total for each token."""
    state: SaleState
    tool: str
    payer: str
    pay_to: str
    transaction: str
    since: Moment
    """The earliest `created_at`."""
    until: Moment
    """Sales from this moment on are left out."""


class RefundArguments(TypedDict, total=False):
    """One refund."""
    amount: Money
    """In whole tokens, such as `0.05`. Default: all that has not been refunded."""
    reason: str
    """For the books. The buyer does not see it. At most 500 characters."""
    idempotency_key: str
    """A second call with the same key makes no second refund."""
    if_owed: bool
    """Refuse if the buyer has had its result."""
    transaction: str
    """Sends nothing, and records the refund that you made in this transaction."""
