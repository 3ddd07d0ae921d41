// `farebox checkout keys` and `farebox checkout password`. Only what a script would capture goes
// to stdout.

import { type CheckoutAccess, createCheckoutAccess, type KeyInfo } from '../../checkout.js'
import { openStore } from '../stores/open.js'
import { readNewPassword } from './prompt.js'

interface Flags {
  store: string
}

type Holder = Parameters<CheckoutAccess['createKey']>[0]

export async function createKey({ store, ...holder }: Flags & Holder): Promise<void> {
  const { key, id, buyer, enrolled } = await using({ store }, (access) => access.createKey(holder))
  console.log(key)
  console.error(`That is key ${id}, for ${buyer ?? 'the platform'}. It cannot be shown again.`)
  if (enrolled === false) {
    console.error(`${buyer} needs a password to approve with: farebox checkout password ${buyer}`)
  }
}

export async function listKeys(flags: Flags & { json?: boolean }): Promise<void> {
  const keys = await using(flags, (access) => access.listKeys())
  if (flags.json) return console.log(JSON.stringify(keys, null, 2))
  if (keys.length === 0)
    return console.error('There are no keys. See farebox checkout keys create.')
  const heading = ['ID', 'ROLE', 'BUYER', 'PASSWORD', 'CREATED', 'STATUS', 'LABEL']
  const rows = [heading, ...keys.map(cellsOf)]
  const widths = heading.map((_, at) => Math.max(...rows.map((row) => row[at]?.length ?? 0)))
  for (const row of rows) {
    const padded = row.map((cell, at) => cell.padEnd(widths[at] ?? 0))
    console.log(padded.join('  ').trimEnd())
  }
}

export async function revokeKey(idOrKey: string, flags: Flags): Promise<void> {
  const { id, buyer } = await using(flags, (access) => access.revokeKey(idOrKey))
  console.error(`Key ${id}, for ${buyer ?? 'the platform'}, is revoked.`)
}

export function setPassword(name: string, flags: Flags): Promise<void> {
  return using(flags, async (access) => {
    const { buyer } = await access.setPassword(name, await readNewPassword())
    console.error(`The password of ${buyer} is set.`)
    // The likely cause is a mistyped name.
    if (!(await access.listKeys()).some((key) => key.buyer === buyer && !key.revokedAt)) {
      console.error(`${buyer} has no key yet: farebox checkout keys create --buyer ${buyer}`)
    }
  })
}

async function using<T>(flags: Flags, work: (access: CheckoutAccess) => Promise<T>): Promise<T> {
  const { store, close } = await openStore(flags.store)
  return work(createCheckoutAccess({ store })).finally(close)
}

function cellsOf({ id, role, buyer, enrolled, createdAt, revokedAt, label }: KeyInfo): string[] {
  const password = enrolled ? 'set' : 'none'
  const status = revokedAt ? 'revoked' : 'active'
  return [
    id,
    role,
    buyer ?? '-',
    buyer ? password : '-',
    createdAt.slice(0, 10),
    status,
    label ?? '',
  ]
}
