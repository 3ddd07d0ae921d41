// HTTP for the buyer's commands.

import { callCore } from '../../driver/functions.js'
import type { Fetch } from '../../driver/http.js'
import { publicFetch } from '../../driver/public-fetch.js'
import { runtime } from '../../runtime.js'
import type { CliService } from './service.js'

/** `host` could lead to a seller other than the one that the policy judged. */
const OUR_HEADERS = ['host', 'content-length', 'transfer-encoding', 'connection', 'accept-encoding']
const NO_BODY = new Set([204, 205, 304])

export const isWebUrl = (text: string) => /^https?:\/\//i.test(text)

export function fetchWithin(timeoutMs: number, send: Fetch = fetch): Fetch {
  return (url, init) => {
    const signals = [AbortSignal.timeout(timeoutMs), ...(init.signal ? [init.signal] : [])]
    return send(url, { ...init, signal: AbortSignal.any(signals) })
  }
}

/** For URLs that an agent chose. It follows no redirect, so its caller brings each one back here. */
export function guardedFetch(service: CliService): Fetch {
  const toAny = publicFetch(() => true)
  const toPublic = publicFetch((at) => callCore(runtime.engine, 'isPublicAddress', at))
  return async (url, init) => {
    const send = (await service.run('mayBePrivate', new URL(url).origin)) ? toAny : toPublic
    const request = new Request(url, init)
    for (const name of OUR_HEADERS) request.headers.delete(name)
    const { status, headers, body } = await send(url, {
      method: request.method,
      headers: Object.fromEntries(request.headers),
      body: request.body && (await request.text()),
      redirect: 'manual',
      signal: init.signal ?? request.signal,
    })
    return new Response(NO_BODY.has(status) ? null : body, { status, headers: [...headers] })
  }
}

export async function readUpTo(stream: AsyncIterable<Uint8Array> | null, maxBytes: number) {
  const chunks: Uint8Array[] = []
  let size = 0
  for await (const chunk of stream ?? []) {
    chunks.push(chunk)
    size += chunk.length
    if (size > maxBytes) break
  }
  return { bytes: Buffer.concat(chunks, Math.min(size, maxBytes)), isCut: size > maxBytes }
}

/** `fetch` says only that it failed, and keeps the reason in its `cause`. */
export function reasonOf(error: unknown): string {
  const { cause, message, code } = Object(error)
  if (cause instanceof Error) return reasonOf(cause)
  return String(message || code || error).slice(0, 500)
}
