// A tool, a route and an agent read their options once. In wasm, what they hold must not pile up.

import assert from 'node:assert/strict'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { test } from 'node:test'
import { root } from '../rig/paths.mjs'
import { offline } from '../rig/shop.mjs'

const require = createRequire(import.meta.url)
const farebox = require('farebox')
const built = (path) => require(join(root, 'bindings-js/lib', path))
const addon = built(`native/${process.platform}-${process.arch}`)

/** The wasm's keeper over the addon, so that what it prepares and frees can be counted. */
function watchedGate() {
  const counts = { prepared: 0, live: 0 }
  let trapsLeft = 0
  const watch = (service) => ({
    warnings: () => service.warnings(),
    task(...given) {
      assert.ok(service, 'used after it was freed')
      if (trapsLeft-- > 0) throw new WebAssembly.RuntimeError('unreachable')
      return service.task(...given)
    },
    prepare(...given) {
      counts.prepared++
      counts.live++
      return watch(service.prepare(...given))
    },
    free() {
      counts.live--
      service = undefined
    },
  })
  function Service(...settings) {
    return watch(new addon.Service(...settings))
  }
  const engine = built('cjs/wasm-engine.js').wasmEngine(() => ({ Service }))
  const gate = built('cjs/gate.js').createGate({ name: 'node', engine }, offline(farebox))
  const trap = () => {
    trapsLeft = 1
  }
  return { gate, counts, trap }
}

/** Each gives a function that asks for a challenge, and gives its amount. */
const SELLERS = {
  tool(gate, price) {
    const tool = farebox.paid(gate, () => [], { name: 'forecast', price })
    return async () => (await tool({}))._meta['x402/error'].accepts[0].amount
  },
  route(gate, price) {
    const route = farebox.withPayment(gate, () => new Response(), { price })
    return async () => {
      const { headers } = await route(new Request('http://shop.test/'))
      return farebox.decodeBase64Json(headers.get('payment-required')).accepts[0].amount
    }
  },
  agent(gate, price) {
    const agent = farebox.createA2APaymentHandler({ gate, price, x402Version: 2 })
    return async () => {
      const { metadata } = (await agent.handleMessage({})).status.message
      return metadata['x402.payment.required'].accepts[0].amount
    }
  },
}

for (const [kind, make] of Object.entries(SELLERS)) {
  test(`${kind}: options are read once, and again only after a trap`, async () => {
    const { gate, counts, trap } = watchedGate()
    const ask = make(gate, '2')
    assert.deepEqual([await ask(), await ask(), counts.prepared], ['2000000', '2000000', 1])
    trap()
    assert.deepEqual([await ask(), await ask(), counts.prepared], ['2000000', '2000000', 2])
  })
}

test('a server that is built for every request prepares its tool once', async () => {
  const { gate, counts } = watchedGate()
  for (let request = 0; request < 5; request++) await SELLERS.tool(gate, '2')()
  assert.equal(counts.prepared, 1)
})

test('ever new options fill no memory, and a tool that was freed still sells', async () => {
  const { gate, counts } = watchedGate()
  const tools = Array.from({ length: 1100 }, (_, at) => SELLERS.tool(gate, `${at + 1}`))
  assert.deepEqual([await tools[0](), await tools.at(-1)()], ['1000000', '1100000000'])
  assert.equal(counts.live, 1024)
})

test('routes with equal options keep their own price functions', async () => {
  const { gate } = watchedGate()
  const routes = ['1', '2'].map((price) => SELLERS.route(gate, () => price))
  assert.deepEqual([await routes[0](), await routes[1]()], ['1000000', '2000000'])
})
