import type { Cluster, Redis } from 'ioredis'
import { redisStore } from '../../stores/redis.js'
import type { Connection, StoreWishes } from './open.js'

const CONNECT_TIMEOUT_MS = 5_000

/** A write that is sent late or twice would be misreported. The core copes with a failure. */
const SEND_ONCE = { autoResendUnfulfilledCommands: false, maxRetriesPerRequest: 0 }
const AT_ONCE = { lazyConnect: true, enableOfflineQueue: false }

export async function openRedis(address: string, { prefix }: StoreWishes): Promise<Connection> {
  const { Cluster, Redis } = await import('ioredis')
  const checkEviction = new URL(address).searchParams.get('checkEviction') !== 'false'
  const node = await connect(new Redis(address, { ...SEND_ONCE, ...AT_ONCE }))
  let client: Redis | Cluster = node
  if (/^cluster_enabled:1/m.test(await node.info('cluster').catch(() => ''))) {
    node.disconnect()
    const { host, port, username, password, tls } = node.options
    const cluster = new Cluster([{ host, port }], {
      ...AT_ONCE,
      redisOptions: { ...SEND_ONCE, username, password, tls: tls && {} },
      // A certificate is for the name, and not for the address that it leads to.
      dnsLookup: (name, found) => found(null, name),
    })
    client = await connect(cluster)
  }
  return { store: redisStore(client, { checkEviction, prefix }), close: () => client.disconnect() }
}

/** The client's own timeout does not cover a server that accepts the connection and says nothing. */
async function connect<Client extends Redis | Cluster>(client: Client): Promise<Client> {
  let reason: Error | undefined
  client.on('error', (error: Error) => {
    reason = error
  })
  let timer: NodeJS.Timeout | undefined
  const tooLate = new Promise((_, reject) => {
    timer = setTimeout(reject, CONNECT_TIMEOUT_MS, new Error('it does not answer'))
  })
  try {
    await Promise.race([client.connect(), tooLate])
    return client
  } catch (error) {
    client.disconnect()
    throw reason ?? error
  } finally {
    clearTimeout(timer)
  }
}
