// MCP's Streamable HTTP, as a client.

import type { IncomingMessage } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import { createParser } from 'eventsource-parser'
import { deferred } from '../../../driver/deferred.js'
import { readUpTo, reasonOf } from '../../buyer/web.js'
import { within } from '../clock.js'
import type { Remote } from '../remote.js'
import { isObject, type Json, parse } from './rpc.js'
import { MAX_MESSAGE_LENGTH, type Sending, type Transport, TurnedAway } from './transport.js'

const RECONNECT_MS = 1000
const GOODBYE_MS = 2000

/** Where a stream of events has got to. */
interface Position {
  lastId?: string | undefined
  retryMs: number
}

const NOT_MCP = '. For an HTTP API, start each rule with a slash, as in /*'

export class Streamable implements Transport {
  readonly hasStreams = true
  onMessage: (message: Json) => void = () => {}
  readonly #end = deferred<string>()
  readonly ended = this.#end.promise
  readonly #closing = new AbortController()
  readonly #headers: Record<string, string>
  #path: string

  constructor(
    readonly remote: Remote,
    headers: [string, string][],
  ) {
    const { host, pathname, search } = remote.url
    this.#path = pathname + search
    const accept = 'application/json, text/event-stream'
    this.#headers = { host, accept, ...Object.fromEntries(headers) }
  }

  get hasSession(): boolean {
    return 'mcp-session-id' in this.#headers
  }

  send(message: Json, sending: Sending = {}): Promise<void> {
    return this.#post(message, Buffer.from(JSON.stringify(message)), sending)
  }

  begin(version: string): void {
    this.#headers['mcp-protocol-version'] = version
    if (this.hasSession) this.#listen().catch(() => {})
  }

  async close(): Promise<void> {
    if (this.#closing.signal.aborted) return
    this.#closing.abort()
    this.#end.resolve('lost its session')
    if (!this.hasSession) return
    const goodbye = this.#request('DELETE', {}, AbortSignal.timeout(GOODBYE_MS))
    await within(
      GOODBYE_MS,
      goodbye.then((response) => response.resume()),
    )
  }

  async #post(message: Json, body: Buffer, sending: Sending): Promise<void> {
    const { headers, signal } = sending
    const framing = { 'content-type': 'application/json', 'content-length': `${body.length}` }
    let response = await this.#request('POST', { ...headers, ...framing }, signal, body)
    const session = response.headers['mcp-session-id']
    if (message.method === 'initialize' && session) this.#headers['mcp-session-id'] = `${session}`
    if ((response.statusCode ?? 0) >= 300) return this.#refused(message, response, sending)

    let isAnswered = false
    const receive = (heard: Json) => {
      isAnswered ||= heard.id === message.id && !('method' in heard)
      sending.receive?.(heard)
    }
    const position: Position = { retryMs: RECONNECT_MS }
    for (;;) {
      await read(response, position, receive)
      if (isAnswered || !position.lastId) return
      // A server may close a stream early, and have its client come back for the rest.
      await sleep(position.retryMs, undefined, { signal })
      response = await this.#request('GET', { 'last-event-id': position.lastId }, signal)
      if (response.statusCode !== 200) return void response.resume()
    }
  }

  async #refused(message: Json, response: IncomingMessage, { receive }: Sending): Promise<void> {
    const { statusCode: status } = response
    const isAboutRequest = status === 400 || status === 404
    if (!isAboutRequest || this.hasSession) {
      response.destroy()
      const hint =
        status === 401 || status === 403
          ? '. Check FAREBOX_UPSTREAM_HEADERS'
          : status === 405 || status === 501
            ? NOT_MCP
            : ''
      throw new (isAboutRequest ? TurnedAway : Error)(`answered with status ${status}${hint}`)
    }
    // Without sessions, these two statuses carry JSON-RPC's own errors.
    let error: unknown
    await read(response, { retryMs: 0 }, (heard) => {
      error = heard.error
    }).catch(() => {})
    if (!error) throw new Error(`answered with status ${status}`)
    receive?.({ id: message.id, error })
  }

  /** The session's own stream. A server that has none answers 405. */
  async #listen(): Promise<void> {
    const [{ signal }, position] = [this.#closing, { retryMs: RECONNECT_MS }]
    for (;;) {
      const response = await this.#request('GET', {}, signal).catch(() => undefined)
      if (response && response.statusCode !== 200) return void response.destroy()
      if (response) await read(response, position, (it) => this.onMessage(it)).catch(() => {})
      await sleep(Math.max(position.retryMs, RECONNECT_MS), undefined, { signal })
    }
  }

  async #request(
    method: string,
    more: Record<string, string>,
    signal?: AbortSignal,
    body?: Buffer,
  ) {
    const headers = Object.entries({ ...this.#headers, ...more }).flat()
    const send = () =>
      this.remote.send({ method, path: this.#path, headers, body, signal }).catch((error) => {
        throw new Error(`cannot be reached: ${reasonOf(error)}`)
      })
    const response = await send()
    const {
      statusCode,
      headers: { location = '' },
    } = response
    if (statusCode !== 307 && statusCode !== 308) return response
    // As Starlette does, from /mcp to /mcp/. Credentials follow to no other host.
    const to = new URL(location, this.remote.url)
    if (to.host !== this.remote.url.host) return response
    response.destroy()
    this.#path = to.pathname + to.search
    return send()
  }
}

async function read(
  response: IncomingMessage,
  position: Position,
  receive: (message: Json) => void,
) {
  const deliver = (text: string) => {
    const message = text.trim() && parse(text)
    if (isObject(message)) receive(message)
  }
  try {
    if (!/^text\/event-stream/i.test(response.headers['content-type'] ?? '')) {
      const { bytes, isCut } = await readUpTo(response, MAX_MESSAGE_LENGTH)
      if (isCut) throw new Error('it is over 32 MiB')
      return response.statusCode === 202 ? undefined : deliver(bytes.toString())
    }
    const parser = createParser({
      maxBufferSize: MAX_MESSAGE_LENGTH,
      onRetry: (ms) => Object.assign(position, { retryMs: Math.min(ms, 60_000) }),
      onEvent({ id, event = 'message', data }) {
        position.lastId = id ?? position.lastId
        if (event === 'message') deliver(data)
      },
    })
    for await (const text of response.setEncoding('utf8')) parser.feed(text)
  } catch (error) {
    // A parser's message would quote the result.
    const reason = error instanceof SyntaxError ? 'it is not JSON' : reasonOf(error)
    throw new Error(`sent a response that cannot be read: ${reason}`)
  }
}
