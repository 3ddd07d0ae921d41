// A paid A2A agent. It speaks the JSON of A2A 0.3 and 1.0, and imports no SDK.

import { MAX_ARGUMENTS_LENGTH, RequestTexts, textOnly } from './driver/json.js'
import { splitOptions } from './driver/options.js'
import { type CallContext, readOptions } from './driver/service.js'
import type { Runtime } from './engine.js'
import { type GateOrOptions, gateFrom, type PaymentGate, serviceOf } from './gate.js'
import { headerPairs, priceContext, type RequestHeaders } from './mcp.js'
import { AGENT_OPTIONS, type AgentOptions } from './options.generated.js'
import type { PaidRun } from './paid.js'
import type { PriceTag } from './self-test.js'

export interface A2APart {
  text?: string
  data?: unknown
  [member: string]: unknown
}

export interface A2AMessage {
  parts?: A2APart[]
  metadata?: Record<string, unknown>
  [member: string]: unknown
}

export interface A2AArtifact {
  /** Default: `result-1`, and so on. */
  artifactId?: string
  parts: A2APart[]
  [member: string]: unknown
}

export interface A2ATask {
  id: string
  contextId: string
  status: {
    /** Spelt as in the buyer's version of A2A: `completed`, or `TASK_STATE_COMPLETED`. */
    state: string
    message: A2AMessage & { metadata: Record<string, unknown> }
    timestamp: string
  }
  history: A2AMessage[]
  artifacts?: A2AArtifact[]
}

export interface A2AAgentExtension {
  uri: string
  description: string
  required: boolean
  params: { accepts: PriceTag[] }
}

export interface A2AFulfillContext extends PaidRun {
  /** The message that asked for the work, which is seldom the one that paid for it. */
  message: A2AMessage
  taskId: string
  contextId: string
}

export type A2APaymentHandlerOptions = AgentOptions & GateOrOptions

export interface A2AMessageContext extends CallContext {
  /** The task that the message continues, as JSON. Its history holds the request. */
  task?: unknown
  /** The buyer's version of A2A, such as `0.3`, if an SDK has translated its message. */
  a2aVersion?: string | undefined
  /** Of the HTTP request that carried it, for a price function. */
  headers?: RequestHeaders | undefined
  /** Hears that the task is `working`, before `fulfill` runs. */
  onStatus?: ((task: A2ATask) => unknown) | undefined
  /** Aborted once the buyer has hung up. The work goes on, and is kept for collecting. */
  signal?: AbortSignal | undefined
}

export interface A2APaymentHandler {
  /** Answers one message, given as JSON, with its task. Bad input never throws. */
  handleMessage(message: unknown, context?: A2AMessageContext): Promise<A2ATask>
  /** For `capabilities.extensions` in the agent's card: versions 0.1 and 0.2 of the extension. */
  agentCardExtensions(): A2AAgentExtension[]
  /** Version 0.1 alone. */
  agentCardExtension(options?: { required?: boolean }): A2AAgentExtension
  gate: PaymentGate
}

export function createAgent(runtime: Runtime, given: A2APaymentHandlerOptions): A2APaymentHandler {
  const { gate: shared, ...rest } = readOptions(given)
  const [own, inline] = splitOptions(rest, AGENT_OPTIONS)
  const gate = gateFrom(runtime, shared, inline, own)
  const agent = serviceOf(gate).prepare('agent', own)
  const fulfill = own.fulfill as (run: object) => unknown
  const extensions = agent.runNow('extensions', null) as unknown as [
    A2AAgentExtension,
    A2AAgentExtension,
  ]

  return {
    gate,
    agentCardExtensions: () => structuredClone(extensions),
    agentCardExtension: ({ required = false } = {}) => ({
      ...structuredClone(extensions[0]),
      required,
    }),
    handleMessage(message, context) {
      const { task, a2aVersion, onStatus, signal } = context ?? {}
      const headers = headerPairs(context?.headers)
      const input = {
        ...textsOf(message, task),
        a2aVersion: textOnly(a2aVersion),
        headers,
        isWatched: !!onStatus,
        tellsLeaving: !!signal,
      }
      const answer: Promise<unknown> = agent.run('message', input, context, {
        ...agent.pricesWith(() => priceContext(headers, undefined, context)),
        run: fulfill,
        buyerLeft: () => signal?.aborted === true,
        onStatus: async (working: unknown) => void (await onStatus?.(working as A2ATask)),
      })
      return answer as Promise<A2ATask>
    },
  }
}

function textsOf(message: unknown, task: unknown) {
  const texts = new RequestTexts()
  const whole = {
    message: texts.of(() => message),
    task: texts.of(() => task, 2 * MAX_ARGUMENTS_LENGTH),
  }
  if (!texts.isOversized) return whole
  return { message: outline(message), task: outline(task, Object(task).status), isOversized: true }
}

/** The ids, which even a refusal must repeat, and a task's status, which names an open payment. */
function outline(value: unknown, status?: unknown): string | null {
  const { id, taskId, contextId, role } = Object(value)
  return new RequestTexts().of(() => ({ id, taskId, contextId, role, status })) ?? null
}
