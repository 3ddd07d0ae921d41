import { env } from 'cloudflare:workers'
import { createPaymentGate } from 'farebox'
import { durableObjectStore } from 'farebox/cloudflare'
import { createHono } from './metered.mjs'

export { FareboxStore } from 'farebox/cloudflare'

const store = durableObjectStore(env.STORE)

export default createHono(createPaymentGate({ ...JSON.parse(env.GATE), store }))
