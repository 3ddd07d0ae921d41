// MCP's Streamable HTTP as a server, for clients with sessions and without.

import type { GatewayMessageKind, GatewayRuling } from '../../../boundary.generated.js'
import { textOnly } from '../../../driver/json.js'
import { readBody } from '../../../http/node-request.js'
import { type Backend, sendJson, type Visit } from '../backend.js'
import type { Command } from '../child.js'
import { now } from '../clock.js'
import { report } from '../log.js'
import type { Remote } from '../remote.js'
import type { Shop } from '../shop.js'
import { abilitiesIn, type Caller, isAtLeast, readLogLevel } from './caller.js'
import { Methods } from './methods.js'
import { Reply } from './reply.js'
import { isId, isObject, type Json, KEYS, parse, RpcError } from './rpc.js'
import { keysOf } from './screen.js'
import { questionFor, type Session, Sessions } from './sessions.js'
import { Tools } from './tools.js'
import { Upstream } from './upstream.js'

/** What the official servers accept. */
const MAX_BODY_BYTES = 4 << 20
/** The core refuses far fewer, and need not be shown all. */
const MAX_META_KEYS = 1000
const CACHEABLE = /^server\/discover$|\/list$|^resources\/read$/
const MISSING_CAPABILITY = -32021

export class Endpoint implements Backend {
  readonly #sessions: Sessions
  readonly #upstream: Upstream
  readonly #tools: Tools
  readonly #methods: Methods
  #lastKey = 0

  constructor(
    readonly shop: Shop,
    place: Remote | Command,
  ) {
    this.#sessions = new Sessions(shop.plan.roots, shop.plan.timeoutMs)
    this.#upstream = new Upstream(shop, place, (id) => this.#sessions.ownerOf(id))
    this.#tools = new Tools(shop, this.#upstream)
    this.#methods = new Methods(shop, this.#upstream, this.#tools)
  }

