// A paid MCP server with every feature that the proxy passes on. As a program, it speaks stdio.

import { once } from 'node:events'
import { toNodeHandler } from '@modelcontextprotocol/node'
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server'
import { serveStdio } from '@modelcontextprotocol/server/stdio'
import { createPaymentGate, getPayment, paid } from 'farebox'
import { z } from 'zod'

const say = (text) => ({ content: [{ type: 'text', text }] })

function factory(options) {
  const gate = createPaymentGate({ ...options, onError() {} })
  let cancellations = 0

  async function slow(context) {
    const { _meta, notify, signal } = context.mcpReq
    const params = { progressToken: _meta.progressToken, progress: 1, total: 2 }
    if (getPayment(context).attempt > 1) return say('finished')
    await notify({ method: 'notifications/progress', params })
    if (!signal.aborted) await once(signal, 'abort')
    cancellations++
    throw new Error('canceled')
  }

  function confirm({ mcpReq }) {
    if (mcpReq.inputResponses?.sure) return say('confirmed')
    const params = { message: 'Sure?', requestedSchema: { type: 'object', properties: {} } }
    const inputRequests = { sure: { method: 'elicitation/create', params } }
    return { resultType: 'input_required', inputRequests }
  }

  return () => {
    const server = new McpServer({ name: 'weather', version: '7' }, { instructions: 'Ask nicely.' })
    const sell = (name, config, handler, price) =>
      server.registerTool(name, config, paid(gate, handler, { name, ...(price && { price }) }))
    const city = z.string().meta({ 'x-mcp-header': 'City' })
    sell('forecast', { inputSchema: { city }, outputSchema: { sky: z.string() } }, ({ city }) => ({
      ...say(`Clear in ${city}.`),
      structuredContent: { sky: 'clear' },
    }))
    sell('almanac', {}, () => say('A wet year.'), '0.08')
    sell('satellite', {}, () => say('Launched.'), '5')
    sell('slow', {}, slow)
    sell('confirm', {}, confirm)
    server.registerTool('cancellations', {}, () => say(String(cancellations)))
    server.registerTool('variables', {}, () => say(Object.keys(process.env).join()))
    server.registerTool('exit', {}, () => process.exit())
    server.registerResource('map', 'weather://map', {}, ({ href }) => ({
      contents: [{ uri: href, text: 'Isobars.' }],
    }))
    server.registerPrompt('brief', { argsSchema: { city: z.string() } }, ({ city }) => ({
      messages: [{ role: 'user', content: { type: 'text', text: `Brief me on ${city}.` } }],
    }))
    return server
  }
}

export const sellerHandler = (options) => toNodeHandler(createMcpHandler(factory(options)))

if (process.argv[1] === import.meta.filename) serveStdio(factory(JSON.parse(process.env.GATE)))
