// The tools' definitions, arguments and permissions.

import assert from 'node:assert/strict'
import { randomUUID } from 'node:crypto'
import { test } from 'node:test'
import { ConfigError, createCheckoutTools } from 'farebox/checkout'
import { json, mutate, seeded } from '../../parity/random.mjs'
import { agentAt, CENTURY, cancellation, cart, change, openShop } from './support.mjs'

const shop = await openShop()
const buyer = await shop.newBuyer()
const { cardId } = buyer
const NO_LIMITS = { purchaseLimit: null, recurringLimit: null, customLimit: null }

const ARGUMENTS = {
  check_transaction_compatibility: 'domain',
  list_payment_methods: '',
  add_payment_method: 'returnUrl?',
  delete_payment_method: 'cardId',
  request_transaction: 'idempotencyKey merchantOrigin checkout paymentMethodId? setupLinkId?',
  get_transaction: 'transactionId since? waitSeconds?',
  update_transaction: 'transactionId version idempotencyKey checkout',
  cancel_transaction: 'transactionId idempotencyKey',
  get_card_spending_limits: 'cardId',
  set_card_spending_limits: 'cardId version purchaseLimit recurringLimit customLimit',
}

test('there are ten tools, under any prefix', async () => {
  const other = createCheckoutTools({ ...shop.options, toolPrefix: 'sapiom_' })
  const signature = ({ name, inputSchema: { properties, required } }) => {
    const names = Object.keys(properties).map((key) => (required.includes(key) ? key : `${key}?`))
    return [name, names.join(' ')]
  }
  for (const [prefix, { tools }] of Object.entries({ farebox_: shop.tools, sapiom_: other })) {
    const expected = Object.entries(ARGUMENTS).map(([name, names]) => [prefix + name, names])
    assert.deepEqual(tools.map(signature), expected)
  }
  const call = (name, args) => other.handleToolCall({ name, arguments: args }, { key: buyer.key })
  const { content } = await call('sapiom_delete_payment_method', { cardId: randomUUID() })
  assert.match(content[0].text, /Call sapiom_list_payment_methods/)
  assert.match((await call('farebox_list_payment_methods')).content[0].text, /UNKNOWN_TOOL/)
})

test('a bad option is named at creation', () => {
  const bad = {
    publicUrl: [undefined, 'http://pay.example', 'https://pay.example/?a=1'],
    toolPrefix: ['my tools', 'x'.repeat(33)],
    leaseSeconds: [0],
    paymentHandlers: [[{ name: 'com.example.pay' }]],
  }
  for (const [name, values] of Object.entries(bad)) {
    for (const value of values) {
      assert.throws(
        () => createCheckoutTools({ ...shop.options, [name]: value }),
        (error) => error instanceof ConfigError && error.message.includes(`\`${name}`),
      )
    }
  }
})

test('a merchant is checked once, and then from the cache', async () => {
  const domain = ` ${shop.merchant.url.toUpperCase()}/ `
  const checked = await buyer.call('check_transaction_compatibility', { domain })
  assert.equal(
    Object.keys(checked).join(' '),
    'merchant status reason protocol capabilities checkedAt expiresAt retryAfterSeconds',
  )
  assert.partialDeepStrictEqual(checked, {
    merchant: shop.merchant.url,
    status: 'supported',
    reason: 'compatible_ucp_profile',
    capabilities: [{ name: 'dev.ucp.shopping.checkout', supported: true }],
  })
  assert.deepEqual(await buyer.call('check_transaction_compatibility', { domain }), checked)
})

test('every tool needs a key', async () => {
  const wrong = buyer.key.slice(0, -1) + (buyer.key.endsWith('0') ? '1' : '0')
  for (const key of [undefined, '', 'fbx_', wrong, 7, {}]) {
    for (const name of Object.keys(ARGUMENTS)) {
      assert.equal((await agentAt(shop.tools, key).refusal(name, {})).code, 'UNAUTHORIZED')
    }
  }
})

