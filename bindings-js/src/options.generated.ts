// Generated from the Rust types by `cargo xtask types`. Do not edit.
// biome-ignore-all format: generated
// biome-ignore-all assist/source/organizeImports: generated

import type * as Native from './option-values.js'
import type { FacilitatorRequest, FailedEvent, PaidEvent, PaymentEntry, PendingEvent, Quote, SaleEvent, SaleState, SettleOutcome, VerifyResponse } from './wire.generated.js'

/** Text, or a number where a chain counts such things. */
export type Id = string | number

/** An absolute HTTP or HTTPS URL. */
export type Url = string | URL

/** A chain with its endpoint. */
export interface CustomChain {
  id: Id | bigint
  rpcUrl?: Url | undefined
}

/** A preset's name, a CAIP-2 id, an EVM chain id, or any chain with its endpoint. */
export type ChainOption = string | number | CustomChain

/** A token that has no preset. */
export interface CustomToken {
  address: Id
  decimals: number
  symbol?: string | undefined
  /** With `version`, its EIP-712 domain. EVM only. */
  name?: Id | undefined
  version?: Id | undefined
  /** Goes into the offer, on a chain that only a facilitator or a driver knows. */
  extra?: Record<string, unknown> | undefined
}

/** A preset's symbol or address, or any token with its decimals. */
export type TokenOption = string | CustomToken

/** In whole tokens, such as `0.05` or `$0.05`. */
export type Money = string

/**
 * In whole tokens, such as `0.05` or `$0.05`, or a function of the call, which may give
 * `"0"`.
 */
export type PriceOption = Native.CallPrice<Record<string, unknown>>

/** An address on the chain in question. */
export type Account = string

/** One way to pay. An `accept` entry inherits `payTo` and `rpcUrl`. */
export interface PriceOptions {
  /** A preset's name, a CAIP-2 id, an EVM chain id, or any chain with its endpoint. */
  chain?: ChainOption | undefined
  /** A preset's symbol or address, or any token with its decimals. */
  token?: TokenOption | undefined
  /**
   * In whole tokens, such as `0.05` or `$0.05`, or a function of the call, which may give
   * `"0"`.
   */
  amount?: PriceOption | undefined
  /** The address that receives the money. */
  payTo?: Account | undefined
  /** Default: the preset's public endpoint, used only when the chain must be asked. */
  rpcUrl?: Url | undefined
}

/** One payment buys a period, in which its wallet calls by signing in. */
export interface PassOptions {
  seconds: number
  /** The most calls in that time, the first included. Default: any number. */
  calls?: number | undefined
  /** Tools whose passes have one name share them. */
  name?: string | undefined
}

/** Whether the run comes before the settlement or after it. */
export type Flow = 'upfront' | 'authorization'

/** For how many seconds a payment collects its stored result. Default: an hour. */
export type Redeliver = boolean | number

/** A private key, under either name. */
export interface KeyHolder {
  key?: Id | undefined
  privateKey?: Id | undefined
}

/** An account whose key is elsewhere. `sign` is given a hash, and stands in for the others. */
export type SignerOptions = Native.EvmSigner

/** A Solana account whose key is elsewhere. */
export type SolanaSignerOptions = Native.SolanaSigner | Native.SolanaKey

/** A private key, or a signer. */
export type Key = string | KeyHolder | SignerOptions | SolanaSignerOptions

/** A key, or a list with one for each family of chains. */
export type Keys = string | Key | readonly Key[]

/** The wallet from which buyers are repaid. */
export interface RefundOptions {
  /** A key or a signer, or a list with one for each family of chains. */
  key: Keys
  /**
   * How long a sale is owed before it is repaid. Until then its buyer can collect. Default:
   * 3600.
   */
  afterSeconds?: number | undefined
  /**
   * The most to send back in any 24 hours, in whole tokens, for each token. Default: no
   * limit.
   */
  maxPerDay?: Money | undefined
  /** `false` repays only the sales that are given to `refund`. */
  automatic?: boolean | undefined
}

