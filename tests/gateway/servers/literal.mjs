// Answers with the very text that it was sent, or with what no SDK would let a tool return.

import { createInterface } from 'node:readline'

const outputSchema = { type: 'object', properties: { id: { type: 'integer' } }, required: ['id'] }
const names = ['free', 'dear', 'misfit', 'invalid', 'owes']
const tools = names.map((name) => ({
  name,
  inputSchema: { type: 'object' },
  ...(name !== 'free' && { outputSchema }),
}))

function outcomeOf({ method, params }, line) {
  const content = JSON.stringify([{ type: 'text', text: line }])
  if (method === 'initialize') {
    return '"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{},"logging":{}},"serverInfo":{"name":"literal","version":"1"}}'
  }
  if (method === 'tools/list') return `"result":${JSON.stringify({ tools })}`
  if (method !== 'tools/call') return '"error":{"code":-32601,"message":"Method not found"}'
  if (params.name === 'invalid') return '"error":{"code":-32602,"message":"Bad arguments."}'
  if (params.name === 'owes')
    return '"error":{"code":402,"message":"Pay me.","data":{"accepts":[]}}'
  const id = params.name === 'misfit' ? '"one"' : '18446744073709551615'
  return `"result":{"content":${content},"structuredContent":{"id":${id}}}`
}

console.log('A banner, which is not MCP.')
for await (const line of createInterface(process.stdin)) {
  const message = JSON.parse(line)
  const log = message.params?.arguments?.log
  if (log)
    console.log(
      `{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":${log}}}`,
    )
  if ('id' in message)
    console.log(`{"jsonrpc":"2.0","id":${message.id},${outcomeOf(message, line)}}`)
}
