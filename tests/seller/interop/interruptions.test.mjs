import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import { faults, startChain, startRedis, until } from '../../rig/index.mjs'
import { newSale, statusOf } from './chain-sale.mjs'
import { startEachSeller, startSeller } from './sellers.mjs'

const chain = await startChain()
after(chain.stop)
const redis = await startRedis()
after(redis.stop)
const sellers = await startEachSeller()

const restarts = [
  ['native', 'native', undefined],
  ['python', 'python', undefined],
  ['wasm', 'python', { redis: redis.url }],
]

describe('SIGKILL', { concurrency: 3 }, () => {
  for (const [victim, successor, store] of restarts) {
    const where = `${victim}, then ${successor}, on ${store ? 'Redis' : 'SQLite'}`

    /** Kills a seller once `reached` holds, and gives what the next one answers. */
    async function collectAfterKill(t, sale, reached, beforeRestart) {
      const seller = await startSeller(victim, t)
      const payment = await sale.pay(seller)
      const cutOff = assert.rejects(sale.call(seller, payment))
      await until(reached)
      await seller.stop()
      await cutOff
      beforeRestart?.()
      return sale.persist(await startSeller(successor, t), payment)
    }

    test(`during a settlement that moved the money: ${where}`, async (t) => {
      const sale = await newSale(t, chain, { store, leaseSeconds: 3 })
      sale.facilitator.inject(faults.paidThenHang)
      const moved = async () => (await sale.transfers()).length
      await sale.assertServed(await collectAfterKill(t, sale, moved))
    })

    test(`during a settlement that did not: ${where}`, async (t) => {
      const sale = await newSale(t, chain, { store, leaseSeconds: 3 })
      sale.facilitator.inject(faults.hang)
      const asked = () => sale.facilitator.requests.length
      await sale.assertServed(await collectAfterKill(t, sale, asked))
    })

    test(`during the run: ${where}`, async (t) => {
      const sale = await newSale(t, chain, { store, leaseSeconds: 3 })
      const result = await collectAfterKill(t, sale, () => sale.runs.length, sale.pauseRuns())
      await sale.assertServed(result, { runCount: 2 })
      const { idempotencyKey } = sale.runs[0]
      assert.deepEqual(sale.runs, [
        { idempotencyKey, attempt: 1 },
        { idempotencyKey, attempt: 2 },
      ])
    })
  }
})

describe('a tool that runs for longer than a lease runs once', { concurrency: true }, () => {
  const leaseSeconds = 4
  for (const [engine, seller] of sellers) {
    test(engine, async (t) => {
      const sale = await newSale(t, chain, { leaseSeconds })
      const payment = await sale.pay(seller)
      const finishRun = sale.pauseRuns()
      const first = sale.call(seller, payment)
      await until(() => sale.runs.length)
      for (const end = Date.now() + 2 * leaseSeconds * 1000; Date.now() < end; ) {
        assert.equal(statusOf(await sale.call(seller, payment)).code, 'payment_in_progress')
      }
      finishRun()
      await sale.assertServed(await first)
    })
  }
})

describe('a client that disconnects loses nothing', () => {
  for (const [engine, seller] of sellers) {
    async function assertSurvivesDisconnect(sale, reached, resume) {
      const payment = await sale.pay(seller)
      const client = new AbortController()
      const lost = sale.call(seller, payment, { signal: client.signal })
      await until(reached)
      client.abort()
      await assert.rejects(lost)
      // A round trip, by which time the seller has seen the connection close.
      await sale.challenge(seller)
      resume()
      await until(() => sale.runs.length)
      await sale.assertServed(await sale.persist(seller, payment))
      assert.equal(sale.facilitator.requestsTo('settle').length, 1)
    }

    test(`during settlement: ${engine}`, async (t) => {
      const sale = await newSale(t, chain)
      const { release } = sale.facilitator.hold()
      await assertSurvivesDisconnect(sale, () => sale.facilitator.requests.length, release)
    })

    test(`during the run: ${engine}`, async (t) => {
      const sale = await newSale(t, chain)
      await assertSurvivesDisconnect(sale, () => sale.runs.length, sale.pauseRuns())
    })
  }
})