/** Where each change of a sale is posted. */
export interface WebhookOptions {
  url: Url
  /** `whsec_` and then base64. The receiver checks each signature with it. */
  secret: string
}

/** Given to a function that makes a facilitator's headers. */
export interface HeadersRequest {
  /** `verify`, `settle` or `supported`. */
  endpoint: string
}

/** A function is called for each request, so it can mint a token. */
export type FacilitatorHeaders = Native.HeaderSource

/** A secret API key: Ed25519 in base64, or P-256 in PEM. */
export interface CoinbaseKey {
  apiKeyId: string | undefined
  apiKeySecret: string | undefined
}

/** A facilitator's service. */
export interface RemoteFacilitator {
  /** With `coinbase`, the default is Coinbase's own. */
  url?: Url | undefined
  /** A function is called for each request, so it can mint a token. */
  headers?: FacilitatorHeaders | undefined
  /** A secret API key: Ed25519 in base64, or P-256 in PEM. */
  coinbase?: CoinbaseKey | undefined
  /** Default: 40. */
  timeoutSeconds?: number | undefined
}

/** Each function gets the facilitator API's request body, and returns its response body. */
export interface OwnFacilitator {
  settle(argument: FacilitatorRequest): SettleOutcome | PromiseLike<SettleOutcome>
  verify?(argument: FacilitatorRequest): VerifyResponse | PromiseLike<VerifyResponse>
  supported?(): { kinds: readonly object[] } | PromiseLike<{ kinds: readonly object[] }>
  timeoutSeconds?: number | undefined
}

/** Who settles payments on chain: a URL, or an object. */
export type FacilitatorOption = string | RemoteFacilitator | OwnFacilitator

/** How `exact` moves an EVM token. */
export type TransferMethod = 'auto' | 'eip3009' | 'permit2'

/** A facilitator, as PipRail names one. */
export interface FacilitatedOptions {
  /** Who settles payments on chain: a URL, or an object. */
  facilitator: FacilitatorOption
  /** A function is called for each request, so it can mint a token. */
  authHeaders?: FacilitatorHeaders | undefined
  /** The facilitator's Solana account. */
  feePayer?: Account | undefined
}

/** PipRail's way to say who settles: `self`, `keyless` or a facilitator. */
export type SettleOption = 'self' | 'keyless' | FacilitatedOptions

/** The fixed-price scheme. */
export interface ExactOptions {
  /** How `exact` moves an EVM token. */
  method?: TransferMethod | undefined
  /** PipRail's way to say who settles: `self`, `keyless` or a facilitator. */
  settle?: SettleOption | undefined
  /** A private key, or a signer. */
  relayer?: Key | undefined
}

/** The metered scheme. */
export interface UptoOptions {
  /** Default: whoever settles for the gate. */
  relayer?: Key | undefined
  /** The facilitator's account, which saves asking its `/supported`. */
  facilitatorAddress?: Account | undefined
  /**
   * Called after a run that did not call `charge`. A string of digits is in the smallest
   * unit.
   */
  settleAmount?: Native.SettleAmount | undefined
}

/** Payment channels: a buyer deposits once, and its calls then need no transaction. */
export interface ChannelOptions {
  /**
   * How long a buyer must wait to take its money out by itself. Vouchers are safe for as
   * long as the seller is never down for half of it. Default: a day.
   */
  withdrawDelaySeconds?: number | undefined
  /** How long a voucher waits to be claimed with others. Default: 3600. */
  claimEverySeconds?: number | undefined
  /**
   * The deposit that buyers are asked for, in whole tokens. Default: ten times the price,
   * and at least $1 of a dollar token.
   */
  minDeposit?: Money | undefined
}

/** Proofs of a transfer. */
export interface ProofOptions {
  /** Also take PipRail's proofs, with which whoever presents the hash first is served. */
  allowUnsigned?: boolean | undefined
}

