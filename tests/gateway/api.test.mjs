// An HTTP API behind the gateway, bought by the official `fetch`, which never sends a payment twice.

import assert from 'node:assert/strict'
import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { join } from 'node:path'
import { Readable } from 'node:stream'
import { after, test } from 'node:test'
import { openBooks } from 'farebox'
import { sqliteStore } from 'farebox/sqlite'
import { channelBuyer } from '../rig/channels/index.mjs'
import { faults, listen, newDataFolder, sendJson, startRig, until } from '../rig/index.mjs'
import { decoded, fetchAs, paymentFor, rules, send, startGateway } from './gateway.mjs'

const rig = await startRig()
after(rig.stop)
const buyer = await rig.chain.newBuyer()
const buy = fetchAs(buyer)

const BLOCK = Buffer.alloc(1 << 16, 'farebox')
const BLOCKS = 1024
/** The responses that the test ends itself, and how much of a large body has been written. */
const [held, written] = [[], { blocks: 0 }]

function* blocks() {
  for (written.blocks = 0; written.blocks < BLOCKS; written.blocks++) yield BLOCK
}

const upstream = await listen(async (request, response) => {
  const { pathname, searchParams } = new URL(request.url, 'http://upstream')
  const { status = 200, ...headers } = Object.fromEntries(searchParams)
  const body = `${Buffer.concat(await request.toArray())}`
  const act = {
    hold: () => held.push(response),
    drop: () => request.socket.destroy(),
    half: () =>
      response
        .writeHead(200, { 'content-length': 9 })
        .write('half', () => request.socket.destroy()),
    chunk: () =>
      response
        .writeHead(200, { 'content-type': 'application/json' })
        .write('{"a":', () => setTimeout(() => request.socket.destroy(), 300)),
    large: () => Readable.from(blocks()).pipe(response.writeHead(200, headers)),
  }[pathname.split('/').at(-1)]
  if (act) return act()
  for (const [name, value] of Object.entries(headers)) response.setHeader(name, value)
  sendJson(response, Number(status), {
    method: request.method,
    url: request.url,
    headers: request.headers,
    body,
  })
})
after(upstream.stop)

const RULES = [
  upstream.url,
  ...rules('free', '/free/*'),
  ...rules('price', '/paid/* = $0.05', 'get /cheap/*=0.01', 'GET /dear=1'),
]
const store = join(newDataFolder(), 'books.db')
const env = { FAREBOX_UPSTREAM_HEADERS: 'Authorization: Bearer sesame\r\nX-Tenant: 7' }
const gateway = await startGateway(rig, [...RULES, '--store', store], { env })
const { at } = gateway
const books = openBooks({ store: sqliteStore(store) })

async function earnedBy(work, from = gateway) {
  const before = await from.earned()
  await work()
  await until(async () => (await from.gauge('requests_in_flight')) === 1)
  return (await from.earned()) - before
}

const nextHeld = () => until(() => held.shift())

test('the upstream is told the payer, and nothing that a buyer made up', async () => {
  const forged = {
    'farebox-payer': 'me',
    Farebox_Payer: 'me',
    'farebox.idempotency.key': 'me',
    x_forwarded_for: 'me',
    'x-forwarded-host': 'me',
    authorization: 'me',
    x_tenant: 'me',
    connection: 'farebox-payer, authorization, x-hop',
    'x-hop': 'me',
  }
  const init = { method: 'POST', body: 'a body' }
  const payment = await paymentFor(buyer, at('/paid/a'), init)
  const paid = await send(gateway.url, '//paid/%61', {
    ...init,
    headers: { ...forged, ...payment },
  })
  const free = await send(gateway.url, '/free/a', { ...init, headers: { ...forged, ...payment } })
  const [sale] = (await books.sales()).sales
  assert.deepEqual([sale.tool, sale.state, sale.amount], ['POST /paid/*', 'delivered', '50000'])

  for (const [response, path, payer, key] of [
    [paid, '/paid/a', buyer.address, sale.id],
    [free, '/free/a'],
  ]) {
    const { url, headers, body } = JSON.parse(response.text)
    assert.deepEqual(
      [url, body, headers.authorization, headers['x-tenant']],
      [path, 'a body', 'Bearer sesame', '7'],
    )
    assert.deepEqual([headers['farebox-payer'], headers['farebox-idempotency-key']], [payer, key])
    assert.doesNotMatch(JSON.stringify(headers), /"me"|payment/)
  }
  assert.doesNotMatch(gateway.output(), /sesame/)
})

