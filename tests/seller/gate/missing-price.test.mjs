import assert from 'node:assert/strict'
import { test } from 'node:test'
import * as farebox from 'farebox'
import { offline, text } from '../../rig/shop.mjs'

const gate = farebox.createPaymentGate(offline(farebox))
const fulfill = () => text('sunny')

const SELLERS = {
  paid: (options) => farebox.paid(gate, fulfill, options),
  priceMeta: (options) => farebox.priceMeta(gate, options),
  withPayment: (options) => farebox.withPayment(gate, fulfill, options),
  requirePayment: (options) => farebox.requirePayment({ gate, ...options }),
  'an agent': (options) => farebox.createA2APaymentHandler({ gate, fulfill, ...options }),
  'a payment tool': (options) => farebox.createMcpPaymentTool({ gate, fulfill, ...options }),
  'a payment tool with its own gate': (options) =>
    farebox.createMcpPaymentTool({ ...offline(farebox), fulfill, ...options }),
}

for (const [name, create] of Object.entries(SELLERS)) {
  test(`${name} refuses a price that a table did not hold`, () => {
    assert.ok(create({}))
    for (const price of [undefined, null]) {
      assert.throws(() => create({ price }), { name: 'ConfigError', message: /price/ })
    }
  })
}

test('an empty amount beside a gate is refused', () => {
  for (const name of ['requirePayment', 'an agent', 'a payment tool']) {
    const create = () => SELLERS[name]({ amount: undefined })
    assert.throws(create, { name: 'ConfigError', message: /`amount`/ })
  }
})
