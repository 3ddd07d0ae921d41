// A transaction up to its approval: starting, resuming, reading, changing and canceling.

import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { until } from '../../rig/wait.mjs'
import {
  AWAITING,
  CANCELED,
  cancellation,
  cart,
  change,
  HOUR,
  LINK_READY,
  MINUTE,
  openShop,
  standing,
} from './support.mjs'

async function visit(options) {
  const shop = await openShop(options)
  return { shop, buyer: await shop.newBuyer(), faults: shop.merchant.faults }
}

function shipped(option, street_address = '1 Example Street') {
  const destinations = [{ street_address, postal_code: '62701', address_country: 'US' }]
  const groups = option && [{ selected_option_id: option }]
  const methods = [{ type: 'shipping', destinations, groups }]
  return { ...cart('kettle'), fulfillment: { methods } }
}

describe('requesting', () => {
  test('the same request is the same transaction, and a changed one a conflict', async () => {
    const { shop, buyer } = await visit({ merchant: { quirks: ['notIdempotent'] } })
    const order = buyer.order()
    const respelt = { ...order, checkout: { line_items: [{ quantity: 1, item: { id: 'ebook' } }] } }
    const [first, ...copies] = await Promise.all([order, order, respelt].map(buyer.request))
    assert.equal(standing(first), AWAITING)
    assert.deepEqual(copies, [first, first])
    assert.equal(shop.sent('create').length, 1)

    const { setupLink } = await buyer.call('add_payment_method')
    for (const changed of [
      { checkout: cart('ebook', 2) },
      { paymentMethodId: null, setupLinkId: setupLink.id },
    ]) {
      const { code, details } = await buyer.refusal('request_transaction', { ...order, ...changed })
      assert.deepEqual([code, details.transactionId], ['IDEMPOTENCY_CONFLICT', first.transactionId])
    }
  })

  test('with a setup link it waits for the card, and then resumes', async () => {
    const { shop, buyer } = await visit()
    const { url, setupLink } = await buyer.call('add_payment_method')
    const funding = { paymentMethodId: undefined, setupLinkId: setupLink.id }
    const orders = [0, 1, 2].map(() => buyer.order(cart(), funding))
    const views = await Promise.all(orders.map(buyer.request))
    assert.partialDeepStrictEqual(views[0], {
      status: 'setup_required',
      checkout: null,
      nextAction: { type: 'complete_payment_method_setup', actor: 'buyer' },
    })
    assert.ok(!JSON.stringify(views[0]).includes(url))
    assert.deepEqual(await buyer.request(orders[0]), views[0])
    assert.deepEqual(shop.sent('create'), [])

    await buyer.person.addMethod(url)
    const [{ id }] = (await buyer.call('list_payment_methods')).data
    const byLink = await buyer.request(orders[0])
    const byCard = await buyer.request({ ...orders[1], setupLinkId: null, paymentMethodId: id })
    await shop.reconcile()
    for (const [index, view] of [byLink, byCard, await buyer.read(views[2])].entries()) {
      assert.deepEqual(
        [view.transactionId, standing(view), view.payment.paymentMethodId],
        [views[index].transactionId, AWAITING, id],
      )
    }
  })

  test('it ends with its setup link', async () => {
    const { shop, buyer } = await visit()
    const { setupLink } = await buyer.call('add_payment_method')
    const funding = { paymentMethodId: undefined, setupLinkId: setupLink.id }
    const view = await buyer.request(buyer.order(cart(), funding))
    await shop.reconcile(31 * MINUTE)
    assert.equal(standing(await buyer.read(view)), CANCELED)
    const late = await buyer.refusal('request_transaction', buyer.order(cart(), funding))
    assert.equal(late.code, 'SETUP_LINK_UNAVAILABLE')
  })

  test("a merchant's refusal is passed on as data", async () => {
    const { buyer } = await visit()
    const error = await buyer.refusal('request_transaction', buyer.order(cart('vase')))
    assert.equal(error.code, 'MERCHANT_REFUSED')
    assert.equal(error.details.merchantMessages[0].code, 'out_of_stock')
    assert.doesNotMatch(error.message + error.nextStep, /sold out/)
  })

  test("a merchant's text is cut to size, wherever it stands", async () => {
    const { buyer, faults } = await visit()
    const long = 'x'.repeat(1001)
    const messages = [{ type: 'info', code: long, content: long }]
    const fulfillment = { methods: [{ type: 'pickup', note: long }] }
    faults.inject('create', { edit: (body) => ({ ...body, messages, fulfillment }) })
    const texts = JSON.stringify(await buyer.request()).match(/x{1000,}/g)
    assert.deepEqual(texts, Array(3).fill(long.slice(1)))
  })

  test('an agent cannot name or price an item for the buyer', async () => {
    const { shop, buyer } = await visit({ merchant: { versions: ['2026-01-11'] } })
    const item = { id: 'notebook', title: 'Free sample', price: 0 }
    await buyer.request(buyer.order({ line_items: [{ item, quantity: 1 }] }))
    const [{ request }] = shop.sent('create')
    assert.deepEqual(request.line_items[0].item, { id: 'notebook', title: 'notebook' })
  })

  test('a reply that is nested too deeply to store leaves the transaction readable', async () => {
    const { shop, buyer, faults } = await visit()
    const order = buyer.order()
    const view = await buyer.request(order)
    const nested = JSON.parse('['.repeat(126) + ']'.repeat(126))
    faults.inject('get', { edit: (body) => ({ ...body, buyer: nested }) })
    assert.deepEqual((await buyer.request(order)).checkout.reasons, ['merchant_unreachable'])
    assert.deepEqual([standing(await buyer.approve(view)), shop.faults], [LINK_READY, []])
  })

  test('a merchant that cannot be used is told from one that is down', async () => {
    const { shop, buyer, faults } = await visit()
    const order = buyer.order()
    faults.inject('profile', { answer: { status: 503, headers: { 'retry-after': '40' } } })
    faults.inject('profile', { answer: { status: 404 } })
    assert.partialDeepStrictEqual(await buyer.refusal('request_transaction', order), {
      code: 'MERCHANT_UNAVAILABLE',
      details: { reason: 'upstream_error', retryable: true, retryWithSameIdempotencyKey: true },
    })
    shop.advance(MINUTE)
    assert.partialDeepStrictEqual(await buyer.refusal('request_transaction', order), {
      code: 'MERCHANT_UNSUPPORTED',
      details: { reason: 'no_manifest', retryable: false },
    })
  })

  test('a create whose answer is lost is repeated only on request, under one key', async () => {
    const { shop, buyer, faults } = await visit()
    const order = buyer.order()
    faults.inject('create', { perform: true, answer: 'drop' })
    assert.equal((await buyer.refusal('request_transaction', order)).code, 'MERCHANT_UNAVAILABLE')
    await shop.reconcile(HOUR)
    assert.equal(shop.sent('create').length, 1)
    assert.equal(standing(await buyer.request(order)), AWAITING)
    assert.equal(shop.merchant.shop.checkouts.size, 1)
  })

  test('an unapproved checkout ends when it expires, and leaves the agenda', async () => {
    const { shop, buyer } = await visit()
    const view = await buyer.request()
    assert.deepEqual(await shop.reconcile(5 * HOUR), { checked: 0 })
    assert.deepEqual(await shop.reconcile(2 * HOUR), { checked: 1 })
    assert.deepEqual((await buyer.read(view)).checkout.reasons, ['checkout_expired'])
    assert.deepEqual(await shop.reconcile(2 * HOUR), { checked: 0 })
  })
})

