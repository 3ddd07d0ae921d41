// Puts a gate in front of a tool's handler, on the 1.x and 2.x MCP SDKs, importing neither.

import type { RunContext, WrappedCall } from './boundary.generated.js'
import { MAX_ARGUMENTS_LENGTH, RequestTexts, textOnly } from './driver/json.js'
import type { Meter } from './driver/meter.js'
import { readOptions } from './driver/service.js'
import { badOption, FareboxError } from './errors.js'
import { type PaymentGate, serviceOf } from './gate.js'
import { identify } from './mcp/naming.js'
import { type OutputSchema, outputCheck, verdictsAreIn, watchVerdict } from './mcp/output.js'
import { asTask, type TaskStore } from './mcp/tasks.js'
import { headerPairs, priceContext, type RequestHeaders } from './mcp.js'
import type { McpToolResult } from './mcp-types.js'
import type { CallPrice } from './option-values.js'
import type { ToolOptions } from './options.generated.js'
import type { MaybePromise } from './stores/store.js'
import type { PassUse, X402Receipt } from './wire.generated.js'

export interface PaidOptions<Args = never> extends Omit<ToolOptions, 'price'> {
  /** Replaces the gate's amount. A function gets the validated arguments. `'0'` is free. */
  price?: CallPrice<Args>
  /** The tool's own. A result is then checked before it is stored, or paid for if it runs first. */
  outputSchema?: OutputSchema | undefined
}

/** The payment for which a handler is running. */
export interface PaidRun extends Meter {
  /** `null` while nothing has settled in the `authorization` flow, and if this call pays nothing. */
  receipt: X402Receipt | null
  /** Who pays, or holds the pass. `null` for a free call. */
  payer: string | null
  /** The price was `'0'`, so nothing was paid. */
  free: boolean
  /** Present for a call on a pass, which an earlier payment bought. */
  pass?: PassUse
  /** The same for every run of one payment. Pass it to whatever must not happen twice. */
  idempotencyKey: string
  /** 1 at first, and higher when an earlier run failed or died. */
  attempt: number
}

/** A handler's last argument: `extra` in the 1.x SDK, `ctx` in 2.x. */
interface HandlerContext {
  _meta?: unknown
  signal?: AbortSignal
  requestInfo?: { headers?: RequestHeaders }
  taskStore?: TaskStore
  mcpReq?: { _meta?: unknown; signal?: AbortSignal; envelope?: Record<string, unknown> }
  http?: { req?: { headers: RequestHeaders } }
}

const PROTOCOL_VERSION = 'io.modelcontextprotocol/protocolVersion'

// biome-ignore lint/suspicious/noExplicitAny: for a tool without an input schema, TypeScript cannot carry the context's type through a wrapper.
type HandlerParams = any[]

const runs = new WeakMap<object, PaidRun>()

/**
 * Charges for an MCP tool: `server.registerTool(name, config, paid(gate, handler))`.
 * Throws `ConfigError` for bad options.
 */
export function paid<Params extends HandlerParams, Result>(
  gate: PaymentGate,
  handler: (...params: Params) => MaybePromise<Result>,
  options: PaidOptions<NoInfer<Params>[0]> = {},
): (...params: Params) => Promise<Result> {
  const service = serviceOf(gate)
  if (typeof handler !== 'function') throw badOption('handler', 'must be a function')
  const { outputSchema, ...rest } = readOptions(options)
  const check = outputSchema == null ? undefined : outputCheck(outputSchema as OutputSchema)
  const tool = service.prepare('tool', rest)
  const identity = identify(tool, handler)
  const label = identity.derivedName ?? String(options.name)

  return async function wrapped(this: { createTask?: unknown } | undefined, ...params) {
    // A tool without an input schema gets only the context.
    const args = params.length > 1 ? params[0] : {}
    const context: HandlerContext = params.at(-1) ?? {}
    const texts = new RequestTexts()
    const meta = () => context.mcpReq?._meta ?? context._meta
    const headers = headerPairs(context.http?.req?.headers ?? context.requestInfo?.headers)
    const input: WrappedCall = {
      arguments: texts.of(() => args ?? null, MAX_ARGUMENTS_LENGTH, writeValidated),
      meta: texts.of(meta),
      isOversized: texts.isOversized,
      headers,
      protocolVersion: textOnly(context.mcpReq?.envelope?.[PROTOCOL_VERSION]),
      ...identity,
    }
    let ran: RunContext | undefined
    const prices = tool.pricesWith(() => priceContext(headers, meta(), context))
    await verdictsAreIn(label)
    const result = (await tool.run('call', input, null, {
      ...prices,
      ...(typeof rest.price === 'function' && { price: () => prices.price?.(args as never) }),
      buyerLeft: () => (context.mcpReq?.signal ?? context.signal)?.aborted === true,
      async run(run) {
        ran = run
        rememberPayment(context, run)
        const returned = await handler(...params)
        await check?.(returned)
        return returned
      },
    })) as McpToolResult
    if (this?.createTask === wrapped && context.taskStore) {
      return (await asTask(result, context.taskStore)) as Result
    }
    const isFromSdk = (context.mcpReq ?? context).signal !== undefined
    if (!ran || ran.free || ran.pass || check || !isFromSdk) return result as Result
    const { idempotencyKey, attempt } = ran
    const onRejected = () => tool.run('rejected', { idempotencyKey, attempt })
    return watchVerdict(label, result, onRejected, (work) => service.keepAlive(work)) as Result
  }
}

/** The driver has added `charge` to `run`. */
export function rememberPayment(context: object, run: RunContext): void {
  runs.set(context, run as PaidRun)
}

/** Inside a paid handler, gives its payment. Takes a tool's last argument, or an HTTP request. */
export function getPayment(context: object): PaidRun {
  // Fastify's request holds Node's.
  const run = runs.get(context) ?? runs.get((context as { raw: object } | undefined)?.raw as object)
  if (run) return run
  throw new FareboxError(
    'INVALID_ARGUMENT',
    "getPayment takes a paid handler's context or request.",
  )
}

/** For a tool's `_meta`, so that `tools/list` shows the price. Takes the options of `paid`. */
export function priceMeta(gate: PaymentGate, options: PaidOptions = {}): Record<string, unknown> {
  const { outputSchema: _, ...rest } = readOptions(options)
  return serviceOf(gate).prepare('tool', rest).runNow('priceMeta', null)
}

/**
 * A schema may turn arguments into values that JSON would write as `{}`, and so make alike. Only
 * JavaScript can read those, so they cross as their items or their text. Payments are bound to this.
 */
function writeValidated(args: unknown): string {
  return JSON.stringify(args, (_key, value) => {
    if (value instanceof Map || value instanceof Set) return [...value]
    return typeof value === 'bigint' || value instanceof RegExp ? String(value) : value
  })
}
