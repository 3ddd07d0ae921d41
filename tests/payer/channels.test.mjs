// The payer on channels, against the official seller and ours. The chain is the judge.

import assert from 'node:assert/strict'
import { join } from 'node:path'
import { after, test } from 'node:test'
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client'
import * as farebox from 'farebox'
import { sqliteStore } from 'farebox/sqlite'
import { formatUnits, parseUnits } from 'viem'
import { startChannelSeller } from '../rig/channels/index.mjs'
import { listen, newAddress, newDataFolder } from '../rig/index.mjs'
import { sellerHandler } from './cli/mcp-seller.mjs'
import { openMarket } from './market.mjs'
import { declined, failed } from './scripted.mjs'

const { chain, facilitator, gateOptions, buyer } = await openMarket()
const GAS = { ether: '1' }
const units = (amount) => parseUnits(amount, 6)
const times = (count, call) => Promise.all(Array.from({ length: count }, (_, index) => call(index)))

async function newPayer(options) {
  const payer = await buyer(farebox, { channels: true, ...options })
  const before = await chain.balanceOf(payer.wallet.address)
  return {
    ...payer,
    opened: () => chain.channels.opened({ payer: payer.wallet.address }),
    /** What is spent and what is locked, which must be all that has left the wallet. */
    async standing() {
      const { spent, reserved, locked } = await payer.budget()
      const gone = before - (await chain.balanceOf(payer.wallet.address))
      assert.deepEqual([units(spent) + units(locked), reserved], [gone, '0'])
      return [spent, locked]
    },
  }
}

async function official(options) {
  const seller = await startChannelSeller(chain, facilitator.url, options)
  after(seller.stop)
  const claim = () => seller.manager.claim().then(() => seller.manager.settle())
  return { ...seller, url: `${seller.url}/paid`, claim }
}

async function ours({ handler, ...options } = {}) {
  const payTo = newAddress()
  const settings = { amount: '0.001', payTo, channels: true, onError() {}, ...options }
  const gate = farebox.createPaymentGate(gateOptions({ store: farebox.memoryStore(), ...settings }))
  const charge = farebox.requirePayment({ gate })
  let runs = 0
  const server = await listen((request, response) =>
    charge(request, response, async () => {
      runs += 1
      if (handler) return handler(request, response)
      const query = new URL(request.url, server.url).searchParams
      if (query.has('charge')) farebox.getPayment(request).charge(Number(query.get('charge')))
      response.writeHead(Number(query.get('status') ?? 200)).end('goods')
    }),
  )
  after(server.stop)
  const claim = () => gate.claimChannels()
  return { ...server, url: `${server.url}/paid`, payTo, gate, claim, runs: () => runs }
}

async function assertClosed(payer, seller, spent, options) {
  const reports = await payer.closeChannels(options)
  assert.deepEqual(
    new Set(reports.map(({ state }) => state)),
    new Set(['closed']),
    reports[0].message,
  )
  assert.deepEqual(await payer.standing(), [spent, '0'])
  const paid = (await payer.history()).filter(({ status }) => status === 'paid')
  assert.equal(
    paid.reduce((sum, { amount }) => sum + BigInt(amount), 0n),
    units(spent),
  )
  await seller.claim()
  assert.equal(await chain.balanceOf(seller.payTo), units(spent))
  return reports
}

/** A `fetch` that counts the requests to the node, and lets `relay` stand for the network. */
function network(relay = (send) => send()) {
  const fetch = (url, init) => {
    fetch.nodeRequests += Number(url === chain.rpcUrl)
    const send = () => globalThis.fetch(url, init)
    return new Headers(init.headers).has('payment-signature') ? relay(send) : send()
  }
  return Object.assign(fetch, { nodeRequests: 0 })
}

