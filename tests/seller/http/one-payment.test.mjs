// One gate over MCP, HTTP and A2A, on anvil.

import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import { onEachEngine } from '../../rig/engines.mjs'
import { sign, startRig } from '../../rig/index.mjs'
import { message, paying, refusalOf, told } from './buyer.mjs'

const { chain, gateOptions, stop } = await startRig()
after(stop)
const buyer = await chain.newBuyer()
await chain.approvePermit2(buyer)

const reasonOf = (challenge) => challenge?.error.split(':')[0]

/** Each gives a function from a payment to the result, or to the reason for refusing it. */
const PROTOCOLS = {
  MCP(farebox, gate, name, work) {
    const fulfill = () => [{ type: 'text', text: work() }]
    const tool = farebox.createMcpPaymentTool({ gate, fulfill })
    return async (payment) => {
      const result = await tool.handleToolCall({ name, _meta: { 'x402/payment': payment } })
      return reasonOf(farebox.fromMcpPaymentRequired(result)) ?? result.content[0].text
    }
  },
  HTTP(farebox, gate, name, work) {
    const handler = farebox.withPayment(gate, () => new Response(work()))
    return async (payment) => {
      const request = new Request(`http://127.0.0.1/${name}`, { headers: paying(payment) })
      const response = await handler(request)
      return refusalOf(response) ?? response.text()
    }
  },
  A2A(farebox, gate, name, fulfill) {
    const agent = farebox.createA2APaymentHandler({ gate, fulfill, resourceUrl: `a2a://${name}` })
    return async (payment) => {
      const task = await agent.handleMessage(message('Oslo', payment))
      return reasonOf(told(task, 'required')) ?? task.artifacts[0].parts[0].text
    }
  },
}

onEachEngine((farebox) => {
  async function openMarket() {
    const options = gateOptions()
    const gate = farebox.createPaymentGate(options)
    const [stalls, runs] = [{}, []]
    for (const [protocol, create] of Object.entries(PROTOCOLS)) {
      for (const name of ['forecast', 'tides']) {
        const stall = `${protocol} ${name}`
        stalls[stall] = create(farebox, gate, name, () => runs.push(stall) && stall)
      }
    }
    const payment = await sign(buyer, (await gate.challenge()).challenge)
    return { stalls, runs, payment, transfers: () => chain.transfers({ to: options.payTo }) }
  }

  for (const protocol of Object.keys(PROTOCOLS)) {
    test(`a payment spent on ${protocol} is refused everywhere else`, async () => {
      const { stalls, runs, payment, transfers } = await openMarket()
      const first = `${protocol} forecast`
      assert.equal(await stalls[first](payment), first)
      for (const [name, buy] of Object.entries(stalls)) {
        assert.equal(await buy(payment), name === first ? first : 'tx_already_used', name)
      }
      assert.deepEqual([runs, (await transfers()).length], [[first], 1])
    })
  }

  test('under upto, an agent is charged what its work reports', async () => {
    const options = gateOptions({ upto: true })
    const fulfill = ({ charge }) => charge('0.001858') ?? 'Clear skies.'
    const agent = farebox.createA2APaymentHandler({ ...options, fulfill })
    const task = await agent.handleMessage(message('Oslo'))
    const payment = await sign(buyer, told(task, 'required'))
    const done = await agent.handleMessage(message('Paid.', payment), { task })
    assert.equal(told(done, 'receipts')[0].amount, '1858')
    assert.equal((await chain.transfers({ to: options.payTo }))[0].value, 1858n)
  })

  test('a payment sent to all six at once buys one of them', async () => {
    const { stalls, runs, payment, transfers } = await openMarket()
    const answers = await Promise.all(Object.values(stalls).map((buy) => buy(payment)))
    assert.deepEqual(
      answers.filter((answer) => answer !== 'tx_already_used'),
      runs,
    )
    assert.deepEqual([runs.length, (await transfers()).length], [1, 1])
  })
})
