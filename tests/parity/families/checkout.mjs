// A whole purchase through the ten tools and the pages.

import assert from 'node:assert/strict'
import { profile, TOKEN_HANDLER } from '../../../examples/merchant/profile.mjs'
import { checkoutResource } from '../../../examples/merchant/resources.mjs'
import { assertAmong } from '../expect.mjs'
import { json, mutate, text } from '../random.mjs'
import { NOW, ORIGIN, ok } from '../sale.mjs'

const VERSION = '2026-08-25'
const SESSIONS = `/${VERSION}/rest/checkout-sessions`
const PASSWORD = 'a long enough password'
const UUID = '([0-9a-f-]{36})'
const site = {
  url: ORIGIN,
  apiUrl: ORIGIN,
  versions: [VERSION],
  transports: ['rest'],
  handlers: [TOKEN_HANDLER],
  quirks: new Set(),
}

/** How the handler and then the merchant answer, and what the agent sees before and after. */
const ROUTES = [
  { value: null, seen: 'payment_ready', later: 'completed', ends: 'order_1' },
  { value: null, seen: 'payment_ready', later: 'canceled', ends: 'checkout_expired' },
  { complete: 'completed', seen: 'order_1', ends: 'order_1' },
  { complete: 'dropped', seen: 'reconcile_checkout', later: 'completed', ends: 'order_1' },
  { value: { declined: true }, seen: 'payment_declined', ends: 'payment_declined' },
]

// One case for each, since a case hashes a password three times.
export const count = ROUTES.length
let made = 0

function tool(name, args, expect, keep) {
  const key = name.endsWith('limits') ? '{{platformKey}}' : '{{buyerKey}}'
  const params = { name: `farebox_${name}`, arguments: args }
  return { operation: 'handleToolCall', input: { params, key }, expect, keep }
}

const answerPage = (fields) => [
  {
    operation: 'page',
    input: { url: '{{link}}' },
    expect: '"status":200',
    keep: {
      cookie: '"cookie":"([^;]+)',
      ...Object.fromEntries(fields.map((name) => [name, `name=..${name}.. value=..(\\w+)`])),
    },
  },
  {
    operation: 'page',
    input: {
      url: '{{link}}',
      cookie: '{{cookie}}',
      form: [
        ...fields.map((name) => `${name}={{${name}}}`),
        `answer=approve&password=${PASSWORD}`,
      ].join('&'),
    },
    expect: '"status":303',
  },
]

/** The limits are no longer at version 0, so only a mutation of that to 1 can set them. */
const refusesStaleLimits =
  (limits) =>
  ({ value }) => {
    if (limits.version === 1) return assert.equal(value.structuredContent.version, 2)
    const { code } = JSON.parse(value.content[0].text)
    assertAmong(code, ['RULE_VERSION_CONFLICT', 'INVALID_ARGUMENT', 'CARD_NOT_FOUND'])
  }

export function generate(random) {
  const { value = { credential: { token: random.hex(8) } }, ...route } = ROUTES[made++ % count]
  const [title, price] = [text(random), 1 + random.below(5000)]
  function checkout(quantity, state) {
    const total = price * quantity
    const lines = [{ id: 'line', itemId: 'item', title, price, quantity, amount: total }]
    const orderId = state === 'completed' ? 'order_1' : undefined
    const basics = { id: 'c1', handle: 'c1', currency: 'USD', expiresAt: NOW + 3_600_000 }
    const priced = { lines, subtotal: total, total, state, orderId }
    return ok(checkoutResource(site, VERSION, { ...basics, ...priced }))
  }
  const isDropped = route.complete === 'dropped'
  const replies = {
    '/.well-known/ucp': [ok(profile(site, VERSION))],
    [SESSIONS]: [checkout(1)],
    // The update, the reread before paying, the one after a lost answer, and the reconciler's.
    [`${SESSIONS}/c1`]: [...Array(isDropped ? 3 : 2).fill(checkout(2)), checkout(2, route.later)],
    [`${SESSIONS}/c1/complete`]: [isDropped ? { fails: 'dropped' } : checkout(2, 'completed')],
    [`${SESSIONS}/c1/cancel`]: [checkout(2, 'canceled')],
    createCredential: [{ value }],
  }

  const cardId = '{{cardId}}'
  const transactionId = '{{transactionId}}'
  const cart = (quantity) => ({ line_items: [{ item: { id: 'item' }, quantity }] })
  const order = {
    idempotencyKey: `key ${text(random)}`,
    merchantOrigin: ORIGIN,
    checkout: { ...cart(1), context: { note: json(random) } },
    paymentMethodId: cardId,
  }
  const limits = {
    cardId,
    version: 0,
    purchaseLimit: { amount: '$100' },
    recurringLimit: { amount: '250.5', period: random.pick(['day', 'week', 'month', 'year']) },
    customLimit: null,
  }
  const update = { transactionId, version: '{{version}}', idempotencyKey: 'u', checkout: cart(2) }
  const stale = mutate(random, limits)
  const steps = [
    { operation: 'listTools', input: {}, expect: 'farebox_set_card_spending_limits' },
    {
      operation: 'createKey',
      input: { platform: true },
      expect: 'fbx_platform_',
      keep: { platformKey: '(fbx_\\w+)' },
    },
    {
      operation: 'createKey',
      input: { buyer: 'buyer' },
      expect: 'fbx_buyer_',
      keep: { buyerKey: '(fbx_\\w+)' },
    },
    {
      operation: 'setPassword',
      input: { buyer: 'buyer', password: PASSWORD },
      expect: '{"value":{"buyer":"buyer"}}',
    },
    tool('check_transaction_compatibility', { domain: ORIGIN }, 'compatible_ucp_profile'),
    tool('add_payment_method', {}, '/setup/', { link: '"url":"([^"]+)' }),
    ...answerPage(['csrf']),
    tool('list_payment_methods', undefined, 'pay_at_merchant', { cardId: `"id":"${UUID}` }),
    tool('set_card_spending_limits', limits, '250.50'),
    tool('set_card_spending_limits', stale, refusesStaleLimits(stale)),
    tool('request_transaction', order, 'approve_transaction', {
      transactionId: `"transactionId":"${UUID}`,
      version: '"version":"([^"]+)',
      link: '"approvalUrl":"([^"]+)',
    }),
    tool('request_transaction', { ...order, checkout: cart(3) }, 'IDEMPOTENCY_CONFLICT'),
    tool('update_transaction', update, '"revision":2'),
    ...answerPage(['csrf', 'terms']),
    tool('get_transaction', { transactionId, since: '{{version}}', waitSeconds: 22 }, route.seen),
    { advanceMs: 60_000, operation: 'reconcile', input: {}, expect: 'checked' },
    tool('get_transaction', { transactionId }, route.ends),
    tool('get_card_spending_limits', { cardId }, 'remaining'),
    tool('cancel_transaction', { transactionId, idempotencyKey: 'c' }, 'nextStep'),
    tool('delete_payment_method', { cardId }, 'removed'),
    ...Array.from({ length: 8 }, () => tool('update_transaction', json(random, true), 'INVALID')),
  ]
  const options = {
    publicUrl: 'https://pay.example',
    allowPrivateAddresses: true,
    leaseSeconds: 3600,
    paymentHandlers: [
      { name: TOKEN_HANDLER.name, createCredential: { $call: 'createCredential' } },
    ],
  }
  return { service: 'checkout', store: 'shared', options, replies, steps }
}
