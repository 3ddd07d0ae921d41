import { DurableObject } from 'cloudflare:workers'
import type { BooksRequest } from '../boundary.generated.js'
import { badOption } from '../errors.js'
import { withBooks } from './books.js'
import { answer, layOutBooks, sweepBooks } from './cloudflare-books.js'
import type { Store, Stored } from './store.js'

const SLOT = 'record'
/** Holds the layout's version, in an object that keeps books. */
const BOOKS = 'books'
const LAYOUT_VERSION = 1

interface Slot {
  layout: number
  /** UTF-8, since storage would spend two bytes a character on a string that is not Latin-1. */
  value: Uint8Array
  version: number
  expiresAt: number | null
}

/**
 * Holds one key, or one part of the books. Export it from your Worker, and list it under
 * `new_sqlite_classes`.
 * The runtime admits no other call while one awaits storage, which makes each method atomic.
 */
export class FareboxStore extends DurableObject {
  async read(): Promise<Stored | null> {
    const slot = await this.#liveSlot()
    if (!slot) return null
    const value = new TextDecoder('utf-8', { ignoreBOM: true }).decode(slot.value)
    return { value, version: slot.version }
  }

  async swap(expectedVersion: number, text: string, expiresAt: number | null): Promise<boolean> {
    if (((await this.#liveSlot())?.version ?? 0) !== expectedVersion) return false
    const { storage } = this.ctx
    const value = new TextEncoder().encode(text)
    const version = expectedVersion + 1
    await storage.put<Slot>(SLOT, { layout: LAYOUT_VERSION, value, version, expiresAt })
    await (expiresAt === null ? storage.deleteAlarm() : storage.setAlarm(expiresAt))
    return true
  }

  async books(request: BooksRequest): Promise<string[]> {
    const { storage } = this.ctx
    if (!(await this.#keepsBooks())) {
      // Reading alone leaves the object empty.
      if (request.op !== 'put') return []
      layOutBooks(storage)
      await storage.put(BOOKS, LAYOUT_VERSION)
    }
    const lines = answer(storage, request)
    if (request.op === 'put' && request.keepMs !== null) {
      const [expiresAt, alarm] = [Date.now() + request.keepMs, await storage.getAlarm()]
      if (alarm === null || alarm > expiresAt) await storage.setAlarm(expiresAt)
    }
    return lines
  }

  /** An object with no storage and no alarm ceases to exist. */
  async alarm(): Promise<void> {
    if (await this.#keepsBooks()) {
      const next = sweepBooks(this.ctx.storage)
      if (next !== undefined) await this.ctx.storage.setAlarm(next)
      return
    }
    const slot = await this.#liveSlot()
    if (!slot) await this.ctx.storage.deleteAll()
    else if (slot.expiresAt !== null) await this.ctx.storage.setAlarm(slot.expiresAt)
  }

  async #keepsBooks(): Promise<boolean> {
    const layout = await this.ctx.storage.get<number>(BOOKS)
    if (layout !== undefined && layout !== LAYOUT_VERSION) {
      throw new Error('A later release of Farebox wrote these books.')
    }
    return layout !== undefined
  }

  async #liveSlot(): Promise<Slot | undefined> {
    const slot = await this.ctx.storage.get<Slot>(SLOT)
    if (slot && slot.layout !== LAYOUT_VERSION) {
      throw new Error('A later release of Farebox wrote this record.')
    }
    return slot && (slot.expiresAt === null || slot.expiresAt > Date.now()) ? slot : undefined
  }
}

/** The binding of `FareboxStore` in a Worker's `env`. */
export interface StoreNamespace<Id> {
  idFromName(name: string): Id
  get(id: Id): unknown
}

/** A store with one Durable Object for each key, so that payments never queue behind each other. */
export function durableObjectStore<Id>(namespace: StoreNamespace<Id>): Store {
  if (typeof namespace?.idFromName !== 'function') {
    throw badOption('namespace', 'must be the Durable Object binding of the class FareboxStore')
  }
  // A stub belongs to the request that made it, and stays broken after an error.
  const stub = (key: string) => namespace.get(namespace.idFromName(key)) as FareboxStore
  const store: Store = {
    async get(key) {
      const stored = await stub(key).read()
      // A copy, without the disposer that RPC adds.
      return stored && { value: stored.value, version: stored.version }
    },
    swap: async (key, version, value, expiresAt) => stub(key).swap(version, value, expiresAt),
  }
  return withBooks(store, {
    bookkeeping: 'separate',
    ask: async (request) => [
      ...(await stub(`farebox:books:${request.part.toString(16)}`).books(request)),
    ],
  })
}
