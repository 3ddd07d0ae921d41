// One voucher buys one run and one result, with the official buyer and default settings.

import assert from 'node:assert/strict'
import { once } from 'node:events'
import { after, test } from 'node:test'
import {
  createA2APaymentHandler,
  createMcpPaymentTool,
  createPaymentGate,
  getPayment,
  memoryStore,
  requirePayment,
} from 'farebox'
import { channelBuyer } from '../../rig/channels/index.mjs'
import { faults, listen, newAddress, startRig, until } from '../../rig/index.mjs'
import { message, told } from '../http/buyer.mjs'

const { chain, facilitator, gateOptions, stop } = await startRig()
after(stop)

async function openShop(t, more, work = () => {}) {
  const shop = { runs: 0, requests: 0, reports: [], account: await chain.newBuyer() }
  shop.options = gateOptions({ amount: '0.0005', channels: true, store: memoryStore(), ...more })
  shop.gate = createPaymentGate({
    ...shop.options,
    onError: (_, { code }) => shop.reports.push(code),
    fetch(...request) {
      shop.requests += 1
      return fetch(...request)
    },
  })
  const middleware = requirePayment({ gate: shop.gate })
  const server = await listen((request, response) =>
    middleware(request, response, async () => {
      const run = ++shop.runs
      await work(response, run)
      response.end(`run ${run}`)
    }),
  )
  t.after(server.stop)
  return Object.assign(shop, { url: server.url, buyer: channelBuyer(chain, shop.account) })
}

const challengeIn = (response) => JSON.parse(atob(response.headers.get('payment-required')))
const send = (url, payment) =>
  fetch(url, { headers: { 'payment-signature': btoa(JSON.stringify(payment)) } })
const earned = async ({ gate }) => (await gate.totals())[0]?.amount ?? '0'

test('after the deposit, calls make no request, and one claim pays for them all', async (t) => {
  const [shop, since] = [await openShop(t), await chain.client.getBlockNumber({ cacheTime: 0 })]
  const schemes = challengeIn(await fetch(shop.url)).accepts.map(({ scheme }) => scheme)
  assert.deepEqual(schemes, ['exact', 'batch-settlement'])
  await shop.buyer.fetch(shop.url)
  const before = shop.requests
  for (let run = 2; run <= 50; run++) {
    assert.equal(await (await shop.buyer.fetch(shop.url)).text(), `run ${run}`)
  }
  assert.equal(shop.requests, before)
  const [payout] = await shop.gate.claimChannels()
  assert.deepEqual([payout.amountFormatted, payout.transactions.length], ['0.025', 2])
  assert.equal(await chain.balanceOf(shop.options.payTo), 25_000n)
  const sent = await chain.channels.transactions({ since })
  assert.deepEqual(
    sent.map(({ functionName }) => functionName),
    ['deposit', 'claimWithSignature', 'settle'],
  )
  assert.equal((await shop.gate.claimChannels())[0].transactions.length, 0)
})

test('two calls with the same voucher are two purchases', async (t) => {
  const shop = await openShop(t)
  await shop.buyer.fetch(shop.url)
  const both = await Promise.all([1, 2].map(async () => (await shop.buyer.fetch(shop.url)).text()))
  const [, first, second] = shop.buyer.payments
  assert.deepEqual(first.payload, second.payload)
  assert.deepEqual(both.sort(), ['run 2', 'run 3'])
  assert.equal(await earned(shop), '1500')
})

test('a payment that is sent again collects, and buys no other request', async (t) => {
  const shop = await openShop(t)
  await shop.buyer.fetch(shop.url)
  await shop.buyer.fetch(shop.url)
  const [deposit, voucher] = shop.buyer.payments
  assert.equal(await (await send(shop.url, deposit)).text(), 'run 1')
  assert.equal(await (await send(shop.url, voucher)).text(), 'run 2')
  const other = challengeIn(await send(`${shop.url}/other`, voucher))
  assert.equal(other.error, 'invalid_batch_settlement_evm_cumulative_amount_mismatch')
  assert.deepEqual([shop.runs, await earned(shop)], [2, '1000'])
})

