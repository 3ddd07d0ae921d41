import { type Books, booksIn } from './books.js'
import { MAX_ARGUMENTS_LENGTH, toText } from './driver/json.js'
import { encodeArgument, FOREGROUND, membersOf } from './driver/options.js'
import { type CallContext, type Handle, readOptions, Service } from './driver/service.js'
import type { Runtime } from './engine.js'
import { badOption } from './errors.js'
import type { Flow, PaymentGateOptions, RefundArguments } from './options.js'
import type { PriceTag, SelfTest } from './self-test.js'
import type {
  ChannelPayout,
  PaymentRequirements,
  ReconcileReport,
  Resource,
  Sale,
  X402Challenge,
  X402Receipt,
} from './wire.generated.js'

export interface Challenge {
  challenge: X402Challenge
  /** The challenge as the value of the `payment-required` header. */
  requiredHeader: string
}

export type VerifyPaymentResult =
  | { kind: 'paid'; receipt: X402Receipt; receiptHeader: string }
  | ({ kind: 'challenge'; statusCode: 402 } & Challenge)
  | ({ kind: 'invalid'; statusCode: 402; error: string; detail: string } & Challenge)

export interface VerifyContext extends CallContext {
  /** The resource that a new challenge names. */
  url?: string | URL | undefined
}

export interface GateDescription extends Resource {
  /** The offers, without a ticket. One whose price is a function has no `amount`. */
  accepts: (PaymentRequirements | PriceTag)[]
  extensions?: Record<string, unknown>
}

declare const FLOW: unique symbol

export interface PaymentGate<F extends Flow = Flow> extends Books {
  /** Exists only in the type, where it tells whether `fulfill` gets a receipt. */
  readonly [FLOW]?: F
  /** A fresh challenge for the resource at `url`. */
  challenge(url?: string | URL): Promise<Challenge>
  /**
   * Checks and settles the payment in a `payment-signature` header. A payment is `paid` once.
   * Bad input is a verdict; only a `SettlementError` is thrown.
   */
  verify(
    header: string | readonly string[] | null | undefined,
    context?: VerifyContext,
  ): Promise<VerifyPaymentResult>
  /** As `verify`, for a payment that is already an object. */
  verifyObject(payment: unknown, context?: VerifyContext): Promise<VerifyPaymentResult>
  /** Tries the RPC, the token, the facilitator and the store. It moves no money and never throws. */
  selfTest(): Promise<SelfTest>
  /** What the resource at `url` costs, in a form that can be cached and published. */
  describe(url?: string | URL): Promise<GateDescription>
  /** The HTML that browsers get on a 402: for a challenge, or for the resource at a URL. */
  landingPage(subject?: X402Challenge | string | URL): string
  /** Repays a sale from the wallet in `refunds`: by default, all that has not been repaid. */
  refund(id: string, options?: RefundArguments): Promise<Sale>
  /** Does now what the gate does in the background: one pass over the sales that are unfinished. */
  reconcile(): Promise<ReconcileReport>
  /** Claims every channel's vouchers now, and pays them out. Gives one payout for each token. */
  claimChannels(): Promise<ChannelPayout[]>
}

/** Give a `gate`, or the options with which to make one. */
export type GateOrOptions<F extends Flow = Flow> =
  { gate: PaymentGate<F> } | (PaymentGateOptions<F> & { gate?: undefined })

/** Registered, so that an adapter from one copy of the package can serve another copy's gate. */
const SERVICE = Symbol.for('farebox.service')

export const isGate = (value: unknown): boolean => SERVICE in Object(value)

/** How adapters run any operation of a gate. */
export function serviceOf(gate: PaymentGate): Service<'gate'> {
  const service = (gate as { [SERVICE]?: Service<'gate'> } | null)?.[SERVICE]
  if (!service) throw badOption('gate', 'must come from createPaymentGate')
  return service
}

