import type { HostOptions } from '../driver/host.js'
import type * as Core from '../options.generated.js'

export type { OwnHandler as PaymentHandler, StripeOptions } from '../options.generated.js'

/** docs/checkout.md describes them. */
export interface CheckoutOptions extends Core.CheckoutOptions, HostOptions {}

/** An approved purchase whose amount is reserved. */
export interface CredentialRequest {
  transactionId: string
  /** The same for every try under one approval. */
  idempotencyKey: string
  merchantOrigin: string
  buyer: string
  card: { id: string; stripe: VaultedCard | null }
  /** The merchant's entry for this handler. */
  handler: { id: string; version: string | null; config: unknown }
  amountMinor: number
  currency: string
  expiresAt: string
}

export interface VaultedCard {
  customer: string
  paymentMethod: string
  brand: string
  last4: string
  expMonth: number
  expYear: number
}

/** `null` sends the buyer to the merchant's own page. */
export type CredentialAnswer =
  | { credential: Record<string, unknown>; reference?: string | undefined }
  | { declined: true }
  | null
