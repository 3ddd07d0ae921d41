// One connection to the upstream. Its ids and progress tokens are the gateway's own, and a message
// that is for no request in particular goes to a buyer only if that buyer has the link to itself.

import { deferred } from '../../../driver/deferred.js'
import { asHeaderValue } from '../../buyer/param-headers.js'
import { report } from '../log.js'
import type { Living } from '../supervisor.js'
import { type Abilities, type Caller, capabilitiesFor } from './caller.js'
import {
  INTERNAL_ERROR,
  isObject,
  type Json,
  KEYS,
  METHOD_NOT_FOUND,
  RpcError,
  SESSION_VERSIONS,
  STATELESS_VERSION,
} from './rpc.js'
import { type Transport, TurnedAway } from './transport.js'

/** Supplied by the build. */
declare const VERSION: string

const CLIENT_INFO = { name: 'farebox', version: VERSION }
const PING_MS = 10_000
const NAMED_BY = ['name', 'uri', 'taskId']

/** No answer came. The message completes "The upstream …", and is for the operator alone. */
export class NoAnswer extends Error {}
export class TooSlow extends NoAnswer {}
/** The request was not run, so it may be sent again on a new link. */
export class Gone extends NoAnswer {}

export interface Asking {
  caller?: Caller
  signal?: AbortSignal
  /** The longest silence. Zero for a request that stays open. */
  timeoutMs?: number
  headers?: Record<string, string> | undefined
}

/** Who has a link to itself. */
export interface Owner {
  /** For what comes while none of its requests is open. */
  notify(method: string, params: Json): void
  ask: Caller['ask']
}

interface Pending {
  caller: Caller | undefined
  timer: NodeJS.Timeout | undefined
  outcome: PromiseWithResolvers<Json>
}

export class Link implements Living {
  readonly ended: Promise<string>
  /** What the server has said of itself. */
  server: { info?: Json; capabilities: Json; instructions?: string } = { capabilities: {} }
  /** Hears what a shared link says to nobody in particular. */
  onNotification: (method: string, params: Json) => void = () => {}
  /** Hears of a question that a shared link could put to nobody, with all who might have caused it. */
  onStrayQuestion: (callers: Caller[]) => void = () => {}
  readonly #pending = new Map<unknown, Pending>()
  readonly #questions = new Map<string, AbortController>()
  #lastId = 0
  #how: string | undefined

