// A server is killed after each step of a purchase in turn, and another takes over its store.

import assert from 'node:assert/strict'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { after, test } from 'node:test'
import { sqliteStore } from 'farebox/sqlite'
import { startServer } from '../../rig/child.mjs'
import { remote } from './person.mjs'
import {
  AWAITING,
  CANCELED,
  LINK_READY,
  MINUTE,
  ORDERED,
  openShop,
  standing,
  tokenHandler,
  UNKNOWN,
} from './support.mjs'

const folder = mkdtempSync(join(tmpdir(), 'farebox-'))
after(() => rmSync(folder, { recursive: true }))

/** Gives how each death ended. `purchase` talks to the server that will die. */
async function killAtEachStep(name, { paysByToken, prepare, purchase }) {
  const file = join(folder, `${name}.db`)
  let ahead = 0
  const shop = await openShop({
    store: sqliteStore(file),
    now: () => Date.now() + ahead,
    ...(paysByToken && tokenHandler().options),
  })
  const buyer = await shop.newBuyer()
  await buyer.call('check_transaction_compatibility', { domain: shop.merchant.url })
  await buyer.budget('10000')
  const { publicUrl, leaseSeconds } = shop.options
  const options = { publicUrl, leaseSeconds, allowPrivateAddresses: true }
  const till = shop.merchant.shop
  const endings = []

  for (let steps = 1; ; steps++) {
    ahead = 0
    const order = buyer.order()
    const prepared = await prepare?.(buyer, order)
    const setup = JSON.stringify({ steps, file, options, paysByToken })
    const server = await startServer(process.execPath, ['tests/checkout/tools/mortal.mjs', setup])
    const rereads = shop.sent('get').length
    const failure = await purchase(buyer.at(remote(server.url)), order, prepared, shop).then(
      () => undefined,
      (error) => error,
    )
    await server.stop()
    if (failure && !(failure instanceof TypeError)) throw failure
    // The merchant is reread only once an approval is on record.
    const isApproved = shop.sent('get').length > rereads

    // Past the dead server's lease. The ledger must come right with no help from the agent.
    ahead = 11 * MINUTE
    await shop.tools.reconcile()
    const [used, reserved] = (await buyer.usage()).map(Number)
    assert.equal(used - reserved, till.orders.length * 10, `after step ${steps}`)

    endings.push(await finish(shop, buyer, order, isApproved))
    const orders = endings.filter((ending) => ending === ORDERED).length
    assert.deepEqual(
      [till.checkouts.size, till.orders.length, await buyer.usage()],
      [steps, orders, [`${orders * 10}.00`, '0.00']],
      `after step ${steps}`,
    )
    assert.equal(shop.sent('complete').length, paysByToken ? orders : 0)
    if (!failure) return endings
  }
}

/** Does what each `nextAction` says. */
async function finish(shop, buyer, order, isApproved) {
  let view = await buyer.request(order)
  if (standing(view) === AWAITING && !isApproved) view = await buyer.approve(view)
  if (standing(view) === UNKNOWN) view = await buyer.cancel(view)
  if (standing(view) === LINK_READY) {
    shop.merchant.shop.pay(shop.checkoutId())
    view = await buyer.request(order)
  }
  return standing(view)
}

test('by token, nothing is lost and nothing is ordered twice', async (t) => {
  const purchase = (buyer, order) => buyer.buy(order)
  const endings = await killAtEachStep('token', { paysByToken: true, purchase })
  t.diagnostic(`${endings.length - 1} deaths`)
  assert.ok(endings.length > 20)
  // Between writing "sent" and sending, nobody can know. That one is canceled at the merchant.
  assert.deepEqual(
    endings.filter((ending) => ending !== ORDERED),
    [CANCELED],
  )
})

test('by link, nothing is lost and nothing is counted twice', async (t) => {
  const endings = await killAtEachStep('link', {
    prepare: (buyer, order) => buyer.request(order),
    async purchase(buyer, order, view, shop) {
      await buyer.approve(view)
      shop.merchant.shop.pay(shop.checkoutId())
      await buyer.request(order)
    },
  })
  t.diagnostic(`${endings.length - 1} deaths`)
  assert.ok(endings.length > 15)
  assert.deepEqual(new Set(endings), new Set([ORDERED]))
})
