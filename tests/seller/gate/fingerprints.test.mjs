// A stored payment is collected by its fingerprint, so these values must never change.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { onEachEngine } from '../../rig/engines.mjs'
import { openShop, text } from '../../rig/shop.mjs'

onEachEngine((farebox) => {
  /** Gives the fingerprint that is stored when `buy` spends a payment. */
  async function fingerprintOf(buy) {
    const [entries, written] = [farebox.memoryStore(), new Set()]
    const swap = (key, version, value, expiresAt) => {
      written.add(JSON.parse(value).record.buyer?.fingerprint)
      return entries.swap(key, version, value, expiresAt)
    }
    const { gate, pay } = openShop(farebox, { store: { get: (key) => entries.get(key), swap } })
    await buy(gate, await pay())
    return [...written].filter(Boolean).join()
  }

  /** From text, so that no formatter can change its code. */
  const handler = () => new Function('/* "é" \\ \t😀 */ return { content: [] }')

  const PURCHASES = {
    'a tool call': [
      '0x61ebb24705f421713cbcfc1f83a4df47906ddb7d0745974ce8330c3e6def25f8',
      (gate, payment) =>
        farebox
          .createMcpPaymentTool({ gate, resourceUrl: 'mcp://shop', fulfill: () => text('sunny') })
          .handleToolCall({
            name: 'forecast',
            arguments: { days: 3, city: 'Tromsø' },
            _meta: { 'x402/payment': payment },
          }),
    ],
    'arguments that a schema has made': [
      '0x9bb74ebe63fa6936ae6451b96c276232b12c1824074d2c932d77b15c0e36bc31',
      (gate, payment) => {
        const args = { map: new Map([['b', 1n]]), set: new Set([2, 1]), pattern: /a/g, 10: null }
        const tool = farebox.paid(gate, handler(), { name: 'forecast' })
        return tool(args, { _meta: { 'x402/payment': payment } })
      },
    ],
    'the second unnamed tool with the same code': [
      '0x1c7d6547de026418692b06c94c928bca7c63f225c665313548e62234537551fb',
      (gate, payment) => {
        const [, tool] = [0, 1].map(() => farebox.paid(gate, handler(), { price: '0.05' }))
        return tool({ _meta: { 'x402/payment': payment } })
      },
    ],
    'a request with a body': [
      '0x812a7bfc8645bc30e5e34004afa4e48c8f6c9bcbff2f5c83eb54eb931aab2923',
      (gate, payment) => {
        const headers = { 'payment-signature': btoa(JSON.stringify(payment)) }
        const init = { method: 'POST', headers, body: Uint8Array.of(0, 255, 10) }
        const route = farebox.withPayment(gate, () => new Response('sunny'))
        return route(new Request('http://shop.test/forecast?city=Oslo', init))
      },
    ],
    'a message to an agent': [
      '0x25e29720478c5aad76463adc9bb29046a3258ee18e0e67f71f8a1ed721e3333c',
      (gate, payment) =>
        farebox.createA2APaymentHandler({ gate, fulfill: () => 'sunny' }).handleMessage({
          role: 'user',
          parts: [{ text: 'Oslo' }],
          metadata: { 'x402.payment.payload': payment },
        }),
    ],
  }

  for (const [name, [fingerprint, buy]] of Object.entries(PURCHASES)) {
    test(name, async () => assert.equal(await fingerprintOf(buy), fingerprint))
  }
})
