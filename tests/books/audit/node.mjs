import { serve } from '@hono/node-server'
import { openSeller } from './seller.mjs'

const { options, store } = JSON.parse(process.env.SETUP)
const stores = {
  sqlite: async () => (await import('farebox/sqlite')).sqliteStore(store.at),
  async redis() {
    const [{ redisStore }, { Redis }] = [await import('farebox/redis'), await import('ioredis')]
    return redisStore(new Redis(store.at))
  },
  async postgres() {
    const [{ postgresStore }, { Pool }] = [await import('farebox/postgres'), await import('pg')]
    return postgresStore(new Pool({ connectionString: store.at }))
  },
}

const { fetch } = openSeller(options, await stores[store.kind]())
serve({ fetch, hostname: '127.0.0.1', port: 0 }, ({ port }) =>
  console.log(`http://127.0.0.1:${port}`),
)
