/** Longer text could exhaust a wasm engine's memory, or a string's length once it is quoted. */
const MAX_TEXT_LENGTH = 32 << 20

const bigIntsAsDigits = (_key: string, value: unknown) =>
  typeof value === 'bigint' ? value.toString() : value

/** JSON text, with BigInts as decimal strings. Throws for a value that JSON cannot hold. */
export function toJson(value: unknown): string {
  try {
    return JSON.stringify(value) ?? 'null'
  } catch {
    // A replacer makes stringify several times slower, so it is kept for when it is needed.
    return JSON.stringify(value, bigIntsAsDigits) ?? 'null'
  }
}

/** JSON text of a stranger's value, or `null` if it is absent or cannot be written. */
export function toText(value: unknown): string | null {
  if (value === undefined) return null
  try {
    const text = toJson(value)
    return text.length > MAX_TEXT_LENGTH ? null : text
  } catch {
    return null
  }
}

/** The text of a member of anything: `undefined` if it is absent, `null` if it cannot be written. */
export function memberText(holder: unknown, name: string): string | null | undefined {
  const read = () => (holder as Record<string, unknown> | null | undefined)?.[name]
  return new RequestTexts().of(read)
}

/** The core's limit on arguments, in bytes. Text of more characters is not worth handing over. */
export const MAX_ARGUMENTS_LENGTH = 4 << 20

/** The texts of one request, each cut out if it is surely past the core's limits. */
export class RequestTexts {
  isOversized = false

  /** `undefined` if the value is absent, and `null` if it is cut out or cannot be written. */
  of(
    read: () => unknown,
    maxLength = MAX_ARGUMENTS_LENGTH,
    write = toJson,
  ): string | null | undefined {
    try {
      const value = read()
      const text = value === undefined ? value : write(value)
      if (text === undefined || text.length <= maxLength) return text
      this.isOversized = true
    } catch (error) {
      // Too deep for the stack, or too long for a string.
      this.isOversized ||= error instanceof RangeError
    }
    return null
  }
}

/** A stranger's value, if it is text. The core reads only well-formed text. */
export const textOnly = (value: unknown): string | undefined =>
  typeof value === 'string' ? value.toWellFormed() : undefined

/** Throws if a promise is somewhere in `value`, which JSON would write as `{}`. */
export function refusePromises(value: unknown): void {
  const objects = new Set([value])
  for (const object of objects) {
    if (typeof object !== 'object' || object === null || 'toJSON' in object) continue
    if (typeof (object as PromiseLike<unknown>).then === 'function') {
      throw new TypeError('The result holds a Promise. Await it before returning.')
    }
    for (const member of Object.values(object)) if (typeof member === 'object') objects.add(member)
  }
}

/** JSON would write these as `{}`. Told by tag, since touching `Headers` makes Node load fetch. */
export function isMapLike(value: unknown): value is Iterable<[string, unknown]> {
  const tag = (value as { [Symbol.toStringTag]?: string } | null)?.[Symbol.toStringTag]
  return tag === 'Map' || tag === 'Headers'
}
