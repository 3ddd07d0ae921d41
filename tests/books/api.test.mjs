import assert from 'node:assert/strict'
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { after, test } from 'node:test'
import { runInNewContext } from 'node:vm'
import { Wallet } from 'ethers'
import * as farebox from 'farebox'
import { sqliteStore } from 'farebox/sqlite'
import { newDataFolder } from '../rig/data-folder.mjs'
import { onEachEngine } from '../rig/engines.mjs'
import { sign, startRig } from '../rig/index.mjs'
import { openShop, statusOf, text } from '../rig/shop.mjs'
import { until } from '../rig/wait.mjs'

const DAY = 86_400_000
const ours = (code, message) => (error) => {
  assert.ok(error instanceof farebox.FareboxError, error)
  assert.equal(error.code, code)
  assert.match(error.message, message)
  return true
}

onEachEngine((engine) => {
  test('lists and adds up sales, through a gate and without one', async () => {
    const fulfill = ({ params }) => (params.arguments.fail ? Promise.reject(new Error()) : text(''))
    const { gate, options, buyer, call, pay, skip } = openShop(engine, { fulfill })
    const payments = [await pay(), await pay(), await pay()]
    for (const [index, payment] of payments.entries()) {
      await call(payment, { fail: index === 2 })
      skip(1)
    }

    for (const books of [gate, engine.openBooks({ store: options.store })]) {
      const first = await books.sales({ limit: 2 })
      const rest = await books.sales({ limit: 2, cursor: first.cursor })
      assert.deepEqual(
        [...first.sales, ...rest.sales].map((it) => [it.state, it.tool, it.payer, it.amount]),
        ['owed', 'delivered', 'delivered'].map((it) => [it, 'forecast', buyer.address, '50000']),
      )
      assert.equal(rest.cursor, null)
      const [{ tool, count, amountFormatted, owed }] = await books.totals({ by: 'tool' })
      assert.deepEqual([tool, count, amountFormatted, owed], ['forecast', 3, '0.15', '50000'])

      const newest = first.sales[0].createdAt
      for (const since of [new Date(newest), runInNewContext(`new Date('${newest}')`), newest]) {
        assert.equal((await books.sales({ since, state: undefined })).sales.length, 1)
      }
      assert.deepEqual(await books.totals({ until: new Date(Date.now() - DAY) }), [])
      const wrong = [
        [{ since: new Date('soon') }, /`since` must be a date/],
        [{ until: Number.NaN }, /`until` must be a date/],
        [{ stat: 'owed' }, /"stat"/],
        ['owed', /object/],
      ]
      for (const [query, message] of wrong) {
        await assert.rejects(books.sales(query), ours('INVALID_ARGUMENT', message))
      }
    }
  })
})

test('a copy of a store keeps its books, and one with a method replaced has none', async () => {
  const store = sqliteStore(join(newDataFolder(), 'books.db'))
  const { call, pay } = openShop(farebox, { store: { ...store } })
  await call(await pay())
  const sales = (store) => farebox.openBooks({ store }).sales()
  assert.equal((await sales({ get: store.get, swap: store.swap })).sales.length, 1)
  for (const name of ['get', 'swap']) {
    for (const method of [(...given) => store[name](...given), new Proxy(store[name], {})]) {
      await assert.rejects(sales({ ...store, [name]: method }), ours('books_unavailable', /get/))
    }
  }
})

test('with no store, the books are those of the default file, which is never made', async () => {
  const folder = newDataFolder()
  process.env.FAREBOX_DATA_DIR = folder
  assert.throws(() => farebox.openBooks(), ours('INVALID_CONFIG', /payments.db, does not exist/))
  assert.deepEqual(readdirSync(folder), [])
  assert.throws(() => farebox.openBooks(farebox.memoryStore()), /openBooks\({ store }\)/)

  const { gate, call, pay } = openShop(farebox, { chain: 'base', store: undefined })
  await call(await pay())
  const { sales } = await farebox.openBooks().sales()
  assert.equal(sales[0].state, 'delivered')
  assert.deepEqual((await gate.sales()).sales, sales)
})

