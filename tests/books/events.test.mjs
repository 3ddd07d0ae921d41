import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { text as readText } from 'node:stream/consumers'
import { test } from 'node:test'
import * as native from 'farebox'
import { createA2APaymentHandler, createMcpPaymentTool, requirePayment } from 'farebox'
import { Webhook } from 'standardwebhooks'
import { onEachEngine } from '../rig/engines.mjs'
import { listen } from '../rig/http.mjs'
import { newBuyer, offline, openShop, text } from '../rig/shop.mjs'
import { sign } from '../rig/sign.mjs'
import { until } from '../rig/wait.mjs'

const secret = `whsec_${randomBytes(32).toString('base64')}`

/** It answers with each of `statuses`, and then takes whatever the official library accepts. */
async function receiver(t, ...statuses) {
  const events = []
  const { url, stop } = await listen(async (request, response) => {
    const event = new Webhook(secret).verify(await readText(request), request.headers)
    assert.equal(request.headers['webhook-id'], event.id)
    events.push(event)
    response.writeHead(statuses.shift() ?? 204).end()
  })
  t.after(stop)
  return { events, options: { webhook: { url: new URL('/hook', url), secret }, fetch } }
}

onEachEngine((farebox) => {
  test('an event that is not taken comes again with the same id, and then no more', async (t) => {
    const [heard, hook, cycle] = [[], await receiver(t, 500), {}]
    cycle.self = cycle
    const { gate, call, pay, seen } = openShop(farebox, {
      ...hook.options,
      onEvent(event) {
        if (heard.push(event) === 1) throw new Error('The database is down.')
        return cycle
      },
    })
    await call(await pay(), { city: 'Tromsø' })
    await until(async () => (await gate.reconcile()) && heard.length + hook.events.length === 6)
    const [sale] = (await gate.sales()).sales
    const [refused, , { id }] = heard
    assert.equal(refused.type, 'sale.pending')
    const last = { id, type: 'sale.delivered', timestamp: sale.updatedAt, sale }
    for (const events of [heard, hook.events]) assert.deepEqual(events, [refused, refused, last])
    await until(async () => (await gate.reconcile()).checked === 0)
    assert.deepEqual(seen.errors.map((it) => it.code).sort(), ['event_failed', 'webhook_failed'])
    assert.equal(seen.errors[0].error.message, 'The database is down.')
  })
})

test('each adapter that makes its own gate takes listeners, and no answer waits for them', async (t) => {
  const [heard, hook] = [[], await receiver(t)]
  const answered = Promise.withResolvers()
  const onEvent = async ({ sale }) => heard.push(await answered.promise.then(() => sale.tool))
  const options = offline(native, { ...hook.options, onEvent })
  const tool = createMcpPaymentTool({ ...options, fulfill: () => text('') })
  const agent = createA2APaymentHandler({ ...options, fulfill: () => '' })
  const charge = requirePayment(options)
  const site = await listen((request, response) => charge(request, response, () => response.end()))
  t.after(site.stop)
  const pay = async () => sign(newBuyer(), (await tool.gate.challenge(site.url)).challenge)

  await tool.handleToolCall({ name: 'forecast', _meta: { 'x402/payment': await pay() } })
  const metadata = { 'x402.payment.payload': await pay() }
  await agent.handleMessage({ role: 'user', parts: [{ text: 'Oslo' }], metadata })
  await fetch(site.url, { headers: { 'payment-signature': btoa(JSON.stringify(await pay())) } })
  answered.resolve()
  await until(() => heard.length + hook.events.length === 12)
  for (const tools of [heard, hook.events.map(({ sale }) => sale.tool)]) {
    assert.deepEqual([...new Set(tools)].sort(), ['GET /', 'a2a://agent', 'forecast'])
  }
})
