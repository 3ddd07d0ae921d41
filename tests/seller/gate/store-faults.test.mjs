// What a gate does when its store fails, fills up, or is only a set of spent payments.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { onEachEngine } from '../../rig/engines.mjs'
import { openShop, refusalOf, settled, statusOf, text, troubleOf } from '../../rig/shop.mjs'

const outage = new Error('redis://:password@store is away')
const fail = () => {
  throw outage
}

onEachEngine((farebox) => {
  const faults = [
    ['throws', 'store_unavailable', { get: fail }],
    ['rejects a write', 'store_unavailable', { swap: async () => fail() }],
    ['gives no answer to a write', 'store_unavailable', { swap() {} }],
    ['gives the wrong shape', 'store_unavailable', { get: () => 'value' }],
    ['holds garbage', 'store_unreadable', { get: () => ({ value: '{', version: 1 }) }],
    ['holds a later format', 'store_unreadable', { get: () => ({ value: '{"v":9}', version: 1 }) }],
  ]
  for (const [name, code, fault] of faults) {
    test(`a store that ${name} charges nothing, and the payment works afterwards`, async () => {
      const sound = farebox.memoryStore()
      const store = { ...sound, ...fault }
      const shop = openShop(farebox, { store })
      const payment = await shop.pay()
      const result = await shop.call(payment)
      assert.deepEqual([result.isError, troubleOf(result)], [true, code])
      assert.equal(statusOf(result).retryable, true)
      assert.doesNotMatch(JSON.stringify(result), /password/)
      await assert.rejects(shop.gate.verifyObject(payment), { name: 'SettlementError', code })
      assert.deepEqual([shop.seen.settles, shop.seen.runs], [[], []])
      assert.equal(shop.seen.errors[0].code, code)

      Object.assign(store, sound)
      assert.deepEqual((await shop.call(payment)).content, text('run 1'))
    })
  }

  test('a store that hangs is given up', async (t) => {
    t.mock.timers.enable({ apis: ['setTimeout'] })
    const shop = openShop(farebox, { store: { get: () => new Promise(() => {}), swap: fail } })
    const answer = shop.call(await shop.pay())
    t.mock.timers.tick(5_000)
    assert.equal(troubleOf(await answer), 'store_unavailable')
    assert.equal(shop.seen.errors[0].error.cause.code, 'TIMEOUT')
  })

  test('a store that loses the reply to every write still gives one run', async () => {
    const sound = farebox.memoryStore()
    const shop = openShop(farebox, {
      store: { ...sound, swap: (...swap) => sound.swap(...swap) && fail() },
    })
    const payment = await shop.pay()
    assert.deepEqual((await shop.call(payment)).content, text('run 1'))
    assert.deepEqual((await shop.call(payment)).content, text('run 1'))
    assert.equal(shop.seen.settles.length, 1)
  })

  test('a full memory store drops results, then refuses payments before settling', async () => {
    const shop = openShop(farebox, {
      store: farebox.memoryStore({ maxBytes: 20_000 }),
      fulfill: () => text('x'.repeat(4_000)),
    })
    const served = []
    let refusal
    while (!refusal && served.length < 30) {
      const payment = await shop.pay()
      refusal = troubleOf(await shop.call(payment))
      if (!refusal) served.push(payment)
    }
    assert.equal(refusal, 'store_full')
    assert.ok(served.length > 5, 'results made way for records')
    assert.equal(shop.seen.settles.length, served.length)
    for (const payment of served) {
      assert.equal(refusalOf(await shop.call(payment, { city: 'Rome' })), 'tx_already_used')
    }
    assert.deepEqual((await shop.call(served[0])).content, text('x'.repeat(4_000)))
    assert.equal(shop.seen.settles.length, served.length)
  })

  test('isUsed and markUsed carry a spent payment to another process', async () => {
    class Spent extends Set {
      async isUsed(key) {
        return Number(this.has(key))
      }
      markUsed(key) {
        return this.add(key)
      }
    }
    const spent = new Spent()
    const here = openShop(farebox, { store: spent })
    const elsewhere = openShop(farebox, {
      payTo: here.options.payTo,
      isUsed: (key) => spent.has(key),
      markUsed: assert.fail,
    })
    const payment = await here.pay()
    const result = await here.call(payment)
    assert.deepEqual([...spent], [here.seen.runs[0].idempotencyKey])
    assert.deepEqual(await here.call(payment), result)
    assert.equal(refusalOf(await elsewhere.call(payment)), 'tx_already_used')
    assert.deepEqual([elsewhere.seen.settles, here.seen.errors], [[], []])
  })

  test('a failing isUsed stops the payment, and a failing markUsed does not', async () => {
    const blind = openShop(farebox, { isUsed: fail, markUsed() {} })
    assert.equal(troubleOf(await blind.call(await blind.pay())), 'store_unavailable')
    assert.deepEqual(blind.seen.settles, [])

    const forgetful = openShop(farebox, { isUsed: () => false, markUsed: fail })
    assert.deepEqual((await forgetful.call(await forgetful.pay())).content, text('run 1'))
    assert.equal(forgetful.seen.errors[0].error, outage)
  })

  test('releaseUsed is called for a payment that did not settle', async () => {
    const released = []
    const shop = openShop(farebox, {
      store: { isUsed: () => false, markUsed() {}, releaseUsed: (key) => released.push(key) },
      settle: (request) =>
        released[0] ? settled(request) : { success: false, errorReason: 'insufficient_funds' },
    })
    const payment = await shop.pay()
    assert.equal(refusalOf(await shop.call(payment)), 'insufficient_funds')
    assert.deepEqual((await shop.call(payment)).content, text('run 1'))
    assert.deepEqual(released, [shop.seen.runs[0].idempotencyKey])
  })
})