for (const [name, start] of Object.entries({ official, ours })) {
  test(`${name}: it deposits, tops up, survives a restart and gets the rest back`, async () => {
    const [seller, path, fetch] = [await start(), join(newDataFolder(), 'ledger.db'), network()]
    const payer = await newPayer({
      channels: { deposit: '0.003' },
      store: sqliteStore(path),
      fetch,
    })
    assert.equal((await payer.fetch(`${seller.url}?status=500`)).status, 500)
    assert.equal(await (await payer.fetch(seller.url)).text(), 'goods')
    fetch.nodeRequests = 0
    await payer.fetch(`${seller.url}?charge=250`)
    const restarted = farebox.createPayer({ ...payer.options, store: sqliteStore(path) })
    await restarted.fetch(seller.url)
    assert.equal(fetch.nodeRequests, 0)
    assert.deepEqual(await payer.standing(), ['0.00225', '0.00075'])

    await restarted.fetch(seller.url)
    assert.deepEqual(await payer.paid(), [3000n, 2250n])
    assert.deepEqual(await payer.standing(), ['0.00325', '0.002'])
    const [report] = await assertClosed(payer, seller, '0.00325')
    assert.deepEqual([report.returned, report.id], ['0.002', (await payer.history())[0].channel])
    assert.deepEqual([seller.runs(), await payer.closeChannels()], [5, []])
  })

  test(`${name}: two replicas make 40 calls at once, on a few channels`, async () => {
    const [seller, payer] = [await start(), await newPayer({ channels: { deposit: '0.05' } })]
    const replicas = [payer, farebox.createPayer(payer.options)]
    const responses = await times(40, (index) =>
      replicas[index % 2].fetch(`${seller.url}?${index}`),
    )
    assert.ok(responses.every(({ ok }) => ok))
    const { length } = await payer.opened()
    assert.ok(length <= 8)
    assert.deepEqual(await payer.standing(), [
      '0.04',
      formatUnits(BigInt(length * 50_000 - 40_000), 6),
    ])
    await assertClosed(payer, seller, '0.04')
    assert.equal(seller.runs(), 40)
  })

  test(`${name}: a lost reply is paid for once`, async () => {
    let sends = 0
    const lose = async (send) => {
      const response = await send()
      if (++sends === 2) throw new Error('The connection broke.')
      return response
    }
    const [seller, payer] = [await start(), await newPayer({ fetch: network(lose) })]
    await payer.fetch(seller.url)
    // Only a Farebox seller gives a result again.
    if (name === 'ours') assert.equal(await (await payer.fetch(seller.url)).text(), 'goods')
    else await failed(payer.fetch(seller.url), 'PAID_UNDELIVERED')
    await payer.fetch(seller.url)
    assert.equal(seller.runs(), 3)
    await assertClosed(payer, seller, '0.003')
  })

  test(`${name}: a call that a gateway fails after its charge is paid for once`, async () => {
    let sends = 0
    const timeOut = async (send) => {
      const response = await send()
      return ++sends === 2 ? new Response(await response.text(), { status: 524 }) : response
    }
    const [seller, payer] = [await start(), await newPayer({ fetch: network(timeOut) })]
    const call = (query) => payer.fetch(`${seller.url}?${query}`)
    for (const [query, status] of Object.entries({ a: 200, b: 524, c: 200 })) {
      assert.equal((await call(query)).status, status)
    }
    if (name === 'ours') assert.equal(await (await call('b')).text(), 'goods')
    else await failed(call('b'), 'PAID_UNDELIVERED')
    assert.equal(seller.runs(), 3)
    await assertClosed(payer, seller, '0.003')
  })

  test(`${name}: a disputed channel is refunded, less what the seller can claim`, async () => {
    const understate = async (send) => {
      const response = await send()
      const [receipt, headers] = [farebox.receiptOf(response), new Headers(response.headers)]
      if (!receipt?.extra?.chargedAmount) return response
      const extra = { ...receipt.extra, chargedAmount: '250' }
      headers.set('payment-response', btoa(JSON.stringify({ ...receipt, extra })))
      return new Response(response.body, { headers })
    }
    const [seller, payer] = [await start(), await newPayer({ fetch: network(understate) })]
    await payer.fetch(seller.url)
    await failed(payer.fetch(seller.url), 'CHANNEL_DISPUTED')
    const [{ state, spent }] = await payer.closeChannels()
    assert.deepEqual([state, spent, await payer.standing()], ['closed', '0.001', ['0.001', '0']])
  })
}

test('a bare refusal of a resent voucher does not say that it went uncharged', async () => {
  const seller = await official()
  const redeployed = await official({ units: 500, payTo: seller.payTo })
  let sends = 0
  async function fetch(url, init) {
    const nth = new Headers(init.headers).has('payment-signature') && ++sends
    const response = await globalThis.fetch(nth === 2 ? redeployed.url : url, init)
    if (nth === 1) throw new Error('The connection broke.')
    return response
  }
  const payer = await newPayer({ fetch })
  await failed(payer.fetch(seller.url), 'PAYMENT_REJECTED')
  await failed(payer.fetch(seller.url), 'PAID_UNDELIVERED')
  assert.equal(seller.runs(), 1)
  await assertClosed(payer, seller, '0.001')
})

