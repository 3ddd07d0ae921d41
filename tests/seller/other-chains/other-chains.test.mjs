import assert from 'node:assert/strict'
import { randomUUID } from 'node:crypto'
import { after, beforeEach, test } from 'node:test'
import { x402Client } from '@x402/core/client'
import { x402Facilitator } from '@x402/core/facilitator'
import { onEachEngine } from '../../rig/engines.mjs'
import { faults, serveFacilitator } from '../../rig/facilitator.mjs'
import { openShop, receiptOf, refusalOf, text, troubleOf } from '../../rig/shop.mjs'
import { storeWithFaults } from '../../rig/store-with-faults.mjs'
import { sharedStore } from '../solana/solana-seller.mjs'

const NETWORK = 'near:testnet'
const PRICE = {
  chain: NETWORK,
  token: { address: 'usdc.testnet', decimals: 6, symbol: 'USDC', extra: { gas: '30' } },
  payTo: 'shop.testnet',
}

/** A made-up chain, on which a cheque moves money once and settling it again reports success. */
class Cheques {
  network = 'near:*'
  cashed = new Map()

  identify({ cheque }) {
    return cheque?.number?.toLowerCase() ?? null
  }

  verify({ paymentPayload: { payload }, paymentRequirements: terms }) {
    if (!payload.cheque) return { isValid: false, invalidReason: 'invalid_payload' }
    const { from, to, amount } = payload.cheque
    const isValid = to === terms.payTo && amount === terms.amount
    return isValid ? { isValid, payer: from } : { isValid, invalidReason: 'cheque_mismatch' }
  }

  settle({ paymentPayload: { payload } }) {
    const number = this.identify(payload)
    if (!this.cashed.has(number)) this.cashed.set(number, randomUUID())
    return { success: true, transaction: this.cashed.get(number), network: NETWORK }
  }

  status({ paymentPayload: { payload } }) {
    const transaction = this.cashed.get(this.identify(payload))
    return transaction ? { state: 'paid', transaction } : { state: 'unknown' }
  }

  extra({ asset }) {
    return { contract: asset }
  }
}

const chain = new Cheques()
const asRequest = (method) => (paymentPayload, paymentRequirements) =>
  chain[method]({ paymentPayload, paymentRequirements })
const facilitator = await serveFacilitator(
  new x402Facilitator().register(NETWORK, {
    scheme: 'exact',
    caipFamily: 'near:*',
    getExtra: () => ({ sponsor: 'relay.testnet' }),
    getSigners: () => ['relay.testnet'],
    verify: asRequest('verify'),
    settle: asRequest('settle'),
  }),
)
after(facilitator.stop)
beforeEach(() => {
  facilitator.reset()
  chain.cashed.clear()
})

const client = new x402Client().setSpendControls(false).register(NETWORK, {
  scheme: 'exact',
  createPaymentPayload: async (x402Version, { payTo: to, amount }) => ({
    x402Version,
    payload: { cheque: { from: 'ann.testnet', to, amount, number: `n${randomUUID()}` } },
  }),
})

const altered = (payment, fields) => ({
  ...payment,
  payload: { cheque: { ...payment.payload.cheque, ...fields } },
})
const respelt = (payment) =>
  altered(payment, { number: payment.payload.cheque.number.toUpperCase() })

