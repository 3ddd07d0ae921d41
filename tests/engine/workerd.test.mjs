import assert from 'node:assert/strict'
import { json } from 'node:stream/consumers'
import { test } from 'node:test'
import { newAddress } from '../rig/chain.mjs'
import { listen, sendJson } from '../rig/http.mjs'
import { newBuyer, settled, text } from '../rig/shop.mjs'
import { sign } from '../rig/sign.mjs'
import { until } from '../rig/wait.mjs'
import { startWorker } from '../rig/worker.mjs'

const stores = { memory: {}, 'Durable Objects': { STORE: 'FareboxStore' } }

for (const [name, durableObjects] of Object.entries(stores)) {
  test(`a gate made at a Worker's global scope, on ${name}`, async (t) => {
    const counts = { '/settle': 0, '/run': 0, '/observed': 0 }
    const backend = await listen(async (request, response) => {
      const count = ++counts[request.url]
      sendJson(response, 200, request.url === '/settle' ? settled(await json(request)) : count)
    })
    t.after(backend.stop)
    const vars = { PAY_TO: newAddress(), BACKEND: backend.url }
    const worker = await startWorker('tests/engine/workers/seller.mjs', { vars, durableObjects })
    t.after(worker.stop)
    const call = async (payment, path = '/') => {
      const body = JSON.stringify({ name: 'forecast', _meta: { 'x402/payment': payment } })
      return (await fetch(worker.url + path, { method: 'POST', body })).json()
    }
    const pay = async () => sign(newBuyer(), (await call()).structuredContent)

    await t.test('finishes a call and its observer after the request has ended', async () => {
      const payment = await pay()
      await call(payment, '/leave')
      await until(() => counts['/observed'] === 1)
      await until(async () => !(await call(payment)).isError)
      assert.deepEqual((await call(payment)).content, text('1'))
    })

    await t.test(
      'serves concurrent payments and their copies, each in its own request',
      async () => {
        const payments = await Promise.all(Array.from({ length: 10 }, pay))
        const collect = (payment) =>
          until(async () => Number((await call(payment)).content[0].text))
        const runs = await Promise.all([...payments, ...payments].map(collect))
        assert.deepEqual(runs.slice(10), runs.slice(0, 10))
        assert.equal(new Set(runs).size, 10)
        await until(() => counts['/observed'] === 11)
        assert.deepEqual(counts, { '/settle': 11, '/run': 11, '/observed': 11 })
        if (durableObjects.STORE) assert.equal(worker.output(), '')
        else assert.match(worker.output(), /^farebox: This gate keeps payments in memory[^\n]*$/)
      },
    )
  })
}

test('a Worker in 128 MiB answers large arguments, and outlives a trap', async (t) => {
  const backend = await listen(async (request, response) =>
    sendJson(response, 200, settled(await json(request))),
  )
  t.after(backend.stop)
  process.env.MINIFLARE_WORKERD_V8_FLAGS = '--wasm-max-mem-pages=2048'
  t.after(() => delete process.env.MINIFLARE_WORKERD_V8_FLAGS)
  const vars = { PAY_TO: newAddress(), BACKEND: backend.url }
  const worker = await startWorker('tests/engine/workers/capped.mjs', { vars })
  t.after(worker.stop)
  const call = async (payment, args) => {
    const body = JSON.stringify({ arguments: args, _meta: { 'x402/payment': payment } })
    return (await fetch(worker.url, { method: 'POST', body })).json()
  }
  const pay = async () => sign(newBuyer(), (await call()).structuredContent)

  const [payment, arrays] = [await pay(), Array(400_000).fill([[[[]]]])]
  const refused = await call(payment, { arrays, again: arrays })
  assert.equal(refused._meta['farebox/status'].code, 'arguments_too_large')
  assert.deepEqual((await call(payment, { arrays })).content, text('1'))
  const other = await pay()
  assert.deepEqual((await call(other)).content, text('2'))
  assert.equal((await call(await pay(), { resultBytes: 70 << 20 })).code, 'ENGINE_FAILED')
  assert.deepEqual((await call(other)).content, text('2'))
  assert.deepEqual((await call(await pay())).content, text('4'))
})
