// Doubts at nodes that allow only a few blocks of logs at a time.

import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import { onEachEngine } from '../../rig/engines.mjs'
import { faults, sign, startRig } from '../../rig/index.mjs'
import { troubleOf } from '../../rig/shop.mjs'
import { newPermitBuyer, openOn, sharedStore } from './chain-shop.mjs'

const { chain, facilitator, stop } = await startRig()
after(stop)
const buyer = await newPermitBuyer(chain)

/** The most blocks that each allows, and its refusal's status, code and words. */
const PROVIDERS = {
  QuickNode: [5, 413, -32615, 'eth_getLogs is limited to a 5 range, upgrade from discover plan'],
  Alchemy: [
    10,
    400,
    -32600,
    'Under the Free tier plan, you can make eth_getLogs requests with up to a 10 block range.',
  ],
  HyperEVM: [50, 200, -32602, 'query exceeds max block range 50'],
  'a node without logs': [0, 200, -32601, 'the method eth_getLogs does not exist'],
}

/** A `fetch` to the facilitator and to that provider, which counts what a Worker would. */
function reach(provider) {
  const [range, status, code, message] = PROVIDERS[provider]
  const network = { isDown: false, requests: 0 }
  network.fetch = async (url, init) => {
    network.requests += 1
    if (url.startsWith(facilitator.url)) return fetch(url, init)
    if (network.isDown) throw new Error('The node is down.')
    const call = JSON.parse(init.body)
    const [filter] = call.params
    if (call.method === 'eth_getLogs' && filter.toBlock - filter.fromBlock >= range) {
      return Response.json({ error: { code, message } }, { status })
    }
    if (provider === 'HyperEVM' && ['eth_call', 'eth_getCode'].includes(call.method)) {
      call.params[1] = 'latest'
    }
    return fetch(url, { ...init, body: JSON.stringify(call) })
  }
  return network
}

const RAILS = { 'an authorization': {}, 'a permit': { exact: { method: 'permit2' } } }

onEachEngine((engine) => {
  for (const [rail, options] of Object.entries(RAILS)) {
    const open = ({ fetch }, more) =>
      openOn(chain, engine, { facilitator: facilitator.url, fetch, ...options, ...more })

    for (const provider of ['QuickNode', 'Alchemy', 'HyperEVM']) {
      test(`${rail} whose answer is lost is found at ${provider}, within a Worker's requests`, async () => {
        const network = reach(provider)
        const store = sharedStore(() => network.requests++)
        // The reconciler's requests are not the call's.
        const shop = open(network, { store, [Symbol.for('farebox.foreground')]: true })
        const payment = await sign(buyer, await shop.challenge())
        await chain.mine(30)
        facilitator.inject(faults.paidThenDrop)
        network.isDown = true
        assert.equal(troubleOf(await shop.call(payment)), 'settlement_pending')
        await chain.mine(70)
        Object.assign(network, { isDown: false, requests: 0 })
        await shop.assertPaid(await shop.call(payment), buyer)
        assert.ok(network.requests <= 50, `${network.requests} requests`)
      })
    }

    test(`${rail} is found by the facilitator's hash, after a restart and without logs`, async () => {
      const network = reach('a node without logs')
      let transaction
      async function settle({ paymentPayload, paymentRequirements }) {
        if (transaction) throw new Error('The facilitator is down.')
        const { official } = facilitator
        transaction = (await official.settle(paymentPayload, paymentRequirements)).transaction
        return { success: false, errorReason: 'settlement_pending', transaction }
      }
      const first = open(network, { facilitator: { settle }, store: sharedStore() })
      const payment = await sign(buyer, await first.challenge())
      network.isDown = true
      assert.equal(troubleOf(await first.call(payment)), 'settlement_pending')
      network.isDown = false
      const { store, payTo } = first.options
      const second = open(network, { facilitator: { settle }, store, payTo })
      await second.assertPaid(await second.call(payment), buyer)
    })

    test(`a payer learns at QuickNode that ${rail} was paid, though its seller denies it`, async () => {
      const shop = open({ fetch })
      const { key } = await newPermitBuyer(chain)
      const payer = engine.createPayer({
        key,
        policy: { chains: [chain.preset] },
        rpcUrl: chain.rpcUrl,
        store: engine.memoryStore(),
        fetch: reach('QuickNode').fetch,
      })
      async function callTool(params) {
        await shop.tool.handleToolCall(params)
        await chain.mine(20)
        return shop.tool.handleToolCall({ name: 'forecast' })
      }
      await assert.rejects(payer.callTool({ callTool }, { name: 'forecast' }))
      const [[{ transaction }], [entry]] = [await shop.transfers(), await payer.history()]
      assert.deepEqual([entry.status, entry.transaction], ['paid', transaction])
    })
  }
})
