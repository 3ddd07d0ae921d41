import { randomUUID } from 'node:crypto'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { after } from 'node:test'

export const PASSWORD = 'correct horse battery'

/** A folder that ends with the test file. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'farebox-'))
  after(() => rmSync(folder, { recursive: true }))
  return folder
}

/** Gives the name and the key of a new buyer, whose password is `PASSWORD`. */
export async function newBuyer(access, buyer = `buyer-${randomUUID()}`) {
  await access.setPassword(buyer, PASSWORD)
  return { buyer, key: (await access.createKey({ buyer })).key }
}

export const cart = (id, quantity = 1) => ({ line_items: [{ item: { id }, quantity }] })

/** The arguments of `request_transaction`. */
export const purchase = (merchant, paymentMethodId, checkout = cart('notebook')) => ({
  idempotencyKey: randomUUID(),
  merchantOrigin: merchant.url,
  paymentMethodId,
  checkout,
})

/** Calls tools in this process. It gives a structured result, and throws an error. */
export const callerOf =
  (checkout, key) =>
  async (tool, args = {}) => {
    const params = { name: `farebox_${tool}`, arguments: args }
    const result = await checkout.handleToolCall(params, { key })
    if (result.isError) throw new Error(result.content[0].text)
    return result.structuredContent
  }
