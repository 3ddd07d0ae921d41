import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { DatabaseSync } from 'node:sqlite'
import { after, describe, test } from 'node:test'
import { setImmediate } from 'node:timers/promises'
import { promisify } from 'node:util'
import * as farebox from 'farebox'
import { checkStore, memoryStore } from 'farebox'
import { redisStore } from 'farebox/redis'
import { sqliteStore } from 'farebox/sqlite'
import { Cluster, Redis } from 'ioredis'
import { createClient, createCluster } from 'redis'
import { onEachEngine } from '../rig/engines.mjs'
import { root } from '../rig/paths.mjs'
import { startRedis, startRedisCluster } from '../rig/redis.mjs'
import { openShop, receiptOf, troubleOf } from '../rig/shop.mjs'
import { until } from '../rig/wait.mjs'
import { startWorker } from '../rig/worker.mjs'

const folder = mkdtempSync(join(tmpdir(), 'farebox-'))
after(() => rmSync(folder, { recursive: true }))

const failures = ({ checks }) => checks.filter((check) => !check.ok)

function assertPassed(report) {
  assert.deepEqual(failures(report), [])
  assert.equal(report.ok, true)
  assert.equal(report.checks.length, 9)
}

onEachEngine((farebox) => {
  test('the memory store conforms', async () => {
    assertPassed(await farebox.checkStore(farebox.memoryStore()))
  })

  test('a full memory store refuses new keys, and still updates old ones', () => {
    const store = farebox.memoryStore({ maxBytes: 1000 })
    assert.equal(store.swap('a', 0, 'x'.repeat(700), null), true)
    assert.throws(() => store.swap('b', 0, 'x'.repeat(700), null), { code: 'store_full' })
    assert.equal(store.swap('a', 1, 'y', null), true)
    assert.deepEqual(store.get('a'), { value: 'y', version: 2 })
    assert.throws(() => farebox.memoryStore({ maxBytes: '1MB' }), farebox.ConfigError)
  })
})

describe('a broken store fails the check that names its fault', { concurrency: true }, () => {
  const faults = {
    'absent keys': (sound) => ({ get: (key) => sound.get(key) ?? { value: '', version: 0 } }),
    versions: (sound) => ({ swap: (...swap) => Number(sound.swap(...swap)) }),
    'stale swaps': (sound) => ({
      swap: (key, _, ...rest) => sound.swap(key, sound.get(key)?.version ?? 0, ...rest),
    }),
    'concurrent swaps': (sound) => ({
      async swap(key, version, ...rest) {
        if (((await sound.get(key))?.version ?? 0) !== version) return false
        return sound.swap(key, sound.get(key)?.version ?? 0, ...rest)
      },
    }),
    'distinct keys': (sound) => ({
      get: (key) => sound.get(key.toLowerCase()),
      swap: (key, ...rest) => sound.swap(key.toLowerCase(), ...rest),
    }),
    expiry: (sound) => ({ swap: (key, version, value) => sound.swap(key, version, value, null) }),
    'no expiry': (sound) => ({
      swap: (key, version, value, expiresAt) => sound.swap(key, version, value, expiresAt ?? 0),
    }),
    'large values': (sound) => ({
      swap: (key, version, value, end) => sound.swap(key, version, value.slice(0, 65_535), end),
    }),
    'non-ASCII values': (sound) => ({
      swap: (key, version, value, end) =>
        sound.swap(key, version, Buffer.from(value, 'latin1').toString('latin1'), end),
    }),
  }
  for (const [name, breakIt] of Object.entries(faults)) {
    test(name, async () => {
      const sound = memoryStore()
      const report = await checkStore({ ...sound, ...breakIt(sound) })
      assert.equal(report.ok, false)
      assert.ok(failures(report).find((check) => check.name === name)?.detail)
    })
  }
})

