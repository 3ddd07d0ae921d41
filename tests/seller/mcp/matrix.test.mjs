// Every runtime, paid on a real chain by buyers that we did not write.

import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { after, describe, test } from 'node:test'
import { promisify } from 'node:util'
import { withX402Client } from 'agents/x402'
import {
  faults,
  officialClient,
  pythonMcp1,
  sign,
  startRig,
  startServer,
  until,
} from '../../rig/index.mjs'
import { challengeOf, connect, RUNTIMES, receiptOf, textOf } from './runtimes.mjs'

const { chain, facilitator, gateOptions, stop } = await startRig()
const env = { GATE: JSON.stringify(gateOptions()) }
const buyer = await chain.newBuyer()
const servers = await Promise.all(
  RUNTIMES.map(({ command, args }) => startServer(command, [...args, 'http'], { env })),
)
const clients = await Promise.all(servers.map(({ url }) => connect({ url })))
after(async () => {
  await Promise.all(clients.map((client) => client.close()))
  await Promise.all([stop(), ...servers.map((server) => server.stop())])
})

async function open(...how) {
  clients.push(await connect(...how))
  return clients.at(-1)
}

const OSLO = { city: 'Oslo' }
const base64 = (value) => Buffer.from(JSON.stringify(value)).toString('base64')
const call = (client, name, args, _meta) => client.callTool({ name, arguments: args, _meta })
const pay = async (client, name, args) => sign(buyer, challengeOf(await call(client, name, args)))
const send = (client, name, args, payment) => call(client, name, args, { 'x402/payment': payment })
const buy = async (client, name, args) => send(client, name, args, await pay(client, name, args))

/** Runs `act`, and checks that the buyer spent exactly `units` meanwhile. */
async function costing(units, act) {
  const before = await chain.balanceOf(buyer.address)
  const outcome = await act()
  assert.equal(before - (await chain.balanceOf(buyer.address)), units)
  return outcome
}

async function assertPaid(result) {
  assert.ok(!result.isError, textOf(result))
  const { status } = await chain.client.getTransactionReceipt({
    hash: receiptOf(result).transaction,
  })
  assert.equal(status, 'success')
}

async function buyEveryShape(client) {
  const shapes = [['forecast', OSLO], ['north'], ['report', { topic: 'tides' }], ['status']]
  const results = []
  for (const [name, args] of shapes) {
    results.push(await costing(50_000n, () => buy(client, name, args)))
    await assertPaid(results.at(-1))
  }
  const [forecast, north, ...structured] = results
  assert.match(textOf(forecast), /^Oslo 1, run \d+$/)
  assert.equal(textOf(north), 'north')
  for (const result of structured) {
    assert.equal(result.structuredContent.transaction, receiptOf(result).transaction)
  }
}

