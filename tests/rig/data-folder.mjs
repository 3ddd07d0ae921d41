// Keeps default stores out of the user's real data folder, and out of other tests' reach.

import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

const PREFIX = join(tmpdir(), 'farebox-data-')
let parent

/** A value for `FAREBOX_DATA_DIR` that nothing has used. The folder ends with this process. */
export function newDataFolder() {
  if (!parent) {
    parent = mkdtempSync(PREFIX)
    process.on('exit', () => rmSync(parent, { recursive: true, force: true }))
  }
  return mkdtempSync(join(parent, 'user-'))
}

// A program that a test started keeps the folder that the test gave it.
const isTestFile = /\.(test|check|release)\.mjs$/.test(process.argv[1] ?? '')
if (isTestFile || !process.env.FAREBOX_DATA_DIR?.startsWith(tmpdir())) {
  process.env.FAREBOX_DATA_DIR = newDataFolder()
}
