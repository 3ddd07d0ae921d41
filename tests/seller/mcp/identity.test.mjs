// The TypeScript SDKs tell a handler neither its tool's name nor which arguments are defaults.

import assert from 'node:assert/strict'
import { randomUUID } from 'node:crypto'
import { describe, test } from 'node:test'
import * as farebox from 'farebox'
import { z } from 'zod'
import { openShop, text } from '../../rig/shop.mjs'
import { SDKS, serve } from './in-process.mjs'
import { challengeOf, receiptOf, textOf } from './runtimes.mjs'

const { paid } = farebox
const sunny = () => ({ content: text('sunny') })
const wet = () => ({ content: text('wet') })
const broken = () => ({ isError: true, content: text('failed') })
const assertRefused = (result) => assert.match(challengeOf(result).error, /^tx_already_used/)

for (const [sdk, serve] of Object.entries(SDKS)) {
  describe(`the ${sdk} SDK`, () => {
    const deploy = (gate, handler, options, config = {}) =>
      serve({ today: [config, paid(gate, handler, options)] })

    for (const options of [{}, { resourceUrl: 'mcp://weather' }]) {
      test(`an unnamed tool's buyer collects from new code, with ${JSON.stringify(options)}`, async () => {
        for (const [before, collected] of [
          [sunny, 'sunny'],
          [broken, 'wet'],
        ]) {
          const { gate, seen } = openShop(farebox)
          const earlier = await deploy(gate, before, options)
          // Not every buyer echoes the resource.
          const { resource: _, ...payment } = await earlier.pay('today')
          assert.ok(receiptOf(await earlier.call('today', {}, payment)))
          const later = await deploy(gate, wet, options)
          assert.equal(textOf(await later.call('today', {}, payment)), collected)
          assert.equal(textOf(await later.call('today', {}, payment)), collected)
          assert.equal(seen.settles.length, 1)
        }
      })
    }

    test('a payment with no ticket is bound to its ids, which a stranger cannot guess', async () => {
      const inputSchema = z.object({ id: z.string() })
      const { gate } = openShop(farebox)
      const { call, pay } = await deploy(gate, broken, { name: 'today' }, { inputSchema })
      const payment = await pay('today', { id: randomUUID() })
      const withTicket = (ticket) => ({
        ...payment,
        accepted: { ...payment.accepted, extra: { ticket } },
      })
      assert.ok(receiptOf(await call('today', { id: randomUUID() }, withTicket())))
      for (const ticket of [undefined, 'my own']) {
        assertRefused(await call('today', { id: randomUUID() }, withTicket(ticket)))
      }
    })

    const DEFAULTS = {
      'the time in milliseconds': (now) => now,
      'the time in seconds': (now) => Math.floor(now / 1000),
      'an ISO time': (now) => new Date(now).toISOString(),
      'a Date': (now) => new Date(now),
      'a random id': () => randomUUID(),
    }
    for (const [kind, make] of Object.entries(DEFAULTS)) {
      test(`a default that is ${kind} does not make another request`, async () => {
        const shop = openShop(farebox)
        const at = z.any().transform((given) => given ?? make(shop.options.now()))
        const inputSchema = z.object({ city: z.string(), at: at.prefault(null) })
        const replies = [broken(), sunny(), wet()]
        const handler = () => replies.shift()
        const { call, pay } = await deploy(shop.gate, handler, { name: 'today' }, { inputSchema })
        const payment = await pay('today', { city: 'Oslo' })
        for (const expected of ['failed', 'sunny', 'sunny']) {
          assert.equal(textOf(await call('today', { city: 'Oslo' }, payment)), expected)
          shop.skip(200)
        }
        assertRefused(await call('today', { city: 'Rome' }, payment))
        assertRefused(await call('today', { city: 'Oslo', at: '2020-01-01T00:00:00Z' }, payment))
      })
    }
  })
}

test('a buyer collects after the tool was given a name, or a higher price', async () => {
  for (const options of [{ name: 'today' }, { price: '1' }]) {
    const { gate } = openShop(farebox)
    const earlier = await serve({ today: [{}, paid(gate, sunny)] })
    const payment = await earlier.pay('today')
    const result = await earlier.call('today', {}, payment)
    const later = await serve({ today: [{}, paid(gate, wet, options)] })
    assert.deepEqual(await later.call('today', {}, payment), result)
  }
})

test('a record that holds only a fingerprint is found by the name that the payment echoes', async () => {
  const { get, swap } = farebox.memoryStore()
  const bare = (value) => value.replace(/,"likeness":\{.*?\}/, '')
  const store = { get, swap: (key, version, value, end) => swap(key, version, bare(value), end) }
  const { gate } = openShop(farebox, { store })
  const earlier = await serve({ today: [{}, paid(gate, broken)] })
  const payment = await earlier.pay('today')
  await earlier.call('today', {}, payment)
  const later = await serve({ today: [{}, paid(gate, wet)] })
  assertRefused(await later.call('today', {}, { ...payment, resource: undefined }))
  assert.equal(textOf(await later.call('today', {}, payment)), 'wet')
})

test("a payment runs neither a dearer tool's code, nor the tool beside its own", async () => {
  const { gate } = openShop(farebox)
  const cheap = await serve({ a: [{}, paid(gate, broken)], b: [{}, paid(gate, sunny)] })
  const dear = await serve({ a: [{}, paid(gate, wet, { price: '0.06' })] })
  const payment = await cheap.pay('a')
  await cheap.call('a', {}, payment)
  assertRefused(await cheap.call('b', {}, payment))
  assertRefused(await dear.call('a', {}, payment))
})

test('a result that was too large to keep is not made again for a request that is only alike', async () => {
  const { gate } = openShop(farebox)
  const large = ({ id }) => ({ content: text(id.repeat(40_000)) })
  const { call, pay } = await serve({
    read: [{ inputSchema: { id: z.string() } }, paid(gate, large)],
  })
  const args = { id: randomUUID() }
  const payment = await pay('read', args)
  assert.ok(receiptOf(await call('read', args, payment)))
  assertRefused(await call('read', { id: randomUUID() }, payment))
  assert.ok(receiptOf(await call('read', args, payment)))
})

test('a fingerprint is the one that version 0.1 stored', async () => {
  const { get, swap } = farebox.memoryStore()
  const written = []
  const store = { get, swap: (...write) => written.push(write[2]) && swap(...write) }
  const shop = openShop(farebox, { store })
  await shop.call(await shop.pay(), {
    z: [1.5, 1e21, null, { b: 'é', a: '\n' }],
    10: true,
    2: '\ud800',
  })
  assert.equal(
    JSON.parse(written.find((value) => value.includes('fingerprint'))).record.buyer.fingerprint,
    '0xe35ed656472836f9ac16a1582ce01fcd0a0cb76f90e8ef2ebcaa401c8ce2cd8d',
  )
})
