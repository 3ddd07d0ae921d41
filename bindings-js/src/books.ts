// Reading the seller's books, through a gate or without one.

import type { HostOptions } from './driver/host.js'
import { encodeArgument } from './driver/options.js'
import { type Handle, readOptions, Service } from './driver/service.js'
import type { Runtime } from './engine.js'
import { badOption, ConfigError } from './errors.js'
import type { SalesQuery, TotalsQuery } from './options.generated.js'
import type { Store } from './stores/store.js'
import type { SalesPage, Total } from './wire.generated.js'

export interface Books {
  /** One page of sales, newest first. Its `cursor` gives the next. */
  sales(query?: SalesQuery): Promise<SalesPage>
  /** Exact sums, for each token. */
  totals(query?: TotalsQuery): Promise<Total[]>
}

export interface BooksOptions extends Pick<HostOptions, 'now' | 'onError'> {
  /** The gate's store. Default: the file that a gate uses for real money when it has none. */
  store?: Store | undefined
}

const DATA_FILE = 'payments.db'

export function booksIn(service: Handle<'books'>): Books {
  return {
    sales: (query) => service.run('sales', encodeArgument(query)),
    totals: (query) => service.run('totals', encodeArgument(query)),
  }
}

export function makeBooks(runtime: Runtime, given: BooksOptions): Books {
  const options = readOptions(given)
  if ('swap' in options) throw badOption('openBooks', 'takes an object, as in openBooks({ store })')
  const store = options.store ?? openDefault(runtime)
  return booksIn(new Service(runtime, 'books', { ...options, store }))
}

/** A file that is missing is not made, since empty books would say that nothing was sold. */
function openDefault({ missingDataFile, openDataFile }: Runtime): Store {
  const fix = 'Give the store that the gate has'
  if (!missingDataFile || !openDataFile) {
    throw badOption('store', `is missing, and this runtime has no data folder. ${fix}`)
  }
  const path = missingDataFile(DATA_FILE)
  if (path) {
    const why = 'A gate makes it only for real money, and on a test network keeps sales in memory'
    throw badOption('store', `is missing, and the default, ${path}, does not exist. ${why}. ${fix}`)
  }
  try {
    return openDataFile(DATA_FILE)
  } catch (failure) {
    const { message, cause } = failure as Error
    throw new ConfigError('INVALID_CONFIG', `\`store\` is missing. ${message}`, { cause })
  }
}
