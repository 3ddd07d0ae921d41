// Rails, Laravel and others take a POST for the method that its body's `_method` names. Bodies
// never enter the core, so this looks for that field as the bytes pass.

import { Transform } from 'node:stream'

/** Matches the name in any case, with any of its characters written as `escaped` gives it. */
function nameWith(escaped: (hex: string) => string): string {
  const either = (characters: string) => {
    const codes = [...characters].map((it) => escaped(it.charCodeAt(0).toString(16)))
    return `(?:[${characters}]|${codes.join('|')})`
  }
  // PHP reads a dot as an underscore.
  return either('_.') + [...'method'].map((it) => either(it + it.toUpperCase())).join('')
}

const IN_FORM = new RegExp(`(?:[&;+ ]|%20)${nameWith((hex) => `%${hex}`)}(?:[=[]|%5b|%00)`, 'i')
const IN_JSON = new RegExp(`"${nameWith((hex) => `\\\\u00${hex}`)}"\\s*:`, 'i')
const IN_PARTS = /;\s*name\*?\s*=\s*["']?(?:utf-8'')?\s*\\?[_.]method[\s"';[]/i

const OVERLAP = 256

export class MethodField extends Error {}

/** Gives a test for each chunk in turn, or nothing if no server reads such a body as fields. */
export function methodFieldFinder(method: string, contentTypes: string[] = []) {
  if (method !== 'POST') return undefined
  // Servers differ in which of two such headers they heed.
  const type = contentTypes.join().toLowerCase()
  const patterns = [
    (type === '' || type.includes('urlencoded')) && IN_FORM,
    type.includes('json') && IN_JSON,
    type.includes('multipart') && IN_PARTS,
  ].filter((pattern) => pattern !== false)
  if (patterns.length === 0) return undefined
  let before = '&'
  return (chunk: Buffer) => {
    const text = before + chunk.toString('latin1')
    // Blanks must not push the start of a field out of sight.
    const end = text.trimEnd()
    before = end.slice(-OVERLAP) + (end === text ? '' : ' ')
    return patterns.some((pattern) => pattern.test(text))
  }
}

/** Fails before it passes on the chunk that would complete the field. */
export const refusing = (finds: (chunk: Buffer) => boolean) =>
  new Transform({
    transform: (chunk, _, done) => (finds(chunk) ? done(new MethodField()) : done(null, chunk)),
  })
