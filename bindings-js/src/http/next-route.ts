// What Next does in its own way in a route handler, without importing it.

import { badOption } from '../errors.js'

type Params = Record<string, string | string[] | undefined>

export const isNextRequest = (request: Request): boolean => 'nextUrl' in request

/** Where a request was sent. `context` is the handler's second argument. */
export async function nextHead(request: Request, context: unknown) {
  if (isForcedStatic(request)) {
    const fix = 'hides the payment from a paid route, so no buyer could pay. Remove it'
    throw badOption("dynamic = 'force-static'", fix)
  }
  // The URL's host is the one on which Next listens, and not the one that the buyer asked for.
  const { protocol, host, pathname } = new URL(request.url)
  const params = await (context as { params?: Promise<Params> } | undefined)?.params
  return {
    origin: `${protocol}//${request.headers.get('host') ?? host}`,
    route: patternOf(pathname, params ?? {}),
  }
}

/** Next then gives a request whose headers are empty and sealed. */
function isForcedStatic({ headers }: Request): boolean {
  try {
    if (!headers.has('host')) headers.delete('host')
    return false
  } catch {
    return true
  }
}

/** Next gives only the parameters' values, so there is no telling if a fixed segment has one too. */
function patternOf(path: string, params: Params): string | undefined {
  try {
    const segments = path.split('/')
    const values: unknown[] = segments.map(decodeURIComponent)
    const entries = Object.entries(params)
    // A catch-all comes last.
    for (const [name, value] of entries) {
      if (!Array.isArray(value)) continue
      const at = values.length - value.length - Number(path.endsWith('/'))
      if (value.some((part, index) => part !== values[at + index])) return undefined
      segments.splice(at, value.length, `[...${name}]`)
      values.length = at
    }
    for (const [name, value] of entries) {
      if (typeof value !== 'string') continue
      const places = values.flatMap((it, at) => (it === value ? [at] : []))
      const names = entries.filter(([, it]) => it === value).map(([other]) => other)
      if (places.length !== names.length) return undefined
      segments[places[names.indexOf(name)] as number] = `[${name}]`
    }
    return segments.join('/')
  } catch {
    return undefined
  }
}

/** `redirect()` and `notFound()` answer by throwing. Any other error is thrown on. */
export function thrownResponse(error: unknown): Response {
  const digest = String((error as { digest?: unknown } | null)?.digest)
  const [, location, redirect] = /^NEXT_REDIRECT;\w+;(.*);(\d+);$/s.exec(digest) ?? []
  if (location) return new Response(null, { status: Number(redirect), headers: { location } })
  const [, refusal] = /^NEXT_HTTP_ERROR_FALLBACK;(\d+)$/.exec(digest) ?? []
  if (refusal) return new Response(null, { status: Number(refusal) })
  throw error
}
