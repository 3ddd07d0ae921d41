import type { Resend, SellerReply, UnreadResponse } from '../boundary.generated.js'
import { type Fetch, httpFailure, readBody } from '../driver/http.js'
import { type Exchange, type PayerService, sendAndPay, within } from './exchange.js'
import type { PayOptions } from './options.js'

export type PayerRequestInit = RequestInit & PayOptions

const MAX_REDIRECTS = 20
const REDIRECTS = new Set([301, 302, 303, 307, 308])

interface Hop {
  url: URL
  method: string
  headers: Headers
  body: ArrayBuffer | null
}

/**
 * Redirects are followed here and not by `fetch`, so that the policy judges the host that asks to
 * be paid, and the payment goes to no other. A caller that buffers every body gives `bufferedBytes`.
 */
export async function payingFetch(
  service: PayerService,
  fetch: Fetch,
  input: string | URL | Request,
  { idempotencyKey, onBeforePay, ...init }: PayerRequestInit = {},
  bufferedBytes: number | null = null,
): Promise<Response> {
  const request = new Request(input, init)
  const signal = init.signal ?? (input instanceof Request ? input.signal : undefined)
  const { method, headers, redirect } = request
  // It is sent more than once, so it is read first.
  const body = request.body && (await request.arrayBuffer())
  let hop: Hop = { url: new URL(request.url), method, headers, body }
  let paidBefore = false

  async function send(resend?: Resend) {
    if (resend?.url) hop.url = new URL(resend.url)
    const { url, method, body } = hop
    const headers = new Headers(hop.headers)
    for (const [name, value] of Object.entries(resend?.attach ?? {})) headers.set(name, `${value}`)
    return within(resend?.timeoutMs, signal, async (signal = undefined) => {
      const own = { method, headers, body, redirect: 'manual', signal: signal ?? null } as const
      const value = await fetch(url.href, { ...init, ...own })
      const context = { isPaid: resend !== undefined, bufferedBytes }
      return { value, reply: await observeResponse(service, value, context) }
    })
  }

  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    hop.url.hash = ''
    const exchange: Exchange<Response> = { request: await identify(hop), paidBefore, send, discard }
    const call = { idempotencyKey, onBeforePay, signal, seller: hop.url }
    const { value, paid } = await sendAndPay(service, exchange, call)
    const { isSent, stream } = paid
    const response = stream ? await watched(value, () => service.run('endStream', stream)) : value
    paidBefore = isSent
    const location = REDIRECTS.has(response.status) ? response.headers.get('location') : null
    if (location === null || redirect === 'manual') {
      return redirects ? Object.defineProperty(response, 'redirected', { value: true }) : response
    }
    discard(response)
    if (redirect === 'error') throw new TypeError('The request was redirected.')
    hop = follow(hop, response.status, location)
  }
  throw new TypeError(`The request was redirected more than ${MAX_REDIRECTS} times.`)
}

/** Reads as much of the body as the core asks for, and leaves it all for the caller. */
export async function observeResponse(
  service: PayerService,
  response: Response,
  context: Omit<UnreadResponse, 'status' | 'headers'> = { isPaid: false },
): Promise<SellerReply> {
  const head = { status: response.status, headers: [...response.headers] }
  const { maxLength, withDetails } = service.runNow('excerpt', { http: { ...head, ...context } })
  if (maxLength === 0 || response.bodyUsed) return head
  try {
    const body = await readBody(response.clone().body, maxLength)
    return withDetails ? { ...head, body } : head
  } catch (error) {
    if (httpFailure(error) === 'too_large') return head
    throw error
  }
}

/** The same response, which calls `onEnd` once its body has ended, broken or been canceled. */
async function watched(response: Response, onEnd: () => Promise<unknown>): Promise<Response> {
  const reader = response.body?.getReader()
  const ended = Promise.allSettled([reader?.closed]).then(() => onEnd().catch(() => {}))
  if (!reader) return ended.then(() => response)
  // The end is passed on last, so that the caller's next call finds the channel free.
  const body = new ReadableStream(
    {
      async pull(stream) {
        const { done, value } = await reader.read()
        if (!done) return stream.enqueue(value)
        await ended
        stream.close()
      },
      cancel: (reason) => reader.cancel(reason).finally(() => ended),
    },
    { highWaterMark: 0 },
  )
  return Object.defineProperty(new Response(body, response), 'url', { value: response.url })
}

async function identify({ method, headers, body }: Hop) {
  const digest = new Uint8Array(await crypto.subtle.digest('SHA-256', body ?? new Uint8Array()))
  const bodyHash = Array.from(digest, (byte) => byte.toString(16).padStart(2, '0')).join('')
  return { http: { method, bodyHash, headerNames: [...headers.keys()] } }
}

function discard(response: Response): void {
  response.body?.cancel().catch(() => {})
}

/** By the rules of the Fetch standard. */
function follow(hop: Hop, status: number, location: string): Hop {
  const url = new URL(location, hop.url)
  if (!/^https?:$/.test(url.protocol)) throw new TypeError('A redirect must be to an HTTP URL.')
  const headers = new Headers(hop.headers)
  if (url.origin !== hop.url.origin) {
    for (const name of ['authorization', 'proxy-authorization', 'cookie', 'host']) {
      headers.delete(name)
    }
  }
  const becomesGet = status === 303 ? hop.method !== 'HEAD' : status < 303 && hop.method === 'POST'
  if (!becomesGet) return { ...hop, url, headers }
  for (const name of [...headers.keys()]) if (name.startsWith('content-')) headers.delete(name)
  return { url, method: 'GET', headers, body: null }
}
