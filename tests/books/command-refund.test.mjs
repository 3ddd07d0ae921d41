import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { after, describe, test } from 'node:test'
import { createMcpPaymentTool, createPaymentGate } from 'farebox'
import { sqliteStore } from 'farebox/sqlite'
import { faults, newDataFolder, sign, startRig } from '../rig/index.mjs'
import { startSolana } from '../rig/solana/index.mjs'
import { hashOf, run } from './command-support.mjs'

const [{ chain, facilitator, gateOptions, stop }, solana] = await Promise.all([
  startRig(),
  startSolana(),
])
after(() => Promise.all([stop(), solana.stop()]))

/** Makes one sale, and gives the means to refund it. */
async function sell(options, pay, key) {
  const path = join(newDataFolder(), 'shop.db')
  const gate = createPaymentGate({ ...options, store: sqliteStore(path), watchSeconds: 0 })
  const tool = createMcpPaymentTool({ gate, fulfill: () => [{ type: 'text', text: 'Sunny.' }] })
  const payment = await pay((await tool.handleToolCall({ name: 'forecast' })).structuredContent)
  await tool.handleToolCall({ name: 'forecast', _meta: { 'x402/payment': payment } })
  const sale = async () => (await gate.sales()).sales[0]
  const { id } = await sale()
  const refund = (command, line, how) => {
    const place = ['--store', path, '--rpc-url', options.rpcUrl]
    const args = ['refund', id, ...place, '--facilitator', options.facilitator, ...line.split(' ')]
    return run(command, args.filter(Boolean), { env: { FAREBOX_REFUND_KEY: key }, ...how })
  }
  return { sale, refund }
}

describe('refund', { concurrency: 2 }, () => {
  for (const command of ['npm', 'wheel']) {
    test(`${command}: it says what it will send, asks, and never sends twice`, async () => {
      const [buyer, wallet] = [await chain.newBuyer(), await chain.newBuyer()]
      const { sale, refund } = await sell(gateOptions(), (it) => sign(buyer, it), wallet.key)
      const sent = () => chain.transfers({ from: wallet.address, to: buyer.address })

      const [declined, unasked] = [
        await refund(command, '', { typed: '\n' }),
        await refund(command, ''),
      ]
      const proposal = `Refund 0.05 USDC on base-sepolia\n  To +${buyer.address}\n  From +${wallet.address}`
      assert.match(declined.stdout, new RegExp(`${proposal}.*Send it\\?.*Nothing was done`, 's'))
      assert.match(unasked.stderr, /Add --yes/)
      assert.deepEqual([declined.status, unasked.status, await sent()], [1, 1, []])

      const part = '--amount $0.02 --reason late --idempotency-key ticket-7'
      const [first, again] = [
        await refund(command, part, { typed: 'y\n' }),
        await refund(command, part),
      ]
      assert.equal(first.status, 0, first.stdout)
      const line = `Refunded 0.02 USDC in transaction ${(await sent())[0].transaction}\n`
      assert.ok(first.stdout.endsWith(line) && again.stdout.endsWith(line))
      assert.match((await refund(command, '--amount 0.04')).stderr, /0.03 USDC left.*--amount/)

      const file = join(newDataFolder(), 'refund.key')
      writeFileSync(file, `\ufeff${wallet.key}\r\n`)
      const rest = await refund(command, `--yes --key-file ${file}`, { env: {} })
      assert.match(rest.stdout, /Refund 0.03 USDC.*So far +0.02 USDC/s)
      assert.deepEqual(
        (await sent()).map(({ value }) => value),
        [20_000n, 30_000n],
      )
      const { state, refund: made } = await sale()
      assert.deepEqual([state, made.parts[0].reason], ['refunded', 'late'])
    })
  }

  test('it repays a custom token that has no EIP-3009', async () => {
    const token = await chain.deploy('PlainToken')
    const [buyer, wallet] = [await chain.newBuyer(), await chain.newBuyer({ ether: '1' })]
    for (const { address } of [buyer, wallet]) await token.write('mint', address, 10n ** 18n)
    await chain.approvePermit2(buyer, { token: token.address })
    const options = gateOptions({ token: { address: token.address, decimals: 18, symbol: 'PLN' } })
    const { refund } = await sell(options, (it) => sign(buyer, it), wallet.key)
    assert.match((await refund('npm', '--yes')).stdout, /Refunded 0.05 PLN in transaction 0x/)
    assert.equal(await token.read('balanceOf', buyer.address), 10n ** 18n)
  })

  test('it records a refund that was made by hand, with no key', async () => {
    const buyer = await chain.newBuyer()
    const { sale, refund } = await sell(gateOptions(), (it) => sign(buyer, it))
    const { stdout, stderr } = await refund('wheel', `--transaction ${hashOf('by hand')} --yes`)
    assert.match(stdout + stderr, /^Record a refund of 0.05 USDC/)
    assert.equal((await sale()).refund.transaction, hashOf('by hand'))
    assert.match((await refund('npm', `--transaction ${hashOf('another')}`)).stderr, /in whole/)
  })

  test('it repays on Solana', async () => {
    const [buyer, wallet] = [
      await solana.newBuyer(),
      await solana.newBuyer({ lamports: 10n ** 9n }),
    ]
    const options = {
      ...{ chain: 'solana-devnet', token: 'USDC', amount: '0.05', rpcUrl: solana.rpcUrl },
      ...{ payTo: await solana.newSeller(), facilitator: solana.facilitator.url },
    }
    const { refund } = await sell(options, (it) => solana.sign(buyer, it), wallet.key)
    const { stdout, stderr } = await refund('wheel', '--yes')
    assert.match(stdout + stderr, /on solana-devnet.*Refunded 0.05 USDC in transaction \w+\n$/s)
    assert.equal(await solana.balanceOf(buyer.address), 100_000_000n)
  })
})

test('a refund that is still on its way says so, and how to continue it', async () => {
  const [buyer, wallet] = [await chain.newBuyer(), await chain.newBuyer()]
  const { refund } = await sell(gateOptions(), (it) => sign(buyer, it), wallet.key)
  facilitator.inject(faults.error500)
  const stuck = await refund('wheel', '--amount 0.02 --yes')
  assert.deepEqual([stuck.status, stuck.stdout.endsWith('0.02 USDC is on its way.\n')], [2, true])
  const again = await refund(
    'npm',
    `--amount 0.02 ${stuck.stderr.match(/--idempotency-key [\w-]+/)}`,
  )
  assert.match(again.stdout, /no second one is made.\nRefunded 0.02 USDC/)
  assert.equal((await chain.transfers({ from: wallet.address })).length, 1)
})
