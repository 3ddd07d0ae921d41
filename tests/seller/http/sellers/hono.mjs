// Served by Node, and as a Worker.

import { createPaymentGate, getPayment, withPayment } from 'farebox'
import { Hono } from 'hono'
import { bytesOf, control, countRun, SHOPS, work } from './work.mjs'

async function handler(request, c) {
  if (c.req.query('file')) return sendFile(c.req.query(), c.req.header('range'))
  const { status, headers, body } = await work(
    request.url,
    await request.text(),
    getPayment(request),
  )
  if (!(body instanceof Uint8Array)) return new Response(toStream(body), { status, headers })
  headers.push(['content-length', `${body.length}`])
  return new Response(body, { status, headers })
}

/** As from a bucket, since a Worker has no files. The name of one is its size. */
function sendFile({ id, file }, range) {
  countRun(id)
  const bytes = bytesOf(Number(/\d+$/.exec(file)))
  const headers = { 'accept-ranges': 'bytes', etag: `"${bytes.length}"` }
  if (!range) return new Response(bytes, { headers })
  const [first, last = bytes.length - 1] = range.match(/\d+/g).map(Number)
  headers['content-range'] = `bytes ${first}-${last}/${bytes.length}`
  return new Response(bytes.slice(first, last + 1), { status: 206, headers })
}

const toStream = (chunks) =>
  new ReadableStream({
    async pull(controller) {
      const { value, done } = await chunks.next()
      if (done) controller.close()
      else controller.enqueue(value)
    },
  })

export function createApp(options) {
  const app = new Hono()
  app.get('/control/:action/:id', (c) => c.json(control(c.req.param('action'), c.req.param('id'))))
  for (const [name, [own, route]] of Object.entries(SHOPS)) {
    const paid = withPayment(
      createPaymentGate({ ...options, ...own, onError() {} }),
      handler,
      route,
    )
    for (const end of ['', '/']) app.all(`/${name}${end}`, (c) => paid(c.req.raw, c))
  }
  return app
}
