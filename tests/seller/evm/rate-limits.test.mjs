// Sellers and payers whose node refuses requests beyond a rate.

import assert from 'node:assert/strict'
import { text } from 'node:stream/consumers'
import { after, test } from 'node:test'
import * as farebox from 'farebox'
import { listen, sendJson, sign, startChain } from '../../rig/index.mjs'
import { startSolana } from '../../rig/solana/index.mjs'
import { newSale, receiptOf } from '../interop/chain-sale.mjs'
import { startSeller } from '../interop/sellers.mjs'
import { openSolanaShop } from '../solana/solana-seller.mjs'
import { newRelayer, openOn } from './chain-shop.mjs'

const chain = await startChain()
after(chain.stop)

const REFUSALS = [
  (response) => response.writeHead(429).end('Too Many Requests'),
  (response) => response.writeHead(429, { 'retry-after': '1' }).end(),
  (response) => sendJson(response, 200, { error: { code: -32016, message: 'over rate limit' } }),
]

/** A proxy for the node at `url`, which refuses in each of the ways in turn. */
async function startProxy(t, url, isRefused) {
  const seen = { refused: 0, methods: [] }
  const proxy = await listen(async (request, response) => {
    const body = await text(request)
    const { method } = JSON.parse(body)
    if (isRefused(method)) return REFUSALS[seen.refused++ % REFUSALS.length](response)
    seen.methods.push(method)
    const headers = { 'content-type': 'application/json' }
    response.end(await (await fetch(url, { method: 'POST', headers, body })).text())
  })
  t.after(proxy.stop)
  return { url: proxy.url, seen }
}

/** Refuses the first request of each method, and whatever exceeds the rate. */
function allowing(perSecond) {
  const known = new Set()
  let times = []
  return (method) => {
    times = times.filter((time) => time > Date.now() - 1000)
    if (known.size < known.add(method).size || times.length >= perSecond) return true
    times.push(Date.now())
    return false
  }
}

test('a payer pays by proof, and its seller checks that, at a node that limits both', async (t) => {
  const node = await startProxy(t, chain.rpcUrl, allowing(Infinity))
  const buyer = await chain.newBuyer({ ether: '1' })
  const shop = openOn(chain, farebox, { rpcUrl: node.url, exact: false, onchainProof: true })
  const payer = farebox.createPayer({
    key: buyer.key,
    onchainProof: true,
    policy: { chains: [{ id: chain.chainId, rpcUrl: node.url }] },
    store: farebox.memoryStore(),
  })
  const callTool = (params) => shop.tool.handleToolCall(params)
  await shop.assertPaid(await payer.callTool({ callTool }, { name: 'forecast' }), buyer)
  assert.ok(node.seen.refused > 5)
})

test('a Solana fee payer settles at a node that limits it', async (t) => {
  const solana = await startSolana()
  t.after(solana.stop)
  const node = await startProxy(t, solana.rpcUrl, allowing(Infinity))
  const relayer = (await solana.newFunded()).key
  const shop = await openSolanaShop(farebox, solana, { relayer, rpcUrl: node.url })
  assert.ok(receiptOf(await shop.call(await shop.pay())))
  assert.deepEqual([shop.seen.errors, node.seen.refused > 2], [[], true])
})

// Last, because starting a Worker replaces the dispatcher that Solana's client fetches with.
for (const [engine, count] of [
  ['native', 200],
  ['python', 40],
  ['workerd', 10],
]) {
  test(`a relayer on ${engine} serves ${count} buyers at once who never resend`, async (t) => {
    const [seller, relayer, node] = await Promise.all([
      startSeller(engine, t),
      newRelayer(chain),
      startProxy(t, chain.rpcUrl, allowing(Math.max(count / 2, 20))),
    ])
    const options = { facilitator: undefined, relayer: relayer.key, rpcUrl: node.url, store: {} }
    const sale = await newSale(t, chain, options)
    const challenge = await sale.challenge(seller)
    const payments = await Promise.all(
      Array.from({ length: count }, () => sign(sale.buyer, challenge)),
    )
    const results = await Promise.all(payments.map((payment) => sale.call(seller, payment)))
    assert.deepEqual(
      results.filter((result) => !receiptOf(result)),
      [],
    )
    assert.equal(await chain.balanceOf(sale.setup.options.payTo), BigInt(count) * 50_000n)
    assert.ok(node.seen.methods.filter((method) => method === 'eth_chainId').length < count / 2)
  })
}