test('a stock buyer who timed out and calls again gets its result, and pays once', async (t) => {
  const timeout = new AbortController()
  const shop = await openShop(t, {}, async (response, run) => {
    if (run !== 2) return
    timeout.abort()
    await until(() => response.destroyed)
  })
  await shop.buyer.fetch(shop.url)
  await assert.rejects(shop.buyer.fetch(shop.url, { signal: timeout.signal }))
  assert.equal(await (await shop.buyer.fetch(shop.url)).text(), 'run 2')
  assert.equal(await (await shop.buyer.fetch(shop.url)).text(), 'run 3')
  const [{ amount, owed }] = await shop.gate.totals()
  assert.deepEqual([amount, owed], ['1500', '0'])
})

test("a forged voucher learns nothing of its channel's state", async (t) => {
  const shop = await openShop(t)
  await shop.buyer.fetch(shop.url)
  await shop.buyer.fetch(shop.url)
  const forged = structuredClone(shop.buyer.payments[1])
  forged.payload.voucher.maxClaimableAmount = '7'
  const { error, accepts } = challengeIn(await send(shop.url, forged))
  assert.match(error, /voucher_signature/)
  assert.doesNotMatch(JSON.stringify(accepts), /channelState|voucherState/)
})

test('whoever reads a claim on the chain can neither spend its voucher nor learn a newer one', async (t) => {
  const price = ({ url }) => (url.endsWith('/half') ? '0.00025' : '0.0005')
  const shop = await openShop(t, { amount: price }, (response) =>
    getPayment(response.req).charge(250),
  )
  await shop.buyer.fetch(shop.url)
  await shop.gate.claimChannels()
  const { channelConfig, voucher } = shop.buyer.payments[0].payload
  async function replay(url) {
    const accepted = challengeIn(await fetch(url)).accepts[1]
    const payload = { type: 'voucher', channelConfig, voucher }
    return challengeIn(await send(url, { x402Version: 2, accepted, payload }))
  }
  assert.match((await replay(`${shop.url}/half`)).error, /voucher_public/)
  await shop.buyer.fetch(shop.url)
  assert.doesNotMatch(JSON.stringify(await replay(shop.url)), /voucherState/)
  assert.equal(shop.runs, 2)
})

test('a buyer who has forgotten its total is corrected on any of the tokens', async (t) => {
  const other = { address: (await chain.deploy('PlainToken')).address, decimals: 6 }
  const accept = [other, 'USDC'].map((token) => ({ chain: chain.preset, token, amount: '0.0005' }))
  const shop = await openShop(t, { accept, chain: undefined, token: undefined, amount: undefined })
  for (const run of [1, 2]) {
    const buyer = channelBuyer(chain, shop.account)
    buyer.client.registerPolicy((_, offers) => offers.filter((it) => it.asset !== other.address))
    assert.equal(await (await buyer.fetch(shop.url)).text(), `run ${run}`)
  }
})

test('a feed that never calls charge is not free for whoever hangs up', async (t) => {
  const shop = await openShop(t, {}, async (response) => {
    response.setHeader('content-type', 'text/event-stream').write('data: 1\n\n')
    await once(response, 'close')
  })
  for (const _ of [1, 2, 3, 4, 5]) await (await shop.buyer.fetch(shop.url)).body.cancel()
  await until(async () => (await shop.gate.totals())[0].count === 5)
  assert.equal(await earned(shop), '1000')
})

test('a deposit whose answer is lost is found on the chain, and locks its money once', async (t) => {
  const shop = await openShop(t)
  const before = await chain.balanceOf(shop.account.address)
  facilitator.inject(faults.paidThenDrop)
  assert.equal(await (await shop.buyer.fetch(shop.url)).text(), 'run 1')
  assert.equal(before - (await chain.balanceOf(shop.account.address)), 1_000_000n)
})

