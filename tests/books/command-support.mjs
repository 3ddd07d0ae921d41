// Runs the `farebox` command of either package, on stores that hold known sales.

import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { createHash } from 'node:crypto'
import { join } from 'node:path'
import { DatabaseSync } from 'node:sqlite'
import { sqliteStore } from 'farebox/sqlite'
import { formatUnits } from 'viem'
import { newDataFolder } from '../rig/data-folder.mjs'
import { cli, python, pythonPath } from '../rig/paths.mjs'
import { keyOf, saleOf } from '../stores/sales.mjs'

export const COMMANDS = {
  npm: [process.execPath, '--no-warnings', cli],
  wheel: [python, '-m', 'farebox'],
}

/** Gives a program a terminal of 80 columns, and types at it what this one reads. */
const ON_A_TERMINAL = `
import os, pty, subprocess, sys, termios
ours, its = pty.openpty()
termios.tcsetwinsize(its, (24, 80))
child = subprocess.Popen(sys.argv[1:], stdin=its, stdout=its, stderr=its)
os.close(its)
os.write(ours, sys.stdin.buffer.read())
try:
    while text := os.read(ours, 4096):
        sys.stdout.buffer.write(text.replace(b"\\r", b""))
except OSError:
    pass
sys.exit(child.wait())`

export function run(command, args, { env, cwd, typed, input = typed ?? '', onStart } = {}) {
  const terminal = typed === undefined ? [] : [python, '-c', ON_A_TERMINAL]
  const [program, ...rest] = [...terminal, ...(COMMANDS[command] ?? command), ...args]
  const options = { env: { ...process.env, PYTHONPATH: pythonPath, ...env }, cwd }
  return new Promise((resolve) => {
    const child = execFile(program, rest, { ...options, maxBuffer: 1 << 26 }, (_, stdout, stderr) =>
      resolve({ status: child.exitCode, stdout, stderr }),
    )
    child.stdin.on('error', () => {}).end(input)
    onStart?.(child)
  })
}

export const runEach = (args, options) =>
  Promise.all(Object.keys(COMMANDS).map((command) => run(command, args, options)))

/** What both commands gave, which must be the same. */
export async function runBoth(args, options) {
  const [npm, wheel] = await runEach(args, options)
  assert.deepEqual(wheel, npm, args.join(' '))
  return npm
}

export const hashOf = (seed) => `0x${createHash('sha256').update(`${seed}`).digest('hex')}`

/** A SQLite file that lists these sales. They have no records, so they can only be read. */
export function fileWith(sales, path = join(newDataFolder(), 'payments.db')) {
  sqliteStore(path).close()
  const database = new DatabaseSync(path)
  const insert = database.prepare('INSERT INTO farebox_records VALUES (?, ?, 1, NULL)')
  database.exec('BEGIN')
  sales.forEach((members, index) => {
    const sale = saleOf(hashOf(index), members)
    sale.amountFormatted = formatUnits(BigInt(sale.amount), sale.decimals)
    const entry = { dueAt: null, neededMs: null, sale }
    insert.run(keyOf(sale.id), JSON.stringify({ v: 1, entry, record: {} }))
  })
  database.exec('COMMIT')
  database.close()
  return path
}
