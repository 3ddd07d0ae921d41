import { env } from 'cloudflare:workers'
import { createMcpPaymentTool } from 'farebox/wasm'

const tool = createMcpPaymentTool({
  chain: 'solana-devnet',
  token: 'USDC',
  amount: '0.05',
  payTo: env.PAY_TO,
  relayer: env.RELAYER,
  rpcUrl: env.RPC_URL,
  fulfill: () => [{ type: 'text', text: 'Clear skies.' }],
})

export default {
  fetch: async (request) => Response.json(await tool.handleToolCall(await request.json())),
}
