// When sweeps run, on a clock that the test moves.

import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { beforeEach, test } from 'node:test'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import * as farebox from 'farebox'
import { offline, openShop } from '../rig/shop.mjs'

const [SECOND, MINUTE] = [1000, 60_000]
const { setImmediate } = globalThis
const settle = () => new Promise(setImmediate)
setFlagsFromString('--expose-gc')
const collectGarbage = runInNewContext('gc')

let pass
beforeEach((t) => {
  t.mock.timers.enable({ apis: ['setTimeout', 'Date'], now: Date.now() })
  t.mock.method(performance, 'now', () => Date.now())
  pass = async (ms, step = SECOND) => {
    for (let passed = 0; passed < ms; passed += step) {
      t.mock.timers.tick(step)
      await settle()
    }
  }
})

/** A store with two methods, which notes when a sweep begins, and can be held up or closed. */
function watchedStore() {
  const { get, swap } = farebox.memoryStore()
  let last
  const store = {
    sweeps: 0,
    swap,
    get(key) {
      // Only a sweep reads one list after another.
      const isSweep = last === 'farebox:books:due:e' && key === 'farebox:books:due:f'
      last = key
      if (isSweep || store.isClosed) store.sweeps++
      if (store.isClosed) throw new Error('closed')
      return isSweep && store.held ? store.held.then(() => get(key)) : get(key)
    },
  }
  return store
}

test('the gates of a stateless server share one start-up sweep, and are not held after it', async () => {
  const options = offline(farebox, { store: watchedStore() })
  const [drawn, made] = [[], []]
  // Every operation draws once.
  const create = (name) => {
    const random = (length) => drawn.push(name) && randomBytes(length)
    const given = { ...options, random }
    made.push(new WeakRef(given))
    farebox.createPaymentGate(given)
  }
  for (const name of ['a', 'b', 'c']) create(name)
  await pass(5 * SECOND)
  create('d')
  await pass(5 * MINUTE, 10 * SECOND)
  assert.deepEqual([drawn, options.store.sweeps], [['c'], 1])
  collectGarbage()
  assert.deepEqual(
    made.filter((it) => it.deref()),
    [],
  )

  farebox.createPaymentGate({ ...options, amount: '0.06' })
  farebox.createPaymentGate(offline(farebox, { random: () => drawn.push('memory') }))
  await pass(5 * SECOND)
  assert.deepEqual([drawn, options.store.sweeps], [['c'], 2])
})

test('a wake is honoured after the sweep under way, and by a newer gate', async () => {
  const store = watchedStore()
  const release = Promise.withResolvers()
  const heard = []
  const onEvent =
    (name) =>
    ({ type }) => {
      if (type === 'sale.delivered' && heard.push(name) === 1) throw new Error('down')
    }
  const shop = openShop(farebox, { store, onEvent: onEvent('old') })
  await shop.call(await shop.pay())
  await settle()
  farebox.createPaymentGate({ ...shop.options, onEvent: onEvent('new') })
  await pass(4 * SECOND)
  assert.deepEqual([store.sweeps, heard], [1, ['old']])
  await pass(SECOND)
  assert.deepEqual([store.sweeps, heard], [2, ['old', 'new']])

  // The older gate asks again, although the time that it first asked for is still ahead.
  store.held = release.promise
  await shop.call(await shop.pay())
  await pass(30 * SECOND)
  assert.equal(store.sweeps, 3)
  heard.length = 0
  await shop.call(await shop.pay())
  await pass(4 * SECOND)
  assert.deepEqual([store.sweeps, heard], [3, ['old']])
  release.resolve()
  await pass(2 * SECOND)
  assert.deepEqual([store.sweeps, heard], [4, ['old', 'old']])
})

test('a store that stays closed is reported once, and is left alone after a day', async () => {
  const store = Object.assign(watchedStore(), { isClosed: true })
  const { seen } = openShop(farebox, { store })
  await pass(48 * 60 * MINUTE, 2 * MINUTE)
  const { sweeps } = store
  assert.ok(sweeps > 100, `${sweeps}`)
  await pass(48 * 60 * MINUTE, 60 * MINUTE)
  assert.deepEqual(
    [store.sweeps, seen.errors.map((it) => it.code)],
    [sweeps, ['store_unavailable']],
  )
})

test('there are at most 1,024 timers, and one with open work is the last to go', async () => {
  const tries = []
  const onEvent = () => Promise.reject(tries.push(0))
  const shop = openShop(farebox, { store: watchedStore(), onEvent })
  await shop.call(await shop.pay())
  await pass(SECOND)
  const options = offline(farebox, { store: watchedStore() })
  for (let index = 0; index < 1030; index++) {
    farebox.createPaymentGate({ ...options, description: `${index}` })
  }
  await pass(6 * SECOND)
  const { sweeps } = options.store
  assert.ok(sweeps > 1000 && sweeps < 1024, `${sweeps}`)
  assert.equal(tries.length, 2)
})
