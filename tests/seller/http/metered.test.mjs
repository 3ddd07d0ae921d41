// What a metered response or stream costs the official buyers, judged by balances on anvil.

import assert from 'node:assert/strict'
import { once } from 'node:events'
import { join } from 'node:path'
import { DatabaseSync } from 'node:sqlite'
import { Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import { after, describe, test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import { getRequestListener } from '@hono/node-server'
import { wrapFetchWithPayment } from '@x402/fetch'
import express from 'express'
import * as farebox from 'farebox'
import { payments } from 'farebox/fastify'
import Fastify from 'fastify'
import { Hono } from 'hono'
import { streamSSE } from 'hono/streaming'
import OpenAI from 'openai'
import { channelBuyer } from '../../rig/channels/index.mjs'
import { openDoc } from '../../rig/docs.mjs'
import * as rig from '../../rig/index.mjs'
import * as mcp from '../../rig/shop.mjs'
import { charging, openOn } from '../evm/chain-shop.mjs'
import { receiptOf, troubleOf } from './buyer.mjs'
import { complete, createHono } from './sellers/metered.mjs'

const { getPayment, requirePayment, withPayment } = farebox
const { until } = rig
const { chain, gateOptions, stop } = await rig.startRig()
after(stop)
const doc = openDoc('docs/metering.md')
const buyer = await chain.newBuyer({ units: 10n ** 9n })
await chain.approvePermit2(buyer)

const CEILING = 1_000_000n
const RAILS = { upto: { upto: true }, 'a channel': { channels: true } }

const fetchOf = ({ channels }) =>
  channels
    ? channelBuyer(chain, buyer, { deposit: 3n * CEILING }).fetch
    : wrapFetchWithPayment(fetch, rig.officialClient(buyer))

/** Reads a completion through the `openai` client into `tokens`, and hangs up after `leaveAfter`. */
async function chat(baseURL, pay, { leaveAfter, tokens: heard = [], ...order } = {}) {
  const client = new OpenAI({ baseURL, apiKey: 'none', fetch: pay, maxRetries: 0 })
  const { count: tokens, ...rest } = order
  const asked = { model: 'm', messages: [], stream: true, tokens, ...rest }
  for await (const { choices } of await client.chat.completions.create(asked)) {
    if (heard.push(choices[0].delta.content) === leaveAfter) break
  }
  return heard
}

async function open(t, build, own) {
  const faults = []
  const onError = (_, { code }) => faults.push(code)
  const options = gateOptions({ amount: '1', store: farebox.memoryStore(), onError, ...own })
  const gate = farebox.createPaymentGate(options)
  const { url, stop } = await rig.listen(await build(gate))
  t.after(stop)
  const pay = fetchOf(options)
  return {
    url,
    pay,
    faults,
    chat: (order) => chat(url, pay, order),
    /** What has reached the seller, once this many payments have been charged. */
    async earned(count = 1) {
      await until(async () => (await gate.sales()).sales.filter(isCharged).length === count)
      if (options.channels) await gate.claimChannels()
      return chain.balanceOf(options.payTo)
    },
  }
}

const isCharged = ({ state }) => state === 'delivered'
const onNode = ({ fetch }) => getRequestListener(fetch, { overrideGlobalObjects: false })

const onExpress = (handler) => (gate) =>
  express()
    .set('env', 'test')
    .post('/chat/completions', requirePayment({ gate }), express.json(), handler)

const APPS = {
  Express: onExpress((request, response) => {
    const events = complete(request.body, getPayment(request), () => response.destroyed)
    return pipeline(events, response.type('text/event-stream')).catch(() => {})
  }),
  async Fastify(gate) {
    const app = Fastify().register(payments, { gate })
    app.post('/chat/completions', async (request, reply) => {
      const events = complete(request.body, getPayment(request), () => reply.raw.destroyed)
      reply.type('text/event-stream')
      return Readable.from(events)
    })
    return (await app.ready()).routing
  },
  Hono: (gate) => onNode(createHono(gate)),
}

for (const [framework, build] of Object.entries(APPS)) {
  for (const [rail, offer] of Object.entries(RAILS)) {
    describe(`a stream from ${framework}, on ${rail}`, () => {
      test('costs the tokens that were sent, whenever its handler charges', async (t) => {
        const { chat, earned, faults } = await open(t, build, offer)
        for (const [style, count] of [
          ['running', 10],
          ['late', 20],
          ['finally', 40],
        ]) {
          assert.equal((await chat({ style, count })).length, count)
        }
        assert.deepEqual([await earned(3), faults], [7000n, []])
      })

      test('costs a buyer who hangs up only what was sent', async (t) => {
        const { chat, earned, faults } = await open(t, build, offer)
        await chat({ style: 'running', everyMs: 30, stallAfter: 3, leaveAfter: 3 })
        await chat({ style: 'finally', everyMs: 30, stallAfter: 4, leaveAfter: 4 })
        await chat({ style: 'never', everyMs: 30, stallAfter: 3, leaveAfter: 3 })
        assert.deepEqual([await earned(3), faults], [700n, ['stream_uncharged']])
      })

      test('is broken off once it passes its ceiling, which it then costs', async (t) => {
        const { chat, earned, faults } = await open(t, build, { ...offer, amount: '0.0005' })
        const tokens = []
        await assert.rejects(chat({ tokens, stallAfter: 8 }))
        assert.ok(tokens.length >= 5)
        assert.deepEqual([await earned(), faults], [500n, ['upto_settle_exceeds_max']])
      })
    })
  }

  test(`a whole stream from ${framework} that never charges costs the ceiling`, async (t) => {
    const { chat, earned } = await open(t, build, RAILS.upto)
    await chat({ style: 'never' })
    assert.equal(await earned(), CEILING)
  })
}

describe('a charge after the response', () => {
  const post = ({ url, pay }) => pay(`${url}/chat/completions`, { method: 'POST' })
  async function* slowly() {
    yield 'one '
    await sleep(80)
    yield 'two'
  }
  const HANDLERS = {
    'at once': (charge, response) => {
      response.send('one two')
      charge(1000)
    },
    'after an await': async (charge, response) => {
      response.send('one two')
      await sleep(600)
      charge(1000)
    },
    'from a timer': (charge, response) => {
      response.send('one two')
      setTimeout(charge, 20, 1000)
    },
    'in the callback of end': (charge, response) => response.end('one two', () => charge(1000)),
    'on close': (charge, response) => {
      response.on('close', () => charge(response.writableFinished ? 1000 : 0)).send('one two')
    },
    'after a pipeline that is held': async (charge, response) => {
      await pipeline(['one ', 'two'], response)
      charge(1000)
    },
    'after a pipeline that streams': async (charge, response) => {
      charge(1)
      await pipeline(slowly(), response)
      charge(1000)
    },
  }
  for (const [when, handler] of Object.entries(HANDLERS)) {
    test(`counts in Express ${when}`, async (t) => {
      const build = onExpress((request, response) => handler(getPayment(request).charge, response))
      const shop = await open(t, build, RAILS.upto)
      assert.equal(await (await post(shop)).text(), 'one two')
      assert.deepEqual([await shop.earned(), shop.faults], [1000n, []])
    })
  }

  test("counts after Hono's own stream has closed", async (t) => {
    const events = (request, c) =>
      streamSSE(c, async (stream) => {
        for await (const data of slowly()) await stream.writeSSE({ data })
        await stream.close()
        await sleep(20)
        getPayment(request).charge(1000)
      })
    const build = (gate) => {
      const paid = withPayment(gate, events)
      return onNode(new Hono().post('*', (c) => paid(c.req.raw, c)))
    }
    const shop = await open(t, build, RAILS['a channel'])
    assert.match(await (await post(shop)).text(), /two/)
    assert.equal(await shop.earned(), 1000n)
  })

  test('counts on a channel too, from a handler that returns no promise', async (t) => {
    const handler = (request, response) => {
      response.send('one two')
      setTimeout(getPayment(request).charge, 5, 1000)
    }
    const shop = await open(t, onExpress(handler), RAILS['a channel'])
    assert.equal(receiptOf(await post(shop)).extra.chargedAmount, '1000')
  })

  test('is not replaced by the ceiling when the handler throws first', async (t) => {
    const handler = async (_, response) => {
      response.send('one two')
      await sleep(5)
      throw new Error('The count was lost.')
    }
    const shop = await open(t, onExpress(handler), RAILS.upto)
    assert.equal(troubleOf(await post(shop)), 'price_unavailable')
    assert.equal(await shop.earned(0), 0n)
  })

  test('counts although its handler writes a last event after the hang-up', async (t) => {
    const handler = async (request, response) => {
      response.type('text/event-stream').write('data: one\n\n')
      await once(response, 'close')
      getPayment(request).charge(100)
      response.write('data: [DONE]\n\n')
      response.end()
    }
    const shop = await open(t, onExpress(handler), RAILS.upto)
    await (await post(shop)).body.cancel()
    assert.equal(await shop.earned(), 100n)
  })

  test('is reported if nothing could have waited for it', async (t) => {
    let chargeLater
    const handler = async (request, response) => {
      chargeLater = getPayment(request).charge
      chargeLater(1000)
      response.send('one two')
    }
    const shop = await open(t, onExpress(handler), RAILS.upto)
    assert.equal(receiptOf(await post(shop)).amount, '1000')
    chargeLater(1000)
    assert.deepEqual(shop.faults, [])
    for (const units of [2000, 3000]) chargeLater(units)
    assert.deepEqual([await shop.earned(), shop.faults], [1000n, ['charge_too_late']])
  })

  test('is not waited for from a handler whose large body is held back', async (t) => {
    const bytes = Buffer.alloc(500_000)
    const handler = (_, response) =>
      pipeline([bytes, bytes, bytes], response.set('content-length', 3 * bytes.length))
    const shop = await open(t, onExpress(handler), RAILS.upto)
    const response = await post(shop)
    assert.deepEqual([troubleOf(response), (await response.bytes()).length], [null, 1_500_000])
    assert.equal(await shop.earned(), CEILING)
  })

  test('counts after a large body of a known length', async (t) => {
    const bytes = Buffer.alloc(500_000)
    async function handler(request, response) {
      await pipeline([bytes, bytes, bytes], response.set('content-length', 3 * bytes.length))
      getPayment(request).charge(1000)
    }
    const shop = await open(t, onExpress(handler), RAILS.upto)
    assert.equal((await (await post(shop)).bytes()).length, 1_500_000)
    assert.equal(await shop.earned(), 1000n)
  })
})

test('a handler that writes on after a hang-up is not paid for that', async (t) => {
  const handler = async (request, response) => {
    response.type('text/event-stream').flushHeaders()
    for await (const event of complete(
      request.body,
      getPayment(request),
      () => response.destroyed,
    )) {
      response.write(event)
    }
    response.end()
  }
  const { url, pay, earned } = await open(t, onExpress(handler), RAILS.upto)
  const headers = { 'content-type': 'application/json' }
  const init = { method: 'POST', headers, body: '{"stallAfter":0}' }
  await (await pay(`${url}/chat/completions`, init)).body.cancel()
  assert.equal(await earned(), 0n)
})

describe('a killed seller', { concurrency: true }, () => {
  for (const [rail, offer] of Object.entries(RAILS)) {
    test(`on ${rail}, is paid after its restart for what its stream had sent`, async (t) => {
      const options = gateOptions({ amount: '1', leaseSeconds: 2, ...offer })
      const env = { GATE: JSON.stringify(options), FILE: join(rig.newDataFolder(), 'shop.db') }
      const start = async () => {
        const program = ['tests/seller/http/sellers/metered-process.mjs']
        const seller = await rig.startServer(process.execPath, program, { env })
        t.after(seller.stop)
        return seller
      }
      const [first, tokens] = [await start(), []]
      const broken = assert.rejects(chat(first.url, fetchOf(options), { tokens, stallAfter: 3 }))
      await until(() => tokens.length === 3 && hasCheckpoint(env.FILE, 300))
      await first.stop()
      await broken
      const { url } = await start()
      const earned = await until(
        async () => {
          if (options.channels) await fetch(`${url}/claim`, { method: 'POST' })
          return chain.balanceOf(options.payTo)
        },
        { everyMs: 250 },
      )
      assert.equal(earned, 300n)
    })
  }
})

describe('past its deadline', { concurrency: true }, () => {
  // The deadline is then about two seconds in.
  const SHORT = { maxTimeoutSeconds: 10 }

  for (const [rail, offer, units] of [
    ['exact', { flow: 'authorization' }, CEILING],
    ['upto', RAILS.upto, 300n],
  ]) {
    test(`on ${rail}, a run is paid while it goes on`, async (t) => {
      const payTo = rig.newAddress()
      const handler = async (request, response) => {
        const { charge, deadline } = getPayment(request)
        if (offer.upto) charge(300)
        await until(() => chain.balanceOf(payTo))
        response.json(deadline)
      }
      const shop = await open(t, onExpress(handler), { ...offer, ...SHORT, payTo })
      const begun = Date.now()
      const deadline = await (
        await shop.pay(`${shop.url}/chat/completions`, { method: 'POST' })
      ).json()
      assert.ok(begun <= deadline && deadline <= Date.now())
      assert.deepEqual([await shop.earned(), shop.faults], [units, ['run_overdue']])
    })
  }

  test('a stream is broken off, and paid for', async (t) => {
    const { chat, earned, faults } = await open(t, APPS.Express, { upto: true, ...SHORT })
    await assert.rejects(chat({ everyMs: 150, stallAfter: 3 }))
    assert.deepEqual([await earned(), faults], [300n, ['run_overdue']])
  })

  test('a stream that has yet to begin is neither sent nor charged', async (t) => {
    const handler = async (request, response) => {
      const { charge, deadline } = getPayment(request)
      await until(() => Date.now() > deadline + 100)
      charge(300)
      response.type('text/event-stream').write('data: the first token\n\n')
    }
    const shop = await open(t, onExpress(handler), { upto: true, ...SHORT })
    const response = await shop.pay(`${shop.url}/chat/completions`, { method: 'POST' })
    assert.equal(response.headers.get('farebox-status'), 'fulfill_failed')
    assert.doesNotMatch(await response.text(), /token/)
    assert.deepEqual([await shop.earned(0), shop.faults[0]], [0n, 'run_overdue'])
  })
})

function hasCheckpoint(file, units) {
  const database = new DatabaseSync(file, { readOnly: true })
  try {
    const rows = database.prepare('SELECT value FROM farebox_records').all()
    return rows.some(({ value }) => value.includes(`"charge":"0x${units.toString(16)}"`))
  } finally {
    database.close()
  }
}

test('an amount is never a million times what was meant', async () => {
  for (const [usage, outcome] of [
    [2, '2'],
    [2n, '2'],
    ['2 units', '2'],
    ['2.0', '2000000'],
    ['$2', '2000000'],
    ['2', 'price_unavailable'],
    [0.5, 'price_unavailable'],
    [undefined, 'price_unavailable'],
  ]) {
    const options = { ...gateOptions({ upto: true, amount: '5' }), fulfill: charging(usage) }
    const shop = openOn(chain, farebox, options)
    const result = await shop.call(await rig.sign(buyer, await shop.challenge()))
    assert.equal(mcp.troubleOf(result) ?? `${await chain.balanceOf(options.payTo)}`, outcome)
  }
})

test('a gate that does not meter takes its price, and warns of `charge` once', async (t) => {
  const warn = t.mock.method(console, 'warn', () => {})
  const shop = mcp.openShop(farebox, { fulfill: charging(2) })
  for (const _ of [1, 2]) {
    assert.deepEqual((await shop.call(await shop.pay())).content, mcp.text('metered'))
  }
  assert.deepEqual(
    [shop.seen.paid.map(({ amount }) => amount), shop.seen.errors],
    [['50000', '50000'], []],
  )
  assert.equal(warn.mock.callCount(), 1)
  assert.match(warn.mock.calls[0].arguments[0], /the whole price is charged/)
})

describe("the manual's stream charges by the token", () => {
  async function assertCharged(pay, url, { payTo }) {
    const events = await (await pay(url)).text()
    assert.equal(events, 'data: "a"\n\ndata: "b"\n\ndata: "c"\n\n')
    assert.equal(await chain.balanceOf(payTo), 300n)
  }

  test('in TypeScript', async () => {
    const options = gateOptions(RAILS.upto)
    const opening = `import { createPaymentGate } from 'farebox'
      import { setTimeout } from 'node:timers/promises'
      const gate = createPaymentGate(${JSON.stringify(options)})
      async function* generate() { for (const token of 'abc') yield setTimeout(40, token) }`
    const path = doc.save('ts', opening, doc.example('', 'ts'), 'export default handler')
    const pay = wrapFetchWithPayment((await import(path)).default, rig.officialClient(buyer))
    await assertCharged(pay, 'http://127.0.0.1/chat', options)
  })

  test('in Python', async (t) => {
    const options = gateOptions(RAILS.upto)
    const opening = [
      'import asyncio, json, os, fastapi, farebox, uvicorn',
      'gate = farebox.create_payment_gate(**json.loads(os.environ["GATE"]))',
      'async def generate():',
      '    for token in "abc": yield await asyncio.sleep(0.04, token)',
    ]
    const serve = 'app = fastapi.FastAPI()\napp.include_router(router)\nuvicorn.run(app, port=0)'
    const path = doc.save('py', ...opening, doc.example('', 'python'), serve)
    const env = { GATE: JSON.stringify(options) }
    const server = await rig.startServer(rig.python, [path], { env })
    t.after(server.stop)
    await assertCharged(fetchOf(options), `${server.url}/chat`, options)
  })
})

test('a Worker sells on a channel, with its records in Durable Objects', async (t) => {
  const options = gateOptions({ amount: '1', channels: true })
  const worker = await rig.startWorker('tests/seller/http/sellers/metered-worker.mjs', {
    vars: { GATE: JSON.stringify(options) },
    durableObjects: { STORE: 'FareboxStore' },
    compatibilityFlags: ['enable_request_signal'],
    unsafeDirectSockets: [{ host: '127.0.0.1' }],
  })
  t.after(worker.stop)
  const { origin } = await worker.miniflare.unsafeGetDirectURL()
  const { fetch: pay, payments, config } = channelBuyer(chain, buyer, { deposit: 3n * CEILING })
  await chat(origin, pay, { count: 2, everyMs: 0 })
  await chat(origin, pay, { count: 10, style: 'late' })
  await chat(origin, pay, { count: 20 })
  assert.deepEqual(
    [...new Set(payments.map(({ payload }) => payload.type))],
    ['deposit', 'voucher'],
  )
  const claim = async () => (await fetch(`${origin}/claim`, { method: 'POST' })).json()
  await until(async () => (await claim()) && (await chain.balanceOf(options.payTo)) >= 3200n)
  assert.equal(await chain.balanceOf(options.payTo), 3200n)
  assert.equal((await chain.channels.state(config())).balance, 3n * CEILING)

  // workerd finds that its buyer has gone only as it writes, so a few more tokens may be counted.
  await chat(origin, pay, { count: 1000, everyMs: 50, leaveAfter: 3 })
  const more = async () => (await claim()) && (await chain.balanceOf(options.payTo)) - 3200n
  const units = await until(more, { timeoutMs: 15_000, everyMs: 100 })
  assert.ok(300n <= units && units < 5000n, `${units}`)
})
