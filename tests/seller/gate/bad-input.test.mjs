import assert from 'node:assert/strict'
import { test } from 'node:test'
import { newAddress } from '../../rig/chain.mjs'
import { onEachEngine } from '../../rig/engines.mjs'
import { openShop, refusalOf, text, troubleOf } from '../../rig/shop.mjs'
import { sign } from '../../rig/sign.mjs'

const nested = (depth) => JSON.parse('['.repeat(depth) + ']'.repeat(depth))
const cyclic = {}
cyclic.self = cyclic
const revoked = Proxy.revocable({}, {})
revoked.revoke()
const throwing = (name) => Object.defineProperty({}, name, { enumerable: true, get: assert.fail })

const garbage = [
  ...[undefined, null, true, 0, Number.NaN, 1n, '', 'text', '\ud800', Symbol('s'), () => {}],
  ...[[], [null], {}, new Map(), cyclic, revoked.proxy, { toJSON: assert.fail }],
  ...['_meta', 'x402/payment', 'name', 'arguments'].map(throwing),
  ...[100, 1_000].map(nested),
  'x'.repeat(1 << 20),
  { '\udc00': '\ud800' },
  { x402Version: 2, accepted: null, payload: null },
  { x402Version: '2', accepted: { scheme: 1, network: [] }, payload: 'p' },
  JSON.parse('{"__proto__":{"x402Version":2}}'),
]

const seconds = (offset) => Math.floor(Date.now() / 1000) + offset

