// The tools that both test servers have. `use(context)` hides how their SDKs differ.

import { once } from 'node:events'
import { z } from 'zod'

export const text = (value) => ({ content: [{ type: 'text', text: JSON.stringify(value) }] })

const CHALLENGE = { x402Version: 2, accepts: [{ scheme: 'exact', amount: '1' }] }
const inputSchema = z.object({ word: z.string().optional() })

export function addTools(server, use) {
  const add = (name, run, more) =>
    server.registerTool(name, { inputSchema, ...more }, (args, context) => run(args, use(context)))
  const show = (_, { meta, headers }) => text({ meta, headers, pid: process.pid })
  const fail = () => ({ isError: true, ...text('No.') })
  const challenge = () => ({ isError: true, ...text(CHALLENGE) })

  add('show', show)
  add('peek', show, { annotations: { readOnlyHint: true } })
  add('hidden', show)
  add('fail', fail)
  add('resell', challenge)
  add('resell-free', challenge)
  add('crash', () => process.exit(3))
  add('environment', () => text(process.env))
  add('meter', ({ word }) => ({
    ...text('used'),
    _meta: { 'farebox/charge': word, 'x402/payment-response': 'forged', own: 1 },
  }))
  const outputSchema = z.object({ word: z.string() })
  add('typed', (args) => ({ ...text(args), structuredContent: args }), { outputSchema })

  for (const name of ['wait', 'wait-free']) {
    add(name, async ({ word }, { meta, notify, signal }) => {
      const params = { progressToken: meta?.progressToken, progress: 1, message: word }
      if (params.progressToken !== undefined)
        await notify({ method: 'notifications/progress', params })
      await notify({ method: 'notifications/message', params: { level: 'info', data: word } })
      if (!signal.aborted) await once(signal, 'abort')
      console.error(`cancelled ${word}`)
      return text('cancelled')
    })
  }

  server.registerResource('note', 'note://1', {}, ({ href }) => ({
    contents: [{ uri: href, text: 'A note.' }],
  }))
  server.registerPrompt('greet', {}, () => ({ messages: [] }))
  return add
}
