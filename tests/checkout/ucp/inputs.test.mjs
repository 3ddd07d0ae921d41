// What agents type and merchants send. A stand-in for `fetch` answers, so nothing is sent.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { VERSIONS } from '../../../examples/merchant/merchant.mjs'
import { mutate, seeded } from '../../parity/random.mjs'
import { cart, shipped, startPlatform, visit } from './support.mjs'

/** Every call fetches the profile again. */
const forgetful = { get: () => null, swap: () => true }

const asked = []
const strict = await startPlatform({
  allowPrivateAddresses: false,
  store: forgetful,
  fetch: async (url) => {
    asked.push(url)
    return new Response('', { status: 404 })
  },
})

test('a merchant is the same however it is typed', async () => {
  for (const text of [
    'shop.example',
    ' Shop.Example\r\n',
    'HTTPS://SHOP.EXAMPLE/',
    'https://shop.example:443',
    'shop.example.',
  ]) {
    assert.equal((await strict.at(text).check()).merchant, 'https://shop.example', text)
    assert.equal(asked.pop(), 'https://shop.example/.well-known/ucp')
  }
})

test('what is no merchant is refused, with the cause', async () => {
  const causes = {
    'http://shop.example': /must use HTTPS/,
    'shop.example/products/1': /no path or query/,
    'bücher.example': /xn--/,
    'user@shop.example': /must be a domain/,
    'ftp://shop.example': /must be a domain/,
    '0x7f.1': /must be a domain/,
    2130706433: /must be a domain/,
    '': /must be a domain/,
  }
  for (const [text, cause] of Object.entries(causes)) {
    await assert.rejects(strict.at(text).check(), cause, text)
  }
  assert.deepEqual(asked, [])
})

test('the host that the core judges is the host that a URL parser reads', async () => {
  const random = seeded('origins')
  const pieces = ['shop', 'example', 'A', '8', '08', '0x8', '%61', '%2e', ...'...:@/\\#?[]-_ ']
  let accepted = 0
  for (let count = 0; count < 1500; count++) {
    const text = Array.from({ length: 1 + random.below(5) }, () => random.pick(pieces)).join('')
    const found = await strict
      .at(text)
      .check()
      .catch((error) => assert.match(error.message, /^`merchant` must/))
    if (!found) continue
    accepted++
    assert.equal(new URL(asked.pop()).origin, found.merchant, text)
  }
  assert.ok(accepted > 100)
})

for (const version of VERSIONS) {
  test(`${version}: a spoilt profile or checkout gives a checkout or a failure`, async () => {
    const { ucp: direct, merchant } = await visit({ versions: [version] })
    await direct.create(shipped(cart('kettle'), 'standard'))
    const sound = merchant.traffic.map(({ response }) => response)
    const random = seeded(version)
    let replies
    const fetch = async () => Response.json(replies.shift())
    const ucp = (await startPlatform({ store: forgetful, fetch })).at(merchant.url)

    const seen = new Set()
    for (let count = 0; count < 60; count++) {
      replies = sound.map((reply) => mutate(random, reply))
      const { failure, reason, currency, totals } = await ucp.create()
      seen.add(reason ? 'incompatible' : (failure?.kind ?? 'checkout'))
      if (reason || failure) continue
      assert.match(currency, /^[A-Z]{3}$/)
      assert.ok(totals.every(({ amount }) => Number.isInteger(amount)))
    }
    assert.ok(seen.has('checkout') && seen.has('unknown'))
    assert.ok(!seen.has('refused'), 'a spoilt success is no proof that nothing happened')
  })
}