test("a buyer's key can neither read nor set limits", async () => {
  const read = await buyer.refusal('get_card_spending_limits', { cardId })
  assert.deepEqual([read.code, read.details.permission], ['FORBIDDEN', 'org.read'])
  const set = await buyer.refusal('set_card_spending_limits', { cardId, version: 0, ...NO_LIMITS })
  assert.deepEqual([set.code, set.details.permission], ['FORBIDDEN', 'org.write'])
})

test('a platform key acts for the buyer whom it names', async () => {
  assert.equal((await shop.platform.refusal('list_payment_methods')).code, 'BUYER_REQUIRED')
  const { data } = await agentAt(shop.tools, shop.platformKey, ' Buyer').call(
    'list_payment_methods',
  )
  assert.equal(data[0].id, cardId)
})

test("one buyer cannot reach another's data", async () => {
  const order = buyer.order()
  const view = await buyer.request(order)
  const { setupLink } = await buyer.call('add_payment_method')
  const other = await shop.newBuyer('other')
  const attempts = (card, link, transactionId) => [
    ['get_transaction', { transactionId }],
    ['update_transaction', change({ ...view, transactionId }, cart('notebook'))],
    ['cancel_transaction', cancellation({ transactionId })],
    ['delete_payment_method', { cardId: card }],
    ['request_transaction', other.order(cart(), { paymentMethodId: card })],
    ['request_transaction', other.order(cart(), { paymentMethodId: null, setupLinkId: link })],
  ]
  const platformForOther = agentAt(shop.tools, shop.platformKey, 'other')
  for (const caller of [other, platformForOther]) {
    const answers = (...ids) => Promise.all(attempts(...ids).map((call) => caller.refusal(...call)))
    const real = await answers(cardId, setupLink.id, view.transactionId)
    assert.deepEqual(real, await answers(randomUUID(), randomUUID(), randomUUID()))
    assert.ok(real.every(({ code }) => /NOT_FOUND|SETUP_LINK_UNAVAILABLE/.test(code)))
  }
  const limits = await platformForOther.refusal('get_card_spending_limits', { cardId })
  assert.equal(limits.code, 'CARD_NOT_FOUND')
  const renamed = await agentAt(shop.tools, other.key, 'buyer').refusal('list_payment_methods')
  assert.equal(renamed.code, 'FORBIDDEN')

  const cardsOf = async (who) => (await who.call('list_payment_methods')).data.map(({ id }) => id)
  assert.deepEqual([await cardsOf(buyer), await cardsOf(other)], [[cardId], [other.cardId]])
  const sameKey = await other.request({ ...order, paymentMethodId: other.cardId })
  assert.notEqual(sameKey.transactionId, view.transactionId)
  assert.deepEqual(await buyer.read(view), view)
})

