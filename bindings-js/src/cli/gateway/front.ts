// The server that buyers reach.

import { once } from 'node:events'
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import { type AddressInfo, isIPv6, type Socket } from 'node:net'
import { warnOnce } from '../../driver/host.js'
import { FareboxError } from '../../errors.js'
import { type Backend, denial, deny, pairsOf, type Visit } from './backend.js'
import { now } from './clock.js'
import { report } from './log.js'
import type { Outcome } from './metrics.js'
import type { Pages } from './pages.js'
import type { Shop } from './shop.js'

/** Room for the largest payment. */
const MAX_HEAD_BYTES = 96 << 10
/** Longer than load balancers keep a connection, so that they are the ones to close it. */
const KEEP_ALIVE_MS = 620_000

const UNNAMED_PROXY =
  'Requests have X-Forwarded-For. If a proxy of yours adds it, set --proxies 1: until then all ' +
  'its clients share one rate limit.'

export class Front {
  readonly #server = createServer({
    maxHeaderSize: MAX_HEAD_BYTES,
    keepAliveTimeout: KEEP_ALIVE_MS,
  })
  readonly #responses = new Set<ServerResponse>()
  readonly #pipelined = new WeakMap<Socket, Set<ServerResponse>>()

  constructor(
    readonly shop: Shop,
    readonly backend: Backend,
    readonly pages: Pages,
    keep: (work: Promise<unknown>) => void,
  ) {
    this.#server.on('request', (request, response) => keep(this.#attend(request, response)))
    this.#server.on('connection', (socket) => socket.once('close', () => this.#closeQueued(socket)))
    shop.metrics.watch('requests_in_flight', () => this.#responses.size)
  }

  /** Gives the origin that it listens at. */
  async listen(): Promise<string> {
    const { host, port } = this.shop.plan
    await once(this.#server.listen(port, host), 'listening').catch((error: Error) => {
      throw new FareboxError('CANNOT_LISTEN', `${error.message}. Choose another --port or --host.`)
    })
    // Such as a lack of file descriptors, which passes.
    this.#server.on('error', (error) => report(error.message))
    return `http://${isIPv6(host) ? `[${host}]` : host}:${(this.#server.address() as AddressInfo).port}`
  }

  /** Takes no new connection, and closes each of the others after its response. */
  stopListening(): void {
    this.#server.close()
    for (const response of this.#responses) response.shouldKeepAlive = false
  }

  /** Node tells a pipelined response nothing, if the connection ends before its turn. */
  #closeQueued(socket: Socket): void {
    for (const response of this.#pipelined.get(socket) ?? []) {
      if (!response.socket && !response.closed) response.emit('close')
    }
  }

  async #attend(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const [began, left] = [performance.now(), new AbortController()]
    this.#responses.add(response)
    const queue = response.socket ? undefined : (this.#pipelined.get(request.socket) ?? new Set())
    if (queue) this.#pipelined.set(request.socket, queue.add(response))
    if (!this.#server.listening) response.shouldKeepAlive = false
    const closed = new Promise<void>((resolve) => {
      response.once('close', () => {
        if (!response.writableFinished || !request.complete) left.abort()
        resolve()
      })
    })
    let visit: Visit | undefined
    try {
      visit = this.#admit(request, response, left)
      await this.#dispatch(visit)
    } catch (error) {
      report(`A request failed: ${(error as Error).stack}`)
      if (response.headersSent) response.destroy()
      else deny(response, denial(500, 'gateway_failed', 'The gateway failed.'))
    }
    await closed
    this.#responses.delete(response)
    queue?.delete(response)
    if (visit && (visit.admission.page ?? 'mcp') === 'mcp') {
      const outcome = visit.outcome ?? outcomeOf(visit)
      this.shop.metrics.countRequest(visit.rule, outcome, performance.now() - began)
    }
  }

  #admit(request: IncomingMessage, response: ServerResponse, left: AbortController): Visit {
    const { method = '', url: target = '', socket } = request
    const [headers, address] = [pairsOf(request.rawHeaders), socket.remoteAddress ?? '']
    const admission = this.shop.core.runNow('admit', {
      method,
      target,
      headers,
      address,
      now: now(),
    })
    for (const [name, value] of admission.headers) response.setHeader(name, value)
    const seen = request.headers
    if (seen['x-forwarded-for'] && this.shop.settings.options.proxies === undefined) {
      warnOnce(UNNAMED_PROXY)
    }
    // The gate and price functions read these, and must find only what can be believed.
    const [scheme, host] = admission.origin.split('://')
    Object.assign(request, { protocol: scheme })
    seen.host = host
    seen['x-forwarded-host'] = host
    seen['x-forwarded-proto'] = scheme
    seen['x-forwarded-for'] = admission.address
    return { request, response, admission, headers, left, rule: '' }
  }

  #dispatch(visit: Visit): unknown {
    const { denial, page, passage } = visit.admission
    if (denial) return deny(visit.response, denial)
    if (passage || page === 'mcp') return this.backend.serve(visit)
    return page ? this.pages[page](visit) : visit.response.writeHead(204).end()
  }
}

function outcomeOf({ response, rule }: Visit): Outcome {
  const status = response.statusCode
  if (status === 402) return 'challenged'
  if (status >= 400) return rule ? 'failed' : status === 429 ? 'limited' : 'refused'
  return response.hasHeader('payment-response') ? 'paid' : 'free'
}
