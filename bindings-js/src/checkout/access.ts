import type { KeyHolder, KeyInfo, NewKey } from '../boundary.generated.js'
import type { HostOptions } from '../driver/host.js'
import { Service } from '../driver/service.js'
import type { Runtime } from '../engine.js'

export type CheckoutAccessOptions = Pick<HostOptions, 'store' | 'now' | 'random' | 'onError'>

export type { KeyHolder, KeyInfo }

/** The operator's powers. Keep them out of every agent's reach. */
export interface CheckoutAccess {
  /** `key` is given this once, since only its hash is stored. */
  createKey(
    holder: ({ buyer: string } | { platform: true }) & { label?: string | undefined },
  ): Promise<NewKey>
  /** Oldest first, the revoked ones too. */
  listKeys(): Promise<KeyInfo[]>
  revokeKey(idOrKey: string): Promise<KeyInfo>
  /** Sets or replaces the password with which a buyer approves, and ends any lock on it. */
  setPassword(buyer: string, password: string): Promise<{ buyer: string }>
  /** Whom a key speaks for, or `null` if it is unknown or revoked. */
  identify(key: string | null | undefined): Promise<KeyHolder | null>
}

export function createAccess(runtime: Runtime, options: CheckoutAccessOptions): CheckoutAccess {
  const service = new Service(runtime, 'checkoutAccess', options)
  return {
    createKey: (holder) => service.run('createKey', { ...holder }),
    listKeys: () => service.run('listKeys', null),
    revokeKey: (key) => service.run('revokeKey', { key }),
    setPassword: (buyer, password) => service.run('setPassword', { buyer, password }),
    identify: (key) => service.run('identify', { key: key ?? null }),
  }
}
