// `requirePayment` beside the packages that Express apps are deployed with.

import assert from 'node:assert/strict'
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { describe, test } from 'node:test'
import { wrapFetchWithPayment } from '@x402/fetch'
import compression from 'compression'
import express from 'express'
import * as farebox from 'farebox'
import serverless from 'serverless-http'
import { listen } from '../../rig/http.mjs'
import { newBuyer, openShop } from '../../rig/shop.mjs'
import { officialClient, sign } from '../../rig/sign.mjs'
import { challengeOf, paying, receiptOf, refusalOf, troubleOf } from './buyer.mjs'

async function open(t, build, options) {
  const shop = openShop(farebox, options)
  const { url, stop } = await listen(build(farebox.requirePayment({ gate: shop.gate })))
  t.after(stop)
  const paid = paying(await shop.pay())
  const send = (path = '', headers) => fetch(url + path, { headers: { ...paid, ...headers } })
  return { ...shop, url, send }
}

function temporaryFolder(t) {
  const folder = mkdtempSync(join(tmpdir(), 'farebox-'))
  t.after(() => rmSync(folder, { recursive: true }))
  return folder
}

describe('on Lambda, under serverless-http', () => {
  const EVENTS = {
    'a REST API': (headers, body) => ({ httpMethod: 'POST', path: '/jobs', headers, body }),
    'a function URL': (headers, body) => ({
      version: '2.0',
      rawPath: '/jobs',
      rawQueryString: '',
      requestContext: { http: { method: 'POST', sourceIp: '127.0.0.1' } },
      headers,
      body: btoa(body),
      isBase64Encoded: true,
    }),
  }
  const echo = (request, response) => response.json(request.body?.pages ?? 0)
  const read = async (request, response) => response.json(pagesIn(await text(request)))
  const APPS = {
    'ahead of the parser': (charge) => [charge, express.json(), echo],
    'behind the parser': (charge) => [express.json(), charge, echo],
    'with no parser': (charge) => [charge, read],
  }
  const pagesIn = (body) => JSON.parse(body || '{}').pages ?? 0

  for (const [source, eventOf] of Object.entries(EVENTS)) {
    for (const [place, handlersOf] of Object.entries(APPS)) {
      test(`from ${source}, ${place}, the body sets the price and binds the payment`, async () => {
        const { gate, buyer } = openShop(farebox)
        const price = ({ body }) => `0.0${pagesIn(body) || 1}`
        const charge = farebox.requirePayment({ gate, price })
        const lambda = serverless(express().post('/jobs', ...handlersOf(charge)))
        async function post(body, paid) {
          const headers = { host: 'shop.example', 'content-type': 'application/json', ...paid }
          const reply = await lambda(eventOf(headers, body), {})
          return { ...reply, headers: new Headers(reply.headers) }
        }
        const payFor = async (body) => paying(await sign(buyer, challengeOf(await post(body))))

        const [nine, eight] = ['{"pages":9}', '{"pages":8}']
        assert.equal(challengeOf(await post(nine)).accepts[0].amount, '90000')
        const [cheap, dear] = [await payFor(''), await payFor(nine)]
        assert.equal(refusalOf(await post(nine, cheap)), 'amount_too_low')
        assert.deepEqual([(await post(nine, dear)).body, (await post('', cheap)).body], ['9', '0'])
        assert.equal(refusalOf(await post(eight, dear)), 'tx_already_used')
      })
    }
  }
})

describe('with compression', () => {
  const ORDERS = {
    'ahead of': (charge) => [compression(), charge],
    behind: (charge) => [charge, compression()],
  }
  for (const [place, orderOf] of Object.entries(ORDERS)) {
    test(`${place} the gate, each flushed event arrives before the next is written`, async (t) => {
      let emit
      const events = (_, response) => {
        emit = (data) => {
          response.write(`data: ${data}\n\n`)
          response.flush()
          return response
        }
        response.type('text/event-stream')
        emit('one')
      }
      const { send } = await open(t, (charge) => express().use(...orderOf(charge), events))
      const response = await send()
      assert.equal(response.headers.get('content-encoding'), 'gzip')
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader()
      assert.equal((await reader.read()).value, 'data: one\n\n')
      const outgoing = emit('two')
      assert.equal((await reader.read()).value, 'data: two\n\n')
      outgoing.end()
      assert.ok((await reader.read()).done)
      assert.equal(await (await send()).text(), 'data: one\n\ndata: two\n\n')
    })

    test(`${place} the gate, a file too large to hold arrives whole`, async (t) => {
      const file = join(temporaryFolder(t), 'large.txt')
      const content = Array.from({ length: 300_000 }, (_, at) => at).join()
      writeFileSync(file, content)
      const download = (_, response) => response.sendFile(file)
      const { send } = await open(t, (charge) => express().use(...orderOf(charge), download))
      assert.ok((await (await send()).text()) === content)
    })
  }
})

