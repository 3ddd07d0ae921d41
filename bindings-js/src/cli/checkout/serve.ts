// `farebox checkout serve`.

import { once } from 'node:events'
import { createServer, type Server } from 'node:http'
import { type AddressInfo, isIPv6 } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { toNodeHandler } from '@modelcontextprotocol/node'
import { createCheckoutAccess } from '../../checkout.js'
import { FareboxError } from '../../errors.js'
import { openStore } from '../stores/open.js'
import { mcpEndpoint } from './mcp.js'
import { createTools, readSettings, type ServeFlags } from './settings.js'

const MCP_PATH = '/v1/mcp'
const MAX_REQUEST_BYTES = 1 << 20
/** Longer than a long poll. Whatever is cut off after it, the next reconciler picks up. */
const DRAIN_MS = 25_000

export async function serve(flags: ServeFlags): Promise<void> {
  const settings = await readSettings(flags)
  const { store, name, close } = await openStore(flags.store)
  const host = isIPv6(flags.host) ? `[${flags.host}]` : flags.host
  const optionsAt = (port: number) => ({ publicUrl: `http://${host}:${port}`, ...settings, store })
  // Bad settings must fail before anything listens, though port 0 has no number until then.
  createTools(optionsAt(flags.port))

  const server = createServer()
  const port = await listen(server, flags)
  const options = optionsAt(port)
  const checkout = createTools(options)
  const site = new URL(options.publicUrl)
  const mcpPath = site.pathname.replace(/\/*$/, MCP_PATH)
  const access = createCheckoutAccess({ store, onError: options.onError })
  const mcp = mcpEndpoint(checkout, access, site.origin)
  const fetch = (request: Request) => {
    const path = new URL(request.url).pathname.replace(/\/$/, '')
    return path === MCP_PATH || path === mcpPath ? mcp(request) : checkout.handlePage(request)
  }
  const handle = toNodeHandler(
    { fetch },
    { maxRequestBodySize: MAX_REQUEST_BYTES, onerror: ({ stack }) => console.error(stack) },
  )
  const underWay = new Set<Promise<unknown>>()
  server.on('request', (request, response) => {
    const answer = handle(request, response).finally(() => underWay.delete(answer))
    underWay.add(answer)
  })
  const stopReconciler = checkout.startReconciler()
  const stopping = Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')])

  console.log(`Listening on http://${host}:${port}`)
  console.log(`  MCP    ${site.origin}${mcpPath}`)
  console.log(`  Store  ${name}`)
  console.log(
    `  Cards  ${options.stripe ? 'vaulted at Stripe' : 'none: buyers pay at the merchant'}`,
  )

  await stopping
  console.log('Stopping once the requests under way are answered.')
  server.close()
  await Promise.race([Promise.allSettled([...underWay, stopReconciler()]), sleep(DRAIN_MS)])
  close()
  process.exit(0)
}

async function listen(server: Server, { host, port }: ServeFlags): Promise<number> {
  await once(server.listen(port, host), 'listening').catch((error: Error) => {
    throw new FareboxError('CANNOT_LISTEN', `${error.message}. Choose another --port or --host.`)
  })
  return (server.address() as AddressInfo).port
}
