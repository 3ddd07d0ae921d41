import assert from 'node:assert/strict'
import { mock, test } from 'node:test'
import { STRIPE_HANDLER } from '../../../examples/merchant/merchant.mjs'
import { admit, atPages, PUBLIC_URL } from '../tools/person.mjs'
import {
  agentAt,
  buyerAt,
  HOUR,
  LINK_READY,
  ORDERED,
  openShop,
  standing,
} from '../tools/support.mjs'
import { startMockStripe } from './mock-stripe.mjs'
import { keep, validate } from './support.mjs'

const warn = mock.method(console, 'warn', () => {})
const KEYS = { secretKey: 'sk_test_1', publishableKey: 'pk_test_1' }
const refusal = (status) => ({ answer: { status, body: { error: { type: 'some_error' } } } })

/** A buyer with a vaulted Visa card. */
async function visit({ tokenPrefix, experimentalSharedTokens = true, ...options } = {}) {
  const stripe = await keep(startMockStripe(tokenPrefix))
  const reports = []
  const shop = await openShop({
    stripe: { ...KEYS, apiUrl: stripe.url, experimentalSharedTokens },
    onError: (_, { code, message }) => reports.push(`${code}: ${message}`),
    ...options,
  })
  const key = await admit(shop.options.store, 'buyer')
  const agent = agentAt(shop.tools, key)
  const { url } = await agent.call('add_payment_method')
  await atPages(shop.tools).addMethod(url)
  // As when Stripe.js sends the buyer back.
  await shop.tools.handlePage(new Request(url))
  const [card] = (await agent.call('list_payment_methods')).data
  assert.equal(card.last4, '4242')
  return { stripe, shop, reports, buyer: buyerAt(shop, shop.tools, key, card.id) }
}

async function profileOf({ tools }) {
  return (await tools.handlePage(new Request(`${PUBLIC_URL}/.well-known/ucp`))).json()
}

test('an approval issues one token, for that seller, total and hour, and it pays', async () => {
  const now = Date.now()
  const { stripe, shop, buyer } = await visit({ now: () => now })
  const view = await buyer.request()
  assert.deepEqual(stripe.tokens, [])
  const ordered = await buyer.approve(view)
  assert.equal(standing(ordered), ORDERED)
  assert.ok(!JSON.stringify(ordered).includes('spt_'))

  const [{ form, headers, revoked }, ...others] = stripe.tokens
  assert.deepEqual(form, {
    payment_method: 'pm_1',
    'seller_details[network_business_profile]': 'profile_example_merchant',
    'usage_limits[currency]': 'usd',
    'usage_limits[max_amount]': '1000',
    'usage_limits[expires_at]': `${Math.floor((now + HOUR) / 1000)}`,
  })
  assert.deepEqual([headers.authorization, revoked, others], ['Bearer sk_test_1', false, []])
  assert.partialDeepStrictEqual(shop.sent('complete')[0].request.payment.instruments, [
    {
      handler_id: 'stripe',
      credential: { type: 'stripe_payment_token', token: 'spt_1' },
      display: { brand: 'visa', last_digits: '4242' },
    },
  ])

  const platform = await profileOf(shop)
  assert.deepEqual(Object.keys(platform.ucp.payment_handlers), ['com.stripe.payments'])
  const { traffic } = shop.merchant
  assert.deepEqual((await validate({ version: '2026-08-25', platform, traffic })).invalid, [])
  assert.ok(warn.mock.calls.some((call) => /tokens is experimental/.test(call.arguments[0])))
})

test('it is off unless it is asked for', async () => {
  const { stripe, shop, buyer } = await visit({ experimentalSharedTokens: null })
  assert.deepEqual([standing(await buyer.buy()), stripe.tokens], [LINK_READY, []])
  assert.deepEqual((await profileOf(shop)).ucp.payment_handlers, {})
})

test('the offer decides whether the card can pay, and whom', async () => {
  const { stripe, shop, buyer } = await visit()
  const link = { type: 'link', config: { network_id: 'profile_link' } }
  const card = (fields) => ({ available_instruments: [link, { type: 'card', ...fields }] })
  for (const [offer, seller] of [
    [card({ config: { network_id: 'profile_own' } }), 'profile_own'],
    [card({ constraints: { brands: ['amex', 'VISA'] } }), 'profile_example_merchant'],
    [card({ constraints: { brands: ['amex'] } })],
    [{ available_instruments: [link] }],
    [{ config: {} }],
    [{ config: { business_profile: 'profile_a&payment_method=pm_2' } }],
  ]) {
    const edit = ({ ucp }) =>
      void Object.assign(ucp.payment_handlers[STRIPE_HANDLER.name][0], offer)
    shop.merchant.faults.clear()
    for (const operation of ['create', 'get']) shop.merchant.faults.inject(operation, { edit }, 5)
    const before = stripe.tokens.length
    const outcome = standing(await buyer.buy())
    const paid = stripe.tokens[before]?.form['seller_details[network_business_profile]']
    assert.deepEqual([outcome, paid], [seller ? ORDERED : LINK_READY, seller])
  }
})

test('a currency whose minor unit Stripe counts differently is paid by link', async () => {
  const { stripe, shop, buyer } = await visit()
  for (const [currency, outcome] of Object.entries({ ISK: LINK_READY, JPY: ORDERED })) {
    shop.merchant.shop.currency = currency
    assert.equal(standing(await buyer.buy()), outcome)
  }
  assert.deepEqual(
    stripe.tokens.map(({ form }) => form['usage_limits[currency]']),
    ['jpy'],
  )
})

test('after a lost answer or an outage, the same token is asked for again', async () => {
  const { stripe, shop, buyer } = await visit()
  stripe.faults.inject('issue', { perform: true, answer: 'drop' })
  stripe.faults.inject('issue', refusal(503))
  const view = await buyer.buy()
  assert.deepEqual(view.checkout.reasons, ['payment_handler_unavailable'])
  await shop.reconcile()
  assert.deepEqual(shop.sent('complete'), [])
  await shop.reconcile(10 * 60_000)
  assert.equal(standing(await buyer.read(view)), ORDERED)
  assert.deepEqual([stripe.tokens.length, shop.merchant.shop.orders.length], [1, 1])
})

test('what Stripe refuses never reaches the merchant', async () => {
  const { stripe, shop, buyer, reports } = await visit()
  stripe.faults.inject('issue', refusal(403))
  assert.equal(standing(await buyer.buy()), LINK_READY)
  assert.match(reports[0], /^stripe_failed: Stripe answered 403 \(some_error\)/)

  stripe.faults.inject('issue', refusal(402))
  assert.equal((await buyer.buy()).payment.denial.code, 'payment_declined')

  stripe.faults.inject('issue', { edit: (token) => ({ ...token, status: 'requires_action' }) })
  assert.equal(standing(await buyer.buy()), LINK_READY)
  assert.deepEqual([stripe.tokens[0].revoked, shop.sent('complete')], [true, []])
})

test('a token that the merchant declines is revoked, and no report quotes it', async () => {
  const { stripe, buyer, reports } = await visit({ tokenPrefix: 'spt_decline' })
  assert.equal((await buyer.buy()).payment.denial.code, 'payment_declined')
  assert.equal(stripe.tokens[0].revoked, true)

  stripe.faults.inject('revoke', refusal(500))
  await buyer.buy()
  assert.deepEqual(reports, [
    'stripe_failed: Stripe answered 500 (some_error) to a request to revoke a token.',
  ])
})
