// A payment with no ticket collects once, so a result that never left must not count.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import * as v2Client from '@modelcontextprotocol/client'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js'
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js'
import * as v2Server from '@modelcontextprotocol/server'
import { onEachEngine } from '../../rig/engines.mjs'
import { openShop, settled, text } from '../../rig/shop.mjs'
import { until } from '../../rig/wait.mjs'
import { message, paying } from '../http/buyer.mjs'

const overSdk = (Server, Buyer, Transport, call) => async (farebox, gate, work) => {
  const [server, client] = [Server, Buyer].map((Side) => new Side({ name: 'side', version: '1' }))
  const tool = async () => ({ content: text(await work()) })
  server.registerTool('forecast', {}, farebox.paid(gate, tool, { name: 'forecast' }))
  const [near, far] = Transport.createLinkedPair()
  await Promise.all([server.connect(far), client.connect(near)])
  return (payment, signal) =>
    call(client, { name: 'forecast', _meta: { 'x402/payment': payment } }, { signal })
}

/** Each gives a function from a payment and a signal to the answer. */
const TRANSPORTS = {
  'the MCP SDK 1.x': overSdk(McpServer, Client, InMemoryTransport, (client, params, options) =>
    client.callTool(params, undefined, options),
  ),
  'the MCP SDK 2.x': overSdk(
    v2Server.McpServer,
    v2Client.Client,
    v2Server.InMemoryTransport,
    (client, params, options) => client.callTool(params, options),
  ),
  handleToolCall(farebox, gate, work) {
    const tool = farebox.createMcpPaymentTool({ gate, fulfill: async () => text(await work()) })
    return (payment, signal) =>
      tool.handleToolCall({ name: 'forecast', _meta: { 'x402/payment': payment } }, { signal })
  },
  A2A(farebox, gate, fulfill) {
    const agent = farebox.createA2APaymentHandler({ gate, fulfill })
    return (payment, signal) => agent.handleMessage(message('Oslo', payment), { signal })
  },
  fetch(farebox, gate, work) {
    const handler = farebox.withPayment(gate, async () => new Response(await work()))
    return async (payment, signal) =>
      (await handler(new Request('http://shop.test/', { headers: paying(payment), signal }))).text()
  },
}

onEachEngine((farebox) => {
  for (const [name, open] of Object.entries(TRANSPORTS)) {
    for (const flow of ['upfront', 'authorization']) {
      test(`over ${name}, ${flow}, a buyer who leaves mid-run collects once`, async () => {
        const { gate, pay, seen } = openShop(farebox, { flow })
        const [caller, finish] = [new AbortController(), Promise.withResolvers()]
        let runs = 0
        const send = await open(farebox, gate, async () => {
          const result = `run ${++runs}`
          await finish.promise
          return result
        })
        const payment = await pay()
        delete payment.accepted.extra.ticket

        const abandoned = send(payment, caller.signal).catch(() => {})
        await until(() => runs)
        caller.abort()
        await new Promise(setImmediate)
        finish.resolve()
        await abandoned
        assert.match(JSON.stringify(await send(payment)), /run 1/)
        assert.match(JSON.stringify(await send(payment)), /tx_already_used/)
        assert.deepEqual([runs, seen.settles.length], [1, 1])
      })
    }
  }

  /** A body that stays open until the test ends or breaks it. */
  function streaming(options, headers) {
    const shop = openShop(farebox, options)
    const streams = []
    const handler = farebox.withPayment(shop.gate, () => {
      const start = (stream) => streams.push(stream) && stream.enqueue(Buffer.from('one '))
      return new Response(new ReadableStream({ start }), { headers })
    })
    const send = (payment, signal) =>
      handler(new Request('http://shop.test/', { headers: paying(payment), signal }))
    return { ...shop, streams, send }
  }
  const EVENTS = { 'content-type': 'text/event-stream' }

  test('a feed is not spent on a buyer who left while it was being paid for', async () => {
    const caller = new AbortController()
    const settle = (request) => caller.abort() ?? settled(request)
    const { send, pay, streams } = streaming({ flow: 'authorization', settle }, EVENTS)
    const payment = await pay()
    assert.doesNotMatch(await (await send(payment, caller.signal)).text(), /one/)
    const feed = await send(payment)
    streams[1].close()
    assert.equal(await feed.text(), 'one ')
  })

  test('a stream that breaks is run again, and its first half is never the result', async () => {
    for (const headers of [{}, EVENTS]) {
      const { send, pay, streams } = streaming({}, headers)
      const payment = await pay()
      const broken = await send(payment)
      streams[0].error(new Error('upstream'))
      await assert.rejects(broken.text())
      const second = await send(payment)
      streams[1].enqueue(Buffer.from('two'))
      streams[1].close()
      assert.deepEqual(
        [await second.text(), await (await send(payment)).text()],
        ['one two', 'one two'],
      )
    }
  })

  test('a feed that its buyer closes is spent', async () => {
    const { send, pay } = streaming({}, EVENTS)
    const payment = await pay()
    await (await send(payment)).body.cancel()
    assert.equal((await send(payment)).status, 402)
  })
})
