// Prices that depend on the caller, and the price '0'.

import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import express from 'express'
import * as farebox from 'farebox'
import { z } from 'zod'
import { listen, sign } from '../../rig/index.mjs'
import { newBuyer, offline, openShop, receiptOf, text, troubleOf } from '../../rig/shop.mjs'
import { challengeOf } from '../http/buyer.mjs'
import { SDKS } from '../mcp/in-process.mjs'

const { createPaymentGate, createMcpPaymentTool, getPayment, withPayment } = farebox
const SHOP = 'http://shop.test/report'
const byKey = ({ headers }) => (headers['x-api-key'] === 'customer' ? '0' : '0.05')
const headerFor = async (response) =>
  btoa(JSON.stringify(await sign(newBuyer(), challengeOf(response))))

function route(options, answer = () => new Response('Sun.'), overrides = {}) {
  const shop = openShop(farebox, overrides)
  const runs = []
  const handler = (request) => answer(runs.push(getPayment(request)), request)
  const paid = withPayment(shop.gate, handler, options)
  return { ...shop, runs, get: (headers) => paid(new Request(SHOP, { headers })) }
}

test("a customer's key makes a request free, and the run is told that nothing was paid", async () => {
  const { get, runs, gate, seen } = route({ price: byKey })
  assert.equal((await get({ 'X-Api-Key': 'other' })).status, 402)
  const response = await get({ 'X-Api-Key': 'customer' })
  assert.deepEqual([response.status, await response.text()], [200, 'Sun.'])
  assert.equal(response.headers.get('payment-response'), null)
  assert.match(response.headers.get('cache-control'), /no-store/)
  assert.deepEqual(
    runs.map(({ free, receipt, payer }) => [free, receipt, payer]),
    [[true, null, null]],
  )
  assert.deepEqual([(await gate.sales()).sales, seen.errors, seen.failed], [[], [], []])
})

test('a payment that comes with a free request is not taken, whatever its state', async () => {
  const { get, seen } = route({ price: byKey })
  for (const payment of [await headerFor(await get()), 'garbage']) {
    assert.equal((await get({ 'x-api-key': 'customer', 'payment-signature': payment })).status, 200)
  }
  assert.deepEqual([seen.settles, seen.failed], [[], []])
})

test('a price function is asked once for a request, and never sees the payment', async () => {
  const asked = []
  const price = ({ headers }) => (asked.push(headers) <= 2 ? '0' : '0.05')
  const upto = { facilitatorAddress: newBuyer().address }
  const { get } = route({ price }, undefined, { upto, exact: true })
  assert.deepEqual([(await get()).status, (await get()).status], [200, 200])
  const refused = await get()
  assert.equal(challengeOf(refused).accepts.length, 2)
  await get({ 'payment-signature': await headerFor(refused), a: 'b' })
  assert.deepEqual(asked, [{}, {}, {}, { a: 'b' }])
})

test("a free request's own errors, streams and body pass through as they are", async (t) => {
  const errors = []
  const app = express()
  const gate = createPaymentGate(offline(farebox, { onError: (error) => errors.push(error) }))
  app.use(farebox.requirePayment({ gate, price: '$0.00' }))
  app.post('/echo', express.json(), (request, response) => response.status(422).json(request.body))
  app.get('/stream', (_, response) => {
    response.write('a')
    setTimeout(() => response.end('b'), 120)
  })
  const server = await listen(app)
  t.after(server.stop)
  const headers = { 'content-type': 'application/json' }
  const echo = await fetch(`${server.url}/echo`, { method: 'POST', headers, body: '[1]' })
  assert.deepEqual(
    [echo.status, await echo.text(), echo.headers.get('farebox-status')],
    [422, '[1]', null],
  )
  assert.equal(await (await fetch(`${server.url}/stream`)).text(), 'ab')
  assert.deepEqual(errors, [])
})

test('a free run that throws says that nothing was charged', async () => {
  const { get, seen } = route({ price: '0' }, () => assert.fail('broken'))
  const response = await get()
  assert.deepEqual(
    [response.status, response.headers.get('farebox-status')],
    [500, 'uncharged_run_failed'],
  )
  assert.equal(seen.errors[0].error.message, 'broken')
})

test('a cheap payment whose run failed cannot be finished with dearer headers', async () => {
  let surcharge = false
  const price = ({ headers }) => (headers.model === 'large' || surcharge ? '5' : '0.05')
  const { get, runs, seen } = route(
    { price },
    (run) => new Response('', { status: run > 1 ? 200 : 500 }),
  )
  const payment = { 'payment-signature': await headerFor(await get()) }
  assert.equal((await get(payment)).status, 500)
  assert.equal((await get({ ...payment, model: 'large' })).status, 409)
  assert.equal(runs.length, 1)
  surcharge = true
  const retry = await get({ ...payment, 'x-request-id': '2', 'X-Stainless-Retry-Count': '1' })
  assert.equal(retry.status, 200, 'the same request is owed at any price')
  assert.equal((await get({ ...payment, model: 'large' })).status, 200, 'and so is its result')
  assert.deepEqual([runs.length, seen.settles.length], [2, 1])
})

