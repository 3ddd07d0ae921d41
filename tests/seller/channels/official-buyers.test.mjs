// The official channel buyers pay our sellers, and the books are held to the chain's balances.

import assert from 'node:assert/strict'
import { join } from 'node:path'
import { after, describe, test } from 'node:test'
import { createFacilitator } from 'farebox'
import { channelBuyer, pythonChannelBuyer } from '../../rig/channels/index.mjs'
import { listen, newDataFolder, python, startRig, startServer, until } from '../../rig/index.mjs'

const { chain, gateOptions, stop } = await startRig()
after(stop)
const starters = {
  TypeScript: () => startServer(process.execPath, ['tests/seller/channels/sellers/node.mjs']),
  Python: () => startServer(python, ['tests/seller/channels/sellers/seller.py']),
}
const newKey = async () => (await chain.newBuyer({ units: 0, ether: '1' })).key
const ours = createFacilitator({
  chain: chain.preset,
  rpcUrl: chain.rpcUrl,
  relayer: await newKey(),
  payTo: '*',
})
const ourFacilitator = await listen(ours.listener)
after(ourFacilitator.stop)
const settlers = {
  'the official facilitator': {},
  'our facilitator': { facilitator: ourFacilitator.url },
  'a relayer': { facilitator: undefined, relayer: await newKey() },
}

// It takes seconds to start, and its channel differs from one seller to the next.
const pythonAccount = await chain.newBuyer()
const pythonBuyer = pythonChannelBuyer(chain, pythonAccount, { deposit: 2500 })
after(pythonBuyer.stop)

function shopAt(seller, setup) {
  const base = `${seller.url}/${Buffer.from(JSON.stringify(setup)).toString('base64url')}`
  const ask = async (action) => (await (await fetch(`${base}/${action}`)).json())[0]
  return { url: `${base}/paid`, claim: () => ask('claim'), totals: () => ask('totals') }
}

const channelOptions = (more) => gateOptions({ amount: '0.001', channels: true, ...more })

for (const [language, start] of Object.entries(starters)) {
  const seller = await start()
  after(seller.stop)

  describe(`a ${language} seller`, () => {
    for (const [settler, settlement] of Object.entries(settlers)) {
      test(`is paid to the unit by both official buyers, through ${settler}`, async () => {
        const options = channelOptions(settlement)
        const shop = shopAt(seller, { options })
        const account = await chain.newBuyer()
        const buyers = [
          [channelBuyer(chain, account, { deposit: 2500 }), account.address],
          [pythonBuyer, pythonAccount.address],
        ]
        let earned = 0n
        for (const [buyer, address] of buyers) {
          const before = await chain.balanceOf(address)
          const statuses = []
          // The first fails after its deposit has landed, and the last needs a top-up.
          for (const query of ['?status=500', '', '?charge=300', '?status=500', '', '']) {
            statuses.push((await buyer.fetch(shop.url + query)).status)
          }
          assert.deepEqual(statuses, [500, 200, 200, 500, 200, 200])
          assert.equal(before - (await chain.balanceOf(address)), 5000n)
          assert.equal((await shop.totals()).unclaimed, '3300')

          assert.equal((await buyer.refund(shop.url, 200)).amount, '200')
          assert.equal((await buyer.fetch(shop.url)).status, 200)
          assert.equal((await shop.claim()).amount, '4300')
          assert.equal((await buyer.refund(shop.url)).amount, '500')
          earned += 4300n
          assert.equal(before - (await chain.balanceOf(address)), 4300n)
          assert.equal(await chain.balanceOf(options.payTo), earned)
          const { amount, unclaimed, lost } = await shop.totals()
          assert.deepEqual([amount, unclaimed, lost], [`${earned}`, '0', '0'])
        }
      })
    }

    test('claims before a withdrawal matures, although it was down when that began', async (t) => {
      const setup = { options: channelOptions(), sqlite: join(newDataFolder(), 'shop.db') }
      const [first, buyer] = [await start(), channelBuyer(chain, await chain.newBuyer())]
      t.after(first.stop)
      for (const _ of [1, 2])
        assert.equal((await buyer.fetch(shopAt(first, setup).url)).status, 200)
      await first.stop()
      await chain.channels.startWithdrawal(buyer.config(), 1_000_000n)

      const shop = shopAt(seller, setup)
      await until(async () => (await shop.totals()).unclaimed === '0')
      assert.equal(await chain.balanceOf(setup.options.payTo), 2000n)
      const refused = await buyer.fetch(shop.url)
      assert.match(atob(refused.headers.get('payment-required')), /withdrawal_pending/)
    })
  })
}

test('a deposit by Permit2 opens a channel too', async (t) => {
  const seller = await starters.TypeScript()
  t.after(seller.stop)
  for (const settlement of Object.values(settlers)) {
    const options = channelOptions({ ...settlement, exact: { method: 'permit2' } })
    const [shop, account] = [shopAt(seller, { options }), await chain.newBuyer()]
    await chain.approvePermit2(account)
    assert.equal((await channelBuyer(chain, account).fetch(shop.url)).status, 200)
    assert.equal((await shop.claim()).amount, '1000')
  }
})
