import assert from 'node:assert/strict'
import { createHash, generateKeyPairSync } from 'node:crypto'
import { join } from 'node:path'
import { test } from 'node:test'
import { memoryStore } from 'farebox'
import { startServer } from '../../rig/child.mjs'
import { python } from '../../rig/paths.mjs'
import { assertFails, keep, startPlatform, visit } from './support.mjs'

const keysOf = async (platform) => (await platform.profile('2026-04-08')).signing_keys

async function startSpck(scenario, platform) {
  const script = join(import.meta.dirname, 'spck_merchant.py')
  const keys = JSON.stringify(await keysOf(platform))
  return (await keep(startServer(python, [script, scenario, keys]))).url
}

test('spck-conformance accepts our signatures, and no others', async () => {
  const store = memoryStore()
  const platform = await startPlatform({ store })
  const url = await startSpck('conformant', platform)
  const ucp = platform.at(url)
  const checkout = await ucp.create()
  assert.equal(checkout.status, 'incomplete')
  assert.equal(checkout.totals_mismatch, false)

  // Its answer to a complete is no whole checkout, so this looks at the answer itself.
  const statuses = []
  const fetchNoting = async (address, init) => {
    const response = await fetch(address, init)
    statuses.push(response.status)
    return response
  }
  const noted = (await startPlatform({ store, fetch: fetchNoting })).at(url)
  await noted.complete(checkout)
  await noted.cancel(checkout.id)
  assert.deepEqual(statuses, [200, 404], 'it has no cancel, but checks the signature first')

  const unauthorized = { kind: 'refused', httpStatus: 401 }
  assertFails(await (await startPlatform()).at(url).create(), unauthorized)
  const fetchAltering = (address, init) =>
    fetch(address, { ...init, headers: { ...init.headers, 'idempotency-key': 'other' } })
  assertFails(
    await (await startPlatform({ store, fetch: fetchAltering })).at(url).create(),
    unauthorized,
  )
})

test("spck-conformance's totals that do not add up are noticed", async () => {
  const platform = await startPlatform()
  const checkout = await platform.at(await startSpck('mismatched_totals', platform)).create()
  assert.equal(checkout.totals_mismatch, true)
})

for (const version of ['2026-08-25', '2026-01-23']) {
  test(`${version}: the example merchant refuses a body that was changed`, async () => {
    const fetchAltering = (url, init) =>
      fetch(url, { ...init, body: init.body?.replace('ebook', 'kettle') })
    const { ucp } = await visit({ versions: [version] }, { fetch: fetchAltering })
    assertFails(await ucp.create(), { kind: 'refused', code: 'signature_invalid' })
  })
}

test("an endpoint's query is kept and signed", async () => {
  const { ucp, merchant, requests } = await visit()
  const edit = ({ ucp }) => {
    ucp.services['dev.ucp.shopping'][0].endpoint += "?shop=o'hare"
  }
  merchant.faults.inject('profile', { edit })
  assert.equal((await ucp.create()).status, 'ready_for_complete')
  assert.match(requests('create')[0].headers['signature-input'], /"@path" "@query" "ucp-agent"/)
})

test('replicas that start together settle on one key', async () => {
  const memory = memoryStore()
  const arrivals = Promise.withResolvers()
  let waiting = 0
  const swap = async (...write) => {
    if (++waiting === 3) arrivals.resolve()
    await arrivals.promise
    return memory.swap(...write)
  }
  const store = { get: (key) => memory.get(key), swap }
  const keys = await Promise.all([1, 2, 3].map(async () => keysOf(await startPlatform({ store }))))
  assert.deepEqual(keys, [keys[0], keys[0], keys[0]])
})

test('signingKey is read as people save it, and only its public half is published', async () => {
  const { privateKey, publicKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' })
  const pem = privateKey.export({ type: 'pkcs8', format: 'pem' })
  const { crv, kty, x, y } = publicKey.export({ format: 'jwk' })
  const kid = createHash('sha256').update(JSON.stringify({ crv, kty, x, y })).digest('base64url')
  for (const end of ['\n', '\r\n', '\\n']) {
    const platform = await startPlatform({ signingKey: ` ${pem.replaceAll('\n', end)}` })
    assert.deepEqual(await keysOf(platform), [{ crv, kty, x, y, kid, use: 'sig', alg: 'ES256' }])
  }
})

test('profileUrl names copies of the profiles that are served elsewhere', async () => {
  const options = { profileUrl: 'https://static.example/ucp/' }
  const { ucp, requests } = await visit({ verifySignatures: false }, options)
  await ucp.create()
  const agent = 'profile="https://static.example/ucp/2026-08-25.json"'
  assert.equal(requests('create')[0].headers['ucp-agent'], agent)
})

test("a merchant's headers go to it alone, and a function that fails stops the call", async () => {
  const replies = [{ 'X-API-Key': 'secret\n', 'UCP-Agent': 'other' }, { 'X-API-Key': 'a\r\nb: c' }]
  const { ucp, platform, requests } = await visit({}, ({ url }) => ({
    merchantHeaders: { [url]: async () => replies.shift() ?? Promise.reject(new Error('down')) },
  }))
  assert.equal((await ucp.create()).status, 'ready_for_complete')
  assert.equal(requests('create')[0].headers['x-api-key'], 'secret')
  assert.equal(requests('profile')[0].headers['x-api-key'], undefined)
  for (const _ of ['malformed', 'thrown']) assertFails(await ucp.create(), { kind: 'unsent' })
  assert.deepEqual(platform.reports, ['merchant_headers_failed', 'merchant_headers_failed'])

  const other = await visit()
  await platform.at(other.merchant.url).create()
  assert.equal(other.requests('create')[0].headers['x-api-key'], undefined)
})

test('a bad option is named, and its value is not quoted', async () => {
  for (const options of [
    { signingKey: 'secret' },
    { profileUrl: 'secret' },
    { allowPrivateAddresses: ['secret'] },
    { merchantHeaders: { 'shop.example': 'secret' } },
    { merchantTimeoutSeconds: 0 },
  ]) {
    const isClear = ({ name, message }) =>
      name === 'ConfigError' && message.includes(Object.keys(options)) && !/secret/.test(message)
    await assert.rejects(startPlatform(options), isClear)
  }
})
