import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { test } from 'node:test'
import { promisify } from 'node:util'
import { extractDiscoveryInfo, validateDiscoveryExtension } from '@x402/extensions/bazaar'
import { onEachEngine } from '../../rig/engines.mjs'
import { root } from '../../rig/paths.mjs'
import { offline, openShop } from '../../rig/shop.mjs'
import { sign } from '../../rig/sign.mjs'
import { challengeOf, paying, refusalOf, signInV1 } from './buyer.mjs'

const URL = 'https://shop.example/forecast/Oslo'
const inputSchema = { type: 'object', properties: { days: { type: 'string' } }, required: ['days'] }
const discovery = { input: { days: '3' }, inputSchema, output: { example: { sky: 'clear' } } }

/** What the official facilitator code would list from a settlement. */
function listed({ paymentPayload, paymentRequirements }) {
  assert.deepEqual(validateDiscoveryExtension(paymentPayload.extensions.bazaar), { valid: true })
  return extractDiscoveryInfo(paymentPayload, paymentRequirements)
}

onEachEngine((farebox) => {
  const route = (gate, options) => {
    const handler = farebox.withPayment(gate, () => new Response('clear'), options)
    return (init) => handler(new Request(URL, init))
  }

  test('describe gives the challenge without its ticket, the same each time', async () => {
    const gate = farebox.createPaymentGate(offline(farebox, { description: 'Weather' }))
    const { resource, accepts } = (await gate.challenge(URL)).challenge
    delete accepts[0].extra.ticket
    assert.deepEqual(await gate.describe(URL), { ...resource, accepts })
    assert.deepEqual(await gate.describe(URL), await gate.describe(URL))
  })

  test('describe does not call a price that is a function', async () => {
    const gate = farebox.createPaymentGate(offline(farebox, { amount: () => assert.fail() }))
    const [offer] = (await gate.describe()).accepts
    assert.deepEqual([offer.symbol, offer.amount], ['USDC', undefined])
    assert.match(gate.landingPage(), /Priced by request, in USDC/)
  })

  for (const [method, example] of [
    ['GET', { queryParams: { days: '3' } }],
    ['POST', { bodyType: 'json', body: { days: '3' } }],
  ]) {
    test(`a paid ${method} is listed by the official bazaar code`, async () => {
      const { gate, buyer, seen } = openShop(farebox)
      const call = route(gate, { discovery: { ...discovery, routeTemplate: '/forecast/:city' } })
      const payment = await sign(buyer, challengeOf(await call({ method })))
      assert.equal((await call({ method, headers: paying(payment) })).status, 200)
      const { resourceUrl, discoveryInfo } = listed(seen.settles[0])
      assert.equal(resourceUrl, 'https://shop.example/forecast/:city')
      assert.deepEqual(discoveryInfo, {
        input: { type: 'http', method, ...example },
        output: { type: 'json', example: { sky: 'clear' } },
      })
    })
  }

  test('a paid tool is listed by the official bazaar code', async () => {
    const { call, pay, seen } = openShop(farebox, { discovery })
    await call(await pay())
    const { toolName, discoveryInfo } = listed(seen.settles[0])
    assert.deepEqual([toolName, discoveryInfo.input.inputSchema], ['forecast', inputSchema])
  })

  for (const flow of ['upfront', 'authorization']) {
    test(`a buyer who echoes no entry still lists a route, a tool or a bare sale, ${flow}`, async () => {
      const { gate, buyer, seen, call, pay } = openShop(farebox, { discovery, flow })
      const inV1 = async () => signInV1(buyer, await (await route(gate)()).json())
      assert.equal((await route(gate)({ headers: paying(await inV1()) })).status, 200)
      await call({ ...(await pay()), extensions: undefined })
      await gate.verifyObject(await inV1(), { url: URL })
      const urls = (requests) => requests.map((request) => listed(request).resourceUrl)
      assert.equal(listed(seen.settles[1]).toolName, 'forecast')
      assert.deepEqual(urls(seen.settles).toSpliced(1, 1), [URL, URL])
      assert.equal(urls(seen.verifies).length, flow === 'upfront' ? 0 : 2)
    })
  }

  test("the facilitator gets the gate's entry whatever was echoed, and other extensions as sent", async () => {
    const { gate, buyer, seen } = openShop(farebox, { discovery })
    const { extensions } = challengeOf(await route(gate)())
    const bazaar = { info: { ...extensions.bazaar.info, more: 1 }, routeTemplate: '/elsewhere' }
    const other = { info: { note: "The buyer's own" } }
    for (const call of [route(gate), route(gate, { discovery: false })]) {
      const payment = await sign(buyer, challengeOf(await call()))
      await call({ headers: paying({ ...payment, extensions: { bazaar, other } }) })
    }
    const sent = seen.settles.map(({ paymentPayload }) => paymentPayload.extensions)
    assert.deepEqual(sent, [{ ...extensions, other }, { other }])
  })

  test('a buyer cannot rewrite the listing, and a route can stay out of it', async () => {
    const { gate, buyer, seen } = openShop(farebox, { discovery })
    const payment = await sign(buyer, challengeOf(await route(gate)()))
    payment.extensions.bazaar.info.output.example.sky = 'falling'
    const refused = await route(gate)({ headers: paying(payment) })
    assert.deepEqual([refusalOf(refused), seen.settles], ['extension_echo_mismatch', []])
    assert.equal(challengeOf(await route(gate, { discovery: false })()).extensions, undefined)
  })

  test('a listing that is misspelt or too large for a header is refused at once', () => {
    const create = (bad) => () => farebox.createPaymentGate(offline(farebox, { discovery: bad }))
    assert.throws(create({ method: 'FETCH' }), /`discovery.method` must be one of GET/)
    assert.throws(create({ input: { text: 'x'.repeat(7000) } }), /6 KiB/)
  })
})

test('a bazaar route is served where code cannot be made from strings', async () => {
  const script = `
    import { openShop } from './tests/rig/shop.mjs'
    import { sign } from './tests/rig/sign.mjs'
    import { challengeOf, paying } from './tests/seller/http/buyer.mjs'
    for (const farebox of [await import('farebox'), await import('farebox/wasm')]) {
      const { gate, buyer, seen } = openShop(farebox, { discovery: ${JSON.stringify(discovery)} })
      const handler = farebox.withPayment(gate, () => new Response('clear'))
      const payment = await sign(buyer, challengeOf(await handler(new Request('${URL}'))))
      const response = await handler(new Request('${URL}', { headers: paying(payment) }))
      console.log(await response.text(), Object.keys(seen.settles[0].paymentPayload.extensions)[0])
    }`
  const flags = ['--disallow-code-generation-from-strings', '--input-type=module', '-e', script]
  const { stdout } = await promisify(execFile)(process.execPath, flags, { cwd: root })
  assert.equal(stdout, 'clear bazaar\nclear bazaar\n')
})
