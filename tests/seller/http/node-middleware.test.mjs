// What `requirePayment` meets only on Node: other middleware, and the many ways to write a response.

import assert from 'node:assert/strict'
import { once } from 'node:events'
import { get } from 'node:http'
import * as http2 from 'node:http2'
import { connect } from 'node:net'
import { text } from 'node:stream/consumers'
import { test } from 'node:test'
import express from 'express'
import * as farebox from 'farebox'
import { listen } from '../../rig/http.mjs'
import { offline, openShop, settled } from '../../rig/shop.mjs'
import { until } from '../../rig/wait.mjs'
import { challengeOf, encode, paying, receiptOf, refusalOf, troubleOf } from './buyer.mjs'

/** `build` makes the server's handler from the middleware. */
async function open(t, build, options) {
  const shop = openShop(farebox, options)
  const { url, port, stop } = await listen(build(farebox.requirePayment({ gate: shop.gate })))
  t.after(stop)
  const payment = await shop.pay()
  const send = ({ headers, ...init } = {}) =>
    fetch(url, { ...init, headers: { ...paying(payment), ...headers } })
  return { ...shop, port, payment, send }
}

const plain = (handler) => (charge) => (request, response) =>
  charge(request, response, () => handler(request, response))

const json = (body) => ({ method: 'POST', body, headers: { 'content-type': 'application/json' } })

test("Node's own ways to write a response are kept, and delivered again", async (t) => {
  let runs = 0
  const handler = (_, response) => {
    response.writeHead(203, 'Fine', ['x-run', `${++runs}`, 'x-pair', ['a', 'b'], 'x-pair', 'c'])
    response.write('c3bc', 'hex')
    response.write(new Uint8Array([33]))
    response.end('?')
  }
  const { send } = await open(t, plain(handler))
  for (const response of [await send(), await send()]) {
    const { status, headers } = response
    const seen = [status, headers.get('x-run'), headers.get('x-pair'), await response.text()]
    assert.deepEqual(seen, [203, '1', 'a, b, c', 'ü!?'])
  }
})

test('over HTTP/2, the handler gets the body and the buyer can collect again', async (t) => {
  const { gate, pay } = openShop(farebox)
  let runs = 0
  const echo = async (request, response) => response.end(`${++runs} ${await text(request)}`)
  const server = http2.createServer(plain(echo)(farebox.requirePayment({ gate })))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const client = http2.connect(`http://127.0.0.1:${server.address().port}`)
  t.after(() => client.close(() => server.close()))
  const send = (payment, body) =>
    text(client.request({ ':method': 'POST', ...paying(payment) }).end(body))
  const payment = await pay()
  assert.deepEqual([await send(payment, 'Oslo'), await send(payment, 'Oslo')], ['1 Oslo', '1 Oslo'])
  assert.match(await send(payment, 'Rome'), /tx_already_used/)
  assert.equal(await send(await pay(), ''), '2 ')
})

test('a rejected handler is a failed run, and its error goes only to onError', async (t) => {
  const handler = async (_, response) => {
    response.setHeader('x-secret', 'SECRET').write('SECRET')
    throw new Error('SECRET')
  }
  const { send, seen } = await open(t, plain(handler))
  const response = await send()
  assert.deepEqual([troubleOf(response), receiptOf(response).success], ['fulfill_failed', true])
  assert.doesNotMatch(JSON.stringify([...response.headers, await response.text()]), /SECRET/)
  assert.equal(seen.errors[0].error.message, 'SECRET')
})

test('a body that a parser has already read still binds the payment', async (t) => {
  const echo = (request, response) => response.json(request.body)
  const { send } = await open(t, (charge) => express().use(express.json(), charge, echo))
  assert.deepEqual(await (await send(json('{"city":"Oslo"}'))).json(), { city: 'Oslo' })
  assert.equal(refusalOf(await send(json('{"city":"Rome"}'))), 'tx_already_used')
})

test('a body that was consumed and lost is not charged for', async (t) => {
  const swallow = (request, _, next) => request.resume().on('end', next)
  const { send, seen } = await open(t, (charge) => express().use(swallow, charge, assert.fail))
  assert.equal(troubleOf(await send(json('{}'))), 'request_unreadable')
  assert.deepEqual(seen.settles, [])
})

test('an upload that breaks off is not charged for', async (t) => {
  const ended = []
  const build = (charge) => async (request, response) =>
    ended.push(await charge(request, response, assert.fail))
  const { port, payment, seen } = await open(t, build)
  const socket = connect(port, '127.0.0.1')
  const head = `POST / HTTP/1.1\r\nhost: x\r\ncontent-length: 9\r\nx-payment: ${encode(payment)}`
  await once(socket.end(`${head}\r\n\r\nOslo`).resume(), 'close')
  await until(() => ended.length > 0)
  assert.deepEqual(seen.settles, [])
})

