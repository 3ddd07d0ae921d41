// Cards, and their limits.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { createCheckoutTools } from 'farebox/checkout'
import { redisStore } from 'farebox/redis'
import { createClient } from 'redis'
import { startRedis } from '../../rig/redis.mjs'
import { until } from '../../rig/wait.mjs'
import {
  AWAITING,
  CENTURY,
  cart,
  DAY,
  HOUR,
  LINK_READY,
  MINUTE,
  ORDERED,
  openShop,
  standing,
  tokenHandler,
} from './support.mjs'

const denialOf = (view) => view.payment.denial?.code

test('cards are listed newest first, and a removed one cannot pay', async () => {
  const shop = await openShop()
  const buyer = await shop.newBuyer()
  const { cardId } = buyer
  await buyer.person.addMethod((await buyer.call('add_payment_method')).url)
  const list = async () => (await buyer.call('list_payment_methods')).data
  const [newer, older] = await list()
  assert.deepEqual(older, {
    id: cardId,
    type: 'pay_at_merchant',
    status: 'active',
    brand: null,
    last4: null,
    expMonth: null,
    expYear: null,
    isDefault: true,
    readiness: 'ready',
  })
  assert.equal(newer.isDefault, false)

  const waiting = await buyer.request()
  const removed = await buyer.call('delete_payment_method', { cardId })
  assert.partialDeepStrictEqual(removed, { cardId, status: 'removed' })
  assert.deepEqual(await buyer.call('delete_payment_method', { cardId }), removed)
  assert.deepEqual(await list(), [{ ...newer, isDefault: true }])
  assert.equal(denialOf(await buyer.approve(waiting)), 'card_unavailable')
  for (const error of [
    await buyer.refusal('request_transaction', buyer.order()),
    await shop.platform.refusal('get_card_spending_limits', { cardId }),
  ]) {
    assert.equal(error.code, 'CARD_UNAVAILABLE')
  }
})

test('limits are replaced together, at the version that was read', async () => {
  const shop = await openShop()
  const { cardId } = await shop.newBuyer()
  const none = { purchaseLimit: null, recurringLimit: null, customLimit: null }
  const read = () => shop.platform.call('get_card_spending_limits', { cardId })
  const usage = { recurringLimit: null, customLimit: null }
  assert.deepEqual(await read(), { cardId, version: 0, ...none, usage })

  const typed = {
    cardId,
    version: 0,
    purchaseLimit: { amount: ' $25 ' },
    recurringLimit: { amount: '100.5', period: 'Monthly' },
    customLimit: { ...CENTURY, amount: '0', startsAt: '2000-01-01T01:00:00+01:00' },
  }
  const saved = await shop.platform.call('set_card_spending_limits', typed)
  assert.partialDeepStrictEqual(saved, {
    version: 1,
    purchaseLimit: { amount: '25.00' },
    recurringLimit: { amount: '100.50', period: 'month' },
    customLimit: { amount: '0.00', ...CENTURY },
    usage: { recurringLimit: { used: '0.00', remaining: '100.50', active: true } },
  })
  const stale = await shop.platform.refusal('set_card_spending_limits', { ...typed, ...none })
  assert.deepEqual([stale.code, stale.details.currentVersion], ['RULE_VERSION_CONFLICT', 1])
  assert.equal((await read()).purchaseLimit.amount, '25.00')
})

test('each limit allows its amount exactly, and denies a cent more', async () => {
  const shop = await openShop()
  const buyer = await shop.newBuyer()
  const shapes = { purchase: {}, recurring: { period: 'year' }, custom: CENTURY }
  for (const [kind, shape] of Object.entries(shapes)) {
    const order = buyer.order(cart('notebook'))
    await buyer.limit({ [`${kind}Limit`]: { amount: '29.98', ...shape } })
    const denied = await buyer.request(order)
    assert.equal(standing(denied), 'denied not_confirmed update_checkout')
    assert.equal(denialOf(denied), `${kind}_limit_exceeded`)
    assert.doesNotMatch(JSON.stringify(denied), /29\.98|approvalUrl|continueUrl/)

    await buyer.limit({ [`${kind}Limit`]: { amount: '29.99', ...shape } })
    assert.equal(standing(await buyer.buy(order)), LINK_READY)
  }
})

