import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { json } from 'node:stream/consumers'
import { describe, test } from 'node:test'
import { promisify } from 'node:util'
import * as farebox from 'farebox'
import { newAddress } from '../rig/chain.mjs'
import { startChild } from '../rig/child.mjs'
import { newDataFolder } from '../rig/data-folder.mjs'
import { listen, sendJson } from '../rig/http.mjs'
import { faults, sign, startRig } from '../rig/index.mjs'
import { newBuyer, settled, troubleOf } from '../rig/shop.mjs'
import { until } from '../rig/wait.mjs'
import { startWorker } from '../rig/worker.mjs'

const SELLER = join(import.meta.dirname, 'background-seller.mjs')
const newFile = () => join(newDataFolder(), 'books.db')

/** A store with only two methods. */
function plainStore() {
  const { get, swap } = farebox.memoryStore()
  return { swap, get: async (key) => get(key) }
}

describe('with no request', { concurrency: true }, () => {
  test('a seller that was killed sends its event again, and books its run as owed', async (t) => {
    const file = newFile()
    const start = (mode, ready) => startChild(process.execPath, [SELLER, mode, file], { ready })
    const first = await start('hangs', /running (evt_\w+)\n/)
    await first.stop()
    const second = await start('restarts', /running/)
    t.after(second.stop)
    const lines = await until(
      () => second.output().match(/^(sale|pa).*\n/gm)?.[2] && second.output(),
    )
    assert.match(lines, new RegExp(`^sale.delivered ${first.match[1]}$`, 'm'))
    assert.match(lines, /^sale.owed evt_/m)
    assert.match(lines, /^payment_owed forecast 0x2{40} 50000$/m)
  })

  test('a process with a debt and an event under way ends by itself', async () => {
    const { stdout } = await promisify(execFile)(process.execPath, [SELLER, 'ends', newFile()])
    assert.equal(stdout, 'owed\n')
  })

  test('a store with two methods has its pending payment resolved, and lists the debt', async (t) => {
    const { chain, facilitator, gateOptions, stop } = await startRig()
    t.after(stop)
    const failed = []
    const options = gateOptions({ store: plainStore(), watchSeconds: 0, onError() {} })
    const withoutNode = (url, init) =>
      url.startsWith(chain.rpcUrl) ? Promise.reject(new Error()) : fetch(url, init)
    const first = farebox.createPaymentGate({ ...options, fetch: withoutNode })
    const tool = farebox.createMcpPaymentTool({ gate: first, fulfill: () => assert.fail() })
    const payment = await sign(await chain.newBuyer(), (await first.challenge('mcp://a')).challenge)
    facilitator.inject(faults.paidThen500, { times: 9 })
    const result = await tool.handleToolCall({ name: 'a', _meta: { 'x402/payment': payment } })
    assert.equal(troubleOf(result), 'settlement_pending')
    assert.equal((await first.sales({ state: 'pending' })).sales.length, 1)

    const later = { now: () => Date.now() + 120_000, onFailed: (it) => failed.push(it) }
    const second = farebox.createPaymentGate({ ...options, ...later })
    const { receipt } = await until(() => failed[0])
    const [transfer] = await chain.transfers({ to: options.payTo })
    assert.equal(receipt.transaction, transfer.transaction)
    const [sale] = (await second.sales({ state: 'owed' })).sales
    assert.equal(sale.transaction, transfer.transaction)
  })

  test('a Worker sends events after its response, and again from its cron trigger', async (t) => {
    const events = []
    const backend = await listen(async (request, response) => {
      const body = await json(request)
      if (request.url === '/settle') return sendJson(response, 200, settled(body))
      sendJson(response, events.push(body.id) > 2 ? 200 : 503, null)
    })
    t.after(backend.stop)
    const worker = await startWorker('tests/books/background-worker.mjs', {
      vars: { PAY_TO: newAddress(), BACKEND: backend.url },
      durableObjects: { STORE: 'FareboxStore' },
    })
    t.after(worker.stop)
    const call = async (payment) => {
      const body = JSON.stringify({ name: 'forecast', _meta: { 'x402/payment': payment } })
      return (await fetch(worker.url, { method: 'POST', body })).json()
    }
    await call(await sign(newBuyer(), (await call()).structuredContent))
    // The first try is `follow`, and the second the sweep that it asks for.
    await until(() => worker.output() === 'webhook_failed\nwebhook_failed')
    await until(async () => (await (await worker.miniflare.getWorker()).scheduled()) && events[3])
    assert.deepEqual(
      events.map((id) => id === events[0]),
      [true, true, true, false],
    )
    await until(() => /checked 1/.test(worker.output()))
    assert.match(worker.output(), /^(webhook_failed\n){2}(checked \d\n?)+$/)
  })
})