export interface DriverStatusPaid {
  state: 'paid'
  transaction: string
}

export interface DriverStatusFailed {
  state: 'failed'
}

export interface DriverStatusUnknown {
  state: 'unknown'
}

/** What the chain shows of a payment. */
export type DriverStatus = DriverStatusPaid | DriverStatusFailed | DriverStatusUnknown

/** Your own code for chains that Farebox does not know. */
export type Driver = Native.PaymentDriver

/** What a relayer may spend, and how long it waits. */
export interface RelayingOptions {
  /** The most to pay for a unit of gas. Default: no limit. */
  maxFeeGwei?: Id | undefined
  /** The most gas for one settlement. Default: 2,000,000. */
  maxGas?: number | undefined
  /** The most gas that one payer may have in flight, or waste in an hour. Default: 4,000,000. */
  maxGasPerPayer?: number | undefined
  /** The same on Solana, where it counts fees. Default: 400,000. */
  maxLamportsPerPayer?: number | undefined
  /** How long a transaction waits before its fee is raised. Default: 15. */
  repriceSeconds?: number | undefined
  /** How long to wait for a block before answering "pending". Default: 30. */
  timeoutSeconds?: number | undefined
}

/** How deep a payment's block must lie: a count of blocks, `safe` or `finalized`. */
export type MinConfirmations = number | 'safe' | 'finalized'

/** The buyer's own name for a purchase. */
export interface IdentifierOptions {
  required?: boolean | undefined
}

/** What a catalogue shows of the result. */
export interface DiscoveryOutput {
  example: unknown
  schema?: Record<string, unknown> | undefined
}

/** An entry in a catalogue. What is left out comes from the request. */
export interface Discovery {
  method?: string | undefined
  /** `json`, `form-data` or `text`. */
  bodyType?: 'json' | 'form-data' | 'text' | undefined
  /** Such as `/forecast/:city`, so that all such URLs make one entry. */
  routeTemplate?: string | undefined
  toolName?: string | undefined
  /** An example of the query, the body or the tool's arguments. */
  input?: Record<string, unknown> | undefined
  inputSchema?: Record<string, unknown> | undefined
  /** What a catalogue shows of the result. */
  output?: DiscoveryOutput | undefined
}

