// The wheel's `inspect` and `history` are held to the npm package's.

import assert from 'node:assert/strict'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { createPayer, createPaymentGate, requirePayment } from 'farebox'
import { sqliteStore } from 'farebox/sqlite'
import { run, runBoth, runEach } from '../../books/command-support.mjs'
import { listen, pythonMcp1, sign } from '../../rig/index.mjs'
import { sellerHandler } from './mcp-seller.mjs'
import { atEnd, chain, folder, gateOptions } from './support.mjs'

const options = gateOptions({ description: 'Marées' })
const gate = createPaymentGate(options)
const [charge, mcp] = [requirePayment({ gate }), sellerHandler(options)]
const shop = await listen((request, response) =>
  request.url === '/mcp' ? mcp(request, response) : charge(request, response, () => response.end()),
)
atEnd(shop.stop)
const buyer = await chain.newBuyer()
const env = {
  FAREBOX_CHAINS: chain.preset,
  FAREBOX_RPC_URL: chain.rpcUrl,
  FAREBOX_DATA_DIR: folder,
}
const both = (line, more) => runBoth(line.split(' '), { env, ...more })

const store = sqliteStore(join(folder, 'ledger.db'))
const policy = { chains: [chain.preset] }
const payer = createPayer({
  key: buyer.key,
  policy,
  rpcUrl: chain.rpcUrl,
  store,
  ledger: 'default',
})
await payer.fetch(`${shop.url}/tides`)

describe('both commands', { concurrency: 2 }, () => {
  test('have the same flags', async () => {
    for (const name of [
      'inspect',
      'history',
      'close-channels',
      'sales',
      'sales totals',
      'refund',
      'dashboard',
    ]) {
      const flagsOf = ({ stdout }) => new Set(stdout.match(/(?<=^ {2}(-\w, )?)--[\w-]+/gm))
      const [npm, wheel] = (await runEach([...name.split(' '), '--help'])).map(flagsOf)
      assert.ok(npm.size > 2)
      assert.deepEqual(wheel, npm, name)
    }
  })

  test('print the same history', async () => {
    assert.match((await both('history')).stdout, /0.05 USDC +paid/)
    assert.equal(JSON.parse((await both('history --json --limit 1')).stdout).length, 1)
  })

  test("explain a URL's challenge and a payment alike", async () => {
    const url = await both(`inspect ${shop.url}/tides --json --expires-at 2020-01-31`)
    assert.deepEqual([url.status, url.stdout.includes('Marées')], [2, true])
    const input = JSON.stringify(await sign(buyer, (await gate.challenge()).challenge))
    assert.match((await both(`inspect - --against ${shop.url}`, { input })).stdout, /Nothing was/)
    assert.match((await both('inspect - --max-total lots')).stderr, /^farebox: --max-total must/)
  })

  test("explain a tool's challenge alike, with either MCP SDK", async () => {
    const line = `inspect ${shop.url}/mcp --tool forecast --data {"city":"Oslo"} --max-amount 0.01`
    const explained = await both(line)
    assert.match(explained.stdout, /0.05 USDC is more than --max-amount/)
    assert.deepEqual(await run([pythonMcp1, '-m', 'farebox'], line.split(' '), { env }), explained)
  })
})
