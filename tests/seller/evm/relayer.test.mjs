import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import * as farebox from 'farebox'
import { parseEther, parseGwei, toHex } from 'viem'
import { openDoc } from '../../rig/docs.mjs'
import { sign, startChain, startRedis, until } from '../../rig/index.mjs'
import { newBuyer, receiptOf, refusalOf, troubleOf } from '../../rig/shop.mjs'
import { newSale } from '../interop/chain-sale.mjs'
import { startSeller } from '../interop/sellers.mjs'
import { meddling, newRelayer, openOn } from './chain-shop.mjs'

const chain = await startChain()
after(chain.stop)
const { client } = chain
const doc = openDoc('docs/relayer.md')
const buyer = await chain.newBuyer()

/** A shop with a relayer of its own, and a payment for it. */
async function open({ ether, signer = ({ key }) => key, ...options } = {}) {
  const relayer = await newRelayer(chain, ether)
  const shop = openOn(chain, farebox, { relayer: signer(relayer), ...options })
  const pay = async (payer = buyer) => sign(payer, await shop.challenge())
  const count = (blockTag) => client.getTransactionCount({ address: relayer.address, blockTag })
  return { ...shop, relayer, pay, count, payment: await pay() }
}

async function pauseMining(t) {
  await client.setAutomine(false)
  t.after(() => client.setAutomine(true))
}

const persist = (shop, payment) =>
  until(async () => {
    const result = await shop.call(payment)
    return troubleOf(result) !== 'settlement_pending' && result
  })

test("the manual's gate is paid", async () => {
  const { relayer, options, payment, transfers } = await open()
  const ending = `console.log((await gate.verifyObject(${JSON.stringify(payment)})).receipt.transaction)`
  const env = {
    PAY_TO: options.payTo,
    RELAYER_KEY: `${relayer.key.slice(2)}\r`,
    RPC_URL: chain.rpcUrl,
  }
  const printed = await doc.output(doc.save('mjs', doc.example('', 'ts'), ending), env)
  assert.equal(printed, (await transfers())[0].transaction)
})

test('a viem account signs, and so does a key service that gives only r and s', async () => {
  const service = ({ account, address }) => ({
    address,
    sign: async ({ hash }) => (await account.sign({ hash })).slice(0, 130),
  })
  for (const signer of [({ account }) => account, service]) {
    const shop = await open({ signer })
    const result = await shop.call(shop.payment)
    await shop.assertPaid(result, buyer)
    const { from, type } = await client.getTransaction({ hash: receiptOf(result).transaction })
    assert.deepEqual([from, type], [shop.relayer.address.toLowerCase(), 'eip1559'])
  }
})

test("an empty relayer is the seller's fault, and the same payment goes through once it is funded", async () => {
  const shop = await open({ ether: '0' })
  await assert.rejects(shop.gate.verifyObject(await shop.pay()), {
    name: 'SettlementError',
    code: 'SETTLEMENT_FAILED',
    retryable: true,
  })
  assert.equal(troubleOf(await shop.call(shop.payment)), 'SETTLEMENT_FAILED')
  assert.deepEqual(shop.errorCodes(), ['relayer_unfunded', 'relayer_unfunded'])
  assert.match((await shop.gate.selfTest()).error, new RegExp(shop.relayer.address))

  await client.setBalance({ address: shop.relayer.address, value: parseEther('1') })
  assert.equal((await shop.gate.selfTest()).ok, true)
  await shop.assertPaid(await shop.call(shop.payment), buyer)
})

test('a payment that would revert costs no gas, and is told why', async () => {
  const shop = await open()
  assert.equal(refusalOf(await shop.call(await shop.pay(newBuyer()))), 'insufficient_funds')
  await chain.submit(shop.payment.payload)
  assert.equal(refusalOf(await shop.call(shop.payment)), 'tx_already_used')
  assert.deepEqual([await shop.count('pending'), shop.seen.runs], [0, []])
})

test('one balance sends no more transactions than it can pay for', async (t) => {
  const payer = await chain.newBuyer({ units: 50_000 })
  await pauseMining(t)
  const shop = await open({ relaying: { timeoutSeconds: 1 } })
  const payments = await Promise.all([1, 2, 3].map(() => shop.pay(payer)))
  const troubles = (await Promise.all(payments.map((payment) => shop.call(payment)))).map(troubleOf)
  const waiting = 'too_many_unsettled_runs'
  assert.deepEqual(troubles.toSorted(), ['settlement_pending', waiting, waiting])
  await chain.mine()
  await shop.assertPaid(await shop.call(payments[troubles.indexOf('settlement_pending')]), payer)
  assert.equal(
    refusalOf(await shop.call(payments[troubles.indexOf(waiting)])),
    'insufficient_funds',
  )
  assert.equal(await shop.count('pending'), 1)
})

