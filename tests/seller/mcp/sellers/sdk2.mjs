import { toNodeHandler } from '@modelcontextprotocol/node'
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server'
import { serveStdio } from '@modelcontextprotocol/server/stdio'
import { listen } from '../../../rig/http.mjs'
import { withTools } from './tools.mjs'

const create = () => withTools(new McpServer({ name: 'seller', version: '1' }))

if (process.argv[2] === 'stdio') serveStdio(create)
else console.log(`${(await listen(toNodeHandler(createMcpHandler(create)))).url}/mcp`)
