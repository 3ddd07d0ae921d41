// Passes, with the official sign-in client.

import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import * as siwx from '@x402/extensions/sign-in-with-x'
import { wrapFetchWithPayment } from '@x402/fetch'
import express from 'express'
import * as farebox from 'farebox'
import { createTestBuyer, createTestGate } from 'farebox/testing'
import { listen, officialClient, sign, startRig, until } from '../../rig/index.mjs'
import { newBuyer, offline, openShop, refusalOf, text } from '../../rig/shop.mjs'
import { startSolana } from '../../rig/solana/index.mjs'
import { challengeOf } from '../http/buyer.mjs'
import { openSolanaShop } from '../solana/solana-seller.mjs'

const { chain, gateOptions, stop } = await startRig()
after(stop)

const { getPayment, withPayment } = farebox
const SHOP = 'http://shop.test'
const HOUR = { seconds: 3600 }
const outcomeOf = (response) =>
  response.headers.get('farebox-status') ??
  (response.status === 402 ? challengeOf(response).error?.split(':')[0] : response.status)

async function signIn(signer, challenge, changes = {}) {
  const { info, supportedChains } = challenge.extensions['sign-in-with-x']
  const fields = { ...info, ...supportedChains[0], ...changes }
  return siwx.encodeSIWxHeader(await siwx.createSIWxPayload(fields, signer, fields.uri))
}

/** Routes by path on one gate, in this process. A request's `status` header is what it gets. */
function openSite(overrides, routes = {}, shop = openShop(farebox, overrides)) {
  const runs = []
  const handler = (request) => {
    runs.push(getPayment(request))
    return new Response('Sun.', { status: Number(request.headers.get('status') ?? 200) })
  }
  const get = (path, headers, origin = SHOP) =>
    withPayment(shop.gate, handler, routes[path])(new Request(origin + path, { headers }))
  const challenge = async (path, origin) => challengeOf(await get(path, {}, origin))
  return {
    ...shop,
    runs,
    get,
    challenge,
    async buy(path, headers, buyer = shop.buyer) {
      const payment = btoa(JSON.stringify(await sign(buyer, await challenge(path))))
      return outcomeOf(await get(path, { 'payment-signature': payment, ...headers }))
    },
    async use(path, headers, signer = shop.buyer.account) {
      const header = await signIn(signer, await challenge(path))
      return outcomeOf(await get(path, { 'sign-in-with-x': header, ...headers }))
    },
  }
}

test('the official client pays once and then signs in, and another wallet cannot', async (t) => {
  const options = gateOptions({ pass: HOUR })
  const app = express().use(farebox.requirePayment({ gate: farebox.createPaymentGate(options) }))
  app.get('/:city', (request, response) => response.json(getPayment(request)))
  const server = await listen(app)
  t.after(server.stop)
  const buyer = await chain.newBuyer()
  const client = officialClient(buyer)
  client.registerExtension(siwx.createSIWxClientExtension({ signers: [buyer.account] }))
  const paying = wrapFetchWithPayment(fetch, client)

  const first = await (await paying(`${server.url}/oslo`)).json()
  for (const signingIn of [paying, siwx.wrapFetchWithSIWx(fetch, buyer.account)]) {
    const response = await signingIn(`${server.url}/lima`)
    const { pass, payer, receipt, free } = await response.json()
    assert.deepEqual(
      [pass.sale, payer, receipt, free],
      [first.idempotencyKey, buyer.address, null, false],
    )
    assert.deepEqual(JSON.parse(response.headers.get('farebox-pass')), pass)
  }
  const stranger = siwx.wrapFetchWithSIWx(fetch, newBuyer().account)
  assert.equal(outcomeOf(await stranger(`${server.url}/lima`)), 'no_pass')
  const impostor = siwx.wrapFetchWithSIWx(fetch, { ...newBuyer().account, address: buyer.address })
  assert.equal(outcomeOf(await impostor(`${server.url}/lima`)), 'sign_in_invalid')
  assert.equal((await chain.transfers({ to: options.payTo })).length, 1)
})

test('a sign-in opens one call, within five minutes', async () => {
  const site = openSite({ pass: HOUR })
  await site.buy('/a')
  const sends = async () => {
    const header = await signIn(site.buyer.account, await site.challenge('/a'))
    return async () => outcomeOf(await site.get('/a', { 'sign-in-with-x': header }))
  }
  const [copied, late] = [await sends(), await sends()]
  const outcomes = await Promise.all(Array.from({ length: 10 }, copied))
  assert.deepEqual(outcomes.sort(), [200, ...Array(9).fill('sign_in_used')])
  site.skip(301)
  assert.deepEqual([await late(), await copied()], ['sign_in_expired', 'sign_in_expired'])
  assert.equal(outcomeOf(await site.get('/a', { 'sign-in-with-x': 'e30=' })), 'sign_in_invalid')
})

