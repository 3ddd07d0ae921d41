// Rails whose contracts a chain lacks, and what an offer says of its token.

import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import {
  PERMIT2_ADDRESS,
  x402ExactPermit2ProxyAddress,
  x402UptoPermit2ProxyAddress,
} from '@x402/evm'
import * as farebox from 'farebox'
import { onEachEngine } from '../../rig/engines.mjs'
import { newAddress, sign, startRig } from '../../rig/index.mjs'
import { offline, text, troubleOf } from '../../rig/shop.mjs'
import { newPermitBuyer, newRelayer, openOn } from './chain-shop.mjs'

const { chain, facilitator, stop } = await startRig({ chainId: 143 })
after(stop)
const buyer = await newPermitBuyer(chain)
const plain = await chain.deploy('PlainToken')

const PERMIT = { exact: { method: 'permit2' } }

/** Stands in for the preset's public endpoint. */
const toRig = (url, init) => fetch(url.startsWith(facilitator.url) ? url : chain.rpcUrl, init)

const open = (engine, options) =>
  openOn(chain, engine, {
    chain: 'monad',
    facilitator: facilitator.url,
    rpcUrl: undefined,
    fetch: toRig,
    ...options,
  })

/** Takes a contract off the chain, and gives the function that puts it back. */
async function remove(t, address) {
  const bytecode = await chain.client.getCode({ address })
  const restore = () => chain.client.setCode({ address, bytecode })
  t.after(restore)
  await chain.client.setCode({ address, bytecode: '0x' })
  return restore
}

const schemesOf = async (shop) => (await shop.challenge()).accepts.map(({ scheme }) => scheme)

onEachEngine((engine) => {
  for (const [name, address, options] of [
    ['the exact proxy', x402ExactPermit2ProxyAddress, PERMIT],
    ['the upto proxy', x402UptoPermit2ProxyAddress, { upto: true }],
    ['Permit2', PERMIT2_ADDRESS, PERMIT],
  ]) {
    test(`without ${name} its rail is neither offered nor served, until it is deployed`, async (t) => {
      const payTo = newAddress()
      const payment = await sign(buyer, await open(engine, { ...options, payTo }).challenge())
      const restore = await remove(t, address)
      const shop = open(engine, { ...options, payTo })
      facilitator.reset()
      assert.equal(await shop.challenge(), undefined)
      assert.match(shop.seen.errors[0].message, new RegExp(`No contract .* ${address}`))
      assert.equal(troubleOf(await shop.call(payment)), 'chain_unavailable')
      assert.deepEqual([shop.seen.runs, facilitator.requestsTo('settle')], [[], []])
      await restore()
      shop.skip(61)
      await shop.assertPaid(await shop.call(payment), buyer)
    })
  }

  test('the rails that have their contracts are still offered', async (t) => {
    await remove(t, x402UptoPermit2ProxyAddress)
    assert.deepEqual(await schemesOf(open(engine, { exact: true, upto: true })), ['exact'])
  })

  test("a facilitator's success for a receipt with no logs is not served", async () => {
    const settle = async () => ({
      success: true,
      transaction: (await chain.receipt(await chain.broadcast({ to: newAddress() })))
        .transactionHash,
    })
    const shop = open(engine, { ...PERMIT, facilitator: { settle, timeoutSeconds: 2 } })
    const result = await shop.call(await sign(buyer, await shop.challenge()))
    assert.equal(troubleOf(result), 'settlement_pending')
    assert.deepEqual([shop.seen.runs, shop.seen.paid], [[], []])
    assert.match(shop.seen.errors[0].message, /moved none of the payer's tokens/)
  })

  test('a payer neither approves nor signs for a missing proxy, and takes another offer', async (t) => {
    const challenge = await open(engine, { exact: true, upto: true }).challenge()
    const [exact, upto] = challenge.accepts
    const permit = { ...exact, extra: { ...exact.extra, assetTransferMethod: 'permit2' } }
    const { key, address } = await chain.newBuyer({ ether: '1' })
    const policy = { chains: ['monad'] }
    const store = engine.memoryStore()
    const payer = engine.createPayer({ key, policy, store, approvePermit2: true, fetch: toRig })
    const sent = []
    const selling = (accepts) => ({
      async callTool({ _meta }) {
        if (_meta?.['x402/payment']) sent.push(_meta['x402/payment'].accepted.scheme)
        const asking = { isError: true, content: [], structuredContent: { ...challenge, accepts } }
        return sent.length > 0 ? { content: text('served') } : asking
      },
    })
    await remove(t, x402ExactPermit2ProxyAddress)
    await assert.rejects(payer.callTool(selling([permit]), { name: 'forecast' }), {
      message: new RegExp(`No contract is deployed at ${x402ExactPermit2ProxyAddress}`),
    })
    assert.deepEqual([sent, await chain.client.getTransactionCount({ address })], [[], 0])
    await payer.callTool(selling([permit, upto]), { name: 'forecast' })
    assert.deepEqual(sent, ['upto'])
  })

  test("Permit2 and upto offers name the token's domain, or say that it has none", async () => {
    const lenient = await chain.deploy('LenientToken', 'Global Dollar')
    for (const [token, domain] of [
      ['USDC', ['USDC', '2']],
      [{ address: lenient.address, decimals: 6 }, ['Global Dollar', '1']],
      [{ address: plain.address, decimals: 18 }, ['', '']],
    ]) {
      const { accepts } = await open(engine, { ...PERMIT, upto: true, token }).challenge()
      assert.deepEqual(
        accepts.map(({ extra }) => [extra.name, extra.version]),
        [domain, domain],
      )
    }
  })

  test("decimals that are not the token's make no offer, and fail the self-test", async () => {
    const shop = open(engine, { token: { address: plain.address, decimals: 6 } })
    assert.equal(await shop.challenge(), undefined)
    assert.deepEqual(shop.errorCodes(), ['token_decimals_wrong'])
    assert.match((await shop.gate.selfTest()).error, /has 18 decimals, not 6/)
  })
})

test("zkSync cannot have x402's proxies, so nothing there relies on Permit2", async () => {
  const create = (options) =>
    farebox.createPaymentGate(offline(farebox, { chain: 'zksync', token: 'USDT', ...options }))
  for (const options of [{}, { token: 'USDC', ...PERMIT }, { token: 'USDC', upto: true }]) {
    assert.throws(() => create(options), { name: 'ConfigError', message: /Permit2 do not exist/ })
  }
  const { accepts } = (await create({ onchainProof: true }).challenge()).challenge
  assert.deepEqual(
    accepts.map(({ scheme }) => scheme),
    ['onchain-proof-signed'],
  )
  const { kinds } = await farebox
    .createFacilitator({
      chain: 'zksync',
      relayer: (await newRelayer(chain)).key,
      payTo: newAddress(),
      store: farebox.memoryStore(),
      fetch: () => Promise.reject(new Error('This facilitator has no network.')),
    })
    .supported()
  assert.deepEqual(
    kinds.map(({ scheme }) => scheme),
    ['exact'],
  )
})
