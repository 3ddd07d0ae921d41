// The operations of HTTP, A2A and discovery. web.py is its twin.

import { setTimeout } from 'node:timers/promises'

const toBase64 = (bytes) => Buffer.from(bytes).toString('base64')

/** It does not end before the gate has taken it for a stream, however slow the machine is. */
async function* streamOf([first, ...rest], script) {
  yield Buffer.from(first)
  while (!script.hasOpenedTab()) await setTimeout(10)
  for (const chunk of rest) yield Buffer.from(chunk)
}

export const webOperations = (farebox, revive) => ({
  describe: (gate, { url }) => gate.describe(url),
  landingPage: (gate, { subject }) => gate.landingPage(subject),

  async http(gate, { options, method, url, headers, body, usage }, script) {
    const handler = (request) => {
      const { charge, ...run } = farebox.getPayment(request)
      if (usage !== undefined) charge(usage)
      const { body, chunks, ...head } = script.call('run', run)
      if (chunks) return new Response(ReadableStream.from(streamOf(chunks, script)), head)
      return new Response(Buffer.from(body, 'base64'), head)
    }
    const paid = farebox.withPayment(gate, handler, revive(options, script))
    const bytes = body == null ? null : Buffer.from(body, 'base64')
    const framing = { host: new URL(url).host, 'content-length': bytes?.length ?? 0 }
    const init = { method, headers: { ...framing, ...headers }, body: bytes }
    const response = await paid(new Request(url, init))
    const { status } = response
    return { status, headers: [...response.headers], body: toBase64(await response.bytes()) }
  },

  async a2a(gate, { options, message, task, a2aVersion }, script) {
    const agent = farebox.createA2APaymentHandler({ gate, ...revive(options, script) })
    const onStatus = (working) => script.observe('onStatus', working)
    const answer = await agent.handleMessage(message, { task, a2aVersion, onStatus })
    return [answer, agent.agentCardExtension(), agent.agentCardExtensions()]
  },
})
