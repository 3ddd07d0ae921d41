import type { BooksRequest } from '../boundary.generated.js'
import { badOption } from '../errors.js'
import { withBooks } from './books.js'
import * as lua from './scripts/redis.generated.js'
import type { Store } from './store.js'

/** A client or cluster from node-redis (`redis`) or `ioredis`. */
export interface RedisClient {
  eval(script: string, ...rest: never[]): Promise<unknown>
  info?(section: never): Promise<unknown>
}

export interface RedisStoreOptions {
  /** Put before every key. Default: none, as keys already start with `farebox:`. */
  prefix?: string | undefined
  /** `false` writes new records even to a server that may evict them, or will not say. */
  checkEviction?: boolean | undefined
}

const BOOK_SCRIPTS = { list: lua.LIST, due: lua.DUE, put: lua.PUT, remove: lua.REMOVE }
const BOOK_KEYS = ['sales', 'index', 'due', 'expiry']
const RECHECK_MS = 60_000

/** A store in Redis or Valkey. You connect and close the client. */
export function redisStore(client: RedisClient, options: RedisStoreOptions = {}): Store {
  if (typeof client?.eval !== 'function') {
    throw badOption('client', 'must be a node-redis or ioredis client, and not a promise of one')
  }
  const { prefix = '', checkEviction } = options
  const evaluate = client.eval.bind(client) as (...values: unknown[]) => Promise<unknown>
  const isIoredis = 'defineCommand' in client
  function run(script: string, names: string[], ...values: string[]): Promise<unknown> {
    const keys = names.map((name) => prefix + name)
    return isIoredis
      ? evaluate(script, keys.length, ...keys, ...values)
      : evaluate(script, { keys, arguments: values })
  }

  let checkedAt = Number.NEGATIVE_INFINITY
  async function refuseEviction(keys: string[]): Promise<void> {
    if (checkEviction === false || Date.now() - checkedAt < RECHECK_MS) return
    // Some servers allow INFO only outside scripts.
    const info =
      String(await run(lua.INFO, keys)) ||
      String(await client.info?.('memory' as never).catch(() => ''))
    judgeEviction(info)
    checkedAt = Date.now()
  }

  async function ask(request: BooksRequest): Promise<string[]> {
    // The braces keep a part's keys in one slot of a cluster.
    const keys = BOOK_KEYS.map((name) => `farebox:books:{${request.part.toString(16)}}:${name}`)
    // Only a new sale, as with records.
    if (request.op === 'put' && request.revision <= 1) await refuseEviction(keys)
    for (;;) {
      // It gives no list while it has expired sales to clear.
      const reply = await run(BOOK_SCRIPTS[request.op], keys, JSON.stringify(request))
      if (Array.isArray(reply)) return reply.map(String)
      if (String(reply) !== '0') throw new Error('Redis gave a reply that the books do not know.')
    }
  }

  const store: Store = {
    async get(key) {
      const [value, version] = (await run(lua.GET, [key])) as unknown[]
      if (value == null && version == null) return null
      // Half a record is damage, which the core must refuse and not take for absence.
      return { value: String(value ?? ''), version: Number(String(version)) }
    },
    async swap(key, expectedVersion, value, expiresAt) {
      // Only new keys, so that a payment under way can still be recorded.
      if (expectedVersion === 0) await refuseEviction([key])
      // Relative, so that the server's clock need not agree with ours.
      const keepMs = expiresAt === null ? '' : String(Math.ceil(expiresAt - Date.now()))
      return Number(await run(lua.SWAP, [key], String(expectedVersion), value, keepMs)) === 1
    },
  }
  return withBooks(store, { bookkeeping: 'separate', ask })
}

/** Most records expire, so the `volatile` policies evict them too. */
function judgeEviction(info: string): void {
  const policy = /^maxmemory_policy:(\S+)/m.exec(info)?.[1]
  if (policy === 'noeviction' || (policy && /^maxmemory:0\s/m.test(info))) return
  throw badOption(
    'store',
    policy
      ? `is a Redis that may evict payments (${policy}). Set its maxmemory-policy to noeviction`
      : 'is a Redis that does not show its eviction policy. Allow INFO, or make sure that the ' +
          'policy is noeviction and set `checkEviction` to false',
  )
}
