// A reservation's end, when the store fails at the worst moment.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { memoryStore } from 'farebox'
import {
  AWAITING,
  CANCELED,
  cart,
  change,
  ORDERED,
  openShop,
  standing,
  tokenHandler,
} from './support.mjs'

/** While `fails` is set, the writes that it picks throw. They are kept, and can land later. */
function failingStore() {
  const memory = memoryStore()
  const store = {
    fails: undefined,
    failed: [],
    get: (key) => memory.get(key),
    swap(...write) {
      if (!store.fails?.(write[0], write[2])) return memory.swap(...write)
      store.failed.push(write)
      throw new Error('timed out')
    },
  }
  return store
}

test('a reservation that lands after its purchase was canceled does not stay', async () => {
  const store = failingStore()
  const buyer = await (await openShop({ store })).newBuyer()
  await buyer.budget('100.00')
  const view = await buyer.request()

  store.fails = (key) => key.includes(':ledger:')
  await buyer.approve(view)
  store.fails = undefined
  assert.equal(standing(await buyer.cancel(view)), CANCELED)

  await store.swap(...store.failed[0])
  assert.deepEqual(await buyer.usage(), ['0.00', '0.00'])
})

test('an order counts, though the end of an earlier reservation was never recorded', async () => {
  const store = failingStore()
  const shop = await openShop({ store, ...tokenHandler(new Error('down')).options })
  const buyer = await shop.newBuyer()
  await buyer.budget('100.00')
  const approved = await buyer.buy()
  assert.deepEqual(await buyer.usage(), ['10.00', '10.00'])

  store.fails = (_, value) => value.includes('"hold":null')
  const { code } = await buyer.refusal('update_transaction', change(approved, cart('ebook', 2)))
  assert.deepEqual([code, await buyer.usage()], ['STORE_UNAVAILABLE', ['0.00', '0.00']])
  store.fails = undefined

  const changed = await buyer.read(approved)
  assert.equal(standing(changed), AWAITING)
  assert.equal(standing(await buyer.approve(changed)), ORDERED)
  assert.deepEqual(await buyer.usage(), ['20.00', '0.00'])
})