/** Everything that a gate can be told. */
export interface GateOptions {
  /** Several ways to pay, in place of `chain`, `token` and `amount`. */
  accept?: readonly PriceOptions[] | undefined
  /** Another name for `amount`, under which `"0"` is free. */
  price?: PriceOption
  /** One payment buys a period, for all of the gate's tools that cost no more. */
  pass?: boolean | PassOptions | undefined
  /** Default: `upfront`. */
  flow?: Flow | undefined
  /** For how many seconds a payment collects its stored result. Default: an hour. */
  redeliver?: Redeliver | undefined
  /** How long a buyer has to pay. Default: 600. */
  maxTimeoutSeconds?: number | undefined
  /** How long a lease outlives a process that died. A live one renews it. Default: 20. */
  leaseSeconds?: number | undefined
  /** How many runs on credit one payer may have that are not yet settled. Default: 8. */
  maxUnsettledRuns?: number | undefined
  /** Repays a sale that stays owed, and lets `refund` repay any. */
  refunds?: RefundOptions | undefined
  /** Where each change of a sale is posted. */
  webhook?: WebhookOptions | undefined
  /** How long a finished sale stays in the books. Default: for good. */
  keepSalesDays?: number | undefined
  /** A preset's name, a CAIP-2 id, an EVM chain id, or any chain with its endpoint. */
  chain?: ChainOption | undefined
  /** A preset's symbol or address, or any token with its decimals. */
  token?: TokenOption | undefined
  /**
   * In whole tokens, such as `0.05` or `$0.05`, or a function of the call, which may give
   * `"0"`.
   */
  amount?: PriceOption | undefined
  /** The address that receives the money. */
  payTo?: Account | undefined
  /** Default: the preset's public endpoint, used only when the chain must be asked. */
  rpcUrl?: Url | undefined
  /** Who settles payments on chain. */
  facilitator?: FacilitatorOption | URL | undefined
  /** The fixed-price scheme. Default: on, unless `upto` is. */
  exact?: boolean | ExactOptions | undefined
  /** Makes `amount` a ceiling: the run comes first, and is charged what it gives to `charge`. */
  upto?: boolean | UptoOptions | undefined
  /**
   * Offers payment channels too: a buyer deposits once, and its calls then need no
   * transaction.
   */
  channels?: boolean | ChannelOptions | undefined
  /**
   * The rail where the buyer transfers first, and then presents the hash. Default: on if no
   * `facilitator` or `relayer` is named, or if nothing else can be offered.
   */
  onchainProof?: boolean | ProofOptions | undefined
  /** Your own code for other chains. */
  drivers?: readonly Driver[] | undefined
  /** The account that sends settlements and pays their gas. */
  relayer?: Keys | undefined
  /** What a relayer may spend, and how long it waits. */
  relaying?: RelayingOptions | undefined
  /** The ERC-6492 factories from which the relayer may deploy a buyer's wallet. */
  walletFactories?: readonly Account[] | undefined
  /** Default: what suits the chain. */
  minConfirmations?: MinConfirmations | undefined
  /** How long a settled payment is watched for a reorganisation. Default: 1200. */
  watchSeconds?: number | undefined
  /** At most 500 characters. */
  description?: string | undefined
  mimeType?: string | undefined
  /** Copied into every challenge. */
  extensions?: Record<string, unknown> | undefined
  /** Offer the `payment-identifier` extension. */
  paymentIdentifier?: boolean | IdentifierOptions | undefined
  /** Offer the `bazaar` extension, so that facilitators list the resource. */
  discovery?: boolean | Discovery | undefined
  /** Observers are not awaited, and their failures never change a verdict. */
  onPaid?: ((argument: PaidEvent) => unknown) | undefined
  onFailed?: ((argument: FailedEvent) => unknown) | undefined
  onPending?: ((argument: PendingEvent) => unknown) | undefined
  /** Hears each change of a sale at least once. It is awaited, and called again if it throws. */
  onEvent?: ((argument: SaleEvent) => unknown) | undefined
  isUsed?: ((argument: string) => unknown) | undefined
  markUsed?: ((argument: string) => unknown) | undefined
  releaseUsed?: ((argument: string) => unknown) | undefined
}

/** The options of `paid`. */
export interface ToolOptions {
  /**
   * What payments are bound to. Default: the tool's name where the SDK tells it, or else one
   * that is derived from the code.
   */
  name?: string | undefined
  /** Replaces the gate's amount. A function gets the validated arguments. `"0"` is free. */
  price?: PriceOption
  /**
   * One payment buys a period of this tool. `false` sells by the call, whatever the gate
   * does.
   */
  pass?: boolean | PassOptions | undefined
  /** Named in the challenge. Default: `mcp://tool/<name>`. */
  resourceUrl?: string | URL | undefined
  /** Replaces the gate's entry for the Bazaar catalogue. */
  discovery?: boolean | Discovery | undefined
  /** `false` puts the challenge in the structured content too, for clients of any age. */
  hasOutputSchema?: boolean | undefined
}

/** The options of one paid route. */
export interface RouteOptions {
  /** Replaces the gate's amount. `"0"` is free. */
  price?: Native.PriceOf<Native.PricedRequest>
  /**
   * One payment buys a period of this route. `false` sells by the call, whatever the gate
   * does.
   */
  pass?: boolean | PassOptions | undefined
  /**
   * The scheme and host that buyers use, such as `https://example.com`. Default: the
   * request's.
   */
  origin?: Url | undefined
  /** The largest request body. Default: 10 MiB. */
  maxBodyBytes?: number | undefined
  /** `false` gives browsers JSON too. */
  landingPage?: boolean | undefined
  /** Replaces the gate's entry for the Bazaar catalogue. */
  discovery?: boolean | Discovery | undefined
}

