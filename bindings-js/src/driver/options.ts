import { isMapLike } from './json.js'
import { isEvmSigner, signerOptions } from './signer.js'
import { isSolanaSigner, solanaSignerOptions, toHex } from './solana-signer.js'

/** One of the user's functions. The core gives it one JSON argument. */
export type Callback = (argument: never) => unknown

/**
 * Under this key, a command adds its flags to the options of card checkout, whose engine it reaches
 * only through the public entry. Registered, since each entry is bundled by itself.
 */
export const OPTION_NAMES = Symbol.for('farebox.optionNames')

/** With this key in its options, a gate starts no work that outlasts a call. For commands. */
export const FOREGROUND = Symbol.for('farebox.foreground')

type Members = Record<string, unknown>

/** An object's own members, and the methods and getters of its class, with methods bound. */
export function membersOf(holder: object): Members {
  const names = new Set(Object.keys(holder))
  for (const prototype of classesOf(holder)) {
    for (const name of Object.getOwnPropertyNames(prototype)) {
      if (name !== 'constructor') names.add(name)
    }
  }
  const member = (name: string) => {
    const value = (holder as Members)[name]
    // The platform's fetch refuses any `this` but its own.
    return [name, typeof value === 'function' && name !== 'fetch' ? value.bind(holder) : value]
  }
  return Object.fromEntries([...names].map(member))
}

/** Stops short of `Object.prototype`, of this realm or another. */
function classesOf(holder: object): object[] {
  const prototype = Object.getPrototypeOf(holder)
  return prototype && Object.getPrototypeOf(prototype) ? [prototype, ...classesOf(prototype)] : []
}

/** Parts options into those of the given names that are present, and the rest. */
export function splitOptions(options: Members, names: string[]): [Members, Members] {
  const part = (isNamed: boolean) =>
    Object.fromEntries(Object.entries(options).filter(([name]) => names.includes(name) === isNamed))
  return [part(true), part(false)]
}

/** Writes options as JSON, with `{"$call": path}` standing for each function. */
export function encodeOptions(options: Members): {
  json: string
  callbacks: Map<string, Callback>
} {
  const callbacks = new Map<string, Callback>()

  function encode(value: unknown, path: string): unknown {
    // JSON would drop it, and the core must tell a missing price from one that was left out.
    if (value === undefined && path === 'price') return null
    if (typeof value === 'function') {
      callbacks.set(path, value as Callback)
      return { $call: path }
    }
    if (typeof value === 'bigint') {
      return Number.isSafeInteger(Number(value)) ? Number(value) : String(value)
    }
    // JSON would write NaN as null, which the core takes for an option left out.
    if (typeof value === 'number' && !Number.isFinite(value)) return String(value)
    if (typeof value !== 'object' || value === null) return value
    if (value instanceof Uint8Array) return toHex(value)
    if (value instanceof URL) return value.href
    // An invalid one would be null too.
    if (isDate(value)) return value.toJSON() ?? String(value)
    if (Array.isArray(value) || value instanceof Set) {
      return [...value].map((item, index) => encode(item, `${path}[${index}]`))
    }
    const entries = isMapLike(value) ? [...value] : settings(value)
    return encodeEntries(entries, `${path}.`)
  }

  const encodeEntries = (entries: [string, unknown][], prefix: string) =>
    Object.fromEntries(entries.map(([name, value]) => [name, encode(value, prefix + name)]))

  try {
    return { json: JSON.stringify(encodeEntries(Object.entries(options), '')), callbacks }
  } catch {
    // A cycle, or a getter that throws. The core says what options must be.
    return { json: 'null', callbacks }
  }
}

/** Told by tag, since a test runner's or a sandbox's `Date` is another class. */
const isDate = (value: object): value is Date =>
  Object.prototype.toString.call(value) === '[object Date]'

/** A method's argument as a JSON value. The core reads it as it reads options. */
export function encodeArgument(argument: unknown): unknown {
  const encoded = JSON.parse(encodeOptions({ argument }).json)
  // Null would stand for every default, such as a whole refund.
  return encoded ? (encoded.argument ?? null) : 'unwritable'
}

/** An instance with methods is a collaborator: the clients and caches that it holds are its own. */
function settings(holder: object): [string, unknown][] {
  // A driver or a facilitator may have an account of its own.
  if (!('settle' in holder)) {
    if (isEvmSigner(holder)) return signerOptions(holder)
    if (isSolanaSigner(holder)) return solanaSignerOptions(holder)
  }
  const entries = Object.entries(membersOf(holder))
  const isCollaborator =
    classesOf(holder).length > 0 && entries.some(([, value]) => typeof value === 'function')
  return isCollaborator ? entries.filter(([, value]) => typeof value !== 'object') : entries
}
