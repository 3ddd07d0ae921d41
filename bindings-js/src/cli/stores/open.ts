// Opens the store that `--store` names.

import { resolve } from 'node:path'
import { callCore } from '../../driver/functions.js'
import { FareboxError } from '../../errors.js'
import { runtime } from '../../runtime.js'
import { inHome } from '../../stores/data-folder.js'
import type { Store } from '../../stores/store.js'
import { reasonOf } from '../buyer/web.js'
import { badSetting } from '../flags.js'
import { openFile } from './file.js'
import { openPostgres } from './postgres.js'
import { openRedis } from './redis.js'

export interface Connection {
  store: Store
  close(): void
}

export interface OpenStore extends Connection {
  /** For people. It holds no password. */
  name: string
  /** What the store's driver said, without the password. */
  explain(error: unknown): string
}

export interface StoreWishes {
  /** Opening must not lay out a new store, in which a typo would look like a lack of sales. */
  mustExist?: boolean
  prefix?: string | undefined
}

export async function openStore(typed: string, wishes: StoreWishes = {}): Promise<OpenStore> {
  const place = callCore(runtime.engine, 'storePlace', typed)
  const address = place.kind === 'sqlite' ? resolve(inHome(place.address)) : place.address
  const name = place.name ?? address
  const explain = (error: unknown) =>
    place.secrets.reduce((text, secret) => text.replaceAll(secret, '…'), reasonOf(error))
  if (wishes.prefix && place.kind !== 'redis') throw badSetting('--prefix', 'is only for Redis')
  try {
    const open = { sqlite: openFile, redis: openRedis, postgres: openPostgres }[place.kind]
    return { ...(await open(address, wishes)), name, explain }
  } catch (error) {
    if (error instanceof FareboxError) throw error
    throw badSetting(`The store, ${name},`, `cannot be used: ${explain(error).replace(/\.$/, '')}`)
  }
}
