// What an operator relies on: replicas, draining, rates, health, metrics and refunds.

import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { after, test } from 'node:test'
import { promisify } from 'node:util'
import { createPayer } from 'farebox'
import {
  cli,
  listen,
  newAddress,
  newDataFolder,
  startPostgres,
  startRedis,
  startRig,
  until,
} from '../rig/index.mjs'
import {
  connect,
  fetchAs,
  paymentFor,
  receiptOf,
  rules,
  send,
  startGateway,
  textOf,
} from './gateway.mjs'

const rig = await startRig()
after(rig.stop)
const buyer = await rig.chain.newBuyer()

const held = []
let runs = 0
const upstream = await listen(({ url, headers }, response) => {
  if (url.endsWith('/hold')) return held.push(response)
  response
    .writeHead(url.endsWith('/fail') ? 500 : 200)
    .end(url === '/free' ? headers['x-forwarded-for'] : `Run ${++runs}`)
})
after(upstream.stop)

const API = [
  upstream.url,
  ...rules('price', 'GET /paid/*=0.05'),
  ...rules('free', 'GET /free', 'GET /say/"hi"'),
]
const MCP = [
  ...rules('price', 'show=0.01', 'ask=0.01'),
  '--',
  process.execPath,
  join(import.meta.dirname, 'servers/sessions.mjs'),
]

async function salesIn(store) {
  const { stdout } = await promisify(execFile)(process.execPath, [
    cli,
    'sales',
    '--json',
    '--store',
    store,
  ])
  return JSON.parse(stdout).sales
}

async function startReplicas(args, store) {
  const payTo = newAddress()
  const start = () =>
    startGateway(rig, ['--origin', 'https://shop.test', ...args], {
      payTo,
      env: { FAREBOX_STORE: store },
    })
  return Promise.all([start(), start()])
}

test('replicas on PostgreSQL run copies of one payment once', async (t) => {
  const postgres = await startPostgres()
  t.after(postgres.stop)
  const replicas = await startReplicas(API, postgres.url)
  const [headers, before] = [await paymentFor(buyer, replicas[0].at('/paid/a')), runs]
  const copies = [...replicas, ...replicas, ...replicas].map(async ({ at }) =>
    (await fetch(at('/paid/a'), { headers })).text(),
  )
  assert.deepEqual(await Promise.all(copies), Array(6).fill(`Run ${before + 1}`))
  assert.equal(await replicas[0].earned(), 50_000)
  assert.deepEqual(
    (await salesIn(postgres.url)).map(({ tool, state }) => [tool, state]),
    [['GET /paid/*', 'delivered']],
  )
})

test('replicas on Redis serve MCP behind a balancer that takes turns', async (t) => {
  const redis = await startRedis()
  t.after(redis.stop)
  const replicas = await startReplicas(MCP, redis.url)
  let turn = 0
  const balanced = (_, init) => fetch(replicas[turn++ % 2].url, init)
  const withSession = await connect(replicas[0].url, { fetch: balanced })
  const params = await withSession.withPayment(buyer, 'show')
  const [first, again] = [await withSession.send(params), await withSession.send(params)]
  assert.ok(receiptOf(first))
  assert.equal(textOf(again), textOf(first))

  const stateless = await connect(replicas[0].url, {
    fetch: balanced,
    stateless: true,
    name: 'Ann',
  })
  assert.equal(textOf(await stateless.buy(buyer, 'ask', { word: 'Who?' })), '{"name":"Ann"}')
  assert.deepEqual([stateless.heard.length, await replicas[0].earned()], [1, 20_000])

  const health = async () => (await fetch(replicas[0].at('/_farebox/health'))).json()
  assert.deepEqual(await health(), { ok: true, upstream: true, store: true })
  await redis.stop()
  await until(async () => !(await health()).store)
})

test('SIGTERM lets a run and its settlement finish, and fails what will not for nothing', async () => {
  const store = join(newDataFolder(), 'books.db')
  const gateway = await startGateway(rig, [...API, '--store', store])
  const buy = () => fetchAs(buyer)(gateway.at('/paid/hold'))
  const [finishing, source] = [buy(), await until(() => held.shift())]
  const [stuck] = [buy(), await until(() => held.shift())]
  process.kill(gateway.pid, 'SIGTERM')
  await until(() => gateway.output().includes('Stopping'))
  await assert.rejects(send(gateway.url, '/free', { agent: false }), { code: 'ECONNREFUSED' })

  const settlement = rig.facilitator.hold()
  source.end('In time.')
  await settlement.arrived
  // A second signal ends the wait for the upstream, but not for the money.
  process.kill(gateway.pid, 'SIGTERM')
  assert.equal((await stuck).status, 502)
  settlement.release()
  assert.equal(await (await finishing).text(), 'In time.')
  assert.deepEqual([await gateway.exited, await gateway.earned()], [0, 50_000])
  assert.deepEqual((await salesIn(store)).map(({ state }) => state).sort(), ['delivered', 'failed'])
})

test("SIGTERM ends an MCP server's streams and processes", async () => {
  const gateway = await startGateway(rig, MCP, { config: { drainSeconds: 3600 } })
  const { pid } = JSON.parse(textOf(await (await connect(gateway.url)).buy(buyer, 'show')))
  process.kill(gateway.pid, 'SIGTERM')
  assert.equal(await gateway.exited, 0)
  assert.throws(() => process.kill(pid, 0), { code: 'ESRCH' })
})

