// Hono collects headers in its context, beside the response that a handler returns.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import * as farebox from 'farebox'
import { Hono } from 'hono'
import { setCookie } from 'hono/cookie'
import { cors } from 'hono/cors'
import { cloneRawRequest } from 'hono/request'
import { validator } from 'hono/validator'
import { openShop, settled } from '../../rig/shop.mjs'
import { paying, refusalOf } from './buyer.mjs'

test("headers set through Hono's context are held back, stored and kept from caches", async () => {
  let hasFunds = false
  const settle = (request) =>
    hasFunds ? settled(request) : { success: false, errorReason: 'insufficient_funds' }
  const { gate, pay } = openShop(farebox, { flow: 'authorization', settle })
  const goods = farebox.withPayment(gate, (_, c) => {
    c.header('cache-control', 'public, max-age=600')
    setCookie(c, 'pass', 'SECRET')
    return c.redirect('/SECRET')
  })
  const app = new Hono()
    .use(cors({ origin: (origin) => origin, exposeHeaders: ['location'] }))
    .get('/', (c) => goods(c.req.raw, c))
  const paid = paying(await pay())
  async function send(origin) {
    const response = await app.request('/', { headers: { ...paid, origin } })
    const { headers } = response
    assert.equal(headers.get('access-control-allow-origin'), origin)
    assert.match(headers.get('access-control-expose-headers'), /^location, payment-required/)
    assert.equal(headers.get('cache-control'), 'no-store, private')
    return response
  }

  const refused = await send('https://a.example')
  assert.equal(refusalOf(refused), 'insufficient_funds')
  assert.doesNotMatch(JSON.stringify([...refused.headers]), /SECRET/)
  hasFunds = true
  const { status, headers } = await send('https://b.example')
  assert.deepEqual([status, headers.get('location')], [302, '/SECRET'])
  assert.deepEqual(headers.getSetCookie(), ['pass=SECRET; Path=/'])
})

test("a response passes through Hono's context intact, twice", async () => {
  const { gate, pay } = openShop(farebox)
  const sky = farebox.withPayment(gate, (_, c) => c.json({ sky: 'clear' }, 201))
  const app = new Hono().use(cors()).get('/', (c) => sky(c.req.raw, c))
  const headers = paying(await pay())
  for (const _ of [1, 2]) {
    const response = await app.request('/', { headers })
    assert.equal(response.headers.get('content-type'), 'application/json')
    assert.deepEqual([response.status, await response.json()], [201, { sky: 'clear' }])
  }
})

test('behind a validator, a clone of the request still binds the payment to its body', async () => {
  const { gate, pay } = openShop(farebox)
  const echo = farebox.withPayment(gate, (_, c) => c.text(c.req.valid('json').city))
  const app = new Hono().post(
    '/',
    validator('json', (body) => body),
    async (c) => echo(await cloneRawRequest(c.req), c),
  )
  const headers = { ...paying(await pay()), 'content-type': 'application/json' }
  const send = (city) =>
    app.request('/', { method: 'POST', headers, body: JSON.stringify({ city }) })
  assert.equal(await (await send('Oslo')).text(), 'Oslo')
  assert.equal(refusalOf(await send('Rome')), 'tx_already_used')
})
