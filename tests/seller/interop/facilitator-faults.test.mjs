import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import { faults, listen, signAuthorization, startChain, until } from '../../rig/index.mjs'
import { assertPending, assertRefused, challengeOf, newSale } from './chain-sale.mjs'
import { startEachSeller } from './sellers.mjs'

const chain = await startChain()
after(chain.stop)
const brokenNode = await listen((_, response) => response.writeHead(503).end())
after(brokenNode.stop)
const sellers = await startEachSeller()

const nonceUsed = faults.refuse('invalid_exact_evm_nonce_already_used')
const always = { times: Number.POSITIVE_INFINITY }

for (const [engine, seller] of sellers) {
  describe(engine, { concurrency: 4 }, () => {
    /** A sale whose first settlement ended with no verdict, and moved no money. */
    async function saleInDoubt(t) {
      const sale = await newSale(t, chain)
      const payment = await sale.pay(seller)
      sale.facilitator.inject(faults.drop, always)
      assertPending(await sale.call(seller, payment))
      sale.facilitator.reset()
      return { sale, payment }
    }

    for (const fault of ['paidThen500', 'paidThenHang', 'paidThenDrop']) {
      for (const flow of ['upfront', 'authorization']) {
        test(`${fault}, ${flow}: the buyer collects for one transfer`, async (t) => {
          const timeoutSeconds = fault === 'paidThenHang' ? 2 : undefined
          const sale = await newSale(t, chain, { flow, timeoutSeconds })
          sale.facilitator.inject(faults[fault])
          await sale.assertServed(await sale.persist(seller, await sale.pay(seller)))
        })
      }
    }

    test('a settlement in doubt is retried with the identical request', async (t) => {
      const sale = await newSale(t, chain)
      sale.facilitator.inject(faults.error500)
      await sale.assertServed(await sale.persist(seller, await sale.pay(seller)))
      const [first, second] = sale.facilitator.requestsTo('settle')
      assert.deepEqual(second.body, first.body)
    })

    test('in doubt, then "nonce used", with the transfer on chain: paid', async (t) => {
      const { sale, payment } = await saleInDoubt(t)
      sale.facilitator.inject(nonceUsed, always)
      await chain.submit(payment.payload)
      await sale.assertServed(await sale.persist(seller, payment))
    })

    test('in doubt, then "nonce used", with a cancellation on chain: unpaid', async (t) => {
      const { sale, payment } = await saleInDoubt(t)
      sale.facilitator.inject(nonceUsed, always)
      await chain.cancel(sale.buyer, payment.payload.authorization.nonce)
      assertRefused(await sale.persist(seller, payment), 'authorization_canceled')
      assert.deepEqual(sale.runs, [])
    })

    test('in doubt, then "nonce used", with the nonce spent on less: unpaid', async (t) => {
      const { sale, payment } = await saleInDoubt(t)
      const cheaper = { ...payment.payload.authorization, value: 1 }
      await chain.submit(await signAuthorization(sale.buyer, chain.token.domain, cheaper))
      assertRefused(await sale.persist(seller, payment), 'tx_already_used')
      assert.deepEqual(sale.runs, [])
    })

    test('in doubt, then "nonce used", with no chain to ask: pending until there is', async (t) => {
      const sale = await newSale(t, chain, { rpcUrl: brokenNode.url })
      const payment = await sale.pay(seller)
      sale.facilitator.inject(faults.paidThenDrop)
      assertPending(await sale.call(seller, payment))
      assertPending(await sale.call(seller, payment))
      assert.deepEqual(sale.runs, [])
      sale.setup.options.rpcUrl = chain.rpcUrl
      await sale.assertServed(await sale.persist(seller, payment))
    })

    test('a "success" for a smaller amount buys nothing', async (t) => {
      const sale = await newSale(t, chain)
      const body = { success: true, transaction: `0x${'1'.repeat(64)}`, amount: '49999' }
      sale.facilitator.inject({ answer: { body: { ...body, network: chain.network } } }, always)
      assertPending(await sale.call(seller, await sale.pay(seller)))
      assert.deepEqual(sale.runs, [])
    })

    test('no output leaves when settlement is refused after the run', async (t) => {
      const sale = await newSale(t, chain, { flow: 'authorization' })
      const payment = await sale.pay(seller)
      sale.facilitator.inject(faults.refuse('insufficient_funds'))
      assertRefused(await sale.call(seller, payment), 'insufficient_funds')
      await sale.assertServed(await sale.call(seller, payment))
    })

    test("a facilitator's minimum price reaches buyer and operator, with no challenge", async (t) => {
      const sale = await newSale(t, chain, { amount: '0.0002' })
      const body = { errorType: 'invalid_payload', errorMessage: 'amount is below 1000 units' }
      sale.facilitator.inject({ answer: { status: 400, body } })
      const result = await sale.call(seller, await sale.pay(seller))
      assert.match(result.content[0].text, /SETTLEMENT_FAILED.*invalid_payload/)
      assert.deepEqual([result.isError, challengeOf(result), sale.runs], [true, undefined, []])
      await until(() => seller.output().includes(body.errorMessage))
    })

    test('a description of 500 characters reaches the facilitator, and 501 are refused', async (t) => {
      const description = '晴🌤'.repeat(250)
      const sale = await newSale(t, chain, { description, resourceUrl: 'mcp://weather/forecast' })
      await sale.assertServed(await sale.call(seller, await sale.pay(seller)))
      const [{ body }] = sale.facilitator.requestsTo('settle')
      assert.equal(body.paymentPayload.resource.description, description)
      sale.setup.options.description += '!'
      await assert.rejects(sale.challenge(seller), /description.*over 500 characters/)
    })
  })
}
