import assert from 'node:assert/strict'
import { test } from 'node:test'
import * as farebox from 'farebox'
import { createTestBuyer, createTestClient, createTestGate } from 'farebox/testing'
import { newBuyer, refusalOf, text } from '../rig/shop.mjs'
import { sign } from '../rig/sign.mjs'

// Nothing here may reach even a loopback server.
globalThis.fetch = () => assert.fail('It used the network.')

const books = async (gate) =>
  (await gate.sales()).sales.map((it) => `${it.state} ${it.amountFormatted}`)

function open(options, fulfill = () => text('Sun.')) {
  const gate = createTestGate({ onError() {}, ...options })
  const client = createTestClient(farebox.createMcpPaymentTool({ gate, fulfill }))
  const buyer = createTestBuyer()
  return { gate, client, buy: () => buyer.callTool(client, { name: 'forecast' }) }
}

test("a program's real options are sold on the test network, and its store is left alone", async () => {
  const store = { get: assert.fail, swap: assert.fail }
  const real = {
    chain: 'base',
    token: 'EURC',
    amount: '250',
    payTo: undefined,
    relayer: 'no key',
    store,
  }
  const { gate, client, buy } = open(real)
  assert.equal((await client.callTool({})).structuredContent.accepts[0].network, 'eip155:84532')
  assert.deepEqual((await buy()).content, text('Sun.'))
  assert.deepEqual(await books(gate), ['delivered 250'])
  assert.throws(
    () => createTestGate({ channels: true }),
    /`channels` cannot be given to a test gate/,
  )
})

test('a metered run is charged what it says', async () => {
  const { gate, buy } = open({ amount: '1', upto: true, exact: false }, ({ charge }) => {
    charge('0.25')
    return text('Sun.')
  })
  assert.equal(farebox.receiptOf(await buy()).amount, '250000')
  assert.deepEqual(await books(gate), ['delivered 0.25'])
})

for (const [flow, state] of [
  ['upfront', 'owed'],
  ['authorization', 'failed'],
]) {
  test(`a failed run in the ${flow} flow leaves its sale ${state}`, async () => {
    const { gate, buy } = open({ flow }, () => ({ isError: true, content: [] }))
    assert.equal((await buy()).isError, true)
    assert.deepEqual(await books(gate), [`${state} 0.01`])
  })
}

for (const [outcome, code, state] of [
  ['refused', 'PAYMENT_REJECTED', 'failed'],
  ['failed', 'SETTLEMENT_FAILED', 'failed'],
  ['pending', 'PAYMENT_PENDING', 'pending'],
]) {
  test(`a settlement can be ${outcome}, and the same payment then paid`, async () => {
    const { gate, buy } = open()
    gate.settleAs(outcome)
    const answer = await buy().catch((error) => error)
    assert.equal(answer.code ?? answer._meta['farebox/status'].code, code)
    assert.deepEqual(await books(gate), [`${state} 0.01`])
    gate.settleAs('paid')
    assert.deepEqual((await buy()).content, text('Sun.'))
    assert.deepEqual(await books(gate), ['delivered 0.01'])
    assert.throws(() => gate.settleAs('lost'), /"paid", "refused", "failed" or "pending"/)
  })
}

test('a forged payment is refused, as by a real gate', async () => {
  const { client } = open()
  const payment = await sign(newBuyer(), (await client.callTool({})).structuredContent)
  payment.payload.authorization.from = newBuyer().address
  const result = await client.callTool({ _meta: { 'x402/payment': payment } })
  assert.equal(refusalOf(result), 'signature_invalid')
})
