// One suite for every HTTP adapter, over real connections, with the official facilitator on anvil.

import assert from 'node:assert/strict'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { get } from 'node:http'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { after, beforeEach, describe, test } from 'node:test'
import { getRequestListener } from '@hono/node-server'
import { wrapFetchWithPayment } from '@x402/fetch'
import { createPayer, memoryStore } from 'farebox'
import * as rig from '../../rig/index.mjs'
import { challengeOf, encode, paying, receiptOf, refusalOf, troubleOf } from './buyer.mjs'
import { createApp as createExpress } from './sellers/express.mjs'
import { createApp as createFastify } from './sellers/fastify.mjs'
import { createApp as createHono } from './sellers/hono.mjs'
import { bytesOf, GOODS } from './sellers/work.mjs'

const { faults, sign, until } = rig
const { chain, facilitator, gateOptions, stop } = await rig.startRig()
const options = gateOptions()
const vars = { GATE: JSON.stringify(options) }
// Miniflare's proxy would hide them, so the Worker is called on a socket of its own.
const HEARS_HANG_UPS = {
  compatibilityFlags: ['enable_request_signal'],
  unsafeDirectSockets: [{ host: '127.0.0.1' }],
}
const started = await Promise.all([
  rig.listen(createExpress(options)),
  rig.listen(getRequestListener(createHono(options).fetch, { overrideGlobalObjects: false })),
  rig.startWorker('tests/seller/http/sellers/worker.mjs', { vars, ...HEARS_HANG_UPS }),
  rig.startChild(rig.python, ['tests/seller/http/sellers/seller.py'], {
    env: vars,
    ready: /FastAPI (\S+) Flask (\S+) Django (\S+) (\S+)\n/,
  }),
  rig.listen((await createFastify(options).ready()).routing),
])
after(() => Promise.all([stop(), ...started.map((server) => server.stop())]))
beforeEach(() => facilitator.reset())

const [express, hono, worker, python, fastify] = started
const SERVERS = {
  Express: express.url,
  Fastify: fastify.url,
  Hono: hono.url,
  'Hono in workerd': (await worker.miniflare.unsafeGetDirectURL()).origin,
  FastAPI: python.match[1],
  Flask: python.match[2],
  'Django under WSGI': python.match[3],
  'Django under ASGI': python.match[4],
}

const buyer = await chain.newBuyer()
await chain.approvePermit2(buyer)
const settlements = () => facilitator.requestsTo('settle').length
const stockFetch = wrapFetchWithPayment(fetch, rig.officialClient(buyer))

const folder = mkdtempSync(join(tmpdir(), 'farebox-'))
after(() => rmSync(folder, { recursive: true }))
function fileOf(size) {
  writeFileSync(join(folder, `${size}`), bytesOf(size))
  return join(folder, `${size}`)
}

/** The same payment as a buyer of x402 v1 sends it, with no ticket. */
const asV1 = ({ payload }) => ({
  'x-payment': encode({ x402Version: 1, scheme: 'exact', network: chain.preset, payload }),
})

/** Sends until the payment is no longer being served by another request. */
const collect = (send) =>
  until(async () => {
    const response = await send()
    return !troubleOf(response) && response
  })

// workerd would compress a stream, and so hold it back.
const UNCOMPRESSED = { 'accept-encoding': 'identity' }

