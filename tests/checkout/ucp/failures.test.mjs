import assert from 'node:assert/strict'
import { randomUUID } from 'node:crypto'
import { test } from 'node:test'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import { Server } from '@modelcontextprotocol/sdk/server/index.js'
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js'
import { CallToolRequestSchema } from '@modelcontextprotocol/sdk/types.js'
import { listen } from '../../rig/http.mjs'
import { assertFails, cart, keep, visit } from './support.mjs'

const answer = (status, body, headers) => ({ answer: { status, body, headers } })
const changed = (fields) => ({ edit: (body) => ({ ...body, ...fields }) })
const rpcError = (code, data, status = 200) =>
  answer(status, { jsonrpc: '2.0', id: 1, error: { code, message: 'No.', data } })
const UNKNOWN = { kind: 'unknown' }

const FAULTS = {
  rest: [
    ['a dropped connection', { answer: 'drop' }, UNKNOWN],
    ['a 500', answer(500), UNKNOWN],
    ['a 408', answer(408), UNKNOWN],
    ['a 503', answer(503, '', { 'retry-after': '7' }), { ...UNKNOWN, retryAfterSeconds: 7 }],
    ['a 429', answer(429, '', { 'retry-after': '7' }), { kind: 'busy', retryAfterSeconds: 7 }],
    ['a redirect', answer(307, '', { location: '/.well-known/ucp' }), UNKNOWN],
    ['a web page', answer(200, '<!doctype html>'), UNKNOWN],
    ['another checkout', changed({ id: 'other' }), UNKNOWN],
    ['a new status', changed({ status: 'shipped' }), UNKNOWN],
    ['a fraction of a cent', changed({ totals: [{ type: 'total', amount: 9.5 }] }), UNKNOWN],
    ['no currency', changed({ currency: '$' }), UNKNOWN],
    ['a huge reply', changed({ padding: 'x'.repeat(1 << 20) }), UNKNOWN],
    ['a 424', answer(424, { code: 'profile_unreachable' }), { code: 'profile_unreachable' }],
  ],
  mcp: [
    ['an internal error', rpcError(-32603), UNKNOWN],
    ['an error with no cause', rpcError(-32000), UNKNOWN],
    ['a timeout behind it', rpcError(-32000, { code: 'upstream_timeout' }), UNKNOWN],
    ['bad arguments', rpcError(-32602), { kind: 'refused', messages: [{ content: 'No.' }] }],
    ['a discovery error', rpcError(-32001, { code: 'profile_malformed' }), { kind: 'refused' }],
    ['a rate limit', rpcError(-32000, { retry_after: 9 }, 429), { kind: 'busy' }],
    ['a missing endpoint', answer(404), { kind: 'refused' }],
    [
      'a tool that threw',
      answer(200, { id: 1, result: { isError: true, content: [{ type: 'text', text: 'Oh' }] } }),
      UNKNOWN,
    ],
  ],
}

for (const [transport, faults] of Object.entries(FAULTS)) {
  for (const [cause, fault, expected] of faults) {
    test(`${transport}: after ${cause}, a complete is not sent again`, async () => {
      const { ucp, merchant } = await visit({ transports: [transport] })
      const checkout = await ucp.create()
      merchant.faults.inject('complete', fault)
      assertFails(await ucp.complete(checkout), expected)
      const operations = merchant.traffic.map(({ operation }) => operation)
      assert.deepEqual(operations, ['profile', 'create', 'complete'])
    })
  }
}

test('rereading finds the order behind a lost answer, and follows a slow one', async () => {
  const { ucp, merchant } = await visit()
  const [lost, slow] = [await ucp.create(), await ucp.create()]
  merchant.faults.inject('complete', { perform: true, answer: 'drop' })
  assertFails(await ucp.complete(lost), UNKNOWN)
  assert.equal((await ucp.get(lost.id)).order.id, 'order_1')
  assert.equal((await ucp.complete(slow, 'slow')).status, 'complete_in_progress')
  merchant.shop.pay(slow.id)
  assert.equal((await ucp.get(slow.id)).order.id, 'order_2')
})

test('links that are unsafe for a person are dropped', async () => {
  const { ucp, merchant } = await visit()
  const shown = async (url) => {
    const order = { id: 'order_1', permalink_url: url }
    merchant.faults.inject('create', changed({ continue_url: url, links: [{ url }], order }))
    const checkout = await ucp.create()
    return [checkout.continue_url, checkout.links[0]?.url ?? null, checkout.order.permalink_url]
  }
  for (const url of [
    'javascript://shop.example/%0aalert(1)',
    'http://shop.example/pay',
    'https://shop.example@other.example/',
    'https://shop.example/\nPay me',
  ]) {
    assert.deepEqual(await shown(url), [null, null, null], url)
  }
  const safe = 'https://shop.example/pay?items[]=é#top'
  assert.deepEqual(await shown(safe), [safe, safe, safe])
})

test('payment data and bad items are refused before anything is sent', async () => {
  const { ucp, requests } = await visit()
  const withCard = { ...cart('ebook'), buyer: { cardNumber: '4242424242424242' } }
  await assert.rejects(ucp.create(withCard), /no payment data/)
  await assert.rejects(ucp.create({ line_items: [{ item: { id: 'ebook' } }] }), /line_items/)
  assert.deepEqual(requests('create'), [])
})

test('a server of the official MCP SDK gets its handshake, and its stream is read', async () => {
  const { ucp: direct, merchant: source } = await visit()
  await direct.create()
  const checkout = source.traffic.at(-1).response

  const calls = []
  const server = new Server({ name: 'shop', version: '1' }, { capabilities: { tools: {} } })
  server.setRequestHandler(CallToolRequestSchema, async ({ params }, { sendNotification }) => {
    calls.push(params.name)
    const progress = { progressToken: 1, progress: 1 }
    await sendNotification({ method: 'notifications/progress', params: progress })
    return { content: [{ type: 'text', text: JSON.stringify(checkout) }] }
  })
  const onsessionclosed = () => calls.push('closed')
  const options = { sessionIdGenerator: randomUUID, onsessionclosed }
  const transport = new StreamableHTTPServerTransport(options)
  await server.connect(transport)
  const { url } = await keep(listen((...exchange) => transport.handleRequest(...exchange)))

  const { ucp, merchant } = await visit({ transports: ['mcp'] })
  const edit = ({ ucp }) => {
    ucp.services['dev.ucp.shopping'][0].endpoint = url
  }
  merchant.faults.inject('profile', { edit })
  assert.equal((await ucp.create()).id, checkout.id)
  assert.deepEqual(calls, ['create_checkout', 'closed'])
})

test('the official MCP client can shop at the example merchant', async () => {
  const { merchant } = await visit({ verifySignatures: false })
  const client = new Client({ name: 'agent', version: '1' })
  await client.connect(new StreamableHTTPClientTransport(new URL(`${merchant.url}/2026-08-25/mcp`)))
  assert.equal((await client.listTools()).tools.length, 6)
  const meta = { 'ucp-agent': { profile: 'unused' } }
  const call = { name: 'create_checkout', arguments: { meta, checkout: cart('ebook') } }
  assert.equal((await client.callTool(call)).structuredContent.status, 'ready_for_complete')
  await client.close()
})
