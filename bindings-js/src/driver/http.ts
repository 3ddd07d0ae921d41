import type { EffectHttp, FailureKind, HttpResponse } from '../boundary.generated.js'

/** A `fetch`. It must not retry, because the core has to know what may have been sent. */
export type Fetch = (url: string, init: RequestInit) => Promise<Response>

/** As much of a `fetch` as an exchange uses. */
export type Send = (
  url: string,
  init: {
    method: string
    headers: Record<string, string>
    body: string | null
    redirect: 'manual'
    signal: AbortSignal
  },
) => Promise<{ status: number; headers: Iterable<[string, string]>; body: Body }>

type Body = ReadableStream<Uint8Array> | null

class ReplyTooLarge extends Error {}

export class PrivateAddress extends Error {
  override message = 'The URL leads to a private address.'
}

export async function exchange(
  send: Send,
  request: EffectHttp,
  signal: AbortSignal,
): Promise<HttpResponse> {
  const { method, body = null, maxBytes } = request
  const headers = Object.fromEntries(request.headers)
  const url = moveCredentials(request.url, headers)
  const response = await send(url, { method, headers, body, redirect: 'manual', signal })
  const text = await readBody(response.body, maxBytes)
  return { status: response.status, headers: [...response.headers], body: text }
}

/** `fetch` refuses a URL that holds a password, and quotes the URL in its error. */
function moveCredentials(address: string, headers: Record<string, string>): string {
  if (!address.includes('@')) return address
  const url = new URL(address)
  if (!url.username && !url.password) return address
  const bytes = new TextEncoder().encode(decodeURIComponent(`${url.username}:${url.password}`))
  headers.authorization = `Basic ${btoa(String.fromCharCode(...bytes))}`
  url.username = url.password = ''
  return url.href
}

export async function readBody(body: Body, maxBytes: number): Promise<string> {
  if (body === null) return ''
  const reader = body.getReader()
  const decoder = new TextDecoder()
  let text = ''
  let size = 0
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    size += chunk.value.byteLength
    if (size > maxBytes) {
      reader.cancel().catch(() => {})
      throw new ReplyTooLarge(`The reply is longer than ${maxBytes} bytes.`)
    }
    text += decoder.decode(chunk.value, { stream: true })
  }
  return text + decoder.decode()
}

export function httpFailure(error: unknown): FailureKind {
  if (error instanceof ReplyTooLarge) return 'too_large'
  if (error instanceof PrivateAddress) return 'blocked'
  return neverConnected(error, 0) ? 'unsent' : 'other'
}

/** Node's codes for failures that come before a request's first byte. */
const BEFORE_SENDING = new Set([
  'ECONNREFUSED',
  'ENOTFOUND',
  'EAI_AGAIN',
  'UND_ERR_CONNECT_TIMEOUT',
  'CERT_HAS_EXPIRED',
  'DEPTH_ZERO_SELF_SIGNED_CERT',
  'SELF_SIGNED_CERT_IN_CHAIN',
  'UNABLE_TO_VERIFY_LEAF_SIGNATURE',
  'ERR_TLS_CERT_ALTNAME_INVALID',
])

/** Workers and browsers do not say how far a request got, so there this is never true. */
function neverConnected(error: unknown, depth: number): boolean {
  if (typeof error !== 'object' || error === null || depth > 3) return false
  const { code, syscall, message, cause, errors } = error as Record<string, unknown>
  // Node tries each of a host's addresses in turn.
  if (Array.isArray(errors) && errors.length > 0) {
    return errors.every((each) => neverConnected(each, depth + 1))
  }
  const isBlockedPort = message === 'bad port'
  if (BEFORE_SENDING.has(code as string) || syscall === 'connect' || isBlockedPort) return true
  return neverConnected(cause, depth + 1)
}
