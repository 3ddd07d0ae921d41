// Stripe's shared payment tokens, which localstripe lacks, and just enough vault to hold a card.

import { text } from 'node:stream/consumers'
import { Faults } from '../../../examples/merchant/faults.mjs'
import { listen } from '../../rig/http.mjs'

const TOKENS = '/v1/shared_payment/issued_tokens'
const INTENT = { id: 'seti_1', client_secret: 'secret', customer: 'cus_1', payment_method: 'pm_1' }
const CARD = { brand: 'visa', last4: '4242', exp_month: 12, exp_year: 2099 }
const VAULT = {
  '/v1/customers': { id: 'cus_1' },
  '/v1/setup_intents': { ...INTENT, status: 'requires_payment_method' },
  '/v1/setup_intents/seti_1': { ...INTENT, status: 'succeeded' },
  '/v1/payment_methods/pm_1': { id: 'pm_1', customer: 'cus_1', card: CARD },
}

/** `faults` works as the example merchant's does, on the operations `issue` and `revoke`. */
export async function startMockStripe(tokenPrefix = 'spt_') {
  const faults = new Faults()
  const byKey = new Map()
  const tokens = []

  function issue({ headers }, form) {
    const key = headers['idempotency-key']
    if (!byKey.has(key)) {
      const id = `${tokenPrefix}${tokens.length + 1}`
      byKey.set(key, { id, status: 'active' })
      tokens.push({ id, form, headers, revoked: false })
    }
    return { status: 200, body: byKey.get(key) }
  }

  function revoke(token) {
    token.revoked = true
    return { status: 200, body: { id: token.id, status: 'deactivated' } }
  }

  function answer(request, form) {
    if (VAULT[request.url]) return { status: 200, body: VAULT[request.url] }
    if (!request.headers['stripe-version'].endsWith('.preview')) return { status: 404 }
    if (request.url === TOKENS) return faults.around('issue', () => issue(request, form))
    const token = tokens.find(({ id }) => request.url === `${TOKENS}/${id}/revoke`)
    return token ? faults.around('revoke', () => revoke(token)) : { status: 404 }
  }

  const { url, stop } = await listen(async (request, response) => {
    const form = Object.fromEntries(new URLSearchParams(await text(request)))
    const reply = await answer(request, form)
    if (reply === 'drop') response.destroy()
    else response.writeHead(reply.status).end(JSON.stringify(reply.body))
  })
  return { url, stop, faults, tokens }
}
