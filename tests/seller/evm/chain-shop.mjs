// Shops that settle on the rig's chain.

import assert from 'node:assert/strict'
import { newAddress } from '../../rig/index.mjs'
import { openShop, receiptOf, text } from '../../rig/shop.mjs'

export const newRelayer = (chain, ether = '10') => chain.newBuyer({ units: 0, ether })

/** A buyer who has approved Permit2, for USDC or for `token`. */
export async function newPermitBuyer(chain, token) {
  const buyer = await chain.newBuyer()
  await token?.write('mint', buyer.address, 10n ** 18n)
  await chain.approvePermit2(buyer, { token: token?.address })
  return buyer
}

/** A `fetch` that shows each JSON-RPC call to `meddle`, which may answer it with `{ result }` or `{ error }`. */
export const meddling = (meddle) => async (url, init) => {
  const forward = async () => (await fetch(url, init)).json()
  return Response.json((await meddle(JSON.parse(init.body), forward)) ?? (await forward()))
}

/** As `openShop`, on a real chain. The options say who settles. */
export function openOn(chain, farebox, options) {
  const reach = { payTo: newAddress(), facilitator: undefined, rpcUrl: chain.rpcUrl, fetch }
  const shop = openShop(farebox, { ...reach, ...options })
  const { payTo } = shop.options
  const token = options.token?.address
  const transfers = () => chain.transfers({ to: payTo, token })
  return {
    ...shop,
    transfers,
    errorCodes: () => shop.seen.errors.map(({ code }) => code),
    /** One run, one transfer of `value`, and a receipt that names it. */
    async assertPaid(result, buyer, value = 50_000n) {
      assert.ok(receiptOf(result) && !result.isError, JSON.stringify([result, shop.seen.errors]))
      const { transaction, payer } = receiptOf(result)
      assert.deepEqual(await transfers(), [{ from: buyer.address, to: payTo, value, transaction }])
      assert.equal(payer, buyer.address)
      assert.deepEqual(
        shop.seen.paid.map(({ amount }) => amount),
        [`${value}`],
      )
      assert.equal(shop.seen.runs.length, 1)
    },
  }
}

/** A tool that charges `usage`. */
export const charging =
  (usage) =>
  ({ charge }) => {
    charge(usage)
    return text('metered')
  }

/** A store that the gate takes to be shared by all replicas. `onUse` hears of each operation. */
export function sharedStore(onUse = () => {}) {
  const entries = new Map()
  return {
    get(key) {
      onUse()
      return entries.get(key) ?? null
    },
    swap(key, expected, value) {
      onUse()
      if ((entries.get(key)?.version ?? 0) !== expected) return false
      entries.set(key, { value, version: expected + 1 })
      return true
    },
  }
}
