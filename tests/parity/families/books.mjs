import assert from 'node:assert/strict'
import { Webhook } from 'standardwebhooks'
import { ends } from '../expect.mjs'
import { text } from '../random.mjs'
import { NOW, ORIGIN, sale, toolCall } from '../sale.mjs'

export const count = 40

const fails =
  (code) =>
  ({ error }) =>
    assert.equal(error?.code, code)

export async function generate(random) {
  const { scene, payment, settled } = await sale(random)
  const [isOwed, hasBooks, hasWallet] = [random.oneIn(2), random.oneIn(2), !random.oneIn(3)]
  const [onEventFails, hookFails] = [random.oneIn(2), random.oneIn(2)]
  const secret = `whsec_${Buffer.from(random.hex().slice(2), 'hex').toString('base64')}`
  scene.store = hasBooks ? 'memory' : 'shared'
  Object.assign(scene.options, {
    flow: 'upfront',
    onEvent: { $call: 'onEvent' },
    webhook: { url: `${ORIGIN}/hook`, secret },
    refunds: hasWallet ? { key: `0x${'03'.repeat(32)}`, automatic: false } : undefined,
  })
  const refusal = random.pick([{ status: 500, body: '' }, { fails: 'dropped' }])
  Object.assign(scene.replies, {
    onEvent: [...(onEventFails ? [{ throws: true }] : []), { value: text(random) }],
    '/hook': [...(hookFails ? [refusal] : []), { status: 200, body: '' }],
    run: isOwed ? [{ throws: true }] : scene.replies.run,
  })

  const { amount, payTo } = payment.accepted
  const state = isOwed ? 'owed' : 'delivered'
  const createdAt = new Date(NOW).toISOString()
  const booked = { state, tool: 'forecast', amount, payTo, createdAt }
  const isTheSale = (found) =>
    assert.deepEqual(found, { ...found, ...booked, transaction: settled.transaction })
  // A store with two methods lists only what is unfinished.
  const listing = (input, expect) =>
    hasBooks || input.state === 'owed' ? { input, expect } : { input, expect: unavailable }
  const unavailable = fails('books_unavailable')
  const refund = (input, code) => ({
    operation: 'refund',
    input: { id: '{{id}}', ...input },
    expect: fails(hasWallet ? code : 'INVALID_CONFIG'),
  })
  const reconcile = (events) => ({
    advanceMs: 10_000,
    operation: 'reconcileSales',
    input: {},
    expect: ({ value }) => assert.equal(value.events, events),
  })
  const filter = random.pick([{}, { payTo: payTo.toLowerCase() }, { since: '1d' }])
  const isListed = hasBooks || isOwed

  const steps = [
    { ...toolCall(random, payment), expect: ends(isOwed ? 'fulfill_failed' : 'served') },
    reconcile(2 * (onEventFails + hookFails)),
    reconcile(0),
    {
      operation: 'totals',
      ...listing({ state, by: random.pick(['day', 'tool', 'payer']) }, ({ value: [total] }) =>
        assert.deepEqual(
          [total.count, total.amount, total.net],
          [1, amount, isOwed ? '0' : amount],
        ),
      ),
    },
    { operation: 'sales', input: { since: 'soon' }, expect: fails('INVALID_ARGUMENT') },
    refund({ id: random.hex() }, 'sale_not_found'),
    {
      operation: 'sales',
      ...listing({ state, ...filter }, ({ value }) => isTheSale(value.sales[0])),
      keep: isListed ? { id: '"id":"(\\w+)"' } : undefined,
    },
  ]
  if (isListed) {
    steps.push(
      refund({ amount: '99999999999' }, 'refund_too_large'),
      refund({ amount: 0.5 }, 'INVALID_ARGUMENT'),
      refund({ reason: text(random) }, 'chain_unavailable'),
    )
  }

  function check({ calls, requests }) {
    const heard = calls.filter(([name]) => name === 'onEvent').map(([, event]) => event)
    const posted = requests.filter(({ url }) => url.endsWith('/hook'))
    assert.deepEqual([heard.length, posted.length], [2 + onEventFails, 2 + hookFails])
    const [first, last] = [heard[0], heard.at(-1)]
    isTheSale(last.sale)
    assert.deepEqual([first.type, last.type], ['sale.pending', `sale.${state}`])
    assert.deepEqual(heard.at(-2), first)
    for (const [index, { headers, body }] of posted.entries()) {
      const event = index === posted.length - 1 ? last : first
      const header = Object.fromEntries(headers)
      const at = new Date(header['webhook-timestamp'] * 1000)
      assert.equal(header['webhook-signature'], new Webhook(secret).sign(event.id, at, body))
      assert.deepEqual(JSON.parse(body), event)
    }
  }
  return { ...scene, steps, check }
}
