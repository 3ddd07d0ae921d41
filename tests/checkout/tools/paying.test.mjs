// From the approval to the order, by link and by token.

import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { memoryStore } from 'farebox'
import { IMITATIONS } from '../../../examples/merchant/merchant.mjs'
import {
  AWAITING,
  CANCELED,
  cancellation,
  cart,
  DAY,
  HOUR,
  LINK_READY,
  ORDERED,
  openShop,
  standing,
  tokenHandler,
  UNKNOWN,
} from './support.mjs'

const [FREE, RESERVED, SPENT] = [
  ['0.00', '0.00'],
  ['10.00', '10.00'],
  ['10.00', '0.00'],
]
const WAITING = 'pending not_confirmed wait'
const inProgress = (body) => ({ ...body, status: 'complete_in_progress' })

async function visit(options) {
  const shop = await openShop(options)
  const buyer = await shop.newBuyer()
  await buyer.budget('100')
  return { shop, buyer, faults: shop.merchant.faults, till: shop.merchant.shop }
}

describe('by link', () => {
  test('the view holds the link, and the order once the merchant reports it', async () => {
    const { shop, buyer, till } = await visit()
    const order = buyer.order(cart('notebook'))
    const asked = await buyer.request(order)
    assert.ok(!JSON.stringify(asked).includes(shop.checkoutId()))
    const { version, nextAction, ...view } = await buyer.approve(asked)
    assert.match(version, /^\d+:\d+:authorized$/)
    assert.deepEqual(view, {
      transactionId: asked.transactionId,
      checkout: {
        merchantOrigin: shop.merchant.url,
        status: 'ready_for_complete',
        currency: 'USD',
        totals: ['subtotal', 'total'].map((type) => ({ type, amount: 2999 })),
        lineItems: [
          { id: 'li_1', itemId: 'notebook', title: 'Notebook', quantity: 1, unitPriceMinor: 2999 },
        ],
        fulfillmentMethods: [],
        expiresAt: new Date(till.get(shop.checkoutId()).expiresAt).toISOString(),
        revision: 1,
        governed: true,
        decision: 'authorized',
        reasons: [],
      },
      localSession: { state: 'open' },
      payment: {
        status: 'authorized',
        amount: '29.99',
        paymentMethodId: buyer.cardId,
        denial: null,
      },
      order: { outcome: 'not_confirmed', evidence: null, observationSeq: 1 },
    })
    assert.partialDeepStrictEqual(nextAction, { type: 'payment_ready', actor: 'agent' })
    assert.deepEqual(nextAction.buyerMessages, [])
    assert.match(nextAction.notice, /vaulted card is not used.*limits gate only this link/)

    await fetch(nextAction.continueUrl, { method: 'POST' })
    const ordered = await buyer.request(order)
    assert.deepEqual([standing(ordered), ordered.order.evidence.orderId], [ORDERED, 'order_1'])
    assert.deepEqual(await buyer.usage(), ['29.99', '0.00'])
    const late = await buyer.refusal('cancel_transaction', cancellation(ordered))
    assert.equal(late.code, 'TRANSACTION_LOCKED')
  })

  test('its reservation outlasts our own clock, until the merchant says it has expired', async () => {
    const { shop, buyer, till } = await visit()
    const view = await buyer.buy()
    await shop.reconcile(2 * DAY)
    assert.deepEqual(
      [standing(await buyer.read(view)), await buyer.usage()],
      [LINK_READY, RESERVED],
    )
    till.expire(shop.checkoutId())
    await shop.reconcile(2 * HOUR)
    assert.deepEqual([standing(await buyer.read(view)), await buyer.usage()], [CANCELED, FREE])
  })

  test('its reservation outlasts a cancellation that the merchant has not confirmed', async () => {
    const { shop, buyer, faults } = await visit()
    const view = await buyer.buy()
    faults.inject('cancel', { answer: { status: 500 } })
    assert.equal(standing(await buyer.cancel(view)), 'canceling not_confirmed reconcile_checkout')
    assert.deepEqual(await buyer.usage(), RESERVED)
    await shop.reconcile()
    assert.deepEqual([standing(await buyer.read(view)), await buyer.usage()], [CANCELED, FREE])
  })

  test('a payment that beats the cancellation is an order', async () => {
    const { shop, buyer, faults, till } = await visit()
    const view = await buyer.buy()
    const { arrived, release } = faults.hold('cancel')
    const canceling = buyer.cancel(view)
    await arrived
    till.pay(shop.checkoutId())
    release()
    assert.deepEqual([standing(await canceling), await buyer.usage()], [ORDERED, SPENT])
  })

  test('a checkout that the merchant has forgotten is unknown, and stays reserved', async () => {
    const { shop, buyer, till } = await visit()
    const view = await buyer.buy()
    till.checkouts.clear()
    await shop.reconcile(DAY)
    assert.deepEqual([standing(await buyer.read(view)), await buyer.usage()], [UNKNOWN, RESERVED])
  })

  test('what the buyer really paid there is what counts', async () => {
    const { shop, buyer, till } = await visit()
    const view = await buyer.buy()
    till.update(shop.checkoutId(), cart('ebook', 3))
    till.pay(shop.checkoutId())
    await shop.reconcile()
    const { governed, reasons } = (await buyer.read(view)).checkout
    assert.deepEqual([governed, reasons], [false, ['total_changed']])
    assert.deepEqual(await buyer.usage(), ['30.00', '0.00'])
  })

  test('an order whose items were changed after the link went out is not governed', async () => {
    const { shop, buyer, till } = await visit()
    till.products.set('voucher', { title: 'Voucher', price: 1000 })
    const view = await buyer.update(await buyer.buy(), cart('voucher'))
    till.pay(shop.checkoutId())
    await shop.reconcile()
    const { governed, reasons } = (await buyer.read(view)).checkout
    assert.deepEqual([governed, reasons, await buyer.usage()], [false, ['terms_changed'], SPENT])
  })

  test('no link goes out for a total that was approved but never reserved', async () => {
    const { shop, buyer, faults } = await visit()
    const view = await buyer.request()
    await buyer.budget('5')
    faults.inject('get', { edit: inProgress })
    await buyer.approve(view)
    await shop.reconcile()
    assert.equal((await buyer.read(view)).payment.denial?.code, 'custom_limit_exceeded')
  })

  test('a merchant like Shopify is paid by link, whatever handlers we have', async () => {
    const handler = tokenHandler()
    const { buyer } = await visit({ ...handler.options, merchant: IMITATIONS.shopify })
    const view = await buyer.buy(buyer.order(cart('gid://shopify/ProductVariant/ebook')))
    assert.deepEqual([standing(view), handler.asked], [LINK_READY, []])
  })

  test('with no link and no handler, the buyer is not asked', async () => {
    const { buyer } = await visit({ merchant: IMITATIONS.sample })
    assert.equal((await buyer.request()).payment.denial.code, 'no_payment_route')
  })
})

