// The parts of an `exact` sale, from which the families of seller cases are built.

import { isDeepStrictEqual } from 'node:util'
import { getAddress, parseUnits } from 'viem'
import { privateKeyToAccount } from 'viem/accounts'
import { signAuthorization } from '../rig/sign.mjs'
import { json, text } from './random.mjs'

/** Never reached: every engine is given a scripted HTTP client. */
export const ORIGIN = 'http://127.0.0.1:1'
export const NOW = 1_800_000_000_000
export const SERVED = 'x402/payment-response'

const TOKENS = [
  ['base', 8453, '0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913', 'USD Coin'],
  ['base-sepolia', 84532, '0x036CbD53842c5426634e7929541eC2318f3dCF7e', 'USDC'],
]
const account = privateKeyToAccount(`0x${'01'.repeat(32)}`)
const buyer = { account, address: account.address }

export const base64 = (value) => Buffer.from(JSON.stringify(value)).toString('base64')
export const ok = (body) => ({ status: 200, body: JSON.stringify(body) })
export const rpc = (result) => ok({ jsonrpc: '2.0', id: 1, result })

/** A gate, replies with which everything succeeds, and a payment with `fields` overridden. */
export async function sale(random, fields = {}) {
  const [chain, chainId, asset, name] = random.pick(TOKENS)
  const amount = random.pick(['0.05', '0.000002', '1', '12345678901.5'])
  const [network, payTo] = [`eip155:${chainId}`, getAddress(random.hex(20))]
  const accepted = {
    scheme: 'exact',
    network,
    amount: `${parseUnits(amount, 6)}`,
    asset,
    payTo,
    maxTimeoutSeconds: 600,
    extra: { name, version: '2', ticket: random.hex(16).slice(2) },
  }
  const domain = { name, version: '2', chainId, verifyingContract: asset }
  const payload = await signAuthorization(buyer, domain, {
    to: payTo,
    value: accepted.amount,
    validBefore: NOW / 1000 + 300,
    nonce: random.hex(),
    ...fields,
  })

  const settled = { success: true, transaction: random.hex(), network, payer: buyer.address }
  const content = [{ type: 'text', text: text(random, true) }]
  const whole = { content, structuredContent: { answer: json(random) }, _meta: { n: json(random) } }
  const observers = ['onPaid', 'onFailed', 'onPending'].map((name) => [name, { $observe: name }])
  const facilitators = [
    ORIGIN,
    { url: ORIGIN, headers: { 'X-Key': 'k' } },
    { url: `${ORIGIN}/`, headers: { $call: 'headers' } },
    { settle: { $call: 'settle' }, verify: { $call: 'verify' } },
  ]
  const scene = {
    service: 'gate',
    store: random.oneIn(5) ? 'memory' : 'shared',
    options: {
      chain: random.pick([chain, network]),
      token: 'USDC',
      amount: random.pick([amount, `$${amount}`]),
      payTo,
      rpcUrl: ORIGIN,
      facilitator: random.pick(facilitators),
      flow: random.pick(['upfront', 'upfront', 'authorization']),
      // Renewals follow the real clock, so none may fall due within a case.
      leaseSeconds: 240,
      description: text(random),
      extensions: random.oneIn(4) ? { custom: { info: json(random) } } : undefined,
      ...Object.fromEntries(observers),
    },
    replies: {
      '/settle': [ok(settled)],
      '/verify': [ok({ isValid: true })],
      settle: [{ value: settled }],
      verify: [{ value: { isValid: true } }],
      headers: [{ value: { authorization: `Bearer ${random.hex(8)}` } }],
      run: [{ value: random.pick([content, whole]) }],
      eth_chainId: [rpc(`0x${chainId.toString(16)}`)],
    },
  }
  return { scene, payment: { x402Version: 2, accepted, payload }, domain, settled }
}

/** A step that calls the tool with `payment`. */
export function toolCall(random, payment, args = { city: json(random, true) }) {
  const params = { name: 'forecast', arguments: args, _meta: { 'x402/payment': payment } }
  return { operation: 'mcp', input: { params, resourceUrl: `mcp://${text(random, true)}` } }
}

/** A step that presents `payment` by any of the three routes. */
export function present(random, payment) {
  return random.pick([
    toolCall(random, payment),
    toolCall(random, random.pick([JSON.stringify(payment), base64(payment)])),
    { operation: 'verify', input: { payment: random.pick([base64(payment), [base64(payment)]]) } },
    { operation: 'verifyObject', input: { payment } },
  ])
}

/** Whether two steps are one call of one tool, so that the second may collect the first's result. */
export function isSameCall(...steps) {
  const [first, second] = steps.map(({ input }) => [input.resourceUrl, input.params?.arguments])
  return steps.every(({ operation }) => operation === 'mcp') && isDeepStrictEqual(first, second)
}

/** A node's word that the payer has no code, so that a wrong signature is not a smart wallet's. */
export const noWallet = () => ({ eth_getCode: [rpc('0x')] })

/** The start of a payer's case. Pauses and renewals follow the real clock, so none may fall due. */
export const payerCase = (random, options) => ({
  service: 'payer',
  store: 'shared',
  options: {
    key: random.hex(),
    policy: { chains: ['base-sepolia'] },
    rpcUrl: ORIGIN,
    maxRetries: 0,
    leaseSeconds: 600,
    ...options,
  },
})
