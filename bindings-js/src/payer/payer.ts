import type { SellerReply } from '../boundary.generated.js'
import { callCore } from '../driver/functions.js'
import type { Fetch } from '../driver/http.js'
import { toText } from '../driver/json.js'
import { readOptions, Service } from '../driver/service.js'
import type { Runtime } from '../engine.js'
import { badOption } from '../errors.js'
import { urlText } from '../gate.js'
import type { McpToolCallParams } from '../mcp-types.js'
import type { PayerOptions } from '../options.js'
import type {
  Budget,
  ChannelReport,
  PaymentEntry,
  Quote,
  SettleOutcome,
} from '../wire.generated.js'
import { type A2AClient, type SendMessageOptions, sendMessage } from './a2a.js'
import { askForRefunds, observeError, type PayerService } from './exchange.js'
import { observeResponse, type PayerRequestInit, payingFetch } from './fetch.js'
import {
  type CallToolOptions,
  callTool,
  checkClient,
  type McpClient,
  type ResultOf,
} from './mcp.js'
import type { PayOptions, SellerOption } from './options.js'

/** The paying methods throw `PaymentDeclinedError` and `PaymentError`. None needs its `this`. */
export interface Payer {
  /** Calls a tool, paying if it asks. The receipt is in the result: see `receiptOf`. */
  callTool<C extends McpClient>(
    client: C,
    params: McpToolCallParams,
    options?: CallToolOptions,
  ): Promise<ResultOf<C>>
  /** A `fetch` that pays a 402. */
  fetch(input: string | URL | Request, init?: PayerRequestInit): Promise<Response>
  /** Sends an A2A message, paying if its task asks. */
  sendMessage<C extends A2AClient>(
    client: C,
    params: { message: object | undefined },
    options?: SendMessageOptions,
  ): Promise<Awaited<ReturnType<C['sendMessage']>>>
  /**
   * Says whether the policy would pay a challenge, and why not, without paying. It takes the
   * challenge, its JSON or its header, or the tool result, JSON-RPC error, `Response` or A2A task
   * that holds it. Gives `null` if there is none.
   */
  quote(challenge: unknown, options?: SellerOption): Promise<Quote | null>
  /** What is spent and what is left, after asking the chain about unresolved payments. */
  budget(): Promise<Budget>
  /** Newest first: 100 by default. `before` is the `number` of the previous page's last entry. */
  history(page?: {
    limit?: number | undefined
    before?: number | undefined
  }): Promise<PaymentEntry[]>
  /**
   * Gets back what is left in each channel, from its seller or else by a timed withdrawal, which
   * spends gas. Call it again until every channel is `closed`.
   */
  closeChannels(options?: CloseOptions): Promise<ChannelReport[]>
}

export type Caller = Pick<Payer, 'callTool' | 'fetch' | 'sendMessage'>

export interface CloseOptions {
  /**
   * Reaches a seller that needs a whole request, as an MCP tool does. Make one that it charges for,
   * with the `caller` given: that asks for the refund in place of paying.
   */
  through?: ((caller: Caller) => unknown) | undefined
}

export function makePayer(runtime: Runtime, given: PayerOptions): Payer {
  const options = readOptions(given) as PayerOptions
  const { policy, now = Date.now } = options
  const service = new Service(runtime, 'payer', {
    ...options,
    policy:
      policy?.expiresAt instanceof Date ? { ...policy, expiresAt: +policy.expiresAt } : policy,
    createdAt: typeof now === 'function' ? Math.floor(Number(now())) : undefined,
  })
  const fetch: Fetch = options.fetch ?? ((url, init) => globalThis.fetch(url, init))
  const callerOn = (on: PayerService): Caller => ({
    callTool: (client, params, call) => callTool(on, client, params, call) as never,
    fetch: (input, init) => payingFetch(on, fetch, input, init ?? undefined),
    sendMessage: (client, params, call) => sendMessage(on, client, params, call) as never,
  })
  return {
    ...callerOn(service),
    async quote(challenge, { seller } = {}) {
      const response = isResponse(challenge) ? challenge : undefined
      const reply = response ? await observeResponse(service, response) : observeAny(challenge)
      return service.run('quote', { reply, seller: urlText(seller ?? (response?.url || null)) })
    },
    budget: () => service.run('budget', null),
    history: ({ limit, before } = {}) =>
      service.run('history', { limit: limit ?? null, before: before ?? null }),
    async closeChannels(given = {}) {
      const { through, ...others } = readOptions(given) as CloseOptions
      const [unknown] = Object.keys(others)
      if (unknown) throw badOption(unknown, 'is not an option. The only one is `through`')
      if (through != null) {
        if (typeof through !== 'function') throw badOption('through', 'must be a function')
        await askForRefunds(service, (asking) => through(callerOn(asking)))
      }
      return service.run('closeChannels', null)
    },
  }
}

export function findReceipt(runtime: Runtime, reply: unknown): SettleOutcome | null {
  const observed = isResponse(reply) ? { headers: [...reply.headers] } : observeAny(reply)
  return callCore(runtime.engine, 'receiptOf', observed)
}

const isResponse = (value: unknown): value is Response =>
  typeof (value as Response | null)?.headers?.get === 'function'

const observeAny = (value: unknown): SellerReply => ({
  ...observeError(value),
  result: toText(value),
})

/** Give a `payer`, or the options with which to make one. */
export type McpPayerOptions<C extends McpClient> = SellerOption & { client: C } & (
    | { payer: Payer }
    | (PayerOptions & { payer?: undefined })
  )

/** The client itself, except that `callTool` pays, and its options take `idempotencyKey`. */
export type McpPayer<C extends McpClient> = C &
  Pick<Payer, 'budget' | 'history'> & {
    callTool(params: McpToolCallParams, options?: PayOptions): Promise<ResultOf<C>>
    payer: Payer
  }

export function makeMcpPayer<C extends McpClient>(
  runtime: Runtime,
  options: McpPayerOptions<C>,
): McpPayer<C> {
  const { client: _, payer: given, seller, ...inline } = readOptions(options)
  const { client } = options
  checkClient(client)
  const unused = given != null && Object.keys(inline).find((name) => inline[name] !== undefined)
  if (unused) throw badOption(unused, 'has no effect beside `payer`. It goes to createPayer')
  const payer = (given as Payer | undefined) ?? makePayer(runtime, inline)

  function callTool(params: McpToolCallParams, second?: object, third?: object) {
    const own = second && 'safeParse' in second ? { resultSchema: second } : second
    return payer.callTool(client, params, { seller: seller as string, ...own, ...third })
  }
  const added = { callTool, payer, budget: payer.budget, history: payer.history }
  return new Proxy(client, {
    get(target, name) {
      if (Object.hasOwn(added, name)) return added[name as keyof typeof added]
      // A method that reads private fields needs the client itself as its `this`.
      const member = Reflect.get(target, name)
      const isMethod = typeof member === 'function' && !Object.hasOwn(target, name)
      return isMethod && name !== 'constructor' ? member.bind(target) : member
    },
  }) as McpPayer<C>
}
