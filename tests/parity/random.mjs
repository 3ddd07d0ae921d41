import { createHash } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'

/** Choices that depend only on `seed`. */
export function seeded(seed) {
  let draws = 0
  const bytes = () => createHash('sha256').update(`${seed}/${draws++}`).digest()
  const below = (limit) => bytes().readUInt32BE() % limit
  return {
    below,
    pick: (items) => items[below(items.length)],
    oneIn: (times) => below(times) === 0,
    hex: (length = 32) => `0x${bytes().subarray(0, length).toString('hex')}`,
  }
}

// No backslash ends a piece: once Node 24.16's JSON.parse has seen the key "\\", it reads the key
// "\n" as that too.
const PIECES = [
  ...['forecast', ' ', 'Zürich', '東京', '𝄞', '👩‍👩‍👧', 'שלום', 'e\u0301', '\u2028', '\ufeff'],
  ...['"', '\\z', '/', '\n', '\0', '\u007f', '</script>', '__proto__', '10', '2'],
]
const NUMBERS = [0, 1, -1, 2, 1.5, 0.1, 2 ** 53, 1e21, 123456.789]
/** JavaScript and Python spell these differently. */
const TINY_NUMBERS = [1e-7, 0.00001, 5e-324]

/** `wild` adds lone surrogates. */
export function text(random, wild = false) {
  const pieces = wild ? [...PIECES, '\ud800x', 'x\udfff'] : PIECES
  return Array.from({ length: random.below(5) }, () => random.pick(pieces)).join('')
}

/** Any JSON value. `wild` adds what only a buyer would send. */
export function json(random, wild = false, depth = 3) {
  const some = (make) => Array.from({ length: random.below(4) }, make)
  const inner = () => json(random, wild, depth - 1)
  const kinds = [
    () => random.pick([null, true, false]),
    () => random.pick(wild ? [...NUMBERS, ...TINY_NUMBERS] : NUMBERS),
    () => text(random, wild),
    () => some(inner),
    () => Object.fromEntries(some(() => [text(random, wild), inner()])),
  ]
  return random.pick(depth > 0 ? kinds : kinds.slice(0, 3))()
}

/** A copy of `value` with one member, at any depth, removed, replaced or slightly changed. */
export const mutate = (random, value) => mutation(random, value).value

/**
 * As `mutate`, and says what was done: the member's `path`, with dots, and what it is `now`.
 * `isRespelt` means that it differs at most in case, outer white space, leading zeros or being a number.
 */
export function mutation(random, value) {
  const copy = structuredClone(value)
  const [holder, key, path] = random.pick(places(copy))
  const old = holder[key]
  const at = random.below(`${old}`.length + 1)
  const splice = (piece, drop) => `${old}`.slice(0, at) + piece + `${old}`.slice(at + drop)
  random.pick([
    () => delete holder[key],
    ...[
      json(random, true),
      splice(random.pick([...'01af']), 1),
      splice(text(random, true), 0),
      `${old}`.toUpperCase().replace('0X', '0x'),
      `${old}`.toLowerCase(),
      ` ${old}\r\n`,
      Number(old) || [old],
    ].map((replacement) => () => Object.assign(holder, { [key]: replacement })),
  ])()
  const now = holder[key]
  const isSame = isDeepStrictEqual(old, now)
  const plain = (scalar) =>
    typeof scalar === 'object'
      ? NaN
      : `${scalar}`
          .trim()
          .toLowerCase()
          .replace(/^0+(?=\d+$)/, '')
  return { value: copy, path, now, isSame, isRespelt: isSame || plain(old) === plain(now) }
}

function places(value, prefix = '') {
  if (typeof value !== 'object' || value === null) return []
  return Object.keys(value).flatMap((key) => [
    [value, key, prefix + key],
    ...places(value[key], `${prefix}${key}.`),
  ])
}
