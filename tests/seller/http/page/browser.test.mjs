// Chromium on a phone's screen pays the 402 page, on anvil and through the official facilitator.
// A picture of each state is left in target/screenshots.

import assert from 'node:assert/strict'
import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { Readable } from 'node:stream'
import { after, afterEach, test } from 'node:test'
import * as farebox from 'farebox'
import { hexToString } from 'viem'
import { parseSiweMessage } from 'viem/siwe'
import { launchChromium } from '../../../rig/chromium.mjs'
import { faults, listen, root, startRig, until } from '../../../rig/index.mjs'
import { install, newWallet, rpcError } from './wallet.mjs'

const [{ chain, facilitator, gateOptions, stop }, browser] = await Promise.all([
  startRig(),
  launchChromium(),
])
after(() => Promise.all([browser.close(), stop()]))
afterEach(() => facilitator.reset())

const FORECAST = '{"city":"Oslo","sky":"<b>clear</b>","id":12345678901234567890}'
const PRICE = 1_500_000n
const send = (type, body, headers) => (_, response) =>
  response.writeHead(200, { 'content-type': type, ...headers }).end(body)

/** A seller, and a phone with a wallet. `shop.handle` and `shop.intercept` may be replaced. */
async function open(t, { gate, route, units, wallets = [{}], screen, prepare } = {}) {
  const shop = { handle: send('application/json', FORECAST), runs: 0, payments: [], skipped: 0 }
  const options = gateOptions({
    amount: '$1.5',
    description: "Tomorrow's forecast for Oslo",
    now: () => Date.now() + shop.skipped,
    onError() {},
    ...gate,
  })
  const charge = farebox.requirePayment({ ...options, ...route })
  const server = await listen((request, response) => {
    const payment = request.headers['payment-signature']
    if (payment) shop.payments.push(payment)
    if (shop.intercept?.(request, response)) return
    charge(request, response, () => {
      shop.runs += 1
      return shop.handle(request, response)
    })
  })
  const buyer = await chain.newBuyer({ units })
  const all = wallets.map((wallet) => newWallet(chain, buyer, wallet))
  const viewport = { width: 375, height: 667 }
  const page = await browser.newPage({ viewport, isMobile: true, ...screen })
  t.after(() => Promise.all([page.close(), server.stop()]))
  page.setDefaultTimeout(60_000)
  const errors = []
  page.on('pageerror', (error) => errors.push(error.message))
  page.on(
    'console',
    (line) => /Security Policy|Trusted/.test(line.text()) && errors.push(line.text()),
  )
  await install(page, all)
  await prepare?.(page)
  const button = (name) => page.getByRole('button', { name })
  return {
    shop,
    page,
    errors,
    button,
    wallets: all,
    wallet: all[0],
    url: server.url,
    visit: (path = '/forecast') => page.goto(server.url + path),
    press: (name) => button(name).click(),
    text: () => page.locator('main').innerText(),
    /** Waits for this heading, on a page that must fit the screen and break no policy. */
    async see(name, picture) {
      await page.getByRole('heading', { name, exact: true }).waitFor()
      if (name === 'Paid' && picture) await button(/again/).waitFor()
      const width = await page.evaluate(() => document.documentElement.scrollWidth)
      assert.equal(width, page.viewportSize().width)
      assert.deepEqual(errors, [])
      const path = join(root, 'target/screenshots', `402-${picture}.png`)
      if (picture) await page.screenshot({ path, caret: 'initial' })
    },
    spent: async () => (await chain.transfers({ from: buyer.address })).map((it) => it.value),
    transfers: () => chain.transfers({ from: buyer.address }),
  }
}

async function assertPaidOnce({ wallet, shop, spent }) {
  assert.deepEqual([await spent(), wallet.signatures()], [[PRICE], 1])
  assert.equal(new Set(shop.payments).size, 1)
}

