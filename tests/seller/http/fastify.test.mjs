// What the gate meets only in Fastify. http.test.mjs covers every adapter.

import assert from 'node:assert/strict'
import { once } from 'node:events'
import { get, ServerResponse } from 'node:http'
import { Readable } from 'node:stream'
import { text } from 'node:stream/consumers'
import { describe, test } from 'node:test'
import cors from '@fastify/cors'
import middie from '@fastify/middie'
import { wrapFetchWithPayment } from '@x402/fetch'
import * as farebox from 'farebox'
import { payments } from 'farebox/fastify'
import Fastify from 'fastify'
import { newBuyer, openShop } from '../../rig/shop.mjs'
import { officialClient } from '../../rig/sign.mjs'
import { until } from '../../rig/wait.mjs'
import { challengeOf, paying, receiptOf, refusalOf, troubleOf } from './buyer.mjs'

const { getPayment, requirePayment } = farebox
const sky = async () => 'clear'
const priced = (payment) => ({ config: { payment } })
const json = (body) => ({ method: 'POST', body, headers: { 'content-type': 'application/json' } })

async function open(t, build, options) {
  const shop = openShop(farebox, options)
  const app = Fastify({ forceCloseConnections: true })
  t.after(() => app.close())
  await build(app, shop.gate)
  const url = await app.listen({ host: '127.0.0.1', port: 0 })
  const paid = paying(await shop.pay())
  const stock = wrapFetchWithPayment(fetch, officialClient(newBuyer()))
  return {
    ...shop,
    app,
    url,
    paid,
    buy: (path, init) => stock(url + path, init),
    /** Always with the same payment. */
    send: (path, init) => fetch(url + path, { ...init, headers: { ...paid, ...init?.headers } }),
    /** What each path asks for, or else its status. */
    prices: (...paths) =>
      Promise.all(
        paths.map(async (path) => {
          const response = await fetch(url + path)
          return challengeOf(response)?.accepts[0].amount ?? response.status
        }),
      ),
  }
}

describe('each wiring sells, and charges for nothing that Fastify refuses', () => {
  const schema = { body: { type: 'object', required: ['days'] } }
  const route = (app, options) =>
    app.post('/sky/:city', { schema, bodyLimit: 100, ...options }, async (request) => {
      return `${request.body.days} ${getPayment(request).attempt}`
    })
  const WIRINGS = {
    'the plugin': async (app, gate) => route(await app.register(payments, { gate })),
    'the plugin, not awaited': (app, gate) => route(app.register(payments, { gate })),
    'a route before the plugin': (app, gate) => route(app).register(payments, { gate }),
    'a scope before the plugin': async (app, gate) => {
      await app.register(async (scope) => route(scope))
      app.register(payments, { gate, global: true })
    },
    'a price before the plugin': (app, gate) =>
      route(app, priced({ price: '0.05' })).register(payments, { gate, global: false }),
    'a wrapped hook': (app, gate) => {
      const charge = requirePayment({ gate })
      route(app.addHook('onRequest', (request, reply, done) => charge(request, reply, done)))
    },
  }
  for (const hook of ['onRequest', 'preValidation', 'preHandler']) {
    WIRINGS[`requirePayment as the app's ${hook}`] = (app, gate) =>
      route(app.addHook(hook, requirePayment({ gate })))
    WIRINGS[`requirePayment as a route's ${hook}`] = (app, gate) =>
      route(app, { [hook]: requirePayment({ gate }) })
  }

  for (const [name, wire] of Object.entries(WIRINGS)) {
    test(name, async (t) => {
      const { gate, buy, send, seen } = await open(t, async (app, gate) => {
        await wire(app, gate)
        app.addHook(
          'preHandler',
          async ({ query }, reply) => query.banned && reply.code(401).send(),
        )
      })
      const refused = await Promise.all([
        send('/nowhere'),
        send('/sky/Oslo', json('{')),
        send('/sky/Oslo', json('{}')),
        send('/sky/Oslo?banned=1', json('{"days":1}')),
        send('/sky/Oslo', json(`{"days":"${'9'.repeat(100)}"}`)),
        send('/sky/Oslo', { ...json('days'), headers: { 'content-type': 'text/csv' } }),
      ])
      const statuses = refused.map(({ status }) => status)
      assert.deepEqual([statuses, seen.settles], [[404, 400, 400, 401, 413, 415], []])

      assert.equal(await (await buy('/sky/Oslo', json('{"days":3}'))).text(), '3 1')
      assert.equal((await gate.sales()).sales[0].tool, 'POST /sky/:city')
      assert.equal(await (await send('/sky/Oslo', json('{"days":4}'))).text(), '4 1')
      assert.equal(refusalOf(await send('/sky/Oslo', json('{"days":5}'))), 'tx_already_used')
      assert.equal(seen.settles.length, 2)
    })
  }
})