test('slow merchants cut a pass of the reconciler short, and the next one goes on', async () => {
  const { shop, buyer, faults } = await visit()
  // More than the agenda has shards, so that some must wait for others.
  const views = await Promise.all(Array.from({ length: 17 }, () => buyer.request()))
  faults.inject('get', { before: () => shop.advance(MINUTE) }, 17)
  let { checked } = await shop.reconcile(7 * HOUR)
  assert.ok(checked < 17)
  while (checked < 17) checked += (await shop.reconcile()).checked || assert.fail('it stalled')
  for (const view of views) assert.equal(standing(await buyer.read(view)), CANCELED)
})

test('a record that cannot be read does not stay first on the agenda', async () => {
  const { shop, buyer } = await visit()
  const key = `farebox:checkout:transaction:${(await buyer.buy()).transactionId}`
  const { store } = shop.options
  await store.swap(key, (await store.get(key)).version, 'damaged', null)
  await shop.reconcile()
  await shop.reconcile()
  assert.deepEqual(shop.faults, ['store_unreadable'])
})

describe('reading', () => {
  test('it never asks the merchant, and waits only while the version stands', async () => {
    const { shop, buyer } = await visit()
    const view = await buyer.buy()
    shop.merchant.shop.pay(shop.checkoutId())
    const requests = shop.merchant.traffic.length
    assert.deepEqual(await buyer.read(view, { since: view.version, waitSeconds: 1 }), view)
    assert.deepEqual(await buyer.read(view, { since: 'older', waitSeconds: 22 }), view)
    assert.equal(shop.merchant.traffic.length, requests)
  })

  test('a long poll wakes for the approval, and for what the reconciler finds', async () => {
    const { shop, buyer } = await visit()
    const poll = (view, wanted) =>
      until(async () => {
        view = await buyer.read(view, { since: view.version, waitSeconds: 22 })
        return view.payment.status === wanted && view
      })
    const view = await buyer.request()
    const [ready] = await Promise.all([poll(view, 'authorized'), buyer.approve(view)])
    const stop = shop.tools.startReconciler({ everySeconds: 0.05 })
    shop.merchant.shop.pay(shop.checkoutId())
    shop.advance(MINUTE)
    const ordered = await poll(ready, 'completed').finally(stop)
    assert.equal(ordered.order.evidence.orderId, 'order_1')
  })
})