test('one signature pays, through a double click, a reload and the back button', async (t) => {
  const signing = Promise.withResolvers()
  const wallets = [{ lowV: true, before: { eth_signTypedData_v4: () => signing.promise } }]
  const prepare = (page) => page.clock.setFixedTime(new Date('2009-01-03'))
  const gate = { paymentIdentifier: { required: true } }
  const it = await open(t, { wallets, prepare, gate })
  const { page, shop, see } = it
  assert.equal((await it.visit()).status(), 402)
  await see('1.50 USDC', 'offer')
  assert.match(await it.text(), /on Base Sepolia\s+Test network\./)

  // A real second click would miss, as the button moves down.
  await it.button('Pay with Fox').evaluate((button) => [button.click(), button.click()])
  await see('Confirm in your wallet', 'signing')
  const settlement = facilitator.hold()
  signing.resolve()
  await settlement.arrived
  await see('Sending', 'sending')
  await page.reload()
  await until(() => shop.payments.length === 2)
  assert.equal(await it.button('Pay with').count(), 0)
  settlement.release()
  await see('Paid', 'paid-json')
  const [{ transaction }] = await it.transfers()
  assert.equal(await page.locator('#result pre').textContent(), FORECAST)
  assert.match(
    await it.text(),
    RegExp(`1\\.50 USDC on Base Sepolia, a test network.*${transaction}`, 's'),
  )

  await it.visit('/other')
  await see('1.50 USDC')
  await page.goBack()
  await see('Paid')
  await assertPaidOnce(it)
  assert.equal(shop.runs, 1)

  await it.press('Buy again')
  await it.press('Pay with Fox')
  await see('Paid')
  assert.deepEqual(await it.spent(), [PRICE, PRICE])

  shop.skipped = 2 * 3_600_000
  await page.reload()
  await see('Your earlier payment is used up', 'used-up')
  assert.equal(it.wallet.signatures(), 2)
})

test('a lost reply, a doubt and a failed run send the same payment, with no storage', async (t) => {
  const prepare = (page) =>
    page.addInitScript(() => {
      Object.defineProperty(window, 'sessionStorage', { get: () => JSON.parse('blocked') })
    })
  const it = await open(t, { prepare })
  const { page, shop, see } = it
  const works = shop.handle
  await it.visit()

  // Not the gate's 402, so not a refusal.
  shop.intercept = (request, response) =>
    request.headers['payment-signature'] && response.writeHead(402).end()
  await it.press('Pay with Fox')
  await see('No answer', 'lost')
  shop.intercept = (request) => request.headers['payment-signature'] && request.socket.destroy()
  await page.reload()
  await see('No answer')

  shop.intercept = undefined
  shop.handle = (_, response) =>
    response.writeHead(500, { 'content-type': 'text/plain' }).end('No satellite.')
  facilitator.inject(faults.error500, { times: Infinity })
  await it.press('Try again')
  await see('Waiting for the payment', 'pending')
  assert.equal(await page.getByRole('button').count(), 0)
  facilitator.reset()
  await page.getByText('No satellite').waitFor()
  await it.button('Try again').waitFor()
  await see('The request failed', 'failed-run')
  assert.match(await it.text(), /You have paid.*No satellite/s)

  shop.handle = works
  await it.press('Try again')
  await see('Paid')
  await assertPaidOnce(it)

  const forgetful = farebox.requirePayment(gateOptions({ store: farebox.memoryStore() }))
  shop.intercept = (request, response) => forgetful(request, response, assert.fail)
  await page.reload()
  await see('Your earlier payment is used up')
})

test('a refund ends the purchase, and offers no payment', async (t) => {
  const gate = farebox.createPaymentGate(gateOptions({ amount: '1.5', onError() {} }))
  const it = await open(t)
  const charge = farebox.requirePayment({ gate })
  it.shop.intercept = (request, response) =>
    charge(request, response, () => response.writeHead(500).end())
  await it.visit()
  await it.press('Pay with Fox')
  await it.button('Try again').waitFor()
  const [{ id }] = (await gate.sales()).sales
  await gate.refund(id, { transaction: `0x${'ab'.repeat(32)}` })
  await it.press('Try again')
  await it.see('Refunded', 'refunded')
  assert.equal(await it.page.getByRole('button').count(), 0)
})

test('wallets are listed as they appear, and the chosen one adds the chain', async (t) => {
  const name = '<img src=x> Owl'
  const late = {
    name,
    icon: 'http://127.0.0.1:1/i.png',
    appears: 'late',
    chainId: '0x1',
    chains: [],
  }
  const screen = { colorScheme: 'dark', viewport: { width: 320, height: 667 } }
  const it = await open(t, { wallets: [{}, late], screen })
  const { page, see } = it
  await it.visit()
  for (const _ of [1, 2]) await page.evaluate(() => window.announce())
  await see('1.50 USDC', 'wallets-dark-320')
  assert.deepEqual(await it.button('Pay with').allTextContents(), [
    'Pay with Fox',
    `Pay with ${name}`,
  ])
  assert.equal(await page.locator('img').count(), 1)

  await it.button(name).press('Enter')
  await it.button('Buy again').waitFor()
  await page.keyboard.press('Tab')
  assert.equal(await page.locator(':focus').textContent(), FORECAST)
  assert.match(await page.getByRole('status').innerText(), /^Paid/)
  const [fox, owl] = it.wallets
  assert.deepEqual([fox.asked, owl.signatures()], [[], 1])
  assert.deepEqual(owl.askedFor('wallet_addEthereumChain')[0].params, [
    {
      chainId: '0x14a34',
      chainName: 'Base Sepolia',
      nativeCurrency: { name: 'ETH', symbol: 'ETH', decimals: 18 },
      rpcUrls: ['https://sepolia.base.org'],
    },
  ])
})

