import { statSync } from 'node:fs'
import { sqliteStore } from '../../stores/sqlite.js'
import { hasSqlite } from '../../stores/sqlite-file.js'
import type { Connection, StoreWishes } from './open.js'

export function openFile(path: string, { mustExist }: StoreWishes): Connection {
  if (!hasSqlite()) throw new Error('this Node has no node:sqlite. Use Node 22.13 or later')
  if (mustExist) requireOurs(path)
  const store = sqliteStore(path)
  return { store, close: store.close }
}

function requireOurs(path: string): void {
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) {
    throw new Error(
      "there is no such file. Give --store the gate's own store. On a test network, a gate " +
        'without one keeps its sales in memory',
    )
  }
  const database = new (process.getBuiltinModule('node:sqlite').DatabaseSync)(path)
  try {
    database.exec('PRAGMA busy_timeout = 4000')
    const ours = database.prepare(`SELECT 1 FROM sqlite_master WHERE name = 'farebox_records'`)
    if (!ours.get()) throw new Error('no gate has used this file')
  } finally {
    database.close()
  }
}