test("the upstream's failures cost nothing, and its own 402 is never shown", async () => {
  const challenge = 'status=402&payment-required=e30=&www-authenticate=Payment id=1'
  const earned = await earnedBy(async () => {
    for (const [path, status] of [
      ['/paid/a?status=404', 404],
      ['/paid/a?status=503', 503],
      ['/paid/drop', 502],
      [`/paid/a?${challenge}`, 502],
      [`/free/a?${challenge}`, 502],
      ['/paid/half', 500],
    ]) {
      const { status: seen, headers } = await buy(at(path))
      assert.deepEqual(
        [seen, headers.get('payment-required'), headers.get('www-authenticate')],
        [status, null, null],
        path,
      )
    }
    const forging = await fetch(at('/free/a?payment-response=e30=&farebox-status=x'))
    assert.deepEqual(
      [forging.headers.get('payment-response'), forging.headers.get('farebox-status')],
      [null, null],
    )
  })
  assert.equal(earned, 0)
})

test('a time-out costs nothing, by the setting or by the deadline of the payment', async () => {
  for (const config of [{ timeoutSeconds: 1 }, { maxTimeoutSeconds: 11 }]) {
    const impatient = await startGateway(rig, RULES, { config })
    const response = await buy(impatient.at('/paid/hold'))
    assert.deepEqual([response.status, (await response.json()).code], [504, 'upstream_timeout'])
    assert.equal(await impatient.earned(), 0)
    await until(() => held[0].closed && held.shift())
  }
})

test("the upstream's time-outs do not use up a buyer's cancellations", async () => {
  const impatient = await startGateway(rig, RULES, { config: { maxTimeoutSeconds: 13 } })
  const all = await Promise.all(Array.from({ length: 10 }, () => buy(impatient.at('/paid/hold'))))
  assert.deepEqual(new Set(all.map(({ status }) => status)), new Set([504]))
  assert.equal(await impatient.earned(), 0)
  held.length = 0
})

test('a document that breaks off costs nothing, with or without a length', async () => {
  const work = async () => assert.equal((await buy(at('/paid/chunk'))).status, 502)
  assert.equal(await earnedBy(work), 0)
})

test('a body that the upstream leaves unread is never taken for a request', async () => {
  const { text } = await send(gateway.url, '/free/a', { method: 'POST', body: 'GET /dear' })
  assert.equal(JSON.parse(text).headers.connection, 'close')
})

test('no result leaves if the settlement fails', async () => {
  rig.facilitator.inject(faults.refuse('insufficient_funds'), { endpoint: 'settle' })
  const response = await buy(at('/paid/large'))
  assert.equal(response.status, 402)
  assert.doesNotMatch(await response.text(), /fareboxfarebox/)
})

test('a redirect costs one payment at most, and never names the upstream', async () => {
  const outcomeOf = async (from, status, to, init) => {
    let response
    const path = `${from}?status=${status}&location=${upstream.url}${to}`
    const earned = await earnedBy(async () => {
      response = await buy(at(path), init)
    })
    const { url, code } = await response.json()
    return [response.status, code ?? url.split('?')[0], response.headers.get('location'), earned]
  }
  const post = { method: 'POST', body: 'work' }
  assert.deepEqual(await outcomeOf('/paid/a', 302, '/cheap/b'), [200, '/cheap/b', null, 50_000])
  assert.deepEqual(await outcomeOf('/paid/a', 307, '/paid/b', post), [200, '/paid/b', null, 50_000])
  assert.deepEqual(await outcomeOf('/paid/a', 302, '/free/b'), [200, '/free/b', null, 50_000])
  assert.deepEqual(await outcomeOf('/paid/a', 302, '/free/drop'), [502, 'upstream_failed', null, 0])
  assert.deepEqual(await outcomeOf('/cheap/a', 302, '/dear'), [
    502,
    'upstream_redirect',
    '/dear',
    0,
  ])
  assert.deepEqual(await outcomeOf('/paid/a', 303, '/dear', post), [
    200,
    '/paid/a',
    '/dear',
    50_000,
  ])
  assert.deepEqual(await outcomeOf('/free/a', 302, '/cheap/b', { redirect: 'manual' }), [
    302,
    '/free/a',
    '/cheap/b',
    0,
  ])
  const { headers } = await fetch(at(`/free/a?link=<${upstream.url}/free/b>; rel=next`))
  assert.equal(headers.get('link'), '</free/b>; rel=next')
})