/** The options of one agent. */
export interface AgentOptions {
  /** Replaces the gate's amount. `"0"` is free. */
  price?: Native.CallPrice<{ parts: Native.A2APart[] }>
  /** Named in the challenge. Payments are bound to it, so give each agent its own. */
  resourceUrl?: string | URL | undefined
  /** The paid work. Without it, a task is `completed` once and the work is the caller's. */
  fulfill?: Native.AgentFulfill | undefined
  /** The version of x402 to challenge in. Default: 1 for a buyer of A2A 0.3, and otherwise 2. */
  x402Version?: 1 | 2 | undefined
}

/** One token, or several. */
export type Tokens = string | TokenOption | readonly TokenOption[]

/** A chain that a facilitator settles. */
export interface SettledChain {
  /** A preset's name, a CAIP-2 id, an EVM chain id, or any chain with its endpoint. */
  chain?: ChainOption | undefined
  rpcUrl?: Url | undefined
  /** Default: all that the chain's preset has. */
  token?: Tokens | undefined
}

/** The addresses whose payments it may settle, or on testnets `*` for any. */
export type Recipients = string | readonly Account[]

/** A facilitator of your own. */
export interface FacilitatorOptions {
  /** Several chains, in place of `chain`, `rpcUrl` and `token`. */
  chains?: readonly SettledChain[] | undefined
  /** The least that is worth the gas, in whole tokens. */
  minAmount?: string | undefined
  /** The addresses whose payments it may settle, or on testnets `*` for any. */
  payTo?: Recipients | undefined
  /** What HTTP callers must send as a bearer token. */
  apiKey?: string | undefined
  /** How long a settlement's lease outlives a process that died. Default: 20. */
  leaseSeconds?: number | undefined
  /** A preset's name, a CAIP-2 id, an EVM chain id, or any chain with its endpoint. */
  chain?: ChainOption | undefined
  rpcUrl?: Url | undefined
  /** Default: all that the chain's preset has. */
  token?: Tokens | undefined
  /** The account that sends settlements and pays their gas. */
  relayer?: Keys | undefined
  /** What a relayer may spend, and how long it waits. */
  relaying?: RelayingOptions | undefined
  /** The ERC-6492 factories from which the relayer may deploy a buyer's wallet. */
  walletFactories?: readonly Account[] | undefined
  /** Default: what suits the chain. */
  minConfirmations?: MinConfirmations | undefined
  /** How long a settled payment is watched for a reorganisation. Default: 1200. */
  watchSeconds?: number | undefined
}

/**
 * Whole tokens, as in `"0.10"`; or, for tokens of several kinds, `{"USD": "5", "ETH":
 * "0.01"}`.
 */
export type PolicyAmount = Money | Record<string, Money>

/** A number of payments. */
export type Count = number

/** Text, which the code that knows its purpose checks. */
export type Text = string

/** A number is Unix milliseconds. */
export type Expiry = number | Date

/** Asked before anything is signed. Only `true` approves. */
export type BeforePay = ((argument: Quote) => boolean | PromiseLike<boolean>)

