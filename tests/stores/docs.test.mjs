// Runs the examples in docs/stores.md. Each makes a `store`, which must then pass the doc's own check.

import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import { openDoc } from '../rig/docs.mjs'
import { startPostgres } from '../rig/postgres.mjs'
import { startRedis } from '../rig/redis.mjs'
import { startWorker } from '../rig/worker.mjs'

const { example, save, output } = openDoc('docs/stores.md')
const [redis, postgres] = await Promise.all([startRedis(), startPostgres()])
after(() => Promise.all([redis.stop(), postgres.stop()]))
const env = { REDIS_URL: redis.url, DATABASE_URL: postgres.url }

const checkInTs = example('Your own', 'ts')
const checkInPython = example('Your own', 'python')

describe('docs/stores.md', { concurrency: 2 }, () => {
  for (const heading of ['SQLite', 'PostgreSQL', 'Redis']) {
    test(`${heading}, in both languages`, async () => {
      const ts = save('ts', example(heading, 'ts'), checkInTs, 'console.log(ok); process.exit()')
      assert.equal(await output(ts, env), 'true')
      const py = save('py', example(heading, 'python'), checkInPython, 'print(report["ok"])')
      assert.equal(await output(py, env), 'True')
    })
  }

  test('isUsed and markUsed, in both languages', async () => {
    const price = `"chain": "base-sepolia", "token": "USDC", "amount": "1",
      "payTo": "0x${'11'.repeat(20)}", "facilitator": "http://127.0.0.1", "store": store`
    const gateInTs = `import { createPaymentGate } from 'farebox'
      console.log((await createPaymentGate({ ${price} }).verify('')).kind)`
    const gateInPython = `from farebox import create_payment_gate
print(create_payment_gate(**{ ${price} }).verify_sync("")["kind"])`
    const ts = save('ts', example('`isUsed`', 'ts'), gateInTs)
    assert.equal(await output(ts, env), 'challenge')
    const py = save('py', example('`isUsed`', 'python'), gateInPython)
    assert.equal(await output(py, env), 'challenge')
  })

  test('Durable Objects', async (t) => {
    const config = JSON.parse(example('Durable', 'jsonc').replace(/^\/\/.*/, ''))
    const [{ name, class_name }] = config.durable_objects.bindings
    const handler = `import { checkStore } from 'farebox'
      export default { fetch: async () => Response.json(await checkStore(store)) }`
    const entry = save('ts', example('Durable', 'ts'), handler)
    const worker = await startWorker(entry, { durableObjects: { [name]: class_name } })
    t.after(worker.stop)
    assert.equal((await (await fetch(worker.url)).json()).ok, true)
  })
})
