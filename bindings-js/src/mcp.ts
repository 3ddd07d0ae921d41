import type { RunContext, ToolCall } from './boundary.generated.js'
import { isMapLike, RequestTexts } from './driver/json.js'
import type { Meter } from './driver/meter.js'
import { type CallContext, readOptions } from './driver/service.js'
import type { Runtime } from './engine.js'
import { badOption } from './errors.js'
import { type GateOrOptions, gateFrom, type PaymentGate, serviceOf, urlText } from './gate.js'
import type { McpContentBlock, McpToolCallParams, McpToolResult } from './mcp-types.js'
import type { Flow } from './options.js'
import type { MaybePromise } from './stores/store.js'
import type { X402Receipt } from './wire.generated.js'

export interface FulfillContext<F extends Flow = 'upfront'> extends Omit<Meter, 'maxAmount'> {
  /** `null` in the `authorization` flow, while nothing has settled. */
  receipt: F extends 'upfront' ? X402Receipt : X402Receipt | null
  /** The very object that `handleToolCall` was given. */
  params: McpToolCallParams
  /** The same for every run of one payment. Pass it to whatever must not happen twice. */
  idempotencyKey: string
  /** 1 at first, and higher when an earlier run failed or died. */
  attempt: number
  /** With `upto` or `channels`: the ceiling, in the token's smallest unit. */
  maxAmount: F extends 'upfront' ? string | undefined : string
}

interface ToolOptions<F extends Flow> {
  /** The paid work. A throw or an `isError` result lets the buyer run it again at no charge. */
  fulfill(context: FulfillContext<F>): MaybePromise<McpContentBlock[] | Partial<McpToolResult>>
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
  const {
    gate: given,
    fulfill,
    resourceUrl: url,
    hasOutputSchema,
    ...inline
  } = readOptions(options)
  if (typeof fulfill !== 'function') {
    throw badOption('fulfill', "must be a function that returns the tool's content")
  }
  const gate = gateFrom<F>(runtime, given, inline)
  const service = serviceOf(gate)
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
      return service.run('mcp', input, context, { run, buyerLeft }) as Promise<McpToolResult>
    },
  }
}

export function headerPairs(headers: RequestHeaders | undefined): [string, string][] {
  const pairs = isMapLike(headers) ? [...headers] : Object.entries(headers ?? {})
  return pairs.map(([name, value]) => [String(name).toWellFormed(), String(value).toWellFormed()])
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
