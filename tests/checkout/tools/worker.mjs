import { env } from 'cloudflare:workers'
import { createCheckoutAccess, createCheckoutTools } from 'farebox/checkout'
import { durableObjectStore } from 'farebox/cloudflare'

export { FareboxStore } from 'farebox/cloudflare'

const store = durableObjectStore(env.STORE)
const access = createCheckoutAccess({ store })
const tools = createCheckoutTools({
  publicUrl: env.PUBLIC_URL,
  store,
  allowPrivateAddresses: [env.MERCHANT],
})

const routes = {
  '/call': ([params, caller]) => tools.handleToolCall(params, caller),
  '/reconcile': () => tools.reconcile(),
  async '/admit'({ buyer, password }) {
    await access.setPassword(buyer, password)
    return access.createKey({ buyer })
  },
}

export default {
  async fetch(request) {
    const route = routes[new URL(request.url).pathname]
    return route ? Response.json(await route(await request.json())) : tools.handlePage(request)
  },
}
