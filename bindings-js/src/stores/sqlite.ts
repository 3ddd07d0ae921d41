import { fileURLToPath } from 'node:url'
import { badOption } from '../errors.js'
import { hasSqlite, openSqlite, type SqliteStore } from './sqlite-file.js'

export type { SqliteStore }

/** A store in one SQLite file, which processes on one machine may share. Needs Node 22.13. */
export function sqliteStore(given: string | URL): SqliteStore {
  const path = given instanceof URL ? fileURLToPath(given) : given
  // SQLite takes an empty name for a temporary file, which would lose every record.
  if (!path) throw badOption('path', 'is missing. Set it to a file, such as "payments.db"')
  if (!hasSqlite()) throw badOption('sqliteStore', 'needs node:sqlite. Use Node 22.13 or later')
  try {
    const { createdAt, isFile, ...store } = openSqlite(path)
    return { ...store, memorySince: isFile ? undefined : createdAt }
  } catch (error) {
    throw badOption('path', `could not be opened (${path}): ${(error as Error).message}`, error)
  }
}
