import type { BeforePay } from '../options.js'

/** What one call may add. */
export interface PayOptions {
  /** Calls with one key make one payment between them, and get its result. */
  idempotencyKey?: string | undefined
  /** Asked after the payer's own. */
  onBeforePay?: BeforePay | undefined
  /** Ends the call. A payment that was signed is kept for the next one. */
  signal?: AbortSignal | null | undefined
}

export interface SellerOption {
  /** The seller's URL, or your name for it, for `policy.hosts` and the history. */
  seller?: string | URL | undefined
}
