// A gate as middleware for Express and Node's `http`, which Fastify may take as a hook.

import type { IncomingMessage, ServerResponse } from 'node:http'
import { warnOnce } from '../driver/host.js'
import { splitOptions } from '../driver/options.js'
import { readOptions } from '../driver/service.js'
import type { Runtime } from '../engine.js'
import { badOption } from '../errors.js'
import { type GateOrOptions, gateFrom } from '../gate.js'
import type { RouteOptions } from '../options.js'
import { type ExpressRequest, expressPattern, layersAhead, leadsNowhere } from './express-routes.js'
import { chargeAsHook, isFastifyRequest, isFromMiddie, THROUGH_MIDDIE } from './fastify-route.js'
import { headOf, serveOnNode } from './node-exchange.js'
import { watchLayers } from './node-handler.js'
import { readBody } from './node-request.js'
import { responseHeaders, setHead } from './node-response.js'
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

/** `pattern` names its sales, where no framework does. */
export function createMiddleware(
  runtime: Runtime,
  options: RequirePaymentOptions,
  pattern?: string,
): PaymentMiddleware {
  const { gate, ...rest } = readOptions(options)
  const [routeOptions, inline] = splitOptions(rest, ROUTE_OPTIONS)
  const serve = createRoute(gateFrom(runtime, gate, inline, routeOptions), routeOptions)

  async function chargeOnNode(request: NodeRequest, response: ServerResponse, next: () => unknown) {
    if ('addHook' in request) {
      throw badOption('requirePayment', 'is no plugin. Register `payments` from "farebox/fastify"')
    }
    if (typeof next !== 'function') throw badOption('next', 'must be the function to charge for')
    if (request.method !== 'OPTIONS' && leadsNowhere(request, charge)) {
      // Not by `next`, which would serve it free if we had misread the app.
      response.writeHead(404, { 'content-type': 'text/plain' }).end('Not Found')
      return
    }
    if (isFromMiddie(request)) warnOnce(THROUGH_MIDDIE)
    const route = pattern ?? expressPattern(request, charge)?.toWellFormed()
    await serveOnNode(serve, request, response, {
      head: { ...headOf(request), route, responseHeaders: responseHeaders(response) },
      readBody: (maxBytes) => readBody(request, maxBytes),
      start(held, meter) {
        if (meter.isOn) {
          watchLayers(layersAhead(request, charge).filter(({ handle }) => !gates.has(handle)))
        }
        return held.start(next)
      },
      send: (reply) => setHead(response, reply).end(reply.body),
    })
  }

  // Not async: Fastify refuses such a hook, and would take its promise for a second `next`.
  const charge: PaymentMiddleware = (request, response, next) =>
    isFastifyRequest(request)
      ? (chargeAsHook({ serve, maxBodyBytes: options.maxBodyBytes }, request, next) as never)
      : chargeOnNode(request as NodeRequest, response as ServerResponse, next)
  gates.add(charge)
  return charge
}
