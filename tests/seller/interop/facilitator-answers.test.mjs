// Answers that hosted facilitators are known to give, against a real chain.

import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import { faults, listen, startChain, until } from '../../rig/index.mjs'
import { assertPending, assertRefused, challengeOf, newSale, statusOf } from './chain-sale.mjs'
import { startEachSeller } from './sellers.mjs'

const chain = await startChain()
after(chain.stop)
const sellers = await startEachSeller()

const always = { times: Number.POSITIVE_INFINITY }
const failure = (errorReason, more) => ({ success: false, errorReason, transaction: '', ...more })
const UNMINED = `0x${'7'.repeat(64)}`

const AFTER_BROADCAST = [
  [400, failure('invalid_exact_evm_failed_to_get_receipt', { transaction: UNMINED })],
  [400, failure('invalid_exact_evm_failed_to_execute_transfer')],
  [400, failure('settle_exact_node_failure')],
  [200, failure('invalid_exact_evm_transaction_failed: HTTP request failed')],
  [
    400,
    failure('invalid_payload', {
      errorMessage: 'authorization nonce already submitted; transaction already on-chain',
      transaction: UNMINED,
    }),
  ],
  [400, { errorType: 'settle_exact_failed_onchain' }],
  [400, failure('invalid_reason_of_next_year')],
]

const REVERTED = failure('invalid_payload', { errorMessage: 'call failed: execution reverted' })

describe('real answers', { concurrency: 4 }, () => {
  for (const [engine, seller] of sellers) {
    describe(engine, { concurrency: 8 }, () => {
      for (const [status, body] of AFTER_BROADCAST) {
        const reason = (body.errorReason ?? body.errorType).split(':')[0]

        test(`${reason} is pending while the transfer lands, and then served`, async (t) => {
          const sale = await newSale(t, chain)
          const payment = await sale.pay(seller)
          // The first answer takes half the timeout, after which the gate waits no longer.
          sale.setup.options.facilitator.timeoutSeconds = 4
          const before = () => new Promise((resolve) => setTimeout(resolve, 2000))
          sale.facilitator.inject({ before, answer: { status, body } })
          sale.facilitator.inject({ answer: { status, body } }, always)
          assertPending(await sale.call(seller, payment))
          await until(() => seller.output().includes(`answered ${reason}`))
          await chain.submit(payment.payload)
          await sale.assertServed(await sale.call(seller, payment))
        })
      }

      test('a buyer who never resends is served if the block comes within the request', async (t) => {
        const sale = await newSale(t, chain)
        const payment = await sale.pay(seller)
        const [status, body] = AFTER_BROADCAST[0]
        sale.facilitator.inject({ answer: { status, body } }, always)
        const result = sale.call(seller, payment)
        await until(() => sale.facilitator.requestsTo('settle').length === 2)
        await chain.submit(payment.payload)
        await sale.assertServed(await result)
      })

      test('"execution reverted" from an empty wallet is the buyer\'s fault', async (t) => {
        const sale = await newSale(t, chain)
        const payment = await sale.pay(seller, await chain.newBuyer({ units: 0 }))
        sale.facilitator.inject({ answer: { status: 400, body: REVERTED } }, always)
        assertRefused(await sale.call(seller, payment), 'insufficient_funds')
      })

      test('"execution reverted" after the transfer emptied the wallet is served', async (t) => {
        const sale = await newSale(t, chain)
        const buyer = await chain.newBuyer({ units: 50_000 })
        sale.facilitator.inject({ perform: true, answer: { status: 400, body: REVERTED } })
        const result = await sale.call(seller, await sale.pay(seller, buyer))
        assert.deepEqual(result.content, [{ type: 'text', text: 'Goods of run 1' }])
      })

      test('a doubt names an empty wallet', async (t) => {
        const sale = await newSale(t, chain)
        const payment = await sale.pay(seller, await chain.newBuyer({ units: 49_999 }))
        sale.facilitator.inject(faults.refuse('settle_exact_node_failure', 400), always)
        const result = await sale.call(seller, payment)
        assertPending(result)
        assert.match(statusOf(result).message, /likely cause is insufficient_funds/)
      })

      test("the seller's fault is reported, and the same payment is good afterwards", async (t) => {
        const sale = await newSale(t, chain)
        const payment = await sale.pay(seller)
        const reason = 'invalid_exact_evm_payload_authorization_to_address_kyt'
        sale.facilitator.inject(faults.refuse(reason, 400))
        const result = await sale.call(seller, payment)
        assert.match(result.content[0].text, /SETTLEMENT_FAILED/)
        assert.equal(challengeOf(result), undefined)
        await until(() => seller.output().includes(reason))
        await sale.assertServed(await sale.call(seller, payment))
      })

      async function redirected(t, host) {
        const sale = await newSale(t, chain)
        const target = sale.facilitator.url.replace('127.0.0.1', host)
        const seen = []
        const front = await listen((request, response) => {
          seen.push([request.url, request.headers.authorization])
          const location = request.url === '/old/settle' ? '/settle' : `${target}${request.url}`
          response.writeHead(request.url === '/settle' ? 308 : 307, { location }).end()
        })
        t.after(front.stop)
        const headers = { authorization: 'Bearer key' }
        sale.setup.options.facilitator = { url: `${front.url}/old`, headers }
        return { sale, seen, result: await sale.call(seller, await sale.pay(seller)) }
      }

      test('a redirect is followed, with credentials only within their origin', async (t) => {
        const { sale, seen, result } = await redirected(t, '127.0.0.1')
        await sale.assertServed(result)
        assert.deepEqual(seen, [
          ['/old/settle', 'Bearer key'],
          ['/settle', 'Bearer key'],
        ])
        assert.equal(sale.facilitator.requests[0].headers.authorization, undefined)
      })

      test('a redirect to another site is not followed', async (t) => {
        const { sale, result } = await redirected(t, 'localhost')
        assert.match(result.content[0].text, /SETTLEMENT_FAILED/)
        assert.deepEqual(sale.facilitator.requests, [])
      })

      test('a copy at a replica whose clock is 30 s ahead leaves a live run alone', async (t) => {
        const sale = await newSale(t, chain, { leaseSeconds: 8 })
        const payment = await sale.pay(seller)
        const finishRun = sale.pauseRuns()
        const first = sale.call(seller, payment)
        await until(() => sale.runs.length)
        sale.setup.clockOffsetMs = 30_000
        assert.equal(statusOf(await sale.call(seller, payment)).code, 'payment_in_progress')
        finishRun()
        await sale.assertServed(await first)
      })

      test('a payment that cannot be read is told why', async (t) => {
        const sale = await newSale(t, chain)
        const { accepted, payload } = await sale.pay(seller)
        const { scheme, network } = accepted
        const authorization = { ...payload.authorization, value: 50_000 }
        for (const [payment, cause] of [
          [{ x402Version: 2, scheme, network, payload }, /in accepted/],
          [{ x402Version: 2, accepted, payload: { ...payload, authorization } }, /not numbers/],
        ]) {
          const result = await sale.call(seller, payment)
          assertRefused(result, 'payment_malformed')
          assert.match(challengeOf(result).error, cause)
        }
      })
    })
  }
})
