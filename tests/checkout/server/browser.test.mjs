// The official MCP client is the agent, and Chromium on a phone's screen is the buyer.
// A picture of each page is left in target/screenshots.

import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { after, test } from 'node:test'
import { toNodeHandler } from '@modelcontextprotocol/node'
import { createCheckoutAccess, createCheckoutTools } from 'farebox/checkout'
import { redisStore } from 'farebox/redis'
import { sqliteStore } from 'farebox/sqlite'
import { Redis } from 'ioredis'
import { connectAgent, serve } from '../../../examples/demo/checkout-server.mjs'
import { startMerchant } from '../../../examples/merchant/merchant.mjs'
import { launchChromium } from '../../rig/chromium.mjs'
import { openForm } from '../../rig/form.mjs'
import { listen } from '../../rig/http.mjs'
import { root } from '../../rig/paths.mjs'
import { startRedis } from '../../rig/redis.mjs'
import { startStripe } from '../../rig/stripe.mjs'
import { callerOf, cart, newBuyer, PASSWORD, purchase, scratchFolder } from './support.mjs'

const folder = scratchFolder()
const database = join(folder, 'checkout.db')
const merchant = await startMerchant({ verifySignatures: true })
const [browser, server] = await Promise.all([
  launchChromium(),
  serve(['--store', database, '--allow-private', merchant.url]),
])
after(() => Promise.all([browser.close(), server.stop(), merchant.stop()]))
const access = createCheckoutAccess({ store: sqliteStore(database) })

async function openPhone(t, options) {
  const screen = { viewport: { width: 360, height: 640 }, deviceScaleFactor: 2, isMobile: true }
  const page = await browser.newPage({ ...screen, ...options })
  page.setDefaultTimeout(120_000)
  const faults = []
  page.on('pageerror', (error) => faults.push(error.message))
  page.on('console', (line) => /Security Policy/.test(line.text()) && faults.push(line.text()))
  t.after(() => page.close())
  const press = (name) => page.getByRole('button', { name }).click()
  return {
    page,
    press,
    text: () => page.locator('main').innerText(),
    async answer(button, password = PASSWORD) {
      await page.getByLabel('Password').fill(password)
      await Promise.all([page.waitForEvent('load'), press(button)])
    },
    /** Waits for the page with this heading, which must fit the screen and break no policy. */
    async see(name, picture) {
      await page.getByRole('heading', { name, exact: true }).waitFor()
      assert.equal(await page.evaluate('document.documentElement.scrollWidth'), 360)
      assert.deepEqual(faults, [])
      const path = join(root, 'target/screenshots', `${picture}.png`)
      if (picture) await page.screenshot({ path, fullPage: true, caret: 'initial' })
    },
  }
}

async function connect(t, url, headers) {
  const agent = await connectAgent(url, headers)
  t.after(() => agent.client.close())
  return agent
}

async function buyerWithMethod(t) {
  const agent = await connect(t, server.url, { 'x-api-key': (await newBuyer(access)).key })
  const { url } = await agent.call('add_payment_method')
  await (await openForm(url)).submit({ password: PASSWORD })
  return { agent, cardId: (await agent.call('list_payment_methods')).data[0].id }
}

function kettleTo(street_address, optionId) {
  const address = { id: 'home', first_name: 'Ada', last_name: 'Byron', street_address }
  const town = { address_locality: 'Springfield', postal_code: '62704', address_country: 'US' }
  const method = {
    type: 'shipping',
    destinations: [{ ...address, ...town }],
    selected_destination_id: 'home',
    groups: optionId && [{ id: 'group_1', selected_option_id: optionId }],
  }
  return {
    line_items: [...cart('kettle').line_items, ...cart('ebook', 2).line_items],
    buyer: { email: 'ada@buyer.example' },
    discounts: { codes: ['WELCOME10'] },
    fulfillment: { methods: [method] },
  }
}

