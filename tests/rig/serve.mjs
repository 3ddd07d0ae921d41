// Runs the rig for other languages: prints one line of JSON, and serves until its input closes.
// POST a JSON array of arguments to `<controlUrl>/<command>` to drive it.
import { json } from 'node:stream/consumers'
import { privateKeyToAccount } from 'viem/accounts'
import { channelCommands } from './channels/commands.mjs'
import { faults, listen, sendJson, sign, startPostgres, startRedis, startRig } from './index.mjs'

const { chain, facilitator, gateOptions } = await startRig({
  chainId: Number(process.argv[2] ?? 84532),
})
let redis
let postgres
let held

const commands = {
  gateOptions,
  async newBuyer(options) {
    const { key, address } = await chain.newBuyer(options)
    return { key, address }
  },
  sign: (key, challenge) => sign({ account: privateKeyToAccount(key) }, challenge),
  approvePermit2: (address) => chain.approvePermit2({ address }),
  balanceOf: chain.balanceOf,
  transfers: chain.transfers,
  mine: chain.mine,
  blockNumber: () => chain.client.getBlockNumber(),
  passTime: chain.passTime,
  resetTime: chain.resetTime,
  ...channelCommands(chain, facilitator),
  requestsTo: facilitator.requestsTo,
  reset: facilitator.reset,
  inject: (fault, options) =>
    facilitator.inject(typeof fault === 'string' ? faults[fault] : fault, options),
  hold() {
    held = facilitator.hold()
  },
  release: () => held.release(),
  async newPostgresUrl() {
    postgres ??= startPostgres()
    return (await postgres).newDatabase()
  },
  async redisUrl() {
    redis ??= startRedis()
    return (await redis).url
  },
}

const control = await listen(async (request, response) => {
  try {
    const result = await commands[request.url.slice(1)](...(await json(request)))
    sendJson(response, 200, result ?? null)
  } catch (error) {
    sendJson(response, 500, error.stack)
  }
})

const { address, name, version, decimals } = chain.token
console.log(
  JSON.stringify({
    network: chain.network,
    rpcUrl: chain.rpcUrl,
    facilitatorUrl: facilitator.url,
    controlUrl: control.url,
    token: { address, name, version, decimals },
  }),
)
process.stdin.resume().on('end', () => process.exit())
