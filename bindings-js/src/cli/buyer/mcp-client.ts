// A short visit to an MCP server over Streamable HTTP.

import {
  Client,
  type ElicitResult,
  ProtocolError,
  StreamableHTTPClientTransport,
} from '@modelcontextprotocol/client'
import type { SellerReply } from '../../boundary.generated.js'
import type { Fetch } from '../../driver/http.js'
import { observeError, type PayerService } from '../../payer/exchange.js'
import { observeResult } from '../../payer/mcp.js'
import type { Elicit } from './approval.js'

/** Supplied by the build. */
declare const VERSION: string

export interface Address {
  url: string
  headers?: HeadersInit | undefined
  fetch: Fetch
  /** Takes the server's own questions to the person. */
  elicit?: Elicit | undefined
}

export async function withClient<T>(
  { url, headers = {}, fetch, elicit }: Address,
  visit: (client: Client) => Promise<T>,
): Promise<T> {
  const versionNegotiation = { mode: 'auto' } as const
  const client = new Client({ name: 'farebox', version: VERSION }, { versionNegotiation })
  if (elicit) {
    client.registerCapabilities({ elicitation: { form: {} } })
    client.setRequestHandler('elicitation/create', async ({ params }) => {
      const message = `${new URL(url).host} asks: ${params.message}`
      return ((await elicit({ ...params, message })) ?? { action: 'cancel' }) as ElicitResult
    })
  }
  const transport = new StreamableHTTPClientTransport(new URL(url), {
    requestInit: { headers },
    fetch: (address, init = {}) => fetch(String(address), init),
  })
  try {
    await client.connect(transport)
    return await visit(client)
  } finally {
    // The result does not wait for the server to end its session.
    void transport
      .terminateSession()
      .catch(() => {})
      .then(() => client.close())
  }
}

/** A challenge may come as a result or as an error. */
export async function callUnpaid(
  service: PayerService,
  client: Client,
  params: Parameters<Client['callTool']>[0],
  signal?: AbortSignal,
): Promise<{ reply: SellerReply; outcome(): unknown }> {
  try {
    const result = await client.callTool(params, { signal })
    return { reply: observeResult(service, result), outcome: () => result }
  } catch (error) {
    if (!(error instanceof ProtocolError)) throw error
    const outcome = () => {
      throw error
    }
    return { reply: observeError(error), outcome }
  }
}
