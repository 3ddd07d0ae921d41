// The MCP server behind the gateway: which versions it speaks, and which link serves whom.
//
// One link is shared. It lists the tools, and serves all calls of a stateless server. A server that
// has sessions may remember a buyer, and does not say for whom it logs or asks, so there each buyer
// gets a link of its own.

import { badSetting } from '../../flags.js'
import type { Command } from '../child.js'
import { now } from '../clock.js'
import { report } from '../log.js'
import { START_MS } from '../program.js'
import { Remote } from '../remote.js'
import type { Shop } from '../shop.js'
import { Supervisor } from '../supervisor.js'
import { type Abilities, allAbilities, type Caller } from './caller.js'
import { Changes, LIST_CHANGES } from './changes.js'
import { finish } from './finish.js'
import { Gone, Link, NoAnswer, type Owner, TooSlow } from './link.js'
import { busy, Pool } from './pool.js'
import { Rounds } from './rounds.js'
import { INTERNAL_ERROR, type Json, METHOD_NOT_FOUND, RpcError } from './rpc.js'
import { Stdio } from './stdio.js'
import { Streamable } from './streamable.js'
import { listTools, type ToolList } from './tool-list.js'

/** An old server may say nothing at all to `server/discover`. */
const DISCOVER_MS = 5000
const TOOLS_FRESH_MS = 60_000
/** Beyond these, anonymous callers would be in the way of those who pay. */
const MAX_FREE_REQUESTS = 256

const NOBODY: Owner = {
  notify() {},
  ask: () => Promise.reject(new RpcError(METHOD_NOT_FOUND, 'No client is there to be asked.')),
}

/** What a buyer's own link has been told, and has listed. */
interface OwnState {
  logLevel?: string | undefined
  uris: Set<string>
  tools?: ToolList
}

/** A buyer's request. `payer` is absent if it is free. */
interface Forwarded {
  method: string
  params: Json
  caller: Caller
  tool?: Json
  payer?: string | undefined
}

export class Upstream {
  readonly changes = new Changes()
  /** These two outlast a restart, so that buyers are challenged and can collect meanwhile. */
  server: Link['server'] = { capabilities: {} }
  #tools: ToolList = new Map()
  #toolsReadAt = 0
  #isStateless: boolean | undefined
  #hasSessions = false
  #freeRequests = 0
  readonly #shared: Supervisor<Link>
  readonly #pool: Pool
  readonly #rounds: Rounds
  readonly #own = new WeakMap<Link, OwnState>()
  /** Whether each tool has been seen to ask questions. */
  readonly #asks = new Map<string, boolean>()
  readonly #toolOf = new WeakMap<Caller, string>()

