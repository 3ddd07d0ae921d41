// Has a release write every type of record, and adds each shape that it wrote to core/tests/records.
// See README.md.

import assert from 'node:assert/strict'
import { appendFileSync } from 'node:fs'
import { join } from 'node:path'
import { after, test } from 'node:test'
import * as farebox from 'farebox'
import { toHex } from 'viem'
import { admit, atPages } from '../checkout/tools/person.mjs'
import { agentAt, CENTURY, cart, DAY, openShop, tokenHandler } from '../checkout/tools/support.mjs'
import { faults, newAddress, root, sign, startRig } from '../rig/index.mjs'
import { offerOf, payByProof } from '../rig/proof.mjs'
import { newBuyer, openShop as openOffline, receiptOf } from '../rig/shop.mjs'
import { startSolana } from '../rig/solana/index.mjs'
import { startStripe } from '../rig/stripe.mjs'
import {
  charging,
  meddling,
  newPermitBuyer,
  newRelayer,
  openOn,
} from '../seller/evm/chain-shop.mjs'

/** Each fixture, and the keys whose values it holds. */
const FIXTURES = {
  'gate-payment': /^payment:/,
  'gate-result': /^result:/,
  'gate-identifier': /^identifier:/,
  'gate-unsettled': /^unsettled:/,
  'relayer-slot': /^relayer:.*:nonce:/,
  'relayer-mark': /^relayer:.*:job:/,
  'relayer-waste': /^relayer:.*:waste:/,
  'facilitator-entry': /^facilitated:/,
  'proof-outages': /^outages:/,
  'foreign-owner': /^transaction:/,
  ledger: /^payer:.*:ledger$|^checkout:ledger:/,
  'payer-page': /^payer:.*:payment:/,
  'payer-seats': /^payer:.*:(key|request):|^sender:/,
  'checkout-transaction': /^checkout:transaction:/,
  'checkout-agenda': /^checkout:agenda:/,
  'checkout-card': /^checkout:card:/,
  'checkout-wallet': /^checkout:wallet:/,
  'checkout-setup-link': /^checkout:setup:/,
  'checkout-customer': /^checkout:customer:/,
  'checkout-key': /^checkout:key:/,
  'checkout-key-index': /^checkout:keys$/,
  'checkout-password': /^checkout:password:/,
  'ucp-discovery': /^ucp:merchant:/,
  'ucp-key': /^ucp:key$/,
}

const written = []

function newStore() {
  const store = farebox.memoryStore()
  const swap = (key, ...rest) => store.swap(key, ...rest) && written.push([key, rest[1]]) > 0
  return { get: store.get, swap }
}

/** Every path in a value, with its type, or with its text if that may name a variant. */
function pathsIn(value, path = '') {
  if (typeof value === 'object' && value) {
    const step = (name) => (Array.isArray(value) || /\d/.test(name) ? '*' : name)
    const inner = Object.entries(value).map(([name, it]) => pathsIn(it, `${path}.${step(name)}`))
    return [path, ...inner.flat()]
  }
  return [`${path}=${/^[a-z_]+$/i.test(value) ? value : typeof value}`]
}

const rig = await startRig()
after(rig.stop)
const { chain, facilitator } = rig
const down = () => Promise.reject(new Error('down'))

test('a gate, with each outcome of a settlement and of a run', async () => {
  const refused = () => ({ success: false, errorReason: 'insufficient_funds' })
  for (const options of [
    {},
    { flow: 'authorization' },
    { settle: down },
    { settle: refused },
    { fulfill: down },
    { fulfill: down, redeliver: false },
  ]) {
    const shop = openOffline(farebox, { store: newStore(), ...options })
    await shop.call(await shop.pay())
  }
  const shop = openOffline(farebox, { store: newStore(), paymentIdentifier: true })
  const payment = await shop.pay()
  payment.extensions['payment-identifier'].info.id = 'order_0123456789abcdef'
  assert.equal((await shop.gate.verifyObject(payment)).kind, 'paid')
})

test('a relayer, for a metered sale and for a transaction that reverts', async () => {
  const options = { store: newStore(), relayer: (await newRelayer(chain)).key }
  const metered = openOn(chain, farebox, { ...options, upto: true, fulfill: charging(1858) })
  const payment = await sign(await newPermitBuyer(chain), await metered.challenge())
  assert.ok(receiptOf(await metered.call(payment)))
  const fetch = meddling(({ method }) =>
    method === 'eth_estimateGas' ? { result: toHex(120_000) } : undefined,
  )
  const reverting = openOn(chain, farebox, { ...options, fetch })
  await reverting.call(await sign(newBuyer(), await reverting.challenge()))
})

test('a facilitator', async () => {
  const [relayer, payTo] = [(await newRelayer(chain)).key, newAddress()]
  const options = { chain: chain.preset, rpcUrl: chain.rpcUrl, relayer, payTo, store: newStore() }
  const { settle } = farebox.createFacilitator(options)
  const shop = openOn(chain, farebox, { payTo, facilitator: { settle } })
  assert.ok(receiptOf(await shop.call(await sign(await chain.newBuyer(), await shop.challenge()))))
  await shop.call(await sign(newBuyer(), await shop.challenge()))
})

test('a proof, during an outage and after it', async () => {
  const options = { store: newStore(), payTo: newAddress() }
  const shop = openOn(chain, farebox, options)
  const buyer = await chain.newBuyer({ ether: '1' })
  const proof = await payByProof(chain, buyer, offerOf(await shop.challenge()))
  await openOn(chain, farebox, { ...options, fetch: down }).call(proof)
  assert.ok(receiptOf(await shop.call(proof)))
})