test('an agent uses all ten tools while the buyer adds a method and approves', async (t) => {
  const phone = await openPhone(t)
  const agent = await connect(t, server.url, { 'x-api-key': (await newBuyer(access, 'ada')).key })
  const { key } = await access.createKey({ platform: true })
  const platform = await connect(t, server.url, { authorization: `Bearer ${key}` })
  const unused = new Set((await agent.client.listTools()).tools.map(({ name }) => name))
  assert.equal(unused.size, 10)
  const call = (tool, args, by = agent) => {
    unused.delete(`farebox_${tool}`)
    return by.call(tool, args)
  }

  const compatibility = await call('check_transaction_compatibility', { domain: merchant.url })
  assert.equal(compatibility.status, 'supported')

  const { url } = await call('add_payment_method', { returnUrl: `${merchant.url}/terms` })
  await phone.page.goto(url)
  await phone.see('Add a payment method', 'setup')
  await phone.answer(/Add/)
  await phone.see('Payment method added', 'setup-done')
  assert.equal(await phone.page.getByRole('link').getAttribute('href'), `${merchant.url}/terms`)
  const [{ id: cardId, ...card }] = (await call('list_payment_methods')).data
  assert.deepEqual([card.type, card.status], ['pay_at_merchant', 'active'])

  const recurringLimit = { amount: '100.00', period: 'month' }
  const limits = { cardId, version: 0, purchaseLimit: null, recurringLimit, customLimit: null }
  await assert.rejects(agent.call('set_card_spending_limits', limits), /FORBIDDEN/)
  await call('set_card_spending_limits', limits, platform)

  let view = await call('request_transaction', purchase(merchant, cardId, kettleTo('12 Elm St')))
  assert.equal(view.nextAction.type, 'update_checkout')
  const { transactionId, version } = view
  const checkout = kettleTo('12 Elm St', 'standard')
  view = await call('update_transaction', { transactionId, version, idempotencyKey: 'u', checkout })
  await phone.page.goto(view.nextAction.approvalUrl)
  await phone.see('Approve this purchase?', 'approve')
  const shown = await phone.text()
  for (const part of [
    new URL(merchant.url).host,
    '2 × 10.00 USD',
    'Copper kettle',
    '12 Elm St',
    '-5.00 USD',
    'ada@buyer.example',
  ]) {
    assert.ok(shown.includes(part), `${part} is not in: ${shown}`)
  }
  assert.match(shown, /Total\s+50\.00 USD/)

  await phone.answer('Approve 50.00 USD', 'not the password')
  await phone.see('Approve this purchase?', 'approve-wrong-password')
  assert.match(await phone.page.getByRole('alert').innerText(), /4 attempts left/)
  const polled = call('get_transaction', { transactionId, since: view.version, waitSeconds: 22 })
  await phone.answer('Approve 50.00 USD')
  await phone.see('Approved', 'approved')
  view = await agent.follow(await polled, ({ nextAction }) => nextAction.type === 'payment_ready')

  const approvalUrl = phone.page.url()
  await phone.page.getByRole('link', { name: /Pay at/ }).click()
  await phone.press('Pay now')
  // Only the background reconciler can learn of this.
  view = await agent.follow(view, ({ order }) => order.outcome === 'confirmed')
  assert.equal(view.order.evidence.orderId, merchant.shop.orders.at(-1).id)
  await phone.page.goto(approvalUrl)
  await phone.see('Order placed', 'ordered')
  const { usage } = await call('get_card_spending_limits', { cardId }, platform)
  assert.equal(usage.recurringLimit.remaining, '50.00')

  const second = await call('request_transaction', purchase(merchant, cardId))
  await call('cancel_transaction', { transactionId: second.transactionId, idempotencyKey: 'c' })
  await phone.page.goto(second.nextAction.approvalUrl)
  await phone.see('This purchase has ended', 'ended')

  assert.equal((await call('delete_payment_method', { cardId })).status, 'removed')
  await phone.page.goto(url)
  await phone.see('This link has been used', 'setup-used')
  assert.deepEqual([...unused], [])
})

test("a merchant's and an agent's markup is shown as text, and the buyer can decline", async (t) => {
  const phone = await openPhone(t, { colorScheme: 'dark' })
  const { agent, cardId } = await buyerWithMethod(t)
  const markup = `<b id="theirs">Tom & "Jerry"</b></table><script>document.title='ran'</script>`
  merchant.shop.products.set('odd', {
    title: `${markup} ${'W'.repeat(400)}`,
    price: 5,
    ships: true,
  })
  const warning = { type: 'warning', code: 'note', content: markup, presentation: 'disclosure' }
  merchant.faults.inject('create', { edit: (body) => Object.assign(body, { messages: [warning] }) })
  const checkout = { ...kettleTo(markup, 'standard'), ...cart('odd') }
  const view = await agent.call('request_transaction', purchase(merchant, cardId, checkout))

  await phone.page.goto(view.nextAction.approvalUrl)
  await phone.see('Approve this purchase?', 'approve-markup')
  assert.equal((await phone.text()).split(markup).length - 1, 3)
  assert.equal(await phone.page.locator('#theirs, script').count(), 0)

  await phone.answer('Decline')
  await phone.see('Declined', 'declined')
  const { payment } = await agent.call('get_transaction', { transactionId: view.transactionId })
  assert.equal(payment.denial.code, 'declined_by_buyer')
})