test("earlier middleware's headers are on every reply, and are not stored", async (t) => {
  const cors = (request, response, next) => {
    response.set('access-control-allow-origin', request.headers.origin)
    next()
  }
  const sky = (_, response) => response.send('clear')
  const { send } = await open(t, (charge) => express().use(cors, charge, sky))
  for (const [origin, status, more] of [
    ['https://a.example', 402, { 'payment-signature': '' }],
    ['https://b.example', 200],
    ['https://c.example', 200],
  ]) {
    const response = await send({ headers: { origin, ...more } })
    const allowed = response.headers.get('access-control-allow-origin')
    assert.deepEqual([response.status, allowed], [status, origin])
  }
})

test("a stored response has the handler's cookies, and this request's own session", async (t) => {
  const session = (request, response, next) => {
    response.cookie('session', request.headers.user)
    next()
  }
  const sky = (_, response) => response.cookie('pass', 'day').send('clear')
  const { send } = await open(t, (charge) => express().use(session, charge, sky))
  for (const user of ['first', 'second']) {
    const { headers } = await send({ headers: { user } })
    assert.deepEqual(headers.getSetCookie(), [`session=${user}; Path=/`, 'pass=day; Path=/'])
  }
})

test('a payment that anyone could copy from the chain collects no stored cookie', async (t) => {
  let isDown = true
  const settle = (request) => (isDown ? Promise.reject(new Error('lost')) : settled(request))
  const sky = (_, response) => response.setHeader('set-cookie', 'session=SECRET').end('clear')
  const { send, payment } = await open(t, plain(sky), { flow: 'authorization', settle })
  delete payment.accepted.extra.ticket
  assert.equal(troubleOf(await send()), 'settlement_pending')
  isDown = false
  const collected = await send()
  assert.deepEqual([await collected.text(), collected.headers.getSetCookie()], ['clear', []])
})

test('a request that a timeout answered during settlement runs once its buyer is back', async (t) => {
  const [responses, ended] = [[], []]
  let runs = 0
  const settle = (request) => {
    responses[0].writeHead(504).end()
    return settled(request)
  }
  const build = (charge) => (request, response) => {
    responses.push(response)
    ended.push(charge(request, response, () => response.end(`run ${++runs}`)))
  }
  const { send } = await open(t, build, { settle })
  assert.equal((await send()).status, 504)
  await ended[0]
  assert.equal(await (await send()).text(), 'run 1')
})

test('a price function sees the path that was routed, however the request spells its host', async (t) => {
  const price = ({ url }) => (new URL(url).pathname === '/dear' ? '1' : '0.01')
  const charge = farebox.requirePayment({ gate: openShop(farebox).gate, price })
  const { url, stop } = await listen(express().get('/dear', charge, assert.fail))
  t.after(stop)
  for (const spelling of [{ headers: { host: 'shop.example/cheap?' } }, { path: `${url}/dear` }]) {
    const [response] = await once(get(`${url}/dear`, spelling), 'response')
    const challenge = challengeOf({ headers: new Headers(response.resume().headers) })
    assert.equal(challenge.accepts[0].amount, '1000000')
  }
})

test('gate options may stand in for a gate, and bad options are refused at once', () => {
  assert.equal(farebox.requirePayment(offline(farebox)).length, 3)
  const { gate } = openShop(farebox)
  for (const bad of [{ amount: '1' }, { price: '-1' }, { origin: 'shop' }, { maxBodyBytes: -1 }]) {
    const message = new RegExp(Object.keys(bad)[0])
    assert.throws(() => farebox.requirePayment({ gate, ...bad }), { name: 'ConfigError', message })
  }
})

test('a second gate on a route is named to the seller, at once', async (t) => {
  const twice = (charge) => express().use(charge).get('/', charge, assert.fail)
  const { send, seen } = await open(t, twice)
  const response = await send()
  assert.deepEqual([response.status, (await response.json()).code], [500, 'fulfill_failed'])
  assert.deepEqual(
    seen.errors.map(({ code }) => code),
    ['two_gates'],
  )
})

test('a price in a second argument, or a bare gate, is refused', () => {
  const { gate } = openShop(farebox)
  for (const args of [[{ gate }, { price: '1.00' }], [gate], [gate, { price: '1.00' }]]) {
    assert.throws(() => farebox.requirePayment(...args), /takes one object/)
  }
})

test('an SDK is told not to retry an error that may have followed a charge', async (t) => {
  const failing = plain((_, response) => response.writeHead(500).end())
  const says = (errorReason) => ({ settle: () => ({ success: false, errorReason }) })
  for (const [options, code, mayRetry] of [
    [{}, 'fulfill_failed', 'false'],
    [says('settlement_pending'), 'settlement_pending', 'false'],
    [says('request_blocked_by_location'), 'SETTLEMENT_FAILED', null],
    [{ flow: 'authorization' }, 'fulfill_failed', null],
  ]) {
    const response = await (await open(t, failing, options)).send()
    const { headers } = response
    assert.deepEqual([troubleOf(response), headers.get('x-should-retry')], [code, mayRetry])
    assert.equal(/x-should-retry/.test(headers.get('access-control-expose-headers')), !!mayRetry)
  }
})