test('a cheap download cannot be collected with dearer headers', async () => {
  const price = ({ headers }) => (headers.quality ? '5' : '0.05')
  const headers = { 'content-length': '2000000', etag: '"a"' }
  const { get, runs } = route({ price }, () => new Response(new Uint8Array(2e6), { headers }))
  const payment = { 'payment-signature': await headerFor(await get()) }
  await (await get(payment)).arrayBuffer()
  assert.deepEqual([(await get({ ...payment, quality: 'hd' })).status, runs.length], [409, 1])
})

test('a price that is zero in one token only frees nothing', async () => {
  const { chain, token, amount, ...rest } = offline(farebox)
  const accept = [
    { chain, token, amount },
    { chain: 'arbitrum-sepolia', token, amount: () => '0.00' },
  ]
  const tool = createMcpPaymentTool({ ...rest, accept, fulfill: () => assert.fail('it ran') })
  assert.equal((await tool.handleToolCall({})).structuredContent.accepts.length, 1)
})

describe('createMcpPaymentTool', () => {
  test("takes a price beside a gate, or in place of the gate's amount", async () => {
    const { amount: _, ...options } = offline(farebox)
    const fulfill = () => text('Sun.')
    for (const given of [{ gate: openShop(farebox).gate }, options]) {
      const tool = createMcpPaymentTool({ ...given, price: '0.20', fulfill })
      const challenge = (await tool.handleToolCall({})).structuredContent
      assert.equal(challenge.accepts[0].amount, '200000')
      const _meta = { 'x402/payment': await sign(newBuyer(), challenge) }
      assert.equal(receiptOf(await tool.handleToolCall({ _meta })).success, true)
      assert.throws(
        () => createMcpPaymentTool({ ...given, price: 0.2, fulfill }),
        /`price` must be a string/,
      )
    }
    assert.throws(
      () => createMcpPaymentTool({ gate: openShop(farebox).gate, amount: '1', fulfill }),
      /Use `price`/,
    )
  })

  test("gives the gate's own function the headers and `_meta`", async () => {
    const amount = (_, { headers, meta }) => (headers.plan === meta.plan ? '0' : '0.05')
    const { tool } = openShop(farebox, { amount })
    const call = (plan) => tool.handleToolCall({ _meta: { plan } }, { headers: { Plan: 'gold' } })
    assert.deepEqual(await call('gold'), { content: text('run 1') })
    assert.equal(farebox.isMcpPaymentRequired(await call('tin')), true)
  })

  test('never runs free with arguments that the price has not seen', async () => {
    const shop = openShop(farebox, { amount: ({ days }) => (days ? '1' : '0') })
    const args = { days: 9 }
    args.self = args
    assert.equal(troubleOf(await shop.call(undefined, args)), 'price_unavailable')
    assert.deepEqual(shop.seen.runs, [])
  })

  test('holds a rerun to the price of its `_meta`', async () => {
    const amount = (_, { meta }) => (meta.model ? '5' : '0.05')
    const shop = openShop(farebox, { amount, fulfill: () => ({ isError: true, content: [] }) })
    const _meta = { 'x402/payment': await shop.pay() }
    await shop.tool.handleToolCall({ _meta })
    const dearer = await shop.tool.handleToolCall({ _meta: { ..._meta, model: 'large' } })
    assert.deepEqual([troubleOf(dearer), shop.seen.runs.length], ['paid_for_cheaper_request', 1])
  })
})

for (const [sdk, serve] of Object.entries(SDKS)) {
  test(`a tool on the ${sdk} SDK is free for some calls, by its arguments and its context`, async () => {
    const contexts = []
    const price = ({ days }, { context }) => (contexts.push(context) && days > 1 ? '0.05' : '0')
    const handler = (_, context) => {
      assert.equal(contexts.at(-1), context)
      return { content: text(`${getPayment(context).free}`) }
    }
    const paid = farebox.paid(openShop(farebox).gate, handler, { name: 'outlook', price })
    const { call, pay } = await serve({
      outlook: [{ inputSchema: z.object({ days: z.number() }) }, paid],
    })
    assert.deepEqual((await call('outlook', { days: 1 })).content, text('true'))
    const payment = await pay('outlook', { days: 2 })
    assert.deepEqual((await call('outlook', { days: 2 }, payment)).content, text('false'))
  })
}

test('an A2A task is free for a customer', async () => {
  const price = (_, call) => byKey(call)
  const { gate } = openShop(farebox)
  const agent = farebox.createA2APaymentHandler({ gate, price, fulfill: ({ free }) => `${free}` })
  const ask = (headers) =>
    agent.handleMessage({ role: 'user', kind: 'message', parts: [{ text: 'Oslo' }] }, { headers })
  assert.equal((await ask({})).status.state, 'input-required')
  const task = await ask({ 'X-API-Key': 'customer' })
  assert.deepEqual([task.status.state, task.artifacts[0].parts[0].text], ['completed', 'true'])
})
