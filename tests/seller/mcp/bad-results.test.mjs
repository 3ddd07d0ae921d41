// A result that cannot reach the buyer is a failed run.

import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import * as farebox from 'farebox'
import { z } from 'zod'
import { openShop, statusOf, text } from '../../rig/shop.mjs'
import { SDKS } from './in-process.mjs'
import { receiptOf, textOf } from './runtimes.mjs'

const { paid, getPayment } = farebox
const outputSchema = z.object({ degrees: z.number() })
const good = () => ({ content: text('7'), structuredContent: { degrees: 7 } })
const atFirst = (bad) => (context) => (getPayment(context).attempt === 1 ? bad : good())

const MISFITS = {
  'has a wrong type': { content: text('7'), structuredContent: { degrees: 'seven' } },
  'has no structured content': { content: text('7') },
}

const UNSENDABLE = {
  'holds a Promise as its text': { content: text(Promise.resolve('7')) },
  'holds a Promise deep inside': { content: [], structuredContent: { days: [Promise.resolve()] } },
  'has a block without its text': { content: text(undefined) },
  'has a string for a block': { content: ['7'] },
}

for (const [sdk, serve] of Object.entries(SDKS)) {
  describe(`the ${sdk} SDK`, { concurrency: true }, () => {
    for (const [fault, bad] of Object.entries(MISFITS)) {
      test(`a result that ${fault} is made again for the same payment`, async () => {
        const { gate, seen } = openShop(farebox)
        const tool = paid(gate, atFirst(bad), { name: sdk + fault })
        const { call, pay } = await serve({ heat: [{ outputSchema }, tool] })
        const payment = await pay('heat')
        assert.match(textOf(await call('heat', {}, payment)), /Output validation error/)
        const result = await call('heat', {}, payment)
        assert.deepEqual(result.structuredContent, { degrees: 7 })
        assert.deepEqual(await call('heat', {}, payment), result)
        assert.equal(seen.settles.length, 1)
        assert.deepEqual(
          seen.errors.map(({ code }) => code),
          ['fulfill_failed'],
        )
      })

      test(`with \`outputSchema\`, one that ${fault} is not paid for if it runs first`, async () => {
        for (const schema of [outputSchema, outputSchema.shape]) {
          const { gate, seen } = openShop(farebox, { flow: 'authorization' })
          const tool = paid(gate, atFirst(bad), { name: 'heat', outputSchema: schema })
          const { call, pay } = await serve({ heat: [{ outputSchema }, tool] })
          const payment = await pay('heat')
          assert.equal(statusOf(await call('heat', {}, payment)).code, 'fulfill_failed')
          assert.match(seen.errors[0].error.message, /output schema/)
          assert.deepEqual(seen.settles, [])
          assert.ok(receiptOf(await call('heat', {}, payment)))
        }
      })
    }

    test('a result that fits is made once, even if its check takes a while', async () => {
      const { gate, seen } = openShop(farebox)
      const slow = outputSchema.refine(() => new Promise((done) => setTimeout(done, 5, true)))
      let runs = 0
      const tool = paid(gate, () => ++runs && good(), { name: `${sdk} slow` })
      const { call, pay } = await serve({ heat: [{ outputSchema: slow }, tool] })
      const payment = await pay('heat')
      await Promise.all(Array.from({ length: 5 }, () => call('heat', {}, payment)))
      assert.deepEqual((await call('heat', {}, payment)).structuredContent, { degrees: 7 })
      assert.deepEqual([runs, seen.errors], [1, []])
    })

    for (const [fault, bad] of Object.entries(UNSENDABLE)) {
      test(`a result that ${fault} is a failed run`, async () => {
        const { gate, seen } = openShop(farebox)
        const { call, pay } = await serve({
          heat: [{}, paid(gate, atFirst(bad), { name: 'heat' })],
        })
        const payment = await pay('heat')
        assert.equal(statusOf(await call('heat', {}, payment)).code, 'fulfill_failed')
        assert.equal(textOf(await call('heat', {}, payment)), '7')
        assert.equal(seen.settles.length, 1)
      })
    }
  })
}

test("a Promise in a payment tool's or an agent's result is a failed run", async () => {
  const shop = openShop(farebox, { fulfill: () => UNSENDABLE['holds a Promise deep inside'] })
  assert.equal(statusOf(await shop.call(await shop.pay())).code, 'fulfill_failed')
  const fulfill = () => [{ parts: [{ data: Promise.resolve() }] }]
  const agent = farebox.createA2APaymentHandler({ gate: shop.gate, fulfill })
  const task = await agent.handleMessage({ metadata: { 'x402.payment.payload': await shop.pay() } })
  assert.equal(task.status.message.metadata['farebox/status'].code, 'fulfill_failed')
  assert.deepEqual(
    shop.seen.errors.map(({ error }) => /Promise/.test(error.message)),
    [true, true],
  )
})