test('a sign-in to another site is of no use here, even with its Host', async () => {
  const site = openSite({ pass: HOUR })
  await site.buy('/a')
  const header = await signIn(site.buyer.account, await site.challenge('/a', 'http://other.test'))
  const relay = async (...rest) => outcomeOf(await site.get('/a', ...rest))
  const headers = { 'sign-in-with-x': header }
  assert.equal(await relay(headers), 'sign_in_invalid')
  assert.equal(await relay(headers, 'http://other.test'), 'no_pass')
  assert.equal(await relay({ ...headers, 'x-forwarded-host': 'other.test' }), 'no_pass')
})

test('a pass for one host opens no other that shares its store', async () => {
  const site = openSite({ pass: HOUR }, { '/b': { origin: 'https://named.test' } })
  await site.buy('/a')
  assert.equal(await site.use('/b'), 'no_pass')
  const header = await signIn(site.buyer.account, await site.challenge('/a'))
  const headers = { 'sign-in-with-x': header, 'x-forwarded-host': 'shop.test' }
  assert.equal(outcomeOf(await site.get('/a', headers, 'http://tenant.test')), 'no_pass')
  assert.equal(outcomeOf(await site.get('/a', headers, 'http://10.0.0.7:3000')), 200)
})

test("behind a proxy, the sign-in is for the proxy's origin", async () => {
  const headers = { 'x-forwarded-host': 'public.test', 'x-forwarded-proto': 'https' }
  const site = openSite({ pass: HOUR }, { '/b': { origin: 'https://named.test' } })
  const uri = async (path) =>
    challengeOf(await site.get(path, headers)).extensions['sign-in-with-x'].info.uri
  assert.deepEqual(
    [await uri('/a'), await uri('/b')],
    ['https://public.test', 'https://named.test'],
  )
})

test('a pass ends with its period, and one that is bought meanwhile is added to it', async () => {
  const site = openSite({ pass: { seconds: 100 }, keepSalesDays: 0 })
  await site.buy('/a')
  site.skip(50)
  await site.buy('/a')
  site.skip(140)
  assert.equal(await site.use('/a'), 200)
  site.skip(20)
  assert.equal(await site.use('/a'), 'pass_ended')
})

test('a period that was added outlasts the books', async (t) => {
  t.mock.timers.enable({ apis: ['Date'], now: Date.now() })
  const site = openSite({ pass: { seconds: 86_400 }, keepSalesDays: 0 })
  await site.buy('/a')
  await site.buy('/a')
  t.mock.timers.tick(40 * 3_600_000)
  assert.equal(await site.use('/a'), 200)
})

test('calls are counted, the first included, and a failed one is not', async () => {
  const site = openSite({ pass: { ...HOUR, calls: 4 } })
  await site.buy('/a')
  assert.equal(await site.use('/a', { status: '500' }), 500)
  const outcomes = await Promise.all(Array.from({ length: 8 }, () => site.use('/a')))
  assert.deepEqual(outcomes.sort(), [200, 200, 200, ...Array(5).fill('pass_ended')])
  assert.deepEqual(
    site.runs
      .slice(2)
      .map(({ pass }) => pass.callsLeft)
      .sort(),
    [0, 1, 2],
  )
  await site.buy('/a')
  assert.equal(await site.use('/a'), 200)
})

test('a buyer who cannot sign in is never turned away, and keeps a pass', async () => {
  const site = openSite({ pass: HOUR })
  for (let count = 0; count < 35; count++) assert.equal(await site.buy('/a'), 200)
  assert.equal(await site.use('/a'), 200)
})

