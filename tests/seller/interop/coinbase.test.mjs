// Coinbase's facilitator is played by the official one, behind a check of each request's token.

import assert from 'node:assert/strict'
import { generateKeyPairSync, verify } from 'node:crypto'
import { after, test } from 'node:test'
import { generateJwt } from '@coinbase/cdp-sdk/auth'
import * as farebox from 'farebox'
import { listen, sendJson, startChain } from '../../rig/index.mjs'
import { offline, openShop } from '../../rig/shop.mjs'
import { challengeOf, newSale } from './chain-sale.mjs'
import { startEachSeller } from './sellers.mjs'

const chain = await startChain()
after(chain.stop)
const sellers = await startEachSeller()

const apiKeyId = 'organizations/7/apiKeys/9'
const ed25519 = generateKeyPairSync('ed25519')
const p256 = generateKeyPairSync('ec', { namedCurve: 'P-256' })
const { d, x } = ed25519.privateKey.export({ format: 'jwk' })
const seedAndPoint = Buffer.concat([d, x].map((part) => Buffer.from(part, 'base64url')))
const pem = ({ privateKey }, type = 'pkcs8') => privateKey.export({ format: 'pem', type })
const KEYS = {
  Ed25519: { apiKeySecret: seedAndPoint.toString('base64'), key: ed25519.publicKey, hash: null },
  'P-256': { apiKeySecret: pem(p256), key: p256.publicKey, hash: 'sha256' },
}

/** Checks the signature, and gives the header and the claims. */
function readToken(token, { key, hash }) {
  const parts = token.split('.')
  const [header, claims, signature] = parts.map((part) => Buffer.from(part, 'base64url'))
  const message = Buffer.from(parts.slice(0, 2).join('.'))
  assert.ok(verify(hash, message, { key, dsaEncoding: 'ieee-p1363' }, signature))
  return { ...JSON.parse(header), ...JSON.parse(claims) }
}

/** Compares a request's token with the one that Coinbase's SDK makes for it. */
async function assertAuthorized({ authorization, host }, requestMethod, requestPath, keys) {
  assert.match(authorization, /^Bearer /)
  const { apiKeySecret } = keys
  const request = { requestMethod, requestHost: host, requestPath }
  const theirs = readToken(await generateJwt({ apiKeyId, apiKeySecret, ...request }), keys)
  const ours = readToken(authorization.slice('Bearer '.length), keys)
  const steady = ({ nonce, iat, nbf, exp, ...rest }) => ({
    ...rest,
    nonce: nonce.replace(/[0-9a-f]/g, 'x'),
    window: [nbf - iat, exp - iat],
  })
  assert.deepEqual(steady(ours), steady(theirs))
  assert.ok(ours.nbf <= theirs.nbf && theirs.nbf < ours.exp)
  return ours.nonce
}

for (const [name, keys] of Object.entries(KEYS)) {
  test(`every engine signs each request with a ${name} key as Coinbase's SDK does`, async (t) => {
    const nonces = new Set()
    for (const [, seller] of sellers) {
      const sale = await newSale(t, chain, { flow: 'authorization' })
      sale.setup.options.facilitator.coinbase = { apiKeyId, apiKeySecret: keys.apiKeySecret }
      await sale.assertServed(await sale.call(seller, await sale.pay(seller)))
      for (const { endpoint, headers } of sale.facilitator.requests) {
        nonces.add(await assertAuthorized(headers, 'POST', `/${endpoint}`, keys))
      }
    }
    assert.equal(nonces.size, 2 * sellers.length)
  })
}

async function answering(t, status, body) {
  const requests = []
  const { url, stop } = await listen((request, response) => {
    requests.push(request)
    sendJson(response, status, body)
  })
  t.after(stop)
  const shopWith = (apiKeySecret) => {
    const facilitator = { url: `${url}/platform/v2/x402/`, coinbase: { apiKeyId, apiKeySecret } }
    const options = { facilitator, rpcUrl: chain.rpcUrl, fetch }
    return openShop(farebox, options)
  }
  return { requests, shopWith }
}

test('a secret works as the portal, a JSON file or an .env file leaves it', async (t) => {
  const kinds = [{ x402Version: 2, scheme: 'exact', network: chain.network }]
  const { requests, shopWith } = await answering(t, 200, { kinds })
  const spellings = [
    ['Ed25519', ` ${KEYS.Ed25519.apiKeySecret}\r\n`],
    ['Ed25519', `"${KEYS.Ed25519.apiKeySecret.replaceAll('=', '')}"`],
    ['P-256', pem(p256, 'sec1')],
    ['P-256', JSON.stringify(pem(p256, 'sec1'))],
    ['P-256', pem(p256).replaceAll('\n', '\r\n')],
    ['P-256', pem(p256).replaceAll('\n', ' ')],
  ]
  for (const [name, secret] of spellings) {
    assert.equal((await shopWith(secret).gate.selfTest()).error, undefined)
    const { headers, url } = requests.at(-1)
    assert.equal(url, '/platform/v2/x402/supported')
    await assertAuthorized(headers, 'GET', url, KEYS[name])
  }
})

test('a wrong secret is refused at creation, and not quoted', () => {
  const create = (coinbase) => () =>
    farebox.createPaymentGate(offline(farebox, { facilitator: { url: chain.rpcUrl, coinbase } }))
  const wrong = [
    KEYS.Ed25519.apiKeySecret.slice(0, 44),
    pem(generateKeyPairSync('ec', { namedCurve: 'secp256k1' })),
    p256.publicKey.export({ format: 'pem', type: 'spki' }),
    '',
  ]
  for (const apiKeySecret of wrong) {
    assert.throws(create({ apiKeyId, apiKeySecret }), {
      name: 'ConfigError',
      message:
        '`facilitator.coinbase.apiKeySecret` must be a whole Ed25519 key in base64, ' +
        'or a P-256 private key in PEM.',
    })
  }
  const unset = { apiKeyId: undefined, apiKeySecret: pem(p256) }
  assert.throws(create(unset), /`facilitator.coinbase.apiKeyId` is missing/)
})

const refusals = {
  unauthorized: [401, { errorType: 'unauthorized', errorMessage: 'Not authorized.' }],
  amount_too_low: [400, { success: false, errorReason: 'amount_too_low' }],
  invalid_payload: [400, { success: false, errorReason: 'invalid_payload' }],
}

for (const [reason, [status, body]] of Object.entries(refusals)) {
  test(`${reason} reaches the buyer and the operator, and asks for no new signature`, async (t) => {
    const { requests, shopWith } = await answering(t, status, body)
    const shop = shopWith(KEYS.Ed25519.apiKeySecret)
    const result = await shop.call(await shop.pay())
    assert.match(result.content[0].text, new RegExp(`SETTLEMENT_FAILED.*${reason}`))
    assert.equal(challengeOf(result), undefined)
    assert.deepEqual(shop.seen.runs, [])
    assert.match(shop.seen.errors[0].message, new RegExp(reason))
    const token = requests[0].headers.authorization.split('.').at(-1)
    assert.ok(!JSON.stringify([result, shop.seen.errors]).includes(token))
  })
}