test('through middie it sells, and says what would do better', async (t) => {
  const written = t.mock.method(console, 'warn', () => {})
  const { url, buy } = await open(t, async (app, gate) => {
    await app.register(middie)
    app.use(requirePayment({ gate }))
    app.post('/sky', async (request) => `${request.body.days} ${getPayment(request).attempt}`)
  })
  assert.equal((await fetch(`${url}/sky`, json('{}'))).status, 402)
  assert.equal(await (await buy('/sky', json('{"days":3}'))).text(), '3 1')
  assert.match(written.mock.calls[0].arguments[0], /"farebox\/fastify"/)
})

test('the innermost scope sets the price, and a route may set its own', async (t) => {
  const { prices, buy, gate } = await open(t, (app, gate) => {
    app.register(payments, { gate, global: false, price: '0.01' })
    app.get('/free', sky).get('/plain', priced(true), sky)
    const api = async (scope) => {
      scope.register(payments, { gate, price: '0.02' })
      scope.get('/all/:day', sky).get('/free', priced(false), sky)
      scope.get('/dear', priced({ price: '0.03' }), sky)
      scope.register(async (inner) => {
        inner.register(payments, { gate, global: false, price: '0.04' })
        inner.get('/outer', sky).get('/inner', priced({}), sky)
      })
    }
    app.register(api, { prefix: '/api' })
  })
  assert.deepEqual(await prices('/free', '/plain', '/api/free'), [200, '10000', 200])
  const inside = await prices('/api/all/1', '/api/dear', '/api/outer', '/api/inner', '/api/none')
  assert.deepEqual(inside, ['20000', '30000', '20000', '40000', 404])
  assert.equal(await (await buy('/api/all/1')).text(), 'clear')
  assert.equal((await gate.sales()).sales[0].tool, 'GET /api/all/:day')
})

