import assert from 'node:assert/strict'
import { test } from 'node:test'
import { startMerchant } from '../../../examples/merchant/merchant.mjs'
import { until } from '../../rig/wait.mjs'
import { startWorker } from '../../rig/worker.mjs'
import { atPages, PASSWORD, PUBLIC_URL, remote } from './person.mjs'
import { agentAt, buyerAt, keep, LINK_READY, ORDERED, standing } from './support.mjs'

test("tools made at a Worker's global scope carry a purchase through", async () => {
  const merchant = await keep(startMerchant())
  const worker = await keep(
    startWorker('tests/checkout/tools/worker.mjs', {
      vars: { PUBLIC_URL, MERCHANT: merchant.url },
      durableObjects: { STORE: 'FareboxStore' },
    }),
  )
  const server = remote(worker.url)
  const { key } = await server.post('/admit', { buyer: 'buyer', password: PASSWORD })
  const agent = agentAt(server, key)
  await atPages(server).addMethod((await agent.call('add_payment_method')).url)
  const [card] = (await agent.call('list_payment_methods')).data
  const buyer = buyerAt({ merchant }, server, key, card.id)

  const order = buyer.order()
  const [view] = await Promise.all([order, order].map(buyer.request))
  const ready = await buyer.approve(view)
  assert.deepEqual([standing(ready), merchant.shop.checkouts.size], [LINK_READY, 1])
  await fetch(ready.nextAction.continueUrl, { method: 'POST' })
  await until(async () => (await server.post('/reconcile', {})).checked, { everyMs: 500 })
  assert.equal(standing(await buyer.read(view)), ORDERED)
})