for (const [kind, price] of [
  ['free', 0],
  ['paid', 50_000],
]) {
  test(`a ${kind} stream flows as it is written, and ends when its buyer leaves`, async () => {
    const earned = await earnedBy(async () => {
      const coming = buy(at(`/${kind}/hold`))
      const source = await nextHeld()
      source.writeHead(200, { 'content-type': 'text/event-stream' }).write('data: 1\n\n')
      const reader = (await coming).body.pipeThrough(new TextDecoderStream()).getReader()
      assert.equal((await reader.read()).value, 'data: 1\n\n')
      source.write('data: 2\n\n')
      assert.equal((await reader.read()).value, 'data: 2\n\n')
      await Promise.all([once(source, 'close'), reader.cancel()])
    })
    assert.equal(earned, price)
  })

  test(`a large ${kind} body arrives whole, and is read no faster than its buyer reads`, async () => {
    const response = await buy(at(`/${kind}/large?content-length=${BLOCK.length * BLOCKS}`))
    const [hash, expected] = [createHash('sha1'), createHash('sha1')]
    let [read, mostAhead] = [0, 0]
    for await (const chunk of response.body) {
      if (read === 0) for (let turn = 0; turn < 50; turn++) await gateway.metrics()
      read += chunk.length
      mostAhead = Math.max(mostAhead, written.blocks * BLOCK.length - read)
      hash.update(chunk)
    }
    for (const block of blocks()) expected.update(block)
    assert.equal(hash.digest('hex'), expected.digest('hex'))
    assert.ok(mostAhead < read / 2, `${mostAhead} bytes were on their way`)
  })
}

test('a paid stream that breaks off is seen to, and is owed', async () => {
  const coming = buy(at('/paid/hold'))
  const source = await nextHeld()
  source.write('The start')
  const response = await coming
  source.destroy()
  await assert.rejects(response.text())
  await until(async () => (await books.sales({ state: 'owed' })).sales.length === 1)
})

test('a wallet may hang up eight times for nothing, and then pays and can collect', async () => {
  const quitter = await rig.chain.newBuyer()
  async function hangUp() {
    const [leave, headers] = [new AbortController(), await paymentFor(quitter, at('/paid/hold'))]
    const gone = assert.rejects(fetch(at('/paid/hold'), { headers, signal: leave.signal }))
    const source = await nextHeld()
    leave.abort()
    await gone
    return { source, headers }
  }
  const earned = await earnedBy(async () => {
    for (let count = 0; count < 8; count++) {
      const { source } = await hangUp()
      await until(() => source.closed)
    }
  })
  assert.equal(earned, 0)

  const { source, headers } = await hangUp()
  await gateway.metrics()
  source.end('Done anyway.')
  await until(
    async () => (await books.sales({ state: 'owed', payer: quitter.address })).sales.length === 1,
  )
  assert.equal(await (await fetch(at('/paid/hold'), { headers })).text(), 'Done anyway.')
})

test('with upto, the upstream says what was used, in a header or a trailer', async () => {
  await rig.chain.approvePermit2(buyer)
  const metered = await startGateway(rig, RULES, { config: { upto: true } })
  const header = await buy(metered.at('/paid/a?farebox-charge=0.002'))
  assert.equal(header.headers.get('farebox-charge'), null)
  assert.equal((await header.json()).headers['farebox-max-amount'], '50000')
  assert.equal(decoded(header.headers.get('payment-response')).amount, '2000')

  async function stream(end) {
    const coming = buy(metered.at('/paid/hold'))
    const source = await nextHeld()
    source.write('The start')
    await end(source, await coming)
  }
  await stream((source, response) => {
    source.addTrailers({ 'farebox-charge': '300 units' })
    source.end()
    return response.text()
  })
  assert.equal(await metered.earned(), 2300)
  await stream((_, response) => response.body.cancel())
  await until(async () => (await metered.earned()) === 52_300)
})

test('a channel pays for many calls with one deposit', async () => {
  const { at } = await startGateway(rig, RULES, { config: { channels: true } })
  const onChannel = channelBuyer(rig.chain, await rig.chain.newBuyer(), { deposit: 500_000 })
  for (const query of ['', '?farebox-charge=0.001', '?status=500', '']) {
    assert.equal((await onChannel.fetch(at(`/paid/a${query}`))).ok, query !== '?status=500')
  }
  assert.equal(onChannel.payments.at(-1).payload.voucher.maxClaimableAmount, '101000')
  assert.equal((await rig.chain.channels.state(onChannel.config())).balance, 500_000n)
})

test('the OpenAPI document has each rule and its price', async () => {
  const { openapi, servers, paths } = await (await fetch(at('/openapi.json'))).json()
  assert.deepEqual([openapi, servers], ['3.1.0', [{ url: gateway.url }]])
  assert.deepEqual(Object.keys(paths).sort(), [
    '/cheap/{rest.of.path}',
    '/dear',
    '/free/{rest.of.path}',
    '/paid/{rest.of.path}',
  ])
  const [{ description, ...offer }] = paths['/dear'].get['x-payment-info'].offers
  assert.deepEqual(offer, {
    intent: 'charge',
    method: 'x402',
    amount: '1000000',
    currency: rig.chain.token.address,
  })
  assert.equal(description, '1 USDC, by exact on eip155:84532')
  assert.ok(paths['/dear'].get.responses[402])
  assert.equal(paths['/free/{rest.of.path}'].post['x-payment-info'], undefined)
})
