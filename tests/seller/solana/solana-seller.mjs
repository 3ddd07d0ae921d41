import { openShop } from '../../rig/shop.mjs'
import { USDC } from '../../rig/solana/index.mjs'

/** A memory store that the gate takes for one that all replicas share. */
export function sharedStore(farebox) {
  const memory = farebox.memoryStore()
  return { get: (key) => memory.get(key), swap: (...change) => memory.swap(...change) }
}

/** `openShop` on the rig's Solana, with a funded buyer. `node` watches and fails its requests. */
export async function openSolanaShop(farebox, solana, { lamports, ...overrides } = {}) {
  const mint = overrides.token?.address ?? USDC
  const node = { requests: [], down: false, before() {} }
  const shop = openShop(farebox, {
    chain: 'solana-devnet',
    payTo: await solana.newSeller(mint),
    rpcUrl: solana.rpcUrl,
    facilitator: undefined,
    async fetch(url, init) {
      if (new URL(url).hostname !== '127.0.0.1' || node.down) throw new Error('unreachable')
      const { method } = JSON.parse(init.body ?? '{}')
      node.requests.push(method ?? url)
      await node.before(method)
      return fetch(url, init)
    },
    ...overrides,
  })
  const buyer = await solana.newBuyer({ mint, lamports })
  const offer = async (scheme = 'exact') =>
    (await shop.challenge()).accepts.find((accepted) => accepted.scheme === scheme)
  return {
    ...shop,
    node,
    buyer,
    offer,
    pay: async () => solana.sign(buyer, await shop.challenge()),
    craft: async (terms) => solana.craft(buyer, await offer(), terms),
    earned: () => solana.balanceOf(shop.options.payTo, mint),
  }
}
