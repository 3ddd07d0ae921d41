import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { statSync } from 'node:fs'
import { join } from 'node:path'
import { after, test } from 'node:test'
import { promisify } from 'node:util'
import { Client as OlderClient } from '@modelcontextprotocol/sdk/client/index.js'
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import { createCheckoutAccess } from 'farebox/checkout'
import { sqliteStore } from 'farebox/sqlite'
import {
  connectAgent,
  operate,
  serve,
  unconfigured,
} from '../../../examples/demo/checkout-server.mjs'
import { startMerchant } from '../../../examples/merchant/merchant.mjs'
import { openForm } from '../../rig/form.mjs'
import { freePort } from '../../rig/http.mjs'
import { cli, python, root } from '../../rig/paths.mjs'
import { until } from '../../rig/wait.mjs'
import { newBuyer, PASSWORD, scratchFolder } from './support.mjs'

const run = promisify(execFile)
const database = join(scratchFolder(), 'state', 'checkout.db')
const env = { FAREBOX_CHECKOUT_STORE: database }
const merchant = await startMerchant()
const server = await serve(['--allow-private', merchant.url], env)
after(() => Promise.all([server.stop(), merchant.stop()]))
const access = createCheckoutAccess({ store: sqliteStore(database) })
const farebox = (line, input) => operate(line.split(' '), { env, input })

const post = (headers, body = '{"jsonrpc":"2.0","id":1,"method":"tools/list"}') =>
  fetch(`${server.url}/v1/mcp`, {
    method: 'POST',
    headers: {
      'content-type': 'application/json',
      accept: 'application/json, text/event-stream',
      ...headers,
    },
    body,
  })

async function addsMethod(key, password) {
  const { client, call } = await connectAgent(server.url, { 'x-api-key': key })
  const { url } = await call('add_payment_method').finally(() => client.close())
  return (await (await openForm(url)).submit({ password })).status === 303
}

test('a key is printed once, listed without its secret, and revoked at once', async () => {
  const created = await farebox('keys create --buyer Grace --label laptop')
  const [key, id] = /^fbx_buyer_(\w{16})_\w{64}(?=\n$)/.exec(created.stdout)
  assert.match(created.stderr, /farebox checkout password grace/)
  await farebox('password GRACE', `\ufeff${PASSWORD}\r\n`)
  assert.ok(await addsMethod(key, PASSWORD))

  assert.match((await farebox(`keys revoke ${id.toUpperCase()}`)).stderr, /for grace, is revoked/)
  assert.equal((await post({ 'x-api-key': key })).status, 401)
  const { stdout } = await farebox('keys list')
  assert.match(stdout, new RegExp(`^${id} +buyer +grace +set +[\\d-]+ +revoked +laptop$`, 'm'))
  assert.ok(!JSON.stringify([stdout, await access.listKeys()]).includes(key.slice(-64)))
  assert.equal(statSync(database).mode & 0o077, 0)
})

test('at a terminal, the password is asked for twice and never shown', async () => {
  const { key } = await access.createKey({ buyer: 'terminal' })
  const script = join(root, 'tests/checkout/server/type_password.py')
  const command = [process.execPath, cli, 'checkout', 'password', 'terminal']
  const options = { env: { ...process.env, ...unconfigured, ...env } }
  const type = async (...lines) =>
    (await run(python, [script, ...lines, ...command], options)).stdout
  assert.match(await type(PASSWORD, 'something else'), /two passwords differ/)
  const screen = await type(PASSWORD, PASSWORD)
  assert.match(screen, /New password: \s+Once more: \s+.*is set/s)
  assert.ok(await addsMethod(key, PASSWORD))
})

