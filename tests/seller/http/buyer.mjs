// A buyer's side of HTTP and A2A, step by step.

import { randomUUID } from 'node:crypto'
import { createPaymentHeader } from 'x402/client'
import { PaymentRequirementsSchema } from 'x402/types'

export const encode = (value) => Buffer.from(JSON.stringify(value)).toString('base64')
const decode = (header) => (header ? JSON.parse(Buffer.from(header, 'base64')) : undefined)

export const challengeOf = (response) => decode(response.headers.get('payment-required'))
export const receiptOf = (response) => decode(response.headers.get('payment-response'))
export const refusalOf = (response) => challengeOf(response)?.error?.split(':')[0]
export const troubleOf = (response) => response.headers.get('farebox-status')
export const paying = (payment) => ({ 'payment-signature': encode(payment) })

/** A message of A2A 1.0, with a payment if one is given. */
export const message = (text, payment, more) => ({
  messageId: randomUUID(),
  role: 'ROLE_USER',
  parts: [{ text }],
  metadata: payment && {
    'x402.payment.status': 'payment-submitted',
    'x402.payment.payload': payment,
  },
  ...more,
})

/** One of the extension's members in a task's status. */
export const told = (task, name) => task.status.message.metadata[`x402.payment.${name}`]

/** A message of A2A 0.3. */
export const oldMessage = (text, payment, more) =>
  message(text, payment, {
    kind: 'message',
    role: 'user',
    parts: [{ kind: 'text', text }],
    ...more,
  })

export const EXTENSION_URIS = [
  'https://github.com/google-a2a/a2a-x402/v0.1',
  'https://github.com/google-agentic-commerce/a2a-x402/blob/main/spec/v0.2',
]

/** Pays the first offer of a v1 challenge with the official v1 client, which must read them all. */
export function signInV1(buyer, { x402Version, accepts }) {
  const [offer] = accepts.map((offer) => PaymentRequirementsSchema.parse(offer))
  return createPaymentHeader(buyer.account, x402Version, offer).then(decode)
}
