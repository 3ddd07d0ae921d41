// Answers a buyer's request, which the core has let through. Most need nothing of the upstream.

import type { GatewayRuling } from '../../../boundary.generated.js'
import type { Visit } from '../backend.js'
import type { Shop } from '../shop.js'
import { abilitiesIn, type Caller, readLogLevel } from './caller.js'
import { LIST_CHANGES, type Listener } from './changes.js'
import { busy } from './pool.js'
import type { Reply } from './reply.js'
import {
  INVALID_PARAMS,
  type Json,
  KEYS,
  pick,
  RpcError,
  SESSION_VERSIONS,
  STATELESS_VERSION,
} from './rpc.js'
import { screen, screenError } from './screen.js'
import { newSessionId, type Session } from './sessions.js'
import type { Tools } from './tools.js'
import type { Upstream } from './upstream.js'

/** Supplied by the build. */
declare const VERSION: string

const MAX_LISTENERS = 2048
const MAX_URIS = 32
const MAX_URI_LENGTH = 1024

export interface Request {
  id: unknown
  method: string
  /** As the buyer sent them. */
  sent: Json
  ruling: GatewayRuling
  caller: Caller
  session: Session | undefined
  reply: Reply
  visit: Visit
}

export class Methods {
  readonly #free: { resources: boolean; prompts: boolean }
  #isDraining = false

  constructor(
    readonly shop: Shop,
    readonly upstream: Upstream,
    readonly tools: Tools,
  ) {
    const [resources, prompts] = shop.core.runNow('freeKinds', null)
    this.#free = { resources, prompts }
  }

  get serverInfo(): Json {
    return this.upstream.server.info ?? { name: 'farebox', version: VERSION }
  }

  async answer(request: Request): Promise<Json> {
    const { method, sent, ruling, caller, visit } = request
    const { instructions } = this.upstream.server
    switch (method) {
      case 'initialize': {
        const abilities = abilitiesIn(sent.capabilities, this.shop.plan.roots)
        visit.response.setHeader('mcp-session-id', newSessionId(abilities))
        const protocolVersion =
          SESSION_VERSIONS.find((it) => it === sent.protocolVersion) ?? SESSION_VERSIONS[0]
        return {
          protocolVersion,
          capabilities: this.#capabilities(),
          serverInfo: this.serverInfo,
          instructions,
        }
      }
      case 'server/discover':
        return {
          supportedVersions: [STATELESS_VERSION],
          capabilities: this.#capabilities(),
          instructions,
        }
      case 'ping':
        return {}
      case 'tools/list':
        return this.tools.list(caller)
      case 'logging/setLevel':
      case 'resources/subscribe':
      case 'resources/unsubscribe':
        return this.#changeSession(request)
      case 'subscriptions/listen':
        return this.#listen(request)
    }
    const params = pick(sent, ruling.members)
    if (ruling.metaKeys.length > 0) params._meta = pick(sent._meta, ruling.metaKeys)
    if (ruling.rule !== null)
      return this.tools.call({ rule: ruling.rule, sent, params, caller, visit })
    // A second spelling of the type could name what is not free.
    if (params.ref) params.ref = pick(params.ref, ['type', 'name', 'uri'])
    try {
      return screen(this.shop, await this.upstream.request({ method, params, caller }))
    } catch (error) {
      throw screenError(this.shop, error)
    }
  }

  /** Opens a session's own stream. Says whether there was room. */
  openStream(session: Session, reply: Reply): boolean {
    const send = (method: string, params: Json) => void reply.send({ method, params })
    const lists = this.#lists().map((filter) => LIST_CHANGES[filter] as string)
    const listener = { lists, uris: session.uris, send, end: () => reply.end() }
    if (!this.#add(listener, reply)) return false
    session.stream?.reply.end()
    session.stream = { reply, listener }
    reply.response.once('close', () => {
      if (session.stream?.reply === reply) session.stream = undefined
    })
    reply.open()
    void this.upstream.changes.update()
    return true
  }

  beginDrain(): void {
    this.#isDraining = true
    for (const listener of this.upstream.changes.listeners) listener.end()
  }

  /** Tasks and extensions are left out: none of their methods has a rule. */
  #capabilities(): Json {
    const { logging, completions, ...others } = this.upstream.server.capabilities
    const [resources, prompts] = (['resources', 'prompts'] as const).map((it) =>
      this.#free[it] ? others[it] : undefined,
    )
    return {
      tools: { listChanged: true },
      logging,
      resources,
      prompts,
      completions: (resources ?? prompts) && completions,
    }
  }

  #lists(): string[] {
    const capabilities = this.#capabilities()
    return Object.keys(LIST_CHANGES).filter(
      (it) => capabilities[it.replace('ListChanged', '')]?.listChanged,
    )
  }

  async #changeSession({ method, sent, session }: Request): Promise<Json> {
    if (!session) throw new RpcError(INVALID_PARAMS, 'This needs a session.')
    if (method === 'logging/setLevel') session.logLevel = readLogLevel(sent.level)
    else if (method === 'resources/unsubscribe') session.uris.delete(sent.uri)
    else session.uris.add(checkUris([...session.uris, sent.uri]).at(-1) as string)
    const link = this.upstream.linkOf(session.id)
    if (link) await this.upstream.inform(link, { logLevel: session.logLevel, session })
    if (method !== 'logging/setLevel') await this.upstream.changes.update()
    return {}
  }

  async #listen({ id, sent, reply, caller }: Request): Promise<Json> {
    const asked = Object(sent.notifications)
    const filters = this.#lists().filter((filter) => asked[filter] === true)
    const uris = this.#capabilities().resources?.subscribe
      ? checkUris([asked.resourceSubscriptions ?? []].flat())
      : []
    const _meta = { [KEYS.subscription]: id }
    const send = (method: string, params: Json) =>
      void reply.send({ method, params: { ...params, _meta } })
    const lists = filters.map((filter) => LIST_CHANGES[filter] as string)
    // It hears nothing until it has been acknowledged.
    const listener: Listener = { lists, uris: new Set(uris), send() {}, end() {} }
    const ended = new Promise<void>((resolve) => {
      listener.end = resolve
      caller.signal.addEventListener('abort', () => resolve())
    })
    if (!reply.canStream || !this.#add(listener, reply)) throw busy()
    await this.upstream.changes.update()
    const notifications: Json = Object.fromEntries(filters.map((filter) => [filter, true]))
    if (uris.length > 0) notifications.resourceSubscriptions = uris
    send('notifications/subscriptions/acknowledged', { notifications })
    listener.send = send
    if (lists.length + uris.length > 0) await ended
    return { _meta }
  }

  #add(listener: Listener, { response }: Reply): boolean {
    const { changes } = this.upstream
    if (this.#isDraining || response.closed || changes.listeners.size >= MAX_LISTENERS) return false
    changes.listeners.add(listener)
    response.once('close', () => {
      changes.listeners.delete(listener)
      if (listener.uris.size > 0) void changes.update()
    })
    return true
  }
}

function checkUris(uris: unknown[]): string[] {
  const isUri = (it: unknown): it is string => typeof it === 'string' && it.length <= MAX_URI_LENGTH
  if (new Set(uris).size <= MAX_URIS && uris.every(isUri)) return uris
  throw new RpcError(
    INVALID_PARAMS,
    'A client may subscribe to 32 URIs, of 1,024 characters at most.',
  )
}
