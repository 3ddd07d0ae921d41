// What the books make of a payment whose buyer never comes back.

import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import * as farebox from 'farebox'
import { faults, newAddress, sign, startRig, until } from '../rig/index.mjs'
import { openShop, receiptOf, refusalOf, statusOf, text, troubleOf } from '../rig/shop.mjs'
import { storeWithFaults } from '../rig/store-with-faults.mjs'

const { chain, facilitator, gateOptions, stop } = await startRig()
after(stop)

const failing = () => ({ isError: true, content: text('No forecast.') })
const states = async ({ gate }, query) => (await gate.sales(query)).sales.map((it) => it.state)
const codes = (events) => events.map(({ code }) => code)

/** A shop on the rig's chain, and a funded buyer's payment for it. */
async function onChain(overrides) {
  const shop = openShop(farebox, { ...gateOptions(), fetch, ...overrides })
  return { shop, payment: await sign(await chain.newBuyer(), await shop.challenge()) }
}

const reopen = (shop, overrides) => {
  const { onPaid, onFailed, onPending, onError, now, ...options } = shop.options
  return openShop(farebox, { ...options, ...overrides })
}

/** The facilitator fails, and the payment is then submitted behind the seller's back. */
async function leavePending(shop, payment) {
  facilitator.inject(faults.error500, { times: 2 })
  assert.equal(troubleOf(await shop.call(payment)), 'settlement_pending')
  await chain.submit(payment.payload)
}

test('one failed run is a debt that is heard of, outlasts a year, and ends when it is collected', async () => {
  const store = storeWithFaults()
  const shop = openShop(farebox, {
    store,
    fulfill: ({ attempt }) => (attempt > 1 ? text('Sun.') : failing()),
  })
  const payment = await shop.pay()
  const { transaction } = receiptOf(await shop.call(payment))
  const heard = await until(() => shop.seen.failed[0])
  assert.deepEqual(
    [heard.code, heard.tool, heard.receipt.transaction, shop.seen.paid[0].tool],
    ['payment_owed', 'forecast', transaction, 'forecast'],
  )
  for (const clock of [shop, store]) clock.skip(365 * 86_400)
  assert.deepEqual(await states(shop, { state: 'owed' }), ['owed'])
  assert.deepEqual((await shop.call(payment)).content, text('Sun.'))
  assert.deepEqual(await states(shop, { state: 'owed' }), [])
  assert.deepEqual(codes(shop.seen.failed), ['payment_owed'])
})

test('a result that left while the store was down is recorded once it is back', async () => {
  const store = storeWithFaults()
  const { swap } = store
  const outage = () => {
    store.swap = () => Promise.reject(new Error('The store is down.'))
    return text('Sun.')
  }
  const shop = openShop(farebox, { store, fulfill: outage })
  assert.deepEqual((await shop.call(await shop.pay())).content, text('Sun.'))
  store.swap = swap
  await until(async () => (await states(shop, { state: 'pending' })).length === 0)
  assert.deepEqual([await states(shop, { state: 'owed' }), shop.seen.failed], [[], []])
})

test('a pending payment that the chain shows paid reaches the observers with no request', async () => {
  const { shop, payment } = await onChain()
  await leavePending(shop, payment)
  assert.deepEqual(await states(shop), ['pending'])
  await shop.gate.reconcile()
  const [{ transaction }] = await chain.transfers({ to: shop.options.payTo })
  await until(() => shop.seen.failed.length)
  assert.deepEqual(await states(shop, { transaction }), ['owed'])
  assert.deepEqual(
    [shop.seen.paid.length, codes(shop.seen.failed), shop.seen.runs],
    [1, ['payment_owed'], []],
  )
})

test('after `payTo` changes, earlier payments are resolved and collected', async () => {
  const { shop: before, payment } = await onChain()
  await leavePending(before, payment)
  const shop = reopen(before, { payTo: newAddress() })
  assert.equal((await shop.gate.reconcile()).resolved, 1)
  // The events wait a while for a gate with the old address.
  assert.deepEqual(shop.seen.failed, [])
  shop.skip(601)
  await shop.gate.reconcile()
  assert.deepEqual([shop.seen.paid.length, codes(shop.seen.failed)], [1, ['payment_owed']])
  const result = await shop.call(payment)
  assert.deepEqual([result.content, receiptOf(result).success], [text('run 1'), true])
  const [sale] = (await shop.gate.sales()).sales
  assert.deepEqual([sale.state, sale.payTo], ['delivered', before.options.payTo])
})

test("a payment to another seller of the same store buys nothing, and is not this one's to hear of", async () => {
  const shop = openShop(farebox)
  await shop.gate.reconcile()
  const other = reopen(shop, { payTo: newAddress(), fulfill: failing })
  for (const it of [shop, other]) it.skip(3_600)
  const payment = await other.forge({ validBefore: Math.floor(Date.now() / 1000) + 4_000 })
  assert.ok(receiptOf(await other.call(payment)))
  assert.equal(refusalOf(await shop.call(payment)), 'tx_already_used')
  await shop.gate.reconcile()
  assert.deepEqual([shop.seen.runs, codes(shop.seen.failed)], [[], ['tx_already_used']])
  const { idempotencyKey } = other.seen.runs[0]
  const refund = shop.gate.refund(idempotencyKey, { transaction: '0x01' })
  await assert.rejects(refund, { code: 'sale_of_another' })
})

