// The pages' rules, through `handlePage` and with a clock that the tests move.

import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import { createCheckoutAccess, createCheckoutTools } from 'farebox/checkout'
import { sqliteStore } from 'farebox/sqlite'
import { startMerchant } from '../../../examples/merchant/merchant.mjs'
import { seeded, text } from '../../parity/random.mjs'
import { openForm } from '../../rig/form.mjs'
import { freePort } from '../../rig/http.mjs'
import { startStripe } from '../../rig/stripe.mjs'
import { callerOf, cart, newBuyer, PASSWORD, purchase } from './support.mjs'

const MINUTE = 60_000
const SITE = 'https://pay.example'
const [merchant, stripe] = await Promise.all([startMerchant(), startStripe()])
after(() => Promise.all([merchant.stop(), stripe.stop()]))

/** A service with one buyer. Requests for its pages never leave this process. */
async function start(options) {
  const world = { skipped: 0, writes: [], faults: [], isStoreDown: false }
  const records = sqliteStore(':memory:')
  const store = {
    get: (key) => (world.isStoreDown ? Promise.reject(new Error('down')) : records.get(key)),
    swap(key, version, value, expiresAt) {
      world.writes.push(key, value)
      return records.swap(key, version, value, expiresAt)
    },
  }
  const checkout = createCheckoutTools({
    publicUrl: SITE,
    store,
    allowPrivateAddresses: [merchant.url],
    now: () => Date.now() + world.skipped,
    onError: (_, { code }) => world.faults.push(code),
    ...options,
  })
  const access = createCheckoutAccess({ store })
  const { buyer, key } = await newBuyer(access)
  const call = callerOf(checkout, key)
  const open = (url) => openForm(url, checkout.handlePage)
  const newLink = async (args) => (await call('add_payment_method', args)).url
  const cards = async () => (await call('list_payment_methods')).data
  return Object.assign(world, { checkout, access, buyer, key, call, open, newLink, cards })
}

/** As `start`, with a purchase that awaits approval and its open form. */
async function startPurchase() {
  const world = await start()
  await (await world.open(await world.newLink())).submit({ password: PASSWORD })
  const view = await world.call(
    'request_transaction',
    purchase(merchant, (await world.cards())[0].id),
  )
  const { transactionId } = view
  const url = view.nextAction.approvalUrl
  const form = await world.open(url)
  const approve = (password, headers) => form.submit({ answer: 'approve', password }, headers)
  const status = async () => (await world.call('get_transaction', { transactionId })).payment.status
  return Object.assign(world, { view, url, form, approve, status })
}

async function assertRefused(pending, status, text) {
  const response = await pending
  assert.match(await response.text(), text)
  assert.equal(response.status, status)
}

