import assert from 'node:assert/strict'
import { test } from 'node:test'
import { ACCESS_TOKEN, IMITATIONS, QUIRKS } from '../../../examples/merchant/merchant.mjs'
import { assertFails, cart, shipped, startPlatform, totalOf, visit } from './support.mjs'

const NOTEBOOK = 'gid://shopify/ProductVariant/notebook'

const withToken = ({ url }) => ({
  merchantHeaders: { [url]: { Authorization: `Bearer ${ACCESS_TOKEN}` } },
})

async function buy(ucp, checkout) {
  const done = await ucp.complete(await ucp.create(checkout))
  assert.equal(done.status, 'completed', JSON.stringify(done))
  return done
}

/** Posts a create as a platform that knows of no quirk would. */
async function createPlainly({ url }) {
  const headers = { 'content-type': 'application/json', 'ucp-agent': 'profile="unused"' }
  const init = { method: 'POST', headers, body: JSON.stringify(cart('ebook')) }
  return (await fetch(`${url}/2026-01-11/rest/checkout-sessions`, init)).status
}

const SAMPLE = { versions: ['2026-01-11'] }
const MCP = { transports: ['mcp'] }

/** For each quirk: the merchant's other options, and what must hold. */
const CASES = {
  mcpOnly: [
    {},
    async ({ ucp, merchant }) => {
      await buy(ucp)
      const methods = merchant.traffic.slice(1).map(({ request }) => request.method)
      assert.deepEqual(methods, ['tools/call', 'tools/call'])
    },
  ],
  repeatsCurrentVersion: [
    {},
    async ({ ucp, requests }) => {
      assert.equal((await ucp.check()).protocol.version, '2026-08-25')
      const [only, ...others] = requests('profile')
      assert.ok(only.response.ucp.supported_versions['2026-08-25'])
      assert.deepEqual(others, [])
    },
  ],
  endpointElsewhere: [
    {},
    async ({ ucp, merchant, requests }) => {
      await buy(ucp)
      assert.notEqual(merchant.apiUrl, merchant.url)
      assert.equal(`http://${requests('create')[0].headers.host}`, merchant.apiUrl)
    },
  ],
  needsSignatureOrToken: [
    { verifySignatures: false },
    async ({ ucp, merchant }) => {
      assert.equal(await createPlainly(merchant), 401)
      await buy(ucp)
    },
  ],
  completeNeedsToken: [
    {},
    async ({ ucp, merchant }) => {
      assertFails(await ucp.complete(await ucp.create()), { kind: 'refused', httpStatus: 403 })
      const trusted = (await startPlatform(withToken(merchant))).at(merchant.url)
      const { order } = await buy(trusted)
      assertFails(await ucp.order(order.id), { kind: 'refused', code: 'forbidden' })
      assert.equal(totalOf(await trusted.order(order.id)), 1000)
    },
  ],
  globalIds: [
    {},
    async ({ ucp, requests }) => {
      assert.match((await buy(ucp, cart(NOTEBOOK))).id, /^gid:\/\/.*\?key=/)
      assert.match(requests('complete')[0].path, /sessions\/gid%3A%2F%2F[^/]+\/complete$/)
    },
  ],
  walletHandlersOnly: [
    {},
    async ({ ucp }) => {
      const names = (await ucp.create()).handlers.map(({ name }) => name)
      assert.deepEqual(names, ['dev.shopify.card', 'dev.shopify.shop_pay', 'com.google.pay'])
    },
  ],
  rpcErrorsUnder200: [
    MCP,
    async ({ ucp }) => {
      const checkout = await ucp.create(cart('kettle'))
      assertFails(await ucp.complete(checkout), { kind: 'refused', httpStatus: 200 })
      await ucp.cancel(checkout.id)
      assertFails(await ucp.cancel(checkout.id), { kind: 'conflict', httpStatus: 200 })
    },
  ],
  notIdempotent: [
    MCP,
    async ({ ucp, merchant }) => {
      merchant.faults.inject('create', { perform: true, answer: 'drop' })
      assertFails(await ucp.create(cart('ebook'), 'one key'), { kind: 'unknown' })
      assert.equal(merchant.shop.checkouts.size, 1, 'the client does not try again')
      await ucp.create(cart('ebook'), 'one key')
      assert.equal(merchant.shop.checkouts.size, 2)
    },
  ],
  nullFields: [
    SAMPLE,
    async ({ ucp, merchant }) => {
      assert.match(await (await fetch(`${merchant.url}/.well-known/ucp`)).text(), /"extends":null/)
      assert.deepEqual((await buy(ucp)).messages, [])
    },
  ],
  trailingSlash: [
    SAMPLE,
    async ({ ucp, requests }) => {
      await buy(ucp)
      const { rest } = requests('profile')[0].response.ucp.services['dev.ucp.shopping']
      assert.match(rest.endpoint, /\/$/)
      assert.equal(requests('create')[0].path, '/2026-01-11/rest/checkout-sessions')
    },
  ],
  readyBeforeShipping: [
    SAMPLE,
    async ({ ucp }) => {
      const early = await ucp.create(cart('kettle'))
      assert.deepEqual([early.status, totalOf(early)], ['ready_for_complete', 3000])
      assertFails(await ucp.complete(early), { kind: 'refused', httpStatus: 400 })
      const priced = await ucp.update(early, shipped(cart('kettle'), 'standard'))
      assert.equal(totalOf(await ucp.complete(priced)), 3500)
    },
  ],
  noContinueUrl: [SAMPLE, async ({ ucp }) => assert.equal((await ucp.create()).continue_url, null)],
  noCheckoutHandlers: [
    SAMPLE,
    async ({ ucp, requests }) => {
      await buy(ucp)
      assert.deepEqual(requests('create')[0].response.payment.handlers, [])
    },
  ],
  detailErrors: [
    SAMPLE,
    async ({ ucp }) => {
      const checkout = await ucp.create()
      const messages = [{ code: 'PAYMENT_FAILED', content: 'The card was declined.' }]
      const declined = await ucp.complete(checkout, 'decline')
      assertFails(declined, { kind: 'refused', httpStatus: 402, messages })
      await ucp.complete(checkout)
      assertFails(await ucp.complete(checkout), { kind: 'conflict' })
      const { id } = await ucp.cancel((await ucp.create()).id)
      assertFails(await ucp.cancel(id), { kind: 'conflict' })
    },
  ],
  needsItemTitle: [
    { ...SAMPLE, verifySignatures: false },
    async ({ ucp, merchant }) => {
      assert.equal(await createPlainly(merchant), 500)
      assert.equal((await buy(ucp, cart('notebook'))).line_items[0].item.title, 'Notebook')
    },
  ],
  echoesCurrency: [
    SAMPLE,
    async ({ ucp }) => {
      assert.equal((await ucp.create()).currency, 'USD')
      const checkout = await ucp.create({ ...cart('ebook'), currency: 'jpy' })
      assert.equal(checkout.currency, 'JPY')
      assert.equal((await ucp.update(checkout, cart('notebook'))).currency, 'JPY')
    },
  ],
}

for (const [quirk, description] of Object.entries(QUIRKS)) {
  test(`${quirk}: ${description}`, async () => {
    const [options, check] = CASES[quirk]
    await check(await visit({ ...options, quirks: [quirk] }))
  })
}

test("with all of Shopify's quirks, a buyer pays at the merchant and we see the order", async () => {
  const { ucp } = await visit(IMITATIONS.shopify)
  const { id, continue_url } = await ucp.create(cart(NOTEBOOK))
  assert.match(await (await fetch(continue_url, { method: 'POST' })).text(), /order_1/)
  assert.partialDeepStrictEqual(await ucp.get(id), {
    status: 'completed',
    order: { id: 'order_1' },
  })
})

test("with all of the sample merchant's quirks, a token pays", async () => {
  const { ucp } = await visit(IMITATIONS.sample)
  assert.equal(totalOf(await buy(ucp, shipped(cart('kettle'), 'express'))), 4500)
})
