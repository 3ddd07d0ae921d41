import type { Resend, SellerReply } from '../boundary.generated.js'
import { toText } from '../driver/json.js'
import { badOption } from '../errors.js'
import { urlText } from '../gate.js'
import type { McpToolCallParams } from '../mcp-types.js'
import { type PayerService, sendAndPay } from './exchange.js'
import type { PayOptions, SellerOption } from './options.js'

/** An official client of either generation, or anything with a `callTool(params)`. */
export interface McpClient {
  callTool(params: never, ...rest: never[]): PromiseLike<unknown>
}

export type ResultOf<C extends McpClient> = Awaited<ReturnType<C['callTool']>>

/** Any other member, such as `timeout` or `onprogress`, goes to the client. */
export interface CallToolOptions extends PayOptions, SellerOption {
  [requestOption: string]: unknown
}

/** What the official clients have, some of it not public. */
interface Internals {
  callTool(params: object, ...rest: unknown[]): PromiseLike<unknown>
  getProtocolEra?: unknown
  getServerVersion?(): { name?: string } | undefined
  getToolOutputValidator?(name: unknown): unknown
  transport?: { _url?: URL; _serverParams?: { command?: string; args?: string[] } }
}

export function checkClient(client: unknown): Internals {
  if (typeof (client as McpClient | null)?.callTool !== 'function') {
    throw badOption('client', 'must be an MCP client, with a `callTool` method')
  }
  return client as Internals
}

export async function callTool(
  service: PayerService,
  given: McpClient,
  params: McpToolCallParams,
  options: CallToolOptions = {},
): Promise<unknown> {
  const client = checkClient(given)
  const { idempotencyKey, onBeforePay, seller = client.transport?._url, ...own } = options
  const { command, args } = client.transport?._serverParams ?? {}
  const mcp = {
    name: urlText(params.name) ?? '',
    arguments: toText(params.arguments ?? {}),
    metaKeys: Object.keys(params._meta ?? {}).map((key) => urlText(key) ?? ''),
  }
  async function send(resend?: Resend) {
    const paid = resend && { ...params, _meta: { ...params._meta, ...resend.attach } }
    const timeout = own.timeout ?? resend?.timeoutMs
    const value = await invoke(client, paid ?? params, timeout ? { ...own, timeout } : own)
    return { value, reply: observeResult(service, value) }
  }
  const alias = toText([client.getServerVersion?.()?.name, command, args])
  const call = { idempotencyKey, onBeforePay, seller, signal: own.signal }
  const connection = command ? null : nameOf(client.transport ?? client)
  return (await sendAndPay(service, { request: { mcp }, alias, connection, send }, call)).value
}

const connections = new WeakMap<object, string>()

function nameOf(connection: object): string {
  const name = connections.get(connection) ?? crypto.randomUUID()
  connections.set(connection, name)
  return name
}

/** A result can be large, so the core says how much of it to report. */
export function observeResult(service: PayerService, result: unknown): SellerReply {
  const { isError, _meta, resultType, content, structuredContent } = Object(result)
  const { maxLength, withDetails } = service.runNow('excerpt', { toolError: Boolean(isError) })
  const text = content?.[0]?.text
  const first = typeof text === 'string' ? [{ text: text.slice(0, maxLength) }] : []
  const details = withDetails ? { structuredContent } : {}
  return { result: toText({ isError, _meta, resultType, content: first, ...details }) }
}

/** The first generation takes a result's schema before the options. */
async function invoke(
  client: Internals,
  params: McpToolCallParams,
  { resultSchema, ...options }: Record<string, unknown>,
): Promise<unknown> {
  if (client.getProtocolEra || client.callTool.length === 2) return client.callTool(params, options)
  if (resultSchema || !client.getToolOutputValidator?.(params.name)) {
    return client.callTool(params, resultSchema, options)
  }
  // It holds even an error to the tool's output schema, and would throw in place of a challenge.
  let whole: object | undefined
  const safeParse = (result: { isError?: boolean }) => {
    whole = { content: [], ...result }
    return { success: true, data: result.isError ? { isError: true } : whole }
  }
  await client.callTool(params, { safeParse }, options)
  return whole
}