test("a payer's transactions beyond maxGasPerPayer wait their turn, and nobody else's do", async (t) => {
  const other = await chain.newBuyer()
  await pauseMining(t)
  const shop = await open({ relaying: { timeoutSeconds: 1, maxGasPerPayer: 1 } })
  const payments = await Promise.all([buyer, buyer, other].map((payer) => shop.pay(payer)))
  await Promise.all(payments.map((payment) => shop.call(payment)))
  assert.equal(await shop.count('pending'), 2)
  await chain.mine()
  await client.setAutomine(true)
  const collect = (payment) => until(async () => receiptOf(await shop.call(payment)))
  await Promise.all(payments.map(collect))
  assert.equal((await shop.transfers()).length, 3)
})

test('a payer whose transactions pass the simulation and revert is refused for an hour, everywhere', async () => {
  const fetch = meddling(({ method }) =>
    method === 'eth_estimateGas' ? { result: toHex(120_000) } : undefined,
  )
  const options = { fetch, relaying: { maxGasPerPayer: 300_000 }, maxTimeoutSeconds: 7200 }
  const shop = await open(options)
  const payer = newBuyer()
  const payment = await shop.pay(payer)
  for (const reason of ['insufficient_funds', 'insufficient_funds', 'too_many_reverts']) {
    assert.equal(refusalOf(await shop.call(payment)), reason)
  }
  const { store, relayer } = shop.options
  const replica = openOn(chain, farebox, { ...options, store, relayer })
  const another = await sign(payer, await replica.challenge())
  assert.equal(refusalOf(await replica.call(another)), 'too_many_reverts')
  assert.deepEqual(shop.errorCodes(), ['gas_wasted', 'gas_wasted'])
  assert.equal(await shop.count('pending'), 2)
  await replica.assertPaid(await replica.call(await sign(buyer, await replica.challenge())), buyer)

  await chain.token.write('mint', payer.address, 50_000n)
  shop.skip(3601)
  await shop.assertPaid(await shop.call(payment), payer)
})

test('the seller hears of a revert that the payer cannot explain', async () => {
  const shop = await open()
  await chain.token.write('setBlacklisted', shop.options.payTo, true)
  assert.equal(refusalOf(await shop.call(shop.payment)), 'settlement_refused')
  assert.deepEqual(shop.errorCodes(), ['transfer_reverts'])
})

test('no gas is bought above maxFeeGwei', async () => {
  const shop = await open({ relaying: { maxFeeGwei: '0.000000001' } })
  assert.equal(troubleOf(await shop.call(shop.payment)), 'SETTLEMENT_FAILED')
  assert.deepEqual([shop.errorCodes(), await shop.count('pending')], [['gas_too_dear'], 0])
})

test('of 20 payments at once, one fails after taking its nonce, and 19 land with no gap', async () => {
  let signatures = 0
  const signer = ({ account, address }) => ({
    address,
    sign(request) {
      if (++signatures === 5) throw new Error('The key service is busy.')
      return account.sign(request)
    },
  })
  const shop = await open({ signer })
  const payments = await Promise.all(Array.from({ length: 20 }, () => shop.pay()))
  const results = await Promise.all(payments.map((payment) => persist(shop, payment)))
  assert.deepEqual(results.map(troubleOf).filter(Boolean), ['SETTLEMENT_FAILED'])
  const receipts = results.map(receiptOf).filter(Boolean)
  const hashes = (list) => list.map(({ transaction }) => transaction).sort()
  assert.deepEqual(hashes(await shop.transfers()), hashes(receipts))
  assert.equal(receipts.length, 19)
  assert.deepEqual(await client.getTxpoolStatus(), { pending: 0, queued: 0 })
})

test('a transaction whose sending loses its reply is not made twice', async () => {
  const fetch = meddling(async ({ method }, forward) => {
    if (method !== 'eth_sendRawTransaction') return undefined
    await forward()
    throw new Error('The connection dropped.')
  })
  const shop = await open({ fetch })
  await shop.assertPaid(await persist(shop, shop.payment), buyer)
  assert.equal(await shop.count('pending'), 1)
})

test('a stuck transaction is pending, and is then repriced under the same nonce', async (t) => {
  await pauseMining(t)
  const shop = await open({ relaying: { timeoutSeconds: 1, repriceSeconds: 60 } })
  assert.equal(troubleOf(await shop.call(shop.payment)), 'settlement_pending')
  const [{ transaction: stuck }] = shop.seen.pending
  const baseFeePerGas = parseGwei('500')
  await client.setNextBlockBaseFeePerGas({ baseFeePerGas })
  await chain.mine()
  t.after(() => client.setNextBlockBaseFeePerGas({ baseFeePerGas: parseGwei('1') }))
  assert.equal(await shop.count('latest'), 0)

  shop.skip(61)
  const result = await until(async () => {
    await chain.mine()
    const answer = await shop.call(shop.payment)
    return receiptOf(answer) && answer
  })
  await shop.assertPaid(result, buyer)
  const { hash, nonce, maxFeePerGas } = await client.getTransaction({
    hash: receiptOf(result).transaction,
  })
  assert.ok(hash !== stuck && nonce === 0 && maxFeePerGas > baseFeePerGas)
})

