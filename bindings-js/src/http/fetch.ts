// A gate in front of a function from `Request` to `Response`.

import type { Hold, RouteLimits, Started } from '../boundary.generated.js'
import { textOnly } from '../driver/json.js'
import { type HandlerState, nextTurn, type RunMeter } from '../driver/meter.js'
import type { CallContext } from '../driver/service.js'
import { badOption } from '../errors.js'
import type { PaymentGate } from '../gate.js'
import type { RouteOptions } from '../options.js'
import type { MaybePromise } from '../stores/store.js'
import { type HonoRequest, honoPattern } from './hono-route.js'
import { isNextRequest, nextHead, thrownResponse } from './next-route.js'
import { createRoute, type HeldBody, join, type Reply } from './route.js'
import { CUT, type StreamCopy } from './stream-copy.js'

const ignore = () => {}

/** Hono's `c`, which collects headers and lays them over whatever response it is given. */
interface HonoContext {
  finalized: boolean
  req?: HonoRequest
  res: Response | undefined
}

const isHono = (argument: unknown): argument is HonoContext =>
  typeof (argument as HonoContext | null)?.finalized === 'boolean'

/**
 * Charges for a handler in a Worker, Hono or Next. Further arguments are passed on to it.
 * Throws `ConfigError` for bad options.
 */
export function withPayment<Incoming extends Request = Request, Rest extends unknown[] = []>(
  gate: PaymentGate,
  handler: (request: Incoming, ...rest: Rest) => MaybePromise<Response>,
  options: RouteOptions = {},
): (request: Incoming, ...rest: Rest) => Promise<Response> {
  const serve = createRoute(gate, options)
  if (typeof handler !== 'function') throw badOption('handler', 'must be a function')

  return async (request, ...rest) => {
    // Reading this also tells Next that the route cannot be rendered ahead of time.
    const { origin, pathname, search } = new URL(request.url)
    const headers = [...request.headers]
    const next = isNextRequest(request) ? await nextHead(request, rest[0]) : undefined
    const hono = rest.find(isHono)
    const responseHeaders = [...(hono?.res?.headers ?? [])]
    let held: HeldResponse | undefined
    const hasLeft = () => request.signal.aborted
    const start = async ({ maxHeldBytes }: RouteLimits, meter: RunMeter): Promise<Started> => {
      if (hasLeft()) return { disconnected: true }
      const call = async () => handler(request, ...rest)
      const response = await (next ? call().catch(thrownResponse) : call())
      if (typeof response?.status !== 'number') return { disconnected: false }
      if (hono) hono.res = response
      const own = hono?.res ?? response
      held = new HeldResponse(own, maxHeldBytes, meter)
      return { head: { status: own.status, headers: [...own.headers] }, disconnected: hasLeft() }
    }
    const hold = async (wanted: Hold) => ({
      ...(await (held as HeldResponse).hold(wanted)),
      disconnected: hasLeft(),
    })
    const target = pathname + search
    const route = hono && textOnly(honoPattern(hono.req))
    const head = { method: request.method, origin, target, route, headers, responseHeaders }
    const reply = await serve(
      {
        request,
        head: { ...head, ...next },
        readBody: (maxBytes) => readCopy(request, maxBytes),
        start,
        hold,
        hasLeft,
      },
      rest.find((argument) => (argument as CallContext | null)?.waitUntil) as CallContext,
    )
    if (reply.copy) {
      // A handler may close its stream early for a buyer who has left, and that is not the whole.
      const leave = () => held?.leave(reply.copy)
      if (hasLeft()) leave()
      else request.signal.addEventListener('abort', leave)
    }
    const response = toResponse(reply, held)
    if (hono) {
      // Otherwise a redirect that was not paid for would leave its `Location` on the 402.
      hono.res = undefined
      hono.res = response
    }
    return response
  }
}

function toResponse(reply: Reply, held: HeldResponse | undefined): Response {
  if (held && !reply.body) return held.release(reply)
  held?.discard()
  const { status, headers, body } = reply
  return new Response(body?.length ? body : null, { status, headers })
}

/** Reads a clone, so that the handler gets the framework's own request. */
async function readCopy(request: Request, maxBytes: number): Promise<Uint8Array[] | null> {
  const reader = request.clone().body?.getReader()
  const chunks: Uint8Array[] = []
  for (let size = 0; reader && size <= maxBytes; ) {
    const read = await reader.read().catch(ignore)
    if (!read) return null
    if (read.done) break
    chunks.push(read.value)
    size += read.value.length
  }
  return chunks
}

