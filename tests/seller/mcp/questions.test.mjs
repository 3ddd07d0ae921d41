// Tools that do not answer at once: they ask the buyer something, or hand over a task.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { InMemoryTaskStore } from '@modelcontextprotocol/sdk/experimental/tasks/index.js'
import * as tasks2 from '@modelcontextprotocol/server/ext/tasks'
import * as farebox from 'farebox'
import { newBuyer, openShop, statusOf, text } from '../../rig/shop.mjs'
import { sign } from '../../rig/sign.mjs'
import { serve, serveModern } from './in-process.mjs'
import { challengeOf, receiptOf, textOf } from './runtimes.mjs'

const { paid, getPayment } = farebox

const params = { message: 'Sure?', requestedSchema: { type: 'object', properties: {} } }
const question = {
  resultType: 'input_required',
  inputRequests: { sure: { method: 'elicitation/create', params } },
}

for (const options of [{}, { flow: 'authorization' }, { redeliver: false }]) {
  test(`ten questions cost one payment and no try, with ${JSON.stringify(options)}`, async () => {
    const { gate, seen } = openShop(farebox, options)
    const attempts = []
    const interview = (context) =>
      attempts.push(getPayment(context).attempt) <= 10 ? question : { content: text('done') }
    const { call, pay } = await serveModern({ interview: [{}, paid(gate, interview)] })
    const result = await call('interview', {}, await pay('interview'))
    assert.deepEqual([textOf(result), receiptOf(result).success], ['done', true])
    assert.deepEqual(attempts, Array(11).fill(1))
    assert.deepEqual([seen.settles.length, seen.failed, seen.errors], [1, [], []])
  })
}

test('after a question, a failed run is still repeated at once', async () => {
  const replies = [question, question, { isError: true, content: [] }, question, text('done')]
  const shop = openShop(farebox, { fulfill: () => replies.shift() })
  const payment = await shop.pay()
  for (let round = 0; round < 4; round++) await shop.call(payment)
  assert.equal(textOf(await shop.call(payment)), 'done')
  assert.deepEqual(
    shop.seen.runs.map(({ attempt }) => attempt),
    [1, 1, 1, 2, 2],
  )
})

test('a tool that never stops asking is a tool that fails', async () => {
  const shop = openShop(farebox, { fulfill: () => question })
  const payment = await shop.pay()
  const answers = []
  for (let round = 0; round < 36; round++) {
    const result = await shop.call(payment)
    answers.push(result.resultType ?? statusOf(result).code)
    shop.skip(20)
  }
  assert.deepEqual(answers, [
    ...Array(30).fill('input_required'),
    ...Array(4).fill('fulfill_failed'),
    ...Array(2).fill('paid_unfulfilled'),
  ])
  assert.match(shop.seen.errors[0].message, /at most 30 questions/)
})

test('a payment buys one task of the 2.x SDK, whose handle can be collected again', async () => {
  const { gate, seen } = openShop(farebox)
  const tasks = new tasks2.TasksExtension(new tasks2.InMemoryTaskStore())
  const { call, pay, replies } = await serveModern(
    { render: [{}, paid(gate, (context) => tasks.create(context))] },
    { extensions: [tasks] },
    { extensions: { [tasks2.TASKS_EXTENSION_ID]: {} } },
  )
  const payment = await pay('render')
  // `callTool` itself takes no handle.
  const buy = () =>
    call('render', {}, payment).catch(async () => (await replies.at(-1).json()).result)
  const handle = await buy()
  assert.deepEqual([handle.resultType, receiptOf(handle).success], ['task', true])
  assert.equal((await buy()).taskId, handle.taskId)
  assert.deepEqual([seen.settles.length, seen.errors], [1, []])
})

for (const taskSupport of ['required', 'optional']) {
  test(`a 1.x tool whose task is ${taskSupport} challenges, and is paid once`, async (t) => {
    const { gate, seen } = openShop(farebox)
    const taskStore = new InMemoryTaskStore()
    t.after(() => taskStore.cleanup())
    let runs = 0
    const handler = {
      createTask: paid(gate, async ({ taskStore }) => {
        const task = await taskStore.createTask({ pollInterval: 1 })
        await taskStore.storeTaskResult(task.taskId, 'completed', { content: text(`${++runs}`) })
        return { task }
      }),
      getTask: ({ taskId }) => taskStore.getTask(taskId),
      getTaskResult: ({ taskId }) => taskStore.getTaskResult(taskId),
    }
    const { client, call } = await serve(
      ({ experimental }) =>
        experimental.tasks.registerToolTask('render', { execution: { taskSupport } }, handler),
      { taskStore, capabilities: { tasks: { requests: { tools: { call: {} } } } } },
    )
    async function callAsTask(name, args, payment) {
      const params = { name, arguments: args, _meta: { 'x402/payment': payment } }
      let last
      for await (last of client.experimental.tasks.callToolStream(params));
      return last.result ?? assert.fail(last.error)
    }
    const send = taskSupport === 'required' ? callAsTask : call
    const payment = await sign(newBuyer(), challengeOf(await send('render', {})))
    assert.equal(textOf(await send('render', {}, payment)), '1')
    assert.equal(textOf(await send('render', {}, payment)), '1')
    assert.deepEqual([seen.settles.length, seen.errors], [1, []])
  })
}
