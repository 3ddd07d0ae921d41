import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import { HTTPFacilitatorClient } from '@x402/core/server'
import { ExactEvmScheme } from '@x402/evm/exact/server'
import { UptoEvmScheme } from '@x402/evm/upto/server'
import { paymentMiddleware, setSettlementOverrides, x402ResourceServer } from '@x402/express'
import { decodePaymentResponseHeader, wrapFetchWithPayment } from '@x402/fetch'
import express from 'express'
import * as farebox from 'farebox'
import { openDoc } from '../rig/docs.mjs'
import {
  listen,
  newAddress,
  officialClient,
  python,
  sign,
  startChain,
  startServer,
} from '../rig/index.mjs'
import { newBuyer, refusalOf, troubleOf } from '../rig/shop.mjs'
import { charging, newPermitBuyer, newRelayer, openOn } from '../seller/evm/chain-shop.mjs'

const chain = await startChain()
after(chain.stop)
const { network, rpcUrl } = chain
const buyer = await newPermitBuyer(chain)

/** A facilitator with a relayer and a recipient of its own. */
async function open({ ether, ...overrides } = {}) {
  const [relayer, payTo, errors] = [await newRelayer(chain, ether), newAddress(), []]
  const facilitator = farebox.createFacilitator({
    chain: 'base-sepolia',
    rpcUrl,
    relayer: relayer.key,
    payTo,
    store: farebox.memoryStore(),
    onError: (_, { code }) => errors.push(code),
    ...overrides,
  })
  /** What a seller sends. `signed` alters the offer, and `asked` the requirements after that. */
  async function request({ signed, asked, payer = buyer } = {}) {
    const extra = { name: 'USDC', version: '2', facilitatorAddress: relayer.address }
    const price = { amount: '50000', asset: chain.token.address, payTo, maxTimeoutSeconds: 300 }
    const offer = { scheme: 'exact', network, ...price, extra, ...signed }
    const paymentPayload = await sign(payer, {
      x402Version: 2,
      resource: { url: 'x' },
      accepts: [offer],
    })
    return { x402Version: 2, paymentPayload, paymentRequirements: { ...offer, ...asked } }
  }
  const sent = () => chain.client.getTransactionCount({ ...relayer, blockTag: 'pending' })
  return { facilitator, relayer, payTo, errors, request, sent }
}

async function serve(t, handler) {
  const { url, stop } = await listen(handler)
  t.after(stop)
  return url
}

/** The official seller and buyer trade on each rail, through the facilitator at `url`. */
async function assertOfficialSellerIsPaid(t, url, payTo) {
  const server = new x402ResourceServer(new HTTPFacilitatorClient({ url }))
    .register(network, new ExactEvmScheme())
    .register(network, new UptoEvmScheme())
  const accepts = { scheme: 'exact', price: '$0.05', network, payTo }
  const routes = {
    'GET /exact': { accepts },
    'GET /permit': { accepts: { ...accepts, extra: { assetTransferMethod: 'permit2' } } },
    'GET /upto': { accepts: { ...accepts, scheme: 'upto' } },
  }
  const app = express().use(paymentMiddleware(routes, server), (request, response) => {
    if (request.path === '/upto') setSettlementOverrides(response, { amount: '1858' })
    response.send('goods')
  })
  const [shop, expected] = [await serve(t, app), []]
  const paying = wrapFetchWithPayment(fetch, officialClient(buyer))
  for (const [path, value] of Object.entries({ exact: 50_000n, permit: 50_000n, upto: 1858n })) {
    const response = await paying(`${shop}/${path}`)
    assert.equal(await response.text(), 'goods', path)
    const { transaction } = decodePaymentResponseHeader(response.headers.get('payment-response'))
    expected.push({ from: buyer.address, to: payTo, value, transaction })
  }
  assert.deepEqual(await chain.transfers({ to: payTo }), expected)
}

const doc = openDoc('docs/relayer.md')
const HEADING = 'A facilitator of your own'

test("the official seller settles through the manual's facilitator, in TypeScript and in Python", async (t) => {
  const start = {
    ts: [
      process.execPath,
      'mjs',
      "server.on('listening', () => console.log('http://127.0.0.1:' + server.address().port))",
    ],
    python: [python, 'py', ''],
  }
  for (const [language, [command, extension, ending]] of Object.entries(start)) {
    const payTo = newAddress()
    const env = { RELAYER_KEY: (await newRelayer(chain)).key, PAY_TO: payTo, RPC_URL: rpcUrl }
    const source = doc.example(HEADING, language).replace('4020', '0')
    const { url, stop } = await startServer(command, [doc.save(extension, source, ending)], { env })
    t.after(stop)
    await assertOfficialSellerIsPaid(t, url, payTo)
  }
})