  constructor(
    readonly shop: Shop,
    readonly place: Remote | Command,
    readonly ownerOf: (session: string) => Owner,
  ) {
    this.#shared = new Supervisor(() => this.#openShared(), shop.metrics)
    this.#pool = new Pool(shop.plan, !(place instanceof Remote))
    this.#rounds = new Rounds(shop.plan.timeoutMs)
    shop.metrics.watch('upstream_sessions', () => this.#pool.size)
  }

  get isUp(): boolean {
    return this.#shared.current !== undefined
  }

  start(): Promise<void> {
    return this.#shared.start()
  }

  async close(): Promise<void> {
    await Promise.all([this.#pool.close(), this.#shared.stop()])
    if (this.place instanceof Remote) this.place.close()
  }

  /** As they were last listed. Not every server says when they change. */
  tools(): ToolList {
    const link = this.#shared.current
    if (link && now() - this.#toolsReadAt > TOOLS_FRESH_MS) this.#readTools(link).catch(() => {})
    return this.#tools
  }

  tool(name: string, { session }: Caller): Json | undefined {
    const own = this.#pool.find(session?.id)
    return (own && this.#stateOf(own).tools?.get(name)) ?? this.tools().get(name)
  }

  /** A session may have gained tools of its own. */
  async toolsFor({ session }: Caller): Promise<ToolList> {
    const own = this.#pool.find(session?.id)
    const tools = own && (await listTools(own).catch(() => undefined))
    if (own) this.#stateOf(own).tools = tools
    return tools ?? this.tools()
  }

  /** A session's own link, if it has one. */
  linkOf(session: string): Link | undefined {
    return this.#pool.find(session)
  }

  release(session: string): Promise<void> {
    return this.#pool.release(session)
  }

  /** Rejects with an `RpcError`, or with the reason of the caller's signal. */
  async request(request: Forwarded): Promise<Json> {
    const { method, params, caller, payer } = request
    const work = (params: Json, caller: Caller) => this.#request({ ...request, params, caller })
    try {
      const mayBeAsked = caller.isStateless && caller.abilities
      return await (mayBeAsked
        ? this.#rounds.serve(method, params, payer, caller, work)
        : work(params, caller))
    } catch (error) {
      if (error instanceof RpcError || caller.signal.aborted) throw error
      if (error instanceof RangeError)
        throw new RpcError(INTERNAL_ERROR, 'The request is nested too deeply.')
      this.shop.metrics.add('upstream_failures_total')
      report(
        error instanceof NoAnswer ? `The upstream ${error.message}.` : (error as Error).message,
      )
      const what = error instanceof TooSlow ? 'took too long' : 'did not answer'
      throw new RpcError(INTERNAL_ERROR, `The server behind this gateway ${what}.`)
    }
  }

  async #request(request: Forwarded): Promise<Json> {
    const free = Number(request.payer === undefined)
    if (free && this.#freeRequests >= MAX_FREE_REQUESTS) throw busy()
    this.#freeRequests += free
    try {
      return await this.#onLink(request).catch((error) =>
        error instanceof Gone ? this.#onLink(request) : Promise.reject(error),
      )
    } finally {
      this.#freeRequests -= free
    }
  }

  async #onLink({ method, params, caller, tool, payer }: Forwarded): Promise<Json> {
    const work = (link: Link, caller: Caller) => finish(link, method, params, caller, tool)
    const { session, abilities, signal } = caller
    if (!this.#needsOwnLink(caller, tool, payer)) {
      if (tool) this.#toolOf.set(caller, tool.name)
      return work(await this.#shared.get(), caller)
    }
    const owner = session?.id ?? (payer && `${payer} ${abilities}`)
    const open = () => this.#connect(false, abilities, session ? this.ownerOf(session.id) : NOBODY)
    return this.#pool.use({ owner, isPaid: payer !== undefined, signal, open }, async (link) => {
      await this.inform(link, caller)
      if (owner || !tool || !abilities) return work(link, caller)
      const ask: Caller['ask'] = (...question) => {
        this.#asks.set(tool.name, true)
        return caller.ask(...question)
      }
      const result = await work(link, { ...caller, ask })
      if (!result.isError && !this.#asks.has(tool.name)) this.#asks.set(tool.name, false)
      return result
    })
  }

  #needsOwnLink({ session, abilities }: Caller, tool?: Json, payer?: string): boolean {
    if (this.shop.plan.shared || !this.#hasSessions) return false
    // Hosts read lists as they connect, and that must start no process.
    if (!tool) return this.#pool.find(session?.id) !== undefined
    // A tool that was written for sessions can ask only in one.
    if (this.#isStateless) return session !== undefined && abilities !== ''
    if (session || payer) return true
    // Nothing tells this buyer from the next, so it shares only a tool that leaves no trace.
    return !tool.annotations?.readOnlyHint || (this.#asks.get(tool.name) ?? abilities !== '')
  }

  /** Tells a buyer's own link what that buyer has asked to hear. */
  async inform(
    link: Link,
    { logLevel, session }: Pick<Caller, 'logLevel' | 'session'>,
  ): Promise<void> {
    const [state, { logging, resources }] = [this.#stateOf(link), link.server.capabilities]
    const uris = [...(session?.uris ?? [])].filter(
      (uri) => resources?.subscribe && !state.uris.has(uri),
    )
    const requests = uris.map((uri) => link.request('resources/subscribe', { uri }))
    if (logging && logLevel && logLevel !== state.logLevel) {
      requests.push(link.request('logging/setLevel', { level: logLevel }))
    }
    Object.assign(state, { logLevel, uris: new Set(session?.uris) })
    await Promise.allSettled(requests)
  }

  #stateOf(link: Link): OwnState {
    const state = this.#own.get(link) ?? { uris: new Set() }
    this.#own.set(link, state)
    return state
  }

  #connect(
    isStateless: boolean,
    abilities: Abilities,
    owner?: Owner,
    timeoutMs = START_MS,
  ): Promise<Link> {
    const {
      place,
      shop: { plan },
    } = this
    const transport =
      place instanceof Remote ? new Streamable(place, plan.upstreamHeaders) : new Stdio(place)
    return new Link(transport, isStateless, plan.timeoutMs, owner).greet(abilities, timeoutMs)
  }

  async #openShared(): Promise<Link> {
    const { shared, roots } = this.shop.plan
    // Some tools are listed only for a client that can answer their questions.
    const abilities = shared ? '' : allAbilities(roots)
    let link: Link | undefined
    try {
      const known = this.#isStateless
      if (known !== undefined) link = await this.#connect(known, abilities).catch(() => undefined)
      link ??= await this.#probe(abilities)
      await this.#adopt(link)
      return link
    } catch (error) {
      await link?.close()
      const problem =
        error instanceof RpcError ? `refused to start: ${error.message}` : (error as Error).message
      const name = this.place instanceof Remote ? this.place.url.host : this.place.words[0]
      throw badSetting(`The MCP server, ${name},`, problem.replace(/\.$/, ''))
    }
  }

  /** A connection keeps to the version of its first message, so each is tried on its own. */
  async #probe(abilities: Abilities): Promise<Link> {
    const began = now()
    const old = await this.#connect(false, abilities).catch((error: Error) => error)
    const isMute = old instanceof NoAnswer && !(this.place instanceof Remote)
    if (isMute) throw old
    const patienceMs = 2 * (now() - began) + DISCOVER_MS
    const stateless = await this.#connect(true, '', undefined, patienceMs).catch(() => undefined)
    const link = stateless ?? old
    if (link instanceof Error) throw link
    this.#isStateless = link.isStateless
    this.#hasSessions = old instanceof Link && old.transport.hasSession
    if (stateless && old instanceof Link) void old.close()
    return link
  }

  async #adopt(link: Link): Promise<void> {
    link.onStrayQuestion = (callers) => {
      for (const name of callers.map((it) => this.#toolOf.get(it)))
        if (name) this.#asks.set(name, true)
    }
    await this.#readTools(link)
    link.onNotification = (method, params) => {
      const hear = () => this.changes.hear(method, params)
      if (method === LIST_CHANGES.toolsListChanged) this.#readTools(link).then(hear, () => {})
      else hear()
    }
    this.server = link.server
    this.changes.attach(link)
  }

  async #readTools(link: Link): Promise<void> {
    this.#toolsReadAt = now()
    this.#tools = await listTools(link)
  }
}
