import type { BooksRequest, SaleIndex } from '../boundary.generated.js'
import { badOption } from '../errors.js'
import { withBooks } from './books.js'
import * as sql from './scripts/postgres.generated.js'
import type { Store } from './store.js'

/** A `Pool` from `pg`, or anything that runs each statement on its own, outside a transaction. */
export interface PostgresPool {
  query(statement: string, values: unknown[]): Promise<{ rows: Record<string, unknown>[] }>
  on?(event: 'error', listener: () => void): unknown
  listenerCount?(event: 'error'): number
}

const LISTS: Record<SaleIndex, string> = {
  all: sql.LIST_ALL,
  state: sql.LIST_STATE,
  tool: sql.LIST_TOOL,
  payer: sql.LIST_PAYER,
  transaction: sql.LIST_TRANSACTION,
}

/** A store in PostgreSQL, which makes its tables when it is first used. You close the pool. */
export function postgresStore(pool: PostgresPool): Store {
  // One connection never reconnects, and may be in the middle of its owner's transaction.
  if (typeof pool?.query !== 'function' || 'connectionParameters' in pool) {
    throw badOption(
      'pool',
      'must be a pool, such as new pg.Pool({ connectionString }), and not a client or a URL',
    )
  }
  // With no listener, a server's restart ends the process. The pool replaces the lost connection.
  if (pool.listenerCount?.('error') === 0) pool.on?.('error', () => {})

  // Not a shared promise: in a Worker, one that belongs to an ended request never settles.
  let isLaidOut = false
  async function run(statement: string, ...values: unknown[]) {
    if (!isLaidOut) await pool.query(sql.LAYOUT, [])
    isLaidOut = true
    return (await pool.query(statement, values)).rows
  }

  async function rowsFor(request: BooksRequest) {
    switch (request.op) {
      case 'list': {
        const { index, value, since, before, beforeId, limit } = request
        const values = index === 'all' ? [] : [value]
        return run(LISTS[index], since, before, beforeId, limit, ...values)
      }
      case 'due':
        return run(sql.DUE, request.limit)
      case 'remove':
        return run(sql.REMOVE, request.id, request.dueAt)
      case 'put':
        // The trigger has filed the sale.
        return []
    }
  }

  const store: Store = {
    async get(key) {
      const [row] = await run(sql.GET, key)
      if (!row) return null
      const value = new TextDecoder('utf-8', { ignoreBOM: true }).decode(row.value as Uint8Array)
      return { value, version: Number(row.version) }
    },
    async swap(key, expectedVersion, value, expiresAt) {
      // Relative, so that the server's clock need not agree with ours.
      const keepMs = expiresAt === null ? null : expiresAt - Date.now()
      const bytes = new TextEncoder().encode(value)
      const [row] = await run(sql.SWAP, key, expectedVersion, bytes, keepMs)
      // The core refuses a reply that is not a boolean, where a guess might disown a write.
      return row?.swapped as boolean
    },
  }
  return withBooks(store, {
    bookkeeping: 'atomic',
    ask: async (request) => (await rowsFor(request)).map((row) => row.line as string),
  })
}
