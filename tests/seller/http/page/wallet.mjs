// A browser wallet whose key is in Node. Like MetaMask, it signs only for the chain that it is on.

import assert from 'node:assert/strict'

const icon = (colour) =>
  `data:image/svg+xml,${encodeURIComponent(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 2 2"><circle cx="1" cy="1" r="1" fill="${colour}"/></svg>`)}`

export const rpcError = (code, message) => Object.assign(new Error(message), { code })

/** `before[method]` runs ahead of a request, and may wait or throw. */
export function newWallet(chain, { account, address }, options) {
  const wallet = {
    name: 'Fox',
    icon: icon('orange'),
    /** `early`, `late` (at `announce()`) or `injected` (as `window.ethereum` alone). */
    appears: 'early',
    chainId: '0x14a34',
    chains: ['0x1', '0x14a34'],
    lowV: false,
    before: {},
    asked: [],
    ...options,
  }
  const spell = (signature) =>
    wallet.lowV ? signature.slice(0, -2) + (signature.endsWith('1b') ? '00' : '01') : signature
  const methods = {
    eth_requestAccounts: () => [address.toLowerCase()],
    eth_chainId: () => wallet.chainId,
    eth_call: (...params) => chain.client.request({ method: 'eth_call', params }),
    wallet_switchEthereumChain({ chainId }) {
      if (!wallet.chains.includes(chainId)) throw rpcError(4902, 'Unrecognized chain')
      wallet.chainId = chainId
    },
    wallet_addEthereumChain: ({ chainId }) => wallet.chains.push(chainId) && null,
    personal_sign: async (raw) => spell(await account.signMessage({ message: { raw } })),
    async eth_signTypedData_v4(_, text) {
      const typed = JSON.parse(text)
      assert.equal(typed.domain.chainId, Number(wallet.chainId))
      return spell(
        await account.signTypedData({ ...typed, types: { EIP712Domain: [], ...typed.types } }),
      )
    },
  }
  wallet.request = async ({ method, params }) => {
    wallet.asked.push({ method, params })
    try {
      await wallet.before[method]?.()
      return { result: await methods[method](...params) }
    } catch ({ code, message }) {
      return { error: { code, message } }
    }
  }
  wallet.askedFor = (method) => wallet.asked.filter((it) => it.method === method)
  wallet.signatures = () => wallet.askedFor('eth_signTypedData_v4').length
  return wallet
}

export async function install(page, wallets) {
  await page.exposeFunction('askWallet', (index, request) => wallets[index].request(request))
  const described = wallets.map(({ name, icon, appears }) => ({ name, icon, appears }))
  await page.addInitScript((all) => {
    for (const [index, { name, icon, appears }] of all.entries()) {
      const provider = {
        async request(request) {
          const { result, error } = await window.askWallet(index, request)
          if (error) throw error
          return result
        },
      }
      const detail = { info: { uuid: `wallet-${index}`, name, icon, rdns: 'test' }, provider }
      const announce = () => dispatchEvent(new CustomEvent('eip6963:announceProvider', { detail }))
      if (appears === 'late') window.announce = announce
      else window.ethereum = provider
      if (appears === 'early') addEventListener('eip6963:requestProvider', announce)
    }
  }, described)
}
