// A Worker's cold start, and what its bundle holds.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { gzipSync } from 'node:zlib'
import { bundleWorker, faults, sign, startRig, startWorker } from '../../rig/index.mjs'
import { challengeOf, paying, receiptOf } from './buyer.mjs'

const SELLER = 'tests/seller/http/sellers/smallest.mjs'

test('a cold Worker challenges without its facilitator, and sells once that is back', async (t) => {
  const { chain, facilitator, gateOptions, stop } = await startRig()
  t.after(stop)
  const outgoing = []
  facilitator.inject(faults.hang, { endpoint: 'supported' })
  facilitator.inject({ answer: { status: 429, body: {} } }, { endpoint: 'supported', times: 100 })
  const worker = await startWorker(SELLER, {
    vars: { GATE: JSON.stringify(gateOptions()) },
    async outboundService(request) {
      outgoing.push(request.url)
      const init = { method: 'POST', body: await request.text() }
      return Response.json(await (await fetch(request.url, init)).json())
    },
  })
  t.after(worker.stop)

  const unpaid = await Promise.all(Array.from({ length: 10 }, () => fetch(worker.url)))
  assert.deepEqual([...new Set(unpaid.map(({ status }) => status))], [402])
  assert.deepEqual(outgoing, [])

  facilitator.reset()
  const payment = await sign(await chain.newBuyer(), challengeOf(unpaid[0]))
  const paid = await fetch(worker.url, { headers: paying(payment) })
  assert.deepEqual([await paid.text(), receiptOf(paid).success], ['Clear skies.', true])
  assert.deepEqual(outgoing, [`${facilitator.url}/settle`])
})

// The wasm is unoptimised here, so its size says nothing.
test("a seller's bundle is one wasm and a small script, with no wallet library", async () => {
  const { script, wasm } = await bundleWorker(SELLER, { minify: true })
  assert.equal(wasm.length, 1)
  assert.ok(gzipSync(script).length < 14_000, `${gzipSync(script).length} bytes`)
  assert.doesNotMatch(script, /from ?"node:/)
  for (const part of [script, wasm[0].bytes.toString('latin1')]) {
    assert.ok(!/walletconnect|wagmi/i.test(part))
  }
})