describe('SQLite', () => {
  test('conforms', async (t) => {
    const store = sqliteStore(join(folder, 'new folder', 'conforms.db'))
    t.after(store.close)
    assertPassed(await checkStore(store))
  })

  test('processes that create one file at once win each key once between them', async () => {
    const racer = `
      import { sqliteStore } from 'farebox/sqlite'
      const [path, start] = process.argv.slice(1)
      await new Promise((resolve) => setTimeout(resolve, start - Date.now()))
      const store = sqliteStore(path)
      const keys = Array.from({ length: 50 }, (_, key) => key)
      const won = await Promise.all(keys.map((key) => store.swap('k' + key, 0, 'v', null)))
      console.log(JSON.stringify(keys.filter((key) => won[key])))`
    const args = ['--input-type=module', '-e', racer, join(folder, 'race.db'), Date.now() + 700]
    const race = () => promisify(execFile)(process.execPath, args, { cwd: root })
    const won = (await Promise.all([race(), race(), race(), race()])).flatMap(({ stdout }) =>
      JSON.parse(stdout),
    )
    assert.deepEqual(
      won.sort((a, b) => a - b),
      [...Array(50).keys()],
    )
  })

  test('expired rows are removed, and live ones outlast a restart', async () => {
    const path = join(folder, 'sweep.db')
    const store = sqliteStore(path)
    for (let key = 0; key < 100; key++) await store.swap(`old${key}`, 0, 'v', Date.now() - 1)
    for (let version = 0; version < 16; version++) await store.swap('live', version, 'v', null)
    store.close()
    const database = new DatabaseSync(path)
    const rows = database.prepare('SELECT * FROM farebox_records').all()
    assert.deepEqual(structuredClone(rows), [
      { key: 'live', value: 'v', version: 16, expires_at: null },
    ])
    assert.equal(database.prepare('PRAGMA journal_mode').get().journal_mode, 'wal')
    database.exec('PRAGMA user_version = 2')
    database.close()
    assert.throws(() => sqliteStore(path), /has layout 2/)
  })

  /** Another connection holds the write lock, until this process's event loop lets go of it. */
  function lockedStore(t, name) {
    const path = join(folder, name)
    sqliteStore(path).close()
    const other = new DatabaseSync(path)
    other.exec('BEGIN IMMEDIATE')
    const store = sqliteStore(path)
    t.after(() => {
      store.close()
      other.close()
    })
    return { store, unlock: () => other.exec('COMMIT') }
  }

  test('a locked file opens, and payments wait for it while the event loop turns', async (t) => {
    const { store, unlock } = lockedStore(t, 'locked.db')
    const shop = openShop(farebox, { store })
    const payments = await Promise.all(Array.from({ length: 6 }, shop.pay))
    const calls = payments.map((payment) => shop.call(payment))
    for (let turn = 0; turn < 20; turn++) await setImmediate()
    assert.deepEqual([await store.get('absent'), shop.seen.settles], [null, []])
    unlock()
    assert.equal((await Promise.all(calls)).filter(receiptOf).length, 6)
    assert.deepEqual(shop.seen.errors, [])
  })

  test('a write that has waited too long for the lock fails, and is never made', async (t) => {
    const { store, unlock } = lockedStore(t, 'stuck.db')
    const write = store.swap('k', 0, 'v', null)
    const later = performance.now() + 5000
    t.mock.method(performance, 'now', () => later)
    unlock()
    await assert.rejects(write, /locked/)
    assert.equal(await store.get('k'), null)
  })

  test('a missing or unusable path is named', () => {
    assert.throws(() => sqliteStore(undefined), /`path` is missing/)
    assert.throws(() => sqliteStore(folder), /could not be opened.*farebox-/)
  })
})

