// The examples, each paid by clients that we did not write.

import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import { Message, Task, TaskState } from '@a2a-js/sdk'
import { ClientFactory } from '@a2a-js/sdk/client'
import { decodePaymentResponseHeader, wrapFetchWithPayment } from '@x402/fetch'
import * as v1 from 'x402-fetch'
import { freePort, officialClient, python, sign, startRig, startServer } from '../../rig/index.mjs'
import { EXTENSION_URIS, message, oldMessage, signInV1, told } from './buyer.mjs'

const { chain, facilitator, gateOptions, stop } = await startRig()
after(stop)
const buyer = await chain.newBuyer()

async function start(t, file) {
  const { payTo, rpcUrl } = gateOptions()
  const env = { PAY_TO: payTo, FACILITATOR_URL: facilitator.url, RPC_URL: rpcUrl }
  const command = file.endsWith('.py') ? python : process.execPath
  const server = await startServer(command, [`examples/${file}`], {
    env: { ...env, PORT: `${await freePort()}` },
  })
  t.after(server.stop)
  const transactions = async () =>
    (await chain.transfers({ to: payTo })).map(({ transaction }) => transaction)
  return { url: server.url, transactions }
}

const HTTP = ['http/express.ts', 'http/hono.ts', 'python/fastapi_app.py', 'python/flask_app.py']

describe('the examples', { concurrency: 2 }, () => {
  for (const file of HTTP) {
    test(`${file} is paid by @x402/fetch and by x402-fetch`, async (t) => {
      const { url, transactions } = await start(t, file)
      const current = await wrapFetchWithPayment(
        fetch,
        officialClient(buyer),
      )(`${url}/forecast/Zürich`)
      assert.deepEqual(await current.json(), { forecast: 'Clear skies in Zürich.' })
      const old = await v1.wrapFetchWithPayment(fetch, buyer.account)(`${url}/forecast/Oslo`)
      assert.deepEqual(await old.json(), { forecast: 'Clear skies in Oslo.' })

      assert.deepEqual(await transactions(), [
        decodePaymentResponseHeader(current.headers.get('payment-response')).transaction,
        v1.decodeXPaymentResponse(old.headers.get('x-payment-response')).transaction,
      ])
    })
  }

  test('a2a/agent.ts is paid in A2A 0.3 and x402 v1, and activates either version', async (t) => {
    const { url, transactions } = await start(t, 'a2a/agent.ts')
    const card = await (await fetch(`${url}/.well-known/agent-card.json`)).json()
    assert.deepEqual(
      card.capabilities.extensions.map(({ uri }) => uri),
      EXTENSION_URIS,
    )
    async function send(message, uri) {
      const response = await fetch(card.url, {
        method: 'POST',
        headers: { 'content-type': 'application/json', 'x-a2a-extensions': uri },
        body: JSON.stringify({
          jsonrpc: '2.0',
          id: 1,
          method: 'message/send',
          params: { message },
        }),
      })
      assert.equal(response.headers.get('x-a2a-extensions'), uri)
      return (await response.json()).result
    }
    const asked = await send(oldMessage('Oslo'), EXTENSION_URIS[0])
    const payment = await signInV1(buyer, told(asked, 'required'))
    const done = await send(oldMessage('Paid.', payment, { taskId: asked.id }), EXTENSION_URIS[1])
    assert.equal(done.artifacts[0].parts[0].text, 'Clear skies in Oslo.')
    assert.deepEqual(await transactions(), [told(done, 'receipts')[0].transaction])
  })

  test('a2a/agent.ts is paid by the client of @a2a-js/sdk', async (t) => {
    const { url, transactions } = await start(t, 'a2a/agent.ts')
    const client = await new ClientFactory().createFromUrl(url)
    const request = (...parts) => ({ message: Message.fromJSON(message(...parts)) })
    const send = async (...parts) => Task.toJSON(await client.sendMessage(request(...parts)))
    const [extension] = (await client.getAgentCard()).capabilities.extensions
    assert.equal(extension.uri, 'https://github.com/google-a2a/a2a-x402/v0.1')

    const asked = await send('Oslo')
    assert.equal(asked.status.state, 'TASK_STATE_INPUT_REQUIRED')
    const payment = await sign(buyer, told(asked, 'required'))
    const done = await send('Here is the payment.', payment, { taskId: asked.id })
    assert.equal(done.status.state, 'TASK_STATE_COMPLETED')
    assert.deepEqual(done.artifacts[0].parts, [{ text: 'Clear skies in Oslo.' }])
    assert.deepEqual(await transactions(), [told(done, 'receipts')[0].transaction])

    const stored = JSON.stringify(await client.getTask({ id: asked.id }))
    assert.ok(
      stored.includes('Here is the payment.') && !stored.includes(payment.payload.signature),
    )
    assert.deepEqual((await send('Oslo', payment)).artifacts, done.artifacts)
    assert.equal(told(await send('Rome', payment), 'error'), 'DUPLICATE_NONCE')

    const next = await send('Rome')
    const paying = request('Paid.', await sign(buyer, told(next, 'required')), { taskId: next.id })
    const events = []
    for await (const { payload } of client.sendMessageStream(paying)) {
      events.push(TaskState[payload.value.status?.state] ?? payload.$case)
    }
    const states = ['TASK_STATE_SUBMITTED', 'TASK_STATE_WORKING']
    assert.deepEqual(events, [...states, 'artifactUpdate', 'TASK_STATE_COMPLETED'])
    assert.equal((await transactions()).length, 2)
  })
})
