// The variables that the upstream's command gets: all but Farebox's own.

import type { Settings } from './settings.js'

/** The options that hold a key, or a URL that may. */
const SECRET = ['relayer', 'refunds', 'webhook', 'facilitator', 'rpcUrl', 'accept', 'store']

/** A shorter text could be part of another by chance. */
const MIN_SECRET_LENGTH = 16

/** `withheld` names those that were left out for their value. */
export function childEnvironment({ options, file }: Settings) {
  const { store, accept, ...rest } = options
  const secrets = textsIn([
    SECRET.map((key) => rest[key]),
    [accept].flat().map((entry) => Object(entry).rpcUrl),
    // A file's path would take HOME with it.
    typeof store === 'string' && store.includes('://') && store,
  ])
  const isReferred = (name: string) =>
    !/^(HOME|PWD)$/.test(name) &&
    file.variables.some(([it, key]) => it === name && SECRET.includes(key))
  const holdsSecret = (text = '') => {
    const value = text.trim().toLowerCase()
    const overlaps = (secret: string) => secret.includes(value) || value.includes(secret)
    return value.length >= MIN_SECRET_LENGTH && secrets.some(overlaps)
  }
  const others = Object.entries(process.env).filter(([name]) => !/^FAREBOX_/i.test(name))
  const withheld = others.filter(([name, value]) => isReferred(name) || holdsSecret(value))
  return {
    env: Object.fromEntries(others.filter((entry) => !withheld.includes(entry))),
    withheld: withheld.map(([name]) => name),
  }
}

function textsIn(root: unknown): string[] {
  const values = new Set([root])
  for (const value of values) {
    if (typeof value === 'object' && value) for (const it of Object.values(value)) values.add(it)
  }
  const texts = [...values].flatMap((it) => (typeof it === 'string' ? it.trim().toLowerCase() : []))
  return texts.filter((text) => text.length >= MIN_SECRET_LENGTH)
}
