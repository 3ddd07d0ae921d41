// Records and books in a SQLite file, which the Python package can share.

import { chmodSync, closeSync, mkdirSync, openSync, statSync } from 'node:fs'
import { dirname } from 'node:path'
import type { DatabaseSync } from 'node:sqlite'
import type { BooksRequest } from '../boundary.generated.js'
import { withBooks } from './books.js'
import * as sql from './scripts/sqlite-file.generated.js'
import { LISTS, parametersOf, SALE_INDEXES, type Values } from './sqlite-statements.js'
import type { Store, Stored } from './store.js'

export interface SqliteStore extends Store {
  get(key: string): Promise<Stored | null>
  swap(key: string, version: number, value: string, expiresAt: number | null): Promise<boolean>
  close(): void
}

const LAYOUT_VERSION = 1
/** Under the core's five seconds for a store. */
const BUSY_TIMEOUT_MS = 4_000
const LONGEST_PAUSE_MS = 50
/** Well below the rows that a sweep removes, so that sweeping outpaces writing. */
const SWAPS_PER_SWEEP = 16
const SQLITE_BUSY = 5
const OWNER_ONLY = 0o600
const IN_MEMORY = /^:memory:$|^file:(:memory:|.*[?&]mode=memory)/

const layout = (now: number) =>
  `BEGIN IMMEDIATE; ${sql.LAYOUT.replace(':now', `${Math.floor(now)}`)} ${SALE_INDEXES} COMMIT`

/** Not imported: Node 20 has no such module, and bundlers do not know it. */
const sqliteModule = () => process.getBuiltinModule?.('node:sqlite')

export const hasSqlite = (): boolean => sqliteModule() !== undefined

export function openSqlite(path: string): SqliteStore & { createdAt: number; isFile: boolean } {
  if (!IN_MEMORY.test(path)) createPrivately(path)
  const database = new (sqliteModule().DatabaseSync)(path)
  try {
    prepareFile(database)
    const file = database.prepare(sql.CREATED_AT).get()
    // Memory and temporary files have several spellings, such as "file::memory:".
    const isFile = Boolean(database.prepare('PRAGMA database_list').get()?.file)
    // SQLite's own wait for a lock would stop the event loop.
    database.exec('PRAGMA busy_timeout = 0')
    return { ...storeIn(database), createdAt: Number(file?.created_at), isFile }
  } catch (error) {
    database.close()
    throw error
  }
}

function storeIn(database: DatabaseSync): SqliteStore {
  const select = database.prepare(sql.GET)
  const insert = database.prepare(sql.CREATE)
  const update = database.prepare(sql.UPDATE)
  const sweep = database.prepare(sql.SWEEP)
  let swaps = 0

  function read(statement: string, values: Values): string[] {
    // node:sqlite refuses a value that the statement does not name.
    const named = parametersOf(statement).map((name) => [name, values[name]])
    const rows = database.prepare(statement).all(Object.fromEntries(named))
    return rows.map((row) => row.line as string)
  }

  function answer(request: BooksRequest): string[] {
    // The triggers have filed the sale.
    if (request.op === 'put') return []
    const statement =
      request.op === 'list' ? LISTS[request.index] : request.op === 'due' ? sql.DUE : sql.REMOVE
    return read(statement, { ...request, now: Date.now() })
  }

  const store: SqliteStore = {
    get: (key) =>
      whenUnlocked(() => {
        const row = select.get({ key, now: Date.now() }) as Stored | undefined
        return row ? { value: row.value, version: row.version } : null
      }),
    swap: (key, version, value, expiresAt) =>
      whenUnlocked(() => {
        const row = { key, value, expiresAt, now: Date.now() }
        // Before the write, so that a failure here cannot disown a write that happened.
        if (swaps % SWAPS_PER_SWEEP === 0) sweep.run({ now: row.now })
        const { changes } = version === 0 ? insert.run(row) : update.run({ ...row, version })
        swaps++
        return changes === 1
      }),
    close: () => database.close(),
  }
  return withBooks(store, {
    bookkeeping: 'atomic',
    ask: (request) => whenUnlocked(() => answer(request)),
  })
}

const isBusy = (error: unknown) =>
  (((error as { errcode?: number }).errcode ?? 0) & 0xff) === SQLITE_BUSY

/** Nothing is tried after the deadline, when the core may have given the write up. */
async function whenUnlocked<T>(statement: () => T): Promise<T> {
  const deadline = performance.now() + BUSY_TIMEOUT_MS
  for (let pause = 1; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
    try {
      return statement()
    } catch (error) {
      if (!isBusy(error)) throw error
      await new Promise((resolve) => setTimeout(resolve, pause))
      if (performance.now() > deadline) throw error
    }
  }
}

/** It holds results and signed payments. SQLite gives its side files the mode of this one. */
function createPrivately(path: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 })
  try {
    // Never a file that exists: closing it would drop the locks of this process's connections.
    closeSync(openSync(path, 'wx', OWNER_ONLY))
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error
  }
}

/** For a file that came from a backup, say, with a looser mode. */
export function keepPrivate(path: string): void {
  for (const file of [path, `${path}-wal`, `${path}-shm`]) {
    try {
      if (statSync(file).isFile()) chmodSync(file, OWNER_ONLY)
    } catch {
      // It is absent, or its disk has no modes. Opening it shows any real fault.
    }
  }
}

function prepareFile(database: DatabaseSync): void {
  database.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}; PRAGMA synchronous = FULL`)
  const version = database.prepare('PRAGMA user_version').get()?.user_version
  if (version !== 0 && version !== LAYOUT_VERSION) {
    throw new Error(
      `it has layout ${version}, and this release reads layout ${LAYOUT_VERSION}. ` +
        'Upgrade Farebox, or give it a file of its own',
    )
  }
  switchToWal(database)
  // A finished file is written only to show that it can be, so its lock is not waited for.
  const isLaidOut = database.prepare(sql.IS_LAID_OUT).get() !== undefined
  try {
    database.exec(`${isLaidOut ? 'PRAGMA busy_timeout = 0;' : ''} ${layout(Date.now())}`)
  } catch (error) {
    if (!(isLaidOut && isBusy(error))) throw error
  }
}

/** When two processes switch a new file at once, SQLite refuses one without its busy timeout. */
function switchToWal(database: DatabaseSync): void {
  const deadline = performance.now() + BUSY_TIMEOUT_MS
  for (;;) {
    try {
      database.exec('PRAGMA journal_mode = WAL')
      return
    } catch (error) {
      if (!isBusy(error) || performance.now() > deadline) throw error
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10)
    }
  }
}