test('a claim that fails keeps its vouchers, and the next one collects them', async (t) => {
  const shop = await openShop(t)
  await shop.buyer.fetch(shop.url)
  facilitator.inject(faults.refuse('invalid_batch_settlement_evm_rpc_read_failed'))
  await assert.rejects(shop.gate.claimChannels(), { code: 'claim_failed' })
  assert.ok(shop.reports.includes('claim_delayed'))
  assert.equal((await shop.gate.claimChannels())[0].amount, '500')
})

test('what a buyer withdraws while nobody watches is booked as lost', async (t) => {
  const foreground = { [Symbol.for('farebox.foreground')]: true }
  const shop = await openShop(t, { ...foreground, channels: { withdrawDelaySeconds: 900 } })
  await shop.buyer.fetch(shop.url)
  await chain.channels.startWithdrawal(shop.buyer.config(), 1_000_000n)
  t.after(chain.resetTime)
  await chain.passTime(900)
  await chain.channels.finalizeWithdrawal(shop.buyer.config())
  await shop.gate.reconcile()
  const [{ amount, lost, unclaimed, net }] = await shop.gate.totals()
  assert.deepEqual([amount, lost, unclaimed, net], ['500', '500', '0', '0'])
  assert.deepEqual(shop.reports, ['voucher_lost'])
})

test('an MCP tool takes vouchers, and a failed call costs nothing', async () => {
  const options = gateOptions({ channels: true })
  const tool = createMcpPaymentTool({
    ...options,
    onError() {},
    fulfill({ params: { arguments: input } }) {
      if (input.fail) throw new Error('No forecast.')
      return [{ type: 'text', text: input.city }]
    },
  })
  const buyer = channelBuyer(chain, await chain.newBuyer())
  const call = (input) =>
    buyer.callTool({ callTool: tool.handleToolCall }, { name: 'forecast', arguments: input })
  assert.equal((await call({ city: 'Oslo' })).content[0].text, 'Oslo')
  assert.equal((await call({ fail: true })).isError, true)
  const { extra } = (await call({ city: 'Rome' }))._meta['x402/payment-response']
  assert.deepEqual(
    [extra.chargedAmount, extra.channelState.chargedCumulativeAmount],
    ['50000', '100000'],
  )
})

test('an A2A agent takes vouchers, and gives the rest back without a run', async () => {
  let runs = 0
  const options = gateOptions({ channels: true })
  const agent = createA2APaymentHandler({ ...options, fulfill: () => `Run ${++runs}` })
  const buyer = channelBuyer(chain, await chain.newBuyer())
  const task = await agent.handleMessage(message('Oslo'))
  const payment = await buyer.sign(told(task, 'required'))
  const done = await agent.handleMessage(message('Paid.', payment), { task })
  assert.equal(told(done, 'receipts')[0].extra.chargedAmount, '50000')

  const { channelConfig, voucher } = payment.payload
  const refund = { ...payment, payload: { type: 'refund', channelConfig, voucher } }
  const closed = await agent.handleMessage(message('Oslo', refund))
  assert.equal(closed.status.state, 'TASK_STATE_COMPLETED')
  assert.deepEqual([told(closed, 'receipts')[0].amount, runs], ['950000', 1])
})

test('channels refuse settings under which vouchers would be lost or never claimed', () => {
  const mainnet = { chain: 'base', payTo: newAddress(), channels: true }
  const refuses = (more, message) =>
    assert.throws(() => createPaymentGate(gateOptions(more)), message)
  refuses({ ...mainnet, store: memoryStore() }, /durable `store`/)
  refuses({ ...mainnet, facilitator: undefined }, /`facilitator` or a `relayer`/)
  refuses({ channels: true, rpcUrl: undefined }, /`rpcUrl`/)
  refuses({ channels: true, token: 'native' }, /needs a token/)
  refuses({ channels: { withdrawDelaySeconds: 60 } }, /from 900/)
  assert.ok(createPaymentGate(gateOptions(mainnet)))
})
