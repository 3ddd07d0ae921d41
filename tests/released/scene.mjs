// What write-layouts.mjs and released.test.mjs must agree on.

import { json } from 'node:stream/consumers'
import { listen, python, sendJson, startServer, startWorker } from '../rig/index.mjs'

export const PAY_TO = `0x${'11'.repeat(20)}`
export const REDIS_PREFIX = 'shop:'

/** Each is named for its store, and for the runtime that wrote it. */
export const LAYOUTS = [
  'sqlite-node',
  'sqlite-python',
  'redis-node',
  'redis-python',
  'durable-workerd',
]

const STARTERS = {
  node: () => startServer(process.execPath, ['tests/released/parties/node.mjs']),
  python: () => startServer(python, ['tests/released/parties/party.py']),
  workerd: () =>
    startWorker('tests/released/parties/worker.mjs', { durableObjects: { STORE: 'CopiedStore' } }),
}

export const startParty = (runtime) => STARTERS[runtime]()

/** The other side of each trade. `handlers` has a function of the body for `/work` and `/shop`. */
export const startPeer = (handlers) =>
  listen(async (request, response) => {
    try {
      sendJson(response, 200, await handlers[request.url](await json(request)))
    } catch (error) {
      sendJson(response, 500, error.message)
    }
  })

/** The party's actions on one store. */
export function actionsOf(party, { chain, facilitator, peer, place, clockOffsetMs = 0 }) {
  async function act(action, input, options) {
    const body = JSON.stringify({ action, input, options, place, peerUrl: peer.url, clockOffsetMs })
    const response = await fetch(party.url, { method: 'POST', body })
    if (!response.ok) throw new Error(await response.text())
    return (await response.json()).value
  }
  const { rpcUrl } = chain
  const price = { chain: 'base-sepolia', token: 'USDC', amount: '0.05', payTo: PAY_TO }
  const gate = { ...price, facilitator: facilitator.url, rpcUrl, maxTimeoutSeconds: 3600 }
  const payer = (key) => ({
    key,
    rpcUrl,
    maxRetries: 0,
    policy: { chains: ['base-sepolia'], maxTotal: '0.20', maxValiditySeconds: 3600 },
  })

  return {
    act,
    reconcile: () => act('reconcile', undefined, gate),
    sales: async () => (await act('sales', undefined, gate)).sales,
    buy: (key, item) => act('buy', { name: 'goods', arguments: { item } }, payer(key)),

    async totals(key) {
      const { spent, reserved, remaining } = await act('budget', undefined, payer(key))
      return { spent, reserved, remaining }
    },

    /** Gives the `text` of the answer, and its `challenge` or its receipt's `transaction`. */
    async sell({ door, name, flow, payment }, overrides) {
      const options = { ...gate, ...overrides, flow }
      const answer = await act(door, { arguments: { name }, payment }, options)
      if (door !== 'route') {
        const { transaction } = answer._meta?.['x402/payment-response'] ?? {}
        const [{ text }] = answer.content
        return { text, transaction, challenge: payment ? undefined : JSON.parse(text) }
      }
      const header = (key) => answer.headers[key] && JSON.parse(atob(answer.headers[key]))
      const { transaction } = header('payment-response') ?? {}
      return { text: answer.body, transaction, challenge: header('payment-required') }
    },

    async card(key, cardId) {
      const call = { name: 'farebox_get_card_spending_limits', arguments: { cardId } }
      const options = { publicUrl: 'https://pay.example' }
      const result = await act('checkout', { call, caller: { key } }, options)
      if (result.isError) throw new Error(result.content[0].text)
      return result.structuredContent
    },
  }
}

/** A seller's `/shop`, which charges $0.05 and hands each payment to `take`. */
export const shopOn =
  (chain, take) =>
  async ({ arguments: { item }, _meta }) => {
    const payment = _meta?.['x402/payment']
    const { network, token } = chain
    if (payment) {
      const { transactionHash: transaction } = await take(payment, item)
      const receipt = { success: true, transaction, network }
      return {
        content: [{ type: 'text', text: item }],
        _meta: { 'x402/payment-response': receipt },
      }
    }
    const price = { scheme: 'exact', network, amount: '50000', asset: token.address, payTo: PAY_TO }
    const extra = { name: token.name, version: token.version }
    const accepts = [{ ...price, maxTimeoutSeconds: 3600, extra }]
    const challenge = { x402Version: 2, resource: { url: 'mcp://shop/goods' }, accepts }
    return { isError: true, content: [{ type: 'text', text: JSON.stringify(challenge) }] }
  }
