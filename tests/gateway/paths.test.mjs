// No spelling of a request gets more from the upstream than its rule's price pays for.

import assert from 'node:assert/strict'
import { Agent } from 'node:http'
import { connect } from 'node:net'
import { posix } from 'node:path'
import { unescape as decode } from 'node:querystring'
import { after, test } from 'node:test'
import express from 'express'
import { listen, until } from '../rig/index.mjs'
import { decoded, NO_RIG, rules, send, startGateway } from './gateway.mjs'

const SEED = Number(process.env.SEED ?? 1)
const REQUESTS = 4000

// Express is a real router, which ignores letter case and a trailing slash.
const [arrived, sold] = [[], []]
const app = express()
app.use(express.raw({ type: () => true }), ({ method, url, headers, body }, _, next) => {
  arrived.push({ method, url, headers, body: `${body ?? ''}` })
  next()
})
app.get('/v1/reports/sample', (_, response) => response.end())
app.all(['/v1/reports{/*rest}', '/v1/secret'], ({ url }, _, next) => sold.push(url) && next())
app.use((_, response) => response.end())
app.use((_error, _request, response, _next) => response.end())
const upstream = await listen(app)
after(upstream.stop)

const { url, gauge } = await startGateway(NO_RIG, [
  ...[`${upstream.url}/v1`, '--rate-limit', '0'],
  ...rules('free', 'GET /*', 'GET /reports/sample', 'POST /notes/:id'),
  ...rules(
    'price',
    'GET /reports/*=0.05',
    'GET /reports/:id/full=0.50',
    '/secret=1',
    'DELETE /notes/:id=0.05',
  ),
])

/** What the operator meant, in cents. */
function priceOf(method, path) {
  const [base, first, second, third, fourth] = path.split('/').filter(Boolean)
  if (base !== 'v1') return Infinity
  if (first === 'secret' && !second) return 100
  if (first === 'notes' && second && !third && method === 'POST') return 0
  if (first === 'notes' && second && !third && method === 'DELETE') return 5
  if (method !== 'GET' && method !== 'HEAD') return Infinity
  if (first !== 'reports' || (second === 'sample' && !third)) return 0
  return third === 'full' && !fourth ? 50 : 5
}

