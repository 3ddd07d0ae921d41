// Puts a gate directly in front of a Fastify route's handler. Whatever Fastify, a parser, a schema
// or a hook refuses then costs nothing, wherever the gate was asked for.

import type { Readable } from 'node:stream'
import type { FastifyReply, FastifyRequest } from 'fastify'
import { nextTurn } from '../driver/meter.js'
import { badOption } from '../errors.js'
import { BodyCopy } from './body-copy.js'
import { headOf, type Serve, serveOnNode } from './node-exchange.js'
import { callWatched } from './node-handler.js'
import { hasAllArrived, readBody } from './node-request.js'
import { type HeldResponse, responseHeaders, setHead } from './node-response.js'
import type { Reply } from './route.js'

type Handler = (request: FastifyRequest, reply: FastifyReply) => unknown

export interface PaidRoute {
  serve: Serve
  maxBodyBytes?: number | undefined
}

interface Sale {
  serve: Serve
  copy: BodyCopy | undefined
}

const sales = new WeakMap<FastifyRequest, Sale>()
const guardedRoutes = new WeakSet<object>()

export const THROUGH_MIDDIE =
  '`requirePayment` cannot see Fastify through middie, so a 404 or a request that a schema ' +
  'refuses is a failed run that may be charged for. Register `payments` from "farebox/fastify".'

export const isFromMiddie = (request: object): boolean =>
  Object.hasOwn(request, 'log') && Object.hasOwn(request, 'ips')

export const isFastifyRequest = (request: unknown): request is FastifyRequest =>
  'raw' in Object(request) && 'routeOptions' in Object(request)

/** For any hook that comes before the handler. `preParsing` has a payload in place of `done`. */
export function chargeAsHook(route: PaidRoute, request: FastifyRequest, done: unknown): void {
  if (typeof done !== 'function') {
    throw badOption('requirePayment', "goes in Fastify's `onRequest` or `preHandler`, unwrapped")
  }
  if (!request.is404) chargeFor(route, request)
  done()
}

/** Has the request pay when it reaches its handler. */
export function chargeFor({ serve, maxBodyBytes }: PaidRoute, request: FastifyRequest): void {
  const { raw, routeOptions } = request
  if (sales.has(request)) {
    const fix = 'is behind two payment gates. Use the plugin or `requirePayment`, and once'
    throw badOption(`${routeOptions.url}`, fix)
  }
  if (Reflect.get(raw, 'upgrade')) {
    const fix = 'is paid, and a WebSocket cannot be. Give its route `config: { payment: false }`'
    throw badOption(`${routeOptions.url}`, fix)
  }
  guardHandler(request)
  const copy = raw.readableDidRead ? undefined : new BodyCopy(raw, maxBodyBytes)
  sales.set(request, { serve, copy })
}

/**
 * `onRoute` is the documented way to a handler, but it misses each route that is added before a
 * plugin has loaded. So this goes through the route's own record, or else fails the request.
 */
function guardHandler(request: FastifyRequest): void {
  const symbols = Object.getOwnPropertySymbols(request)
  const key = symbols.find(({ description }) => description === 'fastify.context')
  const route: { handler?: Handler } | undefined = key && Reflect.get(request, key)
  const handler = route?.handler
  if (!route || !handler) throw badOption('fastify', 'is a version that Farebox cannot charge in')
  if (guardedRoutes.has(route)) return
  guardedRoutes.add(route)
  route.handler = (request, reply) => {
    const sale = sales.get(request)
    return sale ? sell(sale, handler, request, reply) : handler(request, reply)
  }
}

/** Settles as the handler does, for Fastify to send. It never does if the reply is sent otherwise. */
function sell(sale: Sale, handler: Handler, request: FastifyRequest, reply: FastifyReply) {
  const { serve, copy } = sale
  const route = request.routeOptions.url?.toWellFormed()
  return new Promise((resolve, reject) => {
    function run(): void {
      try {
        const result = callWatched(reply.raw, () => handler(request, reply))
        if (result !== undefined) resolve(result)
      } catch (error) {
        reject(error)
      }
    }
    serveOnNode(serve, request.raw, reply.raw, {
      head: { ...headOf(request), route, responseHeaders: responseHeaders(reply) },
      readBody: (maxBytes) => bodyOf(request, copy, maxBytes),
      start(held, meter) {
        showEnd(reply, held)
        // A stream outlives the handler that returns it, and may charge as it winds up.
        if (meter.isOn) reply.raw.once('pipe', (source) => meter.watch(closeOf(source)))
        return held.start(run)
      },
      send: (answer) => send(reply, answer),
    }).catch(reject)
  })
}

async function bodyOf(request: FastifyRequest, copy: BodyCopy | undefined, maxBytes: number) {
  // Waiting on a request that proves empty would close it, which Fastify takes for a hang-up.
  if (!hasAllArrived(request.raw)) await nextTurn()
  return copy?.isTaken ? copy.read(maxBytes) : readBody(request.raw, maxBytes, request)
}

/** Fastify would send a second reply over one that has ended but is held. */
function showEnd(reply: FastifyReply, held: HeldResponse): void {
  const get = () => held.hasEnded || Reflect.get(Object.getPrototypeOf(reply), 'sent', reply)
  Object.defineProperty(reply, 'sent', { get, configurable: true })
}

const closeOf = (source: Readable) =>
  new Promise((resolve) => (source.closed === false ? source.once('close', resolve) : resolve(0)))

/** The gate's own answers pass the `onSend` hooks. A stored result has been through them already. */
function send(reply: FastifyReply, answer: Reply): void {
  for (const name of Object.keys(reply.getHeaders())) reply.removeHeader(name)
  setHead(reply.raw, answer)
  const isStored = answer.status < 400 && reply.request.method !== 'OPTIONS'
  if (isStored) reply.raw.end(answer.body)
  else reply.code(answer.status).send(answer.body?.length ? answer.body : undefined)
}