test('whatever stops a payment before it moves money leaves the offer open', async (t) => {
  const it = await open(t, {
    units: PRICE - 1n,
    wallets: [{ appears: 'injected', chainId: '0x1' }],
  })
  const { wallet, shop, see } = it
  const fail = (code, message) => () => Promise.reject(rpcError(code, message))
  const meet = async (before, title, picture) => {
    wallet.before = before
    await it.press('Pay with your wallet')
    await see(title, picture)
  }
  await it.visit()
  await meet({ eth_requestAccounts: fail(-32002) }, 'Your wallet is waiting')
  await meet({ wallet_switchEthereumChain: fail(4001) }, 'Declined in the wallet', 'declined')
  assert.deepEqual(wallet.askedFor('wallet_addEthereumChain'), [])
  await meet({ wallet_switchEthereumChain: fail(-32601) }, 'Wrong network', 'wrong-network')
  await meet({}, 'Too little money', 'too-little')
  shop.intercept = (_, response) => response.writeHead(502).end()
  await meet({}, 'No answer')
  shop.intercept = undefined
  assert.deepEqual([wallet.signatures(), shop.payments], [0, []])

  const blind = { eth_call: fail(-32601) }
  const locked = fail(-32603, 'The <b>device</b> is locked.')
  await meet(
    { ...blind, eth_signTypedData_v4: locked },
    'The wallet could not do this',
    'wallet-failed',
  )
  await meet({ ...blind, eth_signTypedData_v4: fail(4001) }, 'Declined in the wallet')
  await meet(blind, 'Too little money', 'refused')
  await it.page.getByText('The payer does not hold enough').waitFor()
  await see('402 · Payment required')
  await meet(
    { ...blind, eth_signTypedData_v4: () => (shop.skipped = 700_000) },
    'The signature has expired',
  )
  assert.deepEqual([await it.spent(), new Set(shop.payments).size], [[], 2])
})

test('a page that was left open pays, but only the price that it shows', async (t) => {
  let price = '1.25'
  const it = await open(t, { route: { price: () => price } })
  it.shop.skipped = -3_600_000
  await it.visit()
  price = '1.5'
  await it.press('Pay with Fox')
  await it.see('The price has changed', 'price-changed')
  assert.equal(it.wallet.signatures(), 0)

  await it.press('See the new price')
  await it.see('1.50 USDC')
  it.shop.skipped = 0
  await it.press('Pay with Fox')
  await it.see('Paid')
  await assertPaidOnce(it)

  await it.press('Buy again')
  await it.see('1.50 USDC')
  price = '0'
  await it.press('Pay with Fox')
  await it.see('No charge')
  await assertPaidOnce(it)
})

test('each kind of result is shown safely', async (t) => {
  const it = await open(t)
  const { page, shop, see } = it
  const buy = async (path, handle, picture) => {
    shop.handle = handle
    await it.visit(path)
    await it.press('Pay with Fox')
    if (picture) await see('Paid', picture)
  }
  const theft = `<script>fetch('/theft'); top.document.title = 'run'</script>`
  const asked = []
  page.on('request', (request) => asked.push(new URL(request.url()).pathname))

  const sun = `<svg xmlns="http://www.w3.org/2000/svg" width="600" height="300">${theft}<rect width="600" height="300" fill="skyblue"/><circle cx="300" cy="150" r="90" fill="gold"/></svg>`
  await buy('/sun.svg', send('image/svg+xml', sun), 'paid-image')
  await until(() => page.locator('#result img').evaluate((image) => image.naturalWidth === 600))

  const wave = Buffer.from(
    '524946462c1f000057415645666d74201000000001000100401f0000401f00000100080064617461401f0000',
    'hex',
  )
  await buy(
    '/rain',
    send('audio/wav', Buffer.concat([wave, Buffer.alloc(8000, 128)])),
    'paid-audio',
  )
  await until(() => page.locator('audio').evaluate((audio) => audio.duration === 1))

  const bytes = Buffer.from([0, 255, 1, 254])
  const named = {
    'content-disposition': `attachment; filename="v.pdf"; filename*=UTF-8''v%C3%A6r.pdf`,
  }
  await buy('/report', send('application/pdf', bytes, named), 'paid-file')
  const [download] = await Promise.all([
    page.waitForEvent('download'),
    page.getByRole('link').click(),
  ])
  assert.deepEqual(
    [download.suggestedFilename(), await readFile(await download.path())],
    ['vær.pdf', bytes],
  )

  await buy(
    '/away',
    (_, response) => response.writeHead(302, { location: 'https://cdn.example/f?k=1' }).end(),
    'paid-link',
  )
  assert.equal(await page.getByRole('link').getAttribute('href'), 'https://cdn.example/f?k=1')

  await buy('/folder', (request, response) => {
    if (request.url === '/folder') response.writeHead(301, { location: '/folder/' }).end()
    else send('text/plain; charset=iso-8859-1', Buffer.from('Tromsø', 'latin1'))(request, response)
  })
  await it.button('Buy again').waitFor()
  assert.equal(await page.locator('#result pre').textContent(), 'Tromsø')

  await buy(
    '/article',
    send('text/html', `<h1>Clear skies</h1><p>All day, with a light wind.${theft}`),
    'paid-html',
  )
  await page.frameLocator('iframe[sandbox=""]').getByText('Clear skies').waitFor()
  assert.equal(await page.title(), 'Your purchase')
  assert.deepEqual(
    asked.filter((path) => ['/theft', '/f'].includes(path)),
    [],
  )
  assert.deepEqual([await it.spent(), it.wallet.signatures()], [Array(6).fill(PRICE), 6])
})

