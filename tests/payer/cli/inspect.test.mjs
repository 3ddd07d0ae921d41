import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { before, describe, test } from 'node:test'
import { createPaymentGate, requirePayment } from 'farebox'
import { listen, newAddress, sign, signAuthorization } from '../../rig/index.mjs'
import { sellerHandler } from './mcp-seller.mjs'
import { atEnd, chain, folder, gateOptions, newUser } from './support.mjs'

const base64 = (value) => Buffer.from(JSON.stringify(value)).toString('base64')
const OFFLINE = { FAREBOX_RPC_URL: '' }

describe('inspect', () => {
  const options = gateOptions({ description: 'Tides \u001b[31mtoday' })
  const gate = createPaymentGate(options)
  let user, shop, buyer, challenge

  const inspect = (args, how) => user.run(['inspect', ...args], how)
  async function problemsOf(value, args = [], variables = {}) {
    const input = JSON.stringify(value)
    const { stdout, status } = await inspect(['-', '--json', ...args], { input, variables })
    const codes = JSON.parse(stdout).problems.map(({ code }) => code)
    assert.equal(status, codes.length > 0 ? 2 : 0)
    return codes
  }

  before(async () => {
    const [charge, mcp] = [requirePayment({ gate }), sellerHandler(options)]
    shop = await listen((request, response) => {
      if (request.url === '/mcp') return mcp(request, response)
      charge(request, response, assert.fail)
    })
    atEnd(shop.stop)
    user = await newUser()
    buyer = await chain.newBuyer()
    challenge = (await gate.challenge()).challenge
  })

  test("a URL's challenge is explained, and the seller's words cannot move the cursor", async () => {
    const { status, stdout } = await inspect([`${shop.url}/tides`])
    assert.match(stdout, /Offer 1 +0.05 USDC on base-sepolia \(a testnet\)/)
    assert.match(stdout, /Tides \[31mtoday.*Your policy allows this payment/s)
    assert.deepEqual([status, stdout.includes('\u001b')], [0, false])
  })

  test('after a redirect, the policy judges the host that asks to be paid', async () => {
    const moved = await listen((_, out) => out.writeHead(302, { location: shop.url }).end())
    atEnd(moved.stop)
    assert.match(
      (await inspect([moved.url, '--hosts', moved.url])).stdout,
      /HOST: .* not in --hosts/,
    )
  })

  test("a tool's challenge is held to the policy", async () => {
    const { status, stdout } = await inspect([`${shop.url}/mcp`, '--tool', 'satellite'])
    assert.match(stdout, /declines this payment:\n {2}MAX_AMOUNT: 5 USDC is more than --max-amount/)
    assert.equal(status, 2)
  })

  test('a payment reads the same in every form, without its signature or ticket', async () => {
    const payment = await sign(buyer, challenge)
    const file = join(folder, 'call.json')
    const request = { jsonrpc: '2.0', params: { _meta: { 'x402/payment': payment } } }
    writeFileSync(file, `\ufeff${JSON.stringify(request, null, 2).replaceAll('\n', '\r\n')}`)
    const { stdout, status } = await inspect([` PAYMENT-SIGNATURE: ${base64(payment)}\r\n`])
    assert.match(stdout, new RegExp(`From +${buyer.address}.*0.05 USDC.*Nothing was found`, 's'))
    assert.equal(status, 0)
    assert.equal((await inspect([file])).stdout, stdout)
    for (const secret of [payment.payload.signature, payment.accepted.extra.ticket]) {
      assert.ok(!stdout.includes(secret.slice(2, 20)))
    }
  })

  test("every fault of a payment is named, the first being the gate's own reason", async () => {
    const sound = await sign(buyer, challenge)
    const terms = { to: newAddress(), value: 49_999, validBefore: 1_000 }
    const payload = await signAuthorization(buyer, chain.token.domain, terms)
    payload.authorization.from = newAddress()
    const payment = { ...sound, payload }
    const codes = await problemsOf(payment, [], OFFLINE)
    assert.deepEqual(codes, [
      'wrong_recipient',
      'amount_too_low',
      'payment_expired',
      'signature_invalid',
    ])
    assert.equal((await gate.verifyObject(payment)).error, codes[0])
  })

  test("an offer with another chain's token name is found out", async () => {
    const [offer] = challenge.accepts
    const accepts = [{ ...offer, extra: { ...offer.extra, name: 'USD Coin' } }]
    const { stdout } = await inspect([base64(await sign(buyer, { ...challenge, accepts }))])
    assert.match(stdout, /EIP-712 name is "USD Coin", and the token's is "USDC"/)
  })

  test('with a node, a spent payment and an empty wallet are found', async () => {
    const spent = await sign(buyer, challenge)
    await chain.submit(spent.payload)
    assert.deepEqual(await problemsOf(spent), ['tx_already_used'])
    const uncovered = await sign(await chain.newBuyer({ units: 1n }), challenge)
    assert.deepEqual(await problemsOf(uncovered), ['insufficient_funds'])
  })

  test("the official buyer's Permit2 payment lacks only its allowance", async () => {
    const accepts = [{ ...challenge.accepts[0], extra: { assetTransferMethod: 'permit2' } }]
    const payment = await sign(buyer, { ...challenge, accepts })
    assert.deepEqual(await problemsOf(payment), ['permit2_allowance_required'])
  })

  test("a v1 payment is held to a URL's present terms", async () => {
    const terms = { to: options.payTo, value: 60_000 }
    const payload = await signAuthorization(buyer, chain.token.domain, terms)
    const payment = { x402Version: 1, scheme: 'exact', network: chain.preset, payload }
    assert.deepEqual(await problemsOf(payment, ['--against', shop.url]), ['amount_too_high'])
  })

  test("a receipt gives the seller's reason", async () => {
    const receipt = { success: false, transaction: '', errorReason: 'insufficient_funds' }
    assert.deepEqual(await problemsOf(base64(receipt)), ['insufficient_funds'])
  })

  test('anything else is refused, by name', async () => {
    for (const [args, input, message] of [
      [['absent.json'], '', /no such file/],
      [['-'], 'Hello.', /No x402 challenge, payment or receipt/],
      [['-'], ' '.repeat(2 << 20), /more than 1 MiB/],
      [[`${shop.url}/mcp`], '', /asks for no payment.*--tool/],
    ]) {
      const { status, stderr } = await inspect(args, { input })
      assert.match(stderr, message)
      assert.equal(status, 1)
    }
  })
})
