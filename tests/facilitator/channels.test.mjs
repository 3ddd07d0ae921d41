// The official channel seller and buyer, through our facilitator. The chain has Base's id, since
// on a testnet every caller is taken for a seller.
import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import { decodePaymentRequiredHeader } from '@x402/core/http'
import * as farebox from 'farebox'
import { channelBuyer, startChannelSeller } from '../rig/channels/index.mjs'
import { listen, newAddress, startChain } from '../rig/index.mjs'
import { newPermitBuyer, newRelayer } from '../seller/evm/chain-shop.mjs'

const chain = await startChain({ chainId: 8453 })
after(chain.stop)
const { network, rpcUrl, channels } = chain
const [FUNDS, API_KEY] = [100_000_000n, 'a-long-enough-secret']
const short = ({ errorReason, invalidReason }) =>
  (errorReason ?? invalidReason)?.replace('invalid_batch_settlement_evm_', '')

/** A facilitator with a seller and a buyer. `requests` has what the seller sent to `/settle`. */
async function open(t, { authorizer = true, deposit, ...options } = {}) {
  const [relayer, wallet] = [await newRelayer(chain), await newPermitBuyer(chain)]
  const [payTo, requests] = [newAddress(), []]
  const settings = { chain: 'base', rpcUrl, relayer: relayer.key, payTo, ...options }
  const facilitator = farebox.createFacilitator({ ...settings, store: farebox.memoryStore() })
  async function ask(path, body, key = options.apiKey) {
    const init = { method: body ? 'POST' : 'GET', headers: { authorization: `Bearer ${key}` } }
    const request = new Request(`http://127.0.0.1${path}`, { ...init, body: JSON.stringify(body) })
    return (await facilitator.fetch(request)).json()
  }
  const front = await listen(async (request, response) => {
    const text = Buffer.concat(await request.toArray()).toString()
    const body = text ? JSON.parse(text) : undefined
    if (request.url === '/settle') requests.push(body)
    response.end(JSON.stringify(await ask(request.url, body)))
  })
  t.after(front.stop)
  const seller = await startChannelSeller(chain, front.url, { payTo, authorizer })
  t.after(seller.stop)
  const [buyer, url] = [channelBuyer(chain, wallet, { deposit }), `${seller.url}/paid`]
  /** The request that the seller would make of the buyer's next payment. */
  async function next(from = buyer, path = '/paid') {
    const { headers } = await fetch(seller.url + path)
    const paymentPayload = await from.sign(
      decodePaymentRequiredHeader(headers.get('payment-required')),
    )
    return { x402Version: 2, paymentPayload, paymentRequirements: paymentPayload.accepted }
  }
  const sent = () => chain.client.getTransactionCount({ ...relayer, blockTag: 'pending' })
  return { facilitator, relayer, payTo, wallet, seller, buyer, url, requests, ask, next, sent }
}

function withPayload(request, change) {
  const copy = structuredClone(request)
  change(copy.paymentPayload.payload)
  return copy
}

async function buy(buyer, url) {
  assert.equal(await (await buyer.fetch(url)).text(), 'goods')
}

for (const [name, path, options] of [
  ['with a key of its own', '/paid', {}],
  ['by Permit2, and leaves the signing to us', '/permit2', { authorizer: false, apiKey: API_KEY }],
]) {
  test(`the official seller is paid ${name}`, async (t) => {
    const { seller, buyer, wallet, payTo, requests, ask, sent } = await open(t, options)
    const url = seller.url + path
    await buy(buyer, url)
    await buy(buyer, `${url}?charge=250`)
    await seller.manager.claimAndSettle()
    assert.equal(await chain.balanceOf(payTo), 1250n)
    await buy(buyer, url)
    assert.equal((await buyer.refund(url, 750)).amount, '750')
    await seller.manager.refund()
    await seller.manager.settle()
    assert.equal(await chain.balanceOf(payTo), 2250n)
    assert.equal(await chain.balanceOf(wallet.address), FUNDS - 2250n)
    assert.equal(await sent(), 6)

    const repeats = []
    for (const request of requests) repeats.push(await ask('/settle', request))
    assert.deepEqual(
      repeats.map((reply) => short(reply) ?? reply.amount),
      ['10000', undefined, 'nothing_to_settle', '750', '7000', 'nothing_to_settle'],
    )
    assert.equal(await sent(), 6)
  })
}

