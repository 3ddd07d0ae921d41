import { setFlagsFromString } from 'node:v8'
import { openService, type StoreFlags } from './service.js'
import { end, print } from './terminal.js'

/** The rest of the flags are the query. */
type Flags = StoreFlags & { json?: boolean; csv?: boolean }

export async function list(operation: 'sales' | 'totals', flags: Flags): Promise<void> {
  const { store, prefix, json = false, csv = false, ...query } = flags
  // V8 would go on enlarging its nursery through a long export, though nothing is kept.
  setFlagsFromString('--semi-space-growth-factor=1')
  const width = process.stdout.isTTY ? process.stdout.columns : null
  const { service, close } = await openService(flags)
  end(await service.run(operation, { query, json, csv, width }, null, { print }).finally(close))
}
