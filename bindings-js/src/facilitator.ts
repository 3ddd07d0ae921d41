// A facilitator of the user's own, as functions and as an HTTP handler.

import type { IncomingMessage, ServerResponse } from 'node:http'
import { toText } from './driver/json.js'
import { type CallContext, Service } from './driver/service.js'
import type { Runtime } from './engine.js'
import type { FacilitatorOptions } from './options.js'
import type { SettleOutcome, VerifyResponse } from './wire.generated.js'

export interface Supported {
  kinds: { x402Version: number; scheme: string; network: string; extra?: Record<string, unknown> }[]
  extensions: string[]
  signers: Record<string, string[]>
}

/** It can be a gate's `facilitator` as it is. Bad input is a verdict, and never throws. */
export interface Facilitator {
  /** Takes `{ paymentPayload, paymentRequirements }`, and moves nothing. */
  verify(request: unknown): Promise<VerifyResponse>
  /**
   * Takes the same. A payment succeeds once. It signs a channel's refund, so pass it no stranger's
   * request.
   */
  settle(request: unknown, context?: CallContext): Promise<SettleOutcome>
  supported(): Promise<Supported>
  /** Serves the three endpoints to a Worker, Hono or Next, under any path. */
  fetch(request: Request): Promise<Response>
  /** Serves them to `node:http` or Express. The types are loose, so that Workers need no Node's. */
  listener(request: { url?: string | undefined }, response: { statusCode: number }): Promise<void>
}

/** Beyond the core's limit, so that it can name it. */
const MAX_READ_BYTES = 256 * 1024

export function createOwnFacilitator(runtime: Runtime, options: FacilitatorOptions): Facilitator {
  const service = new Service(runtime, 'facilitator', options)
  return {
    verify: (request) => service.run('verify', toText(request) ?? null),
    settle: (request, context) => service.run('settle', toText(request) ?? null, context),
    supported: () => service.run('supported', null) as Promise<Supported>,
    async fetch(request) {
      const { method, url: target, headers } = request
      const body = await readText(chunksOf(request.body))
      const call = { method, target, authorization: headers.get('authorization'), body }
      const reply = await service.run('http', call)
      return new Response(reply.body, reply)
    },
    async listener(incoming, outgoing) {
      const request = incoming as IncomingMessage & { body?: unknown }
      const { method = 'GET', url: target = '/', headers } = request
      const body = await (request.readableDidRead
        ? parsedText(request.body)
        : readText(request.iterator({ destroyOnReturn: false })))
      const call = { method, target, authorization: headers.authorization, body }
      const reply = await service.run('http', call)
      const response = outgoing as ServerResponse
      request.resume()
      if (response.headersSent) return
      response.writeHead(reply.status, Object.fromEntries(reply.headers)).end(reply.body)
    },
  }
}

/** What a body parser made of the request. */
function parsedText(body: unknown): string | null | undefined {
  if (body instanceof Uint8Array) return new TextDecoder().decode(body)
  return typeof body === 'string' ? body.toWellFormed() : toText(body)
}

async function* chunksOf(body: ReadableStream<Uint8Array> | null): AsyncIterable<Uint8Array> {
  const reader = body?.getReader()
  for (let read = await reader?.read(); read?.value; read = await reader?.read()) yield read.value
}

/** `null` if the sender broke off. */
async function readText(stream: AsyncIterable<Uint8Array>): Promise<string | null> {
  const chunks: Uint8Array[] = []
  let size = 0
  try {
    for await (const chunk of stream) {
      chunks.push(chunk)
      size += chunk.length
      if (size > MAX_READ_BYTES) break
    }
  } catch {
    return null
  }
  return new Blob(chunks as BlobPart[]).text()
}
