// The tools on offer. A free call goes straight to the upstream, and any other is the gate's run.

import type { GatewayRule } from '../../../boundary.generated.js'
import { createTool, type McpPaymentTool } from '../../../mcp.js'
import { runtime } from '../../../runtime.js'
import type { Visit } from '../backend.js'
import { report } from '../log.js'
import type { Outcome } from '../metrics.js'
import { factsOf, isCharged, type Run, watchRun } from '../run.js'
import type { Shop } from '../shop.js'
import type { Caller } from './caller.js'
import { fitsSchema } from './output.js'
import {
  INVALID_PARAMS,
  isObject,
  type Json,
  markIntegers,
  pick,
  RpcError,
  unmarkIntegers,
} from './rpc.js'
import { errorResult, screen, screenError } from './screen.js'
import type { ToolList } from './tool-list.js'
import type { Upstream } from './upstream.js'

const PAYMENT_KEY = 'farebox/payment'
const CHARGE_KEY = 'farebox/charge'
/** A client acts on these and calls again: it must open a URL, or lacks a capability. */
const FOR_THE_CLIENT = [-32042, -32021]

export interface Call {
  rule: number
  /** As the buyer sent them. */
  sent: Json
  /** What of that may pass. */
  params: Json
  caller: Caller
  visit: Visit
}

export class Tools {
  readonly #sellers = new Map<string, McpPaymentTool>()
  readonly #runs = new WeakMap<object, (run: Run) => Promise<Json>>()

  constructor(
    readonly shop: Shop,
    readonly upstream: Upstream,
  ) {}

  /** Each tool that has a rule, with that rule's place in the plan. */
  offered(list: ToolList = this.upstream.tools()): { tool: Json; rule: number }[] {
    const rules = this.shop.core.runNow('rulesForTools', [...list.keys()])
    return [...list.values()].flatMap((tool, at) =>
      rules[at] == null ? [] : { tool, rule: rules[at] },
    )
  }

  async list(caller: Caller): Promise<Json> {
    const tools = this.offered(await this.upstream.toolsFor(caller)).map(({ tool, rule }) => {
      // The gateway sees tasks through itself.
      const { execution: _, outputSchema, ...listed } = screen(this.shop, tool)
      const _meta = { ...listed._meta, ...this.shop.priceMetas[rule] }
      // One other schema would make a client with sessions refuse the whole list.
      const isKnown = caller.isStateless || outputSchema?.type === 'object'
      return {
        ...listed,
        ...(isKnown && { outputSchema }),
        ...(Object.keys(_meta).length > 0 && { _meta }),
      }
    })
    return { tools }
  }

  async call(call: Call): Promise<Json> {
    const { params, caller, visit } = call
    const [tool, rule] = [this.upstream.tool(params.name, caller), this.shop.plan.rules[call.rule]]
    if (!tool || !rule) throw new RpcError(INVALID_PARAMS, 'No tool of that name is offered.')
    if (params.arguments === null) delete params.arguments
    if (!isObject(params.arguments ?? {}))
      throw new RpcError(INVALID_PARAMS, 'The arguments must be an object.')
    visit.rule = rule.name
    const result = rule.isFree
      ? screen(this.shop, await this.#ask(params, caller, tool))
      : await this.#sell(call, tool, rule)
    visit.outcome = outcomeOf(result)
    if (caller.isStateless || isObject(result.structuredContent ?? {})) return result
    return { ...result, structuredContent: undefined }
  }

  #ask(params: Json, caller: Caller, tool: Json, payer?: string): Promise<Json> {
    const request = { method: 'tools/call', params, caller, tool, payer }
    return this.upstream.request(request).catch((error) => {
      throw screenError(this.shop, error)
    })
  }

  async #sell({ sent, params, caller, visit }: Call, tool: Json, rule: GatewayRule): Promise<Json> {
    let failure: RpcError | undefined
    const offered = { ...pick(params, ['name', 'arguments']), _meta: sent._meta }
    this.#runs.set(offered, async (run) => {
      const watch = watchRun(this.shop, run, caller.signal)
      try {
        const told = { ...params, _meta: { ...params._meta, [PAYMENT_KEY]: factsOf(run) } }
        const result = await this.#ask(
          told,
          { ...caller, signal: watch.signal },
          tool,
          run.payer ?? undefined,
        )
        const usage = result._meta?.[CHARGE_KEY]
        if (usage !== undefined && isCharged(run))
          run.charge(usage?.rawJSON ? BigInt(usage.rawJSON) : usage)
        if (fitsSchema(tool, result)) return markIntegers(screen(this.shop, result))
        report(`A result of ${JSON.stringify(tool.name)} did not fit its output schema.`)
        return errorResult("The result did not fit the tool's output schema.")
      } catch (error) {
        if (error instanceof RpcError) failure = error
        else if (!watch.signal.aborted) throw error
        return errorResult(failure?.message ?? 'The call was cancelled, or took too long.')
      } finally {
        watch.release()
      }
    })
    // Only the clients that have sessions hold a challenge to the tool's output schema.
    const seller = this.#seller(rule, tool.name, !caller.isStateless && tool.outputSchema != null)
    const context = { headers: visit.request.headers, signal: caller.signal, tool: tool.name }
    const result: Json = await seller.handleToolCall(offered, context)
    const hasReceipt = result._meta?.['x402/payment-response']
    if (failure && FOR_THE_CLIENT.includes(failure.code) && !hasReceipt) throw failure
    return unmarkIntegers(result)
  }

  #seller(rule: GatewayRule, name: string, hasOutputSchema: boolean): McpPaymentTool {
    const key = `${hasOutputSchema} ${name}`
    const seller =
      this.#sellers.get(key) ??
      this.shop.withOptionsOf(rule, (own) =>
        createTool(runtime, {
          ...own,
          gate: this.shop.gate,
          resourceUrl: `mcp://tool/${encodeURIComponent(name)}`,
          hasOutputSchema,
          fulfill: (run) => this.#runs.get(run.params)?.(run) ?? [],
        }),
      )
    this.#sellers.set(key, seller)
    return seller
  }
}

function outcomeOf({ isError, _meta }: Json): Outcome {
  if (isError) return _meta?.['x402/error'] ? 'challenged' : 'failed'
  return _meta?.['x402/payment-response'] ? 'paid' : 'free'
}
