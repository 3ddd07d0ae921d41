import { makes } from '../expect.mjs'
import { NOW, present, sale } from '../sale.mjs'

export const count = 120

export async function generate(random) {
  const seconds = NOW / 1000
  const [expect, fields] = random.pick([
    ['amount_too_low', { value: 1 }],
    ['amount_too_high', { value: 2n ** 255n }],
    ['wrong_recipient', { to: random.hex(20) }],
    ['payment_expired', { validBefore: seconds - random.below(100) }],
    ['payment_not_yet_valid', { validAfter: seconds + 100 + random.below(100) }],
    ['validity_too_long', { validBefore: 2n ** 256n - 1n }],
  ])
  const { scene, payment } = await sale(random, fields)
  return { ...scene, steps: [{ ...present(random, payment), expect }], check: makes(0, 0) }
}
