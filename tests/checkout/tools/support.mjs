import assert from 'node:assert/strict'
import { randomUUID } from 'node:crypto'
import { after } from 'node:test'
import { memoryStore } from 'farebox'
import { createCheckoutTools } from 'farebox/checkout'
import { startMerchant } from '../../../examples/merchant/merchant.mjs'
import { admit, atPages, PUBLIC_URL } from './person.mjs'
import '../../rig/data-folder.mjs'

export const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000]

const running = []
after(() => Promise.all(running.map((server) => server.stop())))

/** Stops a server when the test file ends. */
export async function keep(starting) {
  const server = await starting
  running.push(server)
  return server
}

export const cart = (id = 'ebook', quantity = 1) => ({ line_items: [{ item: { id }, quantity }] })

/** The example merchant pays, declines, escalates or delays, as the token says. */
export function tokenHandler(...answers) {
  const handler = {
    name: 'com.example.token',
    createCredential(request) {
      const answer = answers.length > 0 ? answers.shift() : 'good'
      const reference = `ref_${asked.push(request)}`
      if (answer instanceof Error) throw answer
      if (typeof answer !== 'string') return answer
      return { credential: { type: 'token', token: `tok_${answer}` }, reference }
    },
    revoke: ({ reference }) => revoked.push(reference),
  }
  const [asked, revoked] = [[], []]
  return { options: { paymentHandlers: [handler] }, asked, revoked }
}

/** An agent's calls. `call` expects a result, and `refusal` an error. */
export function agentAt(server, key, buyer) {
  const send = (name, args) =>
    server.handleToolCall({ name: `farebox_${name}`, arguments: args }, { key, buyer })
  return {
    async call(name, args) {
      const { isError, content, structuredContent } = await send(name, args)
      assert.ok(!isError, content[0].text)
      assert.equal(content[0].text, JSON.stringify(structuredContent))
      return structuredContent
    },
    async refusal(name, args) {
      const { isError, content } = await send(name, args)
      assert.equal(isError, true, content[0].text)
      const error = JSON.parse(content[0].text)
      assert.match(error.nextStep, /^[A-Z][^{}]+\.$/)
      return error
    },
  }
}

/** The tools, the example merchant, and a clock that a test can move on. */
export async function openShop({ merchant: merchantOptions, ...overrides } = {}) {
  const merchant = await keep(startMerchant(merchantOptions))
  const faults = []
  let ahead = 0
  const options = {
    publicUrl: PUBLIC_URL,
    store: memoryStore(),
    allowPrivateAddresses: [merchant.url, merchant.apiUrl],
    // Long, so that a loaded machine does not pass for a dead one.
    leaseSeconds: 600,
    now: () => Date.now() + ahead,
    onError: (_, { code }) => faults.push(code),
    ...overrides,
  }
  const tools = createCheckoutTools(options)
  const platformKey = await admit(options.store)
  const shop = {
    merchant,
    options,
    tools,
    faults,
    platformKey,
    platform: agentAt(tools, platformKey),
    advance(ms) {
      ahead += ms
    },
    /** Lets enough time pass for whatever is unfinished to be due. */
    reconcile(ms = MINUTE) {
      shop.advance(ms)
      return tools.reconcile()
    },
    sent: (operation) => merchant.traffic.filter((each) => each.operation === operation),
    /** The merchant's id for the latest checkout. */
    checkoutId: () => [...merchant.shop.checkouts.keys()].at(-1),
    async newBuyer(name = 'buyer') {
      const key = await admit(options.store, name)
      const agent = agentAt(tools, key)
      await atPages(tools).addMethod((await agent.call('add_payment_method')).url)
      const [card] = (await agent.call('list_payment_methods')).data
      return buyerAt(shop, tools, key, card.id)
    },
  }
  return shop
}

/** A buyer with one card, and the buyer's agent, as they reach one replica. */
export function buyerAt(shop, server, key, cardId) {
  const agent = agentAt(server, key)
  const person = atPages(server)
  const limits = () => shop.platform.call('get_card_spending_limits', { cardId })
  const buyer = {
    ...agent,
    key,
    cardId,
    person,
    at: (replica, card = cardId) => buyerAt(shop, replica, key, card),
    order: (checkout = cart(), overrides = {}) => ({
      idempotencyKey: randomUUID(),
      merchantOrigin: shop.merchant.url,
      checkout,
      paymentMethodId: cardId,
      ...overrides,
    }),
    request: (order = buyer.order()) => agent.call('request_transaction', order),
    read: ({ transactionId }, more) => agent.call('get_transaction', { transactionId, ...more }),
    update: (view, checkout) => agent.call('update_transaction', change(view, checkout)),
    cancel: (view) => agent.call('cancel_transaction', cancellation(view)),
    async approve(view) {
      await person.approve(view.nextAction.approvalUrl)
      return buyer.read(view)
    },
    buy: async (order) => buyer.approve(await buyer.request(order)),
    async limit(given) {
      const none = { purchaseLimit: null, recurringLimit: null, customLimit: null }
      const { version } = await limits()
      return shop.platform.call('set_card_spending_limits', { cardId, version, ...none, ...given })
    },
    /** A limit that no test sees the end of. */
    budget: (amount) => buyer.limit({ customLimit: { amount, ...CENTURY } }),
    async usage() {
      const { used, reserved } = (await limits()).usage.customLimit
      return [used, reserved]
    },
  }
  return buyer
}

export const CENTURY = {
  startsAt: '2000-01-01T00:00:00.000Z',
  endsAt: '2100-01-01T00:00:00.000Z',
}

export const cancellation = ({ transactionId }) => ({ transactionId, idempotencyKey: randomUUID() })

export const change = (view, checkout) => ({
  ...cancellation(view),
  version: view.version,
  checkout,
})

/** The payment's status, the order's outcome and the next action, in one line. */
export const standing = ({ payment, order, nextAction }) =>
  `${payment.status} ${order.outcome} ${nextAction.type}`

export const AWAITING = 'approval_required not_confirmed approve_transaction'
export const LINK_READY = 'authorized not_confirmed payment_ready'
export const ORDERED = 'completed confirmed none'
export const UNKNOWN = 'unknown unknown reconcile_checkout'
export const CANCELED = 'canceled not_confirmed none'