test('a gate takes it as it is, or by URL with its key', async (t) => {
  const apiKey = 'a-long-enough-secret'
  const { facilitator, payTo } = await open({ apiKey, payTo: '*' })
  const direct = openOn(chain, farebox, { facilitator, upto: true, fulfill: charging(7) })
  await direct.assertPaid(await direct.call(await sign(buyer, await direct.challenge())), buyer, 7n)

  const url = `${await serve(t, express().use(express.json()).use('/x402', facilitator.listener))}/x402`
  const stranger = openOn(chain, farebox, { payTo, facilitator: url })
  const payment = await sign(buyer, await stranger.challenge())
  assert.equal(troubleOf(await stranger.call(payment)), 'SETTLEMENT_FAILED')
  assert.match(stranger.seen.errors[0].message, /unauthorized/)
  const headers = { authorization: `Bearer ${apiKey}` }
  const member = openOn(chain, farebox, { payTo, facilitator: { url, headers } })
  assert.equal(
    refusalOf(await member.call(await sign(newBuyer(), await member.challenge()))),
    'insufficient_funds',
  )
  await member.assertPaid(await member.call(payment), buyer)
})

test('of many copies, one succeeds', async () => {
  const { facilitator, request, sent } = await open()
  for (const options of [{}, { signed: { scheme: 'upto' }, asked: { amount: '0' } }]) {
    const body = await request(options)
    const outcomes = await Promise.all(Array.from({ length: 10 }, () => facilitator.settle(body)))
    assert.equal(outcomes.filter(({ success }) => success).length, 1)
    assert.match((await facilitator.settle(body)).errorReason, /nonce_already_used/)
    assert.match((await facilitator.verify(body)).invalidReason, /nonce_already_used/)
  }
  assert.equal(await sent(), 1)
})

test("a gate's settlement is not a success of a facilitator that shares its relayer and store", async () => {
  const store = farebox.memoryStore()
  const { facilitator, relayer, payTo } = await open({ store, now: () => Date.now() + 1000 })
  const shop = openOn(chain, farebox, { store, payTo, relayer: relayer.key })
  const paymentPayload = await sign(buyer, await shop.challenge())
  await shop.assertPaid(await shop.call(paymentPayload), buyer)
  const body = { x402Version: 2, paymentPayload, paymentRequirements: paymentPayload.accepted }
  assert.match((await facilitator.settle(body)).errorReason, /nonce_already_used/)
})

test('a pending settlement is taken up again, for the same terms only', async (t) => {
  const { facilitator, request, sent } = await open({ relaying: { timeoutSeconds: 1 } })
  await chain.client.setAutomine(false)
  t.after(() => chain.client.setAutomine(true))
  const body = await request()
  const { errorReason, transaction } = await facilitator.settle(body)
  assert.equal(errorReason, 'settlement_pending')
  await chain.mine()
  const dearer = { ...body, paymentRequirements: { ...body.paymentRequirements, amount: '60000' } }
  assert.equal((await facilitator.settle(dearer)).success, false)
  assert.equal((await facilitator.verify(body)).isValid, true)
  const paid = { success: true, transaction, network, payer: buyer.address, amount: '50000' }
  assert.deepEqual([await facilitator.settle(body), await sent()], [paid, 1])
})

test('an x402 v1 request settles', async () => {
  const { facilitator, request } = await open()
  const { paymentPayload, paymentRequirements } = await request()
  const { amount, ...rest } = paymentRequirements
  const named = { scheme: 'exact', network: 'base-sepolia' }
  const { success, network: answered } = await facilitator.settle({
    x402Version: 1,
    paymentPayload: { x402Version: 1, ...named, payload: paymentPayload.payload },
    paymentRequirements: { ...rest, ...named, maxAmountRequired: amount },
  })
  assert.deepEqual([success, answered], [true, 'base-sepolia'])
})