for (const [index, { name, command, args, modern }] of RUNTIMES.entries()) {
  const { url, output } = servers[index]
  const client = clients[index]

  describe(name, () => {
    test('sells tools with and without schemas over Streamable HTTP', () => buyEveryShape(client))

    test('sells them over stdio', async (t) => {
      const local = await connect({ command, args: [...args, 'stdio'], env })
      t.after(() => local.close())
      await buyEveryShape(local)
    })

    test("is paid by Cloudflare's agents client, which sees the listed price", async () => {
      const agent = withX402Client(await open({ url }), { account: buyer.account })
      const { tools } = await agent.listTools()
      assert.match(tools.find((tool) => tool.name === 'forecast').description, /charged \$0\.05 /)
      for (const params of [{ name: 'forecast', arguments: OSLO }, { name: 'status' }]) {
        await assertPaid(await costing(50_000n, () => agent.callTool(null, params)))
      }
    })

    test("lists each tool's own schema, and its price", async () => {
      const tools = Object.fromEntries((await client.listTools()).tools.map((it) => [it.name, it]))
      const inputs = (tool) => Object.keys(tools[tool].inputSchema.properties ?? {})
      assert.deepEqual([inputs('forecast'), inputs('album')], [['city', 'days'], []])
      assert.equal(tools.forecast.description, 'The weather.')
      assert.deepEqual(tools.report.outputSchema.required, ['runId', 'transaction'])
      const amount = (tool) => tools[tool]._meta['farebox/price'].accepts[0].amount
      assert.deepEqual([amount('forecast'), amount('words')], ['50000', undefined])
    })

    test('a challenge is always in the text, and never breaks an output schema', async () => {
      const plain = await call(client, 'forecast', OSLO)
      const strict = await call(client, 'report', { topic: 'tides' })
      assert.deepEqual(plain.structuredContent, challengeOf(plain))
      assert.equal(challengeOf(plain).resource.url, 'mcp://tool/forecast')
      assert.equal(strict.structuredContent, undefined)
      for (const result of [plain, strict]) {
        assert.equal(result.isError, true)
        assert.equal(challengeOf(result).accepts[0].amount, '50000')
        assert.deepEqual(result._meta['x402/error'], challengeOf(result))
      }
    })

    test('the tool gets its context, and its whole result arrives, twice', async () => {
      const meta = { 'x402/payment': await pay(client, 'album'), trace: 'abc' }
      const result = await call(client, 'album', {}, meta)
      assert.deepEqual(result.content, [
        { type: 'text', text: 'one' },
        { type: 'text', text: 'two' },
        { type: 'image', data: 'AAEC', mimeType: 'image/png' },
      ])
      assert.deepEqual(result.structuredContent, { pages: 2, cover: null })
      assert.equal(result._meta.trace, 'abc')
      await assertPaid(result)
      assert.deepEqual(await call(client, 'album', {}, { ...meta, trace: 'other' }), result)
    })

    test('bad arguments cost nothing, and leave the payment good', async () => {
      const payment = await pay(client, 'forecast', OSLO)
      const refused = await costing(0n, () => send(client, 'forecast', { days: 'x' }, payment))
      assert.equal(refused.isError, true)
      assert.match(textOf(refused), /city/)
      await assertPaid(await send(client, 'forecast', OSLO, payment))
    })

    test('a price function sees the validated arguments', async () => {
      assert.equal(textOf(await costing(20_000n, () => buy(client, 'words', {}))), 'lala')
      const forOne = await pay(client, 'words', { count: 1 })
      const refused = await costing(0n, () => send(client, 'words', { count: 9 }, forOne))
      assert.match(challengeOf(refused).error, /^amount_too_low/)
      assert.equal(challengeOf(refused).accepts[0].amount, '90000')
    })

    test('a payment buys nothing from a twin tool of the same price', async () => {
      const payment = await pay(client, 'north')
      assert.equal(textOf(await send(client, 'north', {}, payment)), 'north')
      assert.match(challengeOf(await send(client, 'south', {}, payment)).error, /^tx_already_used/)
      assert.equal(textOf(await send(client, 'north', {}, payment)), 'north')
    })

    test('a default that is the time does not keep a buyer from collecting', async () => {
      const payment = await pay(client, 'stamp', {})
      const result = await send(client, 'stamp', {}, payment)
      await assertPaid(result)
      assert.deepEqual(await send(client, 'stamp', {}, payment), result)
    })

    test('every dialect of one payment is one charge and one run', async () => {
      const payment = await pay(client, 'forecast', OSLO)
      const byHeader = await open({ url, headers: { 'PAYMENT-SIGNATURE': base64(payment) } })
      const results = await costing(50_000n, async () => [
        await call(byHeader, 'forecast', OSLO),
        await send(byHeader, 'forecast', OSLO, payment),
        await send(client, 'forecast', OSLO, JSON.stringify(payment)),
        await send(client, 'forecast', OSLO, base64(payment)),
        await call(client, 'forecast', OSLO, { 'x402.payment': base64(payment) }),
      ])
      await assertPaid(results[0])
      assert.equal(new Set(results.map(textOf)).size, 1)
      assert.deepEqual(results.at(-1)._meta['x402.payment-response'], receiptOf(results[0]))
    })

    test('a v1 payment works in `_meta` and its header at once', async () => {
      const [{ amount, ...offer }] = challengeOf(await call(client, 'north')).accepts
      const accepts = [{ ...offer, network: 'base-sepolia', maxAmountRequired: amount }]
      const payment = await officialClient(buyer).createPaymentPayload({ x402Version: 1, accepts })
      assert.equal(payment.x402Version, 1)
      const byHeader = await open({ url, headers: { 'X-PAYMENT': base64(payment) } })
      await assertPaid(await costing(50_000n, () => send(byHeader, 'north', {}, payment)))
    })

    test('a crash keeps the receipt, hides the exception and may be retried', async () => {
      const payment = await pay(client, 'flaky')
      const failed = await costing(50_000n, () => send(client, 'flaky', {}, payment))
      assert.equal(failed._meta['farebox/status'].code, 'fulfill_failed')
      assert.doesNotMatch(JSON.stringify(failed), /PASSWORD/)
      await until(() => output().includes('PASSWORD'))
      const retried = await costing(0n, () => send(client, 'flaky', {}, payment))
      assert.equal(retried.structuredContent.transaction, receiptOf(failed).transaction)
    })

    test("the tool's own error reaches the buyer, uncharged if it ran first", async () => {
      const result = await costing(0n, () => buy(client, 'refuse'))
      assert.equal(result.isError, true)
      assert.match(textOf(result), /No such city/)
    })

    test('output is withheld when settlement fails', async () => {
      facilitator.inject(faults.refuse('insufficient_funds'))
      const result = await costing(0n, () => buy(client, 'secret'))
      assert.equal(result.isError, true)
      assert.match(challengeOf(result).error, /^insufficient_funds/)
      assert.doesNotMatch(JSON.stringify(result), /SECRET/)
    })

    if (!modern) return

    test('sells to the 2.x client, which can take a structured challenge', async () => {
      const current = await open({ url }, { modern })
      await buyEveryShape(current)
      const unpaid = await call(current, 'status')
      assert.deepEqual(unpaid.structuredContent, challengeOf(unpaid))
      const failed = await buy(current, 'flaky')
      assert.equal(receiptOf(failed).success, true)
    })

    test('a tool that asks for input is charged once', async () => {
      const current = await open({ url }, { modern })
      current.setRequestHandler('elicitation/create', () => ({ action: 'accept', content: {} }))
      assert.equal(textOf(await costing(50_000n, () => buy(current, 'confirm'))), 'confirmed')
    })
  })
}

test("every runtime is paid by the MCP client of PyPI's x402", async () => {
  const bought = await costing(BigInt(servers.length) * 100_000n, async () => {
    const running = promisify(execFile)(pythonMcp1, [join(import.meta.dirname, 'buyer.py')])
    running.child.stdin.end(JSON.stringify({ key: buyer.key, urls: servers.map(({ url }) => url) }))
    return JSON.parse((await running).stdout)
  })
  for (const [forecast, report] of bought) {
    await assertPaid(forecast)
    assert.match(textOf(forecast), /^Tromsø 1/)
    assert.equal(report.structuredContent.transaction, receiptOf(report).transaction)
  }
})
