// What `paid` does beyond the matrix, on servers in this process.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { z } from 'zod'
import { onEachEngine } from '../../rig/engines.mjs'
import { openShop, statusOf, text } from '../../rig/shop.mjs'
import { serve } from './in-process.mjs'
import { challengeOf, receiptOf, textOf } from './runtimes.mjs'

onEachEngine((farebox) => {
  const { paid, priceMeta, getPayment } = farebox
  const sunny = () => ({ content: text('sunny') })

  test('bad options are refused at once, by name', () => {
    const { gate } = openShop(farebox)
    const refusals = [
      [[{}, sunny], /`gate`/],
      [[gate], /`handler`/],
      [[gate, sunny, { price: 0.05 }], /`price` must be a string/],
      [[gate, sunny, { price: '0.0000001' }], /`price`/],
      [[gate, sunny, { name: ' ' }], /`name` is empty/],
      [[gate, sunny, { resourceURL: 'mcp://a' }], /Did you mean `resourceUrl`/],
    ]
    for (const [args, message] of refusals) {
      assert.throws(() => paid(...args), { name: 'ConfigError', message })
    }
    assert.throws(() => getPayment({}), { code: 'INVALID_ARGUMENT' })
  })

  test("a tool's own price is listed and asked for, however it is typed", async () => {
    const { gate } = openShop(farebox)
    const options = { price: ' $4.02\n', resourceUrl: new URL('mcp://weather/today') }
    const meta = priceMeta(gate, options)
    assert.equal(meta['farebox/price'].accepts[0].amount, '4020000')
    assert.equal(meta['agents-x402/priceUSD'], 4.02)
    const { call } = await serve({ today: [{}, paid(gate, sunny, options)] })
    const { accepts, resource } = challengeOf(await call('today'))
    assert.deepEqual([accepts[0].amount, resource.url], ['4020000', 'mcp://weather/today'])
  })

  test('a price function that fails neither asks for money nor shows its exception', async () => {
    const { gate, seen } = openShop(farebox)
    const price = () => Promise.reject(new Error('PASSWORD'))
    const { call } = await serve({ today: [{}, paid(gate, sunny, { price })] })
    const result = await call('today')
    assert.equal(statusOf(result).code, 'price_unavailable')
    assert.doesNotMatch(JSON.stringify(result), /PASSWORD|accepts/)
    assert.equal(seen.errors[0].error.message, 'PASSWORD')
  })

  test('twenty copies of a payment run the handler once', async () => {
    const { gate, seen } = openShop(farebox)
    let runs = 0
    const count = async () => ({ content: text(`run ${await ++runs}`) })
    const { call, pay } = await serve({ count: [{}, paid(gate, count)] })
    const payment = await pay('count')
    const results = await Promise.all(Array.from({ length: 20 }, () => call('count', {}, payment)))
    assert.deepEqual([...new Set(results.map(textOf))], ['run 1'])
    assert.equal(seen.settles.length, 1)
  })

  test('arguments that a schema transforms reach the handler, and still bind the payment', async () => {
    const { gate } = openShop(farebox)
    const inputSchema = {
      tags: z.array(z.string()).transform((tags) => new Set(tags)),
      id: z.string().transform(BigInt),
    }
    const find = ({ tags, id }) => ({ content: text(`${tags.has('a')} ${id + 1n}`) })
    const { call, pay } = await serve({ find: [{ inputSchema }, paid(gate, find)] })
    const args = { tags: ['a'], id: '9007199254740993' }
    const payment = await pay('find', args)
    assert.equal(textOf(await call('find', args, payment)), 'true 9007199254740994')
    for (const change of [{ tags: ['b'] }, { id: '9007199254740992' }]) {
      const result = await call('find', { ...args, ...change }, payment)
      assert.match(challengeOf(result).error, /^tx_already_used/)
    }
  })

  test("a named tool's buyer collects after its code has changed", async () => {
    const { gate } = openShop(farebox)
    const deploy = (handler) => serve({ today: [{}, paid(gate, handler, { name: 'today' })] })
    const [earlier, later] = [await deploy(sunny), await deploy(() => ({ content: text('wet') }))]
    const payment = await earlier.pay('today')
    const result = await earlier.call('today', {}, payment)
    assert.deepEqual(await later.call('today', {}, payment), result)
  })

  test("a cheap tool's failed run cannot be repeated as a dear tool's with the same code", async () => {
    const { gate } = openShop(farebox)
    const fail = () => ({ isError: true, content: text('failed') })
    const cheap = await serve({ tool: [{}, paid(gate, fail, { price: '0.01' })] })
    const dear = await serve({ tool: [{}, paid(gate, fail, { price: '1' })] })
    const payment = await cheap.pay('tool')
    assert.ok(receiptOf(await cheap.call('tool', {}, payment)))
    assert.match(challengeOf(await dear.call('tool', {}, payment)).error, /^tx_already_used/)
  })

  test("another seller's challenge is not passed to a buyer who has paid", async () => {
    const [{ gate, seen }, upstream] = [openShop(farebox), openShop(farebox)]
    const relay = () => upstream.tool.handleToolCall({})
    const { call, pay } = await serve({ relay: [{}, paid(gate, relay)] })
    const result = await call('relay', {}, await pay('relay'))
    assert.deepEqual([statusOf(result).code, receiptOf(result).success], ['fulfill_failed', true])
    assert.doesNotMatch(JSON.stringify(result), /accepts/)
    assert.match(seen.errors[0].message, /another payment/)
  })

  test('a tool is never listed in a catalogue under a derived name', () => {
    const { gate } = openShop(farebox, { discovery: true })
    assert.throws(() => paid(gate, sunny), { name: 'ConfigError', message: /`name`/ })
    for (const fix of [{ name: 'a' }, { discovery: { toolName: 'a' } }, { discovery: false }]) {
      assert.equal(typeof paid(gate, () => sunny(), fix), 'function')
    }
  })

  test('createMcpPaymentTool takes a header, and spares an output schema', async () => {
    const { gate, pay } = openShop(farebox)
    const tool = farebox.createMcpPaymentTool({ gate, fulfill: sunny, hasOutputSchema: true })
    const unpaid = await tool.handleToolCall({})
    assert.equal(unpaid.structuredContent, undefined)
    assert.deepEqual(farebox.fromMcpPaymentRequired(unpaid), challengeOf(unpaid))
    const headers = new Headers({ 'Payment-Signature': btoa(JSON.stringify(await pay())) })
    assert.equal(textOf(await tool.handleToolCall({}, { headers })), 'sunny')
  })
})
