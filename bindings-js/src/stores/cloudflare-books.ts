// One part of the books, in the SQL storage of a Durable Object.

import type { BooksRequest } from '../boundary.generated.js'
import * as sql from './scripts/durable-books.generated.js'
import { LISTS, parametersOf, SALE_INDEXES, type Value, type Values } from './sqlite-statements.js'

export interface SqlStorage {
  sql: { exec(statement: string, ...values: Value[]): Iterable<Record<string, unknown>> }
  transactionSync<T>(work: () => T): T
}

function run({ sql }: SqlStorage, statement: string, given: Values = {}): string[] {
  const values: Values = { ...given, now: Date.now() }
  const bound = parametersOf(statement).map((name) => values[name] ?? null)
  return Array.from(sql.exec(statement.trim(), ...bound), (row) => String(row.line))
}

export function layOutBooks(storage: SqlStorage): void {
  run(storage, sql.LAYOUT + SALE_INDEXES)
}

export function answer(storage: SqlStorage, request: BooksRequest): string[] {
  const values = { ...request }
  switch (request.op) {
    case 'list':
      return run(storage, LISTS[request.index], values)
    case 'due':
      return run(storage, sql.DUE, values)
    case 'remove':
      return run(storage, sql.REMOVE, values)
    case 'put':
      return storage.transactionSync(() => {
        run(storage, sql.MAKE_WAY, values)
        return run(storage, sql.PUT, values)
      })
  }
}

/** Removes a batch of expired sales, and gives when the next one expires. */
export function sweepBooks(storage: SqlStorage): number | undefined {
  run(storage, sql.SWEEP)
  return run(storage, sql.NEXT_EXPIRY).map(Number)[0]
}
