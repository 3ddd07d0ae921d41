import assert from 'node:assert/strict'
import { test } from 'node:test'
import { onEachEngine } from '../../rig/engines.mjs'
import { offline, openShop, receiptOf, settled, text } from '../../rig/shop.mjs'

const ADDRESS = '0x5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAed'

const cyclic = {}
cyclic.self = cyclic

const refused = [
  ['a zero price', { amount: '0' }, /`amount`.*zero/],
  ['a negative price', { amount: '-1' }, /`amount`.*negative/],
  ['a price finer than the token', { amount: '0.0000001' }, /`amount`.*6 decimal/],
  ['a price in base units, as a BigInt', { amount: 50_000n }, /`amount`/],
  ['a bad checksum', { payTo: ADDRESS.replace('aA', 'Aa') }, /`payTo`.*checksum/],
  ['an unset variable', { payTo: undefined }, /`payTo` is missing/],
  ['an unknown chain', { chain: 'bsae' }, /`chain`.*base-sepolia/],
  ['an unknown token', { token: 'USDX' }, /`token`.*USDC/],
  ['an unknown option', { colour: 'red' }, /Unknown option "colour"/],
  ['a misspelt option', { onpaid() {} }, /Did you mean `onPaid`/],
  ['a number that is not one', { maxTimeoutSeconds: Number.NaN }, /`maxTimeoutSeconds`/],
  ['an unknown flow', { flow: 'later' }, /`flow`.*authorization/],
  ['an observer that is no function', { onPaid: 'log' }, /`onPaid` must be a function/],
  ['a clock that is no function', { now: 0 }, /`now` must be a function/],
  ['a Map for a store', { store: new Map() }, /`store` must have `get` and `swap`/],
  ['isUsed without markUsed', { store: { isUsed() {} } }, /`markUsed`/],
  ['a cycle', { extensions: cyclic }, /JSON values/],
]

onEachEngine((farebox) => {
  const challengeOf = async (overrides) => {
    const fixed = { payTo: ADDRESS, random: (length) => new Uint8Array(length) }
    const gate = farebox.createPaymentGate(offline(farebox, { ...fixed, ...overrides }))
    return (await gate.challenge()).challenge
  }

  for (const [name, overrides, message] of refused) {
    test(`${name} throws at creation`, () => {
      const create = () => farebox.createPaymentGate(offline(farebox, overrides))
      assert.throws(create, farebox.ConfigError)
      assert.throws(create, { name: 'ConfigError', code: 'INVALID_CONFIG', message })
    })
  }

  test('a tool needs options, fulfill, and either a real gate or gate options', () => {
    const gate = farebox.createPaymentGate(offline(farebox))
    const fulfill = () => []
    for (const [options, message] of [
      [undefined, /`options`/],
      [{ gate }, /`fulfill`/],
      [{ gate: {}, fulfill }, /`gate` must come from createPaymentGate/],
      [{ gate, fulfill, amount: '1' }, /`amount` has no effect/],
    ]) {
      assert.throws(() => farebox.createMcpPaymentTool(options), { name: 'ConfigError', message })
    }
  })

  test('other spellings give the same challenge', async () => {
    const expected = await challengeOf({})
    for (const overrides of [
      { chain: ' Base-Sepolia ', token: 'usdc', amount: '$0.050', payTo: ADDRESS.toLowerCase() },
      { chain: 'eip155:84532', description: undefined, flow: null },
      { chain: { id: 84532n, rpcUrl: new URL('http://127.0.0.1') } },
    ]) {
      assert.deepEqual(await challengeOf(overrides), expected)
    }
  })

  test('tickets differ, and too little randomness is refused', async () => {
    const { gate } = openShop(farebox)
    const challenges = await Promise.all(Array.from({ length: 300 }, () => gate.challenge()))
    const tickets = challenges.map(({ challenge }) => challenge.accepts[0].extra.ticket)
    assert.equal(new Set(tickets).size, 300)
    await assert.rejects(challengeOf({ random: () => 0.5 }), /`random`/)
  })

  test('methods keep their this, in objects and in class instances', async () => {
    class Counter {
      #count = 0
      client = cyclic
      label = 'own state'
      settle(request) {
        this.#count += 1
        return settled(request)
      }
      get count() {
        return this.#count
      }
    }
    const literal = {
      count: 0,
      settle(request) {
        this.count += 1
        return settled(request)
      },
    }
    for (const facilitator of [new (class extends Counter {})(), literal]) {
      const shop = openShop(farebox, { facilitator })
      assert.ok(receiptOf(await shop.call(await shop.pay())).success)
      assert.equal(facilitator.count, 1)
    }
  })

  test('the options may themselves be a class instance', async () => {
    const shop = openShop(farebox)
    class Forecast {
      #words = 'clear skies'
      gate = shop.gate
      fulfill() {
        return text(this.#words)
      }
    }
    const { handleToolCall } = farebox.createMcpPaymentTool(new Forecast())
    const result = await handleToolCall({ _meta: { 'x402/payment': await shop.pay() } })
    assert.deepEqual(result.content, text('clear skies'))
  })
})
