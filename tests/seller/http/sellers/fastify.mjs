import { readFileSync } from 'node:fs'
import { Readable } from 'node:stream'
import { createPaymentGate, getPayment } from 'farebox'
import { payments } from 'farebox/fastify'
import Fastify from 'fastify'
import { control, countRun, SHOPS, work } from './work.mjs'

export function createApp(options) {
  const app = Fastify({ routerOptions: { ignoreTrailingSlash: true } })
  app.get('/control/:action/:id', ({ params }) => control(params.action, params.id))
  for (const [name, [own, route]] of Object.entries(SHOPS)) {
    const gate = createPaymentGate({ ...options, ...own, onError() {} })
    app.register(async (shop) => {
      shop.register(payments, { gate, ...route })
      shop.all(`/${name}`, async (request, reply) => {
        const { url, query, body: received = '' } = request
        if (query.file) return countRun(query.id) && file(request, reply)
        const { status, headers, body } = await work(url, received, getPayment(request))
        for (const [key, value] of headers) reply.header(key, value)
        reply.code(status)
        return body instanceof Uint8Array ? body : Readable.from(body)
      })
    })
  }
  return app
}

/** Fastify serves no ranges by itself. */
function file({ query, headers }, reply) {
  const content = readFileSync(query.file)
  reply.headers({ etag: `"${content.length}"`, 'accept-ranges': 'bytes' })
  if (!headers.range) return content
  const [first, last = content.length - 1] = headers.range.match(/\d+/g).map(Number)
  reply.code(206).header('content-range', `bytes ${first}-${last}/${content.length}`)
  return content.subarray(first, last + 1)
}
