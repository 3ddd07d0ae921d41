// Served payments whose blocks anvil replaces, with no later request to prompt anything.

import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import * as farebox from 'farebox'
import { openDoc } from '../../rig/docs.mjs'
import { newAddress, sign, startChain, until } from '../../rig/index.mjs'
import { offerOf, payByProof } from '../../rig/proof.mjs'
import { troubleOf } from '../../rig/shop.mjs'
import { newSale, receiptOf } from '../interop/chain-sale.mjs'
import { startSeller } from '../interop/sellers.mjs'
import { newRelayer, openOn } from './chain-shop.mjs'

/** A chain of the test's own, and a function that drops all that is mined after `mark()`. */
async function startFork(t) {
  const chain = await startChain()
  t.after(chain.stop)
  let height
  return {
    chain,
    mark: async () => (height = await chain.client.getBlockNumber()),
    async reorganise() {
      const depth = Number((await chain.client.getBlockNumber()) - height)
      await chain.client.request({ method: 'anvil_reorg', params: [depth, []] })
    },
  }
}

describe('after a reorganisation', { concurrency: 4 }, () => {
  for (const [engine, settler, count] of [
    ['native', 'relayer', 20],
    ['python', 'relayer', 20],
    ['workerd', 'relayer', 1],
    ['wasm', 'facilitator', 1],
  ]) {
    test(`a seller on ${engine} has its ${settler} settle again`, async (t) => {
      const [{ chain, mark, reorganise }, seller] = await Promise.all([
        startFork(t),
        startSeller(engine, t),
      ])
      const relayed = { facilitator: undefined, relayer: (await newRelayer(chain)).key }
      const sale = await newSale(t, chain, settler === 'relayer' ? relayed : {})
      const payments = await Promise.all(Array.from({ length: count }, () => sale.pay(seller)))
      await mark()
      const results = await Promise.all(payments.map((payment) => sale.call(seller, payment)))
      assert.equal(results.filter(receiptOf).length, count)
      await reorganise()

      const balance = () => chain.balanceOf(sale.setup.options.payTo)
      await until(async () => (await balance()) === BigInt(count) * 50_000n, { everyMs: 250 })
      await until(() => seller.output().includes('payment_dropped'))
      assert.equal(sale.runs.length, count)
    })
  }

  test('a facilitator of our own sends a payment again', async (t) => {
    const { chain, mark, reorganise } = await startFork(t)
    const [buyer, relayer, payTo] = [await chain.newBuyer(), await newRelayer(chain), newAddress()]
    const faults = []
    const facilitator = farebox.createFacilitator({
      chain: chain.preset,
      rpcUrl: chain.rpcUrl,
      relayer: relayer.key,
      payTo,
      onError: (_, { code }) => faults.push(code),
    })
    const shop = openOn(chain, farebox, { facilitator, payTo, watchSeconds: 0 })
    await mark()
    await shop.assertPaid(await shop.call(await sign(buyer, await shop.challenge())), buyer)
    await reorganise()
    await until(async () => (await chain.balanceOf(payTo)) === 50_000n, { everyMs: 250 })
    assert.deepEqual(faults, ['payment_dropped'])
  })

  test('a proof that does not come back is reported with its receipt', async (t) => {
    const { chain, mark, reorganise } = await startFork(t)
    const buyer = await chain.newBuyer({ ether: '1' })
    const shop = openOn(chain, farebox, { exact: false, onchainProof: true })
    await mark()
    const payment = await payByProof(chain, buyer, offerOf(await shop.challenge()))
    await shop.assertPaid(await shop.call(payment), buyer)
    await reorganise()
    await until(() => shop.errorCodes().includes('payment_dropped'))
    shop.skip(1200)
    const { code, receipt, idempotencyKey } = await until(() => shop.seen.failed[0])
    assert.deepEqual(
      [code, receipt.transaction, idempotencyKey],
      ['payment_reversed', payment.payload.txHash, shop.seen.paid[0].idempotencyKey],
    )
  })
})

describe('on a chain that stands', async () => {
  const chain = await startChain()
  after(chain.stop)
  const buyer = await chain.newBuyer({ ether: '1' })

  test('a watch does not keep the process alive', async () => {
    const [relayer, doc] = [await newRelayer(chain), openDoc('docs/relayer.md')]
    const shop = openOn(chain, farebox, { relayer: relayer.key })
    const payment = JSON.stringify(await sign(buyer, await shop.challenge()))
    const ending = `await gate.verifyObject(${payment})
      console.log(process.getActiveResourcesInfo().includes('Timeout'))`
    const env = { PAY_TO: shop.options.payTo, RELAYER_KEY: relayer.key, RPC_URL: chain.rpcUrl }
    assert.equal(await doc.output(doc.save('mjs', doc.example('', 'ts'), ending), env), 'false')
  })

  // The rig's `safe` block is one behind its newest, and its `finalized` block two.
  for (const [minConfirmations, blocks] of [
    ['safe', 1],
    ['finalized', 2],
  ]) {
    test(`nothing runs before its block is ${minConfirmations}`, async () => {
      const relayer = (await newRelayer(chain)).key
      const options = { minConfirmations, relayer, relaying: { timeoutSeconds: 1 } }
      const shop = openOn(chain, farebox, { ...options, onchainProof: true })
      const challenge = await shop.challenge()
      const { extra } = offerOf(challenge)
      assert.deepEqual([extra.minConfirmations, extra.finality], [1, minConfirmations])
      for (const pay of [
        () => sign(buyer, challenge),
        () => payByProof(chain, buyer, offerOf(challenge)),
      ]) {
        const payment = await pay()
        for (let mined = 0; mined < blocks; mined++) {
          assert.equal(troubleOf(await shop.call(payment)), 'settlement_pending')
          await chain.mine()
        }
        assert.ok(receiptOf(await shop.call(payment)))
      }
    })
  }
})
