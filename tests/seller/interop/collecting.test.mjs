import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { decodeFunctionData, serializeSignature } from 'viem'
import { faults, startChain } from '../../rig/index.mjs'
import { assertPending, assertRefused, newSale } from './chain-sale.mjs'
import { startEachSeller } from './sellers.mjs'

const VALIDITY_SECONDS = 300
const always = { times: Number.POSITIVE_INFINITY }
const sellers = await startEachSeller()

/** What anyone can read from a settlement's calldata. */
async function payloadOnChain(chain, hash) {
  const { input } = await chain.client.getTransaction({ hash })
  const { args } = decodeFunctionData({ abi: chain.token.abi, data: input })
  const [from, to, value, validAfter, validBefore, nonce, v, r, s] = args.map(String)
  return {
    signature: serializeSignature({ r, s, v: BigInt(v) }),
    authorization: { from, to, value, validAfter, validBefore, nonce },
  }
}

for (const [engine, seller] of sellers) {
  describe(engine, () => {
    async function startSale(t) {
      const chain = await startChain()
      t.after(chain.stop)
      const sale = await newSale(t, chain, { maxTimeoutSeconds: VALIDITY_SECONDS })
      return { chain, sale, payment: await sale.pay(seller) }
    }

    test('a payment rebuilt from the chain collects nothing, and the buyer still does', async (t) => {
      const { chain, sale, payment } = await startSale(t)
      await sale.assertServed(await sale.call(seller, payment))
      const [{ transaction }] = await sale.transfers()
      const payload = await payloadOnChain(chain, transaction)
      assert.deepEqual(payload, payment.payload)

      const [offer] = (await sale.challenge(seller)).accepts
      const { ticket, ...extra } = offer.extra
      for (const rebuilt of [
        { x402Version: 2, accepted: offer, payload },
        { x402Version: 2, accepted: { ...offer, extra }, payload },
        { x402Version: 1, scheme: 'exact', network: chain.preset, payload },
      ]) {
        assertRefused(await sale.call(seller, rebuilt), 'tx_already_used')
      }
      const toldFacilitator = JSON.stringify(sale.facilitator.requests)
      assert.equal(toldFacilitator.includes(payment.accepted.extra.ticket), false)

      await sale.skipAhead(2 * VALIDITY_SECONDS)
      await sale.assertServed(await sale.call(seller, payment))
    })

    test('a settlement in doubt that did land is collected after expiry', async (t) => {
      const { chain, sale, payment } = await startSale(t)
      sale.facilitator.inject(faults.error500, always)
      assertPending(await sale.call(seller, payment))
      await chain.submit(payment.payload)
      await sale.skipAhead(2 * VALIDITY_SECONDS)
      await sale.assertServed(await sale.call(seller, payment))
    })

    test('a settlement in doubt that never landed is refused after expiry', async (t) => {
      const { sale, payment } = await startSale(t)
      sale.facilitator.inject(faults.error500, always)
      assertPending(await sale.call(seller, payment))
      await sale.skipAhead(2 * VALIDITY_SECONDS)
      assertRefused(await sale.call(seller, payment), 'payment_expired')
      assert.deepEqual([sale.runs, await sale.transfers()], [[], []])
    })
  })
}
