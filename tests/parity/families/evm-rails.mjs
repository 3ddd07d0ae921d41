import { formatUnits } from 'viem'
import { isForged, outcomesAfter } from '../altered.mjs'
import { ends } from '../expect.mjs'
import { mutation } from '../random.mjs'
import { RELAYER_KEY, saleOn, spoil, willingNode } from '../relayed.mjs'
import { SERVED, toolCall } from '../sale.mjs'

export const count = 90

export async function generate(random) {
  const rail = random.pick(['eip3009', 'permit2', 'upto', 'upto'])
  const { scene, payment, charge } = await saleOn(random, rail)
  let expect = SERVED
  Object.assign(scene.replies, willingNode(random, payment, charge))
  if (rail === 'eip3009' || random.oneIn(2)) {
    Object.assign(scene.options, { facilitator: undefined, relayer: RELAYER_KEY })
    if (charge > 0n && random.oneIn(4)) expect = spoil(random, scene.replies)
  }
  const call = toolCall(random, payment)
  if (rail === 'upto') {
    const digits = formatUnits(charge, 6)
    call.input.usage = random.pick([
      digits.includes('.') ? digits : `${digits}.0`,
      `${charge} units`,
      `$${digits}`,
      ...(charge < 1e9 ? [Number(charge)] : []),
    ])
  }
  const steps = [
    { operation: 'challenge', input: {}, expect: rail === 'eip3009' ? rail : 'permit2' },
    { ...call, expect },
  ]
  if (expect === SERVED) {
    const change = mutation(random, payment)
    // Every account has code at this node, which does not answer for a smart wallet.
    const allowed = outcomesAfter(change, [
      'tx_already_used',
      ...(isForged(change) ? ['chain_unavailable'] : []),
    ])
    steps.push({ ...call, expect }, { ...toolCall(random, change.value), expect: ends(allowed) })
  }
  return { ...scene, steps }
}
