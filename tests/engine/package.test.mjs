import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { test } from 'node:test'
import { promisify } from 'node:util'
import * as native from 'farebox'
import { sqliteStore } from 'farebox/sqlite'
import * as wasm from 'farebox/wasm'
import { root } from '../rig/paths.mjs'
import { offline, openShop, refusalOf, text } from '../rig/shop.mjs'

const require = createRequire(import.meta.url)

const runScript = (script, ...flags) =>
  promisify(execFile)(process.execPath, [...flags, '--input-type=commonjs', '-e', script], {
    cwd: root,
  })

const mainnetGate = `
  const options = {
    chain: 'base', token: 'USDC', amount: '0.05', payTo: '0x' + '11'.repeat(20),
    facilitator: { settle() {} }, fetch() { throw new Error('no network') },
  }`

test('farebox runs the addon and farebox/wasm the wasm, with the same exports', () => {
  assert.deepEqual([native.backend, wasm.backend], ['native', 'wasm'])
  assert.deepEqual(Object.keys(native), Object.keys(wasm))
  assert.deepEqual(
    Object.keys(require('farebox')).filter((name) => !(name in native)),
    [],
  )
})

test('import, require and every entry share one set of classes', () => {
  for (const other of [wasm, require('farebox'), require('farebox/wasm')]) {
    assert.equal(other.FareboxError, native.FareboxError)
    assert.equal(other.ConfigError, native.ConfigError)
    assert.equal(other.SettlementError, native.SettlementError)
  }
  assert.throws(() => sqliteStore(''), native.ConfigError)
})

test("the constants are the core's", () => {
  const addon = require(join(root, `bindings-js/lib/native/${process.platform}-${process.arch}`))
  const { value } = JSON.parse(addon.call('constants', 'null'))
  const exported = Object.entries(native).filter(([name]) => name === name.toUpperCase())
  assert.deepEqual(Object.fromEntries(exported), value)
})

test('without the addon, require(esm) or code generation, the wasm still serves', async () => {
  const { stdout } = await runScript(
    `${mainnetGate}
    const { backend, createPaymentGate } = require('farebox')
    createPaymentGate(options).challenge().then(({ challenge }) => {
      console.log(backend, challenge.accepts[0].amount)
    })`,
    '--no-addons',
    '--no-experimental-require-module',
    '--disallow-code-generation-from-strings',
  )
  assert.equal(stdout, 'wasm 50000\n')
})

test('a warning is printed once in a process, and never to stdout', async () => {
  const { stdout, stderr } = await runScript(`${mainnetGate}
    for (const entry of ['farebox', 'farebox', 'farebox/wasm']) {
      require(entry).createPaymentGate({ ...options, facilitator: undefined })
    }`)
  assert.equal(stdout, '')
  assert.match(stderr, /^farebox: .*only proofs.*\n$/)
})

test('gates that name no store share one, across engines', async () => {
  const first = openShop(native, { store: undefined })
  const second = openShop(wasm, { store: undefined, payTo: first.options.payTo })
  const payment = await first.pay()
  assert.deepEqual((await first.call(payment)).content, text('run 1'))
  assert.equal(refusalOf(await second.call(payment, { city: 'Rome' })), 'tx_already_used')
  assert.deepEqual(second.seen.settles, [])
})

test("one engine's tool takes the other's gate", async () => {
  const gate = native.createPaymentGate(offline(native))
  const tool = wasm.createMcpPaymentTool({ gate, fulfill: () => [] })
  assert.ok(wasm.isMcpPaymentRequired(await tool.handleToolCall({})))
})

test('the types fit the MCP SDK, Fastify and both Redis clients, from import and require', async () => {
  const tsc = join(root, 'node_modules/typescript/bin/tsc')
  const flags = '--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --types node'
  const files = [
    'seller.mts',
    'seller.cts',
    'paid.mts',
    'payer.mts',
    'boundary.mts',
    'fastify.mts',
  ].map((name) => `tests/engine/types/${name}`)
  await promisify(execFile)(process.execPath, [tsc, ...flags.split(' '), ...files], {
    cwd: root,
  }).catch(({ stdout }) => assert.fail(stdout))
})
