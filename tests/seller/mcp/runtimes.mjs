// Every MCP runtime that `paid` serves, and the official clients that call them.

import { join } from 'node:path'
import * as v2 from '@modelcontextprotocol/client'
import * as v2Stdio from '@modelcontextprotocol/client/stdio'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import { python, pythonMcp1, pythonPath } from '../../rig/paths.mjs'

const seller = (file) => join(import.meta.dirname, 'sellers', file)

/** `modern` runtimes also speak the stateless protocol of 2026. */
export const RUNTIMES = [
  { name: '@modelcontextprotocol/sdk 1.x', command: process.execPath, args: [seller('sdk1.mjs')] },
  {
    name: '@modelcontextprotocol/server 2.x',
    command: process.execPath,
    args: [seller('sdk2.mjs')],
    modern: true,
  },
  { name: 'mcp 1.x', command: pythonMcp1, args: [seller('server.py'), 'mcp1'] },
  { name: 'mcp 2.x', command: python, args: [seller('server.py'), 'mcp2'], modern: true },
  { name: 'fastmcp', command: python, args: [seller('server.py'), 'fastmcp'], modern: true },
]

/**
 * Connects to `{ url, headers }` or `{ command, args, env }` with the 1.x client, or with 2.x on
 * the modern protocol. It lists the tools first, which makes a client check output schemas.
 */
export async function connect({ url, headers, ...program }, { modern = false } = {}) {
  const info = { name: 'buyer', version: '1' }
  const client = modern
    ? new v2.Client(info, {
        versionNegotiation: { mode: { pin: '2026-07-28' } },
        capabilities: { elicitation: { form: {} } },
      })
    : new Client(info)
  const Http = modern ? v2.StreamableHTTPClientTransport : StreamableHTTPClientTransport
  const Stdio = modern ? v2Stdio.StdioClientTransport : StdioClientTransport
  const env = { ...process.env, PYTHONPATH: pythonPath, ...program.env }
  const transport = url
    ? new Http(new URL(url), { requestInit: { headers } })
    : new Stdio({ ...program, env, stderr: 'ignore' })
  await client.connect(transport, { timeout: 300_000 })
  await client.listTools()
  return client
}

export const textOf = (result) => result.content[0].text

export const challengeOf = (result) => JSON.parse(textOf(result))

export const receiptOf = (result) => result._meta?.['x402/payment-response']
