// Sends a request, and sends it again whenever the core says so. Replies stay on this side.

import type { Paid, Resend, SellerReply, SentRequest } from '../boundary.generated.js'
import { toText } from '../driver/json.js'
import type { Handle } from '../driver/service.js'
import { PaymentError } from '../errors.js'
import { urlText } from '../gate.js'
import type { BeforePay } from '../options.js'
import type { PayOptions, SellerOption } from './options.js'

/** The command's service has every operation of a payer's. */
export type PayerService = Pick<Handle<'payer' | 'cli'>, 'run' | 'runNow'>

export interface Exchange<T> {
  request: SentRequest
  /** After a redirect, whether the request that was redirected was paid for. */
  paidBefore?: boolean
  /** What tells a seller without a URL from others. */
  alias?: string | null
  connection?: string | null
  send(resend?: Resend): Promise<{ value: T; reply: SellerReply }>
  /** Frees a reply that the caller will not get. */
  discard?(value: T): void
}

type Outcome<T> = { value: T } | { error: unknown }

export async function sendAndPay<T>(
  service: PayerService,
  exchange: Exchange<T>,
  { idempotencyKey, onBeforePay, signal, seller }: PayOptions & SellerOption,
): Promise<{ value: T; paid: Paid }> {
  let latest: Outcome<T> = { error: undefined }
  const discard = () => 'value' in latest && exchange.discard?.(latest.value)
  async function send(resend?: Resend): Promise<SellerReply> {
    discard()
    try {
      const { value, reply } = await exchange.send(resend)
      latest = { value }
      return reply
    } catch (error) {
      latest = { error }
      return observeError(error)
    }
  }

  signal?.throwIfAborted()
  const reply = await send()
  const listening = new AbortController()
  const aborted = new Promise((resolve) => {
    if (signal?.aborted) resolve(null)
    signal?.addEventListener('abort', () => resolve(null), { signal: listening.signal })
  })
  const call = {
    request: exchange.request,
    reply,
    seller: urlText(seller),
    alias: exchange.alias ?? null,
    connection: exchange.connection ?? null,
    paidBefore: exchange.paidBefore ?? false,
    idempotencyKey: urlText(idempotencyKey),
    approves: onBeforePay != null,
    cancelable: signal != null,
  }
  let paid: Paid
  try {
    const callbacks = { send, canceled: () => aborted, approve: onBeforePay as BeforePay }
    paid = await service.run('pay', call, null, callbacks)
  } catch (error) {
    discard()
    signal?.throwIfAborted()
    if (error instanceof PaymentError && 'error' in latest) error.cause = latest.error
    throw error
  } finally {
    listening.abort()
  }
  const outcome = latest as Outcome<T>
  if ('error' in outcome) throw outcome.error
  return { value: outcome.value, paid }
}

/** Runs `calls` on a service that answers a challenge by asking for refunds, and never pays. */
export async function askForRefunds(
  service: PayerService,
  calls: (asking: PayerService) => unknown,
): Promise<void> {
  let hasAsked = false
  async function run(operation: string, ...rest: unknown[]) {
    const isPay = operation === 'pay'
    const own = [isPay ? 'askForRefunds' : operation, ...rest]
    const outcome = await Reflect.apply(service.run, service, own)
    hasAsked ||= isPay && outcome.isSent
    return outcome
  }
  try {
    await calls({ run, runNow: service.runNow.bind(service) } as PayerService)
  } catch (error) {
    // A client may throw at the seller's answer, which is no result. The chain tells what came of it.
    if (!hasAsked) throw error
  }
}

export function observeError(error: unknown): SellerReply {
  const { code, data } = Object(error)
  return { error: toText({ code, data }) }
}

/** Runs `work` with a signal that fires when the caller's does, or if `work` is too slow. */
export async function within<T>(
  timeoutMs: number | undefined,
  signal: AbortSignal | null | undefined,
  work: (signal: AbortSignal | undefined) => Promise<T>,
): Promise<T> {
  if (timeoutMs === undefined) return work(signal ?? undefined)
  const deadline = new AbortController()
  const reason = () => new DOMException(`No answer came within ${timeoutMs} ms.`, 'TimeoutError')
  const timer = setTimeout(() => deadline.abort(reason()), timeoutMs)
  try {
    return await work(signal ? AbortSignal.any([signal, deadline.signal]) : deadline.signal)
  } finally {
    clearTimeout(timer)
  }
}
