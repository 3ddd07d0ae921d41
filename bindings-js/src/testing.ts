// `farebox/testing`: a gate and a buyer that need no chain or network.

import { runtime } from '#runtime'
import type { Substitution } from './boundary.generated.js'
import type { Fault } from './driver/host.js'
import type { Fetch } from './driver/http.js'
import { FOREGROUND } from './driver/options.js'
import { readOptions, Service } from './driver/service.js'
import { createGate, type PaymentGate } from './gate.js'
import type { McpPaymentTool } from './mcp.js'
import type { Flow, PayerOptions, PaymentGateOptions } from './options.js'
import { makePayer, type Payer } from './payer/payer.js'
import { createMemoryStore } from './stores/memory.js'
import type { MaybePromise } from './stores/store.js'

/** `refused` is the buyer's lack of funds, `failed` the seller's fault, and `pending` no answer. */
export type TestOutcome = 'paid' | 'refused' | 'failed' | 'pending'

export interface TestGate<F extends Flow = Flow> extends PaymentGate<F> {
  /** Says what becomes of settlements from now on. */
  settleAs(outcome: TestOutcome): void
}

export interface TestBuyerOptions extends PayerOptions {
  /** Answers the buyer's `fetch` in this process, as `withPayment`'s handler or Hono's `fetch` does. */
  app?: ((request: Request) => MaybePromise<Response>) | undefined
}

type Network = Service<'testNetwork'>

/** A real gate with books of its own, whose payments settle at once and move nothing. */
export function createTestGate<F extends Flow = 'upfront'>(
  options: PaymentGateOptions<F> = {},
): TestGate<NoInfer<F>> {
  const [network, given] = [openNetwork(), definedIn(options)]
  const gate = createGate<F>(runtime, {
    ...substitute(given, network.runNow('forGate', Object.keys(given))),
    fetch: answeredBy(network),
    [FOREGROUND]: true,
  } as PaymentGateOptions<F>)
  return Object.assign(gate, {
    settleAs: (outcome: TestOutcome) => void network.runNow('settleAs', outcome),
  })
}

/** A real payer with a new wallet, which pays any test gate. */
export function createTestBuyer(options: TestBuyerOptions = {}): Payer {
  const { app, ...given } = definedIn(options) as TestBuyerOptions
  const [network, key] = [openNetwork(), crypto.getRandomValues(new Uint8Array(32))]
  const hex = Array.from(key, (byte) => byte.toString(16).padStart(2, '0')).join('')
  const change = network.runNow('forBuyer', { names: Object.keys(given), key: hex })
  const toSeller: Fetch = app
    ? async (url, init) => app(new Request(url, init))
    : (given.fetch ?? ((url, init) => fetch(url, init)))
  return makePayer(runtime, {
    onError: printUnlessExpected,
    ...substitute(given, change),
    fetch: (url, init) => (url === change.url ? answeredBy(network) : toSeller)(url, init),
  })
}

/** What a buyer calls a tool of `createMcpPaymentTool` through. */
export function createTestClient(tool: McpPaymentTool): {
  callTool: McpPaymentTool['handleToolCall']
} {
  return { callTool: (params) => tool.handleToolCall(params) }
}

const openNetwork = (): Network => new Service(runtime, 'testNetwork', { [FOREGROUND]: true })

/** A test's environment seldom has the program's variables. */
const definedIn = (options: object) =>
  Object.fromEntries(Object.entries(readOptions(options)).filter(([, it]) => it !== undefined))

function substitute(given: object, { remove, add }: Substitution): object {
  const kept = Object.entries(given).filter(([name]) => !remove.includes(name))
  return { ...Object.fromEntries(kept), ...add, store: createMemoryStore(runtime.engine) }
}

function answeredBy(network: Network): Fetch {
  return async (url, init) => {
    const { status, body } = network.runNow('answer', { url, body: String(init.body ?? '') })
    return new Response(body, { status })
  }
}

/** A test has no chain to ask about its payments, and its servers have no address. */
function printUnlessExpected(_: unknown, { code, message }: Fault): void {
  if (code !== 'chain_unavailable' && code !== 'pass_unusable')
    console.error(`farebox: ${code}: ${message}`)
}
