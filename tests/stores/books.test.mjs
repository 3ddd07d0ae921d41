// The books' contract, on every store. A store's clients take turns to write, in TypeScript and
// Python, and all of them must read the same.

import assert from 'node:assert/strict'
import { join } from 'node:path'
import { after, before, describe, test } from 'node:test'
import { postgresStore } from 'farebox/postgres'
import { redisStore } from 'farebox/redis'
import { sqliteStore } from 'farebox/sqlite'
import { Cluster, Redis } from 'ioredis'
import pg from 'pg'
import { createClient, createCluster } from 'redis'
import { startServer } from '../rig/child.mjs'
import { newDataFolder } from '../rig/data-folder.mjs'
import { freePort } from '../rig/http.mjs'
import { python } from '../rig/paths.mjs'
import { startPostgres } from '../rig/postgres.mjs'
import { startRedis, startRedisCluster } from '../rig/redis.mjs'
import { until } from '../rig/wait.mjs'
import { startWorker } from '../rig/worker.mjs'
import { idOf, keyOf, listing, opened, saleOf, storedValue } from './sales.mjs'

const servers = await Promise.all([
  startServer(python, ['tests/stores/serve_stores.py', `${await freePort()}`], {
    ready: /(http:\/\/127\.0\.0\.1:\d+) /,
  }),
  startWorker('tests/stores/workers/books.mjs', {
    durableObjects: { STORE: 'CountedStore' },
    compatibilityFlags: ['nodejs_compat'],
    // As wrangler does for a package that requires Node's modules.
    esbuild: {
      platform: 'node',
      banner: {
        js: `import { createRequire } from 'node:module'; const require = createRequire('/')`,
      },
    },
  }),
  startPostgres({ default_transaction_isolation: 'serializable', timezone: 'Asia/Kathmandu' }),
  startRedis(),
  startRedisCluster(),
])
const [inPython, inWorkerd, postgres, redis, cluster] = servers
const closers = []
after(async () => {
  await Promise.all(closers.map((close) => close()))
  await Promise.all(servers.map(({ stop }) => stop()))
})

function remote(server, client, place) {
  const call =
    (method) =>
    async (...values) => {
      const body = JSON.stringify([client, place, method, values])
      const response = await fetch(server.url, { method: 'POST', body })
      assert.ok(
        response.ok,
        `${client}: ${response.ok || (await response.text())}${server.output()}`,
      )
      return response.json()
    }
  return { get: call('get'), swap: call('swap'), ask: call('ask'), count: call('count') }
}

function inRedis(client) {
  closers.push(() => (client.close ? client.close() : client.quit()))
  return opened(redisStore(client, { prefix: 'shop:' }))
}

const ATOMIC = {
  SQLite() {
    const path = join(newDataFolder(), 'books.db')
    return [opened(sqliteStore(path)), remote(inPython, 'sqlite', path)]
  },
  PostgreSQL() {
    const pool = new pg.Pool({ connectionString: postgres.url })
    closers.push(() => pool.end())
    return [
      opened(postgresStore(pool)),
      remote(inPython, 'psycopg', postgres.url),
      remote(inPython, 'psycopg async', postgres.url),
      remote(inWorkerd, 'pg', postgres.url),
    ]
  },
}
const SEPARATE = {
  Redis: async () => [
    inRedis(await createClient({ url: redis.url }).connect()),
    inRedis(new Redis(redis.url)),
    remote(inPython, 'redis', redis.url),
    remote(inPython, 'redis async', redis.url),
  ],
  'a Redis cluster': async () => [
    inRedis(await createCluster({ rootNodes: [{ url: cluster.url }] }).connect()),
    inRedis(new Cluster([{ host: '127.0.0.1', port: cluster.port }])),
    remote(inPython, 'cluster', cluster.url),
    remote(inPython, 'cluster async', cluster.url),
  ],
  'Durable Objects': () => [remote(inWorkerd, 'durable')],
}

const TOOLS = ['forecast', 'Forecast', 'forecast 2', `é'"\\,"record": %s $1 :now 🚌`, null]
const placeOf = ({ createdAt, id }) => `${createdAt} ${id}`
const newestFirst = (a, b) => (placeOf(a) < placeOf(b) ? 1 : -1)