test('a deposit lands once, however often it is sent, and its voucher is judged by the chain', async (t) => {
  const { facilitator, next, buyer, wallet, sent } = await open(t, {
    relaying: { timeoutSeconds: 1 },
  })
  const request = await next()
  const { channelId } = request.paymentPayload.payload.voucher
  const state = { channelId, totalClaimed: '0', withdrawRequestedAt: 0, refundNonce: '0' }
  const valid = (balance) => ({
    isValid: true,
    payer: wallet.address,
    extra: { ...state, balance },
  })
  const voucher = withPayload(request, (it) => Object.assign(it, { type: 'voucher' }))
  assert.deepEqual(await facilitator.verify(request), valid('0'))
  assert.equal(short(await facilitator.verify(voucher)), 'channel_not_found')

  await chain.client.setAutomine(false)
  const copies = await Promise.all([1, 2, 3].map(() => facilitator.settle(request)))
  await chain.client.setAutomine(true)
  assert.deepEqual(copies.map(short), Array(3).fill('settlement_pending'))
  await chain.client.mine({ blocks: 1 })
  const { success, amount, extra } = await facilitator.settle(request)
  assert.deepEqual([success, amount], [true, '10000'])
  assert.deepEqual(extra, { channelState: { ...state, balance: '10000' } })
  assert.equal((await channels.state(buyer.config())).balance, 10_000n)
  assert.deepEqual(await facilitator.verify(voucher), valid('10000'))
  assert.equal(short(await facilitator.verify(request)), 'deposit_simulation_failed')
  assert.equal(short(await facilitator.settle(voucher)), 'payload_type')
  assert.equal(await sent(), 1)
})

test('a bad deposit is refused in the official words, and costs nothing', async (t) => {
  const { facilitator, next, sent } = await open(t, { minAmount: '0.005' })
  const from = async (options, deposit) =>
    channelBuyer(chain, await chain.newBuyer(options), { deposit })
  const good = await next()
  const changed = (change) => withPayload(good, change)
  for (const [reason, request] of Object.entries({
    voucher_signature: changed((it) => Object.assign(it.voucher, { maxClaimableAmount: '1001' })),
    receive_authorization_signature: changed((it) => Object.assign(it.deposit, { amount: '9000' })),
    payload_type: changed((it) => Object.assign(it.deposit, { amount: -1 })),
    insufficient_balance: await next(await from({ units: 9999 })),
    permit2_allowance_required: await next(await from(), '/permit2'),
    deposit_below_min_deposit: await next(await from({}, 4999)),
  })) {
    const replies = [await facilitator.verify(request), await facilitator.settle(request)]
    assert.deepEqual(replies.map(short), [reason, reason])
  }
  assert.equal(await sent(), 0)
})

test('on a mainnet it signs only for a caller that is known to be a seller', async (t) => {
  const { facilitator, relayer, ask, next, sent } = await open(t)
  const listed = ({ kinds }) => kinds.find(({ scheme }) => scheme === 'batch-settlement')
  const kind = { x402Version: 2, scheme: 'batch-settlement', network }
  const extra = { receiverAuthorizer: relayer.address }
  assert.deepEqual(listed(await ask('/supported')), kind)
  assert.deepEqual(listed(await facilitator.supported()), { ...kind, extra })

  const { paymentRequirements: offer } = await next()
  const accepted = { ...offer, extra: { ...offer.extra, ...extra } }
  const buyer = channelBuyer(chain, await chain.newBuyer())
  const challenge = { x402Version: 2, resource: { url: 'x' }, accepts: [accepted] }
  const deposit = { paymentPayload: await buyer.sign(challenge), paymentRequirements: accepted }
  assert.equal((await ask('/settle', deposit)).success, true)
  const refund = withPayload(deposit, (it) =>
    Object.assign(it, { type: 'refund', amount: '10000', refundNonce: '0', claims: [] }),
  )
  assert.equal(short(await ask('/settle', refund)), 'authorizer_not_configured')
  assert.equal(await sent(), 1)
  assert.equal((await facilitator.settle(refund)).amount, '10000')
  const again = withPayload(refund, (it) => Object.assign(it, { refundNonce: '1' }))
  assert.equal(short(await facilitator.settle(again)), 'refund_no_balance')
  assert.equal(await sent(), 2)
})

