// An HTTP API behind the gateway. A free request is piped, and any other is the gate's handler.

import type { IncomingMessage, ServerResponse } from 'node:http'
import type { GatewayPassage } from '../../../boundary.generated.js'
import { createMiddleware, type PaymentMiddleware } from '../../../http/node.js'
import { getPayment } from '../../../paid.js'
import { runtime } from '../../../runtime.js'
import { readUpTo, reasonOf } from '../../buyer/web.js'
import { type Backend, denial, deny, type Visit } from '../backend.js'
import { report } from '../log.js'
import { type Remote, TimedOut } from '../remote.js'
import { isCharged, type Run, watchRun } from '../run.js'
import type { Shop } from '../shop.js'
import { type Answer, ask } from './ask.js'
import { notePassed } from './garbage.js'
import { MethodField } from './method-field.js'

const CHARGE = 'farebox-charge'
/** As much as the gate keeps of a response. */
const MAX_KEPT_BYTES = 750 << 10
/** The gate settles once it has a stream's head. One that fails before its first event is free. */
const FIRST_EVENT_MS = 2000

const UNANSWERED = denial(502, 'upstream_failed', 'The server behind this gateway did not answer.')
const TOO_SLOW = denial(504, 'upstream_timeout', 'The server behind this gateway took too long.')
const OTHER_METHOD = denial(
  400,
  'bad_request',
  'The body may not have a _method. Send that method itself.',
)

const isFeed = (body: IncomingMessage) =>
  /^text\/event-stream/i.test(body.headers['content-type'] ?? '')

/** Part of one is of no use. Any other body without a length may be a stream. */
const isDocument = ({ headers }: IncomingMessage) =>
  /^(image\/|[^;]*[/+](json|xml|html|csv|pdf|zip)\s*(;|$))/i.test(headers['content-type'] ?? '')

export class Api implements Backend {
  /** By rule. A free one has none. */
  readonly #middleware: (PaymentMiddleware | undefined)[]

  constructor(
    readonly shop: Shop,
    readonly remote: Remote,
  ) {
    const { plan, gate, settings } = shop
    const shared = { gate, origin: plan.origin ?? undefined, ...settings.forRoutes() }
    this.#middleware = plan.rules.map((rule) =>
      rule.isFree
        ? undefined
        : shop.withOptionsOf(rule, (own) =>
            createMiddleware(runtime, { ...shared, ...own }, rule.path ?? undefined),
          ),
    )
  }

  async start(): Promise<void> {
    if (!(await this.isUp())) report(`Nothing listens on ${this.remote.url.host} yet.`)
  }

  async serve(visit: Visit): Promise<void> {
    const { request, response, admission, left } = visit
    const { rule, target } = admission.passage as GatewayPassage
    visit.rule = this.shop.plan.rules[rule]?.name ?? ''
    const middleware = this.#middleware[rule]
    if (middleware) {
      request.url = target
      return middleware(request, response, () => this.#run(visit, getPayment(request)))
    }
    try {
      const answer = await ask(this.shop, this.remote, visit, left.signal)
      await pass(answer, response, { headMs: 0 })
    } catch (error) {
      this.#fail(visit, error)
    }
  }

  catalogue() {
    return {
      entries: this.shop.plan.rules.map((_, rule) => ({
        rule,
        accepts: this.shop.priceTags(rule),
      })),
    }
  }

  isUp(): Promise<boolean> {
    return this.remote.isListening()
  }

  beginDrain(): void {}

  async close(): Promise<void> {
    this.remote.close()
  }

  async #run(visit: Visit, run: Run): Promise<void> {
    const { response, left } = visit
    const watch = watchRun(this.shop, run, left.signal)
    const charge = (usage: unknown) =>
      typeof usage === 'string' && isCharged(run) && run.charge(usage)
    try {
      const answer = await ask(this.shop, this.remote, visit, watch.signal, run)
      const { body } = answer
      // A stream that has named no charge would be free for a buyer who hangs up before its end.
      const isFixed = run.maxAmount && !Object(this.shop.settings.options.upto).settleAmount
      charge(body.headers[CHARGE] ?? (isFixed ? '100%' : undefined))
      const beforeEnd = () => charge(body.trailers[CHARGE])
      if (left.signal.aborted && !answer.denial) await keepWhole(answer, response, beforeEnd)
      else
        await pass(answer, response, {
          headMs: FIRST_EVENT_MS,
          heldBytes: isCharged(run) && isDocument(body) ? MAX_KEPT_BYTES : 0,
          onFlow: watch.release,
          beforeEnd,
        })
    } catch (error) {
      this.#fail(visit, watch.signal.aborted ? new TimedOut() : error)
    } finally {
      watch.release()
    }
  }

  #fail({ request, response, left }: Visit, error: unknown): void {
    const isSlow = error instanceof TimedOut
    if (!left.signal.aborted && !(error instanceof MethodField)) {
      this.shop.metrics.add('upstream_failures_total')
      report(`The upstream ${isSlow ? 'took too long' : `failed: ${reasonOf(error)}`}.`)
    }
    request.unpipe().resume()
    if (response.headersSent) response.destroy(new Error('The upstream broke off its response.'))
    else
      deny(response, error instanceof MethodField ? OTHER_METHOD : isSlow ? TOO_SLOW : UNANSWERED)
  }
}