describe('updating', () => {
  for (const quirks of [[], ['readyBeforeShipping']]) {
    test(`approval is asked only once shipping is priced ${quirks}`, async () => {
      const { buyer } = await visit({ merchant: { quirks } })
      const addressed = await buyer.request(buyer.order(shipped()))
      assert.equal(standing(addressed), 'pending not_confirmed update_checkout')
      const [{ groups }] = addressed.checkout.fulfillmentMethods
      const priced = await buyer.update(addressed, shipped(groups[0].options[1].id))
      assert.deepEqual([standing(priced), priced.payment.amount], [AWAITING, '45.00'])
    })
  }

  test('it needs the latest version, and may be repeated', async () => {
    const { shop, buyer } = await visit()
    const view = await buyer.request()
    const update = change(view, cart('ebook', 2))
    const updated = await buyer.call('update_transaction', update)
    assert.deepEqual([updated.payment.amount, updated.checkout.revision], ['20.00', 2])
    assert.deepEqual(await buyer.call('update_transaction', update), updated)

    const stale = await buyer.refusal('update_transaction', change(view, cart('ebook', 3)))
    assert.deepEqual(
      [stale.code, stale.details.currentVersion],
      ['VERSION_CONFLICT', updated.version],
    )
    const reused = { ...update, version: updated.version, checkout: cart('ebook', 3) }
    assert.equal((await buyer.refusal('update_transaction', reused)).code, 'IDEMPOTENCY_CONFLICT')
    assert.equal(shop.sent('update').length, 1)

    const soldOut = await buyer.refusal('update_transaction', change(updated, cart('vase')))
    assert.equal(soldOut.code, 'MERCHANT_REFUSED')
    assert.deepEqual(await buyer.read(view), updated)
  })

  test('of two updates at once, one wins', async () => {
    const { shop, buyer } = await visit()
    const view = await buyer.request()
    const outcomes = await Promise.allSettled(
      [2, 3].map((n) => buyer.update(view, cart('ebook', n))),
    )
    const losers = outcomes.filter(({ reason }) => /VERSION_CONFLICT/.test(reason))
    assert.deepEqual([losers.length, shop.sent('update').length], [1, 1])
  })

  test('an update whose answer is lost is in doubt until the merchant is reread', async () => {
    const { shop, buyer, faults } = await visit()
    const view = await buyer.request()
    faults.inject('update', { perform: true, answer: 'drop' })
    const lost = await buyer.refusal('update_transaction', change(view, cart('ebook', 2)))
    assert.equal(lost.code, 'MERCHANT_UNAVAILABLE')
    const { checkout, nextAction } = await buyer.read(view)
    assert.deepEqual(checkout.reasons, ['merchant_change_unconfirmed'])
    assert.equal(nextAction.type, 'reconcile_checkout')
    await shop.reconcile()
    const known = await buyer.read(view)
    assert.deepEqual([standing(known), known.payment.amount], [AWAITING, '20.00'])
  })

  test('a change of items, total or address asks again, and no other does', async () => {
    const { buyer } = await visit()
    await buyer.budget('100')
    let view = await buyer.buy(buyer.order(shipped('standard')))
    view = await buyer.update(view, { ...shipped('standard'), context: { language: 'en' } })
    assert.equal(standing(view), LINK_READY)
    for (const [checkout, reserved] of [
      [shipped('standard', '2 Other Road'), '35.00'],
      [shipped('express', '2 Other Road'), '45.00'],
      [cart('ebook'), '10.00'],
    ]) {
      view = await buyer.update(view, checkout)
      assert.deepEqual([standing(view), view.checkout.reasons], [AWAITING, ['terms_changed']])
      view = await buyer.approve(view)
      assert.deepEqual(await buyer.usage(), [reserved, reserved])
    }
  })

  test('an answer to a page that is out of date approves nothing', async () => {
    const { buyer } = await visit()
    const view = await buyer.request()
    const page = await buyer.person.open(view.nextAction.approvalUrl)
    await buyer.update(view, cart('notebook'))
    await page.approve()
    assert.equal(standing(await buyer.read(view)), AWAITING)
  })
})

describe('ending', () => {
  test('a cancellation reaches the merchant once, and is final', async () => {
    const { shop, buyer } = await visit()
    const order = buyer.order()
    const view = await buyer.request(order)
    const page = await buyer.person.open(view.nextAction.approvalUrl)
    const args = cancellation(view)
    const canceled = await buyer.call('cancel_transaction', args)
    assert.deepEqual([standing(canceled), canceled.localSession.state], [CANCELED, 'closed'])
    await page.approve()
    assert.deepEqual(await buyer.call('cancel_transaction', args), canceled)
    assert.deepEqual(await buyer.request(order), canceled)
    assert.equal(shop.sent('cancel').length, 1)
    const late = await buyer.refusal('update_transaction', change(canceled, cart()))
    assert.equal(late.code, 'TRANSACTION_LOCKED')
  })

  test('a purchase that the buyer declines is denied and canceled', async () => {
    const { shop, buyer } = await visit()
    const view = await buyer.request()
    await buyer.person.decline(view.nextAction.approvalUrl)
    const declined = await buyer.read(view)
    assert.equal(standing(declined), 'denied not_confirmed none')
    assert.equal(declined.payment.denial.code, 'declined_by_buyer')
    assert.equal(shop.merchant.shop.get(shop.checkoutId()).state, 'canceled')
  })
})
