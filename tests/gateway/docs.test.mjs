// Sells three servers that others wrote, with the manual's commands, on the sandbox.

import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { after, test } from 'node:test'
import { promisify } from 'node:util'
import { createPayer } from 'farebox'
import { privateKeyToAccount } from 'viem/accounts'
import { openDoc } from '../rig/docs.mjs'
import {
  cli,
  freePort,
  listen,
  newDataFolder,
  python,
  pythonMcp1,
  sendJson,
  startChild,
  startServer,
  until,
} from '../rig/index.mjs'
import {
  connect,
  decoded,
  EVERYTHING,
  fetchAs,
  receiptOf,
  saved,
  startGateway,
  textOf,
} from './gateway.mjs'

const args = [cli, 'sandbox', '--json', '--port', '0', '--rpc-port', '0']
const sandbox = await startChild(process.execPath, args, { ready: /^{.*}\n/m })
after(sandbox.stop)
const {
  payTo,
  facilitator,
  rpcUrl,
  buyer: { address, privateKey: key },
} = JSON.parse(sandbox.match[0])
const buyer = { account: privateKeyToAccount(key) }
const rig = { facilitator: { url: facilitator }, chain: { rpcUrl } }
const { example, save } = openDoc('docs/gateway.md')

/** An edit that missed would leave an example reaching for a registry or a fixed port. */
async function run(t, heading, edits, cwd) {
  const all = [
    ['farebox serve', `exec "${process.execPath}" "${cli}" serve --port 0`],
    ['http://127.0.0.1:4020', facilitator],
    ['http://127.0.0.1:8545', rpcUrl],
  ]
  const line = [...edits, ...all].reduce(
    (text, [from, to]) => {
      assert.ok(text.includes(from), `The example has no ${from}`)
      return text.replaceAll(from, to)
    },
    example(heading, 'sh'),
  )
  const gateway = await startServer('sh', ['-c', line], { cwd, ready: /^Listening on (\S+)\n/m })
  t.after(gateway.stop)
  return gateway
}

async function buyWithPython(url, tool, args) {
  const words = [join(import.meta.dirname, 'buyer.py'), key, url, tool, JSON.stringify(args)]
  return JSON.parse((await promisify(execFile)(pythonMcp1, words)).stdout)
}

const NPX = 'npx @modelcontextprotocol/server-everything'

test('server-everything', async (t) => {
  const { url, output } = await run(t, 'An MCP server', [
    [NPX, `"${process.execPath}" "${EVERYTHING}"`],
  ])
  assert.match(output(), /get-sum +0\.01 USDC\n +echo +free/)
  const bought = await buyWithPython(url, 'get-sum', { a: 2, b: 3 })
  assert.equal(textOf(bought), 'The sum of 2 and 3 is 5.')
  assert.equal(receiptOf(bought).payer, address)

  const mcp = await connect(url, { stateless: true })
  const prices = mcp.tools.map(({ name, _meta }) => [
    name,
    _meta?.['farebox/price'].accepts[0].amount,
  ])
  assert.deepEqual(prices, [
    ['echo', undefined],
    ['get-sum', '10000'],
  ])
  assert.equal(textOf(await mcp.call('echo', { message: 'hi' })), 'Echo: hi')
  await assert.rejects(mcp.call('get-env'), /No tool of that name/)
})

test('mcp-server-time', async (t) => {
  const edits = [
    [NPX, `"${python}" -m mcp_server_time`],
    ['get-sum=0.01 --free echo', 'get_current_time=0.01'],
  ]
  const { url } = await run(t, 'An MCP server', edits)
  const args = { timezone: 'Europe/Oslo' }
  const stateless = await connect(url, { stateless: true })
  // One that answers questions gets a session of the server's own.
  const asking = await connect(url, { name: 'Ann' })
  for (const result of [
    await buyWithPython(url, 'get_current_time', args),
    await stateless.buy(buyer, 'get_current_time', args),
    await asking.buy(buyer, 'get_current_time', args),
  ]) {
    assert.equal(JSON.parse(textOf(result)).timezone, 'Europe/Oslo')
    assert.equal(receiptOf(result).payer, address)
  }
})

test('python -m http.server', async (t) => {
  const [folder, port] = [newDataFolder(), await freePort()]
  mkdirSync(join(folder, 'reports/2026'), { recursive: true })
  writeFileSync(join(folder, 'reports/2026/index.html'), 'A good year.')
  writeFileSync(join(folder, 'about.txt'), 'About us.')
  const edits = [
    ['python -m', `"${python}" -m`],
    ['8000', `${port}`],
  ]
  const { url, output, stop } = await run(t, 'An HTTP API', edits, folder)
  assert.match(output(), /Paid to +0x\w{40} on eip155:84532/)
  assert.equal(await (await fetch(`${url}/about.txt`)).text(), 'About us.')
  assert.equal((await fetch(`${url}/reports/2026/index.html`)).status, 402)

  // The server redirects a folder to its trailing slash, which the one payment follows.
  const response = await fetchAs(buyer)(`${url}/reports/2026`)
  assert.deepEqual([response.url, await response.text()], [`${url}/reports/2026/`, 'A good year.'])
  assert.equal(decoded(response.headers.get('payment-response')).payer, address)
  const missing = await fetchAs(buyer)(`${url}/reports/2027`)
  assert.deepEqual([missing.status, missing.headers.get('payment-response')], [404, null])

  // That is a SIGKILL, which must not leave the files served free.
  await stop()
  await until(() =>
    fetch(`http://127.0.0.1:${port}`).then(
      () => false,
      () => true,
    ),
  )
})

const echo = await listen(({ headers }, response) => sendJson(response, 200, headers))
after(echo.stop)

test('the JSON file, as Notepad saves it', async () => {
  const text = `\ufeff${example('Options', 'json').replace('http://127.0.0.1:8000', echo.url).replaceAll('\n', '\r\n')}`
  const env = { UPSTREAM_TOKEN: 'sesame\r\n', PAY_TO: payTo }
  const { at } = await startGateway(rig, ['--config', saved('farebox.json', text)], { env })
  assert.equal(
    (await (await fetchAs(buyer)(at('/reports/1'))).json()).authorization,
    'Bearer sesame',
  )

  const policy = { chains: ['base-sepolia'], maxAmount: '1', maxTotal: '5' }
  const payer = createPayer({ key, rpcUrl, policy })
  const seen = async () => (await payer.fetch(at('/feed'))).json()
  const [first, second] = [await seen(), await seen()]
  assert.deepEqual(
    [first['farebox-pass'], second['farebox-pass'], second['farebox-payer']],
    [undefined, 'true', address],
  )
  assert.equal((await payer.budget()).spent, '1')
})

test('the module', async () => {
  const config = save('mjs', example('Prices that', 'js'))
  const { at } = await startGateway(rig, [echo.url, '--config', config], {
    env: { CUSTOMER_KEYS: 'k1,k2' },
  })
  const withKey = (key) => fetch(at('/reports/1'), { headers: { 'x-api-key': key } })
  assert.deepEqual([(await withKey('k2')).status, (await withKey('k3')).status], [200, 402])
  assert.equal((await (await fetchAs(buyer)(at('/reports/1'))).json())['farebox-payer'], address)
})
