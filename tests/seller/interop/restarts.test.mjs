// Programs that name no store, on a chain with Base's id.

import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import { requirePayment } from 'farebox'
import { listen, newDataFolder, python, startChild, startRig, until } from '../../rig/index.mjs'
import { offerOf, payByProof } from '../../rig/proof.mjs'
import { assertRefused, newSale, receiptOf } from './chain-sale.mjs'
import { startSeller } from './sellers.mjs'

const { chain, gateOptions, stop } = await startRig({ chainId: 8453 })
after(stop)

const NO_STORE = { store: {}, leaseSeconds: 2 }
const newMachine = () => ({ env: { FAREBOX_DATA_DIR: newDataFolder() } })

describe('a seller', { concurrency: 2 }, () => {
  for (const engine of ['native', 'python']) {
    test(`killed during a run is restarted, and its buyer collects: ${engine}`, async (t) => {
      const [sale, machine] = [await newSale(t, chain, NO_STORE), newMachine()]
      const seller = await startSeller(engine, t, machine)
      const payment = await sale.pay(seller)
      const finishRuns = sale.pauseRuns()
      const cutOff = assert.rejects(sale.call(seller, payment))
      await until(() => sale.runs.length)
      await seller.stop()
      await cutOff
      finishRuns()
      const result = await sale.persist(await startSeller(engine, t, machine), payment)
      await sale.assertServed(result, { runCount: 2 })
    })
  }

  for (const [here, there] of [
    ['native', 'python'],
    ['python', 'wasm'],
  ]) {
    test(`in ${there} does not serve what ${here} served on another machine`, async (t) => {
      const sale = await newSale(t, chain, NO_STORE)
      const sellers = await Promise.all([here, there].map((engine) => startSeller(engine, t)))
      const payment = await sale.pay(sellers[0])
      const result = await sale.call(sellers[0], payment)
      assertRefused(await sale.call(sellers[1], payment), 'tx_already_used')
      await sale.assertServed(result)
    })

    test(`in ${there} takes a proof from before its start, if its file is older`, async (t) => {
      const [sale, machine] = [await newSale(t, chain, NO_STORE), newMachine()]
      sale.setup.options.onchainProof = true
      const first = await startSeller(here, t, machine)
      const offer = offerOf(await sale.challenge(first))
      // The chain's clock may be a second behind, and the next file must be later still.
      const nextSecond = async () => {
        const due = Date.now() + 1000
        await until(async () => {
          await chain.mine()
          return (await chain.client.getBlock()).timestamp * 1000n > due
        })
      }
      await nextSecond()
      const proof = await payByProof(chain, await chain.newBuyer({ ether: '1' }), offer)
      const { timestamp } = await chain.client.getBlock()
      await first.stop()
      await until(() => Date.now() > (Number(timestamp) + 1) * 1000)

      const [fresh, restarted] = await Promise.all(
        [newMachine(), machine].map((where) => startSeller(there, t, where)),
      )
      assertRefused(await sale.call(fresh, proof), 'payment_expired')
      assert.equal(receiptOf(await sale.call(restarted, proof)).transaction, proof.payload.txHash)
    })
  }
})

const PAYERS = {
  node: [
    process.execPath,
    '--input-type=module',
    '-e',
    `import { createPayer } from 'farebox'
    const { KEY: key, RPC_URL: rpcUrl, SHOP } = process.env
    const payer = createPayer({ key, rpcUrl, policy: { chains: ['base'], maxTotal: '0.10' } })
    const buy = () => payer.fetch(SHOP).then((reply) => reply.text(), (error) => error.rule)
    console.log('got', await buy(), await buy(), await buy())`,
  ],
  python: [
    python,
    '-c',
    `from os import environ
import httpx
from farebox import PaymentDeclinedError, create_payer
policy = {"chains": ["base"], "max_total": "0.10"}
payer = create_payer(key=environ["KEY"], rpc_url=environ["RPC_URL"], policy=policy)
def buy():
    try:
        return httpx.Client(transport=payer.transport()).get(environ["SHOP"]).text
    except PaymentDeclinedError as error:
        return error.rule
print("got", buy(), buy(), buy())`,
  ],
}

describe('a payer', { concurrency: 2 }, async () => {
  const charge = requirePayment(gateOptions())
  const shop = await listen((request, response) =>
    charge(request, response, () => response.end('goods')),
  )
  after(shop.stop)

  async function run(language, { key }, machine) {
    const [command, ...args] = PAYERS[language]
    const env = { ...machine.env, KEY: key, RPC_URL: chain.rpcUrl, SHOP: shop.url }
    const { match, exited } = await startChild(command, args, { ready: /got (.*)\n/, env })
    await exited
    return match[1]
  }
  const [BUYS_TWO, BUYS_NONE] = ['goods goods MAX_TOTAL', 'MAX_TOTAL MAX_TOTAL MAX_TOTAL']
  const spent = async ({ address }) => 100_000_000n - (await chain.balanceOf(address))

  for (const language of Object.keys(PAYERS)) {
    test(`that is run three times spends its maxTotal once: ${language}`, async () => {
      const [wallet, machine] = [await chain.newBuyer(), newMachine()]
      for (const outcome of [BUYS_TWO, BUYS_NONE, BUYS_NONE]) {
        assert.equal(await run(language, wallet, machine), outcome)
      }
      assert.equal(await spent(wallet), 100_000n)
    })
  }

  test('has one budget for each wallet, across processes and languages', async () => {
    const [wallets, machine] = [[await chain.newBuyer(), await chain.newBuyer()], newMachine()]
    const runs = wallets.flatMap((it) => ['node', 'python'].map((each) => run(each, it, machine)))
    await Promise.all(runs)
    assert.deepEqual(await Promise.all(wallets.map(spent)), [100_000n, 100_000n])
  })
})
