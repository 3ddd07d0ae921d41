import { outcomesAfter } from '../altered.mjs'
import { ends, makes } from '../expect.mjs'
import { json, mutation, text } from '../random.mjs'
import { noWallet, sale } from '../sale.mjs'

export const count = 50

export async function generate(random) {
  const { scene, payment, settled } = await sale(random)
  const fails = random.oneIn(4)
  const artifacts = [{ name: text(random), parts: [{ data: json(random) }] }]
  scene.replies.price = [{ value: scene.options.amount }]
  scene.replies.fulfill = [{ value: random.pick([text(random), artifacts]) }]
  if (fails) scene.replies.fulfill.unshift(random.pick([{ throws: true }, { value: [{}] }]))

  const options = {
    fulfill: { $call: 'fulfill' },
    price: random.pick([undefined, { $call: 'price' }]),
    resourceUrl: random.pick([undefined, 'https://shop.example/a2a']),
    x402Version: random.pick([undefined, undefined, 1, 2]),
  }
  const role = random.pick(['user', 'ROLE_USER'])
  const message = (parts, metadata) => ({ messageId: random.hex(4), role, parts, metadata })
  const paying = (paid, parts = []) => message(parts, { 'x402.payment.payload': paid })
  const request = message([{ text: text(random) }, { data: json(random) }])
  const task = { id: 'task', contextId: 'context', history: [request] }
  const step = (input, expect) => ({ operation: 'a2a', input: { options, ...input }, expect })
  const declining = message([], { 'x402.payment.status': 'payment-rejected' })
  const steps = [
    step({ message: request }, 'payment-required'),
    step({ message: request, a2aVersion: random.pick(['0.3', '1.0']) }, 'payment-required'),
    step({ message: json(random, true), task: json(random, true) }, ends('challenge')),
    step({ message: declining, task }, 'payment-rejected'),
    step({ message: paying(payment), task }, fails ? 'fulfill_failed' : settled.transaction),
    step({ message: paying(payment, request.parts) }, 'artifactId'),
    step({ message: paying(payment) }, 'DUPLICATE_NONCE'),
  ]
  const change = mutation(random, payment)
  const allowed = outcomesAfter(change, ['served', 'tx_already_used'])
  steps.push(step({ message: paying(change.value), task }, ends(allowed)))
  Object.assign(scene.replies, noWallet())
  return { ...scene, steps, check: makes(1, fails ? 2 : 1) }
}
