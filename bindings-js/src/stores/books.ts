// How a store offers the seller's books. docs/engine.md has the contract.

import type { BooksRequest } from '../boundary.generated.js'
import type { MaybePromise, Store } from './store.js'

export interface StoreBooks {
  bookkeeping: 'atomic' | 'separate'
  ask(request: BooksRequest): MaybePromise<string[]>
}

/** Registered, since each store's entry point is bundled by itself. */
const BOOKS = Symbol.for('farebox.books')

interface Tie extends Pick<Store, 'get' | 'swap'> {
  books: StoreBooks
}

/** Ties books to a store's `get` and `swap`, which must be functions that no other store shares. */
export function withBooks<S extends Store>(store: S, books: StoreBooks): S {
  const tie: Tie = { get: store.get, swap: store.swap, books }
  Object.defineProperty(store.get, BOOKS, { value: tie, configurable: true })
  return store
}

/** A method that was replaced may keep records elsewhere, so such a store has no books. */
export function booksOf({ get, swap }: Store): StoreBooks | undefined {
  const tie = (get as { [BOOKS]?: Tie })[BOOKS]
  return tie?.get === get && tie.swap === swap ? tie.books : undefined
}
