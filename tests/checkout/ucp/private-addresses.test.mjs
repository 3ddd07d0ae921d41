// Every name here resolves, by a stand-in for DNS, to a loopback server of this file.

import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import dns from 'node:dns'
import { once } from 'node:events'
import { createServer } from 'node:https'
import { text } from 'node:stream/consumers'
import { after, beforeEach, mock, test } from 'node:test'
import tls from 'node:tls'
import {
  assertFails,
  engine,
  exchange,
  httpFailure,
  publicFetch,
  startPlatform,
  visit,
} from './support.mjs'

const CERTIFY = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout -
  -subj /CN=shop.test -addext subjectAltName=DNS:shop.test`
const pem = execFileSync('openssl', CERTIFY.split(/\s+/), { encoding: 'utf8', stdio: 'pipe' })
tls.setDefaultCACertificates([pem.slice(pem.indexOf('-----BEGIN CERTIFICATE'))])

let connections = 0
const server = createServer({ key: pem, cert: pem }, async (request, response) => {
  if (request.url === '/moved') return response.writeHead(302, { location: '/' }).end()
  if (request.url === '/large') return response.end(Buffer.alloc(1 << 20))
  if (request.url === '/cut') return response.write('half', () => response.destroy())
  response.end(`${request.method} ${request.headers.host} ${await text(request)}`)
})
server.on('connection', () => connections++)
await once(server.listen(0, '127.0.0.1'), 'listening')
after(() => server.close())
const { port } = server.address()

const lookup = mock.method(dns, 'lookup', (_, options, done = options) =>
  options.all ? done(null, [{ address: '127.0.0.1', family: 4 }]) : done(null, '127.0.0.1', 4),
)
beforeEach(() => {
  connections = 0
})

for (const host of ['127.0.0.1', 'localhost', 'shop.test']) {
  test(`${host} is refused without a connection, and only the operator hears why`, async () => {
    const platform = await startPlatform({ allowPrivateAddresses: undefined })
    const { status, reason } = await platform.at(`${host}:${port}`).check()
    assert.deepEqual([status, reason], ['unknown', 'fetch_failed'])
    assert.deepEqual([connections, platform.reports], [0, ['private_address']])
  })
}

test('an allowed merchant cannot send us on to another private address', async () => {
  const { ucp, merchant, platform } = await visit({}, ({ url }) => ({
    allowPrivateAddresses: [url],
  }))
  const edit = ({ ucp }) => {
    ucp.services['dev.ucp.shopping'][0].endpoint = `https://shop.test:${port}/`
  }
  merchant.faults.inject('profile', { edit })
  assertFails(await ucp.create(), { kind: 'unsent' })
  assert.deepEqual([connections, platform.reports], [0, ['private_address']])
})

test('an address that passes is the one connected to, under the name and its certificate', async () => {
  const judged = []
  const send = publicFetch((address) => judged.push(address) > 0)
  lookup.mock.resetCalls()
  const response = await send(`https://shop.test:${port}/`, { method: 'PUT', body: 'é' })
  assert.equal(await text(response.body), `PUT shop.test:${port} é`)
  assert.deepEqual([judged, lookup.mock.callCount()], [['127.0.0.1'], 1])

  const moved = await send(`https://shop.test:${port}/moved`, {})
  assert.deepEqual([moved.status, await text(moved.body), connections], [302, '', 2])
  const code = 'ERR_TLS_CERT_ALTNAME_INVALID'
  await assert.rejects(send(`https://other.test:${port}/`, {}), { code })
})

test('the sender judges each request anew, and an address in the URL too', async () => {
  const verdicts = [true, false, false]
  const send = publicFetch(() => verdicts.shift())
  await text((await send(`https://shop.test:${port}/`, {})).body)
  for (const host of ['shop.test', '127.0.0.1']) {
    await assert.rejects(send(`https://${host}:${port}/`, {}), /private address/)
  }
  assert.equal(connections, 1)
})

test('a guarded reply that is too large or cut off is a failure, and may have arrived', async () => {
  const send = publicFetch(() => true)
  const failureOf = (path) => {
    const request = { url: `https://shop.test:${port}${path}`, headers: [], maxBytes: 1000 }
    return exchange(send, request).catch(httpFailure)
  }
  assert.deepEqual([await failureOf('/large'), await failureOf('/cut')], ['too_large', 'other'])
})

test('what is not plainly an address is not public', () => {
  const isPublic = (address) => JSON.parse(engine.call('isPublicAddress', `"${address}"`)).value
  assert.deepEqual(['8.8.8.8', '10.0.0.1', 'fe80::1%eth0', ''].map(isPublic), [
    true,
    false,
    false,
    false,
  ])
})

test("the operator's own fetch brings a warning, and is still kept from plain cases", async (t) => {
  const warn = t.mock.method(console, 'warn', () => {})
  const fetch = mock.fn()
  const platform = await startPlatform({ allowPrivateAddresses: false, fetch })
  assert.match(warn.mock.calls[0].arguments[0], /must refuse private addresses itself/)
  assert.equal((await platform.at(`localhost:${port}`).check()).reason, 'fetch_failed')
  assert.equal(fetch.mock.callCount(), 0)
})
