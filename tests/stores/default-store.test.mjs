// Which store a service gets when it names none. tests/seller/interop has the restarts.

import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { chmodSync, readdirSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { beforeEach, test } from 'node:test'
import { promisify } from 'node:util'
import { createCheckoutAccess, createCheckoutTools } from 'farebox/checkout'
import { sqliteStore } from 'farebox/sqlite'
import { onEachEngine } from '../rig/engines.mjs'
import {
  cli,
  newAddress,
  newDataFolder,
  python,
  pythonPath,
  root,
  startWorker,
} from '../rig/index.mjs'
import { offline, openShop, receiptOf } from '../rig/shop.mjs'

const run = promisify(execFile)
const key = `0x${'01'.repeat(32)}`
const FOREGROUND = Symbol.for('farebox.foreground')
const files = (folder) => readdirSync(folder).filter((name) => name.endsWith('.db'))
const modeOf = (path) => statSync(path).mode & 0o777

let folder
const useNewFolder = () => {
  folder = newDataFolder()
  process.env.FAREBOX_DATA_DIR = folder
}
beforeEach(useNewFolder)

onEachEngine((farebox) => {
  const gate = (options) => farebox.createPaymentGate(offline(farebox, options))
  const onBase = (options) => gate({ chain: 'base', store: undefined, ...options })
  const facilitator = (chain) =>
    farebox.createFacilitator({ chain, relayer: key, payTo: newAddress() })
  const entry = (chain) => ({ chain, token: 'USDC', amount: '0.05' })
  const none = { chain: undefined, token: undefined, amount: undefined }

  test('channels on a mainnet take a file, and no store that a restart would lose', () => {
    const withChannels = (store) =>
      onBase({ store, channels: true, rpcUrl: 'http://127.0.0.1:1', [FOREGROUND]: true })
    for (const store of [undefined, sqliteStore(join(folder, 'own.db'))]) withChannels(store)
    const inMemory = [':memory:', `file:${folder}/a?mode=memory`].map(sqliteStore)
    for (const store of [farebox.memoryStore(), ...inMemory]) {
      assert.throws(() => withChannels(store), /needs a durable `store`/)
    }
  })

  test('real money gets a file, and test networks get memory, with no warning', (t) => {
    const warn = t.mock.method(console, 'warn')
    for (const [file, create] of [
      ['payments.db', onBase],
      ['payments.db', () => onBase({ ...none, accept: ['base-sepolia', 'base'].map(entry) })],
      ['payments.db', () => onBase({ store: { isUsed() {}, markUsed() {} } })],
      ['payments.db', () => facilitator('base')],
      ['ledger.db', () => farebox.createPayer({ key })],
      ['ledger.db', () => farebox.createPayer({ readOnly: true, ledger: newAddress() })],
      ['checkout.db', () => createCheckoutTools({ publicUrl: 'https://pay.example' })],
      ['checkout.db', () => createCheckoutAccess({})],
      [null, () => gate({ store: undefined })],
      [null, () => onBase({ store: farebox.memoryStore() })],
      [null, () => assert.throws(() => onBase({ amount: 'much' }), /`amount`/)],
      [null, () => facilitator('base-sepolia')],
      [null, () => farebox.createPayer({ key, policy: { chains: ['base-sepolia'] } })],
      [null, () => farebox.createPayer({ readOnly: true })],
    ]) {
      useNewFolder()
      create()
      assert.deepEqual(files(folder), file ? [file] : [], String(create))
    }
    assert.equal(warn.mock.callCount(), 0)
  })

  test('only the user can read the file, its log and its folder', async (t) => {
    const umask = process.umask(0)
    t.after(() => process.umask(umask))
    process.env.FAREBOX_DATA_DIR = ` ${join(folder, 'new', 'data')}\r`
    const shop = openShop(farebox, { chain: 'base', store: undefined })
    assert.ok(receiptOf(await shop.call(await shop.pay())))
    const data = join(folder, 'new', 'data')
    const modes = readdirSync(data).map((name) => [name, modeOf(join(data, name))])
    assert.deepEqual(Object.fromEntries(modes), {
      'payments.db': 0o600,
      'payments.db-shm': 0o600,
      'payments.db-wal': 0o600,
    })
    assert.equal(modeOf(data), 0o700)
  })

  test('a file that others could read is made private', () => {
    const path = join(folder, 'payments.db')
    writeFileSync(path, '')
    chmodSync(path, 0o644)
    onBase()
    assert.equal(modeOf(path), 0o600)
  })

  test('a folder or a file that cannot be used stops start-up, and the fix is named', () => {
    const path = join(folder, 'payments.db')
    writeFileSync(path, 'not a database '.repeat(20))
    for (const unusable of [folder, join(path, 'below a file')]) {
      process.env.FAREBOX_DATA_DIR = unusable
      const message = /^`store` is missing.*payments\.db, cannot be opened.*Set FAREBOX_DATA_DIR/
      assert.throws(onBase, { name: 'ConfigError', code: 'INVALID_CONFIG', message })
    }
  })

  test('a Node without SQLite stops start-up, unless the money is not real', (t) => {
    t.mock.method(process, 'getBuiltinModule', () => undefined)
    const message = /`policy.chains` includes a mainnet.*Use Node 22\.13 or later, or set `store`/
    assert.throws(() => farebox.createPayer({ key }), { name: 'ConfigError', message })
    farebox.createPayer({ key, policy: { chains: ['base-sepolia'] } })
  })
})

test("the command and the library share the checkout's default file", async () => {
  const { id } = await createCheckoutAccess({}).createKey({ buyer: 'ada' })
  const env = { FAREBOX_DATA_DIR: folder }
  const { stdout } = await run(process.execPath, [cli, 'checkout', 'keys', 'list'], { env })
  assert.match(stdout, new RegExp(`^${id} +buyer +ada`, 'm'))
})

test('both languages find the same data folder', async () => {
  const usual = process.platform === 'darwin' ? 'Library/Application Support' : '.local/share'
  const programs = [
    [process.execPath, '-e', `require('farebox').createPayer({ key: '${key}' })`],
    [python, '-c', `import farebox; farebox.create_payer(key='${key}')`],
  ]
  const settings = [
    () => [{ FAREBOX_DATA_DIR: ' ', XDG_DATA_HOME: 'relative' }, `${usual}/farebox`],
    () => [{ FAREBOX_DATA_DIR: '~/my data ' }, 'my data'],
    (home) => [
      { XDG_DATA_HOME: join(home, 'xdg') },
      `${process.platform === 'darwin' ? usual : 'xdg'}/farebox`,
    ],
  ]
  for (const [command, ...args] of programs) {
    for (const setting of settings) {
      const home = newDataFolder()
      const [variables, expected] = setting(home)
      const env = { HOME: home, PYTHONPATH: pythonPath, ...variables }
      await run(command, args, { cwd: root, env })
      assert.deepEqual(files(join(home, expected)), ['ledger.db'])
    }
  }
})

test('a Worker refuses to keep real money in memory, unless that is chosen', async (t) => {
  const worker = await startWorker('tests/stores/workers/defaults.mjs')
  t.after(worker.stop)
  const { chosen, ...refused } = await (await fetch(worker.url)).json()
  assert.deepEqual([chosen, Object.keys(refused)], ['created', ['gate', 'payer', 'checkout']])
  for (const error of Object.values(refused)) {
    assert.match(error, /^ConfigError: `store` is missing.*Set `store` to durableObjectStore/)
  }
})
