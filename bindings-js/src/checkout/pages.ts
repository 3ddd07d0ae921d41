import type { CallContext, Service } from '../driver/service.js'

/** More than the core accepts, so that it can tell a body that was cut short. */
const READ_AT_MOST = 64 << 10

export async function handlePage(
  service: Service<'checkout'>,
  request: Request,
  context?: CallContext,
): Promise<Response> {
  const input = {
    method: request.method,
    path: new URL(request.url).pathname,
    headers: [...request.headers],
    body: await readStart(request),
  }
  const { status, headers, body } = await service.run('page', input, context)
  return new Response(body || null, { status, headers })
}

async function readStart(request: Request): Promise<string> {
  const reader = request.body?.getReader()
  const decoder = new TextDecoder()
  let text = ''
  while (reader && text.length < READ_AT_MOST) {
    const { done, value } = await reader.read()
    if (done) break
    text += decoder.decode(value, { stream: true })
  }
  return text
}
