// The user's data folder, and the files in it. The Python package finds the same ones.

import { existsSync } from 'node:fs'
import { homedir } from 'node:os'
import { isAbsolute, join, resolve } from 'node:path'
import { hasSqlite, keepPrivate, openSqlite } from './sqlite-file.js'
import type { Store } from './store.js'

/** A host starts its servers without a shell, which would do this. */
export const inHome = (path: string) => path.trim().replace(/^~(?=[\\/]|$)/, homedir)

export function dataFolder(): string {
  const { FAREBOX_DATA_DIR, LOCALAPPDATA, XDG_DATA_HOME } = process.env
  if (FAREBOX_DATA_DIR?.trim()) return resolve(inHome(FAREBOX_DATA_DIR))
  if (process.platform === 'win32') return within(LOCALAPPDATA, 'AppData/Local')
  if (process.platform === 'darwin') return within(undefined, 'Library/Application Support')
  return within(XDG_DATA_HOME, '.local/share')
}

/** A relative folder is ignored, as XDG asks: each working directory would get a new budget. */
function within(named: string | undefined, usual: string): string {
  return join(named && isAbsolute(named) ? named : join(homedir(), usual), 'farebox')
}

/** The path of a file in the data folder, if it does not exist. */
export function missingDataFile(name: string): string | undefined {
  const path = join(dataFolder(), name)
  return existsSync(path) ? undefined : path
}

/** One connection for each file, however many gates a process makes. */
const opened = new Map<string, Store>()

/** An error's message says what is wrong, and the fix. */
export function openDataFile(name: string): Store {
  if (!hasSqlite()) {
    throw new Error(
      'The default is a SQLite file, and this runtime has no node:sqlite. Use Node 22.13 or ' +
        'later, or set `store` to redisStore(client) from "farebox/redis".',
    )
  }
  let path = name
  try {
    path = join(dataFolder(), name)
    if (!isAbsolute(path)) throw new Error('there is no home folder')
    const store = opened.get(path) ?? open(path)
    opened.set(path, store)
    return store
  } catch (cause) {
    throw new Error(
      `The default, ${path}, cannot be opened: ${(cause as Error).message}. Set FAREBOX_DATA_DIR ` +
        'to a folder that is writable and lasts, or set `store` to redisStore(client) from ' +
        '"farebox/redis". If the file is damaged, restore it: a new one knows of no payment.',
      { cause },
    )
  }
}

function open(path: string): Store {
  keepPrivate(path)
  const { get, swap, createdAt } = openSqlite(path)
  // Other machines do not see it, and it knows nothing of the time before it was made.
  return { get, swap, memorySince: createdAt }
}
