// Tries each product through both entries, and answers with what came of it.

import * as small from 'farebox'
import * as full from 'farebox/wasm'

const NOWHERE = 'http://127.0.0.1:1'

export default {
  async fetch(request) {
    const { key, payTo, solanaPayTo } = await request.json()
    const gate = (options) => (farebox) =>
      farebox.createPaymentGate({
        chain: 'base-sepolia',
        token: 'USDC',
        amount: '0.05',
        payTo,
        facilitator: NOWHERE,
        rpcUrl: NOWHERE,
        store: farebox.memoryStore(),
        ...options,
      })
    const products = {
      'an EVM gate': gate({}),
      'a Solana gate': gate({ chain: 'solana-devnet', payTo: solanaPayTo }),
      'a gate on another chain': gate({
        chain: 'near:testnet',
        token: { address: 'usdc.testnet', decimals: 6 },
        payTo: 'shop.testnet',
      }),
      'a payer': (farebox) =>
        farebox.createPayer({ key, policy: { chains: ['base-sepolia'] }, rpcUrl: NOWHERE }),
      'a facilitator': (farebox) =>
        farebox.createFacilitator({ chain: 'base-sepolia', payTo, relayer: key, rpcUrl: NOWHERE }),
    }
    function attempt(create, farebox) {
      try {
        create(farebox)
        return 'made'
      } catch ({ name, message }) {
        return `${name}: ${message}`
      }
    }
    const outcomes = Object.entries(products).map(([product, create]) => [
      product,
      { farebox: attempt(create, small), 'farebox/wasm': attempt(create, full) },
    ])
    return Response.json(Object.fromEntries(outcomes))
  },
}
