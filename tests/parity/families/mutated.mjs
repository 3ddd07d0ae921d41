import { isForged, outcomesAfter } from '../altered.mjs'
import { ends, makes, outcomeOf } from '../expect.mjs'
import { mutation } from '../random.mjs'
import { isSameCall, noWallet, present, sale } from '../sale.mjs'

export const count = 500

export async function generate(random) {
  const { scene, payment } = await sale(random)
  Object.assign(scene.replies, noWallet())
  scene.replies['/verify'][0].body = '{"isValid":false,"invalidReason":"invalid_signature"}'
  const change = mutation(random, payment)
  const steps = [present(random, change.value), present(random, payment)]
  // Only a tool in the authorization flow asks `/verify`, which refuses everything.
  const { flow, facilitator } = scene.options
  const asks = flow === 'authorization' && !facilitator.verify
  const intact = ({ operation }) => (asks && operation === 'mcp' ? 'signature_invalid' : 'served')

  steps[0].expect = ends(outcomesAfter(change, [intact(steps[0])]))
  steps[1].expect = (result, { results }) => {
    // A copy that the gate itself refused must not spoil the original.
    const first = outcomeOf(results[0])
    const isClaimed = first === intact(steps[0]) && !isForged(change)
    if (!isClaimed) return ends(intact(steps[1]))(result)
    ends('tx_already_used', isSameCall(...steps) ? intact(steps[1]) : [])(result)
  }
  function check(trace) {
    const served = steps.find((_, index) => outcomeOf(trace.results[index]) === 'served')
    makes(served ? 1 : 0, served?.operation === 'mcp' ? 1 : 0)(trace)
  }
  return { ...scene, steps, check }
}