test('a payment that failed, and that a stranger then submitted, is found once it has expired', async () => {
  const { shop, payment } = await onChain({ store: storeWithFaults() })
  facilitator.inject(faults.refuse('insufficient_funds'))
  assert.equal(refusalOf(await shop.call(payment)), 'insufficient_funds')
  await chain.submit(payment.payload)
  shop.skip(700)
  await shop.gate.reconcile()
  assert.deepEqual(await states(shop, { state: 'owed' }), ['owed'])
})

test('a question to the buyer is no debt until it has gone unanswered', async () => {
  const question = { resultType: 'input_required', inputRequests: {}, requestState: 'a' }
  const shop = openShop(farebox, { fulfill: () => question })
  await shop.call(await shop.pay())
  await shop.gate.reconcile()
  assert.deepEqual(await states(shop), ['pending'])
  shop.skip(601)
  await shop.gate.reconcile()
  assert.deepEqual(await states(shop), ['owed'])
})

test('a debt that the node cannot look up does not hold back the others', async () => {
  const wallet = await chain.newBuyer()
  let pruned
  const forgetful = (url, init) =>
    pruned && init.body?.includes(pruned)
      ? Response.json({ id: 1, error: { code: -32000, message: 'pruned history unavailable' } })
      : fetch(url, init)
  const refunds = { key: wallet.key, afterSeconds: 60 }
  const { shop, payment } = await onChain({ fulfill: failing, refunds, fetch: forgetful })
  const { transaction } = receiptOf(await shop.call(payment))
  await shop.call(await sign(await chain.newBuyer(), await shop.challenge()))
  pruned = transaction
  shop.skip(61)
  await shop.gate.reconcile()
  assert.deepEqual(await states(shop), ['refunded', 'owed'])
})

test('a stream that is still open is not refunded unasked, and is delivered when it ends', async () => {
  const wallet = await chain.newBuyer()
  const { shop, payment } = await onChain({ refunds: { key: wallet.key }, watchSeconds: 0 })
  let writer
  const start = (controller) => {
    writer = controller
    writer.enqueue(new TextEncoder().encode('Clear'))
  }
  const route = farebox.withPayment(shop.gate, () => new Response(new ReadableStream({ start })))
  const headers = { 'payment-signature': btoa(JSON.stringify(payment)) }
  const response = await route(new Request('http://127.0.0.1/forecast', { headers }))
  for (const seconds of [700, 7_200]) {
    shop.skip(seconds)
    await shop.gate.reconcile()
    assert.deepEqual(await states(shop), ['owed'])
  }
  writer.close()
  assert.equal(await response.text(), 'Clear')
  assert.deepEqual([await states(shop), codes(shop.seen.errors)], [['delivered'], []])
})

test('each refund made by hand needs a transaction of its own, and is an event', async () => {
  const events = []
  const shop = openShop(farebox, { onEvent: ({ sale }) => events.push(sale.refund?.amount) })
  const { transaction: paidIn } = receiptOf(await shop.call(await shop.pay()))
  const record = (transaction) =>
    shop.gate.refund(shop.seen.runs[0].idempotencyKey, { transaction, amount: '0.01' })
  await assert.rejects(record('oops'), /not of the form/)
  await assert.rejects(record(paidIn.toUpperCase()), /the payment itself/)
  for (const transaction of ['AB'.repeat(32), `0x${'ab'.repeat(32)}`, 'cd'.repeat(32)])
    await record(transaction)
  await until(() => events.includes('20000'))
  assert.deepEqual(events.filter(Boolean), ['10000', '20000'])
})

test('`maxPerDay` counts the refunds of a gate that has no limit, and its report names all debts', async () => {
  const { key } = await chain.newBuyer()
  const { shop, payment } = await onChain({ fulfill: failing, refunds: { key } })
  await shop.call(payment)
  for (const _ of [1, 2])
    await shop.call(await sign(await chain.newBuyer(), await shop.challenge()))
  await shop.gate.refund(shop.seen.runs[0].idempotencyKey)
  const limited = reopen(shop, { refunds: { key, maxPerDay: '0.05', afterSeconds: 0 } })
  await limited.gate.reconcile()
  assert.deepEqual(await states(shop), ['owed', 'owed', 'refunded'])
  assert.deepEqual(codes(limited.seen.errors), ['refund_limit_reached'])
  assert.match(limited.seen.errors[0].message, /Refunds due: 2, of 0.1 in all/)
})

// Last, since it moves the chain's clock.
test('pending payments from empty wallets end, and make room in a full store', async () => {
  const store = farebox.memoryStore({ maxBytes: 12_000 })
  const shop = openShop(farebox, { ...gateOptions(), fetch, store })
  facilitator.inject(faults.error500, { times: 100 })
  const junk = await Promise.all(Array.from({ length: 8 }, async () => shop.call(await shop.pay())))
  assert.deepEqual([...new Set(junk.map((it) => statusOf(it).code))].sort(), [
    'settlement_pending',
    'store_full',
  ])
  facilitator.reset()

  shop.skip(86_400)
  await chain.client.increaseTime({ seconds: 86_400 })
  await chain.mine(3)
  await shop.gate.reconcile()
  assert.deepEqual([...new Set(await states(shop))], ['failed'])
  const validBefore = Math.floor(Date.now() / 1000) + 86_400 + 600
  await chain.token.write('mint', shop.buyer.address, 50_000n)
  assert.deepEqual((await shop.call(await shop.forge({ validBefore }))).content, text('run 1'))
})