test('a transaction that the node forgot is sent again by the one that waits behind it', async (t) => {
  await pauseMining(t)
  const shop = await open({ relaying: { timeoutSeconds: 1, repriceSeconds: 60 } })
  assert.equal(troubleOf(await shop.call(shop.payment)), 'settlement_pending')
  await client.dropTransaction({ hash: shop.seen.pending[0].transaction })
  await client.setAutomine(true)
  shop.skip(61)
  const later = await persist(shop, await shop.pay())
  const earlier = await persist(shop, shop.payment)
  assert.deepEqual(
    (await shop.transfers()).map(({ transaction }) => transaction),
    [earlier, later].map((result) => receiptOf(result).transaction),
  )
  assert.equal(await shop.count('pending'), 2)
})

test('a transaction that the node will never take does not hold up the next', async () => {
  const screened = await chain.newBuyer()
  const fetch = meddling(({ method, params }) =>
    method === 'eth_sendRawTransaction' &&
    params[0].includes(screened.address.slice(2).toLowerCase())
      ? { error: { code: -32000, message: 'rejected by policy' } }
      : undefined,
  )
  const shop = await open({ fetch, relaying: { timeoutSeconds: 1, repriceSeconds: 60 } })
  assert.equal(troubleOf(await shop.call(await shop.pay(screened))), 'settlement_pending')
  shop.skip(61)
  await shop.assertPaid(await persist(shop, shop.payment), buyer)
  assert.ok(shop.errorCodes().includes('transaction_refused'))
})

test('a transaction that the node turned away, but keeps and never mines, is replaced', async () => {
  let isKept = false
  const fetch = meddling(({ method, params }) => {
    if (isKept) return params[1] === 'pending' ? { result: '0x1' } : undefined
    isKept = method === 'eth_sendRawTransaction'
    return isKept ? { error: { code: -32000, message: 'insufficient funds for gas' } } : undefined
  })
  const shop = await open({ fetch, relaying: { timeoutSeconds: 1 } })
  assert.equal(troubleOf(await shop.call(shop.payment)), 'SETTLEMENT_FAILED')
  await shop.assertPaid(await persist(shop, await shop.pay()), buyer)
  assert.equal(await shop.count('latest'), 2)
})

test('a nonce that its signer gave up is filled, so that the next one lands', async () => {
  const [first, second] = [Promise.withResolvers(), Promise.withResolvers()]
  const signer = ({ account, address }) => ({
    address,
    async signTransaction(transaction) {
      if (transaction.nonce === 1) second.resolve()
      else if (transaction.data !== '0x') {
        first.resolve()
        await second.promise
        throw new Error('The key service is busy.')
      }
      return account.signTransaction(transaction)
    },
  })
  const shop = await open({ signer })
  const failing = shop.call(shop.payment)
  await first.promise
  await shop.assertPaid(await persist(shop, await shop.pay()), buyer)
  assert.equal(troubleOf(await failing), 'SETTLEMENT_FAILED')
  assert.equal(await shop.count('latest'), 2)
})

test('nothing runs before minConfirmations', async () => {
  const shop = await open({ minConfirmations: 3, relaying: { timeoutSeconds: 1 } })
  assert.equal(troubleOf(await shop.call(shop.payment)), 'settlement_pending')
  await until(async () => (await shop.transfers()).length === 1)
  assert.deepEqual(shop.seen.runs, [])
  await chain.mine(2)
  await shop.assertPaid(await shop.call(shop.payment), buyer)
})

test('a Worker relays, with its nonces in a Durable Object', async (t) => {
  const [seller, relayer] = await Promise.all([startSeller('workerd', t), newRelayer(chain)])
  const sale = await newSale(t, chain, { facilitator: undefined, relayer: relayer.key })
  await sale.assertServed(await sale.persist(seller, await sale.pay(seller)))
})

test('a Node and a Python process share one relayer for 100 payments at once', async (t) => {
  const [redis, ...sellers] = await Promise.all([
    startRedis(),
    startSeller('native', t),
    startSeller('python', t),
  ])
  t.after(redis.stop)
  const relayer = await newRelayer(chain)
  const options = { store: { redis: redis.url }, facilitator: undefined, relayer: relayer.key }
  const sale = await newSale(t, chain, options)
  const [challenge, pauper] = [await sale.challenge(sellers[0]), newBuyer()]
  const isFunded = (index) => index % 7 !== 3
  const payments = await Promise.all(
    Array.from({ length: 100 }, (_, index) =>
      sign(isFunded(index) ? sale.buyer : pauper, challenge),
    ),
  )
  const results = await Promise.all(
    payments.map((payment, index) => sale.persist(sellers[index % 2], payment)),
  )

  const served = results.filter((_, index) => isFunded(index))
  const refused = results.filter((_, index) => !isFunded(index))
  assert.deepEqual(refused.map(refusalOf), Array(14).fill('insufficient_funds'))
  assert.deepEqual(
    (await sale.transfers()).map(({ transaction }) => transaction).sort(),
    served.map((result) => receiptOf(result).transaction).sort(),
  )
  assert.equal(await chain.balanceOf(sale.setup.options.payTo), 86n * 50_000n)
  assert.equal(sale.runs.length, 86)
  assert.deepEqual(await client.getTxpoolStatus(), { pending: 0, queued: 0 })
  assert.equal(await client.getTransactionCount(relayer), 86)
})
