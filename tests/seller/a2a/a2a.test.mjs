import assert from 'node:assert/strict'
import { test } from 'node:test'
import { onEachEngine } from '../../rig/engines.mjs'
import { offline, openShop, settled } from '../../rig/shop.mjs'
import { sign } from '../../rig/sign.mjs'
import { EXTENSION_URIS, message, oldMessage, signInV1, told } from '../http/buyer.mjs'

const stateOf = (task) => [task.status.state.replace('TASK_STATE_', ''), told(task, 'status')]
const troubleOf = (task) => task.status.message.metadata['farebox/status']?.code

onEachEngine((farebox) => {
  /** An agent, a task that asks for payment, and the payment. */
  async function open(agentOptions, shopOptions) {
    const shop = openShop(farebox, shopOptions)
    const runs = []
    const agent = farebox.createA2APaymentHandler({
      gate: shop.gate,
      fulfill: (run) => `Run ${runs.push(run)} for ${run.message.parts[0].text}`,
      ...agentOptions,
    })
    const task = await agent.handleMessage(message('Oslo'))
    const payment = await sign(shop.buyer, told(task, 'required'))
    const pay = (context, paid = payment) =>
      agent.handleMessage(message('Paid.', paid), { task, ...context })
    return { ...shop, agent, runs, task, payment, pay }
  }

  test('a task goes from input-required through working to completed', async () => {
    const { task, payment, pay, runs, buyer } = await open()
    assert.deepEqual(stateOf(task), ['INPUT_REQUIRED', 'payment-required'])
    const updates = []
    const done = await pay({ onStatus: (update) => updates.push(update) })
    assert.deepEqual(updates.map(stateOf), [['WORKING', 'payment-verified']])
    assert.deepEqual(stateOf(done), ['COMPLETED', 'payment-completed'])
    assert.deepEqual([done.id, done.contextId], [task.id, task.contextId])
    assert.deepEqual(done.artifacts, [
      { parts: [{ text: 'Run 1 for Oslo' }], artifactId: 'result-1' },
    ])
    assert.equal(told(done, 'receipts')[0].payer, buyer.address)
    assert.deepEqual([runs[0].taskId, runs[0].receipt.amount], [task.id, '50000'])
    assert.ok(!JSON.stringify([done, updates, runs]).includes(payment.payload.signature))
  })

  test('copies of a payment get one run, in the same task or a new one', async () => {
    const { agent, payment, pay, runs, seen } = await open()
    const tasks = await Promise.all([pay(), pay(), agent.handleMessage(message('Oslo', payment))])
    for (const { artifacts } of tasks) assert.equal(artifacts[0].parts[0].text, 'Run 1 for Oslo')
    assert.deepEqual([runs.length, seen.settles.length], [1, 1])
  })

  test('a buyer of A2A 0.3 is answered in its own spelling', async () => {
    const { agent, payment } = await open()
    const old = { kind: 'message', role: 'user', parts: [{ kind: 'text', text: 'Oslo' }] }
    const done = await agent.handleMessage(message('', payment, old))
    assert.deepEqual([done.kind, done.status.state], ['task', 'completed'])
    assert.deepEqual([done.status.message.kind, done.status.message.role], ['message', 'agent'])
    assert.deepEqual(done.artifacts[0].parts, [{ kind: 'text', text: 'Run 1 for Oslo' }])
  })

  test('a buyer of A2A 0.3 is challenged in x402 v1, and pays in it', async () => {
    const { agent, buyer, runs } = await open()
    const task = await agent.handleMessage(oldMessage('Oslo'))
    const { x402Version, error, accepts } = told(task, 'required')
    assert.deepEqual([x402Version, typeof error], [1, 'string'])
    assert.deepEqual([accepts[0].network, accepts[0].maxAmountRequired], ['base-sepolia', '50000'])

    const short = { x402Version, accepts: [{ ...accepts[0], maxAmountRequired: '1' }] }
    const pay = async (challenge, task) =>
      agent.handleMessage(oldMessage('Paid.', await signInV1(buyer, challenge)), { task })
    const refused = await pay(short, task)
    assert.equal(told(refused, 'error'), 'INVALID_AMOUNT')
    const done = await pay(told(refused, 'required'), refused)
    assert.deepEqual([done.artifacts[0].parts[0].text, runs.length], ['Run 1 for Oslo', 1])
  })

  test("a challenge's version follows the payment, the seller, and then the buyer's A2A", async () => {
    const { gate, forge } = openShop(farebox)
    const versionFor = async (sent, options, context) => {
      const agent = farebox.createA2APaymentHandler({ gate, ...options })
      return told(await agent.handleMessage(sent, context), 'required').x402Version
    }
    assert.equal(await versionFor(message('Oslo')), 2)
    assert.equal(await versionFor(message('Oslo'), {}, { a2aVersion: '0.3' }), 1)
    assert.equal(await versionFor(message('Oslo'), { x402Version: 1 }), 1)
    assert.equal(await versionFor(oldMessage('Oslo'), { x402Version: 2 }), 2)
    assert.equal(await versionFor(oldMessage('Oslo', await forge({ value: 1 }))), 2)
  })

  test('a v1 challenge names only networks that the reference client knows', async () => {
    async function networksFor(...chains) {
      const { payTo, facilitator, store } = offline(farebox)
      const accept = chains.map((chain) => ({ chain, token: 'USDC', amount: '0.05' }))
      const agent = farebox.createA2APaymentHandler({ accept, payTo, facilitator, store })
      const task = await agent.handleMessage(oldMessage('Oslo'))
      const challenges = [told(task, 'required'), task.status.message.metadata['farebox/required']]
      return challenges.map((it) => it?.accepts.map(({ network }) => network))
    }
    const both = [['base'], ['eip155:137', 'eip155:8453']]
    assert.deepEqual(await networksFor('polygon', 'base'), both)
    assert.deepEqual(await networksFor('polygon'), [['eip155:137'], undefined])
  })

  test('both versions of the extension are declared, and named in each status', async () => {
    const { agent, task } = await open()
    const declared = agent.agentCardExtensions().map(({ uri, required }) => [uri, required])
    assert.deepEqual(
      declared,
      EXTENSION_URIS.map((uri) => [uri, false]),
    )
    assert.deepEqual(task.status.message.extensions, EXTENSION_URIS)
  })

  test('a buyer who declines ends the task', async () => {
    const { agent, task } = await open()
    const metadata = { 'x402.payment.status': 'payment-rejected' }
    const ended = await agent.handleMessage(message('No.', null, { metadata }), { task })
    assert.deepEqual(stateOf(ended), ['FAILED', 'payment-rejected'])
  })

  test('a refused payment gets its code and a new challenge, and the task goes on', async () => {
    const verify = () => ({ isValid: false, invalidReason: 'invalid_exact_evm_signature' })
    const { pay, forge, runs } = await open({}, { verify })
    const refusals = {
      INVALID_AMOUNT: await forge({ value: 1 }),
      EXPIRED_PAYMENT: await forge({ validBefore: 1 }),
      INVALID_SIGNATURE: await forge({}, { name: 'Other' }),
    }
    let task
    for (const [code, payment] of Object.entries(refusals)) {
      task = await pay(task && { task }, payment)
      assert.deepEqual(stateOf(task), ['INPUT_REQUIRED', 'payment-failed'])
      assert.deepEqual([told(task, 'error'), told(task, 'receipts')[0].success], [code, false])
      assert.equal(told(task, 'required').accepts[0].amount, '50000')
    }
    assert.equal(runs.length, 0)
    assert.equal((await pay({ task })).artifacts[0].parts[0].text, 'Run 1 for Oslo')
  })

  test('a pending payment keeps the task open, and is never met with a challenge', async () => {
    let isDown = true
    const settle = (request) => (isDown ? Promise.reject(new Error('lost')) : settled(request))
    const { agent, pay } = await open({}, { settle })
    const pending = await pay()
    const asked = await agent.handleMessage(message('Well?'), { task: pending })
    for (const task of [pending, asked]) {
      assert.deepEqual(stateOf(task), ['INPUT_REQUIRED', 'payment-submitted'])
      assert.deepEqual([troubleOf(task), told(task, 'required')], ['settlement_pending', undefined])
    }
    isDown = false
    assert.equal((await pay({ task: asked })).artifacts[0].parts[0].text, 'Run 1 for Oslo')
  })

  test('a task with a payment under way takes no other, good or bad', async () => {
    const { task, pay, buyer, forge, seen } = await open({}, { settle: () => Promise.reject() })
    const others = [await sign(buyer, told(task, 'required')), await forge({ value: 1 })]
    let pending = await pay()
    for (const other of others) {
      pending = await pay({ task: pending }, other)
      assert.deepEqual(
        [troubleOf(pending), told(pending, 'required')],
        ['settlement_pending', undefined],
      )
    }
    const nonces = seen.settles.map((it) => it.paymentPayload.payload.authorization.nonce)
    assert.equal(new Set(nonces).size, 1)
  })

  test('a task that was left working gives no challenge, and its payment collects', async () => {
    const { agent, pay } = await open()
    const updates = []
    await pay({ onStatus: (update) => updates.push(update) })
    const asked = await agent.handleMessage(message('Well?'), { task: updates[0] })
    assert.deepEqual(
      [troubleOf(asked), told(asked, 'required')],
      ['payment_in_progress', undefined],
    )
    assert.equal((await pay({ task: asked })).artifacts[0].parts[0].text, 'Run 1 for Oslo')
  })

  test('work that keeps failing ends as failed, with the receipt and not the error', async () => {
    const fulfill = () => Promise.reject(new Error('SECRET'))
    const { pay, skip } = await open({ fulfill })
    let task = await pay()
    assert.deepEqual(stateOf(task), ['INPUT_REQUIRED', 'payment-completed'])
    for (let tries = 1; tries < 5; tries++) {
      skip(20)
      task = await pay({ task })
    }
    assert.deepEqual(stateOf(task), ['FAILED', 'payment-completed'])
    assert.equal(troubleOf(task), 'paid_unfulfilled')
    assert.doesNotMatch(JSON.stringify(task), /SECRET/)
  })

  test('without fulfill, a payment completes one task', async () => {
    const { pay } = await open({ fulfill: undefined })
    assert.deepEqual(stateOf(await pay()), ['COMPLETED', 'payment-completed'])
    assert.equal(told(await pay(), 'error'), 'DUPLICATE_NONCE')
  })

  test('a price is a function of the request', async () => {
    const { agent, task, payment } = await open({ price: ({ parts }) => `${parts[0].text.length}` })
    assert.equal(told(task, 'required').accepts[0].amount, '4000000')
    const dearer = await agent.handleMessage(message('Lisbon', payment))
    assert.equal(told(dearer, 'error'), 'INVALID_AMOUNT')
  })

  test('junk gets a challenge', async () => {
    const { agent, seen } = await open()
    for (const junk of [undefined, 7, 'x', [], { metadata: 1 }, message('x', { x402Version: 2 })]) {
      const task = await agent.handleMessage(junk, { task: junk })
      assert.equal(told(task, 'status'), 'payment-required')
    }
    assert.deepEqual(seen.settles, [])
  })

  test('the card tells the price, and bad options are refused at once', () => {
    const agent = farebox.createA2APaymentHandler(offline(farebox))
    const { required, params } = agent.agentCardExtension({ required: true })
    assert.deepEqual([required, params.accepts[0].amountFormatted], [true, '0.05'])
    for (const bad of [{ fulfill: 'x' }, { price: 5 }, { amount: '1' }, { x402Version: 3 }]) {
      const create = () => farebox.createA2APaymentHandler({ gate: agent.gate, ...bad })
      assert.throws(create, { name: 'ConfigError', message: new RegExp(Object.keys(bad)[0]) })
    }
  })
})
