import { createPaymentGate, memoryStore } from 'farebox'
import { createCheckoutTools } from 'farebox/checkout'
import { createPayer } from 'farebox/wasm'

const payTo = `0x${'11'.repeat(20)}`
const facilitator = 'http://127.0.0.1:1'
const gate = { chain: 'base', token: 'USDC', amount: '0.05', payTo, facilitator }

const outcomes = Object.entries({
  gate: () => createPaymentGate(gate),
  payer: () => createPayer({ key: `0x${'01'.repeat(32)}` }),
  checkout: () => createCheckoutTools({ publicUrl: 'https://pay.example' }),
  chosen: () => createPaymentGate({ ...gate, store: memoryStore() }),
}).map(([name, create]) => {
  try {
    return [name, create() && 'created']
  } catch (error) {
    return [name, String(error)]
  }
})

export default { fetch: () => Response.json(Object.fromEntries(outcomes)) }
