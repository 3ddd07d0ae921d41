// Sends a buyer's request to an HTTP API, and follows the redirects that its payment covers.

import type { IncomingMessage } from 'node:http'
import { PassThrough } from 'node:stream'
import type { GatewayPassage, GatewayRelay } from '../../../boundary.generated.js'
import { pairsOf, type Visit } from '../backend.js'
import type { Remote, Sending } from '../remote.js'
import { factsOf, isCharged, type Run } from '../run.js'
import type { Shop } from '../shop.js'
import { notePassed } from './garbage.js'
import { MethodField, methodFieldFinder, refusing } from './method-field.js'

export interface Answer extends GatewayRelay {
  body: IncomingMessage
}

export async function ask(
  { core, plan }: Shop,
  remote: Remote,
  { request, admission }: Visit,
  signal: AbortSignal,
  run?: Run,
): Promise<Answer> {
  const passage = admission.passage as GatewayPassage
  const paidRule = run && isCharged(run) ? passage.rule : null
  let hop = {
    method: request.method ?? '',
    target: passage.target,
    upstreamTarget: passage.upstreamTarget,
  }
  let headers = run ? [...passage.headers, ...headersFor(run)] : passage.headers
  let body = bodyOf(request, run !== undefined)
  for (let hops = 0; ; hops++) {
    const { method, target, upstreamTarget: path } = hop
    const framed = [...headers.flat(), ...framing(method, body, request)]
    const response = await remote.send({
      method,
      path,
      headers: framed,
      body,
      signal,
      timeoutMs: plan.timeoutMs,
      // One payment buys one run.
      mayRepeat: !run && !body && (method === 'GET' || method === 'HEAD'),
    })
    const head = { status: response.statusCode ?? 0, headers: pairsOf(response.rawHeaders) }
    const relay = core.runNow('relay', {
      ...head,
      method,
      target,
      origin: admission.origin,
      paidRule,
      hops,
    })
    if (!relay.next) return { ...relay, body: response }
    response.destroy()
    if (relay.next.method !== method) {
      body = undefined
      headers = headers.filter(([name]) => !/^content-/i.test(name))
    }
    hop = relay.next
  }
}

function headersFor(run: Run): [string, string][] {
  const nameOf = (fact: string) =>
    `farebox-${fact.replace(/[A-Z]/g, (it) => `-${it.toLowerCase()}`)}`
  return Object.entries(factsOf(run)).map(([fact, value]) => [nameOf(fact), String(value)])
}

/** The gate has read a whole body, and put it back. Any other flows. */
function bodyOf(request: IncomingMessage, isBehindGate: boolean): Sending['body'] {
  const { method = '', headers } = request
  if (!headers['transfer-encoding'] && !Number(headers['content-length'])) return undefined
  const finds = methodFieldFinder(method, request.headersDistinct['content-type'])
  if (!isBehindGate)
    return request.on('data', notePassed).pipe(finds ? refusing(finds) : new PassThrough())
  const whole: Buffer = request.read() ?? Buffer.alloc(0)
  if (finds?.(whole)) throw new MethodField()
  return whole
}

/**
 * Never the buyer's own words. A server that leaves a body unread would take it for a further
 * request, so that connection ends with the response.
 */
function framing(method: string, body: Sending['body'], request: IncomingMessage): string[] {
  if (!body) return method === 'GET' || method === 'HEAD' ? [] : ['content-length', '0']
  const length = Buffer.isBuffer(body) ? `${body.length}` : request.headers['content-length']
  if (length === undefined) return ['transfer-encoding', 'chunked', 'connection', 'close']
  return ['content-length', length, 'connection', 'close']
}
