import { env } from 'cloudflare:workers'
import { createMcpPaymentTool } from 'farebox'
import { durableObjectStore } from 'farebox/cloudflare'

export { FareboxStore } from 'farebox/cloudflare'

const tool = createMcpPaymentTool({
  chain: 'base-sepolia',
  token: 'USDC',
  amount: '0.05',
  payTo: env.PAY_TO,
  facilitator: env.BACKEND,
  rpcUrl: `${env.BACKEND}/rpc`,
  watchSeconds: 0,
  store: durableObjectStore(env.STORE),
  webhook: { url: `${env.BACKEND}/hook`, secret: `whsec_${btoa('a secret of enough length')}` },
  onError: (_, { code }) => console.log(code),
  fulfill: () => [{ type: 'text', text: 'Clear skies' }],
})

export default {
  fetch: async (request) => Response.json(await tool.handleToolCall(await request.json())),
  scheduled: async () => console.log(`checked ${(await tool.gate.reconcile()).checked}`),
}
