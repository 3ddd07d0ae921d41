import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import { signWithPython, startChain } from '../../rig/index.mjs'
import { newSale, receiptOf } from './chain-sale.mjs'
import { startEachSeller } from './sellers.mjs'

// Base, because its token's EIP-712 name differs from its symbol.
const chain = await startChain({ chainId: 8453 })
after(chain.stop)
const sellers = await startEachSeller()

test('every engine is paid by the official TypeScript client', async (t) => {
  for (const [, seller] of sellers) {
    const sale = await newSale(t, chain)
    await sale.assertServed(await sale.call(seller, await sale.pay(seller)))
    assert.deepEqual(
      sale.facilitator.requests.map(({ endpoint }) => endpoint),
      ['settle'],
    )
  }
})

test('every engine is paid by the official Python client', async (t) => {
  const sale = await newSale(t, chain)
  const challenges = await Promise.all(sellers.map(([, seller]) => sale.challenge(seller)))
  const payments = await signWithPython(sale.buyer, challenges)
  for (const [index, [engine, seller]] of sellers.entries()) {
    const result = await sale.call(seller, payments[index])
    assert.equal(result.content[0].text, `Goods of run ${index + 1}`, engine)
    assert.equal(receiptOf(result).transaction, (await sale.transfers())[index].transaction)
  }
})

test('every engine is paid in the authorization flow, with a verify before the settle', async (t) => {
  for (const [, seller] of sellers) {
    const sale = await newSale(t, chain, { flow: 'authorization' })
    await sale.assertServed(await sale.call(seller, await sale.pay(seller)))
    assert.deepEqual(
      sale.facilitator.requests.map(({ endpoint }) => endpoint),
      ['verify', 'settle'],
    )
  }
})
