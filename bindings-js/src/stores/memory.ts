import type { Engine, EngineMemoryStore } from '../engine.js'
import { badOption, FareboxError } from '../errors.js'
import { withBooks } from './books.js'
import type { Store, SyncStore } from './store.js'

export interface MemoryStoreOptions {
  /** Default: 128 MiB. */
  maxBytes?: number | undefined
}

const DEFAULT_STORE = Symbol.for('farebox.defaultStore')

type Shared = { [DEFAULT_STORE]?: SyncStore }

/** By method, so that a store whose `get` or `swap` has been replaced is not taken for ours. */
const ENTRIES = new WeakMap<object, EngineMemoryStore>()

/** What `engine` can use directly in place of the store, if anything. */
export function entriesOf(store: Store, engine: Engine): EngineMemoryStore | undefined {
  const entries = ENTRIES.get(store.get)
  const isWhole = entries === ENTRIES.get(store.swap)
  return isWhole && entries instanceof engine.MemoryStore ? entries : undefined
}

export const isMemoryStore = (store: Store): boolean =>
  ENTRIES.has(store.get) || store === (globalThis as Shared)[DEFAULT_STORE]

export function createMemoryStore(engine: Engine, options: MemoryStoreOptions = {}): SyncStore {
  const { maxBytes } = options
  if (maxBytes !== undefined && !(Number.isSafeInteger(maxBytes) && maxBytes > 0)) {
    throw badOption('maxBytes', 'must be a whole number above zero')
  }
  const entries = new engine.MemoryStore(maxBytes)
  let since = Date.now()
  const store: SyncStore = {
    // 0 at a Worker's global scope, where the clock has not started.
    get memorySince() {
      since ||= Date.now()
      return since
    },
    get: (key) => JSON.parse(entries.get(key, Date.now())),
    swap(key, expectedVersion, value, expiresAt) {
      const swapped = entries.swap(key, expectedVersion, value, expiresAt, Date.now())
      if (typeof swapped === 'boolean') return swapped
      throw new FareboxError('store_full', 'The memory store has no room for a new key.')
    },
  }
  ENTRIES.set(store.get, entries).set(store.swap, entries)
  return withBooks(store, {
    bookkeeping: 'atomic',
    ask: (request) => JSON.parse(entries.books(JSON.stringify(request), Date.now())),
  })
}

/** One for the whole process, whichever engines and copies of this package it has loaded. */
export function defaultStore(engine: Engine): SyncStore {
  const shared = globalThis as Shared
  shared[DEFAULT_STORE] ??= createMemoryStore(engine)
  return shared[DEFAULT_STORE]
}