test('a mistake is named in one line, which holds no secret', async () => {
  const secretKey = { FAREBOX_STRIPE_SECRET_KEY: 'sk_test_hidden' }
  const redis = `redis://:hidden@127.0.0.1:${await freePort()}`
  for (const [line, message, more] of [
    ['keys create', /either a buyer's or the platform's/],
    ['keys create --buyer a:b', /A buyer's name has/],
    ['keys revoke 0000000000000000', /No key has that id/],
    ['password ada', /one line of 12 to 256 characters/],
    [`keys list --store ${redis}`, /Redis at 127.*ECONNREFUSED/],
    ['keys list --store mysql://hidden', /--store.*SQLite file/],
    ['serve --port 0 --public-url http://pay.example', /--public-url must be an HTTPS URL/],
    ['serve --port 0 --config absent.mjs', /--config.*could not be loaded/],
    [`serve --port ${new URL(server.url).port}`, /EADDRINUSE.*another --port/],
    ['serve --port 0', /FAREBOX_STRIPE_PUBLISHABLE_KEY is missing/, secretKey],
  ]) {
    const options = { env: { ...env, ...more, NODE_NO_WARNINGS: '1' }, input: 'hidden' }
    const { status, stdout, stderr } = await operate(line.split(' '), options)
    assert.match(stderr, message)
    assert.match(stderr, /^farebox: .*\n$/)
    assert.deepEqual([status, stdout, stderr.includes('hidden')], [1, '', false])
  }
})

test('/v1/mcp needs a key, and refuses other sites and large bodies', async () => {
  const { key } = await access.createKey({ buyer: 'ada' })
  const withKey = { 'x-api-key': key }
  assert.equal((await post({})).headers.get('www-authenticate'), 'Bearer realm="farebox"')
  assert.equal((await post({ 'x-api-key': `${key.slice(0, -64)}${'0'.repeat(64)}` })).status, 401)
  assert.equal((await post({ authorization: `bearer  ${key}` })).status, 200)
  assert.equal((await post({ ...withKey, origin: 'https://other.example' })).status, 403)
  assert.equal((await post(withKey, '{')).status, 400)
  assert.equal((await post(withKey, ' '.repeat((1 << 20) + 1))).status, 413)
})

test('both generations of MCP are served, and a platform key names its buyer', async () => {
  const { buyer, key } = await newBuyer(access)
  assert.ok(await addsMethod(key, PASSWORD))
  const platform = { 'x-api-key': (await access.createKey({ platform: true })).key }
  const newest = { versionNegotiation: { mode: { pin: '2026-07-28' } } }
  const agent = await connectAgent(server.url, { ...platform, 'farebox-buyer': buyer }, newest)
  const cards = await agent.call('list_payment_methods').finally(() => agent.client.close())
  assert.equal(cards.data.length, 1)

  const older = new OlderClient({ name: 'older', version: '1' })
  const requestInit = { headers: { ...platform, 'sapiom-tenant': buyer } }
  const endpoint = new URL('/v1/mcp', server.url)
  await older.connect(new StreamableHTTPClientTransport(endpoint, { requestInit }))
  assert.equal((await older.listTools()).tools.length, 10)
  const result = await older.callTool({ name: 'farebox_list_payment_methods' })
  await older.close()
  assert.deepEqual(result.structuredContent, cards)
})

test('on SIGTERM, the server answers what is under way and ends', async () => {
  const { key } = await access.createKey({ buyer: 'ada' })
  const { client, call } = await connectAgent(server.url, { 'x-api-key': key })
  const { arrived, release } = merchant.faults.hold('profile')
  const answer = call('check_transaction_compatibility', { domain: merchant.url })
  await arrived
  process.kill(server.pid, 'SIGTERM')
  await until(() => server.output().includes('Stopping'))
  release()
  assert.equal((await answer).status, 'supported')
  await client.close()
  assert.equal(await server.exited, 0)
})

test('the demo buys once, and ends by itself', async () => {
  const demo = ['examples/demo/main.mjs', 'checkout']
  const { stdout } = await run(process.execPath, demo, { cwd: root })
  assert.match(stdout, /with no password: HTTP 403.*payment_ready.*confirmed, as order_1/s)
  assert.match(stdout, /denied, recurring_limit_exceeded\nMerchant +has 1 order\n$/)
})
