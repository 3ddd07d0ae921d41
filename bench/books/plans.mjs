// Asks each database how it would read the books, and fails unless a page costs only its own rows.

import assert from 'node:assert/strict'
import { DatabaseSync } from 'node:sqlite'
import * as postgres from '../../bindings-js/lib/esm/stores/scripts/postgres.generated.js'
import * as file from '../../bindings-js/lib/esm/stores/scripts/sqlite-file.generated.js'
import { LISTS } from '../../bindings-js/lib/esm/stores/sqlite-statements.js'
import { createdAt, payer, transaction } from './seed.mjs'

/** The commonest, rarest, lowest and highest values may each get another plan. */
const VALUES = {
  all: [undefined],
  state: ['delivered', 'owed', 'pending'],
  tool: ['tool-0', 'tool-9'],
  payer: [payer(0), payer(99)],
  transaction: [transaction(1)],
}

export function checkSqlitePlans(path) {
  const database = new DatabaseSync(path)
  function check(statement, expected) {
    const steps = database.prepare(`EXPLAIN QUERY PLAN ${statement}`).all()
    const plan = steps.map(({ detail }) => detail).join('\n')
    assert.match(plan, expected)
    assert.doesNotMatch(plan, /TEMP B-TREE|SCAN farebox/)
  }
  for (const index of Object.keys(VALUES)) {
    const expected = new RegExp(`farebox_sales_${index} .*created_at>.*\\(created_at,id\\)<`)
    check(LISTS[index], expected)
  }
  check(file.DUE, /INDEX farebox_due_order/)
  check(file.SWEEP, /INDEX farebox_records_expiry/)
  for (const statement of [file.GET, file.UPDATE, file.REMOVE]) check(statement, /\(key=\?\)/)
  database.close()
}

export async function checkPostgresPlans(pool, count) {
  async function check(statement, values, expected) {
    const { rows } = await pool.query(`EXPLAIN ANALYZE ${statement}`, values)
    const plan = rows.map((row) => row['QUERY PLAN']).join('\n')
    assert.match(plan, expected)
    // It may sort a value's sales when they are about a page, so the rows that it read are judged.
    for (const [, read] of plan.matchAll(/(?:actual.*rows=|Removed by Filter: )(\d+)/g)) {
      assert.ok(read <= 256, plan)
    }
  }
  for (const [index, values] of Object.entries(VALUES)) {
    const statement = new Map(Object.entries(postgres)).get(`LIST_${index.toUpperCase()}`)
    const expected = new RegExp(`Index Scan .*farebox_sales_${index} `)
    for (const value of values) {
      for (const before of [createdAt(count >> 1), createdAt(2 * count)]) {
        await check(statement, [createdAt(0), before, '', 51, ...(value ? [value] : [])], expected)
      }
    }
  }
  await check(postgres.GET, ['farebox:payment:0'], /farebox_records_pkey/)
  await pool.query(`INSERT INTO farebox_due SELECT id, 0 FROM farebox_sales LIMIT 5000;
    ANALYZE farebox_due`)
  await check(postgres.DUE, [256], /farebox_due_order/)
  await pool.query('TRUNCATE farebox_due')
}