describe('with express.static', () => {
  function site(t) {
    const folder = temporaryFolder(t)
    mkdirSync(join(folder, 'zürich'))
    writeFileSync(join(folder, 'zürich', 'index.html'), 'Clear skies.')
    return [folder, (charge) => express().use('/paid', charge, express.static(folder))]
  }

  test('a folder is bought once by a stock buyer, even where there are no second tries', async (t) => {
    const { url, seen } = await open(t, site(t)[1], { redeliver: false })
    const pay = wrapFetchWithPayment(fetch, officialClient(newBuyer()))
    assert.equal(await (await pay(`${url}/paid/zürich?day=1`)).text(), 'Clear skies.')
    assert.deepEqual([seen.settles.length, seen.failed], [1, []])
  })

  test('a 304 is a failed run, and is not what the payment then collects', async (t) => {
    const { send } = await open(t, site(t)[1])
    const fresh = await send('/paid/zürich/', {
      'if-none-match': '*',
      'cache-control': 'max-age=0',
    })
    assert.deepEqual([fresh.status, troubleOf(fresh)], [304, 'fulfill_failed'])
    assert.equal(await (await send('/paid/zürich/')).text(), 'Clear skies.')
  })

  test('each new version of a file is another run, so ranges are no subscription', async (t) => {
    const [folder, build] = site(t)
    const { send } = await open(t, build)
    const statuses = []
    for (let version = 1; version <= 7; version++) {
      writeFileSync(join(folder, 'prices.csv'), '9'.repeat(version))
      const response = await send('/paid/prices.csv', { range: 'bytes=0-' })
      statuses.push(troubleOf(response) ?? response.status)
    }
    assert.deepEqual(statuses, [206, 206, 206, 206, 206, 'result_lost', 'result_lost'])
  })
})

test('a route at the mount point is served under strict routing', async (t) => {
  const { send } = await open(t, (charge) =>
    express()
      .enable('strict routing')
      .use('/sky', charge)
      .get('/sky', (_, response) => response.send('clear')),
  )
  assert.equal(await (await send('/sky')).text(), 'clear')
})

test('an event stream whose handler throws can be collected again', async (t) => {
  let runs = 0
  const begun = Promise.withResolvers()
  async function feed(_, response) {
    response.type('text/event-stream').flushHeaders()
    if (++runs > 1) return response.end('data: clear\n\n')
    await begun.promise
    throw new Error('The feed failed.')
  }
  const { send } = await open(t, (charge) => express().set('env', 'test').get('/', charge, feed))
  const first = await send()
  begun.resolve()
  await assert.rejects(first.text())
  assert.equal(await (await send()).text(), 'data: clear\n\n')
})

test('a redirect does not carry a cheap payment to a dearer route', async (t) => {
  const { gate, pay } = openShop(farebox)
  const app = express().set('strict routing', true)
  app.get('/a', farebox.requirePayment({ gate }), (_, response) => response.redirect(301, '/a/'))
  app.get('/a/', farebox.requirePayment({ gate, price: '1' }), assert.fail)
  const { url, stop } = await listen(app)
  t.after(stop)
  const response = await fetch(`${url}/a`, { headers: paying(await pay()) })
  assert.deepEqual([response.redirected, refusalOf(response)], [true, 'tx_already_used'])
})

describe('in front of a whole app', () => {
  const sky = (_, response) => response.send('clear')
  const api = () => express.Router().get('/sky/:city', sky).post('/orders', sky)
  const APPS = {
    'on the app': (charge) => express().use(charge, express.json()).use('/api', api()),
    'in a router': (charge) => express().use('/api', express.Router().use(charge, api())),
  }
  for (const [place, build] of Object.entries(APPS)) {
    test(`${place}, a request that no route takes is not charged`, async (t) => {
      const { url, send, seen } = await open(t, build)
      for (const path of ['/api/skies', '/api/orders', '/api']) {
        assert.deepEqual([(await fetch(url + path)).status, (await send(path)).status], [404, 404])
      }
      assert.deepEqual(seen.settles, [])
      assert.equal((await fetch(`${url}/API/sky/Oslo/`)).status, 402)
      assert.equal(await (await send('/api/sky/Oslo')).text(), 'clear')
    })
  }

  test('an app inside something that it cannot see is still charged for', async (t) => {
    const inRouter = (charge) => express.Router().use('/api', express().use(charge, api()))
    for (const build of [
      (charge) => express().use(inRouter(charge)),
      (charge) => (request, response) =>
        express().use(charge)(request, response, () => sky(request, response)),
    ]) {
      const { send } = await open(t, build)
      const response = await send('/api/sky/Oslo')
      assert.deepEqual([await response.text(), receiptOf(response).success], ['clear', true])
    }
  })

  test('middleware that may answer or rewrite is still charged for', async (t) => {
    const rewrite = (request, _, next) => {
      request.url = '/sky/Oslo'
      next()
    }
    const { url, send } = await open(t, (charge) => express().use(charge, rewrite, api()))
    assert.equal((await fetch(`${url}/old`)).status, 402)
    assert.equal(await (await send('/old')).text(), 'clear')
  })
})