test("an agent's key and link cannot approve or add a method", async () => {
  const { checkout, access, key, url, form, approve, status, ...world } = await startPurchase()
  const platformKey = (await access.createKey({ platform: true })).key
  const withKey = { 'x-api-key': key, authorization: `Bearer ${key}` }
  await assertRefused(approve('', withKey), 403, /password is wrong/)
  await assertRefused(approve(key), 403, /password is wrong/)
  await assertRefused(approve(url.split('.').at(-1), { 'x-api-key': platformKey }), 403, /wrong/)
  const query = new URLSearchParams({ ...form.hidden, answer: 'approve', password: PASSWORD })
  await checkout.handlePage(new Request(`${url}?${query}`, { headers: { cookie: form.cookie } }))
  assert.equal(await status(), 'approval_required')
  assert.doesNotMatch(form.html, /\/checkouts\//, "the merchant's link is withheld")

  assert.equal((await approve(PASSWORD)).status, 303)
  assert.equal(await status(), 'authorized')

  const setup = await world.open(await world.newLink())
  await assertRefused(setup.submit({ password: key }, withKey), 403, /password is wrong/)
  assert.equal((await world.cards()).length, 1)
})

test("no link enrols a password, and another buyer's does not approve", async () => {
  const { checkout, access, open, approve, form, status } = await startPurchase()
  const call = callerOf(checkout, (await access.createKey({ buyer: 'new' })).key)
  const setup = await open((await call('add_payment_method')).url)
  assert.match(setup.html, /no password yet/)
  assert.doesNotMatch(setup.html, /<form/)
  await assertRefused(setup.submit({ password: PASSWORD }), 403, /no password yet/)
  assert.equal((await access.listKeys()).at(-1).enrolled, false)

  await access.setPassword('new', 'another password')
  await assertRefused(approve('another password'), 403, /password is wrong/)
  const asOther = { answer: 'approve', buyer: 'new', password: 'another password' }
  await assertRefused(form.submit(asOther), 403, /password is wrong/)
  assert.equal(await status(), 'approval_required')
})

test('attempts made all at once are counted, and the lock doubles and can be lifted', async () => {
  const world = await startPurchase()
  const guesses = await Promise.all(Array.from({ length: 12 }, () => world.approve('short')))
  const statuses = guesses.map(({ status }) => status).sort()
  assert.deepEqual(statuses, [...Array(4).fill(403), ...Array(8).fill(429)])
  await assertRefused(world.approve(PASSWORD), 429, /in 15 minutes/)
  const setup = await world.open(await world.newLink())
  await assertRefused(setup.submit({ password: PASSWORD }), 429, /too many wrong passwords/)

  world.skipped = 15 * MINUTE
  await assertRefused(world.approve('short'), 429, /in 30 minutes/)
  assert.equal(await world.status(), 'approval_required')
  await world.access.setPassword(world.buyer, 'a brand new password')
  await assertRefused(world.approve(PASSWORD), 403, /4 attempts left/)
  assert.equal((await world.approve('a brand new password')).status, 303)
})

test('a password is the same however it was typed', async () => {
  const { access, buyer, approve } = await startPurchase()
  await access.setPassword(` ${buyer.toUpperCase()} `, 'caf\u00e9 & cr\u00e8me +100%\r\n')
  assert.equal((await approve(' cafe\u0301 & cre\u0300me +100% ')).status, 303)
})

test('a form from anywhere else is refused, and uses up no attempt', async () => {
  const { url, form, approve, status, open, newLink } = await startPurchase()
  const cookie = /^__Host-farebox_csrf=\w{64}; Path=\/; HttpOnly; SameSite=Lax; Secure$/
  assert.match(form.headers.get('set-cookie'), cookie)
  const [otherBrowser, otherLink] = [await open(url), await open(await newLink())]
  const send = (csrf, headers) =>
    form.submit({ answer: 'approve', password: PASSWORD, csrf }, headers)
  for (const forged of [
    approve(PASSWORD, { cookie: '' }),
    approve(PASSWORD, { cookie: otherBrowser.cookie }),
    approve(PASSWORD, { origin: 'https://other.example' }),
    approve(PASSWORD, { origin: 'null' }),
    approve(PASSWORD, { 'sec-fetch-site': 'same-site' }),
    approve('short', { 'sec-fetch-site': 'cross-site' }),
    send(''),
    send(otherLink.hidden.csrf, { cookie: otherLink.cookie }),
  ]) {
    await assertRefused(forged, 403, /did not come from this page/)
  }
  assert.equal(await status(), 'approval_required')
  await assertRefused(approve('short'), 403, /4 attempts left/)
  const genuine = { origin: SITE, cookie: `theme=dark; ${form.cookie}; other=1` }
  assert.equal((await approve(PASSWORD, genuine)).status, 303)
})

test('an answer counts only for the purchase that was shown', async () => {
  const { view, url, call, open, approve, status } = await startPurchase()
  const { transactionId, version } = view
  const checkout = cart('notebook', 3)
  await call('update_transaction', { transactionId, version, idempotencyKey: 'more', checkout })
  await assertRefused(approve('short'), 403, /has also changed/)
  await assertRefused(approve(PASSWORD), 409, /changed after it was shown.*Approve 89\.97 USD/s)
  assert.equal(await status(), 'approval_required')

  const form = await open(url)
  await assertRefused(form.submit({ password: PASSWORD }), 400, /Choose Approve or Decline/)
  await form.submit({ answer: 'approve', password: PASSWORD })
  assert.equal((await form.submit({ answer: 'decline', password: PASSWORD })).status, 303)
  assert.equal(await status(), 'authorized')
})

test('declining needs no password, even while the password is locked', async () => {
  const { form, approve, status } = await startPurchase()
  for (let tries = 0; tries < 5; tries++) await approve('not the password')
  await assertRefused(approve(PASSWORD), 429, /too many wrong passwords/)
  assert.equal((await form.submit({ answer: 'decline' })).status, 303)
  assert.equal(await status(), 'denied')
})

test('a setup link gives one method, and expires', async () => {
  const world = await start()
  const [used, late] = [await world.open(await world.newLink()), await world.newLink()]
  const lateForm = await world.open(late)
  await Promise.all([1, 2, 3].map(() => used.submit({ password: PASSWORD })))
  const [{ id: cardId }, ...others] = await world.cards()
  assert.deepEqual(others, [])
  await world.call('delete_payment_method', { cardId })
  await assertRefused(used.submit({ password: PASSWORD }), 410, /has been used/)

  world.skipped = 30 * MINUTE
  await assertRefused(lateForm.submit({ password: PASSWORD }), 410, /has expired/)
  assert.deepEqual(await world.cards(), [])
})

test('the store never sees a key, a password or a setup link', async () => {
  const { key, newLink, open, writes } = await start()
  const url = await newLink()
  await (await open(url)).submit({ password: PASSWORD })
  assert.match(writes.join(), /\$argon2id\$v=19\$m=19456,t=2,p=1\$/)
  for (const secret of [key.split('_').at(-1), PASSWORD, url.split('.').at(-1)]) {
    assert.ok(!writes.join().includes(secret))
  }
})

test('wrong links, methods and sizes are refused, and a failed store approves nothing', async () => {
  const world = await startPurchase()
  const { url, open, checkout } = world
  for (const link of [url, await world.newLink()]) {
    assert.equal((await open(`${link}).`)).status, 200)
    for (const wrong of [`${link}0`, link.slice(0, -1), link.replace(/\.\w+$/, ''), `${link}/é`]) {
      assert.equal((await open(wrong)).status, 404, wrong)
    }
  }
  for (const path of ['/', '/setup', '/setup/', '/approve/.', '/ucp/2020-01-01.json']) {
    assert.equal((await open(SITE + path)).status, 404, path)
  }
  const send = (method) => checkout.handlePage(new Request(url, { method }))
  assert.equal((await send('PUT')).headers.get('allow'), 'GET, HEAD, POST')
  await assertRefused(send('HEAD'), 200, /^$/)
  await assertRefused(world.approve('é'.repeat(1 << 20)), 413, /at most 16384 bytes/)

  world.isStoreDown = true
  await assertRefused(world.approve(PASSWORD), 503, /could not be done/)
  world.isStoreDown = false
  assert.deepEqual(
    [world.faults, await world.status()],
    [['store_unavailable'], 'approval_required'],
  )
})

test('whatever a link, a cookie or a form holds, the answer is a page and no approval', async () => {
  const { url, form, checkout, newLink, status } = await startPurchase()
  const random = seeded('pages')
  const links = [url, await newLink()]
  const junk = () => random.pick(['', '%', '%ff', '=', '&', '.', ';', encodeURI(text(random))])
  const spoil = (good) => {
    const at = random.below(good.length + 1)
    return random.oneIn(2) ? good : good.slice(0, at) + junk() + good.slice(at + random.below(3))
  }
  const fields = `${new URLSearchParams({ ...form.hidden, answer: 'approve', password: '' })}`
  const statuses = new Set()
  for (let round = 0; round < 200; round++) {
    const link = `${SITE}/${spoil(random.pick(links).slice(SITE.length + 1))}`
    const init = { method: 'POST', headers: { cookie: spoil(form.cookie) }, body: spoil(fields) }
    statuses.add((await checkout.handlePage(new Request(link, init))).status)
  }
  assert.deepEqual([...statuses].sort(), [400, 403, 404, 429])
  assert.equal(await status(), 'approval_required')
})

test('a page that takes a password runs no script, and is neither framed nor cached', async () => {
  const { newLink, open } = await start({ stripe: stripe.options })
  const { headers, html } = await open(await newLink())
  const policy = headers.get('content-security-policy')
  assert.match(policy, /^default-src 'none';.* frame-ancestors 'none'/)
  assert.doesNotMatch(policy + html, /script/)
  assert.equal(headers.get('cache-control'), 'no-store')
  assert.equal(headers.get('referrer-policy'), 'same-origin')
})

test("the pages and the profile are served with or without publicUrl's folder", async () => {
  const { newLink, open } = await start({ publicUrl: `${SITE}/pay/` })
  const url = await newLink()
  for (const seen of [url, url.replace('/pay/', '/')]) {
    const answer = await (await open(seen)).submit({ password: PASSWORD })
    assert.equal(answer.status, seen === url ? 303 : 200)
  }
  for (const path of ['/pay/ucp/2026-08-25.json', '/ucp/2026-08-25.json', '/.well-known/ucp']) {
    const { headers, html } = await open(SITE + path)
    assert.equal(JSON.parse(html).ucp.version, '2026-08-25')
    assert.match(headers.get('cache-control'), /^public, max-age=/)
  }
})

test('a card is added only once Stripe itself reports it', async () => {
  const { newLink, open, cards } = await start({ stripe: stripe.options })
  const url = await newLink()
  const form = await open(url)
  const secretIn = async (pending) => /data-secret="(\w+)"/.exec(await (await pending).text())?.[1]
  assert.equal(await secretIn(form.submit({ password: 'short' })), undefined)
  const twice = [1, 2].map(() => secretIn(form.submit({ password: PASSWORD })))
  const [secret, again] = await Promise.all(twice)
  assert.equal(again, secret, 'a double click leads to one SetupIntent')

  assert.doesNotMatch((await open(`${url}?redirect_status=succeeded`)).html, /seti_/)
  assert.deepEqual(await cards(), [])
  const intent = `/v1/setup_intents/${secret.split('_secret')[0]}`
  await stripe.call(`${intent}/cancel`, {})
  const fresh = await secretIn(form.submit({ password: PASSWORD }))
  assert.notEqual(fresh, secret)

  const card = { number: '4242424242424242', exp_month: 4, exp_year: 2045, cvc: '123' }
  const confirm = `/v1/setup_intents/${fresh.split('_secret')[0]}/confirm`
  await stripe.call(confirm, { payment_method_data: { type: 'card', card } })
  await Promise.all([open(url), open(url)])
  assert.deepEqual(
    (await cards()).map(({ last4, expMonth, readiness }) => [last4, expMonth, readiness]),
    [['4242', 4, 'ready']],
  )
})

test('when Stripe is down, the operator is told and the link stays open', async () => {
  const apiUrl = `http://127.0.0.1:${await freePort()}`
  const { newLink, open, faults } = await start({ stripe: { ...stripe.options, apiUrl } })
  const url = await newLink()
  await assertRefused((await open(url)).submit({ password: PASSWORD }), 503, /could not be done/)
  assert.deepEqual(faults, ['stripe_failed'])
  assert.match((await open(url)).html, /Agree and continue/)
})