export function createGate<F extends Flow>(
  runtime: Runtime,
  options: PaymentGateOptions<F>,
): PaymentGate<F> {
  const adapted = adaptOnEvent(adaptUpto(liftUsedSet(readOptions(options))))
  const service = new Service(
    runtime,
    'gate',
    FOREGROUND in options ? { ...adapted, [FOREGROUND]: true } : adapted,
  )
  const verify = (payment: unknown, context?: VerifyContext) => {
    // The core refuses a long payment unread, so the rest of it need not be handed over.
    const text = toText(payment)?.slice(0, MAX_ARGUMENTS_LENGTH).toWellFormed()
    const input = { payment: text, url: urlText(context?.url) }
    return service.run('verify', input, context)
  }
  const gate: PaymentGate<F> = {
    challenge: (url) => service.run('challenge', { url: urlText(url) }),
    verify,
    verifyObject: verify,
    selfTest: () => service.run('selfTest', null) as Promise<unknown> as Promise<SelfTest>,
    describe: (url) =>
      service.run('describe', {
        url: urlText(url),
      }) as Promise<unknown> as Promise<GateDescription>,
    landingPage(subject) {
      return typeof subject === 'object' && subject !== null && !(subject instanceof URL)
        ? service.runNow('challengePage', toText(subject) ?? 'null')
        : service.runNow('landingPage', { url: urlText(subject) })
    },
    ...booksIn(service as Handle<'books'>),
    refund: (id, options) =>
      service.run('refund', { id: encodeArgument(id), options: encodeArgument(options) }),
    reconcile: () => service.run('reconcile', null),
    claimChannels: () => service.run('claimChannels', null),
  }
  return Object.assign(gate, { [SERVICE]: service })
}

/** The gate that an adapter was given, or one made from the options that it does not know. */
export function gateFrom<F extends Flow>(
  runtime: Runtime,
  given: unknown,
  inline: Record<string, unknown>,
  { price }: { price?: unknown } = {},
): PaymentGate<F> {
  const lacksAmount = price != null && !('amount' in inline || 'accept' in inline)
  if (given == null) return createGate<F>(runtime, lacksAmount ? { ...inline, price } : inline)
  // Even without a value, `amount` shows that another price was meant.
  const unused = Object.keys(inline).find((name) => inline[name] !== undefined || name === 'amount')
  if (unused === 'amount') throw badOption(unused, 'has no effect beside `gate`. Use `price`')
  if (unused) {
    throw badOption(unused, 'has no effect beside `gate`. Gate options go to createPaymentGate')
  }
  return given as PaymentGate<F>
}

/** A URL may come from a request, and the core reads only well-formed text. */
export function urlText(url: string | URL | null | undefined): string | undefined {
  return url == null ? undefined : String(url).toWellFormed()
}

/** `store: { isUsed, markUsed }` is another spelling of those options, over the default store. */
function liftUsedSet(options: Record<string, unknown>): Record<string, unknown> {
  const { store, ...rest } = options
  if (typeof store !== 'object' || store === null || 'swap' in store) return options
  if (!('isUsed' in store || 'markUsed' in store)) return options
  const { isUsed, markUsed, releaseUsed } = readOptions(store)
  return { ...rest, isUsed, markUsed, releaseUsed }
}

/** It often returns what a database client did, which may have no JSON form. */
function adaptOnEvent(options: Record<string, unknown>): Record<string, unknown> {
  const { onEvent } = options
  if (typeof onEvent !== 'function') return options
  return { ...options, onEvent: async (event: unknown) => void (await onEvent(event)) }
}

/** PipRail's `settleAmount` does arithmetic on `maxAmount`, so that is a BigInt. */
function adaptUpto(options: Record<string, unknown>): Record<string, unknown> {
  const { upto } = options
  if (typeof upto !== 'object' || upto === null) return options
  const { settleAmount, ...rest } = membersOf(upto)
  if (typeof settleAmount !== 'function') return options
  const adapted = (usage: { maxAmount: string }) =>
    settleAmount({ ...usage, maxAmount: BigInt(usage.maxAmount) })
  return { ...options, upto: { ...rest, settleAmount: adapted } }
}
