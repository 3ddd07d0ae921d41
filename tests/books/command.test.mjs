import assert from 'node:assert/strict'
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { DatabaseSync } from 'node:sqlite'
import { describe, test } from 'node:test'
import { openBooks } from 'farebox'
import { sqliteStore } from 'farebox/sqlite'
import { newDataFolder } from '../rig/data-folder.mjs'
import { openDoc } from '../rig/docs.mjs'
import { python } from '../rig/paths.mjs'
import { fileWith, hashOf, run, runBoth } from './command-support.mjs'

const HIDDEN = /[^\P{C}\r\n]/u
const TOOLS = [
  ['=HYPERLINK("http://example.com","x")', `'=HYPERLINK("http://example.com","x")`],
  [' @SUM(A1)', `' @SUM(A1)`],
  ['a;-2+3', `a;'-2+3`],
  ['1e5', `'1e5`],
  ['\u001b[2J\u009b31m\u202egnp\n', '�[2J�31m�gnp�'],
  ['天気予報'.repeat(12), '天気予報'.repeat(12)],
]
const at = (day, second) => new Date(Date.UTC(2026, 0, day, 9, 0, second)).toISOString()
const FINE = { symbol: 'DAI', asset: hashOf('dai').slice(0, 42), decimals: 18 }
const store = fileWith([
  ...TOOLS.map(([tool], index) => ({ tool, createdAt: at(31, 59 - index) })),
  { ...FINE, amount: '1234567890123456789', state: 'owed', createdAt: at(30, 0) },
  ...Array.from({ length: 1_200 }, (_, index) => ({ createdAt: at(29, index % 7) })),
])
const sales = (line, options) =>
  runBoth(['sales', ...line.split(' '), '--store', store].filter(Boolean), options)

async function readCsv(input) {
  const script = 'import csv,json,sys; print(json.dumps(list(csv.DictReader(sys.stdin))))'
  return JSON.parse((await run([python, '-c', script], [], { input })).stdout)
}

describe('both commands', { concurrency: 2 }, () => {
  test('export every sale as the library gives it, with nothing hidden in the text', async () => {
    const { stdout } = await sales('--json')
    const all = JSON.parse(stdout)
    const first = await openBooks({ store: sqliteStore(store) }).sales({ limit: 1_000 })
    assert.deepEqual(all.sales.slice(0, 1_000), first.sales)
    assert.deepEqual([new Set(all.sales.map(({ id }) => id)).size, all.cursor], [1_207, null])
    assert.doesNotMatch(stdout, HIDDEN)
  })

  test('write CSV in which no cell is a formula or a wrong number, and page it', async () => {
    const { stdout, stderr } = await sales('--csv --limit 6')
    const tools = (await readCsv(stdout)).map(({ tool }) => tool)
    assert.deepEqual(
      tools,
      TOOLS.map(([, cell]) => cell),
    )
    const rest = await readCsv((await sales(`--csv ${stderr.match(/--cursor \S+/)[0]}`)).stdout)
    assert.deepEqual(
      [rest.length, rest[0].id, rest[0].owedFormatted, rest[1].amountFormatted],
      [1_201, hashOf(6), `'1.234567890123456789`, '0.05'],
    )
  })

  test('fit a table to the terminal, with whole ids and inert names', async () => {
    const { stdout } = await sales('--since 2026-01-31', { typed: '' })
    const widths = stdout.split('\n').map((line) => line.replace(/\p{sc=Han}/gu, '..').length)
    assert.ok(Math.max(...widths) <= 80, stdout)
    assert.deepEqual(stdout.match(/0x\w{64}/g), [0, 1, 2, 3, 4, 5].map(hashOf))
    assert.doesNotMatch(stdout, HIDDEN)
  })

  test('add up exactly, wherever the flags stand', async () => {
    const { stdout } = await sales('--until 2026-01-31 totals --by day')
    assert.match(stdout, /^2026-01-29 +USDC +base +1200 +60\.00 +0\.00 +0\.00 +60\.00$/m)
    assert.match(stdout, /^2026-01-30 +DAI +base +1 +(1\.234567890123456789) +0\.00 +\1 +0\.00\n$/m)
    const byTool = await readCsv((await sales('totals --by tool --csv')).stdout)
    for (const [, cell] of TOOLS) assert.ok(byTool.some(({ tool }) => tool === cell))
  })

  test('end quietly when the pipe closes', async () => {
    const onStart = ({ stdout }) => stdout.once('data', () => stdout.destroy())
    for (const command of ['npm', 'wheel']) {
      const ended = await run(command, ['sales', '--json', '--store', store], { onStart })
      assert.deepEqual([ended.status, ended.stderr], [0, ''])
      assert.ok(!ended.stdout.includes('"cursor"'))
    }
  })

  test("run the manual's examples on the gate's default file", async () => {
    const env = { FAREBOX_DATA_DIR: join(store, '..') }
    for (const line of openDoc('docs/cli.md').example('Sales', 'sh').trim().split('\n')) {
      const { status, stdout } = await run('npm', line.split(' >')[0].split(' ').slice(1), { env })
      assert.deepEqual([status, stdout.length > 0], [0, true], line)
    }
  })

  test('name a mistake, show no secret, and create or change no file', async () => {
    const folder = newDataFolder()
    const [absent, foreign] = [join(folder, 'paymnets.db'), join(folder, 'app.db')]
    new DatabaseSync(foreign).exec('CREATE TABLE users (name)')
    const before = readFileSync(foreign)
    writeFileSync(join(folder, 'key'), 'hidden')
    for (const [line, message] of [
      [`sales --store ${absent}`, /paymnets\.db, cannot be used: there is no such file/],
      [`dashboard --store ${foreign}`, /no gate has used this file/],
      ['sales --store postgres://ada:hidden/x@127.0.0.1/shop', /write \/ as %2F/],
      ['sales --store ada:hidden@127.0.0.1/shop', /no such file/],
      ['sales --since 31/01/2026', /--since must be a date/],
      [`refund ${hashOf(1)} --key hidden`, /Use FAREBOX_REFUND_KEY or --key-file/],
      [`refund ${hashOf('none')} --key-file ${join(folder, 'key')}`, /holds no sale/],
    ]) {
      const env = { FAREBOX_STORE: store }
      const { status, stdout, stderr } = await runBoth(line.split(' '), { env })
      assert.match(stderr, message)
      assert.deepEqual([status, stdout, stderr.includes('hidden')], [1, '', false])
    }
    assert.deepEqual([existsSync(absent), readFileSync(foreign)], [false, before])
  })
})