describe('Redis', () => {
  test('conforms with both clients, which share one layout', async (t) => {
    const server = await startRedis()
    const nodeRedis = await createClient({ url: server.url }).connect()
    const ioredis = new Redis(server.url)
    t.after(async () => {
      await Promise.all([nodeRedis.close(), ioredis.quit()])
      await server.stop()
    })
    const stores = [nodeRedis, ioredis].map((client) => redisStore(client, { prefix: 'shop:' }))
    for (const report of await Promise.all(stores.map(checkStore))) assertPassed(report)

    assert.equal(await stores[0].swap('k', 0, 'é', null), true)
    assert.deepEqual(await stores[1].get('k'), { value: 'é', version: 1 })
    assert.deepEqual(await ioredis.hgetall('shop:k'), { value: 'é', version: '1' })
    await ioredis.hdel('shop:k', 'version')
    assert.notEqual(await stores[0].get('k'), null)
  })

  test('conforms on a cluster, with both clients, and a gate keeps its books there', async (t) => {
    const cluster = await startRedisCluster()
    t.after(cluster.stop)
    const nodeRedis = await createCluster({ rootNodes: [{ url: cluster.url }] }).connect()
    const ioredis = new Cluster([{ host: '127.0.0.1', port: cluster.port }])
    try {
      const checks = [nodeRedis, ioredis].map((client) => checkStore(redisStore(client)))
      for (const report of await Promise.all(checks)) assertPassed(report)

      const shop = openShop(farebox, { store: redisStore(nodeRedis) })
      const sell = async () => receiptOf(await shop.call(await shop.pay())).transaction
      const sold = await Promise.all(Array.from({ length: 12 }, sell))
      const books = farebox.openBooks({ store: redisStore(ioredis), onError() {} })
      const first = await books.sales({ state: 'delivered', limit: 7 })
      const rest = await books.sales({ state: 'delivered', cursor: first.cursor })
      const listed = [...first.sales, ...rest.sales].map(({ transaction }) => transaction)
      assert.deepEqual(listed.sort(), sold.sort())
      ioredis.disconnect()
      await assert.rejects(books.sales(), { code: 'store_unavailable' })
    } finally {
      ioredis.disconnect()
      await nodeRedis.close()
    }
  })

  for (const [name, connect] of Object.entries({
    'node-redis': (url) => createClient({ url }).connect(),
    ioredis: (url) => new Redis(url, { enableReadyCheck: false }),
  })) {
    test(`with ${name}, a server that may evict takes no new payment`, async (t) => {
      const server = await startRedis(['--maxmemory', '64mb'])
      const [admin, client] = [new Redis(server.url), await connect(server.url)]
      t.after(async () => {
        await Promise.all([admin.quit(), client.quit()])
        await server.stop()
      })
      async function sell(options, through = client) {
        const shop = openShop(farebox, { store: redisStore(through, options) })
        const result = await shop.call(await shop.pay())
        if (receiptOf(result)) return 'served'
        assert.deepEqual([troubleOf(result), shop.seen.settles], ['store_unavailable', []])
        return shop.seen.errors[0].error.cause.message
      }
      const underWay = redisStore(client)
      assert.equal(await underWay.swap('k', 0, 'pending', null), true)

      for (const policy of ['allkeys-lru', 'volatile-lru']) {
        await admin.config('SET', 'maxmemory-policy', policy)
        assert.match(await sell(), new RegExp(`may evict payments \\(${policy}\\).*noeviction`))
      }
      assert.deepEqual(await admin.keys('farebox:books:*'), [])
      const later = Date.now() + 61_000
      const clock = t.mock.method(Date, 'now', () => later)
      await assert.rejects(underWay.swap('new', 0, 'pending', null), /may evict/)
      assert.equal(await underWay.swap('k', 1, 'paid', null), true)
      clock.mock.restore()

      const withoutInfoInScripts = {
        eval: (script, { keys, arguments: values }) =>
          admin.eval(script.replace("'INFO'", "'CONFIG'"), keys.length, ...keys, ...values),
        info: (section) => client.info(section),
      }
      assert.match(await sell({}, withoutInfoInScripts), /may evict/)

      // With no limit on memory, nothing is evicted.
      await admin.config('SET', 'maxmemory', '0')
      await admin.acl('SETUSER', 'default', '-config')
      assert.equal(await sell(), 'served')
      await admin.acl('SETUSER', 'default', '-info')
      assert.match(await sell(), /does not show its eviction policy.*checkEviction/)
      assert.equal(await sell({ checkEviction: false }), 'served')
    })
  }

  test('a client that was not awaited is named', () => {
    assert.throws(() => redisStore(Promise.resolve()), /not a promise/)
  })
})

test('in workerd, memory and Durable Objects conform, and expired objects empty', async (t) => {
  const durableObjects = { STORE: 'InspectedStore' }
  const worker = await startWorker('tests/stores/workers/stores.mjs', { durableObjects })
  t.after(worker.stop)
  const ask = async (path) => (await fetch(worker.url + path)).json()
  for (const report of await Promise.all([ask('/memory'), ask('/durable')])) assertPassed(report)

  assert.deepEqual(await ask('/write'), [true, true])
  await until(async () => (await ask('/sizes'))[0] === 0)
  assert.deepEqual(await ask('/sizes'), [0, 1])
})
