import assert from 'node:assert/strict'
import { callsTo, ends, outcomeOf, settlementsIn } from '../expect.mjs'
import { json } from '../random.mjs'
import { isSameCall, present, sale, toolCall } from '../sale.mjs'

export const count = 250

const FAILED_RUN = ['fulfill_failed', 'retry_later', 'fulfill_exhausted', 'paid_unfulfilled']

export async function generate(random) {
  const { scene, payment } = await sale(random)
  const [a, b] = [json(random, true), json(random, true)]
  const call = toolCall(random, payment, { a, b })
  const stolen = structuredClone(payment)
  stolen.accepted.extra.ticket = random.hex(16)
  scene.options.redeliver = random.pick([undefined, undefined, false, 60])
  const failures = random.pick([0, 0, 1, 2, 6])
  for (let run = 0; run < failures; run++) {
    const failed = { value: { content: [], isError: true } }
    scene.replies.run.unshift(random.pick([{ throws: true }, failed, { value: json(random) }]))
  }

  const again = () => ({
    advanceMs: random.pick([0, 0, 5_000, 400_000, 4_000_000]),
    ...random.pick([
      call,
      call,
      toolCall(random, payment, { b, a }),
      toolCall(random, stolen, { a, b }),
      present(random, payment),
    ]),
  })
  const steps = [{ ...call }, ...Array.from({ length: 2 + failures }, again)]
  const { flow, redeliver } = scene.options
  // An unpaid run whose last try threw leaves nothing to show, and the buyer is asked to pay anew.
  const failedRun = [...FAILED_RUN]
  if (flow === 'authorization' && (redeliver === false || failures >= 5))
    failedRun.push('tx_already_used')
  // What a tool returns by chance may be a result.
  const [{ throws, value }] = scene.replies.run
  const first = throws || value?.isError ? failedRun : ['served', ...(failures ? failedRun : [])]

  let elapsed = 0
  for (const [index, step] of steps.entries()) {
    elapsed += step.advanceMs ?? 0
    const hasExpired = elapsed > 300_000
    // Only the first request, with its own ticket, can have the result.
    const isOwn = isSameCall(call, step) && ticketOf(step) === payment.accepted.extra.ticket
    const isLate = elapsed > (redeliver ?? 3600) * 1000
    step.expect = (result, { results }) => {
      const earlier = results.slice(0, index).map(outcomeOf)
      const spent = ['tx_already_used', ...(hasExpired ? ['payment_expired'] : [])]
      if (index === 0) return ends(first)(result)
      if (!isOwn) return ends(spent)(result)
      if (earlier.includes('served')) {
        return ends(redeliver === false ? spent : 'served', isLate ? spent : [])(result)
      }
      if (flow === 'upfront' && redeliver === false) return ends(spent)(result)
      // Whether a payment that has not settled is still good is for the facilitator to say.
      ends('served', failedRun, flow === 'authorization' && hasExpired ? spent : [])(result)
    }
  }

  function check(trace) {
    const isServed = trace.results.some((result) => outcomeOf(result) === 'served')
    assert.equal(settlementsIn(trace), isServed || flow === 'upfront' ? 1 : 0, 'settlements')
    const verifications =
      callsTo(trace, 'verify') + trace.requests.filter(({ url }) => url.endsWith('/verify')).length
    if (flow === 'authorization')
      assert.ok(verifications >= callsTo(trace, 'run'), 'a run was not verified')
    assert.ok(callsTo(trace, 'run') <= Math.min(failures + 1, 5), 'it ran too often')
  }
  return { ...scene, steps, check }
}

function ticketOf({ input }) {
  const sent = input.params._meta['x402/payment']
  const text = typeof sent === 'string' && !sent.startsWith('{') ? atob(sent) : sent
  return (typeof text === 'string' ? JSON.parse(text) : text).accepted.extra.ticket
}
