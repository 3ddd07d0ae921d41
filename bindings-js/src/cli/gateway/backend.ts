// What the server needs of either kind of upstream.

import type { IncomingMessage, ServerResponse } from 'node:http'
import type { GatewayAdmission, GatewayCatalogue, GatewayDenial } from '../../boundary.generated.js'
import type { Outcome } from './metrics.js'

/** One request, from its admission to its count in the metrics. */
export interface Visit {
  request: IncomingMessage
  response: ServerResponse
  admission: GatewayAdmission
  /** The request's, in their order. */
  headers: [string, string][]
  /** Aborted if the buyer hangs up or cancels. */
  left: AbortController
  rule: string
  outcome?: Outcome
}

export interface Backend {
  start(): Promise<void>
  serve(visit: Visit): Promise<void>
  catalogue(): Omit<GatewayCatalogue, 'origin'>
  isUp(): boolean | Promise<boolean>
  /** Ends the responses that would never end by themselves. */
  beginDrain(): void
  /** Fails whatever the upstream is still doing. */
  close(): Promise<void>
}

export function pairsOf(raw: string[]): [string, string][] {
  const pairs: [string, string][] = []
  for (let at = 0; at < raw.length; at += 2) pairs.push([raw[at] as string, raw[at + 1] as string])
  return pairs
}

export function sendJson(response: ServerResponse, status: number, body: unknown): void {
  const text = JSON.stringify(body)
  response.writeHead(status, {
    'content-type': 'application/json',
    'content-length': Buffer.byteLength(text),
    'cache-control': 'no-store',
    'x-content-type-options': 'nosniff',
  })
  response.end(text)
}

export const denial = (status: number, code: string, message: string): GatewayDenial => ({
  status,
  code,
  message,
  headers: [],
})

export function deny(response: ServerResponse, { status, code, message, headers }: GatewayDenial) {
  for (const [name, value] of headers) response.setHeader(name, value)
  sendJson(response, status, { code, message })
}
