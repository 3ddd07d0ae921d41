import assert from 'node:assert/strict'
import { cpSync } from 'node:fs'
import { join } from 'node:path'
import { after, describe, test } from 'node:test'
import * as farebox from 'farebox'
import { postgresStore } from 'farebox/postgres'
import { redisStore } from 'farebox/redis'
import { Cluster, Redis } from 'ioredis'
import pg from 'pg'
import { newDataFolder } from '../rig/data-folder.mjs'
import { freePort } from '../rig/http.mjs'
import { python, root } from '../rig/paths.mjs'
import { startPostgres } from '../rig/postgres.mjs'
import { startRedis, startRedisCluster } from '../rig/redis.mjs'
import { openShop } from '../rig/shop.mjs'
import { until } from '../rig/wait.mjs'
import { run, runBoth, runEach } from './command-support.mjs'

const servers = await Promise.all([
  startRedis(['--requirepass', 'hid/den']),
  startRedisCluster(),
  startPostgres(),
])
const [redis, cluster, postgres] = servers
after(() => Promise.all(servers.map(({ stop }) => stop())))

async function assertListed(store, args, env) {
  const { gate, call, pay } = openShop(farebox, { store })
  for (let sold = 0; sold < 3; sold++) await call(await pay())
  await until(async () => (await gate.sales({ state: 'delivered' })).sales.length === 3)
  const { stdout, stderr } = await runBoth(['sales', '--json', ...args], { env })
  assert.equal(stderr, '')
  assert.deepEqual(JSON.parse(stdout), await gate.sales())
}

async function assertRefused(url, message) {
  for (const { status, stdout, stderr } of await runEach(['sales', '--csv', '--store', url])) {
    assert.match(stderr, message)
    assert.deepEqual([status, stdout, stderr.includes('hidden')], [1, '', false])
  }
}

describe('both commands', { concurrency: 2 }, () => {
  test('read Redis, behind a password and a prefix', async (t) => {
    const url = `redis://:hid%2Fden@127.0.0.1:${redis.port}`
    const client = new Redis(url)
    t.after(() => client.disconnect())
    const store = redisStore(client, { prefix: 'shop:' })
    await assertListed(store, ['--prefix', 'shop:'], { FAREBOX_STORE: url })
    await assertRefused(url.replace('%2F', ''), /Redis at 127.*password/i)
  })

  test('find a cluster from one of its nodes', async (t) => {
    const client = new Cluster(cluster.urls)
    t.after(() => client.disconnect())
    await assertListed(redisStore(client), ['--store', cluster.url])
  })

  test('read PostgreSQL, and lay out no database that a gate has not used', async (t) => {
    const url = await postgres.newDatabase()
    await assertRefused(url, /PostgreSQL at 127.*no gate has used this database/)
    const pool = new pg.Pool({ connectionString: url })
    t.after(() => pool.end())
    await assertListed(postgresStore(pool), ['--store', url])
  })

  test('say that a store is down', async () => {
    const server = `ada:hidden@127.0.0.1:${await freePort()}`
    await assertRefused(`redis://${server}`, /Redis at 127.*refused/i)
    await assertRefused(`postgresql://${server}/shop`, /PostgreSQL at 127.*refused/i)
  })

  test("name a missing driver, and npm's finds the one in the user's project", async () => {
    const [cwd, args] = [newDataFolder(), ['sales', '--store', postgres.url]]
    for (const part of ['cjs', 'native']) {
      cpSync(join(root, 'bindings-js/lib', part), join(cwd, part), { recursive: true })
    }
    const underNpx = [process.execPath, join(cwd, 'cjs/cli.js')]
    assert.match((await run(underNpx, args, { cwd })).stderr, /npm install pg/)
    assert.match((await run(underNpx, args, { cwd: root })).stderr, /no gate has used/)
    const withoutPackages = [python, '-S', '-m', 'farebox']
    assert.match((await run(withoutPackages, args)).stderr, /pip install 'farebox\[postgres\]'/)
  })
})
