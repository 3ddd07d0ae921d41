import { decodePaymentResponseHeader } from '@x402/core/http'
import { privateKeyToAccount } from 'viem/accounts'
import { startFacilitator } from '../facilitator.mjs'
import { channelBuyer, startChannelSeller } from './index.mjs'

/** What `serve.mjs` offers for channels. Buyers and sellers are known by their place in a list. */
export function channelCommands(chain, facilitator) {
  const { channels } = chain
  const buyers = []
  const sellers = []
  let authorizing
  const hashOf = async (mined) => (await mined).transactionHash

  return {
    channelState: channels.state,
    openedChannels: channels.opened,
    channelTransactions: channels.transactions,
    startWithdrawal: (config, units) => hashOf(channels.startWithdrawal(config, units)),
    finalizeWithdrawal: (config) => hashOf(channels.finalizeWithdrawal(config)),
    async authorizingFacilitatorUrl() {
      authorizing ??= startFacilitator(chain, { authorizer: true })
      return (await authorizing).url
    },

    newChannelBuyer: (key, options) =>
      buyers.push(channelBuyer(chain, { account: privateKeyToAccount(key) }, options)) - 1,
    askChannelBuyer: (index, method, ...args) => buyers[index][method](...args),
    async fetchByChannel(index, url, init) {
      const response = await buyers[index].fetch(url, init)
      const headers = Object.fromEntries(response.headers)
      const encoded = headers['payment-response']
      const receipt = encoded ? decodePaymentResponseHeader(encoded) : null
      return { status: response.status, headers, body: await response.text(), receipt }
    },

    async newChannelSeller(facilitatorUrl, options) {
      const seller = await startChannelSeller(chain, facilitatorUrl ?? facilitator.url, options)
      return { index: sellers.push(seller) - 1, url: seller.url, payTo: seller.payTo }
    },
    claimAndSettle: (index) => sellers[index].manager.claimAndSettle(),
  }
}
