// Copies a stream on its way to the buyer, so that one which ends can be collected again.

import type { StreamEnding } from '../boundary.generated.js'

type Report = (end: StreamEnding, body: Uint8Array[] | undefined) => Promise<unknown>

export class StreamCopy {
  readonly #report: Report
  #room: number
  /** Dropped once the stream is too large to keep. */
  #chunks: Uint8Array[] | undefined = []
  #ended: Promise<unknown> | undefined

  constructor(maxBytes: number, report: Report) {
    this.#room = maxBytes
    this.#report = report
  }

  add(chunk: Uint8Array): void {
    this.#room -= chunk.length
    if (this.#room < 0) this.#chunks = undefined
    // A writer may use its buffer again.
    this.#chunks?.push(new Uint8Array(chunk))
  }

  /** Only the first end counts. Wait for it before ending the response: the buyer may be right back. */
  end(end: StreamEnding): Promise<unknown> {
    const body = end === 'complete' ? this.#chunks : undefined
    this.#chunks = undefined
    // The core tells `onError` of a store's fault, and the buyer must still get the end.
    this.#ended ??= this.#report(end, body).catch(() => {})
    return this.#ended
  }
}
