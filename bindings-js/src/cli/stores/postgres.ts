import { createRequire } from 'node:module'
import { resolve } from 'node:path'
import { type PostgresPool, postgresStore } from '../../stores/postgres.js'
import type { Connection, StoreWishes } from './open.js'

const TIMEOUT_MS = 5_000

interface Driver {
  Pool: new (options: object) => PostgresPool & { end(): Promise<void> }
}

export async function openPostgres(url: string, { mustExist }: StoreWishes): Promise<Connection> {
  const pool = new (loadDriver().Pool)({
    connectionString: url,
    connectionTimeoutMillis: TIMEOUT_MS,
    query_timeout: TIMEOUT_MS,
  })
  const store = postgresStore(pool)
  const close = () => void pool.end()
  try {
    const { rows } = await pool.query(`SELECT to_regclass('farebox_records') AS found`, [])
    if (mustExist && !rows[0]?.found) throw new Error('no gate has used this database')
    return { store, close }
  } catch (error) {
    close()
    throw error
  }
}

/** Under npx, or installed globally, this file is far from the project that has the driver. */
function loadDriver(): Driver {
  for (const place of [resolve('package.json'), __filename]) {
    try {
      return createRequire(place)('pg')
    } catch (error) {
      if (Object(error).code !== 'MODULE_NOT_FOUND') throw error
    }
  }
  throw new Error('its driver is missing. Run `npm install pg` in this folder')
}
