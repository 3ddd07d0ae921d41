import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { after, before, describe, test } from 'node:test'
import { promisify } from 'node:util'
import { connect, servers } from '../../../examples/demo/servers.mjs'
import { root, sign, startRig, until } from '../../rig/index.mjs'
import { challengeOf, receiptOf, statusOf } from './chain-sale.mjs'

const { chain, facilitator, gateOptions, stop } = await startRig()
after(stop)

test('the demo pays all three servers once, runs out of a budget, and refunds a sale', async () => {
  const demo = ['examples/demo/main.mjs']
  const { stdout } = await promisify(execFile)(process.execPath, demo, { cwd: root })
  assert.equal(stdout.match(/Challenge +0\.05 USDC to 0x/g).length, 3)
  assert.equal(stdout.match(/Receipt +transaction 0x[0-9a-f]{64}/g).length, 3)
  assert.equal(stdout.match(/Sent again +Clear skies in Lisbon/g).length, 3)
  assert.equal(stdout.match(/Other city +tx_already_used/g).length, 3)
  assert.match(stdout, /buyer 0\.85 USDC, seller 0\.05 USDC\n/)
  assert.match(
    stdout,
    /Quito +Payment declined: .* 0\.02 of 0\.12 USD left\.\n +Wallet +99\.9 USDC/,
  )
  assert.match(stdout, /owed +0\.05 USDC +base-sepolia +radar.*Refunded 0\.05 USDC in transaction/s)
  assert.match(stdout, /began with 1 USDC, and has 0\.9\.\n$/)
})

for (const name of Object.keys(servers)) {
  describe(name, () => {
    let server
    before(async () => {
      server = await connect(name, gateOptions())
    })
    after(() => server?.close())

    const forecast = (city, payment, options) =>
      server.client.callTool(
        { name: 'forecast', arguments: { city }, _meta: { 'x402/payment': payment } },
        options,
      )
    const pay = async (buyer) => sign(buyer, challengeOf(await forecast('Oslo')))
    const persist = (city, payment) =>
      until(async () => {
        const result = await forecast(city, payment)
        return !statusOf(result)?.retryable && result
      })

    test('50 concurrent different payments each buy their own result', async () => {
      const buyer = await chain.newBuyer()
      const cities = Array.from({ length: 50 }, (_, index) => `Zürich ${index}`)
      const payments = await Promise.all(cities.map(() => pay(buyer)))
      const results = await Promise.all(cities.map((city, i) => forecast(city, payments[i])))
      assert.deepEqual(
        results.map(({ content }) => content[0].text),
        cities.map((city) => `Clear skies in ${city}.`),
      )
      assert.deepEqual(
        results.map((result) => receiptOf(result).transaction).sort(),
        (await chain.transfers({ from: buyer.address })).map((paid) => paid.transaction).sort(),
      )
    })

    test('a call cancelled during settlement can be collected', async () => {
      facilitator.reset()
      const buyer = await chain.newBuyer()
      const payment = await pay(buyer)
      const settlement = facilitator.hold()
      const caller = new AbortController()
      const cancelled = forecast('Oslo', payment, { signal: caller.signal })
      await settlement.arrived
      caller.abort()
      await assert.rejects(cancelled)
      await server.client.listTools()
      settlement.release()

      assert.equal((await persist('Oslo', payment)).content[0].text, 'Clear skies in Oslo.')
      assert.equal((await chain.transfers({ from: buyer.address })).length, 1)
      assert.equal(facilitator.requestsTo('settle').length, 1)
    })
  })
}