/** Whom the payer may pay, until when, and how much. */
export interface PaymentPolicy {
  /** The most that one transaction's gas may cost, in the chain's own coin. Default: 0.002. */
  maxGasFee?: Money | undefined
  /** In order of preference. Default: Base and Base Sepolia. */
  chains?: readonly ChainOption[] | undefined
  /** Default: USDC. Among several chains, a token of your own names its `chain`. */
  tokens?: readonly (TokenOption | (CustomToken & Native.OnChain))[] | undefined
  /** The longest that a signature stays valid. Default: 600. */
  maxValiditySeconds?: number | undefined
  /** From the payer's creation. */
  ttlSeconds?: number | undefined
  /** The length of the rolling window. */
  windowSeconds?: number | undefined
  /** For each payment. Default: $0.10. */
  maxAmount?: PolicyAmount | undefined
  /** For the ledger's whole life, across chains and tokens. Default: $1. */
  maxTotal?: PolicyAmount | undefined
  /** As `maxTotal`, under PipRail's name. */
  maxTotalPerDenom?: PolicyAmount | undefined
  /** A number of payments. */
  maxPayments?: Count | undefined
  /**
   * Whole tokens, as in `"0.10"`; or, for tokens of several kinds, `{"USD": "5", "ETH":
   * "0.01"}`.
   */
  windowTotal?: PolicyAmount | undefined
  /** A number of payments. */
  maxPaymentsPerWindow?: Count | undefined
  /** `api.example.com`, or `*.example.com`, which includes `example.com`. Default: any. */
  hosts?: readonly Text[] | undefined
  /** The addresses that may be paid. Default: any. */
  recipients?: readonly Account[] | undefined
  /** A number is Unix milliseconds. */
  expiresAt?: Expiry | undefined
  /** Asked before anything is signed. Only `true` approves. */
  onBeforePay?: BeforePay | undefined
}

/** What the payer may lock in payment channels. */
export interface PayerChannels {
  /**
   * The most that one channel holds unspent. Default: what the seller asks for, up to ten
   * times `policy.maxAmount` and a quarter of what is left of the budget.
   */
  deposit?: PolicyAmount | undefined
  /** The longest that a seller may make a withdrawal wait. Default: a day. */
  maxWithdrawDelaySeconds?: number | undefined
}

/** Everything that a payer can be told. */
export interface PayerOptions {
  /** It needs no key, and only quotes and reports. */
  readOnly?: boolean | undefined
  /** A private key or a signer; or a list with one for EVM and one for Solana. */
  key?: Keys | undefined
  /** Another name for `key`. */
  signer?: Key | undefined
  /** Whom the payer may pay, until when, and how much. */
  policy?: PaymentPolicy | undefined
  /** For every chain that names none. Default: the preset's public endpoint. */
  rpcUrl?: Url | undefined
  /** Pay by transferring first, which spends gas. */
  onchainProof?: boolean | ProofOptions | undefined
  /** Prefer a payment channel, which locks a deposit so that calls need no transaction. */
  channels?: boolean | PayerChannels | undefined
  /** How deep a payment's block must lie: a count of blocks, `safe` or `finalized`. */
  minConfirmations?: MinConfirmations | undefined
  /** Give Permit2 an allowance when an offer needs one, which spends gas. */
  approvePermit2?: boolean | undefined
  /** Asked before anything is signed. Only `true` approves. */
  onBeforePay?: BeforePay | undefined
  /** Payers with one store and one ledger name share a budget. Default: the key's address. */
  ledger?: Text | undefined
  /** The longest wait for the answer to a payment. Default: 600. */
  timeoutSeconds?: number | undefined
  /** How long a dead process's payment is left alone. Default: 10. */
  leaseSeconds?: number | undefined
  /** How often one call sends its payment again. Default: 4. */
  maxRetries?: number | undefined
  /** Hears of each payment that got its result. It is not awaited. */
  onPaid?: ((argument: PaymentEntry) => unknown) | undefined
}

/** A URL, which the code that knows its purpose checks. */
export type RawUrl = Url

/** Your side of one UCP payment handler. */
export interface OwnHandler {
  /** As merchants list it, such as `com.example.pay`. */
  name: string
  /** Must move no money. After a throw or a crash, it is called again with the same request. */
  createCredential(argument: Native.CredentialRequest): Native.CredentialAnswer | PromiseLike<Native.CredentialAnswer>
  /** Withdraws a credential that bought nothing. */
  revoke?: ((argument: { reference: string }) => unknown) | undefined
}

