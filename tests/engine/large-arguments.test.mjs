// The wasm engine in a Worker's 128 MiB.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { setFlagsFromString } from 'node:v8'
import { openShop, refusalOf, statusOf, text } from '../rig/shop.mjs'
import { until } from '../rig/wait.mjs'

setFlagsFromString('--wasm-max-mem-pages=2048')
const farebox = await import('farebox/wasm')

const LIMIT = 4 << 20

const repeated = (item, bytes) => Array(Math.floor(bytes / (item.length + 1))).fill(item)
const nested = (levels) => '['.repeat(levels) + ']'.repeat(levels)
const members = (bytes) =>
  Array.from({ length: Math.floor(bytes / 10) }, (_, at) => {
    const key = ((at * 7919) % 36 ** 4).toString(36).padStart(4, '0')
    return `"k${key}":0`
  })

/** Each gives JSON of at most `bytes`, and not much less. */
const SHAPES = {
  'nested arrays': (bytes) => `[${repeated(nested(100), bytes - 2)}]`,
  'keys out of order, deep inside': (bytes) =>
    `${'{"b":'.repeat(100)}{${members(bytes - 1300)}}${',"a":0}'.repeat(100)}`,
  'quotes and a wide character': (bytes) => `"é${'\\"'.repeat(bytes / 2 - 2)}"`,
}

/** Processor time, which other work on the machine does not lengthen. */
async function within10s(work) {
  const before = process.cpuUsage()
  const outcome = await work()
  const { user, system } = process.cpuUsage(before)
  assert.ok(user + system < 10e6, `${(user + system) / 1e6} s`)
  return outcome
}

/** A price function makes the engine hand the arguments back. */
function open(overrides) {
  const shop = openShop(farebox, { amount: () => '0.05', ...overrides })
  const agent = farebox.createA2APaymentHandler({ gate: shop.gate, fulfill: () => 'done' })
  async function ask(payment, data, earlier = []) {
    const metadata = { 'x402.payment.payload': payment }
    const message = { messageId: 'b', role: 'user', parts: [{ data }], metadata }
    const history = earlier.map((data) => ({ messageId: 'a', role: 'user', parts: [{ data }] }))
    const task = await agent.handleMessage(message, { task: { id: 't', history } })
    return { id: task.id, state: task.status.state, ...task.status.message.metadata }
  }
  return { ...shop, ask }
}

const forged = (shop) => shop.forge({}, { chainId: 1 })

async function assertStillSelling(shop) {
  const runs = shop.seen.runs.length
  assert.deepEqual((await shop.call(await shop.pay())).content, text(`run ${runs + 1}`))
}

for (const [shape, make] of Object.entries(SHAPES)) {
  test(`${shape}: at the limit they are judged, and past it refused`, async () => {
    const shop = open({ verify: () => ({ isValid: false }) })
    const [junk, honest] = [await forged(shop), await shop.pay()]
    const at = JSON.parse(make(LIMIT - 2048))
    assert.ok(refusalOf(await within10s(() => shop.call(junk, { at }))))
    for (const past of [{ at, more: 'x'.repeat(4096) }, [at, at, at]]) {
      const status = statusOf(await within10s(() => shop.call(honest, past)))
      assert.deepEqual([status.code, status.retryable], ['arguments_too_large', false])
      assert.match(status.message, /4 MiB/)
      const refused = await within10s(() => shop.ask(honest, past))
      assert.deepEqual([refused.id, refused.state], ['t', 'failed'])
      assert.match(refused['farebox/status'].message, /4 MiB/)
    }
    assert.deepEqual(shop.seen.settles, [])
    assert.equal((await within10s(() => shop.ask(honest, at))).state, 'completed')
    await assertStillSelling(shop)
  })
}

test('an A2A message at the limit is served although its task repeats it', async () => {
  const shop = open()
  const data = JSON.parse(SHAPES['quotes and a wide character'](LIMIT - 2048))
  const payment = await shop.pay()
  assert.equal((await within10s(() => shop.ask(payment, data, [data, data]))).state, 'completed')
})