test('a `minDeposit` that the seller enforces is met, or named', async () => {
  const seller = await official({ enforceMinDeposit: true, extra: { minDeposit: '2000' } })
  const payer = await newPayer({ channels: { deposit: '0.002' } })
  for (const charge of [250, 1000, 1000]) await payer.fetch(`${seller.url}?charge=${charge}`)
  assert.deepEqual(await payer.paid(), [2000n, 2000n])
  await assertClosed(payer, seller, '0.00225')

  const wary = await newPayer({ channels: { deposit: '0.001' } })
  await declined(wary.fetch(seller.url), 'CHANNELS', { message: /`minDeposit` of 0\.002/ })
})

test('calls side by side lock less than half of the budget', async () => {
  const held = []
  function handler(_, response) {
    if (held.push(response) === 8) for (const each of held) each.end('goods')
  }
  const seller = await ours({ amount: '0.01', handler })
  const payer = await newPayer({ policy: { maxAmount: '0.1', maxTotal: '1' } })
  await times(8, (index) => payer.fetch(`${seller.url}?${index}`))
  assert.deepEqual(await payer.standing(), ['0.08', '0.38'])
})

test('a deposit by Permit2 needs leave to give an allowance', async () => {
  const seller = await official()
  const url = seller.url.replace('/paid', '/permit2')
  await declined((await newPayer()).fetch(url), 'GAS_NOT_ALLOWED')
  const payer = await newPayer({ funds: GAS, approvePermit2: true, channels: { deposit: '0.002' } })
  for (let call = 0; call < 3; call++) await payer.fetch(url)
  assert.deepEqual(await payer.paid(), [2000n, 2000n])
  await assertClosed(payer, seller, '0.003')
})

test('a channel is opt-in, and gives way to `exact` when it cannot be used', async () => {
  const message = /Set `channels` to allow that/
  await declined((await newPayer({ channels: false })).fetch((await official()).url), 'CHANNELS', {
    message,
  })
  const [usual, slow] = [await ours(), await ours({ channels: { withdrawDelaySeconds: 86_401 } })]
  for (const [seller, options, warning] of [
    [usual, { channels: undefined }, /^$/],
    [usual, { channels: { deposit: '0.0009' } }, /^channel_unused .*`channels.deposit`.$/],
    [slow, {}, /^channel_unused .*`channels.maxWithdrawDelaySeconds` is 86400.$/],
  ]) {
    const heard = []
    const onError = ({ code, message }) => heard.push(`${code} ${message}`)
    const payer = await newPayer({ ...options, onError })
    for (let call = 0; call < 2; call++) await payer.fetch(seller.url)
    assert.equal((await payer.history())[0].scheme, 'exact')
    assert.deepEqual(await payer.paid(), [1000n, 1000n])
    assert.match(heard.join('\n'), warning)
  }
  await assert.rejects(newPayer({ channels: 'true' }), /true or false, or an object/)
})

test('a seller that asks for $1 gets a share of a small budget or wallet', async () => {
  const [seller, quotes] = [await ours(), []]
  const onBeforePay = (quote) => quotes.push(quote) > 0
  const payer = await newPayer({ policy: { maxTotal: '0.02', maxPayments: 6 }, onBeforePay })
  for (let call = 0; call < 6; call++) await payer.fetch(seller.url)
  assert.deepEqual([await payer.paid(), quotes.length], [[5000n, 3000n], 6])
  assert.deepEqual([quotes[0].offer.maxDeposit, quotes[0].offer.deposit], ['1', undefined])
  await declined(payer.fetch(seller.url), 'MAX_PAYMENTS')
  assert.equal((await payer.budget()).remaining, '0.012')

  const poor = await newPayer({ channels: { deposit: '0.5' }, funds: { units: 2500n } })
  await poor.fetch(seller.url)
  assert.deepEqual(await poor.paid(), [2000n])
})

test('a stream holds its channel to its end, and costs what it used', async () => {
  const gates = []
  async function handler(request, response) {
    response.writeHead(200, { 'content-type': 'text/event-stream' })
    farebox.getPayment(request).charge(100)
    response.write('data: 1\n\n')
    await new Promise((resolve) => gates.push(resolve))
    farebox.getPayment(request).charge(300)
    response.end('data: 2\n\n')
  }
  const [seller, payer] = [await ours({ handler }), await newPayer()]
  // It ends only once its head has come, so the gate cannot take it for a whole response.
  async function readStream() {
    const response = await payer.fetch(seller.url)
    gates.pop()()
    await response.text()
  }
  for (let call = 0; call < 3; call++) await readStream()
  const history = (await payer.history()).map(({ status, amount }) => `${status} ${amount}`)
  assert.deepEqual(history, ['pending 1000', 'paid 300', 'paid 300'])
  assert.equal((await payer.opened()).length, 1)

  const slow = await payer.fetch(`${seller.url}?slow`)
  await readStream()
  gates[0]()
  assert.deepEqual(
    [await slow.text(), (await payer.opened()).length],
    ['data: 1\n\ndata: 2\n\n', 2],
  )
  await assertClosed(payer, seller, '0.0015')
})

