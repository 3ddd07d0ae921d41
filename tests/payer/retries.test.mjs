import assert from 'node:assert/strict'
import { test } from 'node:test'
import { generatePrivateKey, privateKeyToAccount } from 'viem/accounts'
import { onEachEngine } from '../rig/engines.mjs'
import { openShop, settled } from '../rig/shop.mjs'
import { until } from '../rig/wait.mjs'
import {
  asking,
  CALL,
  challenge,
  charging,
  declined,
  distinct,
  failed,
  offer,
  offlinePayer,
  SERVED,
  seller,
  standing,
} from './scripted.mjs'

const lost = new Error('The connection closed.')
const refusing = (error) => asking({ ...challenge(), error })
const untilAborted = (_, { signal }) =>
  new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)))

onEachEngine((farebox) => {
  const open = (overrides, policy) => offlinePayer(farebox, policy, overrides)

  test('a lost reply or a pending answer is followed by the same payment', async () => {
    const [payer, client] = [open(), seller({ paid: [lost, SERVED] })]
    assert.equal(await payer.callTool(client, CALL), SERVED)
    const pending = seller({
      paid: [refusing('Payment settlement failed: settlement_pending'), SERVED],
    })
    const impatient = open({ maxRetries: 0 })
    await failed(impatient.callTool(pending, CALL), 'PAYMENT_PENDING', { retryable: true })
    await impatient.callTool(pending, CALL)
    for (const { payments } of [client, pending]) {
      assert.deepEqual([payments.length, distinct(payments)], [2, 1])
    }
  })

  test("a facilitator's doubt is followed by the same payment, and its fault is named", async () => {
    const doubt = refusing('Payment settlement failed: invalid_exact_evm_failed_to_get_receipt')
    const client = seller({ paid: [doubt, SERVED] })
    assert.equal(await open().callTool(client, CALL), SERVED)
    assert.equal(distinct(client.payments), 1)
    const barred = seller({ paid: [refusing('request_blocked_by_location')] })
    const message = /no fault of the wallet: request_blocked_by_location/
    await failed(open().callTool(barred, CALL), 'PAYMENT_REJECTED', { message })
  })

  test('an outer retry loop sends one authorization, and is debited once', async () => {
    const [payer, client] = [open({ maxRetries: 0 }), seller({ paid: [lost, lost, SERVED] })]
    await failed(payer.callTool(client, CALL), 'PAYMENT_PENDING', { cause: lost })
    await failed(payer.callTool(client, CALL), 'PAYMENT_PENDING')
    assert.deepEqual(await standing(payer), ['0', '0.05', '0.95'])
    await farebox.createPayer(payer.options).callTool(client, { ...CALL, _meta: { trace: 3 } })
    assert.deepEqual([distinct(client.payments), await standing(payer)], [1, ['0.05', '0', '0.95']])
    await payer.callTool(client, CALL)
    assert.equal(distinct(client.payments), 2)
  })

  test('an unresolved payment is not used for another request or seller', async () => {
    const [payer, client] = [open({ maxRetries: 0 }), seller({ paid: [lost, SERVED] })]
    await failed(payer.callTool(client, CALL, { seller: 'one' }), 'PAYMENT_PENDING')
    await payer.callTool(client, CALL, { seller: 'another' })
    await payer.callTool(client, { ...CALL, arguments: {} }, { seller: 'one' })
    assert.equal(distinct(client.payments), 3)
  })

  test('a request that cannot be told from others is not paid for', async () => {
    const [client, endless] = [seller(), {}]
    endless.self = endless
    await assert.rejects(open().callTool(client, { ...CALL, arguments: endless }), /JSON form/)
    assert.deepEqual(client.payments, [])
  })

  test("a seller's URL is the same seller however it is spelt, but its query counts", async () => {
    const [payer, client] = [open({ maxRetries: 0 }), seller({ paid: [lost] })]
    const call = (seller) => failed(payer.callTool(client, CALL, { seller }), 'PAYMENT_PENDING')
    for (const url of ['https://shop.test', ' HTTPS://Shop.test:443/#top\n']) await call(url)
    assert.equal(distinct(client.payments), 1)
    await call('https://shop.test/?day=2')
    assert.equal(distinct(client.payments), 2)
  })

  test('a challenge in answer to a payment is not paid, and its reason is passed on', async () => {
    const payer = open()
    const client = seller({ paid: [refusing('invalid_payload: amount too low')] })
    for (let call = 0; call < 2; call++) {
      await failed(payer.callTool(client, CALL), 'PAYMENT_REJECTED', { reason: /invalid_payload/ })
    }
    assert.deepEqual([client.payments.length, distinct(client.payments)], [2, 1])
  })

  test("neither a seller's word nor the payer's clock gives budget back", async () => {
    const payer = open({}, { maxTotal: '0.05' })
    await failed(payer.callTool(seller({ paid: [refusing('expired')] }), CALL), 'PAYMENT_REJECTED')
    payer.skip(86_400)
    await declined(payer.callTool(seller(), { name: 'other' }), 'MAX_TOTAL', {
      message: /hold 0.05/,
    })
  })

  test('a seller that quotes the payment does not put it in an error', async () => {
    const unpaid = asking(challenge(offer({ extra: { ticket: 'the-ticket' } })))
    const echo = ({ _meta }) =>
      refusing(JSON.stringify(_meta, null, 1).replaceAll(/\s+"(?!ticket|sig).*/g, ''))
    const error = await open()
      .callTool(seller({ unpaid, paid: [echo] }), CALL)
      .catch((e) => e)
    assert.match(error.reason, /ticket/)
    assert.doesNotMatch(JSON.stringify([error, error.message]), /the-ticket|[0-9a-f]{130}/)
  })

  test('calls with one idempotency key make one payment, and others make their own', async () => {
    const paid = []
    const [payer, shop] = [open({ onPaid: (entry) => paid.push(entry) }), openShop(farebox)]
    const client = { callTool: (params) => shop.tool.handleToolCall(params) }
    const five = (options) =>
      Promise.all(Array.from({ length: 5 }, () => payer.callTool(client, CALL, options)))
    assert.equal(distinct(await five({ idempotencyKey: 'order-1' })), 1)
    assert.deepEqual([shop.seen.settles.length, paid.length], [1, 1])
    assert.equal(distinct(await five()), 5)
    await failed(
      payer.callTool(client, { name: 'other' }, { idempotencyKey: 'order-1' }),
      'IDEMPOTENCY_CONFLICT',
    )
    await assert.rejects(payer.callTool(client, CALL, { idempotencyKey: ' ' }), /1 to 255/)
    assert.deepEqual(await standing(payer), ['0.3', '0', '0.7'])
  })

  test("a tool's failure reaches the caller, and the next call runs on the same payment", async () => {
    const shop = openShop(farebox, {
      fulfill: () => ({ ...SERVED, isError: shop.seen.runs.length === 1 }),
    })
    const [payer, client] = [open(), { callTool: (params) => shop.tool.handleToolCall(params) }]
    assert.equal((await payer.callTool(client, CALL)).isError, true)
    assert.equal((await payer.callTool(client, CALL)).isError, false)
    assert.equal(shop.seen.settles.length, 1)
  })

  test('a framework that hides _meta does not hide that a payment is pending', async () => {
    const shop = openShop(farebox, {
      settle: (request) => (sends === 2 ? Promise.reject(lost) : settled(request)),
    })
    let sends = 0
    async function callTool(params) {
      sends += 1
      const { content, isError } = await shop.tool.handleToolCall(params)
      return { content, isError }
    }
    const { content } = await open().callTool({ callTool }, CALL)
    assert.deepEqual([content[0].text, distinct(shop.seen.settles)], ['run 1', 1])
    assert.equal(sends, 3)
  })

  test('a cancelled call keeps its payment for the next one', async () => {
    const [payer, client] = [open(), seller({ paid: [untilAborted, SERVED] })]
    const caller = new AbortController()
    const call = payer.callTool(client, CALL, { signal: caller.signal })
    await until(() => client.payments.length === 1)
    caller.abort()
    await assert.rejects(call, { name: 'AbortError' })
    await payer.callTool(client, CALL)
    assert.equal(distinct(client.payments), 1)
  })

  test('a call that is cancelled while its signer works keeps no payment', async () => {
    const [account, caller] = [privateKeyToAccount(generatePrivateKey()), new AbortController()]
    const sign = (request) => {
      caller.abort()
      return account.sign(request)
    }
    const payer = open({ key: { address: account.address, sign } })
    const call = payer.callTool(seller(), CALL, { signal: caller.signal })
    await assert.rejects(call, { name: 'AbortError' })
    assert.deepEqual([await payer.history(), await standing(payer)], [[], ['0', '0', '1']])
  })

  /** A store that awaits `after(key, value)` once it has written, and before it says so. */
  function watchedStore(after) {
    const memory = farebox.memoryStore()
    async function swap(key, version, value, expiresAt) {
      const done = memory.swap(key, version, value, expiresAt)
      await after(key, value)
      return done
    }
    return { get: (key) => memory.get(key), swap }
  }

  test('a call that is cancelled as its result is recorded is not paid for again', async () => {
    const [client, caller] = [seller(), new AbortController()]
    const store = watchedStore((_, value) => value.includes('"delivered"') && caller.abort())
    const payer = open({ store })
    const call = payer.callTool(client, CALL, { signal: caller.signal })
    await assert.rejects(call, { name: 'AbortError' })
    await payer.callTool(client, CALL)
    assert.deepEqual([distinct(client.payments), await standing(payer)], [1, ['0.05', '0', '0.95']])
  })

  test('a stalled call does not give back a payment that another has sent', async () => {
    const client = seller({ paid: [lost] })
    let hasStalled = false
    const store = watchedStore(async (_, value) => {
      if (hasStalled || !value.includes('"payment":1')) return
      hasStalled = true
      payer.skip(60)
      await farebox
        .createPayer(payer.options)
        .callTool(client, CALL)
        .catch(() => {})
      throw lost
    })
    const payer = open({ store, maxRetries: 0 })
    await failed(payer.callTool(client, CALL), 'PAYMENT_IN_PROGRESS')
    assert.deepEqual([client.payments.length, await standing(payer)], [1, ['0', '0.05', '0.95']])
  })

  test('an A2A task that fails with no word of the payment keeps it for the next call', async () => {
    const metadata = { 'x402.payment.required': challenge() }
    const ended = (state) => ({ id: 'task', status: { state } })
    const replies = [
      ...['failed', 'TASK_STATE_REJECTED', 5].map(ended),
      { error: { code: -32603 } },
    ]
    const [payer, payments] = [open(), []]
    for (const reply of [...replies, ended('completed')]) {
      function sendMessage({ message }) {
        if (!message.metadata) return { id: 'task', status: { message: { metadata } } }
        payments.push(message.metadata['x402.payment.payload'])
        return reply
      }
      assert.equal(await payer.sendMessage({ sendMessage }, { message: { parts: [] } }), reply)
    }
    assert.deepEqual([distinct(payments), await standing(payer)], [1, ['0.05', '0', '0.95']])
  })

  test("the wait for a paid answer is the offer's, within the payer's own limit", async () => {
    for (const [maxTimeoutSeconds, timeoutSeconds, expected] of [
      [300, undefined, 300_000],
      [1e12, undefined, 600_000],
      [300, 5, 5_000],
    ]) {
      const client = charging(offer({ maxTimeoutSeconds }))
      await open({ timeoutSeconds }).callTool(client, CALL)
      assert.equal(client.options[0].timeout, expected)
    }
  })

  test('whichever store write fails, a retry sends no second payment, and none unrecorded', async () => {
    for (const isApplied of [false, true]) {
      for (let first = 1; first <= 8; first++) {
        const memory = farebox.memoryStore()
        let [writes, isHealthy] = [0, false]
        function swap(...write) {
          const fails = !isHealthy && ++writes >= first
          const done = (!fails || isApplied) && memory.swap(...write)
          if (fails) throw new Error('down')
          return done
        }
        const [payer, client] = [open({ store: { get: (key) => memory.get(key), swap } }), seller()]
        const call = () => payer.callTool(client, CALL, { idempotencyKey: 'order' })
        await call().catch((error) => assert.equal(error.code, 'LEDGER_UNAVAILABLE'))
        isHealthy = true
        payer.skip(60)
        await call()
        payer.skip(3600)
        assert.equal(distinct(client.payments), 1)
        assert.equal((await standing(payer))[0], '0.05')
      }
    }
  })
})
