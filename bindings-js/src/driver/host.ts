import type { Environment } from '../boundary.generated.js'
import type { EngineMemoryStore, Runtime, WaitUntil } from '../engine.js'
import { badOption, FareboxError } from '../errors.js'
import { booksOf, type StoreBooks } from '../stores/books.js'
import { defaultStore, entriesOf } from '../stores/memory.js'
import type { Store } from '../stores/store.js'
import { callCore } from './functions.js'
import type { Fetch, Send } from './http.js'

/** The options that the binding serves itself. Every service takes them. */
export interface HostOptions {
  /** Where records are kept. Default: a file for real money, or else memory. See docs/stores.md. */
  store?: Store | undefined
  /** Default: the global `fetch`. It must not retry. */
  fetch?: Fetch | undefined
  /** Unix milliseconds. */
  now?: (() => number) | undefined
  /** Gives `length` unpredictable bytes. */
  random?: ((length: number) => Uint8Array) | undefined
  /** Hears of faults, which otherwise go to stderr. */
  onError?: ((error: unknown, fault: Fault) => unknown) | undefined
  /** Keeps work alive after a disconnect. Workers need none: theirs is found. */
  waitUntil?: WaitUntil | undefined
}

export interface Fault {
  /** A stable identifier. */
  code: string
  message: string
}

export interface Host {
  store: Store
  /** As the store had them when the core was told of its bookkeeping. */
  books?: StoreBooks | undefined
  /** The store, if the core can use it without asking. */
  directStore(): EngineMemoryStore | undefined
  fetch: Fetch
  /** For a URL that a stranger chose. */
  publicFetch: Send
  now(): number
  entropy(): Uint8Array
  /** May give a promise, and may fail. */
  onError(error: unknown, fault: Fault): unknown
  waitUntil: WaitUntil | undefined
}

const ENTROPY_BYTES = 32

/** Separates what the binding serves from what the core reads. */
export function takeHost(runtime: Runtime, options: Record<string, unknown>) {
  const { store, fetch, now, random, onError, waitUntil, ...rest } = options as HostOptions
  for (const [name, value] of Object.entries({ fetch, now, random, onError, waitUntil })) {
    if (value != null && typeof value !== 'function') throw badOption(name, 'must be a function')
  }
  if (store != null && (typeof store.get !== 'function' || typeof store.swap !== 'function')) {
    throw badOption('store', 'must have `get` and `swap`, as sqliteStore(path) and the others do')
  }
  // Looked up for each request, so that instrumentation installed later is used.
  const send: Fetch = fetch ?? ((url, init) => globalThis.fetch(url, init))
  const isPublic = (address: string) => callCore(runtime.engine, 'isPublicAddress', address)
  const host: Host = {
    store: store ?? defaultStore(runtime.engine),
    // It would go by the task's clock, and the user's `now` must expire nothing.
    directStore: () => (now ? undefined : entriesOf(host.store, runtime.engine)),
    fetch: send,
    publicFetch: fetch ?? runtime.publicFetch?.(isPublic) ?? send,
    now: now ? () => Number(now()) : () => Date.now(),
    entropy: random ? () => drawFrom(random) : drawFromPool,
    onError: onError ?? printFault,
    waitUntil: waitUntil ?? runtime.waitUntil,
  }
  host.books = booksOf(host.store)
  const { memorySince } = host.store
  const environment: Environment = {
    runtime: runtime.name,
    defaultStore: store == null,
    memorySince,
    bookkeeping: host.books?.bookkeeping ?? 'none',
    ownHttp: fetch != null,
  }
  return { host, environment, rest }
}

function drawFrom(random: (length: number) => Uint8Array): Uint8Array {
  const bytes = Uint8Array.from(random(ENTROPY_BYTES) ?? [])
  // Fewer would make tickets guessable, with no sign that anything was wrong.
  if (bytes.length < ENTROPY_BYTES) throw badOption('random', 'must return the bytes asked for')
  return bytes
}

let pool = new Uint8Array(0)

/** Asking the system costs about the same for one task's bytes as for a hundred tasks'. */
function drawFromPool(): Uint8Array {
  if (pool.length === 0) pool = crypto.getRandomValues(new Uint8Array(128 * ENTROPY_BYTES))
  const bytes = pool.subarray(0, ENTROPY_BYTES)
  pool = pool.subarray(ENTROPY_BYTES)
  return bytes
}

/** A library's message may quote a URL with its API key, or calldata with a signature. */
const MAYBE_SECRET = /\S{24,}|\w+:\/\/\S*/g

/** Text only: a client library's error object may hold the record or headers that it was sending. */
function printFault(error: unknown, { code, message }: Fault): void {
  const lines = [`farebox: ${code}: ${message}`]
  if (error instanceof FareboxError && error.message === message) {
    for (let cause = error.cause; cause != null && lines.length < 4; ) {
      lines.push(`  caused by ${String(cause).replace(MAYBE_SECRET, '…')}`)
      cause = (cause as Error).cause
    }
  } else {
    lines.push((error as Error | null)?.stack ?? String(error))
  }
  console.error(lines.join('\n'))
}

const WARNED = Symbol.for('farebox.warned')

export function warnOnce(warning: string): void {
  const shared = globalThis as { [WARNED]?: Set<string> }
  shared[WARNED] ??= new Set()
  if (shared[WARNED].has(warning)) return
  shared[WARNED].add(warning)
  console.warn(`farebox: ${warning}`)
}
