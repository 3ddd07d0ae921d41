// Set SCREENSHOTS to a folder to keep pictures of the page.

import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import * as farebox from 'farebox'
import { launchChromium } from '../../rig/chromium.mjs'
import { listen } from '../../rig/http.mjs'
import { offline } from '../../rig/shop.mjs'
import { challengeOf } from './buyer.mjs'

const MARKUP = `</p></style><script>document.title = 'run'</script><img src=x onerror="alert(1)"> &amp; <b>Zürich</b>`
const BROWSER = { accept: 'text/html,application/xhtml+xml,*/*;q=0.8' }

const { chain, token, amount, ...options } = offline(farebox, { description: MARKUP })
const accept = [
  { chain, token, amount },
  { chain: 'base', token, amount: '0.04' },
]
const gate = farebox.createPaymentGate({ ...options, accept })

test('in Chromium, markup in the description and the URL stays text', async (t) => {
  const browser = await launchChromium()
  t.after(() => browser.close())
  const charge = farebox.requirePayment({ gate })
  const server = await listen((request, response) => {
    // Without the policy of a 402, so that only the escaping stands in the way.
    if (request.url === '/bare') {
      response.setHeader('content-type', 'text/html').end(gate.landingPage(MARKUP))
    } else charge(request, response, () => response.end('free'))
  })
  after(server.stop)
  const page = await browser.newPage({ viewport: { width: 800, height: 760 } })
  const requested = []
  page.on('request', (request) => requested.push(new URL(request.url()).pathname))

  for (const [path, status, resource] of [
    ['/bare', 200, MARKUP],
    ['/forecast', 402, `${server.url}/forecast`],
  ]) {
    assert.equal((await page.goto(server.url + path)).status(), status)
    assert.deepEqual(await page.locator('header p').allTextContents(), [MARKUP, resource])
    assert.deepEqual(await page.locator('h2').allTextContents(), ['0.05 USDC', '0.04 USDC'])
    assert.equal(await page.locator('script, img, b').count(), 0)
    assert.equal(await page.title(), 'Payment required')
  }
  assert.deepEqual(requested, ['/bare', '/forecast'])

  for (const [colorScheme, width] of [
    ['light', 800],
    ['dark', 320],
  ]) {
    await page.emulateMedia({ colorScheme })
    await page.setViewportSize({ width, height: 760 })
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width)
    const { SCREENSHOTS: folder } = process.env
    if (folder) await page.screenshot({ path: `${folder}/${colorScheme}.png`, fullPage: true })
  }
})

test('only a browser gets the page, which is small and still carries the challenge', async () => {
  const answer = (headers, route) =>
    farebox.withPayment(gate, assert.fail, route)(new Request('http://127.0.0.1/', { headers }))
  const response = await answer(BROWSER)
  const html = await response.text()
  assert.equal(html, gate.landingPage(challengeOf(response)))
  assert.ok(html.length < 4000)
  assert.match(response.headers.get('content-security-policy'), /default-src 'none'/)

  const programs = [
    answer({}),
    answer({ accept: 'text/html, application/json' }),
    answer({ ...BROWSER, 'payment-signature': 'e30=' }),
    answer(BROWSER, { landingPage: false }),
  ]
  for (const program of programs) assert.equal((await (await program).json()).x402Version, 1)
})
