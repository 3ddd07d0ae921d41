// Lets books.test.mjs drive stores in workerd: POST `[client, place, method, arguments]`.

import { durableObjectStore, FareboxStore } from 'farebox/cloudflare'
import { postgresStore } from 'farebox/postgres'
import pg from 'pg'
import { booksOf } from '../../../bindings-js/lib/esm/stores/books.js'

export class CountedStore extends FareboxStore {
  count() {
    return this.ctx.storage.sql.exec('SELECT count(*) AS rows FROM farebox_sales').one().rows
  }
}

const CLIENTS = {
  durable: (_, env) => durableObjectStore(env.STORE),
  pg: (connectionString) => postgresStore(new pg.Pool({ connectionString, maxUses: 1 })),
}
const stores = {}

export default {
  async fetch(request, env) {
    const [client, place, method, values] = await request.json()
    stores[client] ??= CLIENTS[client](place, env)
    const count = (part) => env.STORE.getByName(`farebox:books:${part.toString(16)}`).count()
    const methods = { ...stores[client], ...booksOf(stores[client]), count }
    return Response.json(await methods[method](...values))
  },
}