test('no way of declining approves, and Enter in the password field does', async (t) => {
  const { page, press, see, answer } = await openPhone(t)
  const { agent, cardId } = await buyerWithMethod(t)
  const keys = async (...names) => {
    for (const name of names) await page.keyboard.press(name)
  }
  async function outcomeOf(act, heading) {
    const view = await agent.call('request_transaction', purchase(merchant, cardId))
    await page.goto(view.nextAction.approvalUrl)
    await act()
    await see(heading)
    const { payment } = await agent.call('get_transaction', { transactionId: view.transactionId })
    return payment.denial?.code ?? payment.status
  }
  const typePassword = () => page.getByLabel('Password').pressSequentially(PASSWORD)

  const ways = {
    async 'Decline, the password and Enter'() {
      await press('Decline')
      await page.keyboard.type(PASSWORD)
      await keys('Enter')
    },
    async 'the password, and Enter on Decline'() {
      await typePassword()
      await keys('Tab', 'Tab', 'Enter')
    },
    async 'Space on Decline, with no password'() {
      await page.getByLabel('Password').focus()
      await keys('Tab', 'Tab', 'Space')
    },
    async 'Decline after a wrong password'() {
      await answer(/Approve/, 'not the password')
      await press('Decline')
    },
    async 'Decline without the cookie, and again'() {
      await page.context().clearCookies()
      await press('Decline')
      await see('Decline this purchase?', 'decline-again')
      assert.deepEqual(await page.locator('button, input:visible').allInnerTexts(), ['Decline'])
      await press('Decline')
    },
  }
  for (const [way, act] of Object.entries(ways)) {
    assert.equal(await outcomeOf(act, 'Declined'), 'declined_by_buyer', way)
  }
  const approve = () => typePassword().then(() => keys('Enter'))
  assert.equal(await outcomeOf(approve, 'Approved'), 'authorized')
})

test('the page follows a payment that is slow, lost or refused', async (t) => {
  const phone = await openPhone(t)
  let token
  let checkout
  const site = await listen(toNodeHandler({ fetch: (request) => checkout.handlePage(request) }))
  t.after(site.stop)
  const store = sqliteStore(':memory:')
  const createCredential = () => ({ credential: { type: 'token', token } })
  checkout = createCheckoutTools({
    publicUrl: site.url,
    store,
    allowPrivateAddresses: [merchant.url],
    paymentHandlers: [{ name: 'com.example.token', createCredential }],
  })
  const call = callerOf(checkout, (await newBuyer(createCheckoutAccess({ store }), 'ada')).key)
  await phone.page.goto((await call('add_payment_method')).url)
  await phone.answer('Agree and add')
  const [card] = (await call('list_payment_methods')).data
  async function approveWith(credential) {
    token = credential
    const request = purchase(merchant, card.id)
    await phone.page.goto((await call('request_transaction', request)).nextAction.approvalUrl)
    assert.match(await phone.text(), /Approving pays 29\.99 USD to this merchant/)
    await phone.answer(/Approve/)
    return request
  }

  const slow = await approveWith('slow')
  await phone.page.getByText('The merchant has yet to answer').waitFor()
  merchant.shop.pay([...merchant.shop.checkouts.keys()].at(-1))
  await call('request_transaction', slow)
  await phone.see('Order placed')

  merchant.faults.inject('complete', { answer: 'drop' })
  await approveWith('lost')
  await phone.see('The order is not confirmed', 'unknown')
  await approveWith('decline')
  await phone.see('This cannot be paid', 'denied')
  await phone.page.goto(`${phone.page.url()}0`)
  await phone.see('There is nothing at this link', 'not-found')
})

