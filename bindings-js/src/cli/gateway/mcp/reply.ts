// The response to one of a buyer's requests: JSON, unless something must be sent before the answer.

import type { IncomingMessage, ServerResponse } from 'node:http'
import { sendJson } from '../backend.js'
import type { Json } from './rpc.js'

/** Proxies close a connection that has been silent for half a minute or so. */
const HEARTBEAT_MS = 15_000
/** A buyer who has left this much unread is sent no more notifications. */
const MAX_UNREAD_BYTES = 1 << 20

const event = (message: Json) =>
  `event: message\ndata: ${JSON.stringify({ jsonrpc: '2.0', ...message })}\n\n`

export class Reply {
  readonly canStream: boolean
  readonly #heartbeat: NodeJS.Timeout | undefined

  constructor(
    request: IncomingMessage,
    readonly response: ServerResponse,
  ) {
    this.canStream = /text\/event-stream/i.test(request.headers.accept ?? '')
    if (!this.canStream || response.closed) return
    this.#heartbeat = setInterval(() => this.#write(':\n\n'), HEARTBEAT_MS)
    response.once('close', () => clearInterval(this.#heartbeat))
  }

  /** Says whether it was sent. */
  send(message: Json): boolean {
    return this.#write(event(message))
  }

  open(): void {
    if (this.response.headersSent) return
    this.response.writeHead(200, {
      'content-type': 'text/event-stream',
      'cache-control': 'no-store, no-transform',
      'x-accel-buffering': 'no',
    })
    this.response.flushHeaders()
  }

  /** A request that was cancelled has no answer. */
  end(answer?: Json, status = 200): void {
    const { response } = this
    clearInterval(this.#heartbeat)
    if (response.writableEnded) return
    if (answer && !response.headersSent) {
      sendJson(response, status, { jsonrpc: '2.0', ...answer })
      return
    }
    this.open()
    response.end(answer && event(answer))
  }

  #write(text: string): boolean {
    const { response } = this
    const isOver = response.writableEnded || response.closed
    if (!this.canStream || isOver || response.writableLength > MAX_UNREAD_BYTES) return false
    this.open()
    response.write(text)
    return true
  }
}
