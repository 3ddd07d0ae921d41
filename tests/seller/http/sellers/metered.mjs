// A chat model that charges by the token, on Hono: served by Node, and as a Worker.

import { getPayment, withPayment } from 'farebox'
import { Hono } from 'hono'

const UNITS_PER_TOKEN = 100
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms))

/**
 * Yields events. `style` says when it charges. After `stallAfter` tokens it waits for `isStopped`,
 * and then goes on as a handler does that has not noticed.
 */
export async function* complete(order, { charge }, isStopped = () => false) {
  const { tokens = 10, style = 'running', stallAfter, everyMs = 10 } = order
  let sent = 0
  try {
    while (sent < tokens) {
      await pause(everyMs)
      while (sent === stallAfter && !isStopped()) await pause(10)
      // A handler has the turn in which its buyer leaves to name its last charge.
      if (sent === stallAfter) await pause(everyMs)
      if (style === 'running') charge((sent + 1) * UNITS_PER_TOKEN)
      const choices = [{ index: 0, delta: { content: `${sent} ` } }]
      yield `data: ${JSON.stringify({ object: 'chat.completion.chunk', choices })}\n\n`
      sent++
    }
    yield 'data: [DONE]\n\n'
    if (style !== 'late') return
    await pause(100)
    charge(sent * UNITS_PER_TOKEN)
  } finally {
    if (style === 'finally') charge(sent * UNITS_PER_TOKEN)
  }
}

function toStream(order, payment) {
  let isCancelled = false
  const events = complete(order, payment, () => isCancelled)
  const source = {
    async pull(controller) {
      const { value, done } = await events.next()
      if (isCancelled) return
      if (done) controller.close()
      else controller.enqueue(new TextEncoder().encode(value))
    },
    async cancel() {
      isCancelled = true
      await events.return()
    },
  }
  return new ReadableStream(source, { highWaterMark: 0 })
}

export function createHono(gate) {
  const chat = withPayment(gate, async (request) => {
    const body = toStream(await request.json(), getPayment(request))
    return new Response(body, { headers: { 'content-type': 'text/event-stream' } })
  })
  return new Hono()
    .post('/chat/completions', (c) => chat(c.req.raw, c))
    .post('/claim', async (c) => c.json(await gate.claimChannels()))
}