test('another chain', async () => {
  const network = 'near:testnet'
  const facilitator = {
    supported: () => ({ kinds: [{ x402Version: 2, scheme: 'exact', network }] }),
    verify: () => ({ isValid: true, payer: 'ann.testnet' }),
    settle: () => ({ success: true, transaction: 'Ab3', network }),
  }
  const token = { address: 'usdc.testnet', decimals: 6, symbol: 'USDC' }
  const price = { chain: network, token, payTo: 'shop.testnet', facilitator }
  const shop = openOffline(farebox, { ...price, store: newStore() })
  const [accepted] = (await shop.challenge()).accepts
  assert.ok(receiptOf(await shop.call({ x402Version: 2, accepted, payload: { cheque: 'n1' } })))
})

test('a payer, on each rail', async (t) => {
  const policy = { chains: [chain.preset], windowTotal: '1', windowSeconds: 3600 }
  const { key } = await chain.newBuyer({ ether: '1' })
  const rails = { approvePermit2: true, onchainProof: true, maxRetries: 0, onError() {} }
  const options = { key, policy, rpcUrl: chain.rpcUrl, store: newStore(), ...rails }
  const buy = (payer, shop, call) =>
    payer.callTool({ callTool: shop.tool.handleToolCall }, { name: 'forecast' }, call)
  const payer = farebox.createPayer(options)
  const settled = { facilitator: facilitator.url }
  for (const selling of [
    settled,
    { ...settled, exact: { method: 'permit2' } },
    { ...settled, upto: true, fulfill: charging(1858) },
    {},
  ]) {
    await buy(payer, openOn(chain, farebox, selling), { idempotencyKey: newAddress() })
  }
  facilitator.inject(faults.error500, { times: 2 })
  await assert.rejects(buy(payer, openOn(chain, farebox, settled)))
  const signer = { address: newAddress(), sign: down }
  const unable = farebox.createPayer({ ...options, key: signer })
  await assert.rejects(buy(unable, openOn(chain, farebox, settled)))

  const solana = await startSolana()
  t.after(solana.stop)
  const reach = { chain: 'solana-devnet', rpcUrl: solana.rpcUrl, fetch, store: newStore() }
  const seller = { ...reach, payTo: await solana.newSeller() }
  const onSolana = farebox.createPayer({
    ...options,
    key: (await solana.newBuyer({ lamports: 1_000_000_000n })).key,
    rpcUrl: solana.rpcUrl,
    policy: { chains: ['solana-devnet'] },
  })
  for (const facilitator of [solana.facilitator.url, undefined]) {
    await buy(onSolana, openOffline(farebox, { ...seller, facilitator }))
  }

  await chain.client.increaseTime({ seconds: 3600 })
  await chain.mine(3)
  await farebox.createPayer({ ...options, now: () => Date.now() + 3_600_000 }).budget()
})

test('a checkout, with each outcome of a purchase', async () => {
  const answers = ['good', 'decline', 'slow', 'escalate']
  for (const paying of [tokenHandler(...answers).options, {}]) {
    const shop = await openShop({ store: newStore(), ...paying })
    const buyer = await shop.newBuyer()
    const [recurringLimit, customLimit] = [
      { amount: '500', period: 'month' },
      { amount: '1000', ...CENTURY },
    ]
    await buyer.limit({ purchaseLimit: { amount: '100' }, recurringLimit, customLimit })
    for (const _ of answers) await buyer.buy()
    await buyer.request(buyer.order(cart('ebook', 50)))
    await buyer.cancel(await buyer.update(await buyer.request(), cart('ebook', 2)))
    await buyer.person.decline((await buyer.request()).nextAction.approvalUrl)
    const { nextAction } = await buyer.request()
    await (await buyer.person.open(nextAction.approvalUrl)).submit({
      answer: 'approve',
      password: 'not the password',
    })
    await shop.reconcile(2 * DAY)
    await buyer.call('delete_payment_method', { cardId: buyer.cardId })
  }
})

test('a card in the vault', async (t) => {
  const stripe = await startStripe()
  t.after(stripe.stop)
  const shop = await openShop({ store: newStore(), stripe: stripe.options })
  const agent = agentAt(shop.tools, await admit(shop.options.store, 'buyer'))
  const { url } = await agent.call('add_payment_method')
  const [, intent] = /data-secret="(\w+)_secret/.exec(
    await (await atPages(shop.tools).addMethod(url)).text(),
  )
  const card = { number: '4242424242424242', exp_month: 4, exp_year: 2045, cvc: '123' }
  const data = { payment_method_data: { type: 'card', card } }
  await stripe.call(`/v1/setup_intents/${intent}/confirm`, data)
  await shop.tools.handlePage(new Request(url))
  assert.equal((await agent.call('list_payment_methods')).data[0].last4, '4242')
})

test('every record has a fixture, and every fixture a record', () => {
  const lines = new Map(Object.keys(FIXTURES).map((name) => [name, []]))
  const seen = new Set()
  for (const [key, value] of written) {
    const name = [...lines.keys()].find((it) => FIXTURES[it].test(key.replace('farebox:', '')))
    assert.ok(name, key)
    // A result is not JSON, and has a line break.
    const line = name === 'gate-result' ? JSON.stringify(value) : value
    const before = seen.size
    for (const path of pathsIn(JSON.parse(line), name)) seen.add(path)
    if (seen.size > before) lines.get(name).push(line)
  }
  for (const [name, found] of lines) {
    assert.ok(found.length > 0, name)
    appendFileSync(join(root, 'core/tests/records', `${name}.jsonl`), `${found.join('\n')}\n`)
  }
})
