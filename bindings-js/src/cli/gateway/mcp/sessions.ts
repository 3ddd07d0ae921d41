// The sessions of clients that have them. An id is a secret and the client's abilities, so any
// replica can serve it, and what is kept here can be forgotten.

import { randomBytes, randomUUID } from 'node:crypto'
import { deferred } from '../../../driver/deferred.js'
import { type Abilities, canAnswer, isAtLeast, limited } from './caller.js'
import { type Listener, tell } from './changes.js'
import type { Owner } from './link.js'
import type { Reply } from './reply.js'
import { INTERNAL_ERROR, isObject, type Json, METHOD_NOT_FOUND, RpcError } from './rpc.js'

const MAX_SESSIONS = 4096
const ID = /^[\w-]{32}\.([a-z]{0,8})$/

export const newSessionId = (abilities: Abilities) =>
  `${randomBytes(24).toString('base64url')}.${abilities}`

/** The question as a client may see it. Throws if that client could not answer it. */
export function questionFor(abilities: Abilities, method: string, given: Json): Json {
  const { _meta, task: _, ...params } = given
  if (canAnswer(abilities, method, params)) return { method, params }
  throw new RpcError(METHOD_NOT_FOUND, `The client does not answer ${method}.`)
}

export class Session implements Owner {
  logLevel: string | undefined
  readonly uris = new Set<string>()
  /** Its requests under way, by their ids as JSON. */
  readonly requests = new Map<string, AbortController>()
  /** Its own stream, while that is open. */
  stream: { reply: Reply; listener: Listener } | undefined
  readonly #questions = new Map<unknown, PromiseWithResolvers<Json>>()

  constructor(
    readonly id: string,
    readonly abilities: Abilities,
    readonly patienceMs: number,
  ) {}

  get isIdle(): boolean {
    return !this.stream && this.requests.size === 0
  }

  notify(method: string, params: Json, reply = this.stream?.reply): void {
    if (method === 'notifications/message') {
      if (isAtLeast(params.level, this.logLevel ?? 'debug')) reply?.send({ method, params })
    } else if (method === 'notifications/elicitation/complete') reply?.send({ method, params })
    else if (this.stream) tell(this.stream.listener, method, params)
  }

  async ask(
    method: string,
    given: Json,
    signal: AbortSignal,
    reply = this.stream?.reply,
  ): Promise<Json> {
    signal.throwIfAborted()
    const [id, answer] = [randomUUID(), deferred<Json>()]
    const question = questionFor(this.abilities, method, given)
    // The stateless protocol has no such id, and the one with sessions requires it.
    if (given.mode === 'url') question.params.elicitationId ??= id
    if (!reply?.send({ id, ...question }))
      throw new RpcError(INTERNAL_ERROR, 'The client is not listening.')
    const withdraw = () => {
      reply.send({ method: 'notifications/cancelled', params: { requestId: id } })
      answer.reject(new RpcError(INTERNAL_ERROR, 'The client did not answer.'))
    }
    const timer = setTimeout(withdraw, this.patienceMs)
    signal.addEventListener('abort', withdraw)
    this.#questions.set(id, answer)
    try {
      return await answer.promise
    } finally {
      clearTimeout(timer)
      signal.removeEventListener('abort', withdraw)
      this.#questions.delete(id)
    }
  }

  /** Says whether that question is open here. */
  answer({ id, result, error }: Json): boolean {
    const question = this.#questions.get(id)
    if (isObject(result)) question?.resolve(result)
    else question?.reject(RpcError.from(error))
    return question !== undefined
  }
}

export class Sessions {
  /** The one that was used longest ago comes first. */
  readonly #known = new Map<string, Session>()

  constructor(
    readonly withRoots: boolean,
    readonly patienceMs: number,
  ) {}

  /** Nothing for an id that no gateway could have made. */
  get(id: string): Session | undefined {
    const abilities = ID.exec(id)?.[1]
    if (abilities === undefined) return undefined
    const session =
      this.#known.get(id) ?? new Session(id, limited(abilities, this.withRoots), this.patienceMs)
    this.#known.delete(id)
    for (const [oldId, old] of this.#known) {
      if (this.#known.size < MAX_SESSIONS) break
      if (old.isIdle) this.#known.delete(oldId)
    }
    this.#known.set(id, session)
    return session
  }

  /** For a link, which may outlast what is kept of its session. */
  ownerOf(id: string): Owner {
    const session = () => this.get(id) as Session
    return {
      notify: (method, params) => session().notify(method, params),
      ask: (method, params, signal) => session().ask(method, params, signal),
    }
  }

  end(session: Session): void {
    for (const request of session.requests.values()) request.abort()
    session.stream?.reply.end()
    this.#known.delete(session.id)
  }
}