  async start(): Promise<void> {
    await this.#upstream.start()
    const { core, settings } = this.shop
    const names = [...this.#upstream.tools().keys()]
    for (const warning of settings.checking(() => core.runNow('checkTools', names))) report(warning)
  }

  catalogue() {
    const entries = this.#tools
      .offered()
      .map(({ tool, rule }) => ({ rule, tool: tool.name, accepts: this.shop.priceTags(rule) }))
    return { title: textOnly(this.#methods.serverInfo.name), entries }
  }

  async isUp(): Promise<boolean> {
    const { isUp, place } = this.#upstream
    return isUp && (!('url' in place) || (await place.isListening()))
  }

  beginDrain(): void {
    this.#methods.beginDrain()
  }

  close(): Promise<void> {
    return this.#upstream.close()
  }

  async serve(visit: Visit): Promise<void> {
    const { request, response } = visit
    const id = request.headers['mcp-session-id']
    const session = id === undefined ? undefined : this.#sessions.get(`${id}`)
    if (id !== undefined && !session) return refuse(visit, 404, 'There is no such session.')
    if (request.method === 'POST') return this.#post(visit, session)
    if (request.method === 'DELETE' && session) {
      this.#sessions.end(session)
      void this.#upstream.release(session.id)
      return void response.writeHead(204).end()
    }
    const reply = request.method === 'GET' ? new Reply(request, response) : undefined
    if (session && reply?.canStream && this.#methods.openStream(session, reply)) return
    response.setHeader('allow', 'POST')
    refuse(visit, 405, 'This is an MCP server. POST JSON-RPC to it.')
  }

  async #post(visit: Visit, session: Session | undefined): Promise<void> {
    const { request, response } = visit
    // A browser sends any other type without asking first.
    if (!/^application\/json\s*(;|$)/i.test(request.headers['content-type'] ?? '')) {
      return refuse(visit, 415, 'The content type must be application/json.')
    }
    const isTooLong = Number(request.headers['content-length']) > MAX_BODY_BYTES
    const chunks = isTooLong ? [] : await readBody(request, MAX_BODY_BYTES)
    request.resume()
    if (!chunks) return
    const body = Buffer.concat(chunks)
    if (isTooLong || body.length > MAX_BODY_BYTES)
      return refuse(visit, 413, 'A message is at most 4 MiB.')

    const { kind, message, sent, meta } = outline(body)
    const version = meta[KEYS.version]
    const ruling = this.shop.core.runNow('ruleOn', {
      kind,
      method: textOnly(message.method)?.slice(0, 100) ?? '',
      name: nameIn(message.method, sent),
      version: version === undefined ? null : (textOnly(version)?.slice(0, 100) ?? ''),
      metaKeys: keysOf(meta).slice(0, MAX_META_KEYS),
      headers: visit.headers,
      client: visit.admission.client,
      now: now(),
    })
    if (ruling.error) {
      const { status, retryAfterSeconds, code, message: text, data } = ruling.error
      if (retryAfterSeconds) response.setHeader('retry-after', retryAfterSeconds)
      visit.outcome = retryAfterSeconds ? 'limited' : 'refused'
      const error = new RpcError(code, text, data ?? undefined)
      return sendJson(response, status, {
        jsonrpc: '2.0',
        id: kind === 'request' ? message.id : null,
        error,
      })
    }
    if (kind === 'request')
      return this.#answer(visit, message, sent, ruling, version === undefined ? session : undefined)
    if (message.method !== undefined) this.#hear(message.method, sent, session)
    else if (!session?.answer(message)) {
      return refuse(
        visit,
        400,
        'That question is not open here. Another replica may have asked it.',
      )
    }
    response.writeHead(202).end()
  }

  #hear(method: string, params: Json, session: Session | undefined): void {
    if (method === 'notifications/cancelled' && isId(params.requestId)) {
      session?.requests.get(JSON.stringify(params.requestId))?.abort()
    } else if (method === 'notifications/roots/list_changed' && session?.abilities.includes('r')) {
      void this.#upstream.linkOf(session.id)?.notify(method)
    }
  }

  async #answer(
    visit: Visit,
    { id, method }: Json,
    sent: Json,
    ruling: GatewayRuling,
    session?: Session,
  ) {
    const [reply, { left }, key] = [
      new Reply(visit.request, visit.response),
      visit,
      JSON.stringify(id),
    ]
    const caller = this.#callerOf(Object(sent._meta), session, reply, left.signal)
    session?.requests.set(key, left)
    try {
      if (ruling.result) visit.outcome = 'limited'
      const request = { id, method, sent, ruling, caller, session, reply, visit }
      const result = ruling.result ?? (await this.#methods.answer(request))
      reply.end(
        left.signal.aborted ? undefined : { id, result: this.#shaped(method, result, caller) },
      )
    } catch (error) {
      visit.outcome = 'failed'
      if (left.signal.aborted) return reply.end()
      if (!(error instanceof RpcError)) throw error
      reply.end({ id, error }, caller.isStateless && error.code === MISSING_CAPABILITY ? 400 : 200)
    } finally {
      if (session?.requests.get(key) === left) session.requests.delete(key)
    }
  }

  #callerOf(meta: Json, session: Session | undefined, reply: Reply, signal: AbortSignal): Caller {
    const [{ progressToken }, isStateless] = [meta, KEYS.version in meta]
    const abilities = isStateless
      ? abilitiesIn(meta[KEYS.capabilities], this.shop.plan.roots)
      : (session?.abilities ?? '')
    const logLevel = session ? session.logLevel : readLogLevel(meta[KEYS.logLevel])
    return {
      key: ++this.#lastKey,
      signal,
      isStateless,
      session,
      abilities,
      logLevel,
      wantsProgress: isId(progressToken),
      notify(method, params) {
        if (method === 'notifications/progress') {
          if (isId(progressToken))
            reply.send({ method, params: { ...params, progressToken, _meta: undefined } })
        } else if (session) session.notify(method, params, reply)
        else if (logLevel && isAtLeast(params.level, logLevel)) reply.send({ method, params })
      },
      // A stateless buyer cannot be asked in the middle of a request. `Rounds` takes it from here.
      ask: async (method, params, signal) =>
        session
          ? session.ask(method, params, signal, reply)
          : questionFor(abilities, method, params),
    }
  }

  /** As the buyer's version of MCP has it, whichever the upstream speaks. */
  #shaped(method: string, result: Json, { isStateless }: Caller): Json {
    const { resultType = 'complete', ttlMs = 0, cacheScope: _, ...plain } = result
    if (!isStateless) return plain
    const caching = CACHEABLE.test(method) &&
      resultType === 'complete' && { ttlMs, cacheScope: 'private' }
    const _meta = { ...plain._meta, [KEYS.serverInfo]: this.#methods.serverInfo }
    return { ...plain, ...caching, resultType, _meta }
  }
}

/** It is parsed once and written afresh, so a repeated key means the same to the upstream as to us. */
function outline(body: Buffer): {
  kind: GatewayMessageKind
  message: Json
  sent: Json
  meta: Json
} {
  let message: unknown
  try {
    message = parse(body.toString())
  } catch {}
  const { jsonrpc, id, method, params: sent = {} } = Object(message)
  const meta = sent?._meta ?? {}
  const isWhole = jsonrpc === '2.0' && isObject(sent) && isObject(meta)
  if (
    isWhole &&
    (typeof method === 'string' ? id === undefined || isId(id) : method === undefined && isId(id))
  ) {
    return {
      kind: method !== undefined && id !== undefined ? 'request' : 'other',
      message: message as Json,
      sent,
      meta,
    }
  }
  return { kind: Array.isArray(message) ? 'batch' : 'invalid', message: {}, sent: {}, meta: {} }
}

function nameIn(method: unknown, params: Json): string | undefined {
  if (method === 'completion/complete') return textOnly(params.ref?.type)
  return textOnly(method === 'resources/read' ? params.uri : params.name)
}

function refuse({ response }: Visit, status: number, message: string): void {
  sendJson(response, status, { jsonrpc: '2.0', id: null, error: { code: -32000, message } })
}
