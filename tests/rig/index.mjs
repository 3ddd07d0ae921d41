import { newAddress, startChain } from './chain.mjs'
import { startFacilitator } from './facilitator.mjs'

export { newAddress, startChain } from './chain.mjs'
export { startChild, startServer } from './child.mjs'
export { contract } from './contracts.mjs'
export { newDataFolder } from './data-folder.mjs'
export { faults, startFacilitator } from './facilitator.mjs'
export { freePort, listen, sendJson } from './http.mjs'
export { cli, python, pythonMcp1, pythonPath, root } from './paths.mjs'
export { startPostgres } from './postgres.mjs'
export { startRedis, startRedisCluster } from './redis.mjs'
export { officialClient, sign, signAuthorization, signWithPython } from './sign.mjs'
export { until } from './wait.mjs'
export { bundleWorker, startWorker } from './worker.mjs'

/** Starts a chain and a facilitator for it. */
export async function startRig({ authorizer, ...chainOptions } = {}) {
  const chain = await startChain(chainOptions)
  const facilitator = await startFacilitator(chain, { authorizer })
  return {
    chain,
    facilitator,
    /** Options for a gate that reaches only this rig, and pays to a fresh address. */
    gateOptions: (overrides) => ({
      chain: chain.preset ?? chain.network,
      token: 'USDC',
      amount: '0.05',
      payTo: newAddress(),
      facilitator: facilitator.url,
      rpcUrl: chain.rpcUrl,
      ...overrides,
    }),
    async stop() {
      await Promise.all([facilitator.stop(), chain.stop()])
    },
  }
}
