import { ends, repeats, runsAtMostOnce } from '../expect.mjs'
import { json, text } from '../random.mjs'
import { ORIGIN, ok, present, sale } from '../sale.mjs'

export const count = 40

const NETWORK = 'near:testnet'
/** A driver's functions, and what else than a result may come of an odd reply from each. */
const WHEN_ODD = {
  identify: ['payload_invalid', 'chain_unavailable'],
  verify: ['SETTLEMENT_FAILED', 'facilitator_unavailable'],
  settle: [],
  status: ['settlement_pending'],
  extra: [],
}
const FUNCTIONS = Object.keys(WHEN_ODD)

export async function generate(random) {
  const { scene, payment: evm } = await sale(random)
  const accepted = { ...evm.accepted, network: NETWORK, asset: 'usdc.testnet' }
  const payment = { x402Version: 2, accepted, payload: { signed: json(random) } }
  const functions = Object.fromEntries(FUNCTIONS.map((name) => [name, { $call: name }]))
  Object.assign(scene.options, {
    chain: NETWORK,
    token: { address: accepted.asset, decimals: 6, extra: { own: json(random) } },
    payTo: 'shop.testnet',
    facilitator: ORIGIN,
    drivers: random.oneIn(2) ? [{ network: 'near:*', ...functions }] : undefined,
  })

  const [transaction, extra] = [random.hex(), { note: text(random) }]
  const settled = { success: true, transaction }
  Object.assign(scene.replies, {
    '/supported': [ok({ kinds: [{ x402Version: 2, scheme: 'exact', network: NETWORK, extra }] })],
    '/settle': [random.pick([ok(settled), { fails: 'dropped' }]), ok(settled)],
    settle: [random.pick([{ value: settled }, { throws: true }])],
    status: [{ value: { state: 'paid', transaction } }],
    identify: [{ value: `id${text(random)}` }],
    extra: [{ value: extra }],
  })
  const isOdd = random.oneIn(3)
  const odd = random.pick([{ value: json(random) }, { throws: true }])
  const broken = isOdd && random.pick(FUNCTIONS)
  if (broken) scene.replies[broken].unshift(odd)
  const step = present(random, payment)
  const faulty = scene.options.drivers && broken
  const first = faulty ? ends('served', WHEN_ODD[faulty]) : transaction
  const steps = [
    {
      operation: 'challenge',
      input: {},
      expect: faulty === 'extra' ? ends('challenge', 'chain_unavailable') : NETWORK,
    },
    { ...step, expect: first },
    // An odd reply comes once, so whoever was not served at first is served now.
    { ...step, expect: repeats(1, { collects: step.operation === 'mcp', otherwise: 'served' }) },
  ]
  return { ...scene, steps, check: runsAtMostOnce }
}
