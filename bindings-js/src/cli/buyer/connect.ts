// `farebox connect`. Messages pass both ways as they are, so the host and the server agree on the
// protocol between themselves. Only `tools/call` goes through the payer.

import { setTimeout as sleep } from 'node:timers/promises'
import {
  CLIENT_CAPABILITIES_META_KEY,
  type JSONRPCRequest,
  ProtocolError,
  ProtocolErrorCode,
  type RequestId,
} from '@modelcontextprotocol/client'
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio'
import { FareboxError } from '../../errors.js'
import type { McpToolCallParams } from '../../mcp-types.js'
import { callTool } from '../../payer/mcp.js'
import {
  type Conversation,
  errorResult,
  inRounds,
  isOurs,
  PATIENCE_MS,
  type Round,
  showsForms,
  withConsent,
} from './approval.js'
import { isStateless, Link, type Params, type RequestOptions, type Result } from './link.js'
import { type CliService, openService } from './service.js'
import type { Settings } from './settings.js'
import { Upstream } from './upstream.js'
import { reasonOf } from './web.js'

/** For the calls under way to write down how they ended, and for the server to stop. */
const GRACE_MS = 5_000

export async function connect(server: string[], settings: Settings): Promise<void> {
  const service = openService(settings, { pays: true })
  const upstream = new Upstream(server, settings)
  await upstream.start()
  await new Relay(service, new Link(new StdioServerTransport()), upstream).run()
}

class Relay {
  readonly #open = new Map<RequestId, { abort: AbortController; answered: Promise<void> }>()
  /** From the handshake, where there is one. */
  #capabilities: unknown
  #ready: Promise<unknown> = Promise.resolve()

  constructor(
    readonly service: CliService,
    readonly host: Link,
    readonly upstream: Upstream,
  ) {}

  async run(): Promise<void> {
    const { host, upstream } = this
    upstream.link.onmessage = (message) => void host.send(message)
    host.onmessage = (message) => {
      if ('method' in message && 'id' in message) return this.#accept(message)
      const method = 'method' in message ? message.method : undefined
      if (method === 'notifications/cancelled') {
        return this.#open.get(Object(message).params?.requestId)?.abort.abort()
      }
      const sent = upstream.link.send(message)
      // Over HTTP, a request could overtake the end of the handshake.
      if (method === 'notifications/initialized') this.#ready = sent
    }
    for (const { transport } of [host, upstream.link]) {
      transport.onerror = (error) => console.error(`farebox: ${reasonOf(error)}`)
    }
    const hasFailed = await new Promise<boolean>((end, fail) => {
      upstream.link.transport.onclose = () => end(true)
      host.transport.onclose = () => end(false)
      for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => end(false))
      host.transport.start().catch(fail)
    })
    if (hasFailed) console.error('farebox: The server has exited.')
    const calls = [...this.#open.values()]
    for (const { abort } of calls) abort.abort()
    const ended = Promise.all(calls.map(({ answered }) => answered)).then(() => upstream.close())
    await Promise.race([ended, sleep(GRACE_MS)])
    process.exit(hasFailed ? 1 : 0)
  }

  #accept(request: JSONRPCRequest): void {
    const { id } = request
    const abort = new AbortController()
    const answered = this.#answer(request, abort.signal)
      .then(
        (result) => ({ result }),
        (error) => ({ error: toRpcError(error) }),
      )
      .then(async (outcome) => {
        this.#open.delete(id)
        if (!abort.signal.aborted) await this.host.send({ jsonrpc: '2.0', id, ...outcome })
      })
    this.#open.set(id, { abort, answered })
  }

  async #answer({ id, method, params }: JSONRPCRequest, signal: AbortSignal): Promise<Result> {
    if (method === 'initialize') this.#capabilities = params?.capabilities
    await this.#ready
    if (method !== 'tools/call' || !params) {
      return this.upstream.request(method, params, { id, signal })
    }
    const { requestState, inputResponses, ...plain } = params
    const round = {
      signal,
      requestState,
      inputResponses,
      progressToken: params._meta?.progressToken,
    }
    if (isStateless(params)) {
      const call = isOurs(requestState) ? plain : params
      const result = await inRounds(round as Round, (conversation) => this.#pay(call, conversation))
      return { resultType: 'complete', ...result }
    }
    const elicit = (question: Params) =>
      this.host.request('elicitation/create', question, { signal, timeout: PATIENCE_MS })
    return this.#pay(params, { elicit, signal, round: round as Round })
  }

  async #pay(params: Params, conversation: Conversation): Promise<Result> {
    const { service, upstream } = this
    const client = {
      callTool: (sent: Params, options: RequestOptions) => {
        const { progressToken } = conversation.round
        const _meta = { ...sent._meta, progressToken } as Params['_meta']
        return upstream.request('tools/call', sent._meta ? { ...sent, _meta } : sent, options)
      },
    }
    const capabilities = params._meta?.[CLIENT_CAPABILITIES_META_KEY] ?? this.#capabilities
    const elicit = showsForms(capabilities) ? conversation.elicit : undefined
    const options = { seller: upstream.name, signal: conversation.signal }
    try {
      return (await withConsent(service, { elicit }, (onBeforePay) =>
        callTool(service, client, params as McpToolCallParams, { ...options, onBeforePay }),
      )) as Result
    } catch (error) {
      if (error instanceof FareboxError) return errorResult(error)
      throw error
    }
  }
}

function toRpcError(error: unknown) {
  if (error instanceof ProtocolError) {
    return { code: error.code, message: error.message, data: error.data }
  }
  return { code: ProtocolErrorCode.InternalError, message: `The server failed: ${reasonOf(error)}` }
}
