import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js'
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js'
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js'
import { listen } from '../../../rig/http.mjs'
import { withTools } from './tools.mjs'

const create = () => withTools(new McpServer({ name: 'seller', version: '1' }))

if (process.argv[2] === 'stdio') {
  await create().connect(new StdioServerTransport())
} else {
  // Stateless: the tools are wrapped anew for every request.
  const { url } = await listen(async (request, response) => {
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined })
    await create().connect(transport)
    await transport.handleRequest(request, response)
  })
  console.log(`${url}/mcp`)
}