/** A response of which the start has been read, and nothing sent. */
class HeldResponse {
  readonly #response: Response
  readonly #reader: ReadableStreamDefaultReader<Uint8Array> | undefined
  readonly #maxBytes: number
  readonly #meter: RunMeter
  readonly #chunks: Uint8Array[] = []
  /** The read that was under way when the holding ended. */
  #next: Promise<ReadableStreamReadResult<Uint8Array>> | undefined
  #isComplete = false
  #isReleased = false
  #isCut = false

  constructor(response: Response, maxBytes: number, meter: RunMeter) {
    this.#meter = meter
    meter.onWait = () => this.#letReturn()
    this.#maxBytes = maxBytes
    this.#response = response
    this.#reader = response.body?.getReader()
  }

  async hold({ waitMs }: Hold): Promise<Omit<HeldBody, 'disconnected'>> {
    if (!this.#reader) return { until: 'end', body: [] }
    let timer: ReturnType<typeof setTimeout> | undefined
    const late = new Promise<undefined>((resolve) => {
      if (waitMs !== null) timer = setTimeout(() => resolve(undefined), waitMs)
    })
    try {
      for (let size = 0; size <= this.#maxBytes; ) {
        this.#next = this.#reader.read()
        const read = await Promise.race([this.#next, late])
        if (!read) return { until: 'gaveUp' }
        this.#next = undefined
        this.#isComplete = read.done
        if (read.done) return { until: 'end', body: this.#chunks }
        this.#chunks.push(read.value)
        size += read.value.byteLength
      }
      return { until: 'limit' }
    } finally {
      if (timer !== undefined) clearTimeout(timer)
    }
  }

  release({ headers, copy }: Reply): Response {
    // Made from the handler's, to keep what a platform adds to it, such as a WebSocket.
    const response = new Response(this.#body(copy), this.#response)
    for (const name of [...response.headers.keys()]) response.headers.delete(name)
    for (const [name, value] of headers) response.headers.append(name, value)
    return response
  }

  /** Stops the handler's body, which may charge as it winds up. */
  discard(reason?: unknown): void {
    this.#meter.watch(this.#reader?.cancel(reason).catch(ignore))
  }

  /** A metered handler is stopped too, so that it counts nothing more. */
  leave(copy: StreamCopy | undefined): void {
    copy?.end('left')
    if (copy?.whenCut) this.discard()
  }

  /** Code that writes a body in pieces may go on after closing it, and nothing tells until when. */
  #letReturn(): HandlerState {
    if (!this.#reader) return 'visible'
    if (!this.#isComplete && !this.#isReleased) return 'blocked'
    this.#meter.watch(nextTurn())
    return this.#isComplete && this.#chunks.length <= 1 ? 'visible' : 'hidden'
  }

  #body(copy: StreamCopy | undefined): BodyInit | null {
    const reader = this.#reader
    if (!reader) return null
    if (this.#isComplete) return new Blob(this.#chunks as BlobPart[])
    this.#isReleased = true
    copy?.whenCut?.then(() => {
      this.#isCut = true
      this.discard(new Error(CUT))
    })
    const fail = async (error: unknown): Promise<never> => {
      await copy?.end('failed')
      throw error
    }
    const pass = (controller: ReadableStreamDefaultController<Uint8Array>, chunk: Uint8Array) => {
      copy?.add(chunk)
      controller.enqueue(chunk)
    }
    const source: UnderlyingDefaultSource<Uint8Array> = {
      // As one chunk, so that a buyer who has read at all has had all that was held.
      start: (controller) => {
        if (this.#chunks.length > 0) pass(controller, join(this.#chunks.splice(0)))
      },
      pull: async (controller) => {
        const read = await (this.#next ?? reader.read()).catch(fail)
        this.#next = undefined
        if (!read.done) return pass(controller, read.value)
        if (this.#isCut) return fail(new Error(CUT))
        await copy?.end('complete')
        controller.close()
      },
      cancel: async (reason) => {
        await Promise.all([copy?.end('left'), this.#meter.watch(reader.cancel(reason))])
      },
    }
    // Reading ahead would have a metered handler charge for a chunk that nobody has asked for.
    return new ReadableStream(source, { highWaterMark: 0 })
  }
}