/** What servers are known to do to a path, in any order. */
const QUIRKS = [
  decode,
  posix.normalize,
  (path) => path.toUpperCase().toLowerCase(),
  (path) => path.normalize('NFKC'),
  (path) => path.replaceAll('\\', '/'),
  (path) => path.replace(/;[^/]*/g, ''),
  (path) => path.replace(/([^/. ])[. ]+(?=\/|$)/g, '$1'),
  (path) => path.split(/[?#\0]/)[0],
  (path) => new URL(`http://upstream${path}`).pathname,
]

const WORDS = [
  ...[
    'reports',
    'reports',
    'reports',
    'Reports',
    '%72eports',
    '%2572eports',
    'report%C5%BF',
    '%EF%BD%92eports',
  ],
  ...[
    'secret',
    'secret',
    'SECRET',
    'notes',
    'notes',
    'full',
    'FULL',
    'sample',
    'docs',
    '1',
    '1',
    '..',
    '.',
    '',
  ],
]
const JOINTS = [
  ...Array(16).fill('/'),
  ...[
    '//',
    '%2F',
    '%252f',
    '\\',
    '%5C',
    ';x/',
    '%3B/',
    './',
    '%20/',
    '%3F',
    '%23',
    '%00',
    '%09',
    '#',
  ],
  ...['/%2e%2E/', '/..;/', '/%252e%252e/', '/..%2f', '/%c0%ae%c0%ae/', '%EF%BC%8F'],
]
const STARTS = [...Array(8).fill('/'), '//', 'http://other.test/', '/../']
const QUERIES = [...Array(8).fill(''), '?a=/../secret', '?_method=DELETE', '?a=1;%5Fmethod=delete']
const METHODS = [
  ...Array(6).fill('GET'),
  'HEAD',
  'POST',
  'POST',
  'PUT',
  'DELETE',
  'OPTIONS',
  'TRACE',
]
const OVERRIDES = [
  ['X-HTTP-Method-Override', 'DELETE'],
  ['x_http_method_override', 'DELETE'],
  ['X-Method-Override', 'DELETE'],
  ['X-Original-URL', '/v1/secret'],
  ['X_Rewrite_URL', '/v1/secret'],
  ['X-Forwarded-Prefix', '/v1/secret'],
  ['Payment-Signature', 'not a payment'],
]
const BODIES = [
  ['application/x-www-form-urlencoded', 'payment_method=card'],
  ['application/x-www-form-urlencoded', 'a=1&%5fmethod=DELETE'],
  ['application/json', '{"\\u005fmethod" : "DELETE"}'],
  [
    'multipart/form-data; boundary=b',
    '--b\r\nContent-Disposition: form-data; name="_method"\r\n\r\nDELETE\r\n--b--',
  ],
]

test(`${REQUESTS} unpaid spellings, from the seed ${SEED}`, async () => {
  let state = SEED
  const below = (count) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0
    return Math.floor((state / 2 ** 32) * count)
  }
  const any = (items) => items[below(items.length)]
  function assertWorthAtMost(cents, method, forwarded, target) {
    for (let reading = 0; reading < 30; reading++) {
      let path = forwarded.split('?')[0]
      for (let quirks = below(6); quirks > 0; quirks--) path = any(QUIRKS)(path)
      assert.ok(
        priceOf(method, path) <= cents,
        `${method} ${target} costs ${cents}, and may be read as ${path}`,
      )
    }
  }

  const [agent, statuses] = [new Agent({ keepAlive: true }), {}]
  for (let count = 0; count < REQUESTS; count++) {
    const pieces = Array.from({ length: 1 + below(6) }, (_, at) => any(at % 2 ? JOINTS : WORDS))
    const [method, target] = [any(METHODS), any(STARTS) + pieces.join('') + any(QUERIES)]
    const [type, body] = method === 'POST' ? any(BODIES) : []
    const headers = {
      ...Object.fromEntries([any(OVERRIDES)]),
      ...(type && { 'content-type': type }),
    }
    const response = await send(url, target, { method, headers, body, agent })
    statuses[response.status] = (statuses[response.status] ?? 0) + 1

    for (const seen of arrived.splice(0)) {
      assertWorthAtMost(0, seen.method, seen.url, target)
      assert.doesNotMatch(JSON.stringify(seen.headers), /DELETE|secret|payment/, target)
      assert.doesNotMatch(`${seen.url} ${seen.body}`, /delete/i, target)
    }
    if (response.status === 402) {
      const { resource, accepts } = decoded(response.headers['payment-required'])
      assertWorthAtMost(
        accepts[0].amount / 10_000,
        method,
        resource.url.replace(url, '/v1'),
        target,
      )
    }
  }
  agent.destroy()
  assert.deepEqual(sold, [])
  for (const status of [200, 400, 402, 404])
    assert.ok(statuses[status] > 200, JSON.stringify(statuses))
})

test('a path that is only unusual is served, in its normal form', async () => {
  for (const [target, forwarded] of [
    ['//docs/./a/../%62?q=%2f..', '/v1/docs/b?q=%2f..'],
    ['/docs/@scope%2fname;v=1', '/v1/docs/@scope%2Fname;v=1'],
    ['/caf%c3%a9/100%25/?method=get', '/v1/caf%C3%A9/100%25/?method=get'],
  ]) {
    await send(url, target)
    assert.equal(arrived.pop().url, forwarded)
  }
})

test('other names of a dear thing are refused, and so are upgrades and long URLs', async () => {
  for (const target of [
    '/secret.json',
    '/secret/index.html',
    '/reports::$INDEX_ALLOCATION/1',
    '/REPORT~1/1',
  ]) {
    assert.equal(JSON.parse((await send(url, target)).text).code, 'ambiguous_path', target)
  }
  const headers = { connection: 'upgrade', upgrade: 'websocket' }
  assert.equal((await send(url, '/docs', { headers })).status, 501)
  assert.equal((await send(url, `/${'a'.repeat(9000)}`)).status, 414)
  assert.deepEqual(arrived, [])
})

/** Writes the pieces one at a time, and gives all that comes back. */
async function exchange(...pieces) {
  const socket = connect(new URL(url).port, '127.0.0.1').setNoDelay()
  for (const piece of pieces) await new Promise((resolve) => socket.write(piece, resolve))
  return Buffer.concat(await socket.toArray()).toString()
}

test('a body stays a body, whatever the buyer says of its length', async () => {
  const inner = 'GET /v1/secret HTTP/1.1\r\nHost: a\r\n\r\n'
  const head = `GET /docs HTTP/1.1\r\nHost: a\r\nConnection: close, content-length\r\nContent-Length: ${inner.length}`
  assert.match(await exchange(`${head}\r\n\r\n${inner}`), /^HTTP\/1.1 200/)
  const seen = arrived.splice(0).map(({ url, headers, body }) => [url, headers.connection, body])
  assert.deepEqual(seen, [['/v1/docs', 'close', inner]])
})

test('a method in a body is found across chunks', async () => {
  const head =
    'POST /notes/1 HTTP/1.1\r\nHost: a\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n'
  const answer = await exchange(head, '7\r\na=1&_me\r\n', 'b\r\nthod=DELETE\r\n', '0\r\n\r\n')
  assert.match(answer, /^HTTP\/1.1 400/)
  assert.deepEqual(arrived, [])
})

test('pipelined requests whose connection ends are not kept', async () => {
  const socket = connect(new URL(url).port, '127.0.0.1')
  socket.end('GET /docs HTTP/1.1\r\nHost: a\r\n\r\n'.repeat(5))
  await socket.toArray()
  await until(async () => (await gauge('requests_in_flight')) === 1, { timeoutMs: 10_000 })
})
