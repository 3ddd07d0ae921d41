// From `--store` to the core's `sellerCli` service.

import { join } from 'node:path'
import type { Fault } from '../../driver/host.js'
import { Service } from '../../driver/service.js'
import { runtime } from '../../runtime.js'
import { dataFolder } from '../../stores/data-folder.js'
import { openStore } from '../stores/open.js'

export interface StoreFlags {
  store?: string
  prefix?: string
}

export async function openService(flags: StoreFlags) {
  const { FAREBOX_STORE, FAREBOX_STORE_PREFIX } = process.env
  const place = flags.store ?? (FAREBOX_STORE?.trim() || join(dataFolder(), 'payments.db'))
  const prefix = flags.prefix ?? FAREBOX_STORE_PREFIX?.trim()
  const { store, name, explain, close } = await openStore(place, { mustExist: true, prefix })

  // Any other cause may quote the URL of a node, with its key.
  function onError(error: unknown, { code, message }: Fault): void {
    const cause = code.startsWith('store_') && Object(error).cause
    console.error(`farebox: ${cause ? `${name}: ${explain(cause)}` : message}`)
  }
  return { service: new Service(runtime, 'sellerCli', { store, storeName: name, onError }), close }
}
