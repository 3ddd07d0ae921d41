// Keeps what a run says that it used, and tells the core once the handler has had its say.

import { FareboxError } from '../errors.js'
import { type Host, warnOnce } from './host.js'
import type { Callback } from './options.js'

/**
 * Whole tokens (`'0.002'`, `'$2'`), a share of the ceiling (`'50%'`), or an integer of the token's
 * smallest unit. A string of digits alone is refused, since it could mean either.
 */
export type Usage = string | bigint | number

/** How a run charges for what it used. See docs/metering.md. */
export interface Meter {
  /** The ceiling, in the token's smallest unit. Present only with `upto` or `channels`. */
  maxAmount: string
  /** In Unix milliseconds, by when a run that is paid for afterwards should end. */
  deadline?: number
  /** Says what the run has used in all. The last call counts; with none, the ceiling is charged. */
  charge(usage: Usage): void
}

/** Whether a handler's end can be seen. One that is `blocked` waits for the gate itself. */
export type HandlerState = 'visible' | 'hidden' | 'blocked'

/** How long a hidden handler that has said nothing is given. A short wait allows it no time. */
const GRACE_MS = 500

const UNMETERED =
  '`charge` has no effect on this gate, so the whole price is charged. To charge for use, set ' +
  '`upto` or `channels`.'

const TOO_LATE = {
  code: 'charge_too_late',
  message:
    "A handler called `charge` after its payment's charge was fixed, so that call had no effect. " +
    'Call it before the handler returns.',
}

const ignore = () => {}

/** Told by tag, since calling `then` on another kind of thenable may start its work again. */
export const isPromise = (value: unknown): value is Promise<unknown> =>
  (value as Promise<unknown> | null)?.[Symbol.toStringTag] === 'Promise'

/** Resolves once all that is ready to run has run. */
export const nextTurn = (): Promise<void> =>
  new Promise((resolve) => (globalThis.setImmediate ?? setTimeout)(resolve))

export class RunMeter {
  /** The gate meters some payment, though perhaps not this one. */
  isOn = false
  /** Called as the core begins to wait. An adapter may then tell the handler of its response's end. */
  onWait: () => HandlerState = () => 'visible'
  readonly #host: Host
  #said: unknown = null
  /** What the core was last given, as JSON, for as long as a change is worth reporting. */
  #given: string | undefined
  #running = 0
  #onChange = ignore
  /** What had been said when the stream broke off. */
  #atBreak: { said: unknown } | undefined
  #isFrozen = false
  #hasSent = false
  #hasThrown = false
  #isClosed = false

  constructor(host: Host) {
    this.#host = host
  }

  /** Gives an operation's `run` its `charge`, and lets the core ask what that was told. */
  attach<Callbacks extends Record<string, Callback>>(callbacks: Callbacks): Callbacks {
    const run = (context: object) => {
      this.isOn = 'maxAmount' in context
      const charge = (usage: Usage) => (this.isOn ? this.#charge(usage) : warnOnce(UNMETERED))
      return this.watch((callbacks.run as Callback)({ ...context, charge } as never))
    }
    return { ...callbacks, run, charged: (waitMs: number) => this.charged(waitMs) }
  }

  /** The handler has not returned until `work` settles. Use the result in its place. */
  watch<T>(work: T): T {
    if (!this.isOn || !isPromise(work)) return work
    this.#running++
    const noteThrow = (error: unknown) => {
      this.#hasThrown = true
      throw error
    }
    return work.catch(noteThrow).finally(() => {
      this.#running--
      this.#onChange()
    }) as T
  }

  /**
   * What `charge` last said. With nothing said, `null`, or `true` if the handler still runs
   * or has thrown, since it may then have meant to charge.
   */
  charged(waitMs: number): unknown {
    const state = waitMs > 0 ? this.onWait() : 'visible'
    if (state === 'blocked') return this.#give(null)
    const hasGrace = state === 'hidden' && waitMs > GRACE_MS
    const give = () => this.#give(this.#running > 0 || this.#hasThrown || null)
    if (waitMs === 0 || (this.#running === 0 && !hasGrace)) return give()
    const returned = this.#until(() => this.#running === 0 || this.#isFrozen, waitMs)
    const hasSpoken = () => !hasGrace || this.#said !== null || this.#running > 0
    return returned.then(() => this.#until(hasSpoken, GRACE_MS)).then(give)
  }

  /** The stream has broken off. A handler may still say what it had sent. */
  interrupt(): void {
    this.#atBreak ??= { said: this.#said }
  }

  /**
   * After a break a chunk goes nowhere, and a total that has grown since is counting such chunks.
   * A first charge that follows chunks which did leave is for those.
   */
  noteChunk(): void {
    this.#hasSent ||= !this.#atBreak
    if (!this.#atBreak || this.#isFrozen || this.#atBreak.said === this.#said) return
    this.#isFrozen = true
    this.#said = this.#atBreak.said ?? (this.#hasSent ? this.#said : { units: '0' })
    this.#onChange()
  }

  /** The core will read no more. */
  close(): void {
    this.#isClosed = true
    this.#reportLateCharge()
  }

  #charge(usage: Usage): void {
    if (this.#isFrozen) return
    // JSON would make a BigInt look like whole tokens, and NaN or undefined like no call at all.
    if (typeof usage === 'bigint') this.#said = { units: String(usage) }
    else if (typeof usage === 'number') this.#said = { float: String(usage) }
    else this.#said = typeof usage === 'string' && usage
    this.#onChange()
    if (this.#isClosed) this.#reportLateCharge()
  }

  #give(ifSilent: true | null): unknown {
    this.#given = JSON.stringify(this.#said)
    return this.#said ?? ifSilent
  }

  #until(isMet: () => boolean, ms: number): Promise<void> {
    return new Promise((resolve) => {
      if (isMet()) return resolve()
      const timer = setTimeout(resolve, ms)
      this.#onChange = () => {
        if (!isMet()) return
        clearTimeout(timer)
        resolve()
      }
    })
  }

  #reportLateCharge(): void {
    if (this.#given === undefined || this.#given === JSON.stringify(this.#said)) return
    // After a break, a running total may well go on for a moment.
    if (this.#atBreak && this.#given !== 'null') return
    this.#given = undefined
    const error = new FareboxError(TOO_LATE.code, TOO_LATE.message)
    const report = async () => this.#host.onError(error, { ...TOO_LATE })
    report().catch(ignore)
  }
}
