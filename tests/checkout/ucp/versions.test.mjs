import assert from 'node:assert/strict'
import { test } from 'node:test'
import { VERSIONS } from '../../../examples/merchant/merchant.mjs'
import { assertFails, cart, shipped, totalOf, validate, visit } from './support.mjs'

async function shop({ ucp, merchant }, version) {
  const buyer = { email: 'buyer@example.com' }
  const opened = await ucp.create(shipped({ ...cart('kettle'), buyer }))
  assert.equal(opened.status, 'incomplete')
  const [{ groups }] = opened.fulfillment.methods
  assert.equal(groups[0].options[0].id, 'standard')

  // The new line comes first, and the old one holds what only a merchant may state.
  const wanted = { ...cart('ebook', 'kettle'), buyer, discounts: { codes: ['WELCOME10'] } }
  wanted.line_items[1].item.title = 'Copper kettle'
  const ready = await ucp.update(opened, shipped(wanted, 'standard'))
  assert.equal(ready.status, 'ready_for_complete')
  assert.equal(ready.line_items[1].id, opened.line_items[0].id)
  assert.deepEqual(
    ready.totals.map(({ amount }) => amount),
    [4000, -400, 500, 4100],
  )
  assert.equal(ready.totals_mismatch, false)
  assert.deepEqual(await ucp.get(ready.id), ready)

  assert.equal((await ucp.complete(ready, 'decline')).messages[0].code, 'payment_failed')
  assert.equal((await ucp.complete(ready, 'escalate')).status, 'requires_escalation')
  const done = await ucp.complete(ready, 'good', 'one key')
  assert.equal(done.status, 'completed')
  assert.deepEqual(await ucp.complete(ready, 'good', 'one key'), done)
  assertFails(await ucp.complete(ready, 'other', 'one key'), { kind: 'conflict' })
  assert.equal(merchant.shop.orders.length, 1)

  const order = await ucp.order(done.order.id)
  if (version >= '2026-04-08') assert.equal(totalOf(order), 4100)
  else assertFails(order, { kind: 'unsent' })

  assert.equal((await ucp.cancel((await ucp.create()).id)).status, 'canceled')
  assertFails(await ucp.create(cart('vase')), { kind: 'refused', code: 'out_of_stock' })
  assertFails(await ucp.get('nothing'), { kind: 'not_found' })
}

for (const version of VERSIONS) {
  test(`${version}: a purchase over each binding validates against ucp-sdk`, async () => {
    const record = { version, traffic: [] }
    for (const transport of version === '2026-01-11' ? ['rest'] : ['rest', 'mcp']) {
      const parties = await visit({ versions: [version], transports: [transport] })
      assert.deepEqual((await parties.ucp.check()).protocol, { name: 'ucp', version, transport })
      await shop(parties, version)
      record.traffic.push(...parties.merchant.traffic)
      record.platform = await parties.platform.profile(version)
    }
    // So that a judge that accepts anything would be noticed.
    const spoilt = { operation: 'create', request: { line_items: [{ quantity: 0 }] } }
    const { kinds, invalid } = await validate({ ...record, traffic: [...record.traffic, spoilt] })
    assert.partialDeepStrictEqual(
      new Set(kinds),
      new Set(['platform', 'profile', 'create', 'update', 'complete', 'checkout']),
    )
    const isPlanted = (text) => text.includes("input_value={'quantity': 0}")
    assert.ok(invalid.some(isPlanted))
    assert.deepEqual(
      invalid.filter((text) => !isPlanted(text)),
      [],
    )
  })
}