/** A Stripe account. */
export interface StripeOptions {
  secretKey: Text
  publishableKey: Text
  apiUrl?: Text | undefined
  scriptUrl?: Text | undefined
  /** Pays merchants that take Stripe's shared payment tokens. Not tried against live Stripe. */
  experimentalSharedTokens?: boolean | undefined
}

/** `true`, or the origins on private addresses that may be called. */
export type PrivateAddresses = boolean | readonly string[]

/** Headers, or a function that gives them. */
export type MerchantCredentials = Native.MerchantCredentials

/** For each merchant's origin, its credentials. */
export type MerchantHeaders = Record<string, MerchantCredentials>

/** Everything that card checkout can be told. */
export interface CheckoutOptions {
  /** Where buyers and merchants reach this server: HTTPS, or HTTP for localhost. */
  publicUrl: RawUrl
  /** The first that a merchant accepts is used. */
  paymentHandlers?: readonly OwnHandler[] | undefined
  /** How long a dead replica's transactions wait for another. Default: 15. */
  leaseSeconds?: number | undefined
  /** Vaults cards at Stripe. Without it, buyers pay at the merchant. */
  stripe?: StripeOptions | undefined
  /** Default: `farebox_`. */
  toolPrefix?: Text | undefined
  /** `true`, or the origins on private addresses that may be called. */
  allowPrivateAddresses?: PrivateAddresses | undefined
  /** The folder from which merchants download our UCP profiles. Default: `<publicUrl>/ucp`. */
  profileUrl?: RawUrl | undefined
  /** Default: 30. */
  merchantTimeoutSeconds?: number | undefined
  /** For each merchant's origin, its credentials. */
  merchantHeaders?: MerchantHeaders | undefined
  /** A P-256 key in PEM. Default: one that is made once and kept in the store. */
  signingKey?: Text | undefined
}

/**
 * A date or an RFC 3339 time, Unix milliseconds, `today`, `yesterday`, or an age such as
 * `7d`. A day begins at midnight UTC.
 */
export type Moment = string | number | Date

/** Which sales to list. They come newest first. */
export interface SalesQuery {
  /** Default: 50. */
  limit?: number | undefined
  /** From the page before, with the same filters. */
  cursor?: string | undefined
  state?: SaleState | undefined
  tool?: string | undefined
  payer?: string | undefined
  payTo?: string | undefined
  transaction?: string | undefined
  /** The earliest `createdAt`. */
  since?: Moment | undefined
  /** Sales from this moment on are left out. */
  until?: Moment | undefined
}

/** What the sales of one total have in common, beside their token. */
export type Grouping = 'day' | 'tool' | 'payer'

/** Which sales to add up, and how to group them. */
export interface TotalsQuery {
  /** Default: one total for each token. */
  by?: Grouping | undefined
  state?: SaleState | undefined
  tool?: string | undefined
  payer?: string | undefined
  payTo?: string | undefined
  transaction?: string | undefined
  /** The earliest `createdAt`. */
  since?: Moment | undefined
  /** Sales from this moment on are left out. */
  until?: Moment | undefined
}

/** One refund. */
export interface RefundArguments {
  /** In whole tokens, such as `0.05`. Default: all that has not been refunded. */
  amount?: Money | undefined
  /** For the books. The buyer does not see it. At most 500 characters. */
  reason?: string | undefined
  /** A second call with the same key makes no second refund. */
  idempotencyKey?: string | undefined
  /** Refuse if the buyer has had its result. */
  ifOwed?: boolean | undefined
  /** Sends nothing, and records the refund that you made in this transaction. */
  transaction?: string | undefined
}

/** An agent's options come mixed with its gate's. */
export const AGENT_OPTIONS = ['price', 'resourceUrl', 'fulfill', 'x402Version']
