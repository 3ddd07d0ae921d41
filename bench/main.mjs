// Prints the tables of docs/performance.md. Usage: node bench/main.mjs [part...]
// Numbers after `books` are the sizes to compare.

import { mkdtempSync, openSync, rmSync } from 'node:fs'
import { cpus, tmpdir } from 'node:os'
import { join } from 'node:path'
import { measureBooks } from './books/main.mjs'
import { measureCalls } from './calls.mjs'
import { measureChannels } from './channels/main.mjs'
import { measureGateway } from './gateway/main.mjs'
import { GROWTH_PAYMENTS, measureGrowth, measureLoad } from './load.mjs'
import { measureSize } from './size.mjs'
import { measureStartUp } from './startup.mjs'
import { PAYMENTS_NEEDED } from './timing.mjs'
import { output, python, script } from './tools.mjs'

const scratch = mkdtempSync(join(tmpdir(), 'farebox-bench-'))
process.on('exit', () => rmSync(scratch, { recursive: true }))
const payments = join(scratch, 'payments.jsonl')

const given = process.argv.slice(2)
const sizes = given.map(Number).filter((size) => size > 0)

const PARTS = {
  calls: { payments: PAYMENTS_NEEDED, run: () => measureCalls(payments) },
  channels: { payments: 0, run: () => measureChannels(scratch) },
  startup: { payments: 0, run: measureStartUp },
  size: { payments: 0, run: () => measureSize(scratch) },
  load: { payments: 20_000, run: () => measureLoad(payments, scratch) },
  growth: { payments: GROWTH_PAYMENTS, run: () => measureGrowth(payments) },
  books: { payments: 0, run: () => measureBooks(scratch, sizes) },
  gateway: { payments: 0, run: () => measureGateway(scratch) },
}

const names = given.length > 0 ? given.filter((word) => !(Number(word) > 0)) : Object.keys(PARTS)
if (!names.every((name) => Object.hasOwn(PARTS, name))) {
  console.error(`The parts are: ${Object.keys(PARTS).join(', ')}.`)
  process.exit(2)
}
const parts = names.map((name) => PARTS[name])
const count = Math.max(...parts.map((part) => part.payments))
const stdio = ['ignore', openSync(payments, 'w'), 'inherit']
if (count > 0) output(python, [script('sign.py'), `${count}`], { stdio })

console.log(`${cpus().length} × ${cpus()[0].model}, Node ${process.version}`)
for (const { run } of parts) await run()
