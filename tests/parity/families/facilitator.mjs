import { mutation } from '../random.mjs'
import { RELAYER_KEY, relayer, saleOn, spoil, willingNode } from '../relayed.mjs'

export const count = 45

export async function generate(random) {
  const { scene, payment, charge } = await saleOn(
    random,
    random.pick(['eip3009', 'permit2', 'upto']),
  )
  const { chain, payTo, rpcUrl, leaseSeconds } = scene.options
  const replies = { ...scene.replies, ...willingNode(random, payment, charge) }
  const request = (amount) => ({
    x402Version: 2,
    paymentPayload: payment,
    paymentRequirements: { ...payment.accepted, amount: `${amount}` },
  })
  const settle = { operation: 'settle', input: { request: request(charge) } }
  const steps = [{ operation: 'supported', input: {}, expect: relayer }]
  if (charge > 0n && random.oneIn(4)) {
    spoil(random, replies)
    steps.push({ ...settle, expect: '"success":false' })
  } else {
    const verify = (body) => ({ operation: 'facilitatorVerify', input: { request: body } })
    const offered = request(payment.accepted.amount)
    const change = mutation(random, offered)
    steps.push(
      { ...verify(change.value), expect: verdictAfter(change) },
      { ...verify(offered), expect: '"isValid":true' },
      { ...settle, expect: '"success":true' },
      { ...settle, expect: 'already_used' },
    )
  }
  const options = { chain, payTo, rpcUrl, leaseSeconds, relayer: RELAYER_KEY }
  return { service: 'facilitator', store: scene.store, options, replies, steps }
}

/** A request is invalid if what was signed, or what the seller requires, has another meaning. */
function verdictAfter({ path, isSame, isRespelt }) {
  if (isSame) return '"isValid":true'
  const matters =
    /^paymentPayload(\.payload|$)|^paymentRequirements($|\.(scheme|network|asset|payTo))/
  return matters.test(path) && !isRespelt ? '"isValid":false,"invalidReason"' : '"isValid":'
}
