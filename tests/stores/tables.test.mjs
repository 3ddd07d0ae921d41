// The table `farebox_sales`, as a seller's own SQL sees it. The queries are those of docs/stores.md.

import assert from 'node:assert/strict'
import { join } from 'node:path'
import { DatabaseSync } from 'node:sqlite'
import { after, test } from 'node:test'
import { openBooks } from 'farebox'
import { postgresStore } from 'farebox/postgres'
import { sqliteStore } from 'farebox/sqlite'
import pg from 'pg'
import { newDataFolder } from '../rig/data-folder.mjs'
import { openDoc } from '../rig/docs.mjs'
import { startPostgres } from '../rig/postgres.mjs'
import { idOf, keyOf, opened, saleOf, storedValue } from './sales.mjs'

const { example } = openDoc('docs/stores.md')
const server = await startPostgres({ timezone: 'Pacific/Kiritimati' })
const pool = new pg.Pool({ connectionString: server.url })
after(() => pool.end().then(server.stop))

const createdAt = '2026-01-31T23:00:00.000Z'
const part = (amount, transaction) => ({ createdAt, amount, transaction, reason: null })
const refundOf = (...parts) => {
  const amount = `${parts.reduce((sum, { amount }) => sum + BigInt(amount), 0n)}`
  const { transaction } = parts.at(-1)
  return { amount, amountFormatted: '0', transaction, reason: null, parts }
}
// Too large for 64 bits, and for a float to hold exactly.
const amount = '90000000000999999999'
const SALES = [
  { state: 'delivered', amount: '7' },
  { state: 'refunded', amount, refund: refundOf(part(amount, 'a')) },
  { state: 'refunding', amount, refund: refundOf(part('5', null)) },
  {
    state: 'refunding',
    amount,
    refund: refundOf(part('19999999999999999999', 'a'), part('2', 'b'), part('5', null)),
  },
  { state: 'owed', tool: null },
  { state: 'failed', transaction: null },
].map((members, n) => saleOf(idOf(n, n), { createdAt, ...members }))

const path = join(newDataFolder(), 'payments.db')
const DATABASES = {
  SQLite: [
    sqliteStore(path),
    (query) => structuredClone(new DatabaseSync(path).prepare(query).all()),
  ],
  PostgreSQL: [postgresStore(pool), async (query) => (await pool.query(query)).rows],
}

for (const [name, [store, rows]] of Object.entries(DATABASES)) {
  test(`on ${name}, each member has a column, and the manual's sums are exact`, async () => {
    for (const sale of SALES) await store.swap(keyOf(sale.id), 0, storedValue(sale), null)
    const found = await rows('SELECT * FROM farebox_sales ORDER BY id')
    const refunded = ['0', amount, '0', '20000000000000000001', '0', '0']
    assert.deepEqual(
      found.map((row) => row.refunded),
      refunded,
    )
    const parsed = (json) => (typeof json === 'string' ? JSON.parse(json) : json)
    for (const [at, row] of found.entries()) {
      assert.deepEqual(
        [parsed(row.sale), parsed(row.refund)],
        [SALES[at], SALES[at].refund ?? null],
      )
      for (const [member, value] of Object.entries({ ...SALES[at], refund: undefined })) {
        const column = member.replace(/[A-Z]/, '_$&').toLowerCase().replace('transaction', '$&_id')
        if (value !== undefined) assert.equal(row[column]?.toISOString?.() ?? row[column], value)
      }
    }

    const [{ payer, network, asset }] = SALES
    const [total] = await openBooks({ store }).totals()
    const earned = `${3n * BigInt(amount) + 50_007n}`
    assert.ok(Object.values(total).includes(earned), JSON.stringify(total))
    assert.deepEqual(await rows(example(`Sums on ${name}`, 'sql')), [
      { day: '2026-01-31', network, asset, paid: earned },
    ])
    const [debt, ...others] = await rows(example('The table', 'sql'))
    assert.deepEqual([debt.id, debt.payer, debt.tool, others], [SALES[4].id, payer, null, []])
  })
}

test('a SQLite file from before the books has its payments made due, until they are booked', async () => {
  const path = join(newDataFolder(), 'old.db')
  const old = new DatabaseSync(path)
  const [live, gone] = [idOf(1, 0), idOf(2, 0)]
  old.exec(`
    CREATE TABLE farebox_records (
      key TEXT PRIMARY KEY, value TEXT NOT NULL, version INTEGER NOT NULL, expires_at INTEGER);
    CREATE TABLE farebox_file AS SELECT 5 AS created_at;
    INSERT INTO farebox_records VALUES ('${keyOf(live)}', '{}', 1, NULL),
      ('${keyOf(gone)}', '{}', 1, 1), ('farebox:payment:other', '{}', 1, NULL);
    PRAGMA user_version = 1`)
  const { ask, swap } = opened(sqliteStore(path))
  const due = () => ask({ op: 'due', part: 0, limit: 9 })
  assert.deepEqual(await due(), [`0 ${live}`, `0 ${gone}`])
  for (const id of [live, gone]) await ask({ op: 'remove', part: 0, id, dueAt: 0 })
  assert.deepEqual(await due(), [`0 ${live}`])
  await swap(keyOf(live), 1, storedValue(saleOf(live)), null)
  sqliteStore(path).close()
  assert.deepEqual(await due(), [])

  // An earlier release that shares the file writes no entry.
  old.exec(`UPDATE farebox_records SET value = '{"v":1,"record":{}}' WHERE key = '${keyOf(live)}'`)
  assert.deepEqual(await due(), [`0 ${live}`])

  // Sweeping a record takes its sale.
  await swap(keyOf(live), 2, storedValue(saleOf(live), 7), 1)
  await opened(sqliteStore(path)).swap('k', 0, 'v', null)
  assert.deepEqual(
    old.prepare('SELECT id FROM farebox_sales UNION SELECT id FROM farebox_due').all(),
    [],
  )
})