for (const [name, origin] of Object.entries(SERVERS)) {
  /** One request, and a payment for it. The query tells the seller how to answer. */
  async function order(shop, query = {}, init = {}) {
    const id = randomUUID()
    const url = `${origin}/${shop}?${new URLSearchParams({ id, ...query })}`
    const request = (more) => fetch(url, { redirect: 'manual', ...init, ...more })
    const control = async (action) => (await fetch(`${origin}/control/${action}/${id}`)).json()
    const unpaid = await request()
    const payment = await sign(buyer, challengeOf(unpaid))
    const headers = { ...UNCOMPRESSED, ...(query.v1 ? asV1 : paying)(payment) }
    return {
      url,
      unpaid,
      headers,
      request,
      send: (more) => request({ headers, ...more }),
      runs: () => control('runs'),
      release: () => control('release'),
    }
  }

  describe(name, () => {
    test('an unpaid request gets both versions of the challenge, and runs nothing', async () => {
      const { url, unpaid, runs } = await order('upfront')
      const [current, old] = [challengeOf(unpaid), await unpaid.json()]
      assert.equal(unpaid.status, 402)
      assert.deepEqual([current.resource.url, current.accepts[0].amount], [url, '50000'])
      assert.deepEqual([old.x402Version, old.accepts[0].maxAmountRequired], [1, '50000'])
      assert.equal(unpaid.headers.get('cache-control'), 'no-store, private')
      assert.match(unpaid.headers.get('access-control-expose-headers'), /payment-required/)
      assert.equal(await runs(), 0)
      assert.deepEqual(facilitator.requests, [])
    })

    test('copies of a payment get one run, the same response and no caching', async () => {
      const body = 'Zürich '.repeat(20_000)
      const { send, runs } = await order('upfront', { statuses: 201 }, { method: 'POST', body })
      const persist = () => collect(send)
      const responses = [...(await Promise.all([persist(), persist(), persist()])), await send()]
      for (const response of responses) {
        const { status, headers } = response
        assert.equal(status, 201)
        const echo = { secret: 'SECRET', run: 1, received: body, payer: buyer.address }
        assert.deepEqual(await response.json(), echo)
        assert.deepEqual(receiptOf(response), receiptOf(responses[0]))
        assert.equal(headers.get('x-payment-response'), headers.get('payment-response'))
        assert.deepEqual(headers.getSetCookie(), ['a=1', 'b=2'])
        assert.equal(headers.get('cache-control'), 'no-store, private')
        assert.equal(headers.get('cdn-cache-control'), null)
        assert.match(headers.get('access-control-expose-headers'), /^location, .*payment-response/)
      }
      assert.equal(receiptOf(responses[0]).payer, buyer.address)
      assert.deepEqual([await runs(), settlements()], [1, 1])
    })

    test('a payment is bound to its method, URL and body', async () => {
      const { url, headers, send, runs } = await order('upfront', {}, { method: 'POST', body: '' })
      assert.equal((await send()).status, 200)
      const others = [
        send({ body: 'more' }),
        send({ method: 'GET', body: null }),
        fetch(`${url}&more`, { method: 'POST', headers }),
      ]
      for (const other of others) assert.equal(refusalOf(await other), 'tx_already_used')
      assert.equal(await runs(), 1)
    })

    test('a price is a function of the request, and `origin` names the resource', async () => {
      const { unpaid, send } = await order('priced', {}, { method: 'POST', body: 'né!' })
      assert.equal(challengeOf(unpaid).accepts[0].amount, '30000')
      assert.match(challengeOf(unpaid).resource.url, /^https:\/\/shop\.example\/priced\?id=/)
      assert.equal(refusalOf(await send({ body: 'dearer' })), 'amount_too_low')
      assert.equal((await (await send()).json()).received, 'né!')
    })

    test('junk gets a 402 and a body past the limit a 413, with no facilitator call', async () => {
      const { request, send, runs } = await order('upfront')
      for (const junk of [encode({ x402Version: 2 }), '%%%', '{', 'ÿ']) {
        for (const header of ['payment-signature', 'x-payment']) {
          assert.equal((await request({ headers: { [header]: junk } })).status, 402)
        }
      }
      const large = await send({ method: 'POST', body: 'x'.repeat(200_001) })
      assert.equal(large.status, 413)
      assert.match((await large.json()).message, /200000 bytes/)
      assert.deepEqual([await runs(), facilitator.requests], [0, []])
    })

    test('a redirect is charged, and a failed settlement hides where it leads', async () => {
      const { send, runs } = await order('authorization', { statuses: 302 })
      facilitator.inject(faults.refuse('insufficient_funds'))
      const refused = await send()
      assert.equal(refusalOf(refused), 'insufficient_funds')
      assert.doesNotMatch(JSON.stringify([...refused.headers, await refused.text()]), /SECRET|a=1/)

      const paid = await send()
      assert.deepEqual([paid.status, paid.headers.get('location')], [302, GOODS])
      const { transaction } = (await chain.transfers({ from: buyer.address })).at(-1)
      assert.equal(receiptOf(paid).transaction, transaction)
      assert.equal(await runs(), 1)
    })

    test('in the authorization flow, a 500 and a 404 are not charged', async () => {
      const { send } = await order('authorization', { statuses: '500,404' })
      for (const status of [500, 404]) {
        const response = await send()
        assert.deepEqual([response.status, receiptOf(response)], [status, undefined])
      }
      assert.equal(settlements(), 0)
    })

    test('a handler that throws is run again at no charge', async () => {
      const { send } = await order('upfront', { statuses: 'throw,200' })
      const failed = await send()
      assert.deepEqual([failed.status, troubleOf(failed)], [500, 'fulfill_failed'])
      assert.equal(challengeOf(failed), undefined)
      const served = await send()
      assert.equal((await served.json()).run, 2)
      assert.equal(receiptOf(served).transaction, receiptOf(failed).transaction)
      assert.equal(settlements(), 1)
    })

    test('a refusal and a 402 are failed runs, and not the result', async () => {
      for (const [first, shown] of [
        ...[400, 404, 415, 422].map((status) => [status, status]),
        [402, 500],
      ]) {
        const { send } = await order('upfront', { statuses: `${first},200` })
        const failed = await send()
        assert.deepEqual([failed.status, troubleOf(failed)], [shown, 'fulfill_failed'])
        assert.equal((await (await send()).json()).run, 2)
      }
      assert.equal(settlements(), 5)
    })

    test('a redirect to a trailing slash costs a stock buyer one payment, and ours too', async () => {
      const policy = { chains: [chain.preset] }
      const payer = createPayer({
        key: buyer.key,
        policy,
        rpcUrl: chain.rpcUrl,
        store: memoryStore(),
      })
      for (const [pay, shop, init] of [
        [stockFetch, 'upfront'],
        [stockFetch, 'upfront', { method: 'POST', body: 'Oslo' }],
        [stockFetch, 'authorization'],
        [payer.fetch, 'upfront'],
      ]) {
        const response = await pay(`${origin}/${shop}?kind=folder&id=${randomUUID()}`, init)
        const { run, received } = await response.json()
        assert.deepEqual([response.status, run, received], [200, 1, init?.body ?? ''])
      }
      assert.equal(settlements(), 4)
    })

    test('such a redirect is a failed run, and both addresses then give the one result', async () => {
      const { url, headers, send, runs } = await order('authorization', { kind: 'folder' })
      const moved = await send()
      const seen = [moved.status, troubleOf(moved), await moved.text(), settlements()]
      assert.deepEqual(seen, [301, 'fulfill_failed', '', 0])
      const there = await fetch(new URL(moved.headers.get('location'), url), { headers })
      assert.deepEqual(await (await send()).json(), await there.json())
      assert.deepEqual([await runs(), settlements()], [1, 1])
    })

    test('a download resumes on one payment, in any number of ranges', async () => {
      for (const size of [8_000, 1_200_000]) {
        const { headers, send } = await order('upfront', { file: fileOf(size) })
        const part = async (first, last = '') => {
          const response = await send({ headers: { ...headers, range: `bytes=${first}-${last}` } })
          const range = `bytes ${first}-${last || size - 1}/${size}`
          assert.deepEqual([response.status, response.headers.get('content-range')], [206, range])
          return response.bytes()
        }
        const start = await part(0, 1023)
        const middle = [1, 2, 3, 4, 5, 6].map((at) => part(at * 1024, at * 1024 + 1023))
        const parts = [start, ...(await Promise.all(middle)), await part(7 * 1024)]
        assert.ok(Buffer.concat(parts).equals(bytesOf(size)))
        assert.ok(Buffer.from(await (await send()).bytes()).equals(bytesOf(size)))
      }
      assert.equal(settlements(), 2)
    })

    test('a whole download that is cut resumes too, from the store if it is there', async () => {
      for (const [query, size, runsInAll] of [
        [{ kind: 'bytes', size: 8_000 }, 8_000, 1],
        [{ file: fileOf(1_200_000) }, 1_200_000, 8],
      ]) {
        const { headers, send, runs } = await order('upfront', query)
        await (await send()).body.cancel()
        for (const first of [1, 2, 3, 4, 5, 6, 7]) {
          const rest = await send({ headers: { ...headers, range: `bytes=${size - first}-` } })
          assert.deepEqual([rest.status, await rest.bytes()], [206, bytesOf(size).slice(-first)])
        }
        assert.equal(await runs(), runsInAll)
      }
    })

    test('bytes arrive intact, whether or not they can be kept', async () => {
      for (const [size, runsForTwo] of [
        [700_000, 1],
        [1_200_000, 2],
      ]) {
        const { send, runs } = await order('upfront', { kind: 'bytes', size })
        for (const _ of [1, 2])
          assert.ok(Buffer.from(bytesOf(size)).equals(await (await send()).bytes()))
        assert.equal(await runs(), runsForTwo)
      }
    })

    test('a stream flows as it is made, once it is paid for, and is collected again', async () => {
      const { send, runs, release } = await order('authorization', { kind: 'stream' })
      const response = await send()
      assert.equal(receiptOf(response).success, true)
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader()
      assert.equal((await reader.read()).value, 'SECRET one\n')
      const copy = collect(send)
      await release()
      assert.equal((await reader.read()).value, 'two\n')
      assert.ok((await reader.read()).done)
      for (const again of [await send(), await copy]) {
        assert.equal(await again.text(), 'SECRET one\ntwo\n')
      }
      assert.deepEqual([await runs(), settlements()], [1, 1])
    })

    test('a feed of events has one listener, and is collected again only once it has ended', async () => {
      const query = { kind: 'stream', type: 'text/event-stream' }
      const { send, runs, release } = await order('upfront', query)
      const feed = await send()
      assert.equal(refusalOf(await send()), 'tx_already_used')
      await release()
      assert.equal(await feed.text(), 'SECRET one\ntwo\n')
      assert.deepEqual([await (await send()).text(), await runs()], ['SECRET one\ntwo\n', 1])
    })

    for (const kind of ['slow', 'stream']) {
      test(`a v1 buyer who hangs up on a ${kind} response collects it, once`, async () => {
        const { url, headers, send, runs, release } = await order('upfront', { kind, v1: true })
        const abandoned = get(url, { headers, agent: false }).on('error', () => {})
        await (kind === 'slow' ? until(runs) : once(abandoned, 'response'))
        // Until it writes, workerd notices only a reset.
        abandoned.socket[name.includes('workerd') ? 'resetAndDestroy' : 'destroy']()
        await runs()
        await release()
        assert.match(await (await collect(send)).text(), kind === 'slow' ? /"run": ?1/ : /two/)
        assert.equal(refusalOf(await send()), 'tx_already_used')
        assert.equal(settlements(), 1)
      })
    }

    test('a stream that is not paid for lets nothing out', async () => {
      const { send, release } = await order('authorization', { kind: 'stream' })
      facilitator.inject(faults.refuse('insufficient_funds'))
      const refused = await send()
      assert.equal(refused.status, 402)
      assert.doesNotMatch(await refused.text(), /SECRET/)
      await release()
    })

    test('a buyer who hangs up during settlement collects later', async () => {
      const { send, runs } = await order('upfront', {}, { method: 'POST', body: 'Oslo' })
      const [settlement, caller] = [facilitator.hold(), new AbortController()]
      const abandoned = send({ signal: caller.signal })
      await settlement.arrived
      caller.abort()
      await assert.rejects(abandoned)
      await runs()
      settlement.release()
      const collected = await collect(send)
      assert.equal((await collected.json()).received, 'Oslo')
      assert.deepEqual([await runs(), settlements()], [1, 1])
    })

    test('under upto, a response and a stream are charged what the handler reports', async () => {
      for (const [kind, charge, units] of [
        ['echo', '0.001858', 1858n],
        ['stream', '50%', 25_000n],
      ]) {
        const { send, release } = await order('upto', { kind, charge })
        const response = await send()
        await release()
        assert.match(await response.text(), /SECRET/)
        const { amount, extra } = receiptOf(response)
        const expected = kind === 'echo' ? [`${units}`, undefined] : [undefined, true]
        assert.deepEqual([amount, extra?.chargedLater], expected)
        assert.equal((await chain.transfers({ from: buyer.address })).at(-1).value, units)
      }
      const tooMuch = await (await order('upto', { charge: '0.050001' })).send()
      assert.equal(troubleOf(tooMuch), 'upto_settle_exceeds_max')
      assert.doesNotMatch(await tooMuch.text(), /SECRET/)
      assert.equal(settlements(), 2)
    })

    test('HEAD and OPTIONS neither settle nor run, and leave the payment good', async () => {
      const { unpaid, request, send, runs } = await order('upfront', {}, { method: 'HEAD' })
      assert.deepEqual([unpaid.status, await unpaid.text()], [402, ''])
      assert.equal(refusalOf(await send()), 'head_not_sold')
      for (const ask of [request, send])
        assert.equal((await ask({ method: 'OPTIONS' })).status, 204)
      assert.deepEqual([await runs(), facilitator.requests], [0, []])
      assert.equal((await send({ method: 'GET' })).status, 200)
    })
  })
}