onEachEngine((farebox) => {
  test('garbage anywhere in a call gives a challenge, and calls nobody but `onFailed`', async () => {
    const shop = openShop(farebox)
    const { accepted } = await shop.pay()
    for (const [index, junk] of garbage.entries()) {
      for (const params of [
        junk,
        { name: junk, arguments: junk },
        { _meta: junk },
        { _meta: { 'x402/payment': junk } },
        { _meta: { 'x402/payment': { x402Version: 2, accepted, payload: junk } } },
        { _meta: { 'x402/payment': { x402Version: 2, accepted, payload: { signature: junk } } } },
      ]) {
        const result = await shop.tool.handleToolCall(params)
        assert.ok(farebox.isMcpPaymentRequired(result), `garbage[${index}]`)
      }
      assert.equal((await shop.gate.verify(junk)).kind, 'challenge', `garbage[${index}]`)
      assert.equal((await shop.gate.verifyObject(junk)).kind, 'challenge', `garbage[${index}]`)
    }
    const { failed, ...others } = shop.seen
    assert.deepEqual(Object.values(others).flat(), [])
    const codes = new Set(failed.map(({ code }) => code))
    assert.deepEqual(codes, new Set(['payment_malformed', 'payment_too_deep', 'payment_too_large']))
    assert.deepEqual((await shop.call(await shop.pay())).content, text('run 1'))
  })

  test('a payment past a limit is told the limit', async () => {
    const shop = openShop(farebox)
    const payment = await shop.pay()
    const refusal = async (padding) => refusalOf(await shop.call({ ...payment, padding }))
    assert.equal(await refusal('x'.repeat(64 << 10)), 'payment_too_large')
    assert.equal(await refusal(nested(40)), 'payment_too_deep')
  })

  test('odd arguments and neighbours in _meta do not spoil a payment', async () => {
    const shop = openShop(farebox)
    for (const odd of ['\ud800', 1n, nested(1_000), 'x'.repeat(1 << 20), { '\udc00': 1 }]) {
      const _meta = { odd, 'x402/payment': await shop.pay() }
      const result = await shop.tool.handleToolCall({ arguments: { odd }, _meta })
      assert.equal(farebox.fromMcpPaymentResponse(result)?.success, true)
      assert.equal(shop.seen.runs.at(-1).params.arguments.odd, odd)
    }
  })

  test('arguments that cannot be priced are neither served nor charged', async () => {
    const shop = openShop(farebox, { amount: ({ size }) => (size === 'large' ? '5' : '0.05') })
    const cheap = await sign(shop.buyer, await shop.challenge())
    assert.equal(refusalOf(await shop.call(cheap, { size: 'large' })), 'amount_too_low')
    for (const [padding, code] of [
      [cyclic],
      [nested(200_000), 'arguments_too_large'],
      ['x'.repeat(33 << 20), 'arguments_too_large'],
    ]) {
      const args = { size: 'large', padding }
      const headers = { 'payment-signature': JSON.stringify(cheap) }
      for (const result of [
        await shop.call(cheap, args),
        await shop.call(null, args, { headers }),
      ]) {
        assert.deepEqual([troubleOf(result), farebox.isMcpPaymentRequired(result)], [code, !code])
      }
    }
    assert.deepEqual([shop.seen.settles, shop.seen.runs], [[], []])
  })

  test('a key that the JSON parser reserves does not hide arguments from the price', async () => {
    const shop = openShop(farebox, { amount: ({ size }) => (size === 'large' ? '5' : '0.05') })
    const cheap = await sign(shop.buyer, await shop.challenge())
    const padding = { '$serde_json::private::RawValue': '1' }
    const result = await shop.call(cheap, { size: 'large', padding })
    assert.equal(refusalOf(result), 'amount_too_low')
    assert.deepEqual([shop.seen.settles, shop.seen.runs], [[], []])
  })

  test('a tool that echoes that key is served, and its result collected', async () => {
    const reserved = { '$serde_json::private::RawValue': '1' }
    const echo = ({ params }) => ({ structuredContent: params.arguments, _meta: reserved })
    // A store of the engine's own is used directly, unless the clock is the user's.
    for (const clock of [{}, { now: undefined }]) {
      const shop = openShop(farebox, { fulfill: echo, ...clock })
      const payment = await shop.pay()
      const result = await shop.call(payment, reserved)
      assert.deepEqual(result.structuredContent, reserved)
      assert.equal(farebox.fromMcpPaymentResponse(result).success, true)
      assert.deepEqual(await shop.call(payment, reserved), result)
      assert.equal(shop.seen.runs.length, 1)
    }
  })

  test('each wrong term has its own reason, and reaches no facilitator', async () => {
    const verify = () => ({ isValid: false, invalidReason: 'invalid_exact_evm_payload_signature' })
    const shop = openShop(farebox, { verify })
    const accepting = async (changes, fields) => {
      const payment = await shop.forge(fields)
      return { ...payment, accepted: { ...payment.accepted, ...changes } }
    }
    const stranger = newAddress()
    const cases = [
      ['amount_too_low', await accepting({ amount: '1' }, { value: 1 })],
      ['amount_too_high', await shop.forge({ value: 50_001 })],
      ['wrong_recipient', await accepting({ payTo: stranger }, { to: stranger })],
      ['wrong_network', await accepting({ network: 'eip155:8453' })],
      ['wrong_asset', await accepting({ asset: stranger })],
      ['unsupported_scheme', await accepting({ scheme: 'barter' })],
      ['payment_expired', await shop.forge({ validBefore: seconds(-1) })],
      ['payment_not_yet_valid', await shop.forge({ validAfter: seconds(200) })],
      ['validity_too_long', await shop.forge({ validBefore: seconds(3 * 86_400) })],
      ['signature_invalid', await shop.forge({}, { chainId: 8453 })],
      ['signature_invalid', await shop.forge({ from: stranger })],
    ]
    for (const [reason, payment] of cases) {
      assert.equal(refusalOf(await shop.call(payment)), reason)
      assert.equal((await shop.gate.verifyObject(payment)).error, reason)
      assert.equal(shop.seen.failed.at(-1).code, reason)
    }
    assert.deepEqual([shop.seen.settles, shop.seen.runs], [[], []])
  })

  test("a forgery does not use up the real buyer's nonce", async () => {
    const shop = openShop(farebox, { verify: () => ({ isValid: false }) })
    const real = await shop.pay()
    const forged = await shop.forge(real.payload.authorization, { name: 'Other' })
    assert.ok(refusalOf(await shop.call(forged)))
    assert.deepEqual((await shop.call(real)).content, text('run 1'))
  })
})
