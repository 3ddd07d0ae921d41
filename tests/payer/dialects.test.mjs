import assert from 'node:assert/strict'
import { test } from 'node:test'
import { gzipSync } from 'node:zlib'
import { onEachEngine } from '../rig/engines.mjs'
import { listen } from '../rig/http.mjs'
import {
  asking,
  base64,
  CALL,
  challenge,
  declined,
  distinct,
  failed,
  offer,
  offlinePayer,
  RECEIPT,
  SERVED,
  seller,
  standing,
  unbase64,
} from './scripted.mjs'

const required = challenge()
const { amount, ...common } = offer()
const v1 = {
  x402Version: 1,
  error: { unusual: true },
  accepts: [
    { ...common, network: 'base-sepolia', maxAmountRequired: amount, resource: 'http://x' },
  ],
}
const rpcError = (code, data) => Object.assign(new Error('Payment required'), { code, data })

onEachEngine((farebox) => {
  const open = (policy, overrides) => offlinePayer(farebox, policy, overrides)

  for (const [name, unpaid] of Object.entries({
    'structured content': { isError: true, structuredContent: required, content: [] },
    'text alone, as when a framework drops _meta': {
      ...asking(required),
      structuredContent: undefined,
    },
    'the data of error -32042': rpcError(-32042, required),
    'data.x402 of error -32042': rpcError(-32042, { x402: required }),
    'the data of error 402': rpcError(402, required),
    'a result whose error is an object': asking({ ...required, error: { code: 1 } }),
  })) {
    test(`a challenge in ${name} is paid once`, async () => {
      const client = seller({ unpaid })
      const result = await open().callTool(client, { ...CALL, _meta: { trace: 1 } })
      assert.deepEqual(farebox.receiptOf(result), RECEIPT)
      assert.deepEqual(
        client.payments.map(({ accepted }) => accepted),
        required.accepts,
      )
      assert.equal(client.options[0].meta.trace, 1)
    })
  }

  test('whatever is not a challenge is passed on', async () => {
    const error = rpcError(-32042, { elicitations: [] })
    await assert.rejects(open().callTool(seller({ unpaid: error }), CALL), (got) => got === error)
    // A free tool may well return the text of a challenge.
    for (const unpaid of [
      SERVED,
      { ...asking(required), isError: false },
      { isError: true },
      null,
    ]) {
      assert.equal(await open().callTool(seller({ unpaid }), CALL), unpaid)
    }
  })

  test('a v1 tool gets its payment under both keys', async () => {
    const client = seller({ unpaid: asking(v1) })
    await open().callTool(client, CALL)
    const [{ payload, ...envelope }] = client.payments
    assert.deepEqual(envelope, { x402Version: 1, scheme: 'exact', network: 'base-sepolia' })
    assert.deepEqual(unbase64(client.options[0].meta['x402.payment']).payload, payload)
  })

  test('a payment identifier is added where the seller takes one', async () => {
    const extensions = { 'payment-identifier': { info: { required: true } }, other: { info: 1 } }
    const client = seller({ unpaid: asking({ ...required, extensions }) })
    await open().callTool(client, CALL)
    assert.match(client.payments[0].extensions['payment-identifier'].info.id, /^[\w-]{16,128}$/)
    assert.deepEqual(client.payments[0].extensions.other, { info: 1 })
  })

  /** A loopback server that asks for payment, and then lets `serve` answer. */
  async function site(t, serve, ask = { headers: { 'payment-required': base64(required) } }) {
    const payments = []
    const server = await listen((request, response) => {
      const payment = request.headers['payment-signature'] ?? request.headers['x-payment']
      if (!payment) return response.writeHead(402, ask.headers).end(ask.body)
      payments.push({ payment, headers: request.headers })
      serve(request, response, payments.length)
    })
    t.after(server.stop)
    return { ...server, payments }
  }
  const online = (policy) =>
    open(policy, {
      fetch: (url, init) => {
        const isLoopback = url.startsWith('http://127.0.0.1:')
        return isLoopback ? fetch(url, init) : Promise.reject(new Error('No network.'))
      },
    })

  test('a v1 site is paid in X-PAYMENT, and a streamed body is sent twice', async (t) => {
    const ask = { headers: { 'content-encoding': 'gzip' }, body: gzipSync(JSON.stringify(v1)) }
    const { url, payments } = await site(t, (request, response) => request.pipe(response), ask)
    const body = new Blob(['Zürich']).stream()
    const response = await online().fetch(
      new Request(url, { method: 'POST', body, duplex: 'half' }),
    )
    assert.equal(await response.text(), 'Zürich')
    assert.equal(unbase64(payments[0].headers['x-payment']).x402Version, 1)
  })

  test('a 502, and a body that is cut short, are followed by the same payment', async (t) => {
    const partial = [{ 'content-length': 5 }, { 'content-type': 'Application/JSON; charset=utf-8' }]
    const { url, payments } = await site(t, (_, response, count) => {
      if (count === 1) response.writeHead(502).end()
      else if (count === 4) response.end('whole')
      else response.writeHead(200, partial[count - 2]).write('wh', () => response.destroy())
    })
    assert.equal(await (await online().fetch(url)).text(), 'whole')
    assert.equal(distinct(payments.map(({ payment }) => payment)), 1)
  })

  test("a failed settlement's reason is read from the receipt", async (t) => {
    const receipt = base64({ success: false, errorReason: 'insufficient_funds' })
    const { url } = await site(t, (_, out) =>
      out.writeHead(402, { 'payment-response': receipt }).end('{}'),
    )
    await failed(online().fetch(url), 'PAYMENT_REJECTED', { reason: 'insufficient_funds' })
  })

  test('a redirect neither evades the hosts, nor carries a payment, nor wins another', async (t) => {
    const second = await site(t, (_, response) => response.end())
    const away = (_, response) => response.writeHead(302, { location: second.url }).end()
    const [first, free] = [await site(t, away), await listen(away)]
    t.after(free.stop)
    await declined(online({ hosts: [free.url] }).fetch(free.url), 'HOST')
    const payer = online()
    assert.equal((await payer.fetch(first.url)).status, 402)
    assert.deepEqual([second.payments, await standing(payer)], [[], ['0.05', '0', '0.95']])
  })

  test('a 402 that holds no challenge, or one past 1 MiB, is handed over unpaid', async (t) => {
    for (const body of ['Pay up.', JSON.stringify({ ...v1, padding: 'x'.repeat(1 << 20) })]) {
      const { url } = await site(t, assert.fail, { body })
      assert.equal(await (await online().fetch(url)).text(), body)
    }
  })
})
