import type { EngineError } from './boundary.generated.js'
import type { PaymentEntry, PolicyRule } from './wire.generated.js'

/** The base of every error that Farebox throws or reports. */
export class FareboxError extends Error {
  override name = 'FareboxError'
  /** A stable identifier, to match on in place of the message. */
  readonly code: string

  constructor(code: string, message: string, options?: { cause?: unknown }) {
    super(message, options)
    this.code = code
  }
}

/** Bad options. The message names the option and the fix. */
export class ConfigError extends FareboxError {
  override name = 'ConfigError'
}

/** The gate has no verdict: a facilitator, the chain or the store failed, or has yet to answer. */
export class SettlementError extends FareboxError {
  override name = 'SettlementError'
  /** Whether the same payment may be presented again. */
  declare readonly retryable: boolean
  declare readonly retryAfterSeconds?: number
  /** With the code `payment_refunded`, once the refund has landed. */
  declare readonly refundTransaction?: string
}

/** The payer's policy refused. Nothing was paid. */
export class PaymentDeclinedError extends FareboxError {
  override name = 'PaymentDeclinedError'
  declare readonly rule: PolicyRule
  /** What that rule still allows, if it is a limit: whole tokens, or a number of payments. */
  declare readonly remaining: string | null
}

/** The payer could not pay, or has sent a payment and has no result. */
export class PaymentError extends FareboxError {
  override name = 'PaymentError'
  /** Repeating the call is safe, and may succeed. */
  declare readonly retryable: boolean
  /** The payment, if one was signed. */
  declare readonly payment?: PaymentEntry
  /** The seller's own words, shortened. */
  declare readonly reason?: string
}

const CLASSES: Record<string, typeof FareboxError> = {
  ConfigError,
  PaymentDeclinedError,
  PaymentError,
  SettlementError,
}

export function fromEngine({ name, code, message, fields }: EngineError): FareboxError {
  return Object.assign(new (CLASSES[name] ?? FareboxError)(code, message), fields)
}

/** For the options that never reach the core. */
export function badOption(name: string, problem: string, cause?: unknown): ConfigError {
  const options = cause === undefined ? undefined : { cause }
  return new ConfigError('INVALID_CONFIG', `\`${name}\` ${problem}.`, options)
}
