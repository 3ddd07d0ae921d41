// The same tools as server.py, for either TypeScript SDK.

import { createPaymentGate, getPayment, paid, priceMeta } from 'farebox'
import { z } from 'zod'

const options = JSON.parse(process.env.GATE)
const gate = createPaymentGate(options)
const runFirst = createPaymentGate({ ...options, flow: 'authorization' })
const text = (words) => ({ type: 'text', text: words })
const byWord = { price: ({ count }) => `0.${String(count).padStart(2, '0')}` }
let runs = 0

function identify(context) {
  const { idempotencyKey: runId, receipt } = getPayment(context)
  return { content: [text(runId)], structuredContent: { runId, transaction: receipt.transaction } }
}

export function withTools(server) {
  const outputSchema = { runId: z.string(), transaction: z.string() }
  server.registerTool(
    'forecast',
    {
      description: 'The weather.',
      inputSchema: { city: z.string(), days: z.number().default(1) },
      _meta: priceMeta(gate),
    },
    paid(gate, ({ city, days }) => ({ content: [text(`${city} ${days}, run ${++runs}`)] }), {
      name: 'forecast',
      hasOutputSchema: false,
    }),
  )
  for (const pole of ['north', 'south']) {
    server.registerTool(
      pole,
      {},
      paid(gate, () => ({ content: [text(pole)] })),
    )
  }
  server.registerTool(
    'report',
    { inputSchema: { topic: z.string() }, outputSchema },
    paid(gate, async (_args, context) => identify(context)),
  )
  server.registerTool(
    'stamp',
    { inputSchema: { at: z.number().default(Date.now) } },
    paid(gate, ({ at }) => ({ content: [text(`${at}`)] })),
  )
  server.registerTool('status', { outputSchema }, paid(gate, identify))
  server.registerTool(
    'album',
    {},
    paid(gate, (context) => ({
      content: [text('one'), text('two'), { type: 'image', data: 'AAEC', mimeType: 'image/png' }],
      structuredContent: { pages: 2, cover: null },
      _meta: { trace: (context.mcpReq ?? context)._meta.trace },
    })),
  )
  server.registerTool(
    'words',
    { inputSchema: { count: z.number().int().default(2) }, _meta: priceMeta(gate, byWord) },
    paid(gate, ({ count }) => ({ content: [text('la'.repeat(count))] }), byWord),
  )
  server.registerTool(
    'flaky',
    { outputSchema },
    paid(gate, (context) => {
      if (getPayment(context).attempt === 1) throw new Error('PASSWORD')
      return identify(context)
    }),
  )
  server.registerTool(
    'refuse',
    {},
    paid(runFirst, () => ({ isError: true, content: [text('No such city')] })),
  )
  server.registerTool(
    'secret',
    {},
    paid(runFirst, () => ({ content: [text('SECRET')] })),
  )
  server.registerTool(
    'confirm',
    {},
    paid(gate, (context) => {
      if (context.mcpReq.inputResponses?.sure) return { content: [text('confirmed')] }
      const params = { message: 'Sure?', requestedSchema: { type: 'object', properties: {} } }
      const sure = { method: 'elicitation/create', params }
      return { resultType: 'input_required', inputRequests: { sure } }
    }),
  )
  return server
}
