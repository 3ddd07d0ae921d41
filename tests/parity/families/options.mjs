import assert from 'node:assert/strict'
import { isAddress, parseUnits } from 'viem'
import { mutation } from '../random.mjs'
import { sale } from '../sale.mjs'

export const count = 150

/** The chains that a mutation can name by chance, with their USDC. */
const USDC = {
  'eip155:1': '0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48',
  'eip155:8453': '0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913',
  'eip155:84532': '0x036CbD53842c5426634e7929541eC2318f3dCF7e',
}

/** What an option's value means for the offer by gate.md, or nothing if it is wrong. */
const READERS = {
  chain(value) {
    const network = typeof value === 'number' ? `eip155:${value}` : `${value}`
    return (
      Object.hasOwn(USDC, network) && !Array.isArray(value) && { network, asset: USDC[network] }
    )
  },
  token: () => undefined,
  amount(value) {
    const digits = typeof value === 'string' && value.match(/^\$?(\d+(\.\d{1,6}0*)?)$/)?.[1]
    return Number(digits) > 0 && { amount: `${parseUnits(digits, 6)}` }
  },
  payTo: (payTo) => isAddress(payTo) && { payTo },
  maxTimeoutSeconds(value) {
    const seconds = value ?? 600
    return (
      Number.isInteger(seconds) && seconds > 0 && seconds < 1e6 && { maxTimeoutSeconds: seconds }
    )
  },
}

/** What a value that is only spelt oddly means. A name is its letters and digits. */
function oddlySpelt({ path, now, isRespelt }, names) {
  if (isRespelt) return {}
  if (typeof now !== 'string') return undefined
  if (path === 'maxTimeoutSeconds') return /^\s*\d+\s*$/.test(now) && { [path]: Number(now) }
  const letters = (name) => name.replace(/[^a-z0-9]/gi, '').toLowerCase()
  return path in names && letters(now) === letters(names[path]) && {}
}

export async function generate(random) {
  const { scene, payment } = await sale(random)
  const { chain, token, amount, payTo, ...rest } = scene.options
  const maxTimeoutSeconds = 1 + random.below(900)
  const change = mutation(random, { chain, token, amount, payTo, maxTimeoutSeconds })
  const changed = change.isSame ? {} : READERS[change.path](change.now)
  const tolerated = oddlySpelt(change, { chain, token })

  // A right value is offered, and a wrong one throws. One that is only spelt oddly may do either.
  function expect({ value, error }) {
    if (changed || (tolerated && !error)) {
      const terms = (offer) => ({ ...offer, payTo: offer.payTo.toLowerCase(), extra: undefined })
      const offer = { ...payment.accepted, maxTimeoutSeconds, ...(changed || tolerated) }
      return assert.deepEqual(value.challenge.accepts.map(terms), [terms(offer)])
    }
    assert.equal(error?.code, 'INVALID_CONFIG')
    // A lone surrogate is not JSON to the engine, which then cannot tell whose it is.
    if (/\\ud[89a-f]/.test(JSON.stringify(change.now ?? ''))) return
    // A well-formed chain that has no USDC is the token's fault.
    assert.match(error.message, RegExp(change.path === 'chain' ? 'chain|token' : change.path))
  }
  const steps = [{ operation: 'challenge', input: {}, expect }]
  return { ...scene, options: { ...rest, ...change.value }, steps }
}
