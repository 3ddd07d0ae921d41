// Compiled, never run: the package's types, as a user's editor sees them.

import { Server } from '@modelcontextprotocol/sdk/server/index.js'
import { CallToolRequestSchema } from '@modelcontextprotocol/sdk/types.js'
import { createMcpPaymentTool, createPaymentGate, memoryStore } from 'farebox'
import { postgresStore } from 'farebox/postgres'
import { redisStore } from 'farebox/redis'
import { sqliteStore } from 'farebox/sqlite'
import { Cluster, Redis } from 'ioredis'
import { Pool } from 'pg'
import { createClient, createCluster } from 'redis'

const price = { chain: 'base', token: 'USDC', amount: '0.05', payTo: process.env.PAY_TO }
const gate = createPaymentGate({ ...price, onPaid: (event) => event.amountFormatted.trim() })
const tool = createMcpPaymentTool({
  gate,
  fulfill: async ({ receipt, params }) => [
    { type: 'text', text: `${receipt.transaction} ${params.arguments?.city ?? 'your city'}` },
  ],
})
new Server({ name: 'forecast', version: '1' }).setRequestHandler(CallToolRequestSchema, (request) =>
  tool.handleToolCall(request.params),
)

createMcpPaymentTool({
  ...price,
  fulfill: ({ receipt }) => ({ content: [], structuredContent: { payer: receipt.payer } }),
})

createMcpPaymentTool({
  gate: createPaymentGate({ ...price, flow: 'authorization' }),
  // @ts-expect-error In this flow nothing has settled when the tool runs.
  fulfill: ({ receipt }) => [{ type: 'text', text: receipt.transaction }],
})

createMcpPaymentTool({
  ...price,
  channels: true,
  fulfill: ({ charge, deadline, maxAmount, receipt }) => {
    charge(BigInt(maxAmount) / 2n)
    // @ts-expect-error A voucher is charged after its run.
    return [{ type: 'text', text: `${deadline?.toFixed()} ${receipt.payer}` }]
  },
})

// @ts-expect-error A number cannot hold money exactly.
createPaymentGate({ ...price, amount: 0.05 })

const clients = [createClient(), createCluster({ rootNodes: [] }), new Redis(), new Cluster([])]
const spent = new Set<string>()
for (const store of [
  memoryStore({ maxBytes: 1 << 20 }),
  sqliteStore('payments.db'),
  postgresStore(new Pool()),
  ...clients.map((client) => redisStore(client)),
  { isUsed: (key: string) => spent.has(key), markUsed: (key: string) => spent.add(key) },
]) {
  const verdict = await createPaymentGate({ ...price, store, fetch }).verify(undefined)
  console.log(verdict.kind === 'paid' ? verdict.receipt.payer : verdict.challenge.accepts)
}
