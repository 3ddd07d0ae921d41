// Lets a stateless buyer answer a server that asks in the middle of a call. The call waits here,
// while the buyer gets `input_required` and calls again.

import { createHash, randomUUID } from 'node:crypto'
import { deferred } from '../../../driver/deferred.js'
import type { Caller } from './caller.js'
import { isObject, type Json } from './rpc.js'

const PREFIX = 'farebox.'
const MAX_ANSWERS = 1000

type Work = (params: Json, caller: Caller) => Promise<Json>

const digest = (value: unknown) =>
  createHash('sha256').update(JSON.stringify(value)).digest('base64url')

class Conversation {
  readonly id = randomUUID()
  readonly outcome: Promise<Json>
  readonly stop = new AbortController()
  readonly #open = new Map<string, { request: Json; answer: PromiseWithResolvers<Json> }>()
  readonly #asked = new Map<string, number>()
  #news = deferred<undefined>()
  #caller: Caller | undefined

  constructor(
    readonly answers: Json,
    params: Json,
    caller: Caller,
    work: Work,
  ) {
    this.outcome = work(params, {
      ...caller,
      signal: this.stop.signal,
      notify: (method, params) => this.#caller?.notify(method, params),
      // The buyer's own `ask` refuses what it cannot answer, and has no way to ask the rest.
      ask: (method, params, signal) =>
        caller.ask(method, params, signal).then((request) => this.#ask(request, signal)),
    })
  }

  /** Gives the result, or nothing if there are questions. */
  async round(caller: Caller, responses: Json): Promise<Json | undefined> {
    for (const [key, { answer }] of this.#open) {
      if (!isObject(responses[key])) continue
      this.answers[key] = responses[key]
      this.#open.delete(key)
      answer.resolve(responses[key])
    }
    if (this.#open.size > 0) return undefined
    const stop = () => this.stop.abort()
    if (caller.signal.aborted) stop()
    caller.signal.addEventListener('abort', stop)
    this.#caller = caller
    this.#news = deferred()
    try {
      return await Promise.race([this.outcome, this.#news.promise])
    } finally {
      this.#caller = undefined
      caller.signal.removeEventListener('abort', stop)
    }
  }

  /** The state holds the answers so far, with which another replica can run the call afresh. */
  questions(): Json {
    const inputRequests = Object.fromEntries([...this.#open].map(([key, it]) => [key, it.request]))
    const answers = Buffer.from(JSON.stringify(this.answers)).toString('base64url')
    return {
      resultType: 'input_required',
      inputRequests,
      requestState: `${PREFIX}${this.id}.${answers}`,
    }
  }

  #ask(request: Json, signal: AbortSignal): Json | Promise<Json> {
    const name = digest(request).slice(0, 16)
    this.#asked.set(name, (this.#asked.get(name) ?? 0) + 1)
    const key = `${name}-${this.#asked.get(name)}`
    if (isObject(this.answers[key])) return this.answers[key]
    const answer = deferred<Json>()
    this.#open.set(key, { request, answer })
    signal.addEventListener('abort', () => this.#open.delete(key) && answer.reject(signal.reason))
    this.#news.resolve(undefined)
    return answer.promise
  }
}

export class Rounds {
  readonly #waiting = new Map<string, { conversation: Conversation; timer: NodeJS.Timeout }>()

  constructor(readonly patienceMs: number) {}

  /** A call goes on only for the same request and payer, so that a cheap call cannot finish a dear one. */
  async serve(
    method: string,
    params: Json,
    payer: string | undefined,
    caller: Caller,
    work: Work,
  ): Promise<Json> {
    const { requestState, inputResponses, ...plain } = params
    const isOurs = typeof requestState === 'string' && requestState.startsWith(PREFIX)
    const [, id, saved = ''] = isOurs ? requestState.split('.') : []
    const keyOf = (id?: string) =>
      digest([id, method, params.name, params.uri, params.arguments, payer])
    const responses = answersIn(isOurs && inputResponses)
    const conversation =
      (isOurs && this.#resume(keyOf(id))) ||
      new Conversation(
        { ...readAnswers(saved), ...responses },
        isOurs ? plain : params,
        caller,
        work,
      )
    const result = await conversation.round(caller, responses)
    if (result) return result

    const key = keyOf(conversation.id)
    const timer = setTimeout(() => conversation.stop.abort(), this.patienceMs).unref()
    const forget = () => this.#resume(key)
    this.#waiting.set(key, { conversation, timer })
    conversation.outcome.then(forget, forget)
    return conversation.questions()
  }

  #resume(key: string): Conversation | undefined {
    const { conversation, timer } = this.#waiting.get(key) ?? {}
    clearTimeout(timer)
    this.#waiting.delete(key)
    return conversation
  }
}

/** They are copied for each round, so there must be few. */
const answersIn = (given: unknown): Json =>
  isObject(given) && Object.keys(given).length <= MAX_ANSWERS ? given : {}

function readAnswers(saved: string): Json {
  try {
    return saved ? answersIn(JSON.parse(Buffer.from(saved, 'base64url').toString())) : {}
  } catch {
    return {}
  }
}