test('its recipients, tokens, key and gas limit hold for every kind of call', async (t) => {
  const { seller, buyer, url, payTo, requests } = await open(t)
  await buy(buyer, url)
  await seller.manager.claimAndSettle()
  await buyer.refund(url, 1000)
  const [deposit, claim, payout, refund] = requests
  const other = await open(t, { apiKey: API_KEY })
  const asListed = (request) => ({
    ...request,
    paymentRequirements: { ...request.paymentRequirements, payTo: other.payTo },
  })
  for (const request of requests) {
    assert.equal(short(await other.ask('/settle', request)), 'recipient_not_allowed')
    const disguised = request === deposit ? 'receiver_mismatch' : 'recipient_not_allowed'
    assert.equal(short(await other.ask('/settle', asListed(request))), disguised)
    assert.equal((await other.ask('/settle', request, 'wrong')).errorType, 'unauthorized')
  }

  const strict = await open(t, { payTo, relaying: { maxGas: 30_000 } })
  const token = newAddress()
  for (const request of [
    withPayload(claim, (it) => Object.assign(it.claims[0].voucher.channel, { token })),
    withPayload(payout, (it) => Object.assign(it, { token })),
    withPayload(refund, (it) => Object.assign(it.channelConfig, { token })),
  ]) {
    assert.equal(short(await strict.ask('/settle', request)), 'token_mismatch')
  }
  const stale = await strict.ask('/settle', claim)
  assert.deepEqual([stale.success, stale.transaction], [true, ''])
  assert.equal(short(await strict.ask('/settle', refund)), 'refund_simulation_failed')
  await buy(buyer, url)
  await seller.manager.claim()
  assert.equal(short(await strict.ask('/settle', payout)), 'gas_limit_exceeded')
  assert.deepEqual([await other.sent(), await strict.sent()], [0, 0])
})

test("a payer's refunds of dust are cut off, and its seller still collects", async (t) => {
  const { seller, buyer, url, payTo, sent } = await open(t, { apiKey: API_KEY })
  await buy(buyer, url)
  for (let count = 0; count < 64; count++) await buyer.refund(url, 1)
  await assert.rejects(buyer.refund(url, 1), /too_many_channel_transfers/)
  assert.equal(await sent(), 65)
  await seller.manager.settle()
  assert.equal(await chain.balanceOf(payTo), 1000n)
})

test('a chain without the contract has no such scheme', async (t) => {
  const { next, payTo, relayer } = await open(t)
  const [request, address] = [await next(), '0x4020074e9dF2ce1deE5A9C1b5c3f541D02a10003']
  const bytecode = await chain.client.getCode({ address })
  await chain.client.setCode({ address, bytecode: '0x' })
  t.after(() => chain.client.setCode({ address, bytecode }))
  const options = { chain: 'base', rpcUrl, relayer: relayer.key, payTo }
  const facilitator = farebox.createFacilitator({ ...options, store: farebox.memoryStore() })
  const { kinds } = await facilitator.supported()
  assert.deepEqual([...new Set(kinds.map(({ scheme }) => scheme))], ['exact', 'upto'])
  assert.equal(short(await facilitator.settle(request)), 'unsupported_scheme')
})