onEachEngine((farebox) => {
  function open(options) {
    const shop = openShop(farebox, { ...PRICE, fetch, facilitator: undefined, ...options })
    return { ...shop, pay: async () => client.createPaymentPayload(await shop.challenge()) }
  }
  const withDriver = (methods, options) =>
    open({ drivers: [Object.assign(Object.create(chain), methods)], ...options })

  for (const [name, options, extra] of [
    ['a facilitator', { facilitator: facilitator.url }, { sponsor: 'relay.testnet' }],
    ['a driver', { drivers: [chain] }, { contract: 'usdc.testnet' }],
  ]) {
    test(`through ${name}, a payment buys one run however it is spelt`, async () => {
      const shop = open(options)
      const payment = await shop.pay()
      assert.partialDeepStrictEqual(payment.accepted, {
        network: NETWORK,
        amount: '50000',
        extra: { ...extra, gas: '30' },
      })
      const results = await Promise.all([shop.call(payment), shop.call(payment)])
      const [transaction] = chain.cashed.values()
      for (const result of results) {
        assert.deepEqual(result.content, text('run 1'))
        assert.partialDeepStrictEqual(receiptOf(result), { transaction, payer: 'ann.testnet' })
      }
      assert.equal(refusalOf(await shop.call(respelt(payment))), 'tx_already_used')
      assert.equal(refusalOf(await shop.call(payment, { city: 'Rome' })), 'tx_already_used')
      assert.deepEqual([shop.seen.runs.length, chain.cashed.size], [1, 1])
      assert.doesNotMatch(JSON.stringify(facilitator.requests), /ticket/)
    })

    for (const flow of ['upfront', 'authorization']) {
      test(`through ${name}, a success repeated a year later buys nothing, ${flow}`, async () => {
        const store = storeWithFaults()
        const shop = open({ ...options, store, flow })
        const payment = await shop.pay()
        assert.deepEqual((await shop.call(payment)).content, text('run 1'))
        for (const copy of [payment, respelt(payment)]) {
          for (const clock of [store, shop]) clock.skip(365 * 86_400)
          assert.equal(refusalOf(await shop.call(copy)), 'tx_already_used')
        }
        assert.equal(shop.seen.runs.length, 1)
      })
    }

    test(`through ${name}, a bad payment is refused and blocks no good one`, async () => {
      const shop = open(options)
      const payment = await shop.pay()
      const cheap = altered(
        { ...payment, accepted: { ...payment.accepted, amount: '1' } },
        { amount: '1' },
      )
      assert.equal(refusalOf(await shop.call(cheap)), 'cheque_mismatch')
      assert.equal(refusalOf(await shop.call({ ...payment, payload: {} })), 'payload_invalid')
      assert.equal(chain.cashed.size, 0)
      assert.deepEqual((await shop.call(payment)).content, text('run 1'))
    })
  }

  test('a sale to a buyer who echoes no bazaar entry is listed', async () => {
    const shop = open({ facilitator: facilitator.url, discovery: true })
    const { extensions, ...payment } = await shop.pay()
    await shop.call(payment)
    assert.deepEqual(facilitator.requestsTo('settle')[0].body.paymentPayload.extensions, extensions)
  })

  test("a facilitator's silence is pending until it reports success", async () => {
    const shop = open({ facilitator: facilitator.url, store: sharedStore(farebox) })
    const payment = await shop.pay()
    facilitator.inject(faults.paidThenDrop)
    facilitator.inject(faults.refuse('cheque_spent'))
    assert.equal(troubleOf(await shop.call(payment)), 'settlement_pending')
    assert.deepEqual((await shop.call(payment)).content, text('run 1'))
  })

  test("a stranger's copy cannot take a transaction that is pending for its buyer", async () => {
    const shop = open({ facilitator: facilitator.url })
    const payment = await shop.pay()
    const { transaction } = chain.settle({ paymentPayload: payment })
    const body = { success: false, errorReason: 'settlement_pending', transaction }
    facilitator.inject({ answer: { body } }, { times: 2 })
    assert.equal(troubleOf(await shop.call(payment)), 'settlement_pending')

    const [accepted] = (await shop.challenge()).accepts
    assert.equal(refusalOf(await shop.call({ ...respelt(payment), accepted })), 'tx_already_used')
    assert.deepEqual((await shop.call(payment)).content, text('run 1'))
  })

  test('a buyer collects after the token is withdrawn', async () => {
    const shop = open({ facilitator: facilitator.url })
    const payment = await shop.pay()
    await shop.call(payment)
    const token = { address: 'usdt.testnet', decimals: 6 }
    const changed = open({ facilitator: facilitator.url, store: shop.options.store, token })
    assert.deepEqual((await changed.call(payment)).content, text('run 1'))
    assert.equal(refusalOf(await changed.call(await shop.pay())), 'wrong_asset')
    assert.equal(changed.seen.runs.length, 0)
  })

  test('a network that the facilitator does not list is not offered', async () => {
    const shop = open({ facilitator: facilitator.url, chain: 'xrpl:1' })
    assert.equal(troubleOf(await shop.call()), 'facilitator_unavailable')
    assert.match((await shop.gate.selfTest()).error, /does not support "exact" on xrpl:1/)
  })

  test('only a driver gives a run on credit', async () => {
    const options = { flow: 'authorization', fulfill: () => text(`${chain.cashed.size} cashed`) }
    const driven = open({ drivers: [chain], ...options })
    assert.deepEqual((await driven.call(await driven.pay())).content, text('0 cashed'))
    const facilitated = open({ facilitator: facilitator.url, ...options })
    assert.deepEqual((await facilitated.call(await facilitated.pay())).content, text('2 cashed'))
  })

  test("a driver's status ends the doubt after a throw", async () => {
    const throwing = () => Promise.reject(new Error('no answer'))
    const lost = withDriver({ settle: (request) => chain.settle(request) && throwing() })
    assert.deepEqual((await lost.call(await lost.pay())).content, text('run 1'))

    const status = { state: 'unknown' }
    const shop = withDriver({ settle: throwing, status: () => status })
    const payment = await shop.pay()
    assert.equal(troubleOf(await shop.call(payment)), 'settlement_pending')
    status.state = 'failed'
    assert.equal(refusalOf(await shop.call(payment)), 'settlement_refused')
  })

  test("a driver's fault goes to the operator, and charges nothing", async () => {
    for (const identify of [() => Promise.reject(new Error('secret')), () => 5]) {
      const shop = withDriver({ identify })
      const result = await shop.call(await shop.pay())
      assert.equal(troubleOf(result), 'chain_unavailable')
      assert.doesNotMatch(JSON.stringify(result), /secret/)
      assert.deepEqual([shop.seen.errors[0].code, chain.cashed.size], ['driver_error', 0])
    }
  })

  test('a mistake is named', () => {
    for (const [create, message] of [
      [() => open(), /need a `facilitator`.*`drivers`/],
      [() => open({ drivers: chain }), /`drivers` must be a list/],
      [() => withDriver({}, { token: 'USDC' }), /`token` must be an object with `address`/],
      [() => withDriver({}, { payTo: 'my shop' }), /`payTo` must be an address/],
      [() => withDriver({}, { upto: true }), /EVM chains only/],
      [() => withDriver({ network: 'near' }), /`drivers\[0\].network` must be a CAIP-2 id/],
      [() => withDriver({ verify: undefined }), /`drivers\[0\].verify` is missing/],
      [() => withDriver({ scheme: 'upto' }), /a name of your own/],
    ]) {
      assert.throws(create, message)
    }
  })
})
