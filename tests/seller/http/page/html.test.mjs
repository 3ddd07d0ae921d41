// Who gets a page, what it says, and what confines it. None of this needs a chain.

import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'
import * as farebox from 'farebox'
import { launchChromium } from '../../../rig/chromium.mjs'
import { listen } from '../../../rig/http.mjs'
import { root } from '../../../rig/paths.mjs'
import { offline } from '../../../rig/shop.mjs'
import { challengeOf, troubleOf } from '../buyer.mjs'

const MARKUP = `</p></style><script>document.title = 'run'</script><img src=x onerror="alert(1)"> &amp; <b>Zürich</b>`
const BROWSER = { accept: 'text/html,application/xhtml+xml,*/*;q=0.8' }
const URL = 'https://shop.example/forecast'

const { chain, token, amount, ...options } = offline(farebox, { description: MARKUP })
const accept = [
  { chain, token, amount },
  { chain: 'base', token, amount: '2' },
]
const gate = farebox.createPaymentGate({ ...options, accept })
const answer = (headers, route, init, seller = gate) =>
  farebox.withPayment(seller, assert.fail, route)(new Request(URL, { headers, ...init }))

test('in Chromium, markup in the description and the URL stays text', async (t) => {
  const browser = await launchChromium()
  t.after(() => browser.close())
  const charge = farebox.requirePayment({ gate })
  // Without the policy of a 402, so that only the escaping stands in the way.
  const unguarded = { '/bare': gate.landingPage(MARKUP) }
  const outage = { token: { address: `0x${'11'.repeat(20)}`, decimals: 6 } }
  const broken = farebox.requirePayment(offline(farebox, outage))
  const server = await listen((request, response) => {
    const html = unguarded[request.url]
    if (html) response.setHeader('content-type', 'text/html').end(html)
    else (request.url === '/broken' ? broken : charge)(request, response, assert.fail)
  })
  t.after(server.stop)
  const page = await browser.newPage({ viewport: { width: 375, height: 667 } })
  const requested = []
  page.on('request', (request) => requested.push(request.url().replace(server.url, '')))
  const picture = (name) =>
    page.screenshot({ path: join(root, `target/screenshots/402-${name}.png`), caret: 'initial' })

  for (const [path, status, resource, scripts] of [
    ['/forecast', 402, `${server.url}/forecast`, 1],
    ['/bare', 200, MARKUP, 0],
  ]) {
    assert.equal((await page.goto(server.url + path)).status(), status)
    assert.deepEqual(await page.locator('header p').allTextContents(), [MARKUP, resource])
    assert.deepEqual(await page.locator('#offers h2').allTextContents(), ['0.05 USDC', '2.00 USDC'])
    assert.equal(
      await page.locator('section:has-text("Test network") h2').textContent(),
      '0.05 USDC',
    )
    assert.equal(await page.locator('script, img, b').count(), scripts)
    assert.equal(await page.title(), 'Payment required')
  }
  assert.deepEqual(requested, ['/forecast', '/bare'])
  await picture('served-by-seller')

  await page.goto(`${server.url}/broken`)
  await picture('outage')
  const [again] = await Promise.all([
    page.waitForResponse(/broken/),
    page.getByRole('link').click(),
  ])
  assert.deepEqual([again.status(), again.headers()['farebox-status']], [503, 'chain_unavailable'])
})

test('only a browser gets the page, which is small, confined and still carries the challenge', async () => {
  const response = await answer(BROWSER)
  const html = await response.text()
  const [, script] = /<script type="module">(.*)<\/script>/s.exec(html)
  assert.ok(Buffer.byteLength(script) < 13_000)
  assert.ok(!html.includes(challengeOf(response).accepts[0].extra.ticket))
  const policy = response.headers.get('content-security-policy').replace(/sha256-[^']+/g, 'hash')
  assert.deepEqual(policy.split('; '), [
    "default-src 'none'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    'img-src data: blob:',
    "style-src 'hash'",
    "script-src 'hash'",
    "connect-src 'self'",
    'media-src blob:',
    "require-trusted-types-for 'script'",
    'trusted-types result',
  ])

  const programs = [
    answer({}),
    answer({ accept: 'text/html, application/json' }),
    answer({ ...BROWSER, 'payment-signature': 'e30=' }),
    answer({ ...BROWSER, 'sign-in-with-x': 'e30=' }),
    answer(BROWSER, { landingPage: false }),
    answer({ 'farebox-page': 'signed' }, { landingPage: false }),
  ]
  for (const program of programs) assert.equal((await (await program).json()).x402Version, 1)
})

test('a page that the seller serves has a command and no script, and tells of a pass', async () => {
  const seller = farebox.createPaymentGate(offline(farebox, { pass: { seconds: 604_800 } }))
  const html = seller.landingPage(URL)
  assert.equal(html, seller.landingPage(challengeOf(await answer({}, {}, {}, seller))))
  assert.match(html, /7 days, any number of calls.*farebox wallet/)
  assert.doesNotMatch(html, /<script|<button|--allow-private/)
})

test('a problem is a page for a browser, with the status and code that a program gets', async () => {
  const failing = {
    get: () => Promise.reject(Error('down')),
    swap: () => Promise.reject(Error('down')),
  }
  const storeless = farebox.createPaymentGate(
    offline(farebox, {
      channels: true,
      rpcUrl: 'http://127.0.0.1:1',
      exact: false,
      onchainProof: false,
      store: failing,
    }),
  )
  for (const [status, code, route, init, seller] of [
    [500, 'price_unavailable', { price: () => 'unknown' }],
    [
      413,
      'request_too_large',
      { price: () => '1', maxBodyBytes: 2 },
      { method: 'POST', body: 'long' },
    ],
    [503, 'store_unavailable', {}, {}, storeless],
  ]) {
    for (const [headers, landingPage, type] of [
      [BROWSER, true, 'text/html; charset=utf-8'],
      [BROWSER, false, 'application/json'],
      [{}, true, 'application/json'],
    ]) {
      const response = await answer(headers, { ...route, landingPage }, init, seller)
      const seen = [response.status, troubleOf(response), response.headers.get('content-type')]
      assert.deepEqual(seen, [status, code, type])
      assert.match(await response.text(), /charged nothing|at most 2 bytes/)
    }
  }
})
