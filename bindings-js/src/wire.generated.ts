// Generated from the Rust types by `cargo xtask types`. Do not edit.
// biome-ignore-all format: generated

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
  /** Paying would send a transaction from the payer's account. */
  spendsGas: boolean
  refusal?: PolicyRefusal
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

/** Given to `onFailed`. With the code `paid_unfulfilled`, `receipt` says what to refund. */
export type FailedEvent = {
  code: string
  detail: string
  /** The same payment may yet succeed. */
  transient: boolean
  idempotencyKey?: string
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
  decimals: number
  symbol?: string
  amountFormatted: string
  idempotencyKey: string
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
  transaction?: string
  /** Why it was released: `expired`, `canceled`, `reverted`, `replaced` or `unsent`. */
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
}

/** Why a payment was neither served nor refused, for a buyer's program to act on. */
export type Status = {
  code: string
  message: string
  /** Sending the same payment again may succeed. */
  retryable: boolean
  retryAfterSeconds?: number
}

/** A facilitator's answer to `/verify`. */
export type VerifyResponse = {
  isValid: boolean
  invalidReason?: string
  invalidMessage?: string
  payer?: string
}