describe('what a pass opens', () => {
  const routes = {
    '/dear': { price: '5' },
    '/cheap': { price: '0.01' },
    '/each': { pass: false },
    '/own': { pass: HOUR },
    '/other': { pass: HOUR },
    '/club': { pass: { ...HOUR, name: 'club' } },
    '/lounge': { pass: { ...HOUR, name: 'club' } },
    '/sized': { price: ({ headers }) => headers.size ?? '0.05' },
  }

  for (const [bought, opened] of [
    ['/a', ['/a', '/b', '/cheap', '/sized']],
    ['/cheap', ['/cheap']],
    ['/own', ['/own']],
    ['/club', ['/club', '/lounge']],
  ]) {
    test(`one for ${bought} opens ${opened.join(' ')}`, async () => {
      const site = openSite({ pass: HOUR }, routes)
      await site.buy(bought)
      const paths = ['/a', '/b', ...Object.keys(routes).filter((path) => path !== '/each')]
      for (const path of paths) {
        assert.equal(await site.use(path), opened.includes(path) ? 200 : 'no_pass', path)
      }
      assert.equal((await site.challenge('/each')).extensions, undefined)
    })
  }

  test('no call that a function prices higher', async () => {
    const site = openSite({ pass: HOUR }, routes)
    await site.buy('/sized')
    assert.equal(await site.use('/sized', { size: '0.06' }), 'no_pass')
  })

  test('no dearer path of the same pattern', async (t) => {
    const [gate, buyer] = [createTestGate({ pass: HOUR }), createTestBuyer()]
    const app = express()
      .use('/basic', farebox.requirePayment({ gate, price: '0.01' }))
      .use('/pro', farebox.requirePayment({ gate, price: '5' }))
      .get('/:tier/report', (_, response) => response.send('Sun.'))
    const server = await listen(app)
    t.after(server.stop)
    for (const tier of ['basic', 'pro']) await buyer.fetch(`${server.url}/${tier}/report`)
    assert.equal((await gate.sales()).sales.length, 2)
  })

  test('nothing on a chain where it was not paid for', async () => {
    const site = openSite({ pass: HOUR })
    await site.buy('/a')
    const { store, payTo } = site.options
    const live = openSite({ pass: HOUR, store, payTo, chain: 'base' })
    assert.equal(await live.use('/a', {}, site.buyer.account), 'no_pass')
  })

  test("nothing of another seller's or another gate's, but its own tools at a new price", async () => {
    const site = openSite({ pass: HOUR })
    await site.buy('/a')
    const { store, payTo } = site.options
    const useAt = (options, path) =>
      openSite({ pass: HOUR, store, ...options }).use(path, {}, site.buyer.account)
    assert.equal(await useAt({}, '/a'), 'no_pass')
    assert.equal(await useAt({ payTo, amount: '0.01' }, '/b'), 'no_pass')
    assert.equal(await useAt({ payTo }, '/b'), 200)
    assert.equal(await useAt({ payTo, amount: '9' }, '/b'), 200)
  })
})

test('a holder whose payment is in doubt is not asked to pay again', async () => {
  const site = openSite({ pass: HOUR, settle: () => Promise.reject(new Error('lost')) })
  assert.equal(await site.buy('/a'), 'settlement_pending')
  assert.equal(await site.use('/a'), 'pass_pending')
})

test('a pass whose first call failed is owed until it is used, and ends with a refund', async () => {
  const refunds = { key: (await chain.newBuyer()).key }
  const site = openSite({ ...gateOptions({ pass: HOUR, refunds }), fetch })
  const buyer = await chain.newBuyer()
  const sale = async () => (await site.gate.sales()).sales[0]
  assert.equal(await site.buy('/a', { status: '500' }, buyer), 'fulfill_failed')
  assert.equal(await site.use('/a', { status: '500' }, buyer.account), 500)
  assert.equal((await sale()).state, 'owed')
  assert.equal(await site.use('/a', {}, buyer.account), 200)
  assert.equal((await sale()).state, 'delivered')
  await site.gate.refund((await sale()).id, { amount: '0.01' })
  await until(async () => (await sale()).state === 'refunded')
  assert.equal(await site.use('/a', {}, buyer.account), 200)
  await site.gate.refund((await sale()).id)
  assert.equal(await site.use('/a', {}, buyer.account), 'pass_ended')
})

test('a refund takes its own period out of those that were added up', async () => {
  const refunds = { key: (await chain.newBuyer()).key }
  const site = openSite({ ...gateOptions({ pass: HOUR, refunds }), fetch })
  const buyer = await chain.newBuyer()
  await site.buy('/a', {}, buyer)
  await site.buy('/a', {}, buyer)
  await site.use('/a', {}, buyer.account)
  await site.gate.refund(site.runs[0].idempotencyKey)
  await site.use('/a', {}, buyer.account)
  await site.use('/a', {}, buyer.account)
  const hoursLeft = (Date.parse(site.runs.at(-1).pass.expiresAt) - Date.now()) / 3_600_000
  assert.equal(Math.round(hoursLeft), 1)
})