describe('by token', () => {
  async function visitWith(answers = [], options = {}) {
    const handler = tokenHandler(...answers)
    return { ...handler, ...(await visit({ ...handler.options, ...options })) }
  }

  for (const [name, merchant] of Object.entries({
    REST: { transports: ['rest'] },
    MCP: { transports: ['mcp'] },
    'the sample merchant': IMITATIONS.sample,
  })) {
    test(`the checkout is reread, and completed once, over ${name}`, async () => {
      const written = []
      const memory = memoryStore()
      const swap = (...args) => written.push(args[2]) && memory.swap(...args)
      const store = { get: memory.get, swap }
      const { shop, buyer, asked, revoked, till } = await visitWith([], { merchant, store })
      const view = await buyer.request()
      const page = await buyer.person.open(view.nextAction.approvalUrl)
      assert.deepEqual(asked, [])
      await Promise.all([page.approve(), page.approve()])

      assert.deepEqual([standing(await buyer.read(view)), await buyer.usage()], [ORDERED, SPENT])
      const operations = shop.merchant.traffic.map(({ operation }) => operation)
      assert.deepEqual(operations, ['profile', 'create', 'get', 'complete'])
      assert.partialDeepStrictEqual(asked, [
        { buyer: 'buyer', merchantOrigin: shop.merchant.url, amountMinor: 1000, currency: 'USD' },
      ])
      assert.deepEqual([till.orders[0].token, revoked], ['tok_good', []])
      assert.ok(!written.join().includes('tok_good'))
    })
  }

  test('a price that rose after the page was shown is not paid', async () => {
    const { buyer, asked, till } = await visitWith()
    const first = await buyer.request()
    till.products.get('ebook').price = 1001
    const second = await buyer.approve(first)
    assert.deepEqual([standing(second), second.checkout.reasons], [AWAITING, ['terms_changed']])
    assert.deepEqual([asked, await buyer.usage()], [[], FREE])
    assert.equal((await buyer.approve(second)).payment.amount, '10.01')
    assert.equal(till.orders.length, 1)
  })

  test('totals that do not add up are left to the buyer', async () => {
    const { buyer, asked, faults } = await visitWith()
    const edit = (body) => void body.totals.push({ type: 'fee', amount: 1 })
    for (const operation of ['create', 'get']) faults.inject(operation, { edit })
    assert.deepEqual([standing(await buyer.buy()), asked], [LINK_READY, []])
  })

  for (const quirks of [[], ['detailErrors']]) {
    test(`a decline frees the reservation, and a new try needs a new approval ${quirks}`, async () => {
      const { shop, buyer, asked, revoked } = await visitWith(['decline'], { merchant: { quirks } })
      const order = buyer.order()
      const declined = await buyer.buy(order)
      assert.equal(declined.payment.denial.code, 'payment_declined')
      assert.equal(declined.nextAction.buyerMessages[0].content, 'The card was declined.')
      assert.deepEqual([revoked, await buyer.usage()], [['ref_1'], FREE])
      assert.deepEqual(await buyer.request(order), declined)
      assert.equal(shop.sent('complete').length, 1)

      assert.equal(standing(await buyer.approve(await buyer.update(declined, cart()))), ORDERED)
      assert.notEqual(asked[0].idempotencyKey, asked[1].idempotencyKey)
    })
  }

  test('a token that the merchant quotes does not reach the agent', async () => {
    const token = 'decline_0123456789'
    const { shop, buyer } = await visitWith([token])
    const content = `tok_${token} was declined.`
    const messages = [{ type: 'error', code: 'payment_failed', severity: 'recoverable', content }]
    shop.merchant.faults.inject('complete', { answer: { status: 402, body: { messages } } })
    const declined = await buyer.buy()
    assert.equal(declined.nextAction.buyerMessages[0].content, '… was declined.')
  })

  test('the buyer gets the link if the bank, the merchant or the handler will not do without', async () => {
    for (const [answer, quirks, withdrawn] of [
      ['escalate', [], []],
      ['good', ['completeNeedsToken'], ['ref_1']],
      ['good', ['completeNeedsToken', 'mcpOnly', 'rpcErrorsUnder200'], ['ref_1']],
      [null, [], []],
    ]) {
      const { buyer, revoked } = await visitWith([answer], { merchant: { quirks } })
      assert.equal(standing(await buyer.buy()), LINK_READY)
      assert.deepEqual([revoked, await buyer.usage()], [withdrawn, RESERVED])
    }
  })

  test('a merchant that refuses us, and then is down, leaves the link reserved', async () => {
    const { shop, buyer, faults } = await visitWith([], {
      merchant: { quirks: ['completeNeedsToken'] },
    })
    faults.inject('get', {})
    faults.inject('get', { answer: { status: 502 } })
    const view = await buyer.buy()
    await shop.reconcile()
    assert.deepEqual(
      [standing(await buyer.read(view)), await buyer.usage()],
      [LINK_READY, RESERVED],
    )
  })

  test('a completion that was turned away, and goes ahead all the same, is counted', async () => {
    const { shop, buyer, faults, revoked, till } = await visitWith(['slow'])
    faults.inject('complete', { perform: true, answer: { status: 429 } })
    const view = await buyer.buy()
    await shop.reconcile()
    assert.deepEqual([revoked, await buyer.usage()], [[], RESERVED])
    till.pay(shop.checkoutId())
    await shop.reconcile()
    assert.deepEqual([standing(await buyer.read(view)), await buyer.usage()], [ORDERED, SPENT])
  })

  test('a merchant cannot win budget back by reporting less than it may charge', async () => {
    const { buyer, faults } = await visitWith()
    const totals = [{ type: 'total', amount: 0 }]
    faults.inject('complete', { edit: (body) => ({ ...body, totals }) })
    assert.deepEqual([standing(await buyer.buy()), await buyer.usage()], [ORDERED, SPENT])
  })

  test('a credential is revoked before another takes its place', async () => {
    const { buyer, revoked } = await visitWith(['escalate'])
    const escalated = await buyer.buy(buyer.order(cart('notebook')))
    const ordered = await buyer.approve(await buyer.update(escalated, cart()))
    assert.deepEqual([standing(ordered), revoked, await buyer.usage()], [ORDERED, ['ref_1'], SPENT])
  })

  test('the buyer is not told that it has ended while the card may yet be charged', async () => {
    const { shop, buyer, faults } = await visitWith()
    const view = await buyer.request()
    for (const operation of ['complete', 'cancel']) faults.inject(operation, { answer: 'drop' })
    await buyer.approve(view)
    assert.equal(standing(await buyer.cancel(view)), 'canceling unknown reconcile_checkout')
    const page = await shop.tools.handlePage(new Request(view.nextAction.approvalUrl))
    assert.match(await page.text(), /The order is not confirmed/)
  })

  test('a completion in progress cannot be canceled, and is followed to its end', async () => {
    const { shop, buyer, till } = await visitWith(['slow'])
    const view = await buyer.buy()
    assert.equal(standing(view), 'submitted not_confirmed wait')
    const refused = await buyer.refusal('cancel_transaction', cancellation(view))
    assert.equal(refused.code, 'TRANSACTION_LOCKED')
    till.pay(shop.checkoutId())
    await shop.reconcile()
    assert.deepEqual([standing(await buyer.read(view)), await buyer.usage()], [ORDERED, SPENT])
  })

  for (const resolver of ['the reconciler', 'a repeated request']) {
    test(`a lost answer is unknown and reserved, until ${resolver} rereads it`, async () => {
      const { shop, buyer, faults } = await visitWith()
      faults.inject('complete', { perform: true, answer: 'drop' })
      faults.inject('get', { edit: () => undefined })
      faults.inject('get', { answer: { status: 502 } })
      const order = buyer.order()
      const view = await buyer.buy(order)
      assert.deepEqual([standing(view), await buyer.usage()], [UNKNOWN, RESERVED])
      await (resolver === 'the reconciler' ? shop.reconcile() : buyer.request(order))
      assert.deepEqual([standing(await buyer.read(view)), await buyer.usage()], [ORDERED, SPENT])
      assert.equal(shop.sent('complete').length, 1)
    })
  }

  test('an unknown completion is never sent again, and ends only by the merchant', async () => {
    const { shop, buyer, faults, revoked } = await visitWith()
    faults.inject('complete', { answer: { status: 504 } })
    const order = buyer.order()
    await buyer.buy(order)
    await shop.reconcile(DAY)
    const view = await buyer.request(order)
    assert.deepEqual([standing(view), await buyer.usage()], [UNKNOWN, RESERVED])
    assert.deepEqual([standing(await buyer.cancel(view)), await buyer.usage()], [CANCELED, FREE])
    assert.deepEqual([shop.sent('complete').length, revoked], [1, ['ref_1']])
  })

  test('completed without an order is not confirmed', async () => {
    const { buyer, faults } = await visitWith()
    faults.inject('complete', { edit: ({ order: _, ...rest }) => rest })
    assert.equal(standing(await buyer.buy()), UNKNOWN)
  })

  test('a merchant that asks for a pause gets it, and then the same request', async () => {
    const { shop, buyer, faults } = await visitWith()
    faults.inject('complete', { answer: { status: 429, headers: { 'retry-after': '1800' } } })
    const order = buyer.order()
    await buyer.buy(order)
    assert.equal(standing(await buyer.request(order)), WAITING)
    assert.equal(shop.sent('get').length, 1)
    await shop.reconcile(HOUR / 2)
    assert.equal(standing(await buyer.request(order)), ORDERED)
    const [first, second] = shop.sent('complete').map(({ headers }) => headers['idempotency-key'])
    assert.equal(first, second)
  })

  test('a handler that fails is tried again while the approval lasts', async () => {
    const outage = new Error('The vault is down.')
    const { shop, buyer, asked } = await visitWith([outage, { token: 'misshapen' }, outage])
    const view = await buyer.buy()
    assert.deepEqual(view.checkout.reasons, ['payment_handler_unavailable'])
    await shop.reconcile()
    assert.deepEqual([standing(await buyer.read(view)), await buyer.usage()], [WAITING, RESERVED])
    assert.deepEqual(asked[1], asked[0])

    await shop.reconcile(HOUR)
    const lapsed = await buyer.read(view)
    assert.deepEqual([lapsed.checkout.reasons, await buyer.usage()], [['approval_expired'], FREE])
    await buyer.approve(lapsed)
    await shop.reconcile()
    assert.equal(standing(await buyer.read(view)), ORDERED)
    assert.deepEqual(shop.faults, Array(3).fill('payment_handler_failed'))
  })

  test('a replica that outlives its lease does not pay a second time', async () => {
    const { shop, buyer, faults } = await visitWith()
    const view = await buyer.request()
    const { arrived, release } = faults.hold('get', { after: true })
    const stalled = buyer.person.approve(view.nextAction.approvalUrl)
    await arrived
    await shop.reconcile(HOUR / 4)
    assert.equal(standing(await buyer.read(view)), ORDERED)
    release()
    await stalled
    assert.deepEqual([shop.sent('complete').length, await buyer.usage()], [1, SPENT])
  })

  test('while the store is down, nothing is sent and the agent is told to retry', async () => {
    const memory = memoryStore()
    let isDown = false
    const swap = (...args) => (isDown ? Promise.reject(new Error('down')) : memory.swap(...args))
    const { shop, buyer } = await visitWith([], { store: { get: memory.get, swap } })
    const order = buyer.order()
    isDown = true
    const { code, details } = await buyer.refusal('request_transaction', order)
    assert.deepEqual([code, details.retryable], ['STORE_UNAVAILABLE', true])
    assert.deepEqual([shop.sent('create'), shop.faults], [[], ['store_unavailable']])
    isDown = false
    assert.equal(standing(await buyer.buy(order)), ORDERED)
  })
})