test('an `upto` stream counts its ceiling until the chain shows its charge', async () => {
  let finish
  async function handler(request, response) {
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write('data: 1\n\n')
    await new Promise((resolve) => (finish = resolve))
    farebox.getPayment(request).charge(300)
    response.end()
  }
  const seller = await ours({ handler, channels: undefined, upto: true })
  const payer = await newPayer({ funds: GAS, approvePermit2: true })
  const response = await payer.fetch(seller.url)
  assert.equal(farebox.receiptOf(response).extra.chargedLater, true)
  assert.equal((await payer.budget()).reserved, '0.001')
  finish()
  await response.text()
  assert.deepEqual(await payer.standing(), ['0.0003', '0'])
})

test('an MCP seller is asked through a call that the owner names, which does not run', async () => {
  const options = gateOptions({ amount: '0.001', channels: true })
  const server = await listen(sellerHandler(options))
  const client = new Client({ name: 'agent', version: '1' })
  await client.connect(new StreamableHTTPClientTransport(new URL(server.url)))
  after(() => client.close().then(server.stop))
  await client.listTools()
  const [payer, call] = [await newPayer(), { name: 'forecast', arguments: { city: 'Oslo' } }]
  for (let calls = 0; calls < 2; calls++) await payer.callTool(client, call)

  const [unasked] = await payer.closeChannels()
  assert.equal(unasked.state, 'needs_gas')
  assert.match(unasked.message, /only through a paid call.* needs [\d.]+ ETH.*`through`/)
  const [closed] = await payer.closeChannels({ through: (caller) => caller.callTool(client, call) })
  assert.deepEqual([closed.state, await payer.standing()], ['closed', ['0.002', '0']])
})

test('a route that takes only a POST is asked with no body', async () => {
  const seller = await ours()
  const seen = []
  const fetch = (url, init) => {
    if (url !== seller.url) return globalThis.fetch(url, init)
    seen.push(`${init.method} ${Boolean(init.body)}`)
    return init.method === 'POST' ? globalThis.fetch(url, init) : new Response('', { status: 405 })
  }
  const payer = await newPayer({ fetch })
  await payer.fetch(seller.url, { method: 'POST', body: 'Delete everything.' })
  await assertClosed(payer, seller, '0.001')
  assert.deepEqual([seen.slice(2), seller.runs()], [['GET false', 'POST false', 'POST false'], 1])
})

test('the rest is withdrawn from a seller that is gone, and its earnings are left', async (t) => {
  const [seller, payer] = [await official(), await newPayer({ funds: GAS })]
  await payer.fetch(seller.url)
  await seller.stop()
  const [begun] = await payer.closeChannels()
  const { withdrawing, withdrawRequestedAt } = await chain.channels.state(begun.id)
  assert.deepEqual([begun.state, withdrawing], ['withdrawing', 9000n])
  assert.match(begun.message, /^The seller's URL gave no answer/)
  assert.equal(Date.parse(begun.callAgainAt), (withdrawRequestedAt + 900) * 1000)
  assert.deepEqual(await payer.closeChannels(), [begun])
  assert.deepEqual(await payer.standing(), ['0.001', '0.009'])

  t.after(() => chain.resetTime())
  await chain.passTime(900)
  await assertClosed(payer, seller, '0.001')
})

test('a mistake in closing begins no withdrawal', async () => {
  const [seller, payer] = [await official(), await newPayer({ funds: GAS })]
  await payer.fetch(seller.url)
  await assert.rejects(payer.closeChannels({ thru() {} }), /`thru` is not an option/)
  const through = (caller) => caller.fetch(new URL('/free', seller.url))
  await assert.rejects(payer.closeChannels({ through }), /not asked to pay.* HTTP 200/)
  assert.equal((await chain.channels.state((await payer.history())[0].channel)).withdrawing, 0n)
})

test('on a mainnet, channels need a store that outlives the process', async () => {
  const { key } = await chain.newBuyer()
  const options = { key, rpcUrl: chain.rpcUrl, channels: true, store: farebox.memoryStore() }
  assert.throws(() => farebox.createPayer(options), /`channels` needs a durable `store`/)
})
