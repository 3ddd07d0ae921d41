// A gate as middleware for Express and Node's `http`.

import type { IncomingMessage, ServerResponse } from 'node:http'
import { splitOptions } from '../driver/options.js'
import { readOptions } from '../driver/service.js'
import type { Runtime } from '../engine.js'
import { badOption } from '../errors.js'
import { type GateOrOptions, gateFrom } from '../gate.js'
import { headerPairs } from '../mcp.js'
import type { RouteOptions } from '../options.js'
import { type ExpressRequest, expressPattern, layersAhead, leadsNowhere } from './express-routes.js'
import { watchLayers } from './node-handler.js'
import { readBody } from './node-request.js'
import { HeldResponse, responseHeaders, setHead } from './node-response.js'
import { createRoute } from './route.js'

export type RequirePaymentOptions = RouteOptions & GateOrOptions

/** `next` runs the paid handler. The types are loose so that Workers need no `@types/node`. */
export type PaymentMiddleware = (
  request: { url?: string | undefined },
  response: { statusCode: number },
  next: () => unknown,
) => Promise<void>

/** With what Express adds. */
type NodeRequest = IncomingMessage & ExpressRequest & { originalUrl?: string; protocol?: string }

const ROUTE_OPTIONS = ['price', 'pass', 'origin', 'maxBodyBytes', 'landingPage', 'discovery']

/** Our own middleware, which finds its place in an app by its identity, and so is never wrapped. */
const gates = new WeakSet<object>()

export function createMiddleware(
  runtime: Runtime,
  options: RequirePaymentOptions,
): PaymentMiddleware {
  const { gate, ...rest } = readOptions(options)
  const [routeOptions, inline] = splitOptions(rest, ROUTE_OPTIONS)
  const serve = createRoute(gateFrom(runtime, gate, inline, routeOptions), routeOptions)

  const charge: PaymentMiddleware = async (incoming, outgoing, next) => {
    if (typeof next !== 'function') throw badOption('next', 'must be the function to charge for')
    const [request, response] = [incoming as NodeRequest, outgoing as ServerResponse]
    if (request.method !== 'OPTIONS' && leadsNowhere(request, charge)) {
      // Not by `next`, which would serve it free if we had misread the app.
      response.writeHead(404, { 'content-type': 'text/plain' }).end('Not Found')
      return
    }
    const route = expressPattern(request, charge)?.toWellFormed()
    let held: HeldResponse | undefined
    // There is nobody to serve either if a timeout has answered meanwhile.
    const hasLeft = () => request.socket.destroyed || (!held && response.headersSent)
    const reply = await serve({
      request,
      head: { ...headOf(request), route, responseHeaders: responseHeaders(response) },
      readBody: (maxBytes) => readBody(request, maxBytes),
      hasLeft,
      hold: (wanted) => (held as HeldResponse).hold(wanted),
      async start(limits, meter) {
        // Body parsers skip a request whose connection has closed, and the result would be wrong.
        if (hasLeft()) return { disconnected: true }
        held = new HeldResponse(response, limits, meter, hasLeft)
        if (meter.isOn) {
          watchLayers(layersAhead(request, charge).filter(({ handle }) => !gates.has(handle)))
        }
        return held.start(next)
      },
    })
    // Node drains only a body that nobody has touched.
    response.once('finish', () => request.resume())
    if (held) held.answer(reply)
    else if (!response.headersSent) setHead(response, reply).end(reply.body)
  }
  gates.add(charge)
  return charge
}

function headOf({ method = 'GET', url, originalUrl, protocol, headers, socket }: NodeRequest) {
  const scheme = protocol ?? ('encrypted' in socket ? 'https' : 'http')
  return {
    method,
    origin: `${scheme}://${headers.host ?? headers[':authority'] ?? 'localhost'}`.toWellFormed(),
    target: (originalUrl ?? url ?? '/').toWellFormed(),
    headers: headerPairs(headers),
  }
}