for (const [name, open] of Object.entries({ ...ATOMIC, ...SEPARATE })) {
  describe(name, () => {
    const isAtomic = name in ATOMIC
    let [clients, turn, revisions] = [[], 0, 1]
    before(async () => {
      clients = await open()
    })
    const next = () => clients[turn++ % clients.length]

    async function swap(key, value, keepMs = null) {
      const version = (await next().get(key))?.version ?? 0
      const expiresAt = keepMs === null ? null : Date.now() + keepMs
      assert.equal(await next().swap(key, version, value, expiresAt), true)
    }
    function file(sale, { dueAt = null, keepMs = null, revision = revisions++ } = {}) {
      if (isAtomic) return swap(keyOf(sale.id), storedValue(sale, dueAt), keepMs)
      const [{ id }, part] = [sale, Number.parseInt(sale.id[2], 16)]
      return next().ask({
        op: 'put',
        part,
        id,
        revision,
        dueAt,
        keepMs,
        sale: JSON.stringify(sale),
      })
    }
    async function askAll(request) {
      const [first, ...others] = await Promise.all(clients.map(({ ask }) => ask(request)))
      for (const other of others) assert.deepEqual(other, first)
      return first
    }
    /** Each test has a part to itself. Atomic books are one part, so they are filtered. */
    const list = async (part, members) =>
      (await askAll(listing({ part, ...members })))
        .map((line) => JSON.parse(line))
        .filter(({ id }) => !isAtomic || id[2] === part.toString(16))
    const due = async (part, limit = 256) =>
      (await askAll({ op: 'due', part, limit })).filter((line) => line.includes(` 0x${part}`))

    test('every index gives its sales in order, page by page, after they have changed', async () => {
      const sales = new Map()
      // Later rounds change the state and the transaction, then the time, tool or payer.
      for (let step = 0; step < 40; step++) {
        const [n, round] = [step % 16, Math.floor(step / 16)]
        const moved = (which) => n + (round === 2 && n % 3 === which ? 1 : 0)
        const sale = saleOf(idOf(10, n), {
          createdAt: `2026-01-31T09:00:0${moved(0) % 2}.0${moved(0) % 3}0Z`,
          state: ['pending', 'owed', 'delivered'][(n + round) % 3],
          tool: TOOLS[moved(1) % 5],
          payer: ['aB', 'Ab', 'a'][moved(2) % 3],
          transaction: round === 0 ? null : `tx${step % 4}`,
        })
        sales.set(n, sale)
        await file(sale)
      }
      const all = [...sales.values()].sort(newestFirst)
      assert.deepEqual(await list(10), all)
      for (const index of ['state', 'tool', 'payer', 'transaction']) {
        for (const value of new Set([...all.map((sale) => sale[index] ?? 'null'), 'absent'])) {
          const fitting = all.filter((sale) => sale[index] === value)
          assert.deepEqual(await list(10, { index, value, limit: 3 }), fitting.slice(0, 3))
          if (fitting.length < 3) continue
          const [{ createdAt: before, id: beforeId }, since] = [
            fitting[1],
            fitting.at(-1).createdAt,
          ]
          const rest = await list(10, { index, value, before, beforeId, since })
          assert.deepEqual(rest, fitting.slice(2))
        }
      }
      for (const at of [0, 5, 6, 15]) {
        const place = { before: all[at].createdAt, beforeId: all[at].id }
        assert.deepEqual(await list(10, { ...place, limit: 2 }), all.slice(at + 1, at + 3))
      }
      const [since, before] = ['2026-01-31T09:00:00.010Z', '2026-01-31T09:00:01.010Z']
      const between = all.filter(({ createdAt }) => createdAt >= since && createdAt < before)
      assert.deepEqual(await list(10, { since, before }), between)
    })

    test('due sales come earliest first, and leave when they are finished', async () => {
      const [a, b, c] = [1, 2, 3].map((n) => saleOf(idOf(1, n)))
      await file(a, { dueAt: 1_800_000_000_000 })
      await file(b, { dueAt: 999 })
      await file(c, { dueAt: 0 })
      assert.deepEqual(await due(1, 2), [`0 ${c.id}`, `999 ${b.id}`])
      await file(c, { dueAt: 1_800_000_000_001 })
      await file(b)
      const lines = [`1800000000000 ${a.id}`, `1800000000001 ${c.id}`]
      assert.deepEqual(await due(1), lines)

      // The first has been marked again since it was listed. In atomic books, both have records.
      await askAll({ op: 'remove', part: 1, id: a.id, dueAt: 999 })
      await askAll({ op: 'remove', part: 1, id: c.id, dueAt: 1_800_000_000_001 })
      assert.deepEqual(await due(1), isAtomic ? lines : lines.slice(0, 1))
      assert.deepEqual(await list(1), (isAtomic ? [a, b, c] : [a, b]).sort(newestFirst))
    })

    test('expired sales leave every index, and do not shorten a page', async () => {
      const payer = 'junk'
      const kept = [1, 2, 3].map((n) => saleOf(idOf(2, n), { payer })).sort(newestFirst)
      for (const sale of kept) await file(sale, { keepMs: 60_000 })
      for (const sale of kept) await file(sale, { dueAt: sale === kept[0] ? 7 : null })
      const createdAt = '2026-02-01T00:00:00.000Z'
      const junk = [4, 5, 6, 7, 8].map((n) => saleOf(idOf(2, n), { createdAt, payer }))
      for (const sale of junk) await file(sale, { revision: 900 })
      await Promise.all(junk.map((sale) => file(sale, { dueAt: 5, keepMs: 50, revision: 901 })))
      const page = listing({ part: 2, index: 'payer', value: payer, limit: 2 })
      await until(async () => JSON.parse((await next().ask(page))[0]).id === kept[0].id)
      assert.deepEqual(await list(2, page), kept.slice(0, 2))
      assert.deepEqual(await list(2), kept)
      assert.deepEqual(await list(2, { index: 'transaction', value: junk[0].transaction }), [])
      assert.deepEqual(await due(2, 1), [`7 ${kept[0].id}`])
      if (name === 'Durable Objects') await until(async () => (await next().count(2)) === 3)

      await file(junk[0], { revision: 1 })
      assert.deepEqual(await list(2), [junk[0], ...kept])
    })

    if (isAtomic) {
      test('any value swaps, and one without an entry takes its sale away', async () => {
        const sale = saleOf(idOf(3, 0))
        const entry = (text) => `{"v":1,"entry":${text},"record":{}}`
        for (const value of [
          '',
          '\0\ufeff é',
          '{"v":2,"record":{"entry":1,"record":2}}',
          '{"v":1,"entry":{',
          storedValue(sale).replace('"v":1', '"w":1'),
          ...['{', '7', '{"dueAt":1}', '{"dueAt":"x","sale":[]}', '"\\u0000"', '\0'].map(entry),
          entry('{"dueAt":1,"sale":{"state":"owed"}}'),
        ]) {
          await file(sale, { dueAt: 1 })
          await swap(keyOf(sale.id), value)
          assert.equal((await next().get(keyOf(sale.id))).value, value)
          assert.deepEqual([await list(3), await due(3)], [[], []], value)
        }
        for (const key of ['farebox:result:3', 'farebox:payment:3', keyOf(sale.id).toUpperCase()]) {
          await swap(key, storedValue(sale, 1))
        }
        assert.deepEqual([await list(3), await due(3)], [[], []])
      })

      test('of simultaneous swaps one wins, and its sale is the one filed', async () => {
        const sales = Array.from({ length: 12 }, (_, n) => saleOf(idOf(4, 0), { tool: `${n}` }))
        for (const version of [0, 1, 2]) {
          const race = (sale) => next().swap(keyOf(sale.id), version, storedValue(sale), null)
          const won = await Promise.all(sales.map(race))
          assert.deepEqual(
            await list(4),
            sales.filter((_, n) => won[n]),
          )
        }
      })
    } else {
      test('a late write cannot undo a newer one, and an equal one applies', async () => {
        const [pending, owed, delivered] = ['pending', 'owed', 'delivered'].map((state) =>
          saleOf(idOf(5, 0), { state, tool: state }),
        )
        await file(owed, { revision: 10, dueAt: 5 })
        await file(pending, { revision: 9, keepMs: 1 })
        assert.deepEqual([await list(5), await due(5)], [[owed], [`5 ${owed.id}`]])
        await file(delivered, { revision: 10 })
        assert.deepEqual([await list(5), await due(5)], [[delivered], []])
      })
    }
  })
}

