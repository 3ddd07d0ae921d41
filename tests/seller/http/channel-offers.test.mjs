// How a channel's offer is described, and that its headers pass a proxy.

import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import { decodePaymentRequiredHeader } from '@x402/core/http'
import * as farebox from 'farebox'
import { channelBuyer } from '../../rig/channels/index.mjs'
import { startRig } from '../../rig/index.mjs'

const { chain, gateOptions, stop } = await startRig()
after(stop)
const [URL, CHANNELS] = ['http://127.0.0.1/forecast', 'batch-settlement']

function open(more) {
  const options = { ...gateOptions(), store: farebox.memoryStore(), channels: true, ...more }
  const gate = farebox.createPaymentGate(options)
  const route = farebox.withPayment(gate, () => new Response('goods'))
  return { gate, send: (...request) => route(new Request(...request)) }
}

test("the landing page calls a channel's price a ceiling only on a gate that meters", async () => {
  for (const [more, price, schemes] of [
    [{}, '0.05 USDC', `exact, ${CHANNELS}`],
    [{ exact: false }, '0.05 USDC', CHANNELS],
    [{ upto: true }, 'Up to 0.05 USDC', `upto, ${CHANNELS}`],
  ]) {
    const { gate, send } = open({ onchainProof: false, ...more })
    const served = await send(URL, { headers: { accept: 'text/html' } })
    for (const page of [await served.text(), gate.landingPage(URL)]) {
      assert.deepEqual(page.match(/(?<=<h2>).*?(?=<)/g), [price])
      assert.ok(page.includes(`<dd>${schemes}</dd><dt>Deposit</dt>`))
    }
  }
})

test('a description and a self-test list it, and a v1 body does not', async () => {
  const { gate, send } = open({ discovery: { input: { city: 'Oslo' } } })
  const response = await send(URL)
  const challenge = decodePaymentRequiredHeader(response.headers.get('payment-required'))
  const { accepts, extensions } = await gate.describe(URL)
  const { ticket, ...extra } = challenge.accepts[1].extra
  assert.deepEqual(accepts[1], { ...challenge.accepts[1], scheme: CHANNELS, extra })
  assert.deepEqual(extensions.bazaar, challenge.extensions.bazaar)
  const old = await response.json()
  assert.deepEqual([old.x402Version, old.accepts.map(({ scheme }) => scheme)], [1, ['exact']])

  const { ok, rails, checks } = await gate.selfTest()
  assert.deepEqual([ok, rails[1].scheme, rails[1].amountFormatted], [true, CHANNELS, '0.05'])
  assert.ok(checks.some(({ name }) => name === 'channels'))
})

test('where the first challenge passes a proxy, so do a receipt and a correction', async () => {
  const { send } = open({ upto: true, exact: true, description: 'A forecast. '.repeat(40) })
  const [wallet, sizes, url] = [await chain.newBuyer(), [], `${URL}/${'a'.repeat(450)}`]
  async function proxy(...request) {
    const response = await send(...request)
    sizes.push([...response.headers].join('\r\n').length)
    return response
  }
  const buyer = channelBuyer(chain, wallet, { fetch: proxy })
  const paid = await buyer.fetch(url)
  assert.deepEqual([await paid.text(), paid.headers.get('x-payment-response')], ['goods', null])
  const forgetful = channelBuyer(chain, wallet, { fetch: proxy })
  assert.equal(await (await forgetful.fetch(url)).text(), 'goods')
  assert.equal(sizes.length, 5)
  assert.ok(Math.max(...sizes) < 3_700, `${sizes}`)
})
