// The one loop that drives both engines. It is not built on wasm-bindgen-futures, whose shared
// queue would resume one request's work in another request's I/O context in workerd.

import type { Effect, EffectReport, FailureKind, Step } from '../boundary.generated.js'
import type { EngineTask, WaitUntil } from '../engine.js'
import { FareboxError, fromEngine } from '../errors.js'
import { type HeldText, heldIn, restore } from './held-text.js'
import type { Fault, Host } from './host.js'
import { exchange, httpFailure } from './http.js'
import { isMapLike, refusePromises, toJson } from './json.js'
import type { Callback } from './options.js'

type Request = Extract<Effect, { type: 'get' | 'swap' | 'books' | 'call' | 'http' }>

type Reply = { id: number; json: string } | { id: number; failure: FailureKind }

/** An effect whose reply has yet to come. */
interface Outstanding {
  /** When a sleep ends, or a request is given up. */
  afterMs: number | null
  request?: Request
  timer?: ReturnType<typeof setTimeout>
  abort?: AbortController | undefined
}

/** What one operation adds to its service. */
export interface TaskContext {
  /** Functions that the core calls by name, such as `run`. */
  callbacks?: Record<string, Callback> | undefined
  waitUntil?: WaitUntil | undefined
  /** Its timers keep no process alive, and no `waitUntil` hears of it. */
  isBackground?: boolean
}

/** A longer delay would overflow, and fire at once. */
const MAX_DELAY_MS = 2 ** 31 - 1

const ignore = () => {}

const isThenable = (value: unknown): value is PromiseLike<unknown> =>
  typeof (value as PromiseLike<unknown> | null)?.then === 'function'

export class TaskDriver {
  readonly #task: EngineTask
  readonly #host: Host
  readonly #callbacks: Map<string, Callback>
  readonly #context: TaskContext
  readonly #replies: Reply[] = []
  readonly #outstanding = new Map<number, Outstanding>()
  #exceptions: Map<number, unknown> | undefined
  #held: HeldText | undefined
  #finished = false
  #resolve: (value: unknown) => void = ignore
  #reject: (error: unknown) => void = ignore

  constructor(
    task: EngineTask,
    host: Host,
    callbacks: Map<string, Callback>,
    context: TaskContext,
  ) {
    this.#task = task
    this.#host = host
    this.#callbacks = callbacks
    this.#context = context
  }

  run(): Promise<unknown> {
    const outcome = new Promise((resolve, reject) => {
      this.#resolve = resolve
      this.#reject = reject
    })
    this.#advance()
    if (!this.#finished && !this.#context.isBackground) this.#keepAlive(outcome)
    return outcome
  }

  /** Steps until the task ends or must wait. Replies that are ready cost no promise or timer. */
  #advance(): void {
    try {
      do {
        const step: Step = JSON.parse(this.#step(this.#replies.shift()))
        for (const effect of step.effects) this.#start(effect)
        for (const id of step.cancel ?? []) this.#forget(id)?.abort?.abort()
        if (step.error) throw fromEngine(step.error)
        if ('value' in step) {
          this.#resolve(step.value)
          this.#finish()
          return
        }
      } while (this.#replies.length > 0)
      this.#armTimers()
    } catch (error) {
      this.#reject(error)
      this.#finish()
    }
  }

  #step(reply: Reply | undefined): string {
    const now = this.#host.now()
    if (reply === undefined) return this.#task.start(now)
    if ('json' in reply) return this.#task.resume(reply.id, reply.json, now)
    return this.#task.fail(reply.id, reply.failure, now)
  }

  #start(effect: Effect): void {
    if (effect.type === 'sleep') this.#outstanding.set(effect.id, { afterMs: effect.ms })
    else if (effect.type === 'notify') this.#notify(effect.name, effect.argument)
    else if (effect.type === 'report') this.#report(effect)
    else this.#request(effect)
  }