const { chain, gateOptions, stop } = await startRig()
after(stop)
const [buyer, wallet] = [await chain.newBuyer(), await chain.newBuyer()]
const sell = (key) =>
  farebox.createPaymentGate(
    gateOptions({ store: farebox.memoryStore(), refunds: { key }, watchSeconds: 0, onError() {} }),
  )
const newest = async (gate) => (await gate.sales({ limit: 1 })).sales[0]
const payment = async (gate) => sign(buyer, (await gate.challenge('https://x.test/')).challenge)

test('refunds with each kind of key, and says why when it will not', async () => {
  const keys = [wallet.key, { privateKey: wallet.key }, wallet.account, new Wallet(wallet.key)]
  for (const key of keys) {
    const gate = sell(key)
    await gate.verifyObject(await payment(gate))
    const { id } = await newest(gate)
    const before = await chain.balanceOf(buyer.address)
    const { refund } = await gate.refund(id, { amount: '$0.02', reason: 'Late' })
    assert.deepEqual([refund.amount, refund.reason], ['20000', 'Late'])
    await until(async () => (await chain.balanceOf(buyer.address)) === before + 20_000n)
    if (key !== keys[0]) continue

    const cycle = {}
    cycle.amount = cycle
    // None of these may pass for an amount left out, which would refund the rest.
    for (const amount of [0.01, Number.NaN, '', ' ', '0', cycle]) {
      await assert.rejects(gate.refund(id, { amount }), ours('INVALID_ARGUMENT', /./), `${amount}`)
    }
    await assert.rejects(gate.refund(id, '0.01'), ours('INVALID_ARGUMENT', /object/))
    await assert.rejects(gate.refund(), ours('INVALID_ARGUMENT', /id/))
    await assert.rejects(gate.refund(`0x${'0'.repeat(64)}`), ours('sale_not_found', /no sale/))
    assert.equal((await newest(gate)).refund.amount, '20000')
  }
})

test('a buyer who has been repaid is told so on every transport, and is not challenged', async () => {
  const gate = sell(wallet.key)
  const fail = () => Promise.reject(new Error('down'))
  const tool = farebox.createMcpPaymentTool({ gate, fulfill: fail })
  const route = farebox.withPayment(gate, fail)
  const agent = farebox.createA2APaymentHandler({ gate, fulfill: fail })
  const transports = {
    async forecast(paid) {
      const result = await tool.handleToolCall({
        name: 'forecast',
        _meta: { 'x402/payment': paid },
      })
      assert.ok(!farebox.isMcpPaymentRequired(result))
      return statusOf(result)
    },
    async 'GET /forecast'(paid) {
      const headers = { 'payment-signature': btoa(JSON.stringify(paid)) }
      const response = await route(new Request('https://x.test/forecast?city=Oslo', { headers }))
      assert.ok(response.status !== 402 && !response.headers.has('payment-required'))
      return response.json()
    },
    async 'a2a://agent'(paid) {
      const metadata = { 'x402.payment.status': 'payment-submitted', 'x402.payment.payload': paid }
      const task = await agent.handleMessage({ role: 'user', parts: [{ text: 'Oslo' }], metadata })
      assert.ok(!task.status.message.metadata['x402.payment.required'])
      return task.status.message.metadata['farebox/status']
    },
    'https://x.test/report': (paid) =>
      gate.verifyObject(paid, { url: 'https://x.test/report?day=1' }).catch((error) => error),
  }
  for (const [name, send] of Object.entries(transports)) {
    const paid = await payment(gate)
    await send(paid)
    const { id, tool } = await newest(gate)
    assert.equal(tool, name)
    const { state, refund } = await gate.refund(id)
    assert.equal(state, 'refunded')
    const { code, refundTransaction, retryable } = await send(paid)
    assert.deepEqual(
      [name, code, refundTransaction, retryable],
      [name, 'payment_refunded', refund.transaction, false],
    )
  }
})
