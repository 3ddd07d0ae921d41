// Copies a stream on its way to the buyer, so that one which ends can be collected again.

import type { StreamEnding } from '../boundary.generated.js'

export type Report = (end: StreamEnding, body: Uint8Array[] | undefined) => Promise<unknown>

export const CUT = 'The gate cut a metered stream, whose payment covers no more.'

/** OpenAI's clients close the connection at this event, when the handler may have yet to charge. */
const LAST_EVENT = /(^|\n)data: ?\[DONE\]\s+$/
const TAIL_BYTES = 20

export class StreamCopy {
  /** Present if the stream is metered. The adapter must then break it off, and stop its handler. */
  readonly whenCut: Promise<void> | undefined
  readonly #report: Report
  #room: number
  /** Dropped once the stream is too large to keep. */
  #chunks: Uint8Array[] | undefined = []
  #tail = ''
  #ended: Promise<unknown> | undefined

  constructor(maxBytes: number, report: Report, whenCut?: Promise<void>) {
    this.whenCut = whenCut
    this.#room = maxBytes
    this.#report = report
  }

  add(chunk: Uint8Array): void {
    this.#room -= chunk.length
    if (this.#room < 0) this.#chunks = undefined
    // A writer may use its buffer again.
    this.#chunks?.push(new Uint8Array(chunk))
    if (!this.whenCut) return
    const latest = String.fromCharCode(...chunk.subarray(-TAIL_BYTES))
    this.#tail = (this.#tail + latest).slice(-TAIL_BYTES)
  }

  /** Only the first end counts. Wait for it before ending the response: the buyer may be right back. */
  end(seen: StreamEnding): Promise<unknown> {
    const end = seen === 'left' && LAST_EVENT.test(this.#tail) ? 'complete' : seen
    const body = end === 'complete' ? this.#chunks : undefined
    this.#chunks = undefined
    // The core tells `onError` of a store's fault, and the buyer must still get the end.
    this.#ended ??= this.#report(end, body).catch(() => {})
    return this.#ended
  }
}