  #request(request: Request): void {
    const abort = request.type === 'http' ? new AbortController() : undefined
    try {
      const result = this.#perform(request, abort)
      if (!isThenable(result)) {
        this.#replies.push(this.#answer(request, result))
        return
      }
      this.#outstanding.set(request.id, { afterMs: request.timeoutMs, request, abort })
      Promise.resolve(result).then(
        (value) => this.#deliver(this.#answer(request, value)),
        (error) => this.#deliver(this.#failure(request, error)),
      )
    } catch (error) {
      this.#replies.push(this.#failure(request, error))
    }
  }

  #perform(request: Request, abort: AbortController | undefined): unknown {
    const { store, books, fetch, publicFetch } = this.#host
    switch (request.type) {
      case 'get':
        return store.get(request.key)
      case 'swap': {
        const expiresAt = request.keepMs === null ? null : Date.now() + request.keepMs
        return store.swap(request.key, request.expectedVersion, request.value, expiresAt)
      }
      case 'books':
        return books?.ask(request.request)
      case 'call':
        return this.#call(request.name, request.argument)
      case 'http':
        return exchange(
          request.publicOnly ? publicFetch : fetch,
          request,
          (abort as AbortController).signal,
        )
    }
  }

  #call(name: string, argument: unknown): unknown {
    const callback = (this.#context.callbacks?.[name] ?? this.#callbacks.get(name)) as Callback
    return callback((this.#held ? restore(argument, this.#held) : argument) as never)
  }

  #answer(request: Request, value: unknown): Reply {
    try {
      if (request.type === 'call' && request.name === 'run') refusePromises(value)
      this.#held ??= heldIn(value)
      return { id: request.id, json: toJson(isMapLike(value) ? Object.fromEntries(value) : value) }
    } catch (error) {
      return this.#failure(request, error)
    }
  }

  #failure({ id, type }: Request, error: unknown, kind?: FailureKind): Reply {
    this.#exceptions ??= new Map()
    // The first is the cause; aborting a request that timed out raises a second.
    if (!this.#exceptions.has(id)) this.#exceptions.set(id, error)
    if (kind) return { id, failure: kind }
    if (type === 'http') return { id, failure: httpFailure(error) }
    const isFull = type === 'swap' && (error as FareboxError | null)?.code === 'store_full'
    return { id, failure: isFull ? 'full' : 'other' }
  }

  /** A reply that comes after its timeout, its cancellation or the task's end is dropped. */
  #deliver(reply: Reply): void {
    if (!this.#forget(reply.id)) return
    this.#replies.push(reply)
    this.#advance()
  }

  #armTimers(): void {
    for (const [id, waiting] of this.#outstanding) {
      if (waiting.afterMs === null || waiting.timer !== undefined) continue
      const delay = Math.min(waiting.afterMs, MAX_DELAY_MS)
      waiting.timer = setTimeout(() => this.#timeIsUp(id, waiting), delay)
      if (this.#context.isBackground) (waiting.timer as { unref?(): void }).unref?.()
    }
  }

  #timeIsUp(id: number, { request, abort, afterMs }: Outstanding): void {
    if (!request) {
      this.#deliver({ id, json: 'null' })
      return
    }
    abort?.abort()
    const error = new FareboxError('TIMEOUT', `No answer came within ${afterMs} ms.`)
    this.#deliver(this.#failure(request, error, 'timeout'))
  }

  #forget(id: number): Outstanding | undefined {
    const waiting = this.#outstanding.get(id)
    this.#outstanding.delete(id)
    if (waiting?.timer !== undefined) clearTimeout(waiting.timer)
    return waiting
  }

  #finish(): void {
    this.#finished = true
    for (const id of this.#outstanding.keys()) this.#forget(id)?.abort?.abort()
    this.#task.free()
  }

  #notify(name: string, argument: unknown): void {
    this.#detach(
      () => this.#call(name, argument),
      (error) => this.#tell(error, { code: 'observer_failed', message: `\`${name}\` threw.` }),
    )
  }

  #report({ code, message, cause: id, original }: EffectReport): void {
    const cause = id === undefined ? undefined : this.#exceptions?.get(id)
    const wrap = () => new FareboxError(code, message, cause === undefined ? {} : { cause })
    this.#tell(original && cause !== undefined ? cause : wrap(), { code, message })
  }

  #tell(error: unknown, fault: Fault): void {
    this.#detach(() => this.#host.onError(error, fault), ignore)
  }

  /** Runs an observer without waiting for it. */
  #detach(observer: () => unknown, onFailure: (error: unknown) => void): void {
    try {
      const result = observer()
      if (isThenable(result)) this.#keepAlive(Promise.resolve(result).catch(onFailure))
    } catch (error) {
      onFailure(error)
    }
  }

  #keepAlive(work: Promise<unknown>): void {
    for (const waitUntil of [this.#context.waitUntil, this.#host.waitUntil]) {
      if (!waitUntil) continue
      try {
        waitUntil(work.then(ignore, ignore))
        return
      } catch {
        // It was parted from its `ctx`, or there is no request. The work goes on regardless.
      }
    }
  }
}
