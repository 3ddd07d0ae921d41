import assert from 'node:assert/strict'
import { shown, withChannel } from '../channel.mjs'
import { callsTo, ends, settlementsIn } from '../expect.mjs'
import { text } from '../random.mjs'
import { saleOn } from '../relayed.mjs'
import { base64, sale } from '../sale.mjs'

export const count = 16

async function onChannel(random) {
  const made = await sale(random)
  const price = BigInt(made.payment.accepted.amount)
  const { voucher } = withChannel(random, made)
  made.scene.replies.eth_call = [shown({ balance: 3n * price })]
  return { ...made, payment: await voucher(price), charge: random.pick([0n, 1n, price / 2n]) }
}

export async function generate(random) {
  const isVoucher = random.oneIn(2)
  const { scene, payment, charge } = await (isVoucher ? onChannel(random) : saleOn(random, 'upto'))
  // A whole stream whose handler says nothing costs the ceiling.
  const usage = random.oneIn(4) ? undefined : `${charge} units`
  const due = usage ? charge : BigInt(payment.accepted.amount)
  const chunks = ['one', text(random), 'three'].map((it) => `data: ${JSON.stringify(it)}\n\n`)
  const headers = [['content-type', random.pick(['text/event-stream', 'text/plain'])]]
  scene.store = 'shared'
  scene.replies.run = [{ value: { status: 200, headers, chunks } }]

  const read = (judgeReceipt) => ({
    operation: 'http',
    input: {
      method: 'GET',
      url: 'https://shop.example/tokens',
      headers: { 'payment-signature': base64(payment) },
      options: {},
      usage,
    },
    expect(result) {
      ends('served')(result)
      const { body, headers } = result.value
      assert.equal(Buffer.from(body, 'base64').toString(), chunks.join(''))
      judgeReceipt(JSON.parse(Buffer.from(new Map(headers).get('payment-response'), 'base64')))
    },
  })
  const steps = [
    read(({ transaction, extra }) => {
      assert.deepEqual(
        [transaction, extra.chargedLater, extra.chargedAmount],
        ['', true, undefined],
      )
    }),
    read(({ amount, extra }) => assert.equal(isVoucher ? extra.chargedAmount : amount, `${due}`)),
  ]

  function check(trace) {
    const settlements = isVoucher || due === 0n ? 0 : 1
    assert.deepEqual([callsTo(trace, 'run'), settlementsIn(trace)], [1, settlements])
    const paid = trace.events.filter(([name]) => name === 'onPaid')
    assert.deepEqual(
      paid.map(([, { amount }]) => amount),
      [`${due}`],
    )
  }
  return { ...scene, steps, check }
}
