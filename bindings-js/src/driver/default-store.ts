import type { Environment } from '../boundary.generated.js'
import type { Runtime } from '../engine.js'
import { ConfigError } from '../errors.js'
import { booksOf } from '../stores/books.js'
import type { Host } from './host.js'

const WITHOUT_A_DISK = {
  workerd:
    'A Worker has no disk. Set `store` to durableObjectStore(binding) from "farebox/cloudflare".',
  other:
    'This runtime has no data folder. Set `store` to one that lasts (see docs/stores.md), or ' +
    'accept the loss with memoryStore().',
}

/**
 * Creates a service. If the core refuses the default memory, this moves `host` and `environment` to
 * the file that it names, and creates the service again.
 */
export function withDefaultStore<T>(
  runtime: Runtime,
  host: Host,
  environment: Environment,
  create: () => T,
): T {
  try {
    return create()
  } catch (error) {
    const { dataFile, code, message } = error as ConfigError & { dataFile?: string }
    if (!dataFile) throw error
    if (!runtime.openDataFile) {
      const fix = WITHOUT_A_DISK[runtime.name === 'workerd' ? 'workerd' : 'other']
      throw new ConfigError(code, `${message} ${fix}`)
    }
    try {
      host.store = runtime.openDataFile(dataFile)
    } catch (failure) {
      const { message: fix, cause } = failure as Error
      throw new ConfigError(code, `${message} ${fix}`, cause ? { cause } : undefined)
    }
  }
  host.books = booksOf(host.store)
  environment.bookkeeping = host.books?.bookkeeping ?? 'none'
  environment.defaultStore = false
  environment.dataFile = true
  environment.memorySince = host.store.memorySince
  return create()
}
