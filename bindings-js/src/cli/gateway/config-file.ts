// Reads the file that `--config` names.

import { readFileSync, statSync } from 'node:fs'
import { resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { inHome } from '../../stores/data-folder.js'
import { badSetting } from '../flags.js'

const MAX_BYTES = 1 << 20

export interface ConfigFile {
  /** With its keys in camelCase. */
  options: Record<string, unknown>
  /** Each variable that it refers to, and the option in which it does. */
  variables: [name: string, option: string][]
}

export async function readConfigFile(name: string): Promise<ConfigFile> {
  const path = resolve(inHome(name))
  const size = statSync(path, { throwIfNoEntry: false })?.size
  if (size === undefined) throw badSetting(`--config ${name}`, 'names no file')
  if (size > MAX_BYTES) throw badSetting(name, 'is over 1 MiB')
  const isModule = /\.[cm]?[jt]s$/i.test(path)
  const given = isModule ? await load(name, path) : parse(name, path)
  if (typeof given !== 'object' || given === null || Array.isArray(given)) {
    throw badSetting(name, `must ${isModule ? 'have as its default export' : 'hold'} an object`)
  }
  const file: ConfigFile = { options: {}, variables: [] }
  for (const [typed, value] of Object.entries(given)) {
    const key = typed.replace(/_([a-z])/g, (_, letter) => letter.toUpperCase())
    const lookUp = (variable: string, place: string) => {
      file.variables.push([variable, key])
      const text = process.env[variable]?.trim()
      if (text) return text
      throw badSetting(`${name}: \`${place}\``, `needs the variable ${variable}. Set that`)
    }
    if (key !== '$schema') file.options[key] = isModule ? value : expand(value, key, lookUp)
  }
  return file
}

async function load(name: string, path: string): Promise<unknown> {
  const loaded = await import(pathToFileURL(path).href).catch((error: Error) => {
    const line = error?.stack?.split(`${pathToFileURL(path).href}:`)[1]?.match(/^\d+/)
    const reason = String(error?.message).replace(/\.$/, '')
    throw badSetting(name, `could not be loaded${line ? `, at line ${line}` : ''}: ${reason}`)
  })
  return loaded.default
}

function parse(name: string, path: string): unknown {
  let text: string
  try {
    const bytes = readFileSync(path)
    // PowerShell's `>` writes UTF-16.
    text = new TextDecoder(bytes[0] === 0xff ? 'utf-16le' : 'utf-8').decode(bytes)
  } catch (error) {
    throw badSetting(name, `cannot be read (${Object(error).code})`)
  }
  const kept: string[] = []
  let value: unknown
  try {
    value = JSON.parse(text, function (key, item) {
      if (!Array.isArray(this)) kept.push(key)
      return item
    })
  } catch (error) {
    // The parser's own message quotes the file, which may hold a key.
    const place = /line \d+ column \d+/.exec((error as Error).message)
    const fix = 'JSON has double quotes, no comments, and no comma after a last item'
    throw badSetting(name, `is not JSON${place ? ` at ${place}` : ''}. ${fix}`)
  }
  // The parser keeps the last of two equal keys, which may be the lower price.
  for (const [, quoted = '', colon] of text.matchAll(/("(?:[^"\\]|\\.)*")\s*(:?)/g)) {
    if (!colon) continue
    const at = kept.indexOf(JSON.parse(quoted))
    if (at < 0) throw badSetting(name, `has the key ${quoted} twice. Keep one`)
    kept.splice(at, 1)
  }
  return value
}

/** Replaces each `${NAME}` in a string. A second dollar sign keeps one as it is. */
function expand(
  value: unknown,
  place: string,
  lookUp: (variable: string, place: string) => string,
): unknown {
  if (typeof value === 'string') {
    return value.replace(/\$(\$?)\{(\w+)\}/g, (whole, isKept, variable) =>
      isKept ? whole.slice(1) : lookUp(variable, place),
    )
  }
  if (Array.isArray(value)) return value.map((item, at) => expand(item, `${place}[${at}]`, lookUp))
  if (typeof value !== 'object' || value === null) return value
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, expand(item, `${place}.${key}`, lookUp)]),
  )
}
