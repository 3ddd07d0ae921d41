// What the books call a sale, with the real SDKs and frameworks.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client'
import { McpServer as McpServer1 } from '@modelcontextprotocol/sdk/server/mcp.js'
import { WebStandardStreamableHTTPServerTransport as Transport1 } from '@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js'
import * as sdk2 from '@modelcontextprotocol/server'
import express from 'express'
import * as farebox from 'farebox'
import { Hono } from 'hono'
import { listen } from '../rig/http.mjs'
import { openShop, text } from '../rig/shop.mjs'

const INFO = { name: 'shop', version: '1' }
const MODERN = '2026-07-28'
const { gate, pay, skip } = openShop(farebox)

/** The name of the sale that `buy` makes with a payment, if it makes one. */
async function bookedAs(buy) {
  skip(1)
  const newest = async () => (await gate.sales({ limit: 1 })).sales[0]
  const before = await newest()
  await buy(await pay())
  const after = await newest()
  return after?.id === before?.id ? undefined : after.tool
}

function build(Server) {
  const server = new Server(INFO)
  const getTides = () => ({ content: text('High') })
  const handlers = {
    forecast: farebox.paid(gate, () => ({ content: text('Clear') })),
    tides: farebox.paid(gate, getTides.bind(null)),
    moon: farebox.paid(gate, getTides, { name: 'phases' }),
  }
  for (const [name, handler] of Object.entries(handlers)) server.registerTool(name, {}, handler)
  return server
}

test('a tool has its own name where the SDK has checked it against the call', async (t) => {
  const mcp = sdk2.createMcpHandler(() => build(sdk2.McpServer))
  const client = new Client(INFO, { versionNegotiation: { mode: { pin: MODERN } } })
  const fetch = (url, init) => mcp.fetch(new Request(url, init))
  await client.connect(new StreamableHTTPClientTransport(new URL('http://x.test/'), { fetch }))
  t.after(() => client.close())
  for (const [name, booked] of Object.entries({ forecast: 'forecast', moon: 'phases' })) {
    const call = (payment) => client.callTool({ name, _meta: { 'x402/payment': payment } })
    assert.equal(await bookedAs(call), booked)
  }
})

test("elsewhere it has its function's name or a hash, whatever the headers say", async () => {
  const through = (Server, Transport) => async (request) => {
    const transport = new Transport({ enableJsonResponse: true })
    await build(Server).connect(transport)
    return transport.handleRequest(request)
  }
  const servers = [
    through(McpServer1, Transport1),
    through(sdk2.McpServer, sdk2.WebStandardStreamableHTTPServerTransport),
    sdk2.createMcpHandler(() => build(sdk2.McpServer)).fetch,
  ]
  const envelope = {
    'io.modelcontextprotocol/protocolVersion': MODERN,
    'io.modelcontextprotocol/clientInfo': INFO,
    'io.modelcontextprotocol/clientCapabilities': {},
  }
  for (const serve of servers) {
    const call = (name, version, meta) => async (payment) => {
      const params = { name, _meta: { ...meta, 'x402/payment': payment } }
      const headers = {
        accept: 'application/json, text/event-stream',
        'content-type': 'application/json',
        'mcp-protocol-version': version,
        'mcp-method': 'tools/call',
        'mcp-name': 'other',
      }
      const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params })
      await (await serve(new Request('http://x.test/', { method: 'POST', headers, body }))).text()
    }
    assert.equal(await bookedAs(call('tides', '2025-06-18')), 'getTides')
    assert.match(await bookedAs(call('forecast', '2025-06-18')), /^[0-9a-f]+$/)
    assert.notEqual(await bookedAs(call('tides', '2025-06-18', envelope)), 'other')
    assert.equal(await bookedAs(call('tides', MODERN, envelope)), undefined)
  }
})

async function assertRoutes(send, routes) {
  for (const [path, pattern] of Object.entries(routes)) {
    const get = async (payment) => {
      const headers = { 'payment-signature': btoa(JSON.stringify(payment)) }
      await (await send(`${path}?secret=1`, { headers })).text()
    }
    assert.equal(await bookedAs(get), `GET ${pattern}`)
  }
}

test('an Express route has its pattern', async (t) => {
  const [charge, answer] = [farebox.requirePayment({ gate }), (_, response) => response.end()]
  const shop = express.Router().get('/', charge, answer).get('/items/:id', charge, answer)
  const app = express()
    .get('/forecast/:city', charge, answer)
    .get(/^\/old\/\d+$/, charge, answer)
    .use('/shops/:shop', shop)
    .use('/inner', express().get('/:day', charge, answer))
    .all('/paid/*rest', (_request, _response, next) => next())
    .use('/paid', charge)
    .get('/paid/tides/:port', answer)
    .use('/paid/files', answer)
  const { url, stop } = await listen(app)
  t.after(stop)
  await assertRoutes((path, init) => fetch(url + path, init), {
    '/forecast/Oslo': '/forecast/:city',
    '/old/7': '/old/7',
    '/shops/a%20b': '/shops/:shop',
    '/shops/items/items/7': '/shops/:shop/items/:id',
    '/inner/monday': '/inner/:day',
    '/paid/tides/Bergen': '/paid/tides/:port',
    '/paid/files/a.txt': '/paid/files/a.txt',
  })
})

test('a Hono route has its pattern', async () => {
  const paid = farebox.withPayment(gate, () => new Response(''))
  const charge = (c) => paid(c.req.raw, c)
  const app = new Hono()
    .use((_, next) => next())
    .get('/forecast/:city', charge)
    .route('/shops/:shop', new Hono().all('/items/:id', charge))
    .use('/paid/*', charge)
    .get('/paid/tides/:port', (c) => c.text(''))
  await assertRoutes(app.request, {
    '/forecast/Oslo': '/forecast/:city',
    '/shops/a/items/7': '/shops/:shop/items/:id',
    '/paid/tides/Bergen': '/paid/tides/:port',
    '/paid/a.txt': '/paid/a.txt',
  })
})
