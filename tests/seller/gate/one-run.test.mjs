// One payment buys one run and one result, within one process.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import { onEachEngine } from '../../rig/engines.mjs'
import {
  openShop,
  receiptOf,
  refusalOf,
  settled,
  statusOf,
  text,
  troubleOf,
} from '../../rig/shop.mjs'
import { until } from '../../rig/wait.mjs'

const withExtra = (payment, changes) => ({
  ...payment,
  accepted: { ...payment.accepted, extra: { ...payment.accepted.extra, ...changes } },
})

const identified = (payment, id) => {
  const ours = payment.extensions['payment-identifier']
  return {
    ...payment,
    extensions: { 'payment-identifier': { ...ours, info: { ...ours.info, id } } },
  }
}

const reversed = (object) => Object.fromEntries(Object.entries(object).reverse())

function respelt(payment) {
  const { authorization, signature } = payment.payload
  const upper = (hex) => `0x${hex.slice(2).toUpperCase()}`
  const { from, nonce } = authorization
  const changed = reversed({ ...authorization, from: from.toLowerCase(), nonce: upper(nonce) })
  return reversed({ ...payment, payload: { authorization: changed, signature: upper(signature) } })
}

onEachEngine((farebox) => {
  test('50 copies, however spelt, make one settlement and one run, and share its result', async () => {
    const shop = openShop(farebox, { fulfill: () => sleep(50, text('once')) })
    const payment = await shop.pay()
    const copies = Array.from({ length: 50 }, (_, n) => (n % 2 ? respelt(payment) : payment))
    const results = await Promise.all(copies.map((copy) => shop.call(copy)))
    assert.deepEqual(results[0].content, text('once'))
    assert.deepEqual(results, Array(50).fill(results[0]))
    const { settles, runs, paid } = shop.seen
    assert.deepEqual([settles.length, runs.length, paid.length], [1, 1, 1])
  })

  test('a run that outlasts its lease is still the only one', async () => {
    const finish = Promise.withResolvers()
    const memory = farebox.memoryStore()
    let swaps = 0
    const store = { ...memory, swap: (...swap) => ++swaps && memory.swap(...swap) }
    const shop = openShop(farebox, { store, leaseSeconds: 1, fulfill: () => finish.promise })
    const payment = await shop.pay()
    const first = shop.call(payment)
    const before = swaps
    await until(() => swaps > before + 5)
    const copy = shop.call(payment)
    finish.resolve(text('slow'))
    assert.deepEqual(await copy, await first)
    assert.equal(shop.seen.runs.length, 1)
  })

  test('a copy that has waited long enough is told that the payment is in progress', async (t) => {
    t.mock.timers.enable({ apis: ['setTimeout'] })
    const finish = Promise.withResolvers()
    const shop = openShop(farebox, { fulfill: () => finish.promise })
    const payment = await shop.pay()
    const [first, copy] = [shop.call(payment), shop.call(payment)]
    for (let step = 0; step < 40; step++) t.mock.timers.tick(500)
    assert.equal(troubleOf(await copy), 'payment_in_progress')
    finish.resolve(text('slow'))
    assert.deepEqual((await first).content, text('slow'))
  })

  test('only the ticket collects, and the facilitator never sees it', async () => {
    const shop = openShop(farebox)
    const payment = await shop.pay()
    const first = await shop.call(payment)
    const fresh = (await shop.challenge()).accepts[0].extra.ticket
    for (const ticket of [undefined, '', fresh]) {
      assert.equal(refusalOf(await shop.call(withExtra(payment, { ticket }))), 'tx_already_used')
    }
    assert.deepEqual(await shop.call(payment), first)
    assert.ok(!JSON.stringify(shop.seen.settles).includes(payment.accepted.extra.ticket))
  })

  test('a payment with no ticket collects once', async () => {
    const shop = openShop(farebox)
    const payment = withExtra(await shop.pay(), { ticket: undefined })
    assert.deepEqual((await shop.call(payment)).content, text('run 1'))
    assert.equal(refusalOf(await shop.call(payment)), 'tx_already_used')
  })

  test('a result is collected for the same request, past expiry, for an hour', async () => {
    const shop = openShop(farebox)
    const payment = await shop.pay()
    const first = await shop.call(payment, { a: 1, b: 2 })
    assert.equal(refusalOf(await shop.call(payment, { a: 1, b: 3 })), 'tx_already_used')
    const otherTool = {
      name: 'other',
      arguments: { a: 1, b: 2 },
      _meta: { 'x402/payment': payment },
    }
    assert.equal(refusalOf(await shop.tool.handleToolCall(otherTool)), 'tx_already_used')
    shop.skip(3_000)
    assert.deepEqual(await shop.call(payment, { b: 2, a: 1 }), first)
    shop.skip(601)
    assert.equal(refusalOf(await shop.call(payment, { a: 1, b: 2 })), 'tx_already_used')
    assert.equal(shop.seen.runs.length, 1)
  })

  test('a result is collected after the price has changed', async () => {
    const shop = openShop(farebox)
    const payment = await shop.pay()
    const first = await shop.call(payment)
    const { store, payTo } = shop.options
    assert.deepEqual(await openShop(farebox, { store, payTo, amount: '9' }).call(payment), first)
  })

  test('redeliver shortens collection or turns it off', async () => {
    for (const [redeliver, wait] of [
      [false, 0],
      [100, 101],
    ]) {
      const shop = openShop(farebox, { redeliver })
      const payment = await shop.pay()
      assert.deepEqual((await shop.call(payment)).content, text('run 1'))
      shop.skip(wait)
      assert.equal(refusalOf(await shop.call(payment)), 'tx_already_used')
    }
  })

  test('a result over 1 MiB is delivered, and collected by running again', async () => {
    const large = text('x'.repeat(1 << 20))
    const shop = openShop(farebox, { fulfill: () => large })
    const payment = await shop.pay()
    assert.deepEqual((await shop.call(payment)).content, large)
    assert.deepEqual((await shop.call(payment)).content, large)
    assert.deepEqual([shop.seen.settles.length, shop.seen.runs.length], [1, 2])
  })

  test('a failed run is repeated at no charge, with the same idempotency key', async () => {
    const outcomes = [{ isError: true, content: text('try later') }, text('done')]
    const shop = openShop(farebox, { fulfill: ({ attempt }) => outcomes[attempt - 1] })
    const payment = await shop.pay()
    const failed = await shop.call(payment)
    assert.deepEqual([failed.isError, failed.content], [true, text('try later')])
    const served = await shop.call(payment)
    assert.deepEqual([served.content, receiptOf(served)], [text('done'), receiptOf(failed)])
    assert.equal(new Set(shop.seen.runs.map((run) => run.idempotencyKey)).size, 1)
    assert.equal(shop.seen.settles.length, 1)
  })

  test('reruns back off, and after five the seller hears that a refund is owed', async () => {
    let now = Date.now()
    const shop = openShop(farebox, { now: () => now, fulfill: assert.fail })
    const payment = await shop.pay()
    const waits = []
    for (let run = 1; run < 5; run++) {
      const { code, retryAfterSeconds } = statusOf(await shop.call(payment))
      assert.equal(code, 'fulfill_failed')
      if (run > 1) assert.equal(troubleOf(await shop.call(payment)), 'retry_later')
      waits.push(retryAfterSeconds)
      now += retryAfterSeconds * 1000
    }
    assert.deepEqual(waits, [0, 2, 4, 8])
    for (const result of [await shop.call(payment), await shop.call(payment)]) {
      assert.deepEqual([troubleOf(result), statusOf(result).retryable], ['paid_unfulfilled', false])
    }
    assert.equal(shop.seen.runs.length, 5)
    assert.deepEqual(
      shop.seen.failed.map(({ code, receipt }) => [code, receipt.payer]),
      ['payment_owed', 'paid_unfulfilled'].map((code) => [code, shop.buyer.address]),
    )
  })

  test('a settlement in doubt is never a challenge, and the same payment collects', async () => {
    let settle = () => Promise.reject(new Error('the line went dead'))
    const shop = openShop(farebox, { settle: (request) => settle(request) })
    const payment = await shop.pay()
    assert.equal(troubleOf(await shop.call(payment)), 'settlement_pending')
    assert.equal(shop.seen.pending[0].payer, shop.buyer.address)

    settle = () => ({ success: false, errorReason: 'insufficient_funds' })
    const stillPending = await shop.call(payment)
    assert.equal(troubleOf(stillPending), 'settlement_pending')
    assert.equal(farebox.isMcpPaymentRequired(stillPending), false)

    settle = settled
    assert.deepEqual((await shop.call(payment)).content, text('run 1'))
    assert.equal(new Set(shop.seen.settles.map((request) => JSON.stringify(request))).size, 1)
  })

  test('a payment-identifier can be required, and is charged for one payment', async () => {
    const shop = openShop(farebox, { paymentIdentifier: { required: true } })
    const [first, second] = [await shop.pay(), await shop.pay()]
    const id = 'order_0123456789abcdef'
    assert.equal(refusalOf(await shop.call(first)), 'payment_identifier_required')
    assert.equal(refusalOf(await shop.call(identified(first, 'a'))), 'payment_identifier_invalid')

    const ticketless = withExtra(identified(first, id), { ticket: undefined })
    const result = await shop.call(ticketless)
    assert.deepEqual(result.content, text('run 1'))
    assert.deepEqual(await shop.call(ticketless), result)
    assert.equal(troubleOf(await shop.call(identified(second, id))), 'payment_identifier_conflict')
    assert.equal(shop.seen.settles.length, 1)
  })
})