test('a form on another site cannot approve, even with the token and the password', async (t) => {
  const phone = await openPhone(t)
  const { agent, cardId } = await buyerWithMethod(t)
  const view = await agent.call('request_transaction', purchase(merchant, cardId))
  await phone.page.goto(view.nextAction.approvalUrl)
  const copy = await phone.page.locator('form:has(#password)').evaluate((form) => form.outerHTML)
  // It has the same host, so the browser sends our cookie with its form.
  const other = await listen((_, response) =>
    response.setHeader('content-type', 'text/html').end(copy),
  )
  t.after(other.stop)
  await phone.page.goto(other.url)
  await phone.answer(/Approve/)
  assert.match(await phone.page.getByRole('alert').innerText(), /did not come from this page/)
  const { payment } = await agent.call('get_transaction', { transactionId: view.transactionId })
  assert.equal(payment.status, 'approval_required')
})

test('two replicas on Redis vault a card at Stripe and charge it', async (t) => {
  const [stripe, redis] = await Promise.all([startStripe(), startRedis()])
  const client = new Redis(redis.url)
  const { secretKey, publishableKey, ...urls } = stripe.options
  const config = join(folder, 'config.mjs')
  const handler = `{ name: 'com.example.token', createCredential: ({ card }) =>
    ({ credential: { type: 'token', token: 'for_' + card.stripe.paymentMethod } }) }`
  writeFileSync(
    config,
    `export default { stripe: ${JSON.stringify(urls)}, paymentHandlers: [${handler}] }`,
  )
  const flags = ['--store', redis.url, '--config', config, '--allow-private', merchant.url]
  const env = {
    FAREBOX_STRIPE_SECRET_KEY: secretKey,
    FAREBOX_STRIPE_PUBLISHABLE_KEY: publishableKey,
  }
  const front = await serve(flags, env)
  const back = await serve([...flags, '--public-url', front.url], env)
  t.after(async () => {
    client.disconnect()
    await Promise.all([front, back, stripe, redis].map((each) => each.stop()))
  })
  const { key } = await newBuyer(createCheckoutAccess({ store: redisStore(client) }), 'ada')
  const agent = await connect(t, back.url, { 'x-api-key': key })
  const phone = await openPhone(t)
  const sentToUs = []
  phone.page.on('request', (request) => {
    if (request.url().startsWith(front.url)) sentToUs.push(request.url(), request.postData())
  })
  async function saveCard(number) {
    const card = { number, exp_month: '12', exp_year: '45', cvc: '123' }
    for (const [name, value] of Object.entries(card)) {
      await phone.page.getByPlaceholder(name).fill(value)
    }
    await phone.press('Save card')
  }

  await phone.page.goto((await agent.call('add_payment_method')).url)
  await phone.see('Add a card', 'card-consent')
  await phone.answer('Agree and continue')
  await phone.see('Enter your card', 'card')
  await saveCard('4000000000000002')
  await phone.page
    .getByRole('alert')
    .getByText(/declined/)
    .waitFor()
  await phone.see('Enter your card', 'card-declined')
  assert.deepEqual((await agent.call('list_payment_methods')).data, [])
  const needsBank = '4000002500003155'
  await saveCard(needsBank)
  await phone.press('Complete authentication')
  await phone.see('Payment method added', 'card-done')
  const [card] = (await agent.call('list_payment_methods')).data
  assert.deepEqual([card.status, card.last4, card.expYear], ['active', '3155', 2045])

  let view = await agent.call('request_transaction', purchase(merchant, card.id))
  await phone.page.goto(view.nextAction.approvalUrl)
  await phone.see('Approve this purchase?', 'approve-card')
  assert.match(await phone.text(), /Approving charges 29\.99 USD to your Visa ending in 3155/)
  await phone.answer(/Approve/)
  await phone.see('Order placed')
  view = await agent.follow(view, ({ order }) => order.outcome === 'confirmed')
  const vaulted = `/v1/payment_methods/${merchant.shop.orders.at(-1).token.replace('for_', '')}`
  assert.match((await stripe.call(vaulted)).customer, /^cus_/)

  const records = await Promise.all((await client.keys('*')).map((at) => client.hget(at, 'value')))
  const ours = [...sentToUs, ...records, front.output(), back.output()].join()
  assert.ok(ours.includes('3155') && !ours.includes(needsBank) && !ours.includes(secretKey))

  await agent.call('delete_payment_method', { cardId: card.id })
  assert.equal((await stripe.call(vaulted)).customer, null)
})
