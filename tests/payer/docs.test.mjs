// Runs the examples in docs/payer.md, with the rig's node added.

import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import { toNodeHandler } from '@modelcontextprotocol/node'
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server'
import { createPaymentGate, paid, requirePayment } from 'farebox'
import { z } from 'zod'
import { openDoc } from '../rig/docs.mjs'
import { listen, startRig } from '../rig/index.mjs'

const { chain, gateOptions, stop } = await startRig()
after(stop)
const doc = openDoc('docs/payer.md')

const gate = createPaymentGate(gateOptions({ channels: true }))
const charge = requirePayment({ gate })
const tools = toNodeHandler(
  createMcpHandler(() => {
    const server = new McpServer({ name: 'weather', version: '1' })
    const forecast = paid(gate, () => ({ content: [] }), { name: 'forecast' })
    server.registerTool('forecast', { inputSchema: z.object({ city: z.string() }) }, forecast)
    return server
  }),
)
const COMPLETION = JSON.stringify({ choices: [{ message: { content: 'Hi' } }] })
const seller = await listen((request, response) =>
  request.url === '/mcp'
    ? tools(request, response)
    : charge(request, response, () =>
        response.setHeader('content-type', 'application/json').end(COMPLETION),
      ),
)
after(seller.stop)

const PROGRAMS = {
  ts: (examples) => `
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client'
const [client, url] = [new Client({ name: 'agent', version: '1' }), '${seller.url}']
await client.connect(new StreamableHTTPClientTransport(new URL('/mcp', url)))
${examples.replaceAll('  policy:', `  rpcUrl: '${chain.rpcUrl}', policy:`)}
await client.close()`,
  python: (examples) => `
import asyncio, mcp
async def main(url):
    async with mcp.Client(url + "/mcp") as client:
${examples.replaceAll('policy=', `rpc_url="${chain.rpcUrl}", policy=`).replaceAll(/^/gm, ' '.repeat(8))}
asyncio.run(main("${seller.url}"))`,
}

for (const [language, extension] of Object.entries({ ts: 'ts', python: 'py' })) {
  test(`the ${language} examples pay four times, and once on a channel`, async () => {
    const { key, address } = await chain.newBuyer()
    const examples = ['', 'MCP', 'HTTP', 'OpenAI', 'Channels'].map((heading) =>
      doc.example(heading, language),
    )
    const program = PROGRAMS[language](examples.join('\n'))
    assert.ok(program.includes(chain.rpcUrl))
    const printed = await doc.output(doc.save(extension, program), { PAYER_KEY: key })
    const transfers = await chain.transfers({ from: address })
    const expected = `${transfers[0].transaction} 4.95\nHi\n0.45\nclosed 0.45`
    assert.deepEqual([printed, transfers.length], [expected, 5])
  })
}