test('a rate is counted by what the proxy saw, and apart for those who pay', async () => {
  const { url, at } = await startGateway(rig, [...API, '--rate-limit', '2', '--proxies', '1'])
  const from = (forwarded, path = '/free', more = {}) =>
    send(url, path, { headers: { 'x-forwarded-for': forwarded, ...more } })
  const payment = await paymentFor(buyer, at('/paid/a'))
  const claims = [
    await from('1.1.1.1, 10.0.0.1'),
    await from('2.2.2.2, 10.0.0.1'),
    await from('3.3.3.3, 10.0.0.1'),
  ]
  assert.deepEqual(
    claims.map(({ status }) => status),
    [200, 200, 429],
  )
  assert.deepEqual([claims[0].text, (await from('10.0.0.2')).status], ['10.0.0.1', 200])
  assert.equal((await from('10.0.0.1', '/_farebox/health')).status, 200)

  const collect = () => from('10.0.0.1', '/paid/a', payment)
  const [first, second, { status, headers }] = [await collect(), await collect(), await collect()]
  assert.deepEqual([first.status, second.text], [200, first.text])
  assert.deepEqual(
    [status, headers['farebox-status'], headers['x-should-retry']],
    [429, 'retry_later', 'false'],
  )
})

test("Farebox's payer keeps a payment that the rate limit turned away", async () => {
  const gateway = await startGateway(rig, [...API, '--rate-limit', '30'])
  const junk = () => send(gateway.url, '/paid/a', { headers: { 'payment-signature': 'junk' } })
  const sent = []
  async function crowded(url, init) {
    const payment = new Headers(init.headers).get('payment-signature')
    if (payment && sent.push(payment) === 1)
      await until(async () => (await junk()).status === 429, { everyMs: 0 })
    return fetch(url, init)
  }
  const payer = createPayer({
    key: buyer.key,
    rpcUrl: rig.chain.rpcUrl,
    policy: { chains: ['base-sepolia'] },
    fetch: crowded,
  })
  assert.equal((await payer.fetch(gateway.at('/paid/a'))).status, 200)
  assert.deepEqual([new Set(sent).size, await gateway.earned()], [1, 50_000])
})

test('without --proxies, a forwarded address is not believed', async () => {
  const { url, output } = await startGateway(rig, API)
  assert.equal(
    (await send(url, '/free', { headers: { 'x-forwarded-for': '1.1.1.1' } })).text,
    '127.0.0.1',
  )
  await until(() => output().includes('set --proxies 1'))
})

test('metrics need their token, and count revenue in whole units', async () => {
  const gateway = await startGateway(rig, API)
  for (const path of ['/paid/a', '/paid/fail', '/say/"hi"', '/unknown'])
    await (await fetchAs(buyer)(gateway.at(path))).text()
  const lines = (await gateway.metrics()).split('\n')
  for (const line of [
    `farebox_revenue_units_total{tool="GET /paid/*",network="eip155:84532",asset="${rig.chain.token.address}"} 50000`,
    'farebox_requests_total{rule="GET /paid/*",outcome="challenged"} 2',
    'farebox_requests_total{rule="GET /paid/*",outcome="paid"} 1',
    'farebox_requests_total{rule="GET /paid/*",outcome="failed"} 1',
    'farebox_requests_total{rule="GET /say/\\"hi\\"",outcome="free"} 1',
    'farebox_requests_total{rule="",outcome="refused"} 1',
    'farebox_request_seconds_bucket{rule="GET /paid/*",le="+Inf"} 4',
  ]) {
    assert.ok(lines.includes(line), `${line} is not in\n${lines.join('\n')}`)
  }
  const tokenless = await startGateway(rig, API, { env: { FAREBOX_METRICS_TOKEN: '' } })
  for (const { at } of [gateway, tokenless]) {
    assert.equal(
      (await fetch(at('/_farebox/metrics'), { headers: { authorization: 'Bearer ' } })).status,
      401,
    )
  }
})

test('with --flow upfront a failure is owed, and is refunded', async () => {
  const [wallet, unlucky] = [await rig.chain.newBuyer(), await rig.chain.newBuyer()]
  // biome-ignore lint/suspicious/noTemplateCurlyInString: it is the file's own way to name a variable.
  const config = { refunds: { key: '${REFUND_KEY}', afterSeconds: 0 } }
  const gateway = await startGateway(rig, [...API, '--flow', 'upfront'], {
    config,
    env: { REFUND_KEY: wallet.key },
  })
  assert.equal((await fetchAs(unlucky)(gateway.at('/paid/fail'))).status, 500)
  assert.equal(await gateway.earned(), 50_000)
  await until(
    async () =>
      (await rig.chain.transfers({ from: wallet.address, to: unlucky.address })).length === 1,
  )
})

test('the wasm engine sells a route and a tool', async () => {
  const [api, mcp] = await Promise.all(
    [API, MCP].map((args) => startGateway(rig, args, { node: ['--no-addons'] })),
  )
  assert.equal((await fetchAs(buyer)(api.at('/paid/a'))).status, 200)
  assert.ok(receiptOf(await (await connect(mcp.url)).buy(buyer, 'show')))
})

test('a wrong facilitator, and a rule that only looks like a wildcard, are reported at start', async () => {
  const wrong = { ...rig, facilitator: { url: 'http://127.0.0.1:1' } }
  const { output } = await startGateway(wrong, ['http://127.0.0.1:1', '--price', '/a/=1'])
  await until(() => output().includes('A check at start failed. facilitator'))
  assert.match(output(), /"\/a\/=1" is for that very path alone/)
})
