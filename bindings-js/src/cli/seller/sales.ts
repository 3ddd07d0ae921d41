import { openService, type StoreFlags } from './service.js'
import { end, print } from './terminal.js'

/** The rest of the flags are the query. */
type Flags = StoreFlags & { json?: boolean; csv?: boolean }

export async function list(operation: 'sales' | 'totals', flags: Flags): Promise<void> {
  const { store, prefix, json = false, csv = false, ...query } = flags
  const width = process.stdout.isTTY ? process.stdout.columns : null
  const { service, close } = await openService(flags)
  end(await service.run(operation, { query, json, csv, width }, null, { print }).finally(close))
}
