// Whether a paid call, a page of sales and an export cost the same in small books and in large.

import assert from 'node:assert/strict'
import { spawn } from 'node:child_process'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import * as farebox from 'farebox'
import { postgresStore } from 'farebox/postgres'
import { sqliteStore } from 'farebox/sqlite'
import pg from 'pg'
import { cli } from '../../tests/rig/paths.mjs'
import { startPostgres } from '../../tests/rig/postgres.mjs'
import { newBuyer } from '../../tests/rig/shop.mjs'
import { sign } from '../../tests/rig/sign.mjs'
import { openSeller } from '../seller.mjs'
import { median } from '../timing.mjs'
import { printTable, round } from '../tools.mjs'
import { checkPostgresPlans, checkSqlitePlans } from './plans.mjs'
import { createdAt, payer, seedPostgres, seedSqlite, transaction } from './seed.mjs'

const SIZES = [100_000, 1_000_000]
const ROUNDS = 300
const WARM_UP_ROUNDS = 50

/** Each makes a store of every size, by copying the sale that `sell` puts in it. */
const KINDS = {
  async SQLite(sizes, sell, scratch) {
    const filled = []
    for (const size of sizes) {
      const place = join(scratch, `books-${size}.db`)
      const first = sqliteStore(place)
      await sell(first)
      first.close()
      seedSqlite(place, size)
      checkSqlitePlans(place)
      filled.push({ size, place, store: sqliteStore(place) })
    }
    // The files stay open, since a gate's reconciler may still wake.
    return { filled, stop() {} }
  },
  async PostgreSQL(sizes, sell) {
    const server = await startPostgres({ fsync: 'on', wal_level: 'minimal', max_wal_senders: 0 })
    const filled = []
    for (const size of sizes) {
      const place = await server.newDatabase()
      const pool = new pg.Pool({ connectionString: place })
      const store = postgresStore(pool)
      await sell(store)
      await seedPostgres(pool, size)
      await checkPostgresPlans(pool, size)
      filled.push({ size, place, store, pool })
    }
    const stop = () => Promise.all(filled.map(({ pool }) => pool.end())).then(server.stop)
    return { filled, stop }
  },
}

/** Each round asks for other sales where it can, so that they are not all in a cache. */
async function actionsOn({ size, store }, payments) {
  const [books, seller] = [farebox.openBooks({ store }), openSeller(farebox, store)]
  const page = async (query) => assert.ok((await books.sales(query)).sales.length > 0)
  const somewhere = (turn) => 1 + Math.floor((turn * size) / ROUNDS)
  const { cursor } = await books.sales({ until: createdAt(Math.floor(size / 10)) })
  return {
    'A page by state': () => page({ state: 'owed' }),
    'A page by tool': (turn) => page({ tool: `tool-${turn % 20}` }),
    'A page by payer': (turn) => page({ payer: payer(turn) }),
    'A sale by transaction': (turn) => page({ transaction: transaction(somewhere(turn)) }),
    'A page nine tenths down': () => page({ cursor }),
    'A paid call': (turn) => seller.pay(payments[turn]),
  }
}

/** The median milliseconds of each. They take turns, so that a busy moment slows all of them. */
async function time(actions) {
  const times = actions.map(() => [])
  for (let turn = 0; turn < ROUNDS; turn++) {
    for (const [at, act] of actions.entries()) {
      const began = performance.now()
      await act(turn)
      times[at].push(performance.now() - began)
    }
  }
  return times.map((all) => median(all.slice(WARM_UP_ROUNDS)))
}

/** The peak MiB of `farebox sales --csv`. */
async function exportMemory({ size, place }) {
  const report = `process.on('exit', () => console.error('peak', process.resourceUsage().maxRSS))`
  const command = ['--import', `data:text/javascript,${report}`, cli, 'sales', '--csv']
  // Through a shell, since a child's peak begins at the size of its parent.
  const child = spawn('sh', ['-c', '"$@"; :', 'sh', process.execPath, ...command, '--store', place])
  const errors = text(child.stderr)
  let lines = 0
  for await (const chunk of child.stdout) {
    for (let at = chunk.indexOf(10); at >= 0; at = chunk.indexOf(10, at + 1)) lines++
  }
  assert.ok(lines > size, `The export has ${lines} lines. ${await errors}`)
  return /peak (\d+)/.exec(await errors)[1] / 1024
}

export async function measureBooks(scratch, givenSizes) {
  const sizes = givenSizes.length > 0 ? givenSizes : SIZES
  const [buyer, { structuredContent }] = [newBuyer(), await openSeller(farebox).challenge()]
  const pay = () => sign(buyer, structuredContent)
  const memory = farebox.memoryStore()
  await openSeller(farebox, memory).pay(await pay())
  const [{ id }] = (await farebox.openBooks({ store: memory }).sales()).sales
  const key = `farebox:payment:${id.slice(2)}`
  const sell = (store) => store.swap(key, 0, memory.get(key).value, null)

  for (const [kind, fill] of Object.entries(KINDS)) {
    const { filled, stop } = await fill(sizes, sell, scratch)
    const rows = []
    const note = (name, unit, figures) => {
      const ratio = `${(figures.at(-1) / figures[0]).toFixed(2)}×`
      rows.push([name, ...figures.map((figure) => `${round(figure)} ${unit}`), ratio])
    }
    try {
      const payments = await Promise.all(Array.from({ length: ROUNDS }, pay))
      const actions = await Promise.all(filled.map((each) => actionsOn(each, payments)))
      for (const name of Object.keys(actions[0])) {
        note(name, 'ms', await time(actions.map((each) => each[name])))
      }
      const peaks = []
      for (const each of filled) peaks.push(await exportMemory(each))
      note('Peak memory of a CSV export', 'MiB', peaks)
    } finally {
      printTable([kind, ...sizes.map((size) => `${round(size)} sales`), 'Ratio'], rows)
      await stop()
    }
  }
}
