import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import { startChain, startRedis } from '../../rig/index.mjs'
import { assertRefused, challengeOf, newSale, receiptOf, statusOf } from './chain-sale.mjs'
import { startEachSeller } from './sellers.mjs'

const chain = await startChain()
after(chain.stop)
const redis = await startRedis()
after(redis.stop)
const sellers = await startEachSeller()
const { native, wasm, python, workerd } = Object.fromEntries(sellers)

/** The same payment, with its keys in another order and its hex in another case. */
function respell(value, variant) {
  if (typeof value === 'string' && value.startsWith('0x')) {
    return [value, value.toLowerCase(), `0x${value.slice(2).toUpperCase()}`][variant % 3]
  }
  if (typeof value !== 'object' || Array.isArray(value)) return value
  const entries = Object.entries(value).map(([key, item]) => [
    key,
    key === 'ticket' ? item : respell(item, variant),
  ])
  const turn = variant % entries.length
  return Object.fromEntries([...entries.slice(turn), ...entries.slice(0, turn)])
}

const times = (count, act) => Promise.all(Array.from({ length: count }, (_, index) => act(index)))

async function assertCopiesRunOnce(sale, replicas, count) {
  const payment = await sale.pay(replicas[0])
  const results = await times(count, (index) =>
    sale.persist(replicas[index % replicas.length], respell(payment, index)),
  )
  await sale.assertServed(results[0])
  for (const result of results) assert.deepEqual(result, results[0])
  assert.equal(sale.facilitator.requestsTo('settle').length, 1)
}

for (const [engine, seller] of sellers) {
  test(`50 copies of one payment run the tool once: ${engine}`, async (t) => {
    const store = engine === 'workerd' ? undefined : { memory: true }
    await assertCopiesRunOnce(await newSale(t, chain, { store }), [seller], 50)
  })

  test(`copies sent to two tools of one price buy one of them: ${engine}`, async (t) => {
    const sale = await newSale(t, chain)
    const payment = await sale.pay(seller)
    const results = await times(20, (index) =>
      sale.persist(seller, respell(payment, index), { name: `tool-${index % 2}` }),
    )
    const winner = results.findIndex(receiptOf) % 2
    for (const [index, result] of results.entries()) {
      if (index % 2 === winner) await sale.assertServed(result)
      else assertRefused(result, 'tx_already_used')
    }
  })
}

test('200 copies across TypeScript and Python on one Redis run once', async (t) => {
  const sale = await newSale(t, chain, { store: { redis: redis.url } })
  await assertCopiesRunOnce(sale, [native, python], 200)
})

test('200 copies across TypeScript and Python on one SQLite file run once', async (t) => {
  await assertCopiesRunOnce(await newSale(t, chain), [native, python], 200)
})

test('200 copies across two Node processes on one SQLite file run once', async (t) => {
  await assertCopiesRunOnce(await newSale(t, chain), [native, wasm], 200)
})

test('200 copies on Durable Objects run once', async (t) => {
  await assertCopiesRunOnce(await newSale(t, chain), [workerd], 200)
})

test('200 copies on one Redis run once in the authorization flow too', async (t) => {
  const sale = await newSale(t, chain, { store: { redis: redis.url }, flow: 'authorization' })
  await assertCopiesRunOnce(sale, [wasm, python], 200)
})

test('50 concurrent different payments in workerd all succeed, and log no error', async (t) => {
  const sale = await newSale(t, chain)
  const payments = await times(50, () => sale.pay(workerd))
  const results = await times(50, (index) => sale.call(workerd, payments[index]))
  assert.deepEqual(results.filter(statusOf), [])
  assert.equal(new Set(results.map((result) => receiptOf(result).transaction)).size, 50)
  assert.deepEqual([sale.runs.length, (await sale.transfers()).length], [50, 50])
  assert.doesNotMatch(workerd.output(), /I\/O|different request|error/i)
})

test('of 20 concurrent payments, only the one without funds is refused', async (t) => {
  const sale = await newSale(t, chain)
  const penniless = await chain.newBuyer({ units: 0 })
  const payments = await times(20, (index) => sale.pay(native, index ? sale.buyer : penniless))
  const results = await times(20, (index) => sale.call(native, payments[index]))
  assertRefused(results[0], 'invalid_exact_evm_insufficient_balance')
  assert.equal(results.filter(challengeOf).length, 1)
  assert.deepEqual([sale.runs.length, (await sale.transfers()).length], [19, 19])
})