test('a stream is shown as it comes, is collected again if it breaks, and has a limit', async (t) => {
  const it = await open(t)
  const { page, shop, see } = it
  let stream
  shop.handle = (_, response) => {
    stream = response.writeHead(200, { 'content-type': 'text/plain' })
    stream.write('Monday: clear\n')
  }
  await it.visit()
  await it.press('Pay with Fox')
  await page.getByText('Monday').waitFor()
  stream.write('Tuesday: rain\n')
  await page.getByText('Tuesday').waitFor()
  stream.destroy()
  await see('The result broke off', 'stream-cut')

  shop.handle = (_, response) => {
    const megabyte = Buffer.alloc(1 << 20)
    Readable.from(Array(130).fill(megabyte)).pipe(
      response.writeHead(200, { 'content-type': 'application/zip' }),
    )
  }
  await it.press('Try again')
  await see('The result is too large', 'too-large')
  await assertPaidOnce(it)
})

test('a pass is bought once, and its holder signs in even after pressing Pay', async (t) => {
  const it = await open(t, {
    route: { pass: { seconds: 86_400, calls: 100 } },
    wallets: [{ lowV: true }],
  })
  const { page, wallet, shop, see } = it
  await it.visit()
  await see('1.50 USDC', 'pass-offer')
  assert.match(await it.text(), /Buys a pass: 24 hours, up to 100 calls/)
  await it.press('Sign in with Fox')
  await see('No pass', 'no-pass')
  const { domain, chainId } = parseSiweMessage(
    hexToString(wallet.askedFor('personal_sign')[0].params[0]),
  )
  assert.deepEqual([domain, chainId], [new URL(it.url).host, 84532])

  await it.press('Pay with Fox')
  await see('Paid', 'pass-paid')
  for (const [name, left] of [
    ['Sign in with Fox', 98],
    ['Pay with Fox', 97],
  ]) {
    await it.press('Load again')
    await it.press(name)
    await it.button('Load again').waitFor()
    await see('Signed in', 'signed-in')
    assert.match(await it.text(), RegExp(`UTC, with ${left} calls left`))
    assert.equal(await page.locator('#result pre').textContent(), FORECAST)
  }
  await assertPaidOnce(it)
  assert.equal(shop.runs, 3)
})

test('with no wallet, or no offer that one can pay, there is a command to copy', async (t) => {
  const screen = { permissions: ['clipboard-read', 'clipboard-write'] }
  const bare = await open(t, { wallets: [], screen })
  await bare.visit()
  await bare.see('1.50 USDC', 'no-wallet')
  assert.match(await bare.text(), /No browser wallet was found/)
  await bare.press('Copy the command')
  await bare.button('Copied').waitFor()
  const copied = await bare.page.evaluate(() => navigator.clipboard.readText())
  assert.match(copied, /^\{ printf .*\/forecast.* farebox wallet .* --max-amount 1\.50 /)

  const metered = await open(t, { gate: { upto: true } })
  await metered.visit()
  await metered.see('Up to 1.50 USDC', 'other-scheme')
  assert.deepEqual(await metered.page.getByRole('button').allTextContents(), ['Copy the command'])
})

test('the answer to a form pays for nothing, and a problem is a page', async (t) => {
  let price = '1.5'
  const it = await open(t, { route: { price: () => price } })
  const form =
    '<form method="post" action="/forecast"><button name="city" value="Oslo">Ask</button>'
  it.shop.intercept = (request, response) =>
    request.url === '/' && send('text/html', form)(request, response)
  await it.visit('/')
  await it.press('Ask')
  await it.see('1.50 USDC', 'form')
  assert.equal(await it.page.locator('button, script, pre').count(), 0)

  price = 'unknown'
  assert.equal((await it.visit()).status(), 500)
  await it.see('The request failed', 'problem')
  assert.match(await it.text(), /could not work out a price/)
})
