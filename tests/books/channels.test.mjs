// Vouchers' sales in the books, the commands and the dashboard, and their refunds. The tests
// follow one shop in order. Set SCREENSHOTS to a folder to keep pictures of the dashboard.

import assert from 'node:assert/strict'
import { join } from 'node:path'
import { after, test } from 'node:test'
import { createMcpPaymentTool, createPaymentGate } from 'farebox'
import { sqliteStore } from 'farebox/sqlite'
import { channelBuyer } from '../rig/channels/index.mjs'
import { launchChromium } from '../rig/chromium.mjs'
import { newDataFolder, sign, startRig, startServer, until } from '../rig/index.mjs'
import { COMMANDS, run, runBoth } from './command-support.mjs'

const { chain, gateOptions, stop } = await startRig()
after(stop)
const [path, wallet, errors] = [join(newDataFolder(), 'shop.db'), await chain.newBuyer(), []]
const options = gateOptions()
const gate = createPaymentGate({
  ...options,
  store: sqliteStore(path),
  channels: true,
  refunds: { key: wallet.key, afterSeconds: 0 },
  watchSeconds: 0,
  onError: (_, { code }) => errors.push(code),
})

/** Sells one call, to a buyer who may hang up during the run. */
async function sell(name, { hangsUp = false, byVoucher = true } = {}) {
  const [payer, caller] = [await chain.newBuyer(), new AbortController()]
  function fulfill() {
    if (hangsUp) caller.abort()
    return []
  }
  const { handleToolCall } = createMcpPaymentTool({ gate, fulfill })
  const challenge = (await handleToolCall({ name })).structuredContent
  const payment = await (byVoucher
    ? channelBuyer(chain, payer).sign(challenge)
    : sign(payer, challenge))
  await handleToolCall({ name, _meta: { 'x402/payment': payment } }, { signal: caller.signal })
  const read = async () => (await gate.sales({ tool: name })).sales[0]
  const repaid = async () =>
    (await chain.transfers({ from: wallet.address, to: payer.address })).map(({ value }) => value)
  return { ...(await read()), config: payment.payload.channelConfig, read, repaid }
}

const sales = async (line) =>
  (await runBoth(['sales', ...line.split(' ').filter(Boolean), '--store', path])).stdout

function refund(command, { id }, ...more) {
  const place = ['--store', path, '--rpc-url', options.rpcUrl, '--facilitator', options.facilitator]
  return run(command, ['refund', id, ...place, ...more], {
    env: { FAREBOX_REFUND_KEY: wallet.key },
  })
}

const lost = await sell('lost')
await chain.channels.startWithdrawal(lost.config)
await chain.passTime(lost.config.withdrawDelay + 1)
await chain.channels.finalizeWithdrawal(lost.config)
await chain.resetTime()
const claimed = await sell('claimed')
await gate.claimChannels()
const [unclaimed, plain] = [await sell('unclaimed'), await sell('plain', { byVoucher: false })]

test('both commands show what is unclaimed and what is lost', async () => {
  const [table, totals, csv, sums] = await Promise.all(
    ['', 'totals', '--csv', 'totals --csv'].map(sales),
  )
  assert.deepEqual(
    table.match(/delivered.*?(?= +0\.05 USDC)/g).map((it) => it.split(/ +/)[1]),
    [undefined, 'unclaimed', 'claimed', 'lost'],
  )
  assert.match(totals, /Owed +Lost +Net +Unclaimed\n.* 4 +0.20 +0.00 +0.00 +0.05 +0.15 +0.05\n/)
  assert.doesNotMatch(await sales('totals --tool claimed'), /Lost|Unclaimed/)
  assert.deepEqual(
    csv.split('\r\n', 5).map((line) => line.split(',').slice(13).join()),
    [
      'transaction,refundTransaction,refundReason,channel,unclaimedFormatted,lostFormatted',
      `${plain.transaction},,,,0,0`,
      `,,,${unclaimed.channel.id},0.05,0`,
      `,,,${claimed.channel.id},0,0`,
      `,,,${lost.channel.id},0,0.05`,
    ],
  )
  assert.match(sums, /netFormatted,unclaimedFormatted,lostFormatted\r\n.*,0.15,0.05,0.05\r\n$/)
})

test('the dashboard shows them too, and a channel in place of a transaction', async (t) => {
  const [program, ...args] = COMMANDS.npm
  const [browser, server] = await Promise.all([
    launchChromium(),
    startServer(program, [...args, 'dashboard', '--store', path]),
  ])
  t.after(() => Promise.all([browser.close(), server.stop()]))
  const page = await browser.newPage({ viewport: { width: 360, height: 740 } })
  async function shown(name) {
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360)
    for (const width of process.env.SCREENSHOTS ? [1100, 360] : []) {
      await page.setViewportSize({ width, height: 740 })
      const file = join(process.env.SCREENSHOTS, `${name}-${width}.png`)
      await page.screenshot({ path: file, fullPage: true })
    }
    return page.locator('main').innerText()
  }
  await page.goto(server.url)
  const [home, overview] = [page.url(), await shown('overview')]
  assert.match(overview, /Net revenue\s+0.15 USDC.*Unclaimed\s+0.05 USDC.*Lost\s+0.05 USDC/s)
  assert.deepEqual(overview.match(/(?<=Delivered )\w+/g), ['unclaimed', 'lost'])

  await page.goto(new URL(`sales?q=${unclaimed.id}`, home).href)
  const facts = await shown('sale')
  assert.match(facts, new RegExp(`Channel\\s+${unclaimed.channel.id}\\s+Unclaimed\\s+0.05 USDC`))
  assert.doesNotMatch(facts, /Transaction/)
  await page.goto(new URL(`sales?q=${lost.id}`, home).href)
  assert.doesNotMatch(await shown('lost'), /farebox refund/)
})

test("a voucher's sale is refunded when asked, unless it is lost", async () => {
  assert.equal((await gate.refund(claimed.id, { amount: '0.02' })).state, 'refunded')
  assert.equal((await refund('npm', claimed, '--yes')).status, 0)
  assert.deepEqual(await claimed.repaid(), [20_000n, 30_000n])
  const { stdout } = await refund('wheel', unclaimed, '--yes')
  assert.match(stdout, /0.05 USDC of it has yet to reach you.*Refunded 0.05 USDC/s)
  assert.deepEqual(await unclaimed.repaid(), [50_000n])

  await assert.rejects(gate.refund(lost.id), { code: 'refund_refused' })
  const refused = await refund('npm', lost)
  assert.deepEqual([refused.status, refused.stdout], [1, ''])
  assert.match(refused.stderr, /withdrew the money before it was claimed/)
  assert.deepEqual(await lost.repaid(), [])
})

test('an owed voucher is refunded unasked only after its claim', async () => {
  const owed = await sell('owed', { hangsUp: true })
  await gate.reconcile()
  const waiting = await owed.read()
  assert.deepEqual([waiting.state, waiting.channel.unclaimed], ['owed', '50000'])
  assert.deepEqual(await owed.repaid(), [])

  await gate.claimChannels()
  await gate.reconcile()
  await until(async () => (await owed.read()).state === 'refunded')
  assert.deepEqual(await owed.repaid(), [50_000n])
  assert.deepEqual(errors, ['voucher_lost'])
})
