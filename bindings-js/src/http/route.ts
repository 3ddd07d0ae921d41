// What the Node and the fetch adapters share: a route's options, and its exchange with the core.

import type {
  BodyRead,
  BodyWanted,
  Held,
  Hold,
  RequestHead,
  RouteLimits,
  RunContext,
  Started,
  Stream,
  StreamStop,
} from '../boundary.generated.js'
import { deferred } from '../driver/deferred.js'
import { HeldText } from '../driver/held-text.js'
import { nextTurn, type RunMeter } from '../driver/meter.js'
import { type CallContext, readOptions } from '../driver/service.js'
import { type PaymentGate, serviceOf } from '../gate.js'
import { rememberPayment } from '../paid.js'
import { type Report, StreamCopy } from './stream-copy.js'

/** A request as a price function sees it. It comes from the buyer. */
export interface PricedRequest {
  method: string
  url: string
  body: string
  /** By their names in lower case, without the payment's own. */
  headers: Record<string, string | undefined>
}

export type HeaderPairs = [string, string][]

/** With the body still as bytes. */
export type HeldBody = Omit<Held, 'body'> & { body?: Uint8Array[] | undefined }

export interface Reply {
  status: number
  headers: HeaderPairs
  /** `null` stands for the handler's own. */
  body: Uint8Array<ArrayBuffer> | null
  /** If the handler is still writing its own. It must be given all of that, and told the end. */
  copy?: StreamCopy | undefined
}

/** One request, as a framework's adapter presents it. */
export interface Exchange {
  /** The object under which `getPayment` finds the payment. */
  request: object
  head: RequestHead
  /** May stop once it has more than `maxBytes`. `null` if the buyer broke off. */
  readBody(maxBytes: number): Promise<Uint8Array[] | null>
  /** Runs the handler until its head is ready to leave, and lets nothing out. */
  start(limits: RouteLimits, meter: RunMeter): Promise<Started>
  /** Only after `start` has given a head. */
  hold(hold: Hold): Promise<HeldBody>
  /** Whether a reply could no longer reach the buyer. */
  hasLeft(): boolean
}

/** The requests for which a gate is running its handler. */
const behindGate = new WeakSet<object>()

export function createRoute(gate: PaymentGate, routeOptions: object) {
  const route = serviceOf(gate).prepare('route', readOptions(routeOptions))
  const limits = route.runNow('limits', null)

  function meterStream(stream: Stream, meter: RunMeter, context?: CallContext): StreamCopy {
    const [stopped, cut] = [deferred<StreamStop>(), deferred<void>()]
    const charged = route
      .run('meterStream', stream, context, {
        ended: () => stopped.promise,
        charged: (waitMs) => meter.charged(waitMs),
        cut() {
          meter.interrupt()
          cut.resolve()
        },
      })
      // Nobody is counting any more, so the rest would be free.
      .catch(() => cut.resolve())
      .finally(() => meter.close())
    const report: Report = async (end, whole) => {
      if (end !== 'complete') {
        meter.interrupt()
        // The handler hears of it too, and may answer with its last charge.
        await nextTurn()
      }
      stopped.resolve({ end, body: whole && toBase64(join(whole)) })
      await charged
    }
    return new StreamCopy(limits.maxHeldBytes, report, cut.promise)
  }

  return async (exchange: Exchange, context?: CallContext): Promise<Reply> => {
    const input = { ...exchange.head, isBehindGate: behindGate.has(exchange.request) }
    const meter = route.newMeter()
    const callbacks = meter.attach({
      body: (wanted: BodyWanted) => describeBody(exchange, wanted),
      buyerLeft: () => exchange.hasLeft(),
      run(run: RunContext) {
        rememberPayment(exchange.request, run)
        behindGate.add(exchange.request)
        return exchange.start(limits, meter).finally(() => behindGate.delete(exchange.request))
      },
      async hold(hold: Hold) {
        const held = await exchange.hold(hold)
        return { ...held, body: held.body && toBase64(join(held.body)) }
      },
    })
    const { status, headers, body, stream } = await route.run('http', input, context, callbacks)
    if (body === null && stream?.metered) {
      return { status, headers, body, copy: meterStream(stream, meter, context) }
    }
    meter.close()
    if (body !== null) return { status, headers, body: fromBase64(body) }
    if (!stream) return { status, headers, body }
    const copy = new StreamCopy(limits.maxHeldBytes, (end, whole) =>
      route.run('endStream', { stream, end, body: whole && toBase64(join(whole)) }, context),
    )
    return { status, headers, body, copy }
  }
}

async function describeBody(exchange: Exchange, wanted: BodyWanted): Promise<BodyRead | null> {
  const chunks = await exchange.readBody(wanted.maxBytes)
  if (!chunks) return null
  const body = join(chunks)
  const digest = toBase64(new Uint8Array(await crypto.subtle.digest(wanted.hash, body)))
  const decoder = wanted.asText ? new TextDecoder('utf-8', { ignoreBOM: true }) : undefined
  // It crosses as a short string, and the driver puts the text back for the price function.
  const text = decoder && (new HeldText(decoder.decode(body)) as unknown as string)
  return { length: body.length, digest, text }
}

export function join(chunks: Uint8Array[]): Uint8Array<ArrayBuffer> {
  const whole = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0))
  let at = 0
  for (const chunk of chunks) {
    whole.set(chunk, at)
    at += chunk.length
  }
  return whole
}

/** A function takes only so many arguments. */
const SLICE = 8192

function toBase64(bytes: Uint8Array): string {
  let binary = ''
  for (let at = 0; at < bytes.length; at += SLICE) {
    binary += String.fromCharCode(...bytes.subarray(at, at + SLICE))
  }
  return btoa(binary)
}

const fromBase64 = (text: string) => Uint8Array.from(atob(text), (byte) => byte.charCodeAt(0))
