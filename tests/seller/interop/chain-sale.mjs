import assert from 'node:assert/strict'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { json } from 'node:stream/consumers'
import { listen, newAddress, sendJson, sign, startFacilitator, until } from '../../rig/index.mjs'

export const statusOf = (result) => result._meta?.['farebox/status']
export const receiptOf = (result) => result._meta?.['x402/payment-response']
export const challengeOf = (result) => result._meta?.['x402/error']

export function assertRefused(result, code) {
  assert.equal(challengeOf(result)?.error.split(':')[0], code, JSON.stringify(result))
  assert.doesNotMatch(JSON.stringify(result), /Goods/)
}

export function assertPending(result) {
  assert.equal(statusOf(result)?.code, 'settlement_pending', JSON.stringify(result))
  assert.doesNotMatch(JSON.stringify(result), /accepts|Goods/)
}

/**
 * One test's buyer, recipient, facilitator, store and tool, which any seller process can serve.
 * The store is a new SQLite file unless `store` says otherwise; a Worker uses Durable Objects.
 */
export async function newSale(t, chain, { store, timeoutSeconds, ...options } = {}) {
  const facilitator = await startFacilitator(chain)
  const folder = mkdtempSync(join(tmpdir(), 'farebox-'))
  const runs = []
  let paused
  const tool = await listen(async (request, response) => {
    const run = await json(request)
    const text = `Goods of run ${runs.push(run)}`
    await paused
    sendJson(response, 200, [{ type: 'text', text }])
  })
  t.after(async () => {
    await Promise.all([facilitator.stop(), tool.stop()])
    rmSync(folder, { recursive: true })
  })

  const payTo = newAddress()
  const buyer = await chain.newBuyer()
  const setup = {
    options: {
      chain: chain.preset,
      token: 'USDC',
      amount: '0.05',
      payTo,
      facilitator: { url: facilitator.url, timeoutSeconds },
      rpcUrl: chain.rpcUrl,
      ...options,
    },
    store: store ?? { sqlite: join(folder, 'payments.db') },
    workUrl: tool.url,
    clockOffsetMs: 0,
  }

  async function call(seller, payment, { name = 'forecast', signal } = {}) {
    const params = { name, arguments: { city: 'Oslo' }, _meta: { 'x402/payment': payment } }
    const body = JSON.stringify({ setup, params })
    const response = await fetch(seller.url, { method: 'POST', body, signal })
    if (!response.ok) throw new Error(await response.text())
    return response.json()
  }

  const challenge = async (seller) => (await call(seller)).structuredContent
  const transfers = () => chain.transfers({ to: payTo })

  /** Sends the same payment for as long as the seller asks for that. */
  const persist = (seller, payment, callOptions) =>
    until(async () => {
      const result = await call(seller, payment, callOptions)
      return !statusOf(result)?.retryable && result
    })

  return {
    facilitator,
    buyer,
    setup,
    runs,
    call,
    challenge,
    transfers,
    persist,
    pay: async (seller, payer = buyer) => sign(payer, await challenge(seller)),

    /** Keeps runs from finishing until the returned function is called. */
    pauseRuns() {
      const { promise, resolve } = Promise.withResolvers()
      paused = promise
      return resolve
    },

    /** Moves the chain's clock and the seller's. The chain must be this test's own. */
    async skipAhead(seconds) {
      setup.clockOffsetMs += seconds * 1000
      await chain.client.increaseTime({ seconds })
      await chain.mine(3)
    },

    /** The promise: the result of the last run, and the receipt of the only transfer. */
    async assertServed(result, { runCount = 1 } = {}) {
      assert.deepEqual(result.content, [{ type: 'text', text: `Goods of run ${runCount}` }])
      assert.equal(runs.length, runCount)
      const { transaction } = receiptOf(result)
      assert.deepEqual(await transfers(), [
        { from: buyer.address, to: payTo, value: 50_000n, transaction },
      ])
    },
  }
}
