// Generated from the Rust types by `cargo xtask types`. Do not edit.
// biome-ignore-all format: generated

/** The payment channel on which a voucher was charged. */
export type ReceiptChannel = {
  id: string
  /** All that the channel has been charged, this payment included. */
  total: string
}

/** The seller's full record of a settled payment. */
export type X402Receipt = {
  scheme: string
  success: boolean
  network: string
  transaction: string
  asset: string
  /** In the token's smallest unit. */
  amount: string
  payer: string
  payTo: string
  /** RFC 3339, in UTC. */
  verifiedAt: string
  /** Present for a payment by voucher, which has no transaction of its own. */
  channel?: ReceiptChannel
}

/** The pass on which a call runs. */
export type PassUse = {
  /** The sale that bought it. */
  sale: string
  expiresAt: string
  /** After this call, on a pass that limits them. */
  callsLeft?: number
}

/** A payer's permission to move tokens once. Times are Unix seconds. */
export type Authorization = {
  from: string
  to: string
  value: string
  validAfter: string
  validBefore: string
  nonce: string
}

export type AuthorizationVerdict = {
  isValid: boolean
  payer?: string
  invalidReason?: string
}

/** The rule that refused a payment. They are checked in this order. */
export type PolicyRule =
  | 'SESSION_EXPIRED'
  | 'CHAIN'
  | 'HOST'
  | 'UNKNOWN_TOKEN'
  | 'TOKEN'
  | 'RECIPIENT'
  | 'UNSUPPORTED'
  | 'CHANNELS'
  | 'GAS_NOT_ALLOWED'
  | 'MAX_AMOUNT'
  | 'MAX_TOTAL'
  | 'MAX_TOTAL_DENOM'
  | 'MAX_PAYMENTS'
  | 'WINDOW_TOTAL'
  | 'WINDOW_COUNT'
  | 'NOT_APPROVED'
  | 'MAX_GAS_FEE'

/** One limit, in whole tokens of its denomination, or in payments if it has none. */
export type BudgetLimit = {
  rule: PolicyRule
  denomination?: string
  max: string
  spent: string
  reserved: string
  locked: string
  remaining: string
  windowSeconds?: number
}

/** The amounts at the top are in whole tokens of the first of `policy.tokens`. */
export type Budget = {
  /** The payer's account on the first of `policy.chains`. */
  address?: string
  denomination: string
  spent: string
  /** Signed for, and not yet known to be spent or void. */
  reserved: string
  /** Deposited in channels, and neither spent nor returned. */
  locked: string
  /** The least that the total and the window leave. */
  remaining: string
  limits: BudgetLimit[]
  /** RFC 3339, in UTC. */
  expiresAt?: string
  expired: boolean
}

/** The thing being sold. */
export type Resource = {
  url: string
  description?: string
  mimeType?: string
}

/** One way to pay. */
export type PaymentRequirements = {
  scheme: string
  network: string
  /** In the token's smallest unit. */
  amount: string
  asset: string
  payTo: string
  maxTimeoutSeconds: number
  /** What is particular to the rail, such as the domain to sign in. */
  extra: Record<string, unknown>
}

/** What a seller answers to an unpaid request: the specification's `PaymentRequired`. */
export type X402Challenge = {
  x402Version: number
  resource: Resource
  accepts: PaymentRequirements[]
  error?: string
  extensions?: Record<string, unknown>
}

/** What `claimChannels` did for one token. Amounts are in its smallest unit. */
export type ChannelPayout = {
  /** A CAIP-2 id. */
  network: string
  /** The token's address. */
  asset: string
  /** How many channels were paid out. */
  channels: number
  /** What reached `payTo`. */
  amount: string
  /** In whole tokens. */
  amountFormatted: string
  /** The claims, and then the payout. */
  transactions: string[]
}

/**
 * `closed` is final. For `withdrawing` and `waiting`, call again at `callAgainAt`. For
 * `needs_gas` and `failed`, first do what the message says.
 */
export type ClosingState = 'closed' | 'withdrawing' | 'waiting' | 'needs_gas' | 'failed'

/** One channel, as `closeChannels` leaves it. Amounts are in whole tokens. */
export type ChannelReport = {
  /** Its id in the contract, as in the history. */
  id: string
  state: ClosingState
  /** How it stands, and what to do next. */
  message: string
  /** RFC 3339, in UTC. */
  callAgainAt?: string
  seller?: string
  network: string
  asset: string
  symbol?: string
  payTo: string
  /** What the seller has had, or may still claim. */
  spent: string
  /** What the chain has shown to be back in the wallet. */
  returned: string
  /** What still counts against the budget, beside `spent`. */
  locked: string
}

/** Why the policy will not pay. */
export type PolicyRefusal = {
  rule: PolicyRule
  message: string
  /** What that rule still allows: whole tokens, or a number of payments. */
  remaining?: string
}

