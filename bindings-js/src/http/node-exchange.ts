// One request on a Node server, whichever framework has routed it.

import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Started } from '../boundary.generated.js'
import type { RunMeter } from '../driver/meter.js'
import { headerPairs } from '../mcp.js'
import { HeldResponse } from './node-response.js'
import type { createRoute, Exchange, Reply } from './route.js'

export type Serve = ReturnType<typeof createRoute>

interface Framework extends Pick<Exchange, 'head' | 'readBody'> {
  /** Runs the handler through `held`. */
  start(held: HeldResponse, meter: RunMeter): Promise<Started>
  /** Sends a reply for which no handler has run. */
  send(reply: Reply): void
}

export async function serveOnNode(
  serve: Serve,
  request: IncomingMessage,
  response: ServerResponse,
  { head, readBody, start, send }: Framework,
): Promise<void> {
  let held: HeldResponse | undefined
  // There is nobody to serve either if a timeout has answered meanwhile.
  const hasLeft = () => request.socket.destroyed || (!held && response.headersSent)
  const reply = await serve({
    request,
    head,
    readBody,
    hasLeft,
    hold: (wanted) => (held as HeldResponse).hold(wanted),
    async start(limits, meter) {
      // Body parsers skip a request whose connection has closed, and the result would be wrong.
      if (hasLeft()) return { disconnected: true }
      held = new HeldResponse(response, limits, meter, hasLeft)
      return start(held, meter)
    },
  })
  // Node drains only a body that nobody has touched.
  response.once('finish', () => request.resume())
  if (held) held.answer(reply)
  else if (!response.headersSent) send(reply)
}

/** Node's request or a framework's. */
type Addressed = Pick<IncomingMessage, 'method' | 'url' | 'headers' | 'socket'> & {
  originalUrl?: string
  protocol?: string
}

export function headOf({ method = 'GET', url, originalUrl, protocol, headers, socket }: Addressed) {
  const scheme = protocol ?? ('encrypted' in socket ? 'https' : 'http')
  return {
    method,
    origin: `${scheme}://${headers.host ?? headers[':authority'] ?? 'localhost'}`.toWellFormed(),
    target: (originalUrl ?? url ?? '/').toWellFormed(),
    headers: headerPairs(headers),
  }
}
