// Connections to an upstream at a URL.

import http, { type IncomingMessage } from 'node:http'
import https from 'node:https'
import { connect } from 'node:net'
import { Readable } from 'node:stream'
import { urlToHttpOptions } from 'node:url'

/** Less than any common server keeps a connection, so that none is closed as a request enters it. */
const IDLE_MS = 1500
const PROBE_MS = 2000
/** Another seller's challenge may be this long, and must be read to be refused. */
const MAX_HEAD_BYTES = 64 << 10

export interface Sending {
  method: string
  path: string
  /** Names and values in turn, with `host`. */
  headers: string[]
  body?: Buffer | Readable | undefined
  signal?: AbortSignal | undefined
  /** The longest silence, before or within the response. */
  timeoutMs?: number
  /** Once, if a connection that was kept open turns out to be closed. */
  mayRepeat?: boolean
}

const ignore = () => {}

export class TimedOut extends Error {}

export class Remote {
  readonly url: URL
  readonly #client: typeof http | typeof https
  readonly #agent: http.Agent
  readonly #place: { hostname: string; port: number }
  #isClosed = false

  constructor(url: string) {
    this.url = new URL(url)
    const isSecure = this.url.protocol === 'https:'
    this.#client = isSecure ? https : http
    this.#agent = new this.#client.Agent({ keepAlive: true, timeout: IDLE_MS })
    const { hostname, port } = urlToHttpOptions(this.url)
    this.#place = { hostname: hostname ?? '', port: Number(port ?? (isSecure ? 443 : 80)) }
  }

  send(sending: Sending): Promise<IncomingMessage> {
    const { method, path, headers, body, signal, timeoutMs = 0 } = sending
    return new Promise((resolve, reject) => {
      if (this.#isClosed) throw new Error('the gateway is stopping')
      let response: IncomingMessage | undefined
      const request = this.#client.request({
        ...this.#place,
        agent: this.#agent,
        maxHeaderSize: MAX_HEAD_BYTES,
        timeout: timeoutMs,
        method,
        path,
        headers,
        signal,
      })
      // Node leaves a socket without a listener if its request is aborted just as the response ends.
      request.on('socket', (socket) => socket.off('error', ignore).on('error', ignore))
      request.on('response', (head) => {
        response = head
        resolve(head)
      })
      if (timeoutMs) request.on('timeout', () => (response ?? request).destroy(new TimedOut()))
      request.on('error', (error) => {
        const wasStale = request.reusedSocket && Object(error).code === 'ECONNRESET' && !response
        if (wasStale && sending.mayRepeat) resolve(this.send({ ...sending, mayRepeat: false }))
        else reject(error)
      })
      request.on('upgrade', (_, socket) => {
        socket.destroy()
        reject(new Error('it switched protocols'))
      })
      if (body instanceof Readable)
        body.on('error', (error) => request.destroy(error)).pipe(request)
      else request.end(body)
    })
  }

  /** It sends no request, for which there would be no rule. */
  isListening(): Promise<boolean> {
    return new Promise((resolve) => {
      const socket = connect({
        host: this.#place.hostname,
        port: this.#place.port,
        timeout: PROBE_MS,
      })
      const end = (isUp: boolean) => () => {
        socket.destroy()
        resolve(isUp)
      }
      socket.on('connect', end(true)).on('error', end(false)).on('timeout', end(false))
    })
  }

  /** Fails every request that is under way. */
  close(): void {
    this.#isClosed = true
    this.#agent.destroy()
  }
}
