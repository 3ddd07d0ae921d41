import { env } from 'cloudflare:workers'
import { createMcpPaymentTool, memoryStore } from 'farebox'

let runs = 0

const tool = createMcpPaymentTool({
  chain: 'base-sepolia',
  token: 'USDC',
  amount: '0.05',
  payTo: env.PAY_TO,
  facilitator: env.BACKEND,
  rpcUrl: `${env.BACKEND}/rpc`,
  store: memoryStore(),
  fulfill: ({ params }) => [
    { type: 'text', text: `${++runs}`.padEnd(params.arguments?.resultBytes ?? 0) },
  ],
})

export default {
  fetch: async (request) =>
    Response.json(await tool.handleToolCall(await request.json()).catch(({ code }) => ({ code }))),
}
