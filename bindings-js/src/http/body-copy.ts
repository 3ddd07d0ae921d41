// Copies a Node request's body as a parser reads it, for a gate that comes after the parser.

import type { IncomingMessage } from 'node:http'
import { hasAllArrived } from './node-request.js'

/** The core's default. If the core wants more than was kept, the request is refused. */
const DEFAULT_MAX_BYTES = 10 << 20

export class BodyCopy {
  readonly #request: IncomingMessage
  #bytes = Buffer.alloc(0)
  #size = 0
  #isCutShort = false

  /** Nothing may have been read yet. */
  constructor(request: IncomingMessage, maxBytes = DEFAULT_MAX_BYTES) {
    this.#request = request
    const emit = request.emit as (...args: unknown[]) => boolean
    // A listener would start the flow before the parser is there.
    request.emit = (...args: unknown[]) => {
      if (args[0] === 'data') this.#add(args[1] as string, maxBytes)
      return emit.apply(request, args)
    }
  }

  /** Whether anything has read the body, or is about to. */
  get isTaken(): boolean {
    return this.#size > 0 || this.#request.readableFlowing === true
  }

  /** May stop once it has more than `maxBytes`. `null` if the buyer broke off. */
  async read(maxBytes: number): Promise<Uint8Array[] | null> {
    const request = this.#request
    if (request.readableFlowing && !request.readableEnded && !request.destroyed) {
      await new Promise((stop) => request.once('end', stop).once('pause', stop).once('close', stop))
    }
    const isWhole = hasAllArrived(request) && request.readableLength === 0 && !this.#isCutShort
    if (request.aborted) return null
    if (isWhole || this.#size > maxBytes) return [this.#bytes.subarray(0, this.#size)]
    throw new Error('Part of the body was consumed ahead of the gate, which needs all of it.')
  }

  /** Into one buffer, since a buyer may send a byte at a time. */
  #add(data: string, maxBytes: number): void {
    this.#isCutShort = this.#size > maxBytes
    if (this.#isCutShort) return
    const chunk = Buffer.from(data, this.#request.readableEncoding ?? undefined)
    const size = this.#size + chunk.length
    if (size > this.#bytes.length) this.#bytes = Buffer.concat([this.#bytes], size + this.#size)
    chunk.copy(this.#bytes, this.#size)
    this.#size = size
  }
}
