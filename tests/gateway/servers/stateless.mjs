// A server of the 2.x SDK, which refuses sessions. Usage: stateless.mjs [port]

import { createServer } from 'node:http'
import { toNodeHandler } from '@modelcontextprotocol/node'
import { createMcpHandler, inputRequired, McpServer } from '@modelcontextprotocol/server'
import { InMemoryTaskStore, TasksExtension } from '@modelcontextprotocol/server/ext/tasks'
import { serveStdio } from '@modelcontextprotocol/server/stdio'
import { addTools, text } from './tools.mjs'

const requestedSchema = { type: 'object', properties: { name: { type: 'string' } } }
const store = new InMemoryTaskStore()
let handler

function create() {
  const tasks = new TasksExtension(store)
  const capabilities = { logging: {}, resources: { subscribe: true } }
  const server = new McpServer(
    { name: 'stateless', version: '1' },
    { capabilities, extensions: [tasks] },
  )
  const add = addTools(server, (context) => ({
    context,
    meta: context.mcpReq._meta,
    headers: context.http && Object.fromEntries(context.http.req.headers),
    notify: context.mcpReq.notify,
    signal: context.mcpReq.signal,
  }))
  const question = (message) => ({ who: inputRequired.elicit({ message, requestedSchema }) })
  add('ask', ({ word }, { context }) => {
    const answer = context.mcpReq.inputResponses?.who
    return answer ? text(answer.content) : inputRequired({ inputRequests: question(word) })
  })
  add('task', async ({ word }, { context }) => {
    const created = await tasks.create(context)
    const task = store.handle(created.taskId)
    if (word === 'fail') void task.fail({ code: -32603, message: 'The task failed.' })
    else void task.requireInput(question(word)).then(({ who }) => task.complete(text(who.content)))
    return created
  })
  add('touch', async () => {
    if (handler) handler.notify.resourceUpdated('note://1')
    else await server.server.sendResourceUpdated({ uri: 'note://1' })
    return text('touched')
  })
  return server
}

if (process.argv[2]) {
  handler = createMcpHandler(create, { legacy: 'reject' })
  createServer(toNodeHandler(handler)).listen(Number(process.argv[2]), '127.0.0.1')
} else serveStdio(create, { legacy: 'reject' })