test('a pass that is used by a buyer who hangs up is no longer owed', async () => {
  const [site, leaving] = [openSite({ pass: HOUR }), new AbortController()]
  await site.buy('/a', { status: '404' })
  const headers = { 'sign-in-with-x': await signIn(site.buyer.account, await site.challenge('/a')) }
  const route = withPayment(site.gate, () => new Response(leaving.abort()))
  await route(new Request(`${SHOP}/a`, { headers, signal: leaving.signal }))
  assert.equal((await site.gate.sales()).sales[0].state, 'delivered')
})

test('a contract wallet signs in by its own rules', async () => {
  const [owner, factory] = [newBuyer(), await chain.deploy('WalletFactory')]
  const address = await factory.read('walletOf', owner.address)
  await factory.write('create', owner.address)
  await chain.token.write('mint', address, 1_000_000n)
  const wallet = { address, account: { ...owner.account, address } }
  const site = openSite({ ...gateOptions({ pass: HOUR }), fetch })
  assert.equal(await site.buy('/a', {}, wallet), 200)
  assert.equal(await site.use('/a', {}, wallet.account), 200)
  assert.equal(await site.use('/a', {}, { ...newBuyer().account, address }), 'sign_in_invalid')
})

test('a Solana wallet signs in', async (t) => {
  const solana = await startSolana()
  t.after(solana.stop)
  const shop = await openSolanaShop(farebox, solana, {
    pass: HOUR,
    facilitator: solana.facilitator.url,
  })
  const site = openSite({}, {}, shop)
  const payment = btoa(JSON.stringify(await solana.sign(shop.buyer, await site.challenge('/a'))))
  assert.equal(outcomeOf(await site.get('/a', { 'payment-signature': payment })), 200)
  assert.equal(await site.use('/a', {}, shop.buyer.signer), 200)
  assert.equal(await site.use('/a', {}, (await solana.newBuyer()).signer), 'no_pass')

  const policy = { chains: ['solana-devnet'] }
  const route = (url, init) =>
    url.startsWith(SHOP) ? site.get('/a', init.headers) : fetch(url, init)
  const payer = farebox.createPayer({
    key: (await solana.newBuyer()).signer,
    policy,
    rpcUrl: solana.rpcUrl,
    fetch: route,
  })
  await payer.fetch(`${SHOP}/a`)
  assert.ok((await payer.fetch(`${SHOP}/a`)).headers.has('farebox-pass'))
})

test('over MCP a sign-in goes in `_meta` or in the header', async () => {
  const shop = openShop(farebox, { pass: HOUR })
  const headers = { host: 'shop.test' }
  const call = (_meta, more) =>
    shop.tool.handleToolCall({ name: 'a', _meta }, { headers: { ...headers, ...more } })
  const signed = async (signer) => signIn(signer, (await call()).structuredContent)
  await call({ 'x402/payment': await sign(shop.buyer, (await call()).structuredContent) })
  const inMeta = await call({ 'farebox/sign-in-with-x': await signed(shop.buyer.account) })
  assert.deepEqual(
    [inMeta.content, inMeta._meta['farebox/pass']],
    [text('run 2'), shop.seen.runs[1].pass],
  )
  assert.deepEqual(
    (await call({}, { 'sign-in-with-x': await signed(shop.buyer.account) })).content,
    text('run 3'),
  )
  assert.equal(
    refusalOf(await call({}, { 'sign-in-with-x': await signed(newBuyer().account) })),
    'no_pass',
  )
})

test('a pass is sold only at a fixed price, and its mistakes are named', async () => {
  const open = (options) => farebox.createPaymentGate(offline(farebox, options))
  const upto = { facilitatorAddress: newBuyer().address }
  const { accepts } = await openSite({ pass: HOUR, upto, exact: true }).challenge('/a')
  assert.deepEqual(
    accepts.map(({ scheme }) => scheme),
    ['exact'],
  )
  assert.throws(
    () => openShop(farebox, { pass: HOUR, upto, exact: false }),
    /`pass` needs a fixed price/,
  )
  assert.throws(() => open({ pass: true }), /`pass` needs its length/)
  assert.throws(() => open({ pass: { calls: 5 } }), /`pass.seconds` is missing/)
  assert.throws(
    () => farebox.paid(open(), () => {}, { pass: HOUR }),
    /`name` is needed beside `pass`/,
  )
  assert.throws(
    () => farebox.createA2APaymentHandler({ gate: open({ pass: HOUR }) }),
    /A2A has no sign-in/,
  )
})