describe('a mistake names its fix, and neither serves nor charges', () => {
  const inScope = (app, gate) => app.register(async (scope) => scope.register(payments, { gate }))
  const onApp = (app, gate) => app.register(payments, { gate, global: false })
  const MISTAKES = {
    "a price outside the plugin's scope": [inScope, priced({ price: '1' }), /on the app/],
    'a bare price': [onApp, { config: { price: '1' } }, /payment: \{ price \}/],
    'a price in place of the options': [onApp, priced('1'), /such as \{ price \}/],
    'a plural': [onApp, { config: { payments: true } }, /payment: \{ price \}/],
    'a missing value': [onApp, priced(undefined), /true, false/],
    'an unknown option': [onApp, priced({ prize: '1' }), /prize/],
  }
  for (const [name, [register, options, message]] of Object.entries(MISTAKES)) {
    test(name, async (t) => {
      const later = async (app, gate) => (await register(app, gate)).get('/', options, sky)
      await assert.rejects(open(t, later), { name: 'ConfigError', message })
      const earlier = (app, gate) => register(app.get('/', options, sky), gate)
      const { send, seen } = await open(t, earlier)
      assert.match((await (await send('/')).json()).message, message)
      assert.deepEqual(seen.settles, [])
    })
  }

  test('a price beside `config`', async (t) => {
    const build = async (app, gate) => (await onApp(app, gate)).get('/', { payment: true }, sky)
    await assert.rejects(open(t, build), /Put it inside `config`/)
  })

  test('in what is registered', async (t) => {
    for (const [build, message] of [
      [(app) => app.register(payments), /`gate`/],
      [(app, gate) => app.register(requirePayment({ gate })), /"farebox\/fastify"/],
      [(app, gate) => app.register(payments, { gate, prefix: '/api' }), /inside a plugin/],
      [(app, gate) => onApp(onApp(app, gate), gate), /twice/],
    ]) {
      await assert.rejects(open(t, build), { name: 'ConfigError', message })
    }
  })

  test('in a hook', async (t) => {
    const { send, seen } = await open(t, (app, gate) => {
      const charge = requirePayment({ gate })
      onApp(app, gate).get('/twice', { ...priced(true), onRequest: charge }, sky)
      app.get('/async', { onRequest: async (request, reply) => charge(request, reply) }, sky)
    })
    assert.match((await (await send('/twice')).json()).message, /two payment gates/)
    assert.match((await (await send('/async')).json()).message, /unwrapped/)
    assert.deepEqual(seen.settles, [])
  })

  test('a WebSocket', async (t) => {
    const { app, url, paid, seen } = await open(t, (app, gate) =>
      app.register(payments, { gate }).get('/', assert.fail),
    )
    // As @fastify/websocket routes one.
    app.server.on('upgrade', (request, socket) => {
      const response = new ServerResponse(request).on('finish', () => socket.end())
      response.assignSocket(socket)
      app.routing(request, response)
    })
    const headers = { ...paid, connection: 'upgrade', upgrade: 'websocket' }
    const [response] = await once(get(url, { headers }), 'response')
    assert.match(await text(response), /payment: false/)
    assert.deepEqual(seen.settles, [])
  })
})

describe('a handler may answer in any of its ways', () => {
  const HANDLERS = {
    'a plain return': () => 'clear',
    'a later send': (_, reply) => void setTimeout(() => reply.send('clear'), 20),
    'a returned reply': (_, reply) => reply.send('clear'),
    'an awaited reply': async (_, reply) => void (await reply.send('clear')),
    'a send with no return': async (_, reply) => void reply.send('clear'),
    'a throw after its send': async (_, reply) => {
      reply.send('clear')
      throw new Error('Too late.')
    },
    'a Response': async () => new Response('clear'),
    'a stream': async () => Readable.from(['cle', 'ar']),
    'a hijacked reply': (_, reply) => void reply.hijack().raw.end('clear'),
  }
  for (const [name, handler] of Object.entries(HANDLERS)) {
    test(name, async (t) => {
      const counted = t.mock.fn(handler)
      const build = (app, gate) => app.register(payments, { gate }).get('/', counted)
      const { send } = await open(t, build, { flow: 'authorization' })
      for (const response of [await send('/'), await send('/')]) {
        const seen = [response.status, await response.text(), receiptOf(response).success]
        assert.deepEqual(seen, [200, 'clear', true])
      }
      assert.equal(counted.mock.callCount(), 1)
    })
  }
})

test("a throw goes to the app's error handler, and is a failed run", async (t) => {
  const { send, seen, skip } = await open(t, (app, gate) => {
    app.setErrorHandler((error, _, reply) => reply.code(418).send(error.message))
    app.register(payments, { gate }).get('/', (request) => {
      const { attempt } = getPayment(request)
      if (attempt === 1) throw new Error('At once.')
      return attempt === 2 ? Promise.reject(new Error('Later.')) : 'clear'
    })
  })
  for (const message of ['At once.', 'Later.']) {
    const failed = await send('/')
    const told = [failed.status, troubleOf(failed), await failed.text()]
    assert.deepEqual(told, [418, 'fulfill_failed', message])
    skip(5)
  }
  assert.deepEqual([await (await send('/')).text(), seen.settles.length], ['clear', 1])
})

