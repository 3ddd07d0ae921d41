import { makes } from '../expect.mjs'
import { text } from '../random.mjs'
import { present, sale } from '../sale.mjs'

export const count = 350

export async function generate(random) {
  const { scene, payment, settled } = await sale(random)
  const steps = [
    { operation: 'challenge', input: { url: text(random, true) }, expect: 'requiredHeader' },
    { operation: 'mcp', input: { params: { name: text(random) } }, expect: 'x402Version' },
    { ...present(random, payment), expect: settled.transaction },
  ]
  return { ...scene, steps, check: makes(1, steps[2].operation === 'mcp' ? 1 : 0) }
}
