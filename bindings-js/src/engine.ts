// What the wasm and the addon both export. docs/engine.md describes the text that crosses.

import type { FailureKind } from './boundary.generated.js'
import type { Send } from './driver/http.js'
import type { Store } from './stores/store.js'

export type Backend = 'native' | 'wasm'

export interface EngineTask {
  /** The wasm has none: its stores are in another instance. */
  useStore?(store: EngineMemoryStore): void
  start(now: number): string
  resume(id: number, reply: string, now: number): string
  fail(id: number, kind: FailureKind, now: number): string
  free(): void
}

export interface EngineService {
  /** Throws as the constructor does. */
  prepare(kind: string, options: string): EngineService
  /** Only the wasm has it. A task that is under way keeps what it needs. */
  free?(): void
  warnings(): string
  task(operation: string, input: string, entropy: Uint8Array): EngineTask
}

export interface EngineMemoryStore {
  get(key: string, now: number): string
  /** Takes a `BooksRequest`, and gives a list of texts. */
  books(request: string, now: number): string
  /** Gives no boolean when the store is full. */
  swap(
    key: string,
    version: number,
    value: string,
    expiresAt: number | null,
    now: number,
  ): boolean | null | undefined
}

export interface Engine {
  call(name: string, input: string): string
  /** Throws an `Error` whose message is the core's error as JSON. */
  Service: new (
    kind: string,
    options: string,
    environment: string,
  ) => EngineService
  MemoryStore: new (maxBytes?: number) => EngineMemoryStore
}

export type WaitUntil = (work: Promise<unknown>) => void

/** An engine, loaded in the way its surroundings need. Each file in `runtimes/` exports one. */
export interface Runtime {
  name: 'node' | 'workerd' | 'browser'
  backend: Backend
  engine: Engine
  /** Makes a sender that judges the address it connects to. Only Node shows that address. */
  publicFetch?: (isPublic: (address: string) => boolean) => Send
  /** Opens a file in the user's data folder, or throws what to do instead. Only Node has one. */
  openDataFile?: (name: string) => Store
  /** The path of a file in that folder, if it does not exist. */
  missingDataFile?: (name: string) => string | undefined
  waitUntil?: WaitUntil | undefined
}