/**
 * One way to pay. The symbol and decimals are ours, and absent for a token that we do not
 * know.
 */
export type QuotedOffer = {
  scheme: string
  network: string
  asset: string
  payTo: string
  /** In the token's smallest unit. For `upto`, the ceiling. */
  amount: string
  /** In whole tokens. */
  amountFormatted?: string
  symbol?: string
  decimals?: number
  /** What the limits count it in, such as `USD`. */
  denomination?: string
  /** For a channel, a ceiling on the deposit that paying may sign, in whole tokens. */
  maxDeposit?: string
  /** Paying would send a transaction from the payer's account. */
  spendsGas: boolean
  refusal?: PolicyRefusal
}

/** The period that a payment buys. */
export type PassTerms = {
  /** The same for all of a seller's tools that may share the pass. */
  id: string
  seconds: number
  /** The most calls in that time. */
  calls?: number
}

/** What the policy makes of a challenge. */
export type Quote = {
  /** The policy allows an offer. `onBeforePay` has not been asked, nor the balance read. */
  payable: boolean
  /** The offer that would be paid, or else the one that came closest. */
  offer?: QuotedOffer
  refusal?: PolicyRefusal
  /** Every offer that could be read, in the seller's order. */
  offers: QuotedOffer[]
  /** Where the request went, without its query. */
  seller?: string
  /** The tool's name, or the request's method. For a bare challenge, the URL that it names. */
  resource?: string
  /** The seller's own words, shortened. */
  description?: string
  /** The seller says that the payment buys a period too. */
  pass?: PassTerms
}

/** A buyer's payment. */
export type PaymentPayload = {
  x402Version: number
  resource?: Resource
  accepted: PaymentRequirements
  payload: Record<string, unknown>
  extensions?: Record<string, unknown>
}

/** The body of a facilitator's `/verify` and `/settle`. */
export type FacilitatorRequest = {
  x402Version: number
  paymentPayload: PaymentPayload
  paymentRequirements: PaymentRequirements
}

/**
 * Given to `onFailed`. With the code `payment_owed` or `paid_unfulfilled`, `receipt` says
 * what is owed.
 */
export type FailedEvent = {
  code: string
  detail: string
  /** The same payment may yet succeed. */
  transient: boolean
  idempotencyKey?: string
  /** As in the books. */
  tool?: string
  receipt?: X402Receipt
  /** With the code `transfer_event_mismatch`, the transaction that brought too little. */
  transaction?: string
}

/** Given to `onPaid`, at most once for each payment. */
export type PaidEvent = {
  scheme: string
  success: boolean
  network: string
  transaction: string
  asset: string
  /** In the token's smallest unit. */
  amount: string
  payer: string
  payTo: string
  /** RFC 3339, in UTC. */
  verifiedAt: string
  /** Present for a payment by voucher, which has no transaction of its own. */
  channel?: ReceiptChannel
  decimals: number
  symbol?: string
  amountFormatted: string
  idempotencyKey: string
  /** As in the books. */
  tool?: string
}

export type PaymentStatus = 'pending' | 'paid' | 'released'

/** One signed payment. It holds neither the signature nor the ticket. */
export type PaymentEntry = {
  /** Rises with each payment in the ledger. */
  number: number
  /** When it was signed: RFC 3339, in UTC. */
  at: string
  status: PaymentStatus
  /** The seller gave the result. */
  delivered: boolean
  seller?: string
  /** The tool's name, or the request's method. */
  resource: string
  scheme: string
  network: string
  asset: string
  payTo: string
  /**
   * In the token's smallest unit: what was taken if it is paid, and else what was signed
   * for.
   */
  amount: string
  amountFormatted: string
  symbol?: string
  /** For a voucher, that of the deposit which came with it. */
  transaction?: string
  /** For a voucher, its channel's id. */
  channel?: string
  /**
   * Why it was released: `expired`, `canceled`, `reverted`, `replaced`, `unsent` or
   * `unused`.
   */
  reason?: string
  validUntil: string
  idempotencyKey?: string
}

/** Given to `onPending` whenever a settlement ends with its outcome unknown. */
export type PendingEvent = {
  network: string
  asset: string
  amount: string
  payer: string
  payTo: string
  transaction?: string
  /** The code of what the chain shows to be in the way, such as `insufficient_funds`. */
  cause?: string
  idempotencyKey: string
  /** As in the books. */
  tool?: string
}

/** What one pass of the reconciler did. */
export type ReconcileReport = {
  /** Sales that were looked at. */
  checked: number
  /** Pending payments whose fate the chain has now shown. */
  resolved: number
  /** Sales that became `owed`. */
  owed: number
  /** Refunds that landed. */
  refunded: number
  /** Deliveries that `onEvent` or the webhook took. */
  events: number
}