test("an oversized A2A message leaves its task's pending payment open", async () => {
  let answer = { success: false, errorReason: 'settlement_pending' }
  const shop = open({ settle: () => answer })
  const agent = farebox.createA2APaymentHandler({ gate: shop.gate, fulfill: () => 'done' })
  const metadata = { 'x402.payment.payload': await shop.pay() }
  const paying = { messageId: 'a', role: 'user', parts: [{ text: 'Oslo' }], metadata }
  let task = await agent.handleMessage(paying)
  for (const data of ['é'.repeat(LIMIT / 2 + 1), 'x'.repeat(3 * LIMIT)]) {
    const { history } = task
    task = await agent.handleMessage({ messageId: 'b', role: 'user', parts: [{ data }] }, { task })
    assert.equal(task.status.state, 'input-required')
    assert.match(task.status.message.parts[0].text, /Do not pay again/)
    task.history = history
  }
  answer = { success: true, transaction: `0x${'1'.repeat(64)}` }
  assert.equal((await agent.handleMessage(paying, { task })).status.state, 'completed')
})

test('the limits are exact, and count bytes', async () => {
  const shop = open({ amount: '0.05' })
  const codeFor = async (args) => statusOf(await shop.call(await shop.pay(), args))?.code
  assert.equal(await codeFor('é'.repeat(LIMIT / 2 - 1)), undefined)
  assert.equal(await codeFor(`${'é'.repeat(LIMIT / 2 - 1)}x`), 'arguments_too_large')
  assert.equal(await codeFor(JSON.parse(nested(1024))), undefined)
  for (const levels of [1025, 200_000]) {
    assert.equal(await codeFor(JSON.parse(nested(levels))), 'arguments_too_large')
  }
})

test('what comes with the arguments has limits too', async () => {
  const shop = open()
  const wide = JSON.parse(`{${members(LIMIT - 2048)}}`)
  for (const params of [{ _meta: wide }, { name: 'x'.repeat(30 << 20) }]) {
    const result = await within10s(() => shop.tool.handleToolCall(params))
    assert.equal(statusOf(result).code, 'arguments_too_large')
  }
  const agent = farebox.createA2APaymentHandler({ gate: shop.gate })
  for (const [message, task] of [[wide], [{}, { history: Array(1 << 20).fill({}) }]]) {
    const { status } = await within10s(() => agent.handleMessage(message, { task }))
    assert.equal(status.message.metadata['farebox/status'].code, 'arguments_too_large')
  }
  const verdict = await within10s(() => shop.gate.verify(Array(8 << 20).fill('')))
  assert.match(verdict.challenge.error, /^payment_too_large/)
  await assertStillSelling(shop)
})

test('a price function gets the largest body that a route takes, whatever its bytes', async () => {
  const shop = open({ amount: ({ body }) => (body?.length === 10 << 20 ? '1' : '0.05') })
  const route = farebox.withPayment(shop.gate, () => new Response('done'))
  const request = new Request('http://127.0.0.1/', {
    method: 'POST',
    body: new Uint8Array(10 << 20),
  })
  const response = await within10s(() => route(request))
  const challenge = farebox.decodeBase64Json(response.headers.get('payment-required'))
  assert.equal(challenge.accepts[0].amount, '1000000')
})

test('a trap loses no payment, and no run that is under way', async () => {
  const held = []
  const replies = {
    plain: () => text(`run ${shop.seen.runs.length}`),
    held: () => new Promise((resolve) => held.push(resolve)),
    huge: () => text('x'.repeat(70 << 20)),
  }
  const fulfill = ({ params }) => replies[params.arguments.kind ?? 'plain']()
  const shop = open({ fulfill, now: undefined })
  const [served, running] = [await shop.pay(), await shop.pay()]
  const first = await shop.call(served)
  const underWay = shop.call(running, { kind: 'held' })
  await until(() => held.length === 1)

  await assert.rejects(shop.call(await shop.pay(), { kind: 'huge' }), (error) => {
    return error.code === 'ENGINE_FAILED' && error.cause instanceof WebAssembly.RuntimeError
  })

  held[0](text('late'))
  assert.deepEqual((await underWay).content, text('late'))
  assert.deepEqual((await shop.call(running, { kind: 'held' })).content, text('late'))
  assert.deepEqual(await shop.call(served), first)
  assert.equal(refusalOf(await shop.call(served, { city: 'Rome' })), 'tx_already_used')
  assert.deepEqual([shop.seen.settles.length, shop.seen.runs.length], [3, 3])
  await assertStillSelling(shop)
})
