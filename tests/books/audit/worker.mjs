import { env } from 'cloudflare:workers'
import { durableObjectStore } from 'farebox/cloudflare'
import { openSeller } from './seller.mjs'

export { FareboxStore } from 'farebox/cloudflare'

const { gate, fetch } = openSeller(JSON.parse(env.OPTIONS), durableObjectStore(env.PAYMENTS))

export default { fetch, scheduled: () => gate.reconcile() }