/** One transfer back to the payer. */
export type RefundPart = {
  /** RFC 3339, in UTC. */
  createdAt: string
  /** In the token's smallest unit. */
  amount: string
  /** Null while it is on its way. */
  transaction: string | null
  /** The seller's own words. */
  reason: string | null
}

/** All that has been sent back for one sale, or is on its way. */
export type Refund = {
  /** The sum of the parts, in the token's smallest unit. */
  amount: string
  /** In whole tokens. */
  amountFormatted: string
  /** The last part's transaction, once that has landed. */
  transaction: string | null
  /** The last part's reason. */
  reason: string | null
  /** One for each call of `refund`, oldest first. */
  parts: RefundPart[]
}

/** Where a sale stands. */
export type SaleState =
  | 'pending'
  | 'delivered'
  | 'owed'
  | 'refunding'
  | 'refunded'
  | 'reversed'
  | 'failed'

/** The payment channel on which a sale was paid. Amounts are in the token's smallest unit. */
export type SaleChannel = {
  /** As the contract knows it. */
  id: string
  /** All that the channel had been charged, up to this sale and with it. */
  total: string
  /** How much of this sale is earned, and has yet to reach `payTo`. */
  unclaimed: string
  /** How much of it the payer withdrew before it was claimed. */
  lost: string
}

/** One payment in the books. */
export type Sale = {
  /** The payment's `idempotencyKey`. */
  id: string
  /** RFC 3339, in UTC. */
  createdAt: string
  /** When it took its present state. */
  updatedAt: string
  /** Where it stands. */
  state: SaleState
  /** The tool's name, or a route's method and path. */
  tool: string | null
  /** The account that paid. */
  payer: string
  /** The account that was paid. */
  payTo: string
  /** A CAIP-2 id. */
  network: string
  /** The token's address. */
  asset: string
  /** The token's symbol, if that is known. */
  symbol: string | null
  /** The token's decimals. */
  decimals: number
  /** In the token's smallest unit. Once it is paid, this is what arrived. */
  amount: string
  /** In whole tokens. */
  amountFormatted: string
  /** The payment's transaction, once one is known. */
  transaction: string | null
  /** Present once a refund has begun. */
  refund?: Refund
  /** Present for a sale that was paid by voucher. */
  channel?: SaleChannel
}

/** Given to `onEvent`, and posted to `webhook`, for each change of a sale's state. */
export type SaleEvent = {
  /** The same each time that this event is delivered. */
  id: string
  /** `sale.` and the new state, such as `sale.owed`. */
  type: string
  /** When the state changed. RFC 3339, in UTC. */
  timestamp: string
  /** As it stood then. */
  sale: Sale
}

/** Some sales, newest first. */
export type SalesPage = {
  /** At most `limit` of them. */
  sales: Sale[]
  /** Gives the next page. Null on the last. */
  cursor: string | null
}

/** A facilitator's answer to `/settle`, and the receipt that a buyer sees. */
export type SettleOutcome = {
  success: boolean
  transaction?: string
  network?: string
  payer?: string
  amount?: string
  errorReason?: string
  errorMessage?: string
  /** For a payment channel, what was charged and how the channel stands. */
  extra?: Record<string, unknown>
}

/** Why a payment was neither served nor refused, for a buyer's program to act on. */
export type Status = {
  code: string
  message: string
  /** Sending the same payment again may succeed. */
  retryable: boolean
  retryAfterSeconds?: number
  /** With the code `payment_refunded`, once the refund has landed. */
  refundTransaction?: string
}

/** The sums of one group's sales in one token. Amounts are in its smallest unit. */
export type Total = {
  /** Such as `2026-01-31`. */
  day?: string
  /** Empty for the sales that name no tool. */
  tool?: string
  payer?: string
  network: string
  asset: string
  symbol: string | null
  decimals: number
  /** The sales that were paid: `delivered`, `owed`, `refunding` or `refunded`. */
  count: number
  /** What they were charged. All but `unclaimed` and `lost` has reached `payTo`. */
  amount: string
  amountFormatted: string
  /** What has been sent back. */
  refunded: string
  refundedFormatted: string
  /** What buyers are still to get, as a result or as a refund. */
  owed: string
  owedFormatted: string
  /** What vouchers have earned, and has yet to reach `payTo`. */
  unclaimed: string
  unclaimedFormatted: string
  /** What payers withdrew from their channels before it was claimed. */
  lost: string
  lostFormatted: string
  /** What was earned: `amount`, less `refunded`, `owed` and `lost`. */
  net: string
  netFormatted: string
}

/** A facilitator's answer to `/verify`. */
export type VerifyResponse = {
  isValid: boolean
  invalidReason?: string
  invalidMessage?: string
  payer?: string
  /** For a payment channel, its state on chain. */
  extra?: Record<string, unknown>
}
