// A paid MCP tool in a Cloudflare Worker. Durable Objects hold the payments, so that every isolate
// sees the same ones.

import { env } from 'cloudflare:workers'
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server'
import { createPaymentGate, paid } from 'farebox'
import { durableObjectStore } from 'farebox/cloudflare'
import { z } from 'zod'

export { FareboxStore } from 'farebox/cloudflare'

const gate = createPaymentGate({
  chain: 'base-sepolia',
  token: 'USDC',
  amount: '0.05',
  payTo: env.PAY_TO,
  facilitator: env.FACILITATOR_URL,
  rpcUrl: env.RPC_URL,
  store: durableObjectStore(env.PAYMENTS),
})

const mcp = createMcpHandler(() => {
  const server = new McpServer({ name: 'weather', version: '1.0.0' })
  server.registerTool(
    'forecast',
    { description: "Tomorrow's weather, for $0.05.", inputSchema: z.object({ city: z.string() }) },
    paid(gate, ({ city }) => ({ content: [{ type: 'text', text: `Clear skies in ${city}.` }] }), {
      name: 'forecast',
    }),
  )
  return server
})

export default {
  fetch: (request: Request) => mcp.fetch(request),
  // Finishes the sales whose buyers have gone.
  scheduled: () => gate.reconcile(),
}
