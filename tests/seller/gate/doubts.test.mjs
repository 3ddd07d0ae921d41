// What the gate does when it cannot be sure that a payment is unspent, or is for this tool.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { onEachEngine } from '../../rig/engines.mjs'
import { openShop, refusalOf, settled, text, troubleOf } from '../../rig/shop.mjs'
import { storeWithFaults } from '../../rig/store-with-faults.mjs'
import { until } from '../../rig/wait.mjs'

const refusing = (errorReason) => () => ({ success: false, errorReason, transaction: '' })

onEachEngine((farebox) => {
  for (const reason of [
    'invalid_exact_evm_transaction_failed',
    'socket hang up',
    'internal_error',
  ]) {
    test(`"${reason}" with no hash is pending, and the same payment then collects`, async () => {
      let settle = refusing(reason)
      const shop = openShop(farebox, { settle: (body) => settle(body) })
      const payment = await shop.pay()
      assert.equal(troubleOf(await shop.call(payment)), 'settlement_pending')
      assert.equal(troubleOf(await shop.call(payment, { city: 'Rome' })), 'settlement_pending')
      settle = settled
      assert.deepEqual((await shop.call(payment)).content, text('run 1'))
    })
  }

  test("a function's own reason is believed, as its contract says", async () => {
    const shop = openShop(farebox, { settle: refusing('account_frozen') })
    assert.equal(refusalOf(await shop.call(await shop.pay())), 'account_frozen')
    assert.deepEqual(shop.seen.errors, [])
  })

  test("a doubt's transaction is kept with its record", async () => {
    const transaction = `0x${'7'.repeat(64)}`
    let settle = () => ({ success: false, errorReason: 'settlement_pending', transaction })
    const shop = openShop(farebox, { settle: () => settle() })
    const payment = await shop.pay()
    await shop.call(payment)
    settle = refusing('unknown_error')
    await shop.call(payment)
    assert.deepEqual(
      shop.seen.pending.map((event) => event.transaction),
      [transaction, transaction],
    )
  })

  test('a short transfer stays on record, and keeps its identifier', async () => {
    const transaction = `0x${'7'.repeat(64)}`
    const errorReason = 'invalid_exact_evm_transfer_event_mismatch'
    const store = storeWithFaults()
    const shop = openShop(farebox, {
      store,
      settle: () => ({ success: false, errorReason, transaction }),
    })
    const extensions = { 'payment-identifier': { info: { id: 'order-0000000001' } } }
    const [payment, another] = [await shop.pay(), await shop.pay()]
    const assertShort = async () => {
      const result = await shop.call({ ...payment, extensions })
      assert.equal(troubleOf(result), 'transfer_event_mismatch')
      assert.ok(result.content[0].text.includes(transaction))
    }
    await assertShort()
    const second = await shop.call({ ...another, extensions })
    assert.equal(troubleOf(second), 'payment_identifier_conflict')
    store.skip(365 * 86_400)
    await assertShort()
    assert.equal(shop.seen.settles.length, 1)
    await until(() => shop.seen.failed.length > 1)
    assert.deepEqual(
      shop.seen.failed.map((event) => [event.code, event.transaction]),
      [
        ['transfer_event_mismatch', transaction],
        ['payment_owed', undefined],
      ],
    )
  })

  test('a refusal that was held up is withdrawn if a copy has settled meanwhile', async () => {
    const store = storeWithFaults()
    let settle = refusing('insufficient_funds')
    const shop = openShop(farebox, { store, settle: (body) => settle(body) })
    const payment = await shop.pay()
    const stalled = Promise.withResolvers()
    let isStalled = false
    store.after = (_, value) => {
      if (!value.includes('"failed"')) return undefined
      isStalled = true
      return stalled.promise
    }
    const first = shop.call(payment)
    await until(() => isStalled)
    settle = settled
    assert.deepEqual((await shop.call(payment)).content, text('run 1'))
    shop.skip(2)
    stalled.resolve()
    assert.equal(troubleOf(await first), 'payment_in_progress')
  })

  test('a buyer whose result was lost, and cannot be made again, is not challenged', async () => {
    const store = storeWithFaults()
    const fulfill = ({ attempt }) => (attempt === 1 ? text('run 1') : assert.fail())
    const shop = openShop(farebox, { store, fulfill })
    const payment = await shop.pay()
    await shop.call(payment)
    store.drop('farebox:result:')
    const codes = []
    for (let tries = 0; tries < 5; tries++) {
      codes.push(troubleOf(await shop.call(payment)))
      shop.skip(10)
    }
    assert.deepEqual(codes, [...Array(3).fill('fulfill_failed'), 'result_lost', 'result_lost'])
    assert.deepEqual(
      shop.seen.failed.map((event) => [event.code, event.receipt.amount]),
      [['result_lost', '50000']],
    )
  })

  test("a request that is overtaken takes only one of the payment's tries", async () => {
    const runs = [Promise.withResolvers(), { promise: { isError: true, content: [] } }]
    const fulfill = ({ attempt }) => runs[attempt - 1]?.promise ?? text(`run ${attempt}`)
    const shop = openShop(farebox, { fulfill })
    const payment = await shop.pay()
    const overtaken = shop.call(payment)
    await until(() => shop.seen.runs.length)
    shop.skip(60)
    assert.equal(troubleOf(await shop.call(payment)), 'fulfill_failed')
    shop.skip(60)
    runs[0].resolve({ isError: true, content: [] })
    assert.equal(troubleOf(await overtaken), 'payment_in_progress')
    assert.deepEqual((await shop.call(payment)).content, text('run 3'))
  })

  test('a request that stalls before its run does not run once it is overtaken', async () => {
    const store = storeWithFaults()
    const shop = openShop(farebox, { store })
    const payment = await shop.pay()
    const [reached, stalled] = [Promise.withResolvers(), Promise.withResolvers()]
    store.after = (_, value) => {
      if (!value.includes('"running"')) return undefined
      store.after = () => {}
      reached.resolve()
      return stalled.promise
    }
    const first = shop.call(payment)
    await reached.promise
    shop.skip(60)
    assert.deepEqual((await shop.call(payment)).content, text('run 1'))
    stalled.resolve()
    assert.deepEqual((await first).content, text('run 1'))
    assert.equal(shop.seen.runs.length, 1)
  })

  test('a payment that failed at a cheap gate cannot be finished at a dear one', async () => {
    const cheap = openShop(farebox, { settle: refusing('insufficient_funds') })
    const { store, payTo } = cheap.options
    const dear = openShop(farebox, { store, payTo, amount: '5' })
    const payment = await cheap.pay()
    assert.equal(refusalOf(await cheap.call(payment)), 'insufficient_funds')
    assert.equal(refusalOf(await dear.call(payment)), 'amount_too_low')
    assert.deepEqual([dear.seen.settles, dear.seen.runs], [[], []])
  })

  test("the default log leaves out a cause's URLs and signatures", async (t) => {
    const logged = t.mock.method(console, 'error', () => {})
    const settle = ({ paymentPayload }) => {
      throw new Error(`Reverted at https://a.invalid/k3y with ${paymentPayload.payload.signature}`)
    }
    const shop = openShop(farebox, { settle, onError: undefined })
    await shop.call(await shop.pay())
    assert.match(logged.mock.calls[0].arguments[0], /caused by Error: Reverted at … with …$/)
  })
})
