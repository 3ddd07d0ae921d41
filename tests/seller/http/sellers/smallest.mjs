import { env } from 'cloudflare:workers'
import { createPaymentGate, withPayment } from 'farebox'

const gate = createPaymentGate(JSON.parse(env.GATE))

export default { fetch: withPayment(gate, () => new Response('Clear skies.')) }