test('a limit that is lowered before the approval still holds', async () => {
  const shop = await openShop()
  const buyer = await shop.newBuyer()
  const view = await buyer.request(buyer.order(cart('notebook')))
  await buyer.limit({ purchaseLimit: { amount: '20' } })
  const denied = await buyer.approve(view)
  assert.equal(denialOf(denied), 'purchase_limit_exceeded')
  assert.equal(standing(await buyer.update(denied, cart('ebook'))), AWAITING)
})

test('a period starts afresh, and so does a limit that is changed', async () => {
  // An hour into a day that has passed, so that the merchant's checkouts stay open.
  let now = Date.UTC(2024, 1, 27, 1)
  const shop = await openShop({ ...tokenHandler().options, now: () => now })
  const buyer = await shop.newBuyer()
  const daily = (amount) => buyer.limit({ recurringLimit: { amount, period: 'day' } })
  await daily('15')
  assert.equal(standing(await buyer.buy()), ORDERED)
  assert.deepEqual((await daily('15.00')).usage.recurringLimit, {
    used: '10.00',
    reserved: '0.00',
    remaining: '5.00',
    startsAt: '2024-02-27T00:00:00.000Z',
    endsAt: '2024-02-28T00:00:00.000Z',
    active: true,
  })
  now += DAY - HOUR - 1
  assert.equal(denialOf(await buyer.request()), 'recurring_limit_exceeded')
  now += 1
  assert.equal(standing(await buyer.buy()), ORDERED)
  assert.equal((await daily('16')).usage.recurringLimit.used, '0.00')
})

test('a currency that the limits cannot judge is denied', async () => {
  const shop = await openShop()
  const buyer = await shop.newBuyer()
  shop.merchant.shop.currency = 'JPY'
  const unlimited = await buyer.request()
  assert.deepEqual([standing(unlimited), unlimited.payment.amount], [AWAITING, '1000'])
  await buyer.limit({ purchaseLimit: { amount: '5000' } })
  assert.equal(denialOf(await buyer.request()), 'currency_not_supported')
})

test('50 concurrent purchases against a limit for 5 authorize exactly 5', async (t) => {
  const redis = await startRedis()
  const client = await createClient({ url: redis.url }).connect()
  t.after(() => client.close().then(redis.stop))
  const handler = tokenHandler()
  const shop = await openShop({ store: redisStore(client) })
  const buyer = await shop.newBuyer()
  await buyer.budget('50')
  // One replica hands links over, and the other completes with a token.
  const replicaTools = createCheckoutTools({ ...shop.options, ...handler.options })
  const replicas = [buyer, buyer.at(replicaTools)]
  const agents = Array.from({ length: 50 }, (_, index) => replicas[index % 2])

  const views = await Promise.all(agents.map((agent) => agent.request()))
  assert.deepEqual(new Set(views.map(standing)), new Set([AWAITING]))
  await Promise.all(agents.map((agent, index) => agent.approve(views[index])))
  // Fifty password checks can stall a busy machine past a timeout, which leaves some to try again.
  const isDecided = (view) => denialOf(view) || [ORDERED, LINK_READY].includes(standing(view))
  const decided = await until(async () => {
    const now = await Promise.all(views.map((view) => buyer.read(view)))
    if (now.every(isDecided)) return now
    await Promise.all(now.filter((view) => standing(view) === AWAITING).map(buyer.approve))
    shop.advance(MINUTE)
    await replicaTools.reconcile()
  })

  const count = (check) => decided.filter(check).length
  const [orders, links] = [ORDERED, LINK_READY].map((it) => count((view) => standing(view) === it))
  assert.equal(orders + links, 5)
  assert.equal(
    count((view) => denialOf(view) === 'custom_limit_exceeded'),
    45,
  )
  assert.deepEqual([shop.merchant.shop.orders.length, handler.asked.length], [orders, orders])
  assert.deepEqual(await buyer.usage(), ['50.00', `${links * 10}.00`])
})