test('in Redis, new sales clear expired ones to the last key, and a cluster shares the parts', async (t) => {
  const admin = new Redis(redis.url)
  const nodes = cluster.urls.map((url) => new Redis(url))
  t.after(() => Promise.all([admin, ...nodes].map((client) => client.quit())))
  const { ask } = opened(redisStore(admin, { prefix: 'junk:' }))
  const put = (n, keepMs) => {
    const sale = saleOf(idOf(0, n))
    const filing = { id: sale.id, revision: 2, dueAt: 1, keepMs, sale: JSON.stringify(sale) }
    return ask({ op: 'put', part: 0, ...filing })
  }
  await Promise.all(Array.from({ length: 600 }, (_, n) => put(n, 60_000)))
  const expiry = 'junk:farebox:books:{0}:expiry'
  await admin.zunionstore(expiry, 1, expiry, 'WEIGHTS', 0)
  await put('kept', null)
  assert.equal(await admin.zcard(expiry), 596)
  // There are more than one run of the script may clear.
  assert.equal((await ask(listing({ limit: 2 }))).length, 1)
  await ask({ op: 'remove', part: 0, id: idOf(0, 'kept'), dueAt: 1 })
  assert.deepEqual(await admin.keys('junk:*'), [])

  const parts = Array.from({ length: 16 }, (_, part) => `{${part.toString(16)}}`)
  const slots = await Promise.all(parts.map((tag) => nodes[0].cluster('KEYSLOT', tag)))
  assert.equal(new Set(slots.map((slot) => Math.floor(slot / 5462))).size, 3)
})
