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
  // On a slow machine the watch would reach the node before the test has counted requests.
  watchSeconds: 0,
  store: env.STORE && durableObjectStore(env.STORE),
  // The platform's own, which is fussy about `this`.
  fetch,
  async onPaid() {
    await scheduler.wait(200)
    await (await fetch(`${env.BACKEND}/observed`)).text()
  },
  fulfill: async () => [{ type: 'text', text: await (await fetch(`${env.BACKEND}/run`)).text() }],
})

export default {
  async fetch(request) {
    const answer = tool.handleToolCall(await request.json())
    // Answering early ends the request, as a client's disconnect does.
    return request.url.endsWith('/leave') ? Response.json(null) : Response.json(await answer)
  },
}