test('what it will not settle costs no gas, and is told why', async () => {
  const { facilitator, payTo, request, sent } = await open({ minAmount: '$0.001' })
  for (const [reason, options] of [
    [/^recipient_not_allowed$/, { signed: { payTo: newAddress() } }],
    [/recipient_mismatch$/, { signed: { payTo: newAddress() }, asked: { payTo } }],
    [/^amount_too_low$/, { signed: { amount: '999' } }],
    [/value_mismatch$/, { asked: { amount: '50001' } }],
    [/value_mismatch$|exceeds_amount$/, { signed: { scheme: 'upto' }, asked: { amount: '50001' } }],
    [/^invalid_network$/, { signed: { network: 'eip155:8453' } }],
    [/^unsupported_scheme$/, { asked: { scheme: 'upto' } }],
    [/^invalid_payment_requirements$/, { signed: { asset: newAddress() } }],
    [/^invalid_payment_requirements$/, { asked: { amount: 0.05 } }],
    [/token_name_mismatch$/, { signed: { extra: { name: 'USD Coin', version: '2' } } }],
    [/signature$/, { payer: { account: { ...newBuyer().account, address: buyer.address } } }],
    [/^insufficient_funds$/, { payer: newBuyer() }],
  ]) {
    const body = await request(options)
    assert.match((await facilitator.verify(body)).invalidReason, reason)
    assert.match((await facilitator.settle(body)).errorReason, reason)
  }
  for (const junk of [undefined, null, 7, 'text', [], { paymentPayload: { x402Version: 2 } }]) {
    assert.equal((await facilitator.settle(junk)).errorReason, 'invalid_payload')
  }
  assert.equal(await sent(), 0)
})

test("its own faults are no refusal of the buyer's payment", async () => {
  const empty = await open({ ether: '0' })
  const shop = openOn(chain, farebox, { facilitator: empty.facilitator, payTo: empty.payTo })
  assert.equal(
    troubleOf(await shop.call(await sign(buyer, await shop.challenge()))),
    'SETTLEMENT_FAILED',
  )
  assert.deepEqual(empty.errors, ['relayer_unfunded'])

  const fail = () => Promise.reject(new Error('down'))
  const { facilitator, request, sent } = await open({ store: { get: fail, swap: fail } })
  assert.equal((await facilitator.settle(await request())).errorReason, 'unexpected_settle_error')
  assert.equal(await sent(), 0)
})

test('a buyer whose token took a fee is not told that no money moved', async () => {
  const plain = await chain.deploy('PlainToken')
  const [payer, token] = [
    await newPermitBuyer(chain, plain),
    { address: plain.address, decimals: 18 },
  ]
  await plain.write('setFee', 1n)
  const { facilitator, payTo } = await open({ token })
  const shop = openOn(chain, farebox, { facilitator, payTo, token })
  const result = await shop.call(await sign(payer, await shop.challenge()))
  assert.equal(troubleOf(result), 'transfer_event_mismatch')
})

test('both handlers answer other requests with a status that says why', async (t) => {
  const { facilitator, relayer } = await open()
  const url = await serve(t, facilitator.listener)
  for (const send of [fetch, facilitator.fetch]) {
    const ask = (path, init) => send(new Request(`${url}${path}`, init))
    const post = (body) => ask('/a/b/settle/?c=/d', { method: 'POST', body })
    const { kinds, signers } = await (await ask('/supported')).json()
    assert.deepEqual(signers, { 'eip155:*': [relayer.address] })
    assert.deepEqual(kinds, [
      { x402Version: 2, scheme: 'exact', network },
      { x402Version: 1, scheme: 'exact', network: 'base-sepolia' },
      { x402Version: 2, scheme: 'upto', network, extra: { facilitatorAddress: relayer.address } },
      {
        x402Version: 2,
        scheme: 'batch-settlement',
        network,
        extra: { receiverAuthorizer: relayer.address },
      },
    ])
    assert.equal((await ask('/')).status, 404)
    assert.equal((await ask('/settle')).headers.get('allow'), 'POST')
    assert.equal((await (await post(Uint8Array.of(0xff, 0))).json()).errorReason, 'invalid_payload')
    assert.equal((await post('x'.repeat(1 << 20))).status, 413)
  }
})

test('options that cannot work are refused at creation', () => {
  const payTo = newAddress()
  const good = { chain: 'base-sepolia', rpcUrl, relayer: buyer.key, payTo }
  farebox.createFacilitator({ ...good, payTo: ` ${payTo.toLowerCase()}, ${newAddress()}\r\n` })
  for (const [options, message] of [
    [{ payTo: undefined }, /`payTo` is missing/],
    [{ payTo: [] }, /`payTo` is empty/],
    [{ payTo: '*', chain: 'base' }, /anyone spend your gas/],
    [{ relayer: undefined }, /`relayer` is missing/],
    [{ chain: 31337 }, /Name them in `token`/],
    [{ chains: [{ chain: 'base' }] }, /beside `chains`/],
    [{ apiKey: 'short' }, /`apiKey`/],
    [{ amount: '1' }, /Unknown option "amount"/],
  ]) {
    assert.throws(() => farebox.createFacilitator({ ...good, ...options }), {
      name: 'ConfigError',
      message,
    })
  }
})