test('an argument past its bounds is refused by name', async () => {
  const transactionId = randomUUID()
  const order = (overrides) => ['request_transaction', buyer.order(cart(), overrides)]
  const set = (given) => [
    'set_card_spending_limits',
    { cardId, version: 0, ...NO_LIMITS, ...given },
  ]
  const link = (returnUrl) => ['add_payment_method', { returnUrl }]
  const cases = [
    ['domain', 'check_transaction_compatibility', { domain: `${shop.merchant.url}/cart` }],
    ['domain', 'check_transaction_compatibility', { Domain: shop.merchant.url }],
    ['returnUrl', ...link('http://app.example/done')],
    ['returnUrl', ...link('https://app.example/'.padEnd(2049, 'x'))],
    ['cardId', 'delete_payment_method', { cardId: '4242' }],
    ['idempotencyKey', ...order({ idempotencyKey: 'k'.repeat(201) })],
    ['idempotencyKey', ...order({ idempotencyKey: ' ' })],
    ['merchantOrigin', ...order({ merchantOrigin: shop.merchant.url.replace('http', 'ftp') })],
    ['checkout', ...order({ checkout: { line_items: [] } })],
    ['paymentMethodId', ...order({ paymentMethodId: undefined })],
    ['paymentMethodId', ...order({ setupLinkId: randomUUID() })],
    ['approved', ...order({ approved: true })],
    ...[23, -1, 1.5].map((waitSeconds) => [
      'waitSeconds',
      'get_transaction',
      { transactionId, waitSeconds },
    ]),
    ['version', ...set({ version: undefined })],
    ['customLimit', ...set({ customLimit: undefined })],
    ...[5, '-5', '0.001', '1e3', '5,00', '1000000000.01'].map((amount) => [
      'purchaseLimit.amount',
      ...set({ purchaseLimit: { amount } }),
    ]),
    ['recurringLimit.period', ...set({ recurringLimit: { amount: '5', period: 'fortnight' } })],
    [
      'customLimit.endsAt',
      ...set({ customLimit: { amount: '5', ...CENTURY, endsAt: '2100-01-01' } }),
    ],
    [
      'customLimit.endsAt',
      ...set({ customLimit: { amount: '5', ...CENTURY, startsAt: CENTURY.endsAt } }),
    ],
  ]
  const caller = agentAt(shop.tools, shop.platformKey, 'buyer')
  for (const [argument, name, args] of cases) {
    const { code, details } = await caller.refusal(name, args)
    assert.deepEqual([code, details.argument], ['INVALID_ARGUMENT', argument])
  }
  const huge = await caller.refusal(...order({ checkout: { ...cart(), note: 'x'.repeat(70_000) } }))
  assert.match(huge.message, /64 KiB/)
})

test('an argument at its bounds, or as people type it, is taken', async () => {
  for (const returnUrl of ['https://app.example/'.padEnd(2048, 'x'), 'http://localhost:3000/a']) {
    const { setupLink } = await buyer.call('add_payment_method', { returnUrl })
    assert.equal(setupLink.status, 'open')
  }
  const typed = { idempotencyKey: '𝄞'.repeat(200), paymentMethodId: ` ${cardId.toUpperCase()}\r\n` }
  const view = await buyer.request(buyer.order(cart(), { ...typed, setupLinkId: '' }))
  assert.equal(view.payment.paymentMethodId, cardId)
  assert.deepEqual(await buyer.read(view, { waitSeconds: '22', since: null }), view)
})

test('payment data is neither stored nor sent', async () => {
  const view = await buyer.request()
  const before = shop.merchant.traffic.length
  for (const extra of [
    { payment: { instruments: [{ credential: { token: 'tok_1' } }] } },
    { buyer: { cardNumber: '4242424242424242' } },
    { context: { intent: 'pay with 4242 4242 4242 4242, 12/30' } },
  ]) {
    const checkout = { ...cart(), ...extra }
    for (const error of [
      await buyer.refusal('request_transaction', buyer.order(checkout)),
      await buyer.refusal('update_transaction', change(view, checkout)),
    ]) {
      assert.equal(error.code, 'PAYMENT_DATA_REFUSED')
      assert.doesNotMatch(JSON.stringify(error), /4242|tok_1/)
    }
  }
  assert.equal(shop.merchant.traffic.length, before)
})

test('no call throws, whatever it holds', async () => {
  const random = seeded('checkout tools')
  const caller = { key: shop.platformKey, buyer: 'buyer' }
  const view = await buyer.request()
  const cycle = {}
  cycle.self = cycle
  const calls = [undefined, null, 'text', { name: 'farebox_get_transaction', arguments: cycle }]
  for (let count = 0; count < 100; count++) {
    const name = `farebox_${random.pick(Object.keys(ARGUMENTS))}`
    calls.push({ name, arguments: json(random, true) })
    const args = mutate(random, change(await buyer.read(view), cart()))
    const { content } = await shop.tools.handleToolCall(
      { name: 'farebox_update_transaction', arguments: args },
      caller,
    )
    assert.match(content[0].text, /"nextStep"/)
  }
  for (const params of calls) {
    assert.match((await shop.tools.handleToolCall(params, caller)).content[0].text, /^\{"/)
  }
  assert.deepEqual(shop.faults, [])
})
