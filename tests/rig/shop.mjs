// A seller whose facilitator is a function, for tests that need no chain.

import { randomBytes } from 'node:crypto'
import { toHex } from 'viem'
import { generatePrivateKey, privateKeyToAccount } from 'viem/accounts'
import { newAddress } from './chain.mjs'
import { sign, signAuthorization } from './sign.mjs'

export const text = (words) => [{ type: 'text', text: words }]

export function newBuyer() {
  const account = privateKeyToAccount(generatePrivateKey())
  return { account, address: account.address }
}

/** What a facilitator answers when the money has moved. */
export const settled = ({ paymentPayload, paymentRequirements }) => ({
  success: true,
  transaction: toHex(randomBytes(32)),
  network: paymentRequirements.network,
  payer: paymentPayload.payload.authorization.from,
})

/** Options for a gate that can reach nothing. */
export const offline = (farebox, overrides) => ({
  chain: 'base-sepolia',
  token: 'USDC',
  amount: '0.05',
  payTo: newAddress(),
  facilitator: { settle: settled },
  store: farebox.memoryStore(),
  fetch: () => Promise.reject(new Error('This gate has no network.')),
  onError() {},
  ...overrides,
})

/** A paid tool that notes in `seen` all that it does, on a clock that `skip` moves forward. */
export function openShop(farebox, { fulfill, settle = settled, verify, ...overrides } = {}) {
  const seen = {
    runs: [],
    settles: [],
    verifies: [],
    paid: [],
    failed: [],
    pending: [],
    errors: [],
  }
  const noting = (list, act) => (argument) => {
    list.push(argument)
    return act?.(argument)
  }
  let skipped = 0
  const options = offline(farebox, {
    facilitator: {
      settle: noting(seen.settles, settle),
      verify: noting(seen.verifies, verify ?? (() => ({ isValid: true }))),
    },
    now: () => Date.now() + skipped,
    onPaid: noting(seen.paid),
    onFailed: noting(seen.failed),
    onPending: noting(seen.pending),
    onError: (error, fault) => seen.errors.push({ error, ...fault }),
    ...overrides,
  })
  const gate = farebox.createPaymentGate(options)
  const tool = farebox.createMcpPaymentTool({
    gate,
    resourceUrl: 'mcp://shop/forecast',
    fulfill: noting(seen.runs, fulfill ?? (() => text(`run ${seen.runs.length}`))),
  })
  const challenge = async () => (await tool.handleToolCall({ name: 'forecast' })).structuredContent
  const buyer = newBuyer()

  return {
    options,
    gate,
    tool,
    seen,
    buyer,
    challenge,
    skip(seconds) {
      skipped += seconds * 1000
    },
    /** A payment from the official client. */
    pay: async () => sign(buyer, await challenge()),
    /** A well-signed payment whose authorization or domain the test has altered. */
    async forge(fields, domainFields) {
      const [accepted] = (await challenge()).accepts
      const { name, version } = accepted.extra
      const domain = { name, version, chainId: 84532, verifyingContract: accepted.asset }
      const terms = { to: accepted.payTo, value: accepted.amount, ...fields }
      const payload = await signAuthorization(buyer, { ...domain, ...domainFields }, terms)
      return { x402Version: 2, accepted, payload }
    },
    call: (payment, args = { city: 'Oslo' }, context) =>
      tool.handleToolCall(
        { name: 'forecast', arguments: args, _meta: { 'x402/payment': payment } },
        context,
      ),
  }
}

export const receiptOf = (result) => result._meta?.['x402/payment-response']

/** The reason code of a fresh challenge that refuses a payment. */
export const refusalOf = (result) => result.structuredContent?.error?.split(':')[0]

export const statusOf = (result) => result._meta?.['farebox/status']

/** The code of an answer that neither serves nor refuses. */
export const troubleOf = (result) => statusOf(result)?.code
