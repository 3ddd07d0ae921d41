// What PostgreSQL adds to the contract: roles, layouts, transactions, sweeping and outages.

import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import * as farebox from 'farebox'
import { postgresStore } from 'farebox/postgres'
import pg from 'pg'
import { startPostgres } from '../rig/postgres.mjs'
import { openShop, receiptOf, troubleOf } from '../rig/shop.mjs'
import { until } from '../rig/wait.mjs'
import { idOf, keyOf, saleOf, storedValue } from './sales.mjs'

const server = await startPostgres()
const pools = []
after(async () => {
  await Promise.all(pools.map((pool) => pool.end()))
  await server.stop()
})

function connect(schema, { user = 'postgres', settings = '', database = 'postgres' } = {}) {
  const options = `-c search_path=${schema} ${settings}`
  pools.push(new pg.Pool({ host: '127.0.0.1', port: server.port, user, database, options }))
  return pools.at(-1)
}
const admin = connect('public')
const rows = async (query) => (await admin.query(query)).rows

test('under each isolation level, rivals make the tables once, and the store conforms', async () => {
  const check = async (level) => {
    const schema = level.split(' ')[0]
    await admin.query(`CREATE SCHEMA "${schema}"`)
    const settings = `-c default_transaction_isolation=${level.replace(' ', '\\ ')}`
    const pool = connect(schema, { settings })
    const rivals = Array.from({ length: 6 }, () => postgresStore(pool).swap('k', 0, 'v', null))
    assert.equal((await Promise.all(rivals)).filter(Boolean).length, 1)
    const { checks } = await farebox.checkStore(postgresStore(pool))
    assert.deepEqual(
      checks.filter(({ ok }) => !ok),
      [],
    )
  }
  await Promise.all(['read committed', 'repeatable read', 'serializable'].map(check))
})

test('a role with no right to create sells once the tables exist, and a reader reads', async () => {
  await admin.query(`CREATE SCHEMA shop; CREATE ROLE seller LOGIN; CREATE ROLE reader LOGIN;
    GRANT USAGE ON SCHEMA shop TO seller, reader`)
  const store = postgresStore(connect('shop', { user: 'seller' }))
  await assert.rejects(store.get('k'), /permission denied for schema shop/)

  await postgresStore(connect('shop')).get('k')
  await admin.query(`GRANT SELECT ON ALL TABLES IN SCHEMA shop TO reader;
    GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA shop TO seller`)
  const shop = openShop(farebox, { store })
  const { transaction } = receiptOf(await shop.call(await shop.pay()))
  const settings = '-c default_transaction_read_only=on'
  const books = farebox.openBooks({
    store: postgresStore(connect('shop', { user: 'reader', settings })),
  })
  assert.equal((await books.sales({ transaction })).sales[0].state, 'delivered')

  await admin.query('UPDATE shop.farebox_layout SET version = 2')
  await assert.rejects(postgresStore(connect('shop')).get('k'), /later Farebox/)
})

test('a database that could not hold every name is refused', async () => {
  await admin.query(`CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0`)
  const store = postgresStore(connect('public', { database: 'latin' }))
  await assert.rejects(store.get('k'), /encoding is UTF8, and this one has LATIN1/)
})

test('no write is made inside a transaction of the user', async () => {
  const client = await admin.connect()
  for (const wrong of [client, server.url, undefined]) {
    assert.throws(() => postgresStore(wrong), /`pool` must be a pool/)
  }
  const store = postgresStore({ query: (...query) => client.query(...query) })
  await store.get('mine')
  await client.query('BEGIN')
  await assert.rejects(store.swap('mine', 0, 'v', null), /invalid transaction termination/)
  client.release(true)
})

test('each operation is one query, expiry ignores our clock, and new keys sweep', async (t) => {
  let queries = 0
  const store = postgresStore({ query: (...query) => ++queries && admin.query(...query) })
  t.mock.method(Date, 'now', () => 1_000)
  const sale = saleOf(idOf(0, 0))
  const version = () =>
    rows('SELECT xmin::text FROM farebox_sales UNION ALL SELECT xmin::text FROM farebox_due')
  await store.swap(keyOf(sale.id), 0, storedValue(sale, 5), null)
  const before = await version()
  await store.swap(keyOf(sale.id), 1, storedValue(sale, 5), null)
  assert.deepEqual([await version(), before.length], [before, 2])

  await store.swap(keyOf(sale.id), 2, storedValue(sale, 5), 999)
  await store.swap('live', 0, 'v', 61_000)
  assert.deepEqual(await store.get('live'), { value: 'v', version: 1 })
  assert.equal(queries, 1 + 5)
  assert.deepEqual(
    [await rows('SELECT key FROM farebox_records'), await version()],
    [[{ key: 'live' }], []],
  )
})

test('an outage refuses payments and reads by name, ends no process and loses nothing', async () => {
  await admin.query('CREATE DATABASE outage')
  const pool = connect('public', { database: 'outage' })
  const shop = openShop(farebox, { store: postgresStore(pool) })
  const [first, second] = [await shop.pay(), await shop.pay()]
  assert.ok(receiptOf(await shop.call(first)))

  await admin.query('ALTER DATABASE outage ALLOW_CONNECTIONS false')
  await admin.query(
    `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'outage'`,
  )
  await until(() => pool.totalCount === 0)
  assert.equal(troubleOf(await shop.call(second)), 'store_unavailable')
  await assert.rejects(shop.gate.sales(), { code: 'store_unavailable', message: /Nothing is lost/ })
  assert.match(shop.seen.errors.at(-1).error.cause.message, /not currently accepting connections/)

  await admin.query('ALTER DATABASE outage ALLOW_CONNECTIONS true')
  assert.ok(receiptOf(await shop.call(second)))
  assert.deepEqual([(await shop.gate.sales()).sales.length, shop.seen.settles.length], [2, 2])
})
