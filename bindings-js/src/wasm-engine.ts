// A trap, such as running out of memory, leaves a wasm instance with leaked memory and perhaps a
// held lock. So nothing that must last is kept in the instance that reads requests, and after a trap
// it is replaced.

import type { FailureKind } from './boundary.generated.js'
import type { Engine, EngineMemoryStore, EngineService, EngineTask } from './engine.js'
import { FareboxError } from './errors.js'

/** With the allocator's overhead, it fits in the 128 MiB that a Worker has. */
const DEFAULT_STORE_BYTES = 64 << 20

/** In characters. A task that has said and heard more than this is not kept for replaying. */
const MAX_LOG_LENGTH = 64 << 20

/**
 * For each gate. A stateless server prepares its tools for every request, and a Worker may have no
 * finalizers. So equal options share one object, and the oldest is freed to make room.
 */
const MAX_PREPARED = 1024

/** It alone refers to the objects inside it, so that dropping it frees all of its memory. */
interface Instance {
  engine: Engine
  services: WeakMap<object, EngineService>
  /** By gate, and then by kind and options. */
  prepared: WeakMap<EngineService, Map<string, EngineService>>
  tasks: WeakMap<object, EngineTask>
}

type Move = (task: EngineTask) => string

/** Out of memory for an argument, wasm-bindgen traps in a release build and throws in a debug one. */
const isTrap = (error: unknown) =>
  error instanceof WebAssembly.RuntimeError ||
  error instanceof RangeError ||
  (error as Error | null)?.message === 'invalid malloc request'

function failure(cause?: unknown): FareboxError {
  const message = 'The engine ran out of memory or failed. Send the same payment again.'
  return new FareboxError('ENGINE_FAILED', message, cause === undefined ? {} : { cause })
}

function remember<Key, Value>(
  map: { get(key: Key): Value | undefined; set(key: Key, value: Value): unknown },
  key: Key,
  make: () => Value,
): Value {
  const value = map.get(key) ?? make()
  map.set(key, value)
  return value
}

/** `instantiate` gives a new instance each time. */
export function wasmEngine(instantiate: () => Engine): Engine {
  const open = (): Instance => ({
    engine: instantiate(),
    services: new WeakMap(),
    prepared: new WeakMap(),
    tasks: new WeakMap(),
  })
  let current: Instance | undefined = open()

  /** Tries twice, since other requests may have used up the memory. */
  function attempt<T>(work: (instance: Instance) => T, isLast = false): T {
    current ??= open()
    try {
      return work(current)
    } catch (error) {
      if (!isTrap(error)) throw error
      current = undefined
      if (isLast) throw failure(error)
      return attempt(work, true)
    }
  }

  /** `find` gives its object in an instance, and makes it there if it is missing. */
  class Handle implements EngineService {
    readonly #find: (instance: Instance) => EngineService

    constructor(find: (instance: Instance) => EngineService) {
      this.#find = find
      attempt(find)
    }

    prepare(kind: string, options: string): EngineService {
      const key = `${kind} ${options}`
      return new Handle((instance) => {
        const gate = this.#find(instance)
        const prepared = remember(instance.prepared, gate, () => new Map())
        const child = remember(prepared, key, () => gate.prepare(kind, options))
        if (prepared.size > MAX_PREPARED) {
          const oldest = prepared.keys().next().value as string
          prepared.get(oldest)?.free?.()
          prepared.delete(oldest)
        }
        return child
      })
    }

    warnings(): string {
      return attempt((instance) => this.#find(instance).warnings())
    }

    task(operation: string, input: string, entropy: Uint8Array): EngineTask {
      return new Task((instance) => this.#find(instance).task(operation, input, entropy))
    }
  }

  class Service extends Handle {
    constructor(...settings: [string, string, string]) {
      super(({ engine, services }) =>
        remember(services, settings, () => new engine.Service(...settings)),
      )
    }
  }

  /** Equal inputs give equal steps, so a task moves to a new instance by hearing its replies again. */
  class Task implements EngineTask {
    readonly #create: (instance: Instance) => EngineTask
    #log: [Move, string][] | undefined = []
    #length = 0

    constructor(create: (instance: Instance) => EngineTask) {
      this.#create = create
    }

    start(now: number): string {
      return this.#step((task) => task.start(now))
    }

    resume(id: number, reply: string, now: number): string {
      this.#length += reply.length
      return this.#step((task) => task.resume(id, reply, now))
    }

    fail(id: number, kind: FailureKind, now: number): string {
      return this.#step((task) => task.fail(id, kind, now))
    }

    free(): void {
      current?.tasks.get(this)?.free()
      current?.tasks.delete(this)
    }

    #step(move: Move): string {
      const step = attempt((instance) => move(instance.tasks.get(this) ?? this.#replay(instance)))
      this.#length += step.length
      if (this.#length > MAX_LOG_LENGTH) this.#log = undefined
      this.#log?.push([move, step])
      return step
    }

    /** Steps can differ if the service had learnt something. The task then ends as in a crash. */
    #replay(instance: Instance): EngineTask {
      const task = this.#create(instance)
      instance.tasks.set(this, task)
      if (!this.#log?.every(([move, step]) => move(task) === step)) throw failure()
      return task
    }
  }

  return {
    call: (name, input) => attempt(({ engine }) => engine.call(name, input)),
    Service,
    MemoryStore: storesApart(instantiate),
  }
}

/** Memory stores have an instance of their own, which no request can make trap. */
function storesApart(instantiate: () => Engine): Engine['MemoryStore'] {
  let engine: Engine | undefined
  let trap: unknown

  /** An empty store would serve a payment twice, so a broken one stays broken. */
  function use<T>(work: () => T): T {
    if (trap) throw failure(trap)
    try {
      return work()
    } catch (error) {
      if (isTrap(error)) trap = error
      throw error
    }
  }

  return class implements EngineMemoryStore {
    readonly #entries: EngineMemoryStore

    constructor(maxBytes = DEFAULT_STORE_BYTES) {
      engine ??= instantiate()
      this.#entries = new engine.MemoryStore(maxBytes)
    }

    get(key: string, now: number): string {
      return use(() => this.#entries.get(key, now))
    }

    books(request: string, now: number): string {
      return use(() => this.#entries.books(request, now))
    }

    swap(...given: Parameters<EngineMemoryStore['swap']>): boolean | null | undefined {
      return use(() => this.#entries.swap(...given))
    }
  }
}
