import { HTTPFacilitatorClient, x402ResourceServer } from '@x402/core/server'
import { BatchSettlementEvmScheme } from '@x402/evm/batch-settlement/server'
import { paymentMiddleware, setSettlementOverrides } from '@x402/express'
import express from 'express'
import { generatePrivateKey, privateKeyToAccount } from 'viem/accounts'
import { newAddress } from '../chain.mjs'
import { listen } from '../http.mjs'

/**
 * The official channel seller, on Express. It sells `/paid` (deposits by EIP-3009) and `/permit2`
 * for `units` a call. `?charge=` lowers one call's charge, and `?status=` fails it. With
 * `authorizer: false` it leaves signing to the facilitator. Other options go to the scheme.
 */
export async function startChannelSeller(chain, facilitatorUrl, options = {}) {
  const { units = 1000, payTo = newAddress(), authorizer = true, extra, ...settings } = options
  const { network, token } = chain
  const facilitator = new HTTPFacilitatorClient({ url: facilitatorUrl })
  const scheme = new BatchSettlementEvmScheme(payTo, {
    receiverAuthorizerSigner: authorizer ? privateKeyToAccount(generatePrivateKey()) : undefined,
    ...settings,
  })
  const server = new x402ResourceServer(facilitator).register(network, scheme)
  await server.initialize()

  const domain = { name: token.name, version: token.version }
  const price = { asset: token.address, amount: `${units}`, extra: domain }
  const route = (more) => ({
    accepts: { scheme: 'batch-settlement', network, payTo, price, extra: { ...extra, ...more } },
  })
  const routes = { '/paid': route(), '/permit2': route({ assetTransferMethod: 'permit2' }) }
  let runs = 0
  const app = express().use(paymentMiddleware(routes, server), ({ query }, response) => {
    runs += 1
    if (query.charge) setSettlementOverrides(response, { amount: query.charge })
    response.status(Number(query.status ?? 200)).send('goods')
  })
  const manager = scheme.createChannelManager(facilitator, network, token.address)
  return { ...(await listen(app)), payTo, scheme, manager, runs: () => runs }
}
