import type { Reconciled } from '../boundary.generated.js'
import { callCore } from '../driver/functions.js'
import { memberText, toText } from '../driver/json.js'
import { OPTION_NAMES } from '../driver/options.js'
import { type CallContext, readOptions, Service } from '../driver/service.js'
import type { Runtime } from '../engine.js'
import { badOption } from '../errors.js'
import type { McpToolCallParams, McpToolResult } from '../mcp-types.js'
import type { CheckoutOptions } from './options.js'
import { handlePage } from './pages.js'

export type McpToolDefinition = {
  name: string
  title: string
  description: string
  inputSchema: { type: 'object'; properties: Record<string, object>; required: string[] }
  annotations: Record<`${'readOnly' | 'destructive' | 'idempotent' | 'openWorld'}Hint`, boolean>
}

export interface CheckoutCaller extends CallContext {
  /** The buyer's key, or a platform key. */
  key: string | null | undefined
  /** With a platform key: the buyer to act for. */
  buyer?: string | null | undefined
}

export interface CheckoutTools {
  /** The answer to `tools/list`. */
  tools: McpToolDefinition[]
  /** Answers one `tools/call`. Bad input and a bad key are `isError` results. */
  handleToolCall(params: McpToolCallParams, caller: CheckoutCaller): Promise<McpToolResult>
  /** Serves the buyer's pages and our UCP profile. Any other path is a 404. */
  handlePage(request: Request, context?: CallContext): Promise<Response>
  /** Rereads the merchants of the transactions that are due. In a Worker, call it from a cron. */
  reconcile(context?: CallContext): Promise<Reconciled>
  /** Reconciles until the function that it returns is called. It keeps no process alive. */
  startReconciler(options?: { everySeconds?: number | undefined }): () => Promise<void>
}

export function createTools(runtime: Runtime, options: CheckoutOptions): CheckoutTools {
  const given = readOptions(options)
  const service = new Service(runtime, 'checkout', given, Reflect.get(options, OPTION_NAMES))
  const reconcile = (context?: CallContext) => service.run('reconcile', null, context)
  const prefix = given.toolPrefix ?? given.tool_prefix
  return {
    tools: callCore(runtime.engine, 'checkoutTools', prefix) as McpToolDefinition[],
    handleToolCall(params, caller) {
      const args = memberText(params, 'arguments')
      const call = {
        name: memberText(params, 'name'),
        arguments: args === undefined ? 'null' : args,
        key: toText(caller?.key),
        buyer: toText(caller?.buyer),
      }
      return service.run('tool', call, caller) as Promise<McpToolResult>
    },
    handlePage: (request, context) => handlePage(service, request, context),
    reconcile,
    startReconciler: ({ everySeconds = 2 } = {}) => repeat(reconcile, everySeconds),
  }
}

/** The function that it gives stops the repetition, and waits for the run under way. */
function repeat(work: () => Promise<unknown>, everySeconds: number): () => Promise<void> {
  if (!(everySeconds > 0)) throw badOption('everySeconds', 'must be a number above zero')
  let running: Promise<unknown> | undefined
  const timer = setInterval(() => {
    running ??= work()
      .catch(console.error)
      .finally(() => {
        running = undefined
      })
  }, everySeconds * 1000)
  timer.unref?.()
  return async () => {
    clearInterval(timer)
    await running
  }
}
