// How the driver performs what the core asks for: HTTP, timers, observers and waitUntil.

import assert from 'node:assert/strict'
import { json } from 'node:stream/consumers'
import { test } from 'node:test'
import { onEachEngine } from '../rig/engines.mjs'
import { freePort, listen, sendJson } from '../rig/http.mjs'
import { openShop, receiptOf, settled, text, troubleOf } from '../rig/shop.mjs'
import { until } from '../rig/wait.mjs'

const settle = async (request, response) => sendJson(response, 200, settled(await json(request)))
const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout').length

onEachEngine((farebox) => {
  /** A shop that uses the global fetch, to a facilitator that `handler` plays and a dead chain. */
  async function shopServedBy(t, handler, settings = () => ({})) {
    const requests = []
    const server = await listen((request, response) => {
      if (request.url === '/rpc') return sendJson(response, 503, {})
      requests.push(request)
      handler(request, response)
    })
    t.after(server.stop)
    const facilitator = { url: server.url, ...settings(server) }
    const rpcUrl = `${server.url}/rpc`
    return { ...openShop(farebox, { facilitator, rpcUrl, fetch: undefined }), requests }
  }

  test('headers may be fixed, a Headers, or computed for each request', async (t) => {
    const given = { 'X-Key': '/settle' }
    const computed = async ({ endpoint }) => ({ 'X-Key': `/${endpoint}` })
    for (const headers of [given, new Headers(given), computed, async () => new Headers(given)]) {
      const shop = await shopServedBy(t, settle, () => ({ headers }))
      assert.deepEqual((await shop.call(await shop.pay())).content, text('run 1'))
      assert.deepEqual(
        shop.requests.map(({ method, url, headers }) => [method, url, headers['x-key']]),
        [['POST', '/settle', '/settle']],
      )
    }
  })

  test('a password in the URL becomes basic authentication', async (t) => {
    const withPassword = ({ port }) => ({ url: `http://me:p%40ss@127.0.0.1:${port}` })
    const shop = await shopServedBy(t, settle, withPassword)
    assert.ok(receiptOf(await shop.call(await shop.pay())).success)
    assert.equal(shop.requests[0].headers.authorization, `Basic ${btoa('me:p@ss')}`)
  })

  test('a redirect that goes in circles is given up, and nothing has moved', async (t) => {
    const shop = await shopServedBy(t, (_, response) => {
      response.writeHead(307, { location: '/elsewhere' }).end()
    })
    assert.equal(troubleOf(await shop.call(await shop.pay())), 'SETTLEMENT_FAILED')
    assert.deepEqual(
      shop.requests.map(({ url }) => url),
      ['/settle', '/elsewhere', '/elsewhere', '/elsewhere'],
    )
  })

  test('a refused connection is a failure, and a dropped one is pending', async (t) => {
    const url = `http://127.0.0.1:${await freePort()}`
    const refused = await shopServedBy(t, settle, () => ({ url }))
    assert.equal(troubleOf(await refused.call(await refused.pay())), 'SETTLEMENT_FAILED')
    assert.equal(refused.seen.errors[0].error.cause.cause.code, 'ECONNREFUSED')

    const dropped = await shopServedBy(t, (request) => request.socket.destroy())
    assert.equal(troubleOf(await dropped.call(await dropped.pay())), 'settlement_pending')
  })

  test('the timeout covers a body that never ends, and closes the connection', async (t) => {
    const stall = (_, response) => response.writeHead(200).write('{"success":')
    const shop = await shopServedBy(t, stall, () => ({ timeoutSeconds: 1 }))
    assert.equal(troubleOf(await shop.call(await shop.pay())), 'settlement_pending')
    assert.match(shop.seen.errors[0].message, /in time/)
    await until(() => shop.requests.every(({ socket }) => socket.destroyed))
  })

  test('the timeout holds for a fetch or a function that ignores it', async () => {
    const never = () => new Promise(() => {})
    const fetch = (url) => (url.endsWith('/settle') ? never() : Promise.reject(new Error('down')))
    const outcomes = [{ url: 'http://127.0.0.1' }, { settle: never }].map(async (facilitator) => {
      const shop = openShop(farebox, { facilitator: { ...facilitator, timeoutSeconds: 1 }, fetch })
      return troubleOf(await shop.call(await shop.pay()))
    })
    assert.deepEqual(await Promise.all(outcomes), ['settlement_pending', 'settlement_pending'])
  })

  test('a reply over 4 MiB is cut off, and the limit is named', async (t) => {
    const shop = await shopServedBy(t, (_, response) => response.end(' '.repeat(5 << 20)))
    assert.equal(troubleOf(await shop.call(await shop.pay())), 'settlement_pending')
    assert.match(shop.seen.errors[0].message, /4 MiB/)
  })

  test('with synchronous parts, a paid call ends before it returns, with no timer', async (t) => {
    const shop = openShop(farebox)
    // The first payment sets the reconciler's timer, which later ones share.
    await shop.call(await shop.pay())
    const payment = await shop.pay()
    const setTimeout = t.mock.method(globalThis, 'setTimeout')
    const answer = shop.call(payment)
    assert.equal(shop.seen.runs.length, 2)
    assert.equal(setTimeout.mock.callCount(), 0)
    assert.ok(receiptOf(await answer).success)
  })

  test('no timer outlives a call', async () => {
    const memory = farebox.memoryStore()
    const shop = openShop(farebox, {
      store: { get: async (key) => memory.get(key), swap: async (...swap) => memory.swap(...swap) },
      settle: async (request) => settled(request),
      fulfill: async () => text('done'),
    })
    const payment = await shop.pay()
    const before = timers()
    assert.deepEqual((await shop.call(payment)).content, text('done'))
    assert.equal(timers(), before)
  })

  test('observers that throw, reject or hang change nothing', async () => {
    const boom = new Error('boom')
    const thrower = () => {
      throw boom
    }
    for (const onPaid of [thrower, async () => thrower()]) {
      const shop = openShop(farebox, { onPaid })
      assert.deepEqual((await shop.call(await shop.pay())).content, text('run 1'))
      await until(() => shop.seen.errors.length > 0)
      assert.deepEqual(
        [shop.seen.errors[0].code, shop.seen.errors[0].error],
        ['observer_failed', boom],
      )
    }
    for (const observer of [thrower, async () => thrower(), () => new Promise(() => {})]) {
      const shop = openShop(farebox, { onPaid: observer, onError: observer })
      assert.deepEqual((await shop.call(await shop.pay())).content, text('run 1'))
    }
  })

  test('waitUntil is given the call and its observers', async () => {
    const observed = Promise.withResolvers()
    const shop = openShop(farebox, {
      fulfill: async () => text('done'),
      onPaid: () => observed.promise,
    })
    const ctx = {
      unfinished: 0,
      waitUntil(work) {
        this.unfinished += 1
        work.then(() => this.unfinished--)
      },
    }
    const answer = shop.call(await shop.pay(), {}, ctx)
    assert.equal(ctx.unfinished, 2)
    await answer
    await until(() => ctx.unfinished === 1)
    observed.resolve()
    await until(() => ctx.unfinished === 0)
  })

  test('without onError, a fault goes to stderr with its cause', async (t) => {
    const printed = t.mock.method(console, 'error', () => {})
    const failure = Object.assign(new Error('Redis is away'), { command: 'a secret record' })
    const store = { get: () => Promise.reject(failure), swap() {} }
    const shop = openShop(farebox, { store, onError: undefined })
    await shop.call(await shop.pay())
    const [line, ...rest] = printed.mock.calls[0].arguments
    assert.match(line, /^farebox: store_unavailable: .*\n {2}caused by Error: Redis is away$/)
    assert.deepEqual(rest, [])
  })
})
