import assert from 'node:assert/strict'
import { test } from 'node:test'
import { encodePaymentSignatureHeader } from '@x402/core/http'
import { onEachEngine } from '../rig/engines.mjs'
import { openShop, text } from '../rig/shop.mjs'

onEachEngine((farebox) => {
  const shop = openShop(farebox, { description: 'Väder 🌦 "now"', extensions: { b: 1e21, 2: 0.1 } })

  test('a challenge goes into a tool result and comes back', async () => {
    const { challenge, requiredHeader } = await shop.gate.challenge('mcp://shop/forecast')
    const result = farebox.toMcpPaymentRequired(challenge)
    const content = text(JSON.stringify(challenge))
    assert.deepEqual(result, { isError: true, structuredContent: challenge, content })
    assert.equal(Buffer.from(requiredHeader, 'base64').toString(), content[0].text)
    assert.deepEqual(farebox.decodeBase64Json(requiredHeader), challenge)
    for (const carrier of [result, { isError: true, content }]) {
      assert.equal(farebox.isMcpPaymentRequired(carrier), true)
      assert.deepEqual(farebox.fromMcpPaymentRequired(carrier), challenge)
    }
    assert.equal(farebox.fromMcpPaymentRequired({ ...result, isError: 'true' }), null)
  })

  test("a payment from an official client's header goes into _meta and comes back", async () => {
    const header = encodePaymentSignatureHeader(await shop.pay())
    const { accepted, payload } = farebox.decodeBase64Json(header)
    const resource = { url: 'mcp://shop/forecast' }
    const _meta = farebox.buildMcpPaymentMeta({ accepted, payload, resource })
    const payment = { x402Version: 2, resource, accepted, payload }
    assert.equal(JSON.stringify(_meta), JSON.stringify({ [farebox.MCP_PAYMENT_META_KEY]: payment }))
    assert.deepEqual(farebox.fromMcpPayment({ _meta }), payment)
    assert.deepEqual(farebox.buildMcpPaymentMeta({ accepted, payload, x402Version: 1 }), {
      'x402/payment': { x402Version: 1, accepted, payload },
    })
  })

  test('a receipt is cut down to four fields', async () => {
    const { receipt } = await shop.gate.verifyObject(await shop.pay())
    const { transaction, network, payer } = receipt
    const outcome = { success: true, transaction, network, payer }
    const result = farebox.toMcpPaymentResponse(text('hi'), receipt)
    const _meta = { [farebox.MCP_PAYMENT_RESPONSE_META_KEY]: outcome }
    assert.deepEqual(result, { content: text('hi'), _meta })
    assert.deepEqual(farebox.fromMcpPaymentResponse(result), outcome)
  })

  test('the readers give null for anything else', () => {
    const cyclic = { isError: true }
    cyclic._meta = cyclic
    const others = [undefined, null, 1n, '%', '\ud800', [], {}, cyclic, { _meta: null }, () => {}]
    for (const other of [...others, { isError: true, content: text('no') }]) {
      assert.equal(farebox.fromMcpPayment(other), null)
      assert.equal(farebox.fromMcpPaymentRequired(other), null)
      assert.equal(farebox.fromMcpPaymentResponse(other), null)
      assert.equal(farebox.decodeBase64Json(other), null)
      assert.equal(farebox.isMcpPaymentRequired(other), false)
    }
  })

  test('verifyAuthorization judges the signature and the time', async () => {
    const { accepted, payload } = await shop.pay()
    const domain = { name: 'USDC', version: '2', chainId: 84532, verifyingContract: accepted.asset }
    const verify = (changes) => farebox.verifyAuthorization({ ...payload, domain, ...changes })
    const valid = { isValid: true, payer: shop.buyer.address }
    assert.deepEqual(verify(), valid)
    assert.deepEqual(verify({ now: Date.now() + 0.5 }), valid)
    const authorization = { ...payload.authorization, value: 50_000n }
    assert.deepEqual(verify({ authorization, domain: { ...domain, chainId: 84532n } }), valid)

    assert.equal(verify({ now: Date.now() + 3_600_000 }).invalidReason, 'payment_expired')
    assert.equal(verify({ domain: { ...domain, chainId: 1 } }).invalidReason, 'signature_invalid')
    assert.equal(verify({ signature: 7 }).isValid, false)
    assert.throws(() => verify({ domain: {} }), { name: 'FareboxError', code: 'INVALID_ARGUMENT' })
  })
})
