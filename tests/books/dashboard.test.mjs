import assert from 'node:assert/strict'
import { once } from 'node:events'
import { request } from 'node:http'
import { DatabaseSync } from 'node:sqlite'
import { text } from 'node:stream/consumers'
import { after, test } from 'node:test'
import * as farebox from 'farebox'
import { sqliteStore } from 'farebox/sqlite'
import { launchChromium } from '../rig/chromium.mjs'
import { listen, startServer } from '../rig/index.mjs'
import { openShop } from '../rig/shop.mjs'
import { COMMANDS, fileWith } from './command-support.mjs'

const HOSTILE = '<img src=x onerror=alert(1)>"\u202e'
const daysAgo = (days) => new Date(Date.now() - days * 86_400_000).toISOString()
const path = fileWith([
  { tool: HOSTILE, amount: '1234500000', createdAt: daysAgo(1) },
  { state: 'owed', amount: '70000', createdAt: daysAgo(200) },
  ...Array.from({ length: 60 }, () => ({ createdAt: daysAgo(10) })),
])
const shop = openShop(farebox, { store: sqliteStore(path) })
await shop.call(await shop.pay())
const [latest] = (await shop.gate.sales()).sales

async function serve([program, ...args], store) {
  const server = await startServer(program, [...args, 'dashboard', '--store', store])
  after(server.stop)
  return server
}

const emptyPath = fileWith([])
const [browser, npm, wheel, empty] = await Promise.all([
  launchChromium(),
  serve(COMMANDS.npm, path),
  serve(COMMANDS.wheel, path),
  serve(COMMANDS.npm, emptyPath),
])
after(() => browser.close())

async function send(url, options) {
  const [response] = await once(request(url, options).end(), 'response')
  return { status: response.statusCode, headers: response.headers, body: await text(response) }
}

async function enter({ url }) {
  const { headers } = await send(url)
  return { home: new URL(headers.location, url), cookie: headers['set-cookie'][0].split(';')[0] }
}

test('both commands serve the same page, and only to who has the link', async () => {
  const pages = []
  for (const server of [npm, wheel]) {
    const { home, cookie } = await enter(server)
    for (const [url, options, expected] of [
      [home, {}, 403],
      [home.origin, { headers: { cookie } }, 403],
      [home, { headers: { cookie: `${cookie}0` } }, 403],
      [server.url.slice(0, -1), {}, 403],
      [server.url, { headers: { host: 'localhost.example.com' } }, 403],
      [home, { headers: { cookie }, method: 'POST' }, 405],
    ]) {
      const { status, headers, body } = await send(url, options)
      assert.deepEqual([status, headers['set-cookie']], [expected, undefined])
      assert.doesNotMatch(body, /USDC|payments\.db/)
    }
    const { status, headers, body } = await send(home, { headers: { cookie } })
    assert.deepEqual([status, headers['referrer-policy']], [200, 'no-referrer'])
    assert.match(headers['content-security-policy'], /^default-src 'none'/)
    pages.push(body)
  }
  assert.equal(pages[0], pages[1])
})

test('on a phone, a seller reads the figures, pages and searches', async (t) => {
  const page = await browser.newPage({ viewport: { width: 360, height: 740 } })
  const complaints = []
  page.on('console', (message) => complaints.push(message.text()))
  const follow = (name) => page.getByRole('link', { name }).first().click()
  const sales = page.getByRole('table', { name: 'Sales, newest first' }).locator('tbody tr')
  const shown = () => page.locator('main').innerText()
  async function search(words) {
    await page.getByRole('searchbox').fill(words)
    await Promise.all([page.waitForEvent('load'), page.keyboard.press('Enter')])
  }

  await page.goto(wheel.url)
  assert.ok(!page.url().includes(new URL(wheel.url).searchParams.get('token')))
  assert.match(await shown(), /Net revenue\s+1,237.50 USDC.*Owed 1 sale.*0.07 USDC/s)
  assert.ok((await shown()).includes(HOSTILE.replace('\u202e', '�')))
  assert.equal(await page.locator('img, script').count(), 0)
  assert.equal(await page.locator('.chart .day').count(), 30)
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360)
  await follow('7 days')
  assert.match(await shown(), /Net revenue\s+1,234.50 USDC/)

  await follow('Older sales')
  assert.equal(await sales.count(), 50)
  await follow('Older sales')
  assert.equal(await sales.count(), 3)
  for (const words of [` ${latest.payer.toLowerCase()} `, latest.transaction.slice(2)]) {
    await search(words)
    assert.equal(await sales.count(), 1)
  }
  await search(latest.id)
  assert.ok((await shown()).includes(`farebox refund ${latest.id}`))
  await search(HOSTILE)
  assert.match(await shown(), /<img src=x.*No sales found/s)
  assert.deepEqual(complaints, [])

  const neighbour = await listen(({ headers }, response) => response.end(`[${headers.cookie}]`))
  t.after(neighbour.stop)
  assert.equal(await (await page.goto(neighbour.url)).text(), '[undefined]')
})

test('empty books and a store that fails do not look alike', async () => {
  const { home, cookie } = await enter(empty)
  assert.match((await send(home, { headers: { cookie } })).body, /No sales yet/)
  new DatabaseSync(emptyPath).exec('DROP TABLE farebox_sales')
  const { status, body } = await send(home, { headers: { cookie } })
  assert.deepEqual([status, body.includes('The books cannot be read')], [503, true])
})