test("a handler's signal is left alone, and its timeout is a failed run", async (t) => {
  const { send, buy } = await open(t, (app, gate) => {
    app.register(payments, { gate })
    app.get('/quick', { handlerTimeout: 60_000 }, async ({ signal }) => `${signal.aborted}`)
    app.get('/slow', { handlerTimeout: 500 }, () => new Promise(() => {}))
  })
  assert.equal(await (await buy('/quick')).text(), 'false')
  const late = await send('/slow')
  assert.deepEqual([late.status, troubleOf(late)], [503, 'fulfill_failed'])
})

test('a stream that fails is cut, and can be collected again', async (t) => {
  const begun = Promise.withResolvers()
  async function* words(attempt) {
    yield 'cle'
    await begun.promise
    if (attempt === 1) throw new Error('The feed failed.')
    yield 'ar'
  }
  const { send } = await open(t, (app, gate) =>
    app
      .register(payments, { gate })
      .get('/', async (request) => Readable.from(words(getPayment(request).attempt))),
  )
  const first = await send('/')
  begun.resolve()
  await assert.rejects(first.text())
  const again = await until(() => send('/').then((it) => it.ok && it))
  assert.equal(await again.text(), 'clear')
})

test("hooks' headers are on every answer, and a result passes `onSend` once", async (t) => {
  const { url, send, seen } = await open(t, async (app, gate) => {
    app.register(payments, { gate })
    await app.register(cors, { origin: true })
    app.addHook('onSend', async (_, reply, payload) => {
      reply.header('x-frame-options', 'deny')
      return reply.statusCode === 200 ? `${payload}!` : payload
    })
    app.get('/', sky)
  })
  const from = (origin, more) => ({ ...more, headers: { origin, ...more?.headers } })
  const preflight = { method: 'OPTIONS', headers: { 'access-control-request-method': 'GET' } }
  for (const [ask, origin, more, status, body] of [
    [(init) => fetch(url, init), 'https://a.example', {}, 402, /^{"x402Version"/],
    [(init) => send('/', init), 'https://b.example', { method: 'HEAD' }, 402, /^$/],
    [(init) => send('/', init), 'https://c.example', preflight, 204, /^$/],
    [(init) => send('/', init), 'https://d.example', {}, 200, /^clear!$/],
    [(init) => send('/', init), 'https://e.example', {}, 200, /^clear!$/],
  ]) {
    const response = await ask(from(origin, more))
    const shown = ['access-control-allow-origin', 'x-frame-options'].map((name) =>
      response.headers.get(name),
    )
    assert.deepEqual([response.status, ...shown], [status, origin, 'deny'])
    assert.match(await response.text(), body)
  }
  assert.equal(seen.settles.length, 1)
})

test('a price and a payment go by the bytes that were sent, whoever reads them', async (t) => {
  const bodies = []
  const { send, seen } = await open(t, (app, gate) => {
    const price = ({ body }) => bodies.push(body) && '0.05'
    app.register(payments, { gate, price })
    app.addContentTypeParser('text/csv', (_request, _payload, done) => done(null))
    app.post('/parsed', async ({ body }) => body.days)
    app.post('/unread', async ({ raw }) => text(raw))
  })
  const csv = (body) => ({ method: 'POST', body, headers: { 'content-type': 'text/csv' } })
  const large = 'é,'.repeat(100_000)
  assert.ok((await (await send('/unread', csv(large))).text()) === large)
  assert.equal(refusalOf(await send('/unread', csv('b'))), 'tx_already_used')
  const spaced = `{ "days": "${large}" }`
  assert.equal(refusalOf(await send('/parsed', json(spaced))), 'tx_already_used')
  assert.ok(bodies[0] === large && bodies.at(-1) === spaced)
  assert.equal(seen.settles.length, 1)
})

test('`inject` can pay, as tests and the adapter for Lambda do', async (t) => {
  const { app, paid } = await open(t, (app, gate) =>
    app.register(payments, { gate }).post('/', async ({ body }) => body),
  )
  const post = (payload, headers) => app.inject({ method: 'POST', url: '/', payload, headers })
  assert.equal((await post({ days: 3 })).statusCode, 402)
  for (const _ of [1, 2]) assert.deepEqual((await post({ days: 3 }, paid)).json(), { days: 3 })
  assert.equal((await post({ days: 4 }, paid)).statusCode, 402)
})
