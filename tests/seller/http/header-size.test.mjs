// A reply's head fits in the 4 KiB of nginx's default buffer, and so in Node's 16 KiB.

import assert from 'node:assert/strict'
import { once } from 'node:events'
import { get } from 'node:http'
import { test } from 'node:test'
import { wrapFetchWithPayment } from '@x402/fetch'
import express from 'express'
import { newAddress } from '../../rig/chain.mjs'
import { onEachEngine } from '../../rig/engines.mjs'
import { listen } from '../../rig/http.mjs'
import { newBuyer, offline, openShop } from '../../rig/shop.mjs'
import { officialClient } from '../../rig/sign.mjs'
import { challengeOf } from './buyer.mjs'

const small = { info: { terms: 'short' } }
const CASES = {
  'a 20 kB extension': [{ extensions: { small, large: { info: { terms: 'é'.repeat(10_000) } } } }],
  'a long catalogue entry': [
    { extensions: { small }, discovery: { output: { example: 'x'.repeat(5_000) } } },
  ],
  'a long URL': [{ extensions: { small } }, `?q=${'x'.repeat(9_000)}`],
}

onEachEngine((farebox) => {
  for (const [name, [options, query = '']] of Object.entries(CASES)) {
    test(`with ${name}, a 402 passes a proxy's limit and a stock buyer pays`, async (t) => {
      t.mock.method(console, 'warn', () => {})
      const { gate } = openShop(farebox, options)
      const sky = (_, response) => response.send('clear')
      const { url, stop } = await listen(express().use(farebox.requirePayment({ gate }), sky))
      t.after(stop)
      const [strict] = await once(get(`${url}/${query}`, { maxHeaderSize: 4_000 }), 'response')
      assert.equal(strict.resume().statusCode, 402)
      const unpaid = await fetch(`${url}/${query}`)
      assert.deepEqual(challengeOf(unpaid).extensions, { small })
      assert.deepEqual((await unpaid.json()).extensions?.large, options.extensions.large)
      const pay = wrapFetchWithPayment(fetch, officialClient(newBuyer()))
      assert.equal(await (await pay(`${url}/${query}`)).text(), 'clear')
    })
  }

  test('more offers than any header holds stop a route at start-up', () => {
    const { chain, token, amount, ...options } = offline(farebox)
    const accept = Array.from({ length: 40 }, () => ({
      chain,
      amount,
      token: { address: newAddress(), decimals: 6, name: 'Token', version: '1' },
    }))
    const gate = farebox.createPaymentGate({ ...options, accept })
    assert.throws(() => farebox.withPayment(gate, assert.fail), {
      name: 'ConfigError',
      message: /40 offers.*12 KiB/,
    })
  })
})