interface Passing {
  /** How long the head of a stream of events waits for the first. Any other waits for its body. */
  headMs: number
  /** How much of the body must have come, unless it ends sooner, before any of it is passed on. */
  heldBytes?: number
  /** The gate has stopped waiting for the body's end. */
  onFlow?(): void
  beforeEnd?(): void
}

async function pass(answer: Answer, response: ServerResponse, passing: Passing): Promise<void> {
  const { status, headers, body, denial } = answer
  if (denial) {
    body.destroy()
    return deny(response, denial)
  }
  const begin = () => {
    if (response.headersSent) return
    response.writeHead(status, headers.flat())
    if (!body.headers['content-length']) passing.onFlow?.()
  }
  const flush = () => {
    begin()
    response.flushHeaders()
  }
  const timer = isFeed(body) ? setTimeout(flush, passing.headMs) : undefined
  // The buyer has left, or the gate has answered in the upstream's place.
  const stop = () => body.destroy()
  response.once('close', stop)
  const held: Buffer[] = []
  let size = 0
  try {
    for await (const chunk of body) {
      notePassed(chunk)
      held.push(chunk)
      size += chunk.length
      if (size <= (passing.heldBytes ?? 0)) continue
      begin()
      const ready = held.splice(0)
      if (response.write(ready.length > 1 ? Buffer.concat(ready) : chunk)) continue
      passing.onFlow?.()
      await drained(response, body)
    }
  } catch (error) {
    if (response.closed && response.headersSent) return
    throw error
  } finally {
    clearTimeout(timer)
    response.off('close', stop)
  }
  begin()
  passing.beforeEnd?.()
  response.end(held.length ? Buffer.concat(held) : undefined)
}

/** Also ends if the upstream's side has failed, as when a reader stalls past the time limit. */
function drained(response: ServerResponse, body: IncomingMessage): Promise<void> {
  return new Promise((resolve) => {
    if (body.destroyed) return resolve()
    const go = () => {
      response.off('drain', go)
      body.off('close', go)
      resolve()
    }
    response.on('drain', go)
    body.on('close', go)
  })
}

/** For a buyer who has left, the gate keeps only a response that comes in one piece. */
async function keepWhole(
  { status, headers, body }: Answer,
  response: ServerResponse,
  beforeEnd: () => void,
) {
  if (isFeed(body)) body.destroy()
  const { bytes, isCut } = await readUpTo(body, MAX_KEPT_BYTES)
  if (isCut) return deny(response, UNANSWERED)
  beforeEnd()
  response.writeHead(status, headers.flat()).end(bytes)
}