  constructor(
    readonly transport: Transport,
    readonly isStateless: boolean,
    readonly timeoutMs: number,
    readonly owner?: Owner,
  ) {
    transport.onMessage = (message) => {
      try {
        this.#receive(message)
      } catch {
        report("A message of the upstream's could not be passed on, and was dropped.")
      }
    }
    this.ended = transport.ended.then((how) => {
      this.#how = how
      for (const { outcome } of this.#pending.values()) outcome.reject(new NoAnswer(how))
      for (const question of this.#questions.values()) question.abort()
      return how
    })
  }

  /** Whether the server waits for a buyer, who may never answer. */
  get isAsking(): boolean {
    return this.#questions.size > 0
  }

  /** Closes the link if it fails. */
  async greet(abilities: Abilities, timeoutMs: number): Promise<this> {
    try {
      await (this.isStateless ? this.#discover(timeoutMs) : this.#initialize(abilities, timeoutMs))
      return this
    } catch (error) {
      await this.close()
      throw error
    }
  }

  async #discover(timeoutMs: number): Promise<void> {
    const { supportedVersions, capabilities, instructions, _meta } = await this.#exchange(
      'server/discover',
      {},
      { timeoutMs },
    )
    if (!supportedVersions?.includes?.(STATELESS_VERSION))
      throw new NoAnswer('speaks no known version of MCP')
    this.server = {
      info: _meta?.[KEYS.serverInfo],
      capabilities: Object(capabilities),
      instructions,
    }
  }

  async #initialize(abilities: Abilities, timeoutMs: number): Promise<void> {
    const greeting = {
      protocolVersion: SESSION_VERSIONS[0],
      capabilities: capabilitiesFor(abilities),
      clientInfo: CLIENT_INFO,
    }
    const { protocolVersion, capabilities, serverInfo, instructions } = await this.#exchange(
      'initialize',
      greeting,
      { timeoutMs },
    )
    this.server = { info: serverInfo, capabilities: Object(capabilities), instructions }
    this.transport.begin(String(protocolVersion))
    await this.notify('notifications/initialized')
  }

  /** Rejects with the server's `RpcError`, with `NoAnswer`, or with the signal's reason. */
  async request(method: string, params: Json, asking: Asking = {}): Promise<Json> {
    try {
      return await this.#exchange(method, params, asking)
    } catch (error) {
      if (error instanceof TooSlow && this.transport.hasSession) void this.#closeIfDead()
      if (!(error instanceof TurnedAway)) throw error
      throw new ((await this.#closeIfDead()) ? Gone : NoAnswer)(error.message)
    }
  }

  notify(method: string, params?: Json): Promise<void> {
    return this.#send({ method, params })
  }

  close(): Promise<void> {
    return this.transport.close()
  }

  async #send(message: Json): Promise<void> {
    try {
      const signal = this.transport.hasStreams ? AbortSignal.timeout(PING_MS) : undefined
      await this.transport.send({ jsonrpc: '2.0', ...message }, { signal })
    } catch {
      // Nobody waits for it, and the next request finds out what is wrong.
    }
  }

  async #closeIfDead(): Promise<boolean> {
    try {
      await this.#exchange(
        this.isStateless ? 'server/discover' : 'ping',
        {},
        { timeoutMs: PING_MS },
      )
      return false
    } catch (error) {
      if (error instanceof RpcError) return false
      await this.close()
      await this.ended
      return true
    }
  }

  async #exchange(method: string, params: Json, asking: Asking): Promise<Json> {
    const { caller, signal = caller?.signal, timeoutMs = this.timeoutMs } = asking
    signal?.throwIfAborted()
    if (this.#how) throw new Gone(this.#how)
    const [id, outcome] = [++this.#lastId, deferred<Json>()]
    const stream = this.transport.hasStreams ? new AbortController() : undefined
    const giveUp = (reason: unknown) => {
      outcome.reject(reason)
      // There, closing the request's stream is the cancellation.
      if (!(this.isStateless && stream))
        void this.notify('notifications/cancelled', { requestId: id })
    }
    const onAbort = () => giveUp(signal?.reason)
    const timer = timeoutMs
      ? setTimeout(() => giveUp(new TooSlow('took too long')), timeoutMs)
      : undefined
    const pending = { caller, timer, outcome }
    this.#pending.set(id, pending)
    signal?.addEventListener('abort', onAbort)
    try {
      const message = { jsonrpc: '2.0', id, method, params: this.#withMeta(params, caller) }
      const headers =
        stream && this.isStateless
          ? { ...asking.headers, ...routingHeaders(method, params) }
          : undefined
      const receive = (heard: Json) => this.#receive(heard, pending)
      this.transport.send(message, { headers, receive, signal: stream?.signal }).then(
        () =>
          stream &&
          this.#pending.has(id) &&
          outcome.reject(new NoAnswer('ended its response with no answer')),
        (error) =>
          outcome.reject(error instanceof TurnedAway ? error : new NoAnswer(error.message)),
      )
      return await outcome.promise
    } catch (error) {
      if (!(error instanceof RpcError)) stream?.abort()
      throw error
    } finally {
      clearTimeout(timer)
      signal?.removeEventListener('abort', onAbort)
      this.#pending.delete(id)
    }
  }

  #withMeta(params: Json, caller: Caller | undefined): Json {
    const _meta = { ...params._meta }
    if (caller?.wantsProgress) _meta.progressToken = caller.key
    if (this.isStateless) {
      const hasTasks = this.server.capabilities.extensions?.[KEYS.tasks]
      const extensions = hasTasks ? { [KEYS.tasks]: {} } : undefined
      _meta[KEYS.version] = STATELESS_VERSION
      _meta[KEYS.clientInfo] = CLIENT_INFO
      _meta[KEYS.capabilities] = { ...capabilitiesFor(caller?.abilities ?? ''), extensions }
      _meta[KEYS.logLevel] = caller?.logLevel
    }
    return Object.keys(_meta).length > 0 ? { ...params, _meta } : params
  }

  /** `on` is the request on whose own stream it came. */
  #receive(message: Json, on?: Pending): void {
    const { id, method } = message
    const params = isObject(message.params) ? message.params : {}
    if (typeof method !== 'string') {
      const { outcome } = this.#pending.get(id) ?? {}
      if (message.error) outcome?.reject(RpcError.from(message.error))
      else if (isObject(message.result)) outcome?.resolve(message.result)
      else outcome?.reject(new NoAnswer('sent an answer with no result'))
    } else if (id === undefined) this.#hear(method, params, on)
    else if (method === 'ping') void this.#send({ id, result: {} })
    else void this.#answer(id, method, params, on)
  }

  #hear(method: string, params: Json, on: Pending | undefined): void {
    if (method === 'notifications/progress') {
      const pending = [...this.#pending.values()].find(
        (it) => it.caller?.key === params.progressToken,
      )
      pending?.timer?.refresh()
      pending?.caller?.notify(method, params)
    } else if (method === 'notifications/cancelled') {
      this.#questions.get(JSON.stringify(params.requestId))?.abort()
      if (this.isStateless)
        this.#pending.get(params.requestId)?.outcome.reject(new NoAnswer('cancelled it'))
    } else if (
      method === 'notifications/message' ||
      method === 'notifications/elicitation/complete'
    ) {
      const buyer = (on ?? this.#ownersRequest())?.caller ?? this.owner
      buyer?.notify(method, params)
    } else if (this.owner) this.owner.notify(method, params)
    else this.onNotification(method, params)
  }

  /** Any will do, since all are one buyer's. */
  #ownersRequest(): Pending | undefined {
    return this.owner && [...this.#pending.values()].findLast((it) => it.caller)
  }

  async #answer(id: unknown, method: string, params: Json, on: Pending | undefined): Promise<void> {
    // A session that buyers share could remember one's answer, and tell it to the next.
    const pending =
      this.owner || !this.transport.hasSession ? (on ?? this.#ownersRequest()) : undefined
    const [buyer, question, key] = [
      pending?.caller ?? this.owner,
      new AbortController(),
      JSON.stringify(id),
    ]
    this.#questions.set(key, question)
    let reply: Json
    try {
      if (!buyer) {
        this.onStrayQuestion([...this.#pending.values()].flatMap((it) => it.caller ?? []))
        throw new RpcError(METHOD_NOT_FOUND, 'No client can be asked in a session that is shared.')
      }
      pending?.timer?.refresh()
      reply = { result: await buyer.ask(method, params, question.signal) }
      pending?.timer?.refresh()
    } catch (error) {
      reply = {
        error:
          error instanceof RpcError ? error : new RpcError(INTERNAL_ERROR, 'The client has left.'),
      }
    }
    this.#questions.delete(key)
    if (!question.signal.aborted) await this.#send({ id, ...reply })
  }
}

function routingHeaders(method: string, params: Json): Record<string, string> {
  const headers: Record<string, string> = {
    'mcp-protocol-version': STATELESS_VERSION,
    'mcp-method': method,
  }
  const name = NAMED_BY.map((key) => params[key]).find((it) => typeof it === 'string')
  if (name !== undefined) headers['mcp-name'] = asHeaderValue(name)
  return headers
}
