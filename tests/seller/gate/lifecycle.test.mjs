// Each kind of call that a paid tool can get, and its answer.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js'
import { Server } from '@modelcontextprotocol/sdk/server/index.js'
import { CallToolRequestSchema } from '@modelcontextprotocol/sdk/types.js'
import { encodePaymentSignatureHeader } from '@x402/core/http'
import { onEachEngine } from '../../rig/engines.mjs'
import {
  newBuyer,
  offline,
  openShop,
  receiptOf,
  refusalOf,
  statusOf,
  text,
} from '../../rig/shop.mjs'
import { sign } from '../../rig/sign.mjs'

const unableToSettle = () => ({
  success: false,
  errorReason: 'invalid_exact_evm_transaction_failed',
  transaction: `0x${'ab'.repeat(32)}`,
})

onEachEngine((farebox) => {
  test('a tool with inline options is paid through the official MCP server and client', async (t) => {
    const tool = farebox.createMcpPaymentTool({
      ...offline(farebox),
      fulfill: async ({ params }) => text(`Forecast for ${params.arguments.city}: clear skies.`),
    })
    const server = new Server({ name: 'seller', version: '1' }, { capabilities: { tools: {} } })
    server.setRequestHandler(CallToolRequestSchema, (call) => tool.handleToolCall(call.params))
    const client = new Client({ name: 'buyer', version: '1' })
    const [near, far] = InMemoryTransport.createLinkedPair()
    await Promise.all([server.connect(far), client.connect(near)])
    t.after(() => client.close())

    const call = { name: 'forecast', arguments: { city: 'NYC' } }
    const challenge = farebox.fromMcpPaymentRequired(await client.callTool(call))
    const { accepted, payload } = await sign(newBuyer(), challenge)
    const _meta = farebox.buildMcpPaymentMeta({ accepted, payload })
    const result = await client.callTool({ ...call, _meta })
    assert.deepEqual(result.content, text('Forecast for NYC: clear skies.'))
    assert.equal(farebox.fromMcpPaymentResponse(result).success, true)
    assert.equal((await tool.gate.verifyObject(_meta['x402/payment'])).error, 'tx_already_used')
  })

  test('no payment: a challenge, with no store and no network', async () => {
    const store = { get: assert.fail, swap: assert.fail }
    const shop = openShop(farebox, { store, description: 'Väder', mimeType: 'text/plain' })
    const { isError, content, structuredContent } = await shop.tool.handleToolCall({ name: 'f' })
    assert.equal(isError, true)
    assert.deepEqual(content, text(JSON.stringify(structuredContent)))
    const { accepts, ...rest } = structuredContent
    const resource = { url: 'mcp://shop/forecast', description: 'Väder', mimeType: 'text/plain' }
    assert.deepEqual(rest, { x402Version: 2, resource })
    assert.deepEqual(
      accepts.map(({ scheme, network, amount, payTo }) => [scheme, network, amount, payTo]),
      [['exact', 'eip155:84532', '50000', shop.options.payTo]],
    )
    assert.deepEqual(shop.seen.errors, [])
  })

  test('paid: the content, and four fields of the receipt', async () => {
    const shop = openShop(farebox)
    const params = { name: 'forecast', _meta: { 'x402/payment': await shop.pay() } }
    const result = await shop.tool.handleToolCall(params)
    const [{ receipt, idempotencyKey, attempt, params: given }] = shop.seen.runs
    const { transaction, network, payer } = receipt
    assert.deepEqual(result, {
      content: text('run 1'),
      _meta: { 'x402/payment-response': { success: true, transaction, network, payer } },
    })
    assert.equal(given, params)
    assert.deepEqual([receipt.amount, payer, attempt], ['50000', shop.buyer.address, 1])
    assert.deepEqual(shop.seen.paid, [
      {
        ...receipt,
        decimals: 6,
        symbol: 'USDC',
        amountFormatted: '0.05',
        idempotencyKey,
        tool: 'forecast',
      },
    ])
    assert.deepEqual([shop.seen.settles.length, shop.seen.verifies.length], [1, 0])
  })

  test('a whole result arrives unchanged, at first and when collected again', async () => {
    const whole = {
      content: [{ type: 'image', data: 'AAAA', mimeType: 'image/png' }, ...text('half \ud83d')],
      structuredContent: { z: 1e21, a: [0.1, null], '\udc00': 'é' },
      _meta: { trace: 't' },
    }
    const shop = openShop(farebox, { fulfill: () => whole })
    const payment = await shop.pay()
    for (const result of [await shop.call(payment), await shop.call(payment)]) {
      const _meta = { trace: 't', 'x402/payment-response': receiptOf(result) }
      assert.equal(JSON.stringify(result), JSON.stringify({ ...whole, _meta }))
    }
  })

  test('paid, and fulfill throws: the receipt and a note, and the exception goes to onError', async () => {
    const secret = new Error('the database password is wrong')
    const shop = openShop(farebox, { fulfill: () => Promise.reject(secret) })
    const result = await shop.call(await shop.pay())
    assert.equal('isError' in result, false)
    assert.ok(
      result.content[0].text.startsWith(`Payment settled (tx ${receiptOf(result).transaction})`),
    )
    assert.doesNotMatch(JSON.stringify(result), /password/)
    assert.equal(shop.seen.errors[0].error, secret)
  })

  test('a result that cannot be sent is a failed run, and a BigInt becomes its digits', async () => {
    const cyclic = { content: [] }
    cyclic.structuredContent = cyclic
    for (const returned of [undefined, 7, cyclic]) {
      const shop = openShop(farebox, { fulfill: () => returned })
      assert.equal(statusOf(await shop.call(await shop.pay())).code, 'fulfill_failed')
      assert.equal(shop.seen.errors.length, 1)
    }
    const shop = openShop(farebox, {
      fulfill: () => ({ content: [], structuredContent: { n: 5n } }),
    })
    assert.deepEqual((await shop.call(await shop.pay())).structuredContent, { n: '5' })
  })

  test('refused at settlement: a fresh challenge with the reason', async () => {
    const settle = () => ({ success: false, errorReason: 'insufficient_funds' })
    const shop = openShop(farebox, { settle })
    const result = await shop.call(await shop.pay())
    assert.equal(refusalOf(result), 'insufficient_funds')
    assert.deepEqual(result.content, text(JSON.stringify(result.structuredContent)))
    assert.deepEqual(shop.seen.runs, [])
    assert.equal(shop.seen.failed[0].code, 'insufficient_funds')
  })

  test("the seller's facilitator fails: a tool error, and no challenge", async () => {
    const shop = openShop(farebox, { settle: unableToSettle })
    const { content, _meta, ...rest } = await shop.call(await shop.pay())
    assert.deepEqual([rest, Object.keys(_meta)], [{ isError: true }, ['farebox/status']])
    const { code, retryable } = _meta['farebox/status']
    assert.deepEqual([code, retryable], ['SETTLEMENT_FAILED', true])
    assert.match(content[0].text, /^x402 settlement failed \(SETTLEMENT_FAILED\):/)
    assert.deepEqual(shop.seen.runs, [])
  })

  test('verify is paid once, and otherwise gives a challenge', async () => {
    const { gate, pay } = openShop(farebox)
    const header = encodePaymentSignatureHeader(await pay())
    const paid = await gate.verify([header])
    assert.equal(paid.kind, 'paid')
    assert.equal(farebox.decodeBase64Json(paid.receiptHeader).transaction, paid.receipt.transaction)

    const again = await gate.verify(header, { url: new URL('https://shop.test/a') })
    assert.deepEqual(
      [again.kind, again.error, again.statusCode],
      ['invalid', 'tx_already_used', 402],
    )
    assert.equal(again.challenge.resource.url, 'https://shop.test/a')
    for (const absent of [undefined, null, '', 'junk', []]) {
      const { kind, challenge, requiredHeader } = await gate.verify(absent)
      assert.equal(kind, 'challenge')
      assert.deepEqual(farebox.decodeBase64Json(requiredHeader), challenge)
    }
  })

  test('verifyObject throws SettlementError when there is no verdict', async () => {
    const doubtful = () => ({ success: false, errorReason: 'settlement_pending' })
    for (const [settle, code] of [
      [unableToSettle, 'SETTLEMENT_FAILED'],
      [doubtful, 'settlement_pending'],
    ]) {
      const { gate, pay } = openShop(farebox, { settle })
      const error = await gate.verifyObject(await pay()).catch((thrown) => thrown)
      assert.ok(error instanceof farebox.SettlementError && error instanceof farebox.FareboxError)
      assert.deepEqual([error.code, error.retryable], [code, true])
      assert.ok(error.retryAfterSeconds > 0)
    }
  })
})
