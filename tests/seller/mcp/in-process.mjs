// Both TypeScript SDKs, with their own clients, in this process.

import { setImmediate } from 'node:timers/promises'
import * as client2 from '@modelcontextprotocol/client'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js'
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js'
import * as server2 from '@modelcontextprotocol/server'
import { newBuyer } from '../../rig/shop.mjs'
import { sign } from '../../rig/sign.mjs'
import { challengeOf } from './runtimes.mjs'

const INFO = { name: 'test', version: '1' }

async function buyerOn(client) {
  await client.listTools()
  await setImmediate()
  const call = (name, args, payment) =>
    client.callTool({ name, arguments: args, _meta: { 'x402/payment': payment } })
  const pay = async (name, args) => sign(newBuyer(), challengeOf(await call(name, args)))
  return { client, call, pay }
}

function register(server, tools) {
  if (typeof tools === 'function') tools(server)
  else for (const [name, rest] of Object.entries(tools)) server.registerTool(name, ...rest)
  return server
}

/** `tools` maps each name to the other arguments of `registerTool`, or is given the server. */
export async function serve(tools, serverOptions) {
  const server = register(new McpServer(INFO, serverOptions), tools)
  const client = new Client(INFO)
  const [near, far] = InMemoryTransport.createLinkedPair()
  await Promise.all([server.connect(far), client.connect(near)])
  return buyerOn(client)
}

/** As `serve`, on the 2.x SDK and the protocol of 2026. Its client agrees to every question. */
export async function serveModern(tools, serverOptions, capabilities) {
  const handler = server2.createMcpHandler(() =>
    register(new server2.McpServer(INFO, serverOptions), tools),
  )
  const client = new client2.Client(INFO, {
    versionNegotiation: { mode: { pin: '2026-07-28' } },
    capabilities: { elicitation: { form: {} }, ...capabilities },
  })
  client.setRequestHandler('elicitation/create', () => ({ action: 'accept', content: {} }))
  const replies = []
  const fetch = async (url, init) => {
    const response = await handler.fetch(new Request(url, init))
    replies.push(response.clone())
    return response
  }
  const url = new URL('http://127.0.0.1/mcp')
  await client.connect(new client2.StreamableHTTPClientTransport(url, { fetch }))
  return { ...(await buyerOn(client)), replies }
}

export const SDKS = { '1.x': serve, '2.x': serveModern }
