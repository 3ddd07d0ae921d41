import { makes } from '../expect.mjs'
import { json, text } from '../random.mjs'
import { present, sale } from '../sale.mjs'

export const count = 300

const nested = (levels) => JSON.parse('['.repeat(levels) + ']'.repeat(levels))

export async function generate(random) {
  const { scene, payment } = await sale(random)
  const garbage = () => {
    if (random.oneIn(40)) return { ...payment, padding: '☀'.repeat(30_000) }
    if (random.oneIn(20)) return { ...payment, padding: nested(random.pick([32, 200])) }
    return json(random, true)
  }
  const steps = [
    present(random, garbage()),
    { operation: 'verify', input: { payment: text(random, true) } },
    { operation: 'mcp', input: { params: garbage() } },
    { operation: 'mcp', input: { params: { name: garbage(), _meta: garbage() } } },
  ]
  return {
    ...scene,
    steps: steps.map((step) => ({ ...step, expect: '"accepts"' })),
    check: makes(0, 0),
  }
}
