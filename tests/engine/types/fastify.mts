import { createPaymentGate, getPayment, requirePayment } from 'farebox'
import { payments } from 'farebox/fastify'
import Fastify from 'fastify'

const gate = createPaymentGate({ chain: 'base', token: 'USDC', amount: '0.05', payTo: '0x' })
const app = Fastify()

app.register(payments, { gate, global: false, price: ({ body }) => `0.0${body.length}` })
app.get('/a', { config: { payment: { price: '0.20' } } }, (request) => getPayment(request).attempt)
app.get('/b', { preHandler: requirePayment({ gate }) }, () => 'clear')

// @ts-expect-error A price goes in an object.
app.get('/c', { config: { payment: '0.20' } }, () => 'clear')
