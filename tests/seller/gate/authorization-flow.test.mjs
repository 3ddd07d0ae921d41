import assert from 'node:assert/strict'
import { test } from 'node:test'
import { setImmediate } from 'node:timers/promises'
import { onEachEngine } from '../../rig/engines.mjs'
import { openShop, receiptOf, refusalOf, settled, text, troubleOf } from '../../rig/shop.mjs'

const unfunded = () => ({ success: false, errorReason: 'insufficient_funds' })

onEachEngine((farebox) => {
  const open = (overrides) => openShop(farebox, { flow: 'authorization', ...overrides })

  test('it verifies, runs with no receipt, and then settles', async () => {
    const shop = open({
      fulfill: ({ receipt }) =>
        text(`${receipt} ${shop.seen.verifies.length} ${shop.seen.settles.length}`),
    })
    const payment = await shop.pay()
    const result = await shop.call(payment)
    assert.deepEqual([result.content, receiptOf(result).success], [text('null 1 0'), true])
    assert.deepEqual(await shop.call(payment), result)
    assert.deepEqual([shop.seen.settles.length, shop.seen.paid.length], [1, 1])
  })

  test('a payment that does not verify is not run', async () => {
    const shop = open({ verify: () => ({ isValid: false, invalidReason: 'insufficient_funds' }) })
    assert.equal(refusalOf(await shop.call(await shop.pay())), 'insufficient_funds')
    assert.deepEqual(shop.seen.runs, [])
  })

  test('a failed run costs nothing', async () => {
    const shop = open({ fulfill: assert.fail })
    const result = await shop.call(await shop.pay())
    assert.deepEqual([result.isError, troubleOf(result)], [true, 'fulfill_failed'])
    assert.deepEqual([receiptOf(result), shop.seen.settles], [undefined, []])
  })

  test('no output leaves before the money moves, and a retry only settles', async () => {
    const shop = open({
      settle: (request) => (shop.seen.settles[1] ? settled(request) : unfunded()),
    })
    const payment = await shop.pay()
    const refused = await shop.call(payment)
    assert.equal(refusalOf(refused), 'insufficient_funds')
    assert.doesNotMatch(JSON.stringify(refused), /run 1/)
    assert.deepEqual((await shop.call(payment)).content, text('run 1'))
    assert.equal(shop.seen.runs.length, 1)
  })

  test("a payer's unsettled runs are capped", async (t) => {
    t.mock.timers.enable({ apis: ['setTimeout'] })
    const shop = open({ settle: unfunded, maxUnsettledRuns: 2 })
    for (let run = 0; run < 2; run++) await shop.call(await shop.pay())
    const third = shop.call(await shop.pay())
    for (let step = 0; step < 40; step++) t.mock.timers.tick(500)
    assert.equal(troubleOf(await third), 'too_many_unsettled_runs')
    assert.equal(shop.seen.runs.length, 2)
  })

  test('killed runs stop counting once no replica can still hold them', async (t) => {
    t.mock.timers.enable({ apis: ['setTimeout'] })
    const { get, swap } = farebox.memoryStore()
    let isDead = false
    const hang = () => new Promise(() => {})
    const dying = { get, swap: (...write) => (isDead ? hang() : swap(...write)) }
    const killed = open({ store: dying, fulfill: hang })
    for (let run = 0; run < 8; run++) killed.call(await killed.pay())
    while (killed.seen.runs.length < 8) await setImmediate()
    isDead = true

    const restarted = open({ store: { get, swap }, payTo: killed.options.payTo })
    // The lease of 20 s has lapsed by this clock, which may be 30 s ahead.
    restarted.skip(35)
    const early = restarted.call(await killed.pay())
    for (let step = 0; step < 40; step++) t.mock.timers.tick(500)
    assert.equal(troubleOf(await early), 'too_many_unsettled_runs')
    restarted.skip(20)
    assert.deepEqual((await restarted.call(await killed.pay())).content, text('run 1'))
  })
})
