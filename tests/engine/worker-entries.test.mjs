// In a Worker, `farebox` holds only what an EVM seller needs, and names the entry that has the rest.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { generatePrivateKey } from 'viem/accounts'
import { newAddress } from '../rig/chain.mjs'
import { newWallet } from '../rig/solana/wallet.mjs'
import { bundleWorker, startWorker } from '../rig/worker.mjs'

test("what a Worker's `farebox` lacks, it says that `farebox/wasm` has, and that does", async (t) => {
  const worker = await startWorker('tests/engine/workers/entries.mjs')
  t.after(worker.stop)
  const { address: solanaPayTo } = await newWallet()
  const body = JSON.stringify({ key: generatePrivateKey(), payTo: newAddress(), solanaPayTo })
  const response = await fetch(worker.url, { method: 'POST', body })
  const { 'an EVM gate': seller, ...rest } = await response.json()

  assert.deepEqual(seller, { farebox: 'made', 'farebox/wasm': 'made' })
  assert.equal(Object.keys(rest).length, 4)
  for (const [product, outcomes] of Object.entries(rest)) {
    assert.match(outcomes.farebox, /^ConfigError: .*"farebox\/wasm"/, product)
    assert.equal(outcomes['farebox/wasm'], 'made', product)
  }
})

test("each entry's wasm holds its own products and no others", async () => {
  // Text that only one product has, and that a release build keeps too.
  const marks = {
    solana: 'getSignaturesForAddress',
    payer: 'PAID_UNDELIVERED',
    checkout: '/.well-known/ucp',
  }
  async function productsOf(entry) {
    const stdin = { contents: `export * from '${entry}'`, resolveDir: import.meta.dirname }
    const { wasm } = await bundleWorker(undefined, { entryPoints: undefined, stdin })
    return Object.keys(marks).filter((name) =>
      wasm.some(({ bytes }) => bytes.includes(marks[name])),
    )
  }
  assert.deepEqual(await productsOf('farebox'), [])
  assert.deepEqual(await productsOf('farebox/wasm'), ['solana', 'payer'])
  assert.deepEqual(await productsOf('farebox/checkout'), ['checkout'])
})
