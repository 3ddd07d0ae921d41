// The work behind the wallet's tools.

import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/server'
import type { SellerReply } from '../../boundary.generated.js'
import { callCore } from '../../driver/functions.js'
import type { Fetch } from '../../driver/http.js'
import { toText } from '../../driver/json.js'
import type { BeforePay } from '../../options.js'
import { observeResponse, payingFetch } from '../../payer/fetch.js'
import { callTool } from '../../payer/mcp.js'
import { runtime } from '../../runtime.js'
import { decode } from '../flags.js'
import type { Elicit } from './approval.js'
import { callUnpaid, withClient } from './mcp-client.js'
import type { CliService } from './service.js'
import { fetchWithin, guardedFetch, readUpTo } from './web.js'

export interface Call {
  onBeforePay: BeforePay
  signal: AbortSignal
  elicit: Elicit | undefined
}

interface Target {
  url: string
  headers?: Record<string, string> | undefined
  idempotencyKey?: string | undefined
}
type WebRequest = Target & { method?: string | undefined; body?: string | undefined }
type ToolRequest = Target & { name: string; arguments?: Record<string, unknown> | undefined }

const MAX_BODY_BYTES = 4 << 20
const IS_TEXT = /^(text\/.*|.*(json|xml|yaml|javascript|urlencoded))$/

export class Shopper {
  readonly #fetch: Fetch

  constructor(
    readonly service: CliService,
    timeoutMs: number,
  ) {
    this.#fetch = fetchWithin(timeoutMs, guardedFetch(service))
  }

  async quoteUrl(request: WebRequest, { signal }: Call): Promise<CallToolResult> {
    const response = await this.#fetch(new URL(request.url).href, { ...initOf(request), signal })
    const quote = await this.#quote(await observeResponse(this.service, response), request.url)
    if (!quote) return presentResponse(response, request.url)
    await response.body?.cancel()
    return quote
  }

  async payUrl(request: WebRequest, { elicit: _, ...call }: Call): Promise<CallToolResult> {
    const { url, idempotencyKey } = request
    const init = { ...initOf(request), ...call, idempotencyKey }
    const response = await payingFetch(this.service, this.#fetch, url, init, MAX_BODY_BYTES)
    return presentResponse(response, url)
  }

  listTools(server: Target, { signal }: Call): Promise<CallToolResult> {
    return withClient({ ...server, fetch: this.#fetch }, async (client) => {
      return present({ tools: (await client.listTools(undefined, { signal })).tools })
    })
  }

  quoteTool(request: ToolRequest, { signal }: Call): Promise<CallToolResult> {
    return withClient({ ...request, fetch: this.#fetch }, async (client) => {
      const { reply, outcome } = await callUnpaid(this.service, client, paramsOf(request), signal)
      return (await this.#quote(reply, request.url)) ?? presentResult(outcome())
    })
  }

  payTool(request: ToolRequest, { elicit, ...call }: Call): Promise<CallToolResult> {
    const options = { ...call, idempotencyKey: request.idempotencyKey }
    return withClient({ ...request, fetch: this.#fetch, elicit }, async (client) => {
      return presentResult(await callTool(this.service, client, paramsOf(request), options))
    })
  }

  async budget(): Promise<CallToolResult> {
    return present(await this.service.run('budget', null))
  }

  async history(page: { limit: number; before?: number | undefined }): Promise<CallToolResult> {
    return present({
      payments: await this.service.run('history', { ...page, before: page.before ?? null }),
    })
  }

  async #quote(reply: SellerReply, seller: string): Promise<CallToolResult | undefined> {
    const quote = await this.service.run('quote', { reply, seller })
    return quote ? present(quote) : undefined
  }
}

const paramsOf = ({ name, arguments: given = {} }: ToolRequest) => ({ name, arguments: given })

const initOf = ({ method, headers = {}, body }: WebRequest) => ({
  method: method ?? (body === undefined ? 'GET' : 'POST'),
  headers,
  body: body ?? null,
})

const text = (words: string): ContentBlock => ({ type: 'text', text: words })

const receiptIn = (reply: SellerReply) => callCore(runtime.engine, 'receiptOf', reply)

function present(facts: Record<string, unknown>): CallToolResult {
  return { content: [text(JSON.stringify(facts))], structuredContent: facts }
}

/** The receipt goes in the content too, as an agent seldom sees `_meta`. */
function presentResult(result: unknown): CallToolResult {
  const { content = [], structuredContent, isError, _meta } = result as CallToolResult
  const receipt = receiptIn({ result: toText({ _meta }) })
  return { content: [...content, text(JSON.stringify({ receipt }))], structuredContent, isError }
}

async function presentResponse(response: Response, uri: string): Promise<CallToolResult> {
  const { status, headers, body } = response
  const { bytes, isCut } = await readUpTo(body as AsyncIterable<Uint8Array> | null, MAX_BODY_BYTES)
  const [type = ''] = (headers.get('content-type') ?? 'text/plain').split(';')
  const mimeType = type.trim().toLowerCase()
  const facts = {
    status,
    mimeType,
    location: headers.get('location') ?? undefined,
    cutAtBytes: isCut ? MAX_BODY_BYTES : undefined,
    receipt: receiptIn({ headers: [...headers] }),
  }
  let block: ContentBlock
  if (IS_TEXT.test(mimeType)) block = text(decode(bytes))
  else if (mimeType.startsWith('image/'))
    block = { type: 'image', mimeType, data: bytes.toString('base64') }
  else block = { type: 'resource', resource: { uri, mimeType, blob: bytes.toString('base64') } }
  return { content: [block, text(JSON.stringify(facts))], isError: status >= 400 }
}
