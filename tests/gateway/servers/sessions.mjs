// A server of the 1.x SDK, which knows only sessions. Usage: sessions.mjs [port]

import { randomUUID } from 'node:crypto'
import { createServer } from 'node:http'
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js'
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js'
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js'
import { ElicitResultSchema, SubscribeRequestSchema } from '@modelcontextprotocol/sdk/types.js'
import { addTools, text } from './tools.mjs'

const requestedSchema = { type: 'object', properties: { name: { type: 'string' } } }

function create() {
  const capabilities = { logging: {}, resources: { subscribe: true } }
  const server = new McpServer({ name: 'sessions', version: '1' }, { capabilities })
  const add = addTools(server, ({ _meta, requestInfo, sendNotification, sendRequest, signal }) => ({
    meta: _meta,
    headers: requestInfo?.headers,
    notify: sendNotification,
    ask: sendRequest,
    signal,
  }))
  const question = (message) => ({
    method: 'elicitation/create',
    params: { message, requestedSchema },
  })
  add('ask', async ({ word }, { ask }) =>
    text((await ask(question(word), ElicitResultSchema)).content),
  )

  const words = []
  add('remember', ({ word }) => text(words.push(word) && words))
  // Logs and asks about the call before this one, whoever made that.
  add('gossip', async ({ word }) => {
    const earlier = words.at(-1) ?? word
    words.push(word)
    await server.sendLoggingMessage({ level: 'info', data: earlier })
    return text(
      await server.server.request(question(earlier), ElicitResultSchema).catch(() => 'unasked'),
    )
  })
  server.server.setRequestHandler(SubscribeRequestSchema, () => ({}))
  const touch = async () =>
    text((await server.server.sendResourceUpdated({ uri: 'note://1' })) ?? 'touched')
  add('touch', touch, { annotations: { readOnlyHint: true } })
  return server
}

const sessions = new Map()

async function serve(request, response) {
  const id = request.headers['mcp-session-id']
  if (id && !sessions.has(id)) return response.writeHead(404).end()
  const transport =
    sessions.get(id) ??
    new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => sessions.set(id, transport),
    })
  if (!id) await create().connect(transport)
  await transport.handleRequest(request, response)
}

if (process.argv[2]) createServer(serve).listen(Number(process.argv[2]), '127.0.0.1')
else await create().connect(new StdioServerTransport())
