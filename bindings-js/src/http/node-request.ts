// Reads a Node request's body, and leaves it for the handler.

import type { IncomingMessage } from 'node:http'

/** With what body parsers and serverless adapters add. */
type ParsedRequest = IncomingMessage & { body?: unknown }

/** May stop once it has more than `maxBytes`. `null` if the buyer broke off. */
export async function readBody(
  request: ParsedRequest,
  maxBytes: number,
  parsed: { body?: unknown } = request,
): Promise<Uint8Array[] | null> {
  const { readableDidRead, readableEnded, headers } = request
  if (!readableDidRead) {
    const chunks = readableEnded ? [] : await peek(request, maxBytes)
    // An adapter may hand over the body beside a stream that is empty.
    const isBeside = isRaw(parsed.body) || Number(headers['content-length']) > 0
    if (chunks?.length !== 0 || !isBeside) return chunks
  }
  const { body } = parsed
  if (body === undefined) throw new Error('The body was consumed, and `request.body` is not set.')
  return [Buffer.from(isRaw(body) ? body : JSON.stringify(body))]
}

const isRaw = (body: unknown): body is string | Uint8Array =>
  typeof body === 'string' || body instanceof Uint8Array

/** Reads the body and puts it back before the stream can end, so that a parser still finds it. */
function peek(request: IncomingMessage, maxBytes: number): Promise<Uint8Array[] | null> {
  return new Promise((resolve) => {
    const chunks: Buffer[] = []
    let size = 0
    const finish = (body: Buffer[] | null) => {
      request.off('readable', take).off('close', abandon)
      resolve(body)
      return true
    }
    const abandon = () => finish(null)
    function take(): boolean {
      while (request.readableLength > 0) {
        const chunk = Buffer.from(request.read(), request.readableEncoding ?? undefined)
        chunks.push(chunk)
        size += chunk.length
      }
      if (size > maxBytes) return finish(chunks)
      if (!hasAllArrived(request)) return false
      // An HTTP/2 stream that the buyer resets is ended too.
      if (request.aborted) return abandon()
      if (size > 0) request.unshift(Buffer.concat(chunks))
      return finish(chunks)
    }
    if (request.destroyed) abandon()
    else if (!take()) request.on('readable', take).on('close', abandon)
  })
}

/**
 * Only the stream's own state tells without ending it. `complete` does not: serverless adapters set
 * it before they have pushed a byte.
 */
export function hasAllArrived(request: IncomingMessage): boolean {
  const { _readableState: state } = request as { _readableState?: { ended: boolean } }
  return state?.ended ?? request.complete
}
