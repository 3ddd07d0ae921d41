// Flags that several commands have.

import { readFileSync } from 'node:fs'
import { InvalidArgumentError } from 'commander'
import { ConfigError } from '../errors.js'
import { inHome } from '../stores/data-folder.js'

export const STORE_HELP = 'a SQLite file, or a redis://, rediss:// or postgres:// URL'

/** `typed` is a flag or a variable. */
export const badSetting = (typed: string, problem: string) =>
  new ConfigError('INVALID_CONFIG', `${typed} ${problem}.`)

/** Without the mark that some editors put first. */
export const decode = (bytes: Uint8Array) => new TextDecoder().decode(bytes)

export function readFile(flag: string, path: string): string {
  try {
    return decode(readFileSync(inHome(path)))
  } catch (error) {
    // The path is left out, in case it is the key itself.
    throw badSetting(flag, `names a file that cannot be read (${Object(error).code})`)
  }
}

export function readPort(text: string): number {
  if (/^\d+$/.test(text.trim()) && Number(text) <= 65_535) return Number(text)
  throw new InvalidArgumentError('A port is a whole number up to 65535.')
}
