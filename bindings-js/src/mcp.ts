import type { RunContext, ToolCall } from './boundary.generated.js'
import { isMapLike, RequestTexts } from './driver/json.js'
import { splitOptions } from './driver/options.js'
import { type CallContext, readOptions } from './driver/service.js'
import type { Runtime } from './engine.js'
import { badOption } from './errors.js'
import { type GateOrOptions, gateFrom, type PaymentGate, serviceOf, urlText } from './gate.js'
import type { McpContentBlock, McpToolCallParams, McpToolResult } from './mcp-types.js'
import type { CallPrice, PriceContext } from './option-values.js'
import type { Flow, PassOptions } from './options.js'
import type { PaidRun } from './paid.js'
import type { MaybePromise } from './stores/store.js'
import type { X402Receipt } from './wire.generated.js'

export interface FulfillContext<F extends Flow = 'upfront'>
  extends Omit<PaidRun, 'maxAmount' | 'receipt'> {
  /** `null` while nothing has settled in the `authorization` flow, and with `free` or `pass`. */
  receipt: F extends 'upfront' ? X402Receipt : X402Receipt | null
  /** The very object that `handleToolCall` was given. */
  params: McpToolCallParams
  /** With `upto` or `channels`: the ceiling, in the token's smallest unit. */
  maxAmount: F extends 'upfront' ? string | undefined : string
}

interface ToolOptions<F extends Flow> {
  /** The paid work. A throw or an `isError` result lets the buyer run it again at no charge. */
  fulfill(context: FulfillContext<F>): MaybePromise<McpContentBlock[] | Partial<McpToolResult>>
  /** Replaces the gate's amount. `'0'` is free. */
  price?: CallPrice<Record<string, unknown>>
  /** One payment buys a period of this tool. `false` sells by the call, whatever the gate does. */
  pass?: boolean | PassOptions | undefined
  /** Named in the challenge, since an MCP tool has no URL of its own. */
  resourceUrl?: string | URL | undefined
  /** Set it if the tool is listed with an `outputSchema`, which a challenge would not fit. */
  hasOutputSchema?: boolean | undefined
}

export type RequestHeaders = Headers | Record<string, string | string[] | undefined>

export interface ToolCallContext extends CallContext {
  /** Of the HTTP request that carried the call, where some buyers put their payment. */
  headers?: RequestHeaders | undefined
  /** Aborted once the buyer has cancelled or hung up. The run goes on, and is kept for collecting. */
  signal?: AbortSignal | undefined
}

/** Give a `gate`, or the options with which to make one. */
export type McpPaymentToolOptions<F extends Flow = 'upfront'> = ToolOptions<F> & GateOrOptions<F>

export interface McpPaymentTool<F extends Flow = Flow> {
  /** Answers one `tools/call`: with a challenge, or with the paid result and its receipt. */
  handleToolCall(params: McpToolCallParams, context?: ToolCallContext): Promise<McpToolResult>
  gate: PaymentGate<F>
}

export function createTool<F extends Flow>(
  runtime: Runtime,
  options: McpPaymentToolOptions<F>,
): McpPaymentTool<F> {
  const { gate: given, fulfill, resourceUrl: url, hasOutputSchema, ...rest } = readOptions(options)
  if (typeof fulfill !== 'function') {
    throw badOption('fulfill', "must be a function that returns the tool's content")
  }
  const [own, inline] = splitOptions(rest, ['price', 'pass'])
  const gate = gateFrom<F>(runtime, given, inline, own)
  const service = serviceOf(gate).prepare('tool', own)
  const tool = {
    resourceUrl: urlText(url as string | URL | undefined),
    hasOutputSchema: Boolean(hasOutputSchema),
  }

  return {
    gate,
    handleToolCall(params, context) {
      const run = (paid: RunContext) => fulfill({ ...paid, params })
      const call = callText(params, context?.headers)
      const input = { ...call, ...tool, tellsLeaving: !!context?.signal }
      const buyerLeft = () => context?.signal?.aborted === true
      const prices = service.pricesWith(() => priceContext(call.headers, params?._meta, context))
      return service.run('answer', input, context, {
        ...prices,
        run,
        buyerLeft,
      }) as Promise<McpToolResult>
    },
  }
}

export function headerPairs(headers: RequestHeaders | undefined): [string, string][] {
  const pairs = isMapLike(headers) ? [...headers] : Object.entries(headers ?? {})
  return pairs.map(([name, value]) => [String(name).toWellFormed(), String(value).toWellFormed()])
}

export function priceContext(
  pairs: [string, string][] = [],
  meta: unknown,
  context: unknown,
): PriceContext {
  const headers = Object.fromEntries(pairs.map(([name, value]) => [name.toLowerCase(), value]))
  return { headers, meta: Object(meta ?? {}), context }
}

function callText(params: unknown, headers?: RequestHeaders): ToolCall {
  const texts = new RequestTexts()
  const text = (name: keyof McpToolCallParams) =>
    texts.of(() => (params as McpToolCallParams | null)?.[name])
  const args = text('arguments')
  return {
    name: text('name'),
    arguments: args,
    hasUnwritableArguments: args === null,
    meta: text('_meta'),
    headers: headerPairs(headers),
    isOversized: texts.isOversized,
  }
}
