// Tokens that succeed on a used nonce and move nothing, as USDG and PYUSD do.

import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import * as farebox from 'farebox'
import { parseSignature } from 'viem'
import { onEachEngine } from '../../rig/engines.mjs'
import { newAddress, sign, startRig } from '../../rig/index.mjs'
import { refusalOf, troubleOf } from '../../rig/shop.mjs'
import { meddling, newRelayer, openOn, sharedStore } from './chain-shop.mjs'

const { chain, facilitator, stop } = await startRig()
after(stop)
const buyer = await chain.newBuyer()

async function deploy(name) {
  const contract = await chain.deploy('LenientToken', name)
  await contract.write('mint', buyer.address, 10n ** 9n)
  async function submit({ authorization, signature }) {
    const { from, to, value, validAfter, validBefore, nonce } = authorization
    const { r, s, v } = parseSignature(signature)
    const args = [from, to, ...[value, validAfter, validBefore].map(BigInt), nonce, Number(v), r, s]
    return (await contract.write('transferWithAuthorization', ...args)).transactionHash
  }
  return { token: { address: contract.address, decimals: 6 }, submit }
}
const usdg = await deploy('Global Dollar')
const unknown = await deploy('Some Dollar')

/** A facilitator that takes any mined transaction for a payment. */
const trusting = ({ submit }) => ({
  verify: () => ({ isValid: true }),
  settle: async ({ paymentPayload }) => ({
    success: true,
    transaction: await submit(paymentPayload.payload),
  }),
})

/** Each gives a gate's options. `before` runs just before the transaction is sent. */
const SETTLERS = {
  'a facilitator that trusts a receipt': (_, coin, { before }) => ({
    facilitator: trusting({ submit: (payload) => before().then(() => coin.submit(payload)) }),
  }),
  'the official facilitator': (_, __, { before }) => ({
    facilitator: facilitator.url,
    fetch: (url, init) =>
      (url.endsWith('/settle') ? before() : Promise.resolve()).then(() => fetch(url, init)),
  }),
  'our relayer': (_, __, { before }) => relaying(before),
  'our facilitator': async (engine, { token }, { before, payTo }) => ({
    facilitator: engine.createFacilitator({
      ...(await relaying(before)),
      chain: chain.preset,
      rpcUrl: chain.rpcUrl,
      store: engine.memoryStore(),
      onError() {},
      token,
      payTo,
    }),
  }),
}

const relaying = async (before) => ({
  relayer: (await newRelayer(chain)).key,
  fetch: meddling(async ({ method }) => {
    if (method === 'eth_sendRawTransaction') await before()
  }),
})

/** A shop and a payment for it, which a stranger submits `when` it is `signed`, `sent` or `never`. */
async function sale(engine, settler, coin, when, options) {
  let race
  const before = async () => {
    if (when === 'sent') race ??= coin.submit(payment.payload)
    await race
  }
  const payTo = newAddress()
  const settling = await SETTLERS[settler](engine, coin, { before, payTo })
  const shop = openOn(chain, engine, { token: coin.token, payTo, ...settling, ...options })
  const payment = await sign(buyer, await shop.challenge())
  if (when === 'signed') await coin.submit(payment.payload)
  return { shop, payment }
}

async function assertBuysNothing({ shop, payment }) {
  assert.equal(refusalOf(await shop.call(payment)), 'tx_already_used')
  assert.deepEqual([shop.seen.runs, shop.seen.paid], [[], []])
  assert.equal((await shop.transfers()).length, 1)
}

onEachEngine((engine) => {
  for (const settler of Object.keys(SETTLERS)) {
    describe(`through ${settler}`, () => {
      test('a fresh nonce is served', async () => {
        const { shop, payment } = await sale(engine, settler, usdg, 'never')
        await shop.assertPaid(await shop.call(payment), buyer)
      })

      for (const when of ['signed', 'sent']) {
        test(`a nonce spent once it was ${when}, perhaps by another process, buys nothing`, async () => {
          await assertBuysNothing(await sale(engine, settler, usdg, when))
        })

        test(`on a shared store, one that a stranger submits once it is ${when} is served`, async () => {
          const { shop, payment } = await sale(engine, settler, usdg, when, {
            store: sharedStore(),
          })
          await shop.assertPaid(await shop.call(payment), buyer)
        })
      }
    })
  }
})

for (const settler of Object.keys(SETTLERS)) {
  test(`through ${settler}, a spent nonce of an unknown token buys nothing`, async () => {
    await assertBuysNothing(await sale(farebox, settler, unknown, 'signed'))
    await assertBuysNothing(await sale(farebox, settler, unknown, 'sent'))
  })

  test(`through ${settler}, a spent nonce gets no run on credit, and costs no gas`, async () => {
    for (const flow of ['authorization', 'upfront']) {
      const spent = await sale(farebox, settler, usdg, 'signed', { flow })
      const block = await chain.client.getBlockNumber()
      await assertBuysNothing(spent)
      assert.equal(await chain.client.getBlockNumber(), block)
    }
  })

  test(`through ${settler}, a nonce spent long before the claim buys nothing on a shared store`, async () => {
    const spent = await sale(farebox, settler, usdg, 'signed', { store: sharedStore() })
    spent.shop.skip(120)
    await assertBuysNothing(spent)
  })
}

test("with no `rpcUrl` the preset's node is asked, and while it is down a success proves nothing", async () => {
  let isDown = false
  const shop = openOn(chain, farebox, {
    token: usdg.token,
    facilitator: trusting(usdg),
    rpcUrl: undefined,
    fetch: (_, init) => (isDown ? Promise.reject(new Error('down')) : fetch(chain.rpcUrl, init)),
  })
  const payment = await sign(buyer, await shop.challenge())
  isDown = true
  assert.equal(troubleOf(await shop.call(payment)), 'settlement_pending')
  assert.deepEqual(shop.seen.runs, [])
  isDown = false
  await shop.assertPaid(await shop.call(payment), buyer)
})

test('a gate with no shared store tells its seller of a payment that was spent elsewhere', async () => {
  const options = { token: usdg.token, facilitator: trusting(usdg) }
  const shop = openOn(chain, farebox, options)
  const payment = await sign(buyer, await shop.challenge())
  await usdg.submit(payment.payload)
  assert.equal(refusalOf(await shop.call(payment)), 'tx_already_used')
  assert.deepEqual(shop.errorCodes(), ['spent_elsewhere'])
})

test("an earlier payment's transaction does not pass for a new one's", async () => {
  let first
  const submit = async (payload) => (first ??= await usdg.submit(payload))
  const shop = openOn(chain, farebox, { token: usdg.token, facilitator: trusting({ submit }) })
  const buy = async () => shop.call(await sign(buyer, await shop.challenge()))
  await shop.assertPaid(await buy(), buyer)
  assert.deepEqual([troubleOf(await buy()), shop.seen.runs.length], ['settlement_pending', 1])
})
