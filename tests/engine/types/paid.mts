// Compiled, never run: `paid` keeps a handler's types on both MCP SDKs.

import type { McpServer as McpServer1 } from '@modelcontextprotocol/sdk/server/mcp.js'
import type { McpServer as McpServer2 } from '@modelcontextprotocol/server'
import { getPayment, type PaymentGate, paid, priceMeta } from 'farebox'
import { z } from 'zod'

declare const gate: PaymentGate<'upfront'>
declare const v1: McpServer1
declare const v2: McpServer2
const shape = { city: z.string(), days: z.number().default(1) }
const byDay = { price: ({ days }: { days: number }) => `${days}` }

v1.registerTool(
  'forecast',
  { inputSchema: shape, _meta: priceMeta(gate, byDay) },
  paid(
    gate,
    async ({ city }, extra) => ({
      content: [{ type: 'text', text: `${city.trim()} ${extra.requestId}` }],
    }),
    { price: ({ days }) => days.toFixed() },
  ),
)
v1.registerTool(
  'status',
  {},
  paid(gate, (extra) => ({ content: [{ type: 'text', text: getPayment(extra).idempotencyKey }] })),
)

v2.registerTool(
  'forecast',
  { inputSchema: z.object(shape) },
  paid(
    gate,
    ({ city }, context) => ({
      content: [{ type: 'text', text: `${city.trim()} ${context.mcpReq.id}` }],
    }),
    byDay,
  ),
)
v2.registerTool(
  'typo',
  { inputSchema: z.object(shape) },
  // @ts-expect-error The schema has no `town`.
  paid(gate, ({ town }) => ({ content: [{ type: 'text', text: town }] })),
)
