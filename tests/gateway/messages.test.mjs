// MCP messages that no SDK would send or return.

import assert from 'node:assert/strict'
import { join } from 'node:path'
import { after, test } from 'node:test'
import { sign, startRig, until } from '../rig/index.mjs'
import { connect, rules, send, startGateway, textOf } from './gateway.mjs'

const rig = await startRig()
after(rig.stop)
const buyer = await rig.chain.newBuyer()

const serverOf = (name) => [
  '--',
  process.execPath,
  join(import.meta.dirname, `servers/${name}.mjs`),
]
const args = ['--shared', '--free', 'free', '--price', '*=0.01', ...serverOf('literal')]
const gateway = await startGateway(rig, args, { config: { allowedOrigins: ['HTTPS://App.test/'] } })

async function post(body, headers, { url } = gateway) {
  const all = { 'content-type': 'application/json', ...headers }
  const response = await send(url, '/mcp', { method: 'POST', headers: all, body })
  return { ...response, ...JSON.parse(response.text || '{}') }
}
const call = (params, ...rest) =>
  post(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":${params}}`, ...rest)

test('the upstream reads only what was judged', async () => {
  const { result } = await call(
    '{"name":"dear","Name":"dear","task":{},"_META":{"farebox/payment":1},"name":"free"}',
  )
  assert.deepEqual(JSON.parse(textOf(result)).params, { name: 'free' })
  assert.match(textOf((await call('{"name":"free","name":"dear"}')).result), /x402Version/)
  for (const name of ['"DEAR"', '"free\\u0000"', '["free"]', '"\\ud800"']) {
    assert.equal((await call(`{"name":${name}}`)).error.code, -32602, name)
  }
  const method = (name) =>
    post(`{"jsonrpc":"2.0","id":1,"method":"${name}","params":{"name":"dear"}}`)
  for (const name of ['Tools/Call', 'tasks/result', 'resources/list', 'own/method']) {
    assert.equal((await method(name)).error.code, -32601, name)
  }
})

test('integers past 2^53 cross unchanged, free or paid', async () => {
  const params = '"arguments":{"id":9007199254740993}'
  const payment = await sign(
    buyer,
    JSON.parse(textOf((await call(`{"name":"dear",${params}}`)).result)),
  )
  for (const name of ['free', 'dear']) {
    const { text, result } = await call(
      `{"name":"${name}",${params},"_meta":${JSON.stringify({ 'x402/payment': payment })}}`,
    )
    assert.ok(textOf(result).includes(params))
    assert.match(text, /"structuredContent":{"id":18446744073709551615}/)
  }
})

test('a JSON-RPC error, or a result that its client would refuse, costs nothing', async () => {
  const [mcp, earned] = [await connect(gateway.url), await gateway.earned()]
  assert.equal(textOf(await mcp.buy(buyer, 'invalid')), 'Bad arguments.')
  assert.match(textOf(await mcp.buy(buyer, 'owes')), /asked for a payment of its own/)
  assert.match(textOf(await mcp.buy(buyer, 'misfit')), /output schema/)
  assert.equal(await gateway.earned(), earned)
})

test('what is not one whole message is refused', async () => {
  const ping = '{"jsonrpc":"2.0","id":1,"method":"ping"}'
  const stateless =
    '{"name":"dear","_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}'
  const routing = {
    'mcp-protocol-version': '2026-07-28',
    'mcp-method': 'tools/call',
    'mcp-name': 'free',
  }
  for (const [{ status, error }, expected, words] of [
    [await post(`[${ping}]`), 400, /Batches/],
    [await post('{"jsonrpc":'), 400, /one JSON-RPC message/],
    [await post(ping, { 'content-type': 'text/plain' }), 415, /application\/json/],
    [await post(' '.repeat(5 << 20)), 413, /4 MiB/],
    [await post(ping, { 'mcp-session-id': 'made-up' }), 404, /no such session/],
    [await post('{"jsonrpc":"2.0","id":1,"result":{}}'), 400, /not open here/],
    [await call(stateless, routing), 400, /Mcp-Name header/],
    [await call(stateless.replace('2026', '2099'), routing), 400, /Unsupported protocol version/],
    [
      await call(`{"name":"free","arguments":{"a":${'['.repeat(50_000)}${']'.repeat(50_000)}}}`),
      200,
      /too deeply/,
    ],
  ]) {
    assert.equal(status, expected, error?.message)
    assert.match(error.message, words)
  }
  assert.deepEqual((await post(ping)).result, {})
})

test('a page of another site may call only if it is named', async () => {
  const rebound = { origin: 'http://evil.test', host: 'evil.test' }
  assert.equal((await call('{"name":"free"}', rebound)).code, 'origin_not_allowed')
  const origin = 'https://app.test'
  assert.equal(
    (await call('{"name":"free"}', { origin })).headers['access-control-allow-origin'],
    origin,
  )
  const headers = {
    origin,
    'access-control-request-method': 'POST',
    'access-control-request-headers': 'mcp-name',
  }
  const preflight = await send(gateway.url, '/mcp', { method: 'OPTIONS', headers })
  assert.deepEqual(
    [preflight.status, preflight.headers['access-control-allow-headers']],
    [204, 'mcp-name'],
  )
})

test("a free call cannot finish a paid one that waits for its buyer's answer", async () => {
  const asking = await startGateway(rig, [
    ...rules('price', 'ask=0.01'),
    '--free',
    'peek',
    ...serverOf('sessions'),
  ])
  const _meta = {
    'io.modelcontextprotocol/protocolVersion': '2026-07-28',
    'io.modelcontextprotocol/clientCapabilities': { elicitation: {} },
  }
  async function round(name, more, payment) {
    const headers = {
      'mcp-protocol-version': '2026-07-28',
      'mcp-method': 'tools/call',
      'mcp-name': name,
    }
    const params = {
      name,
      arguments: { word: 'Who?' },
      ...more,
      _meta: { ..._meta, 'x402/payment': payment },
    }
    return (await call(JSON.stringify(params), headers, asking)).result
  }
  const payment = await sign(buyer, (await round('ask')).structuredContent)
  const { requestState, inputRequests } = await round('ask', {}, payment)
  const inputResponses = {
    [Object.keys(inputRequests)[0]]: { action: 'accept', content: { name: 'Ann' } },
  }
  assert.doesNotMatch(textOf(await round('peek', { requestState, inputResponses })), /Ann/)
  assert.match(textOf(await round('ask', { requestState, inputResponses })), /x402Version/)
  assert.equal(await asking.earned(), 0)
  assert.equal(
    textOf(await round('ask', { requestState, inputResponses }, payment)),
    '{"name":"Ann"}',
  )
  assert.equal(await asking.earned(), 10_000)
})

test('the OpenAPI document has an offer for each paid tool', async () => {
  const { paths } = await (await fetch(gateway.at('/openapi.json'))).json()
  const { offers } = paths['/mcp'].post['x-payment-info']
  assert.deepEqual(
    offers.map(({ amount }) => amount),
    Array(4).fill('10000'),
  )
  assert.match(offers[0].description, /^0.01 USDC for dear,/)
})

test('a message that is too deep to pass on is dropped, and the gateway goes on', async () => {
  const own = await startGateway(rig, ['--free', 'free', '--price', '*=1', ...serverOf('literal')])
  const params = { name: 'free', arguments: { log: '['.repeat(1e4) + ']'.repeat(1e4) } }
  const headers = {
    'content-type': 'application/json',
    accept: 'application/json, text/event-stream',
    'mcp-session-id': `${'a'.repeat(32)}.`,
  }
  const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params })
  assert.match((await send(own.url, '/mcp', { method: 'POST', headers, body })).text, /"result"/)
  await until(() => own.output().includes('could not be passed on'))
})
