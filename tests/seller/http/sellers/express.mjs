import { Readable } from 'node:stream'
import express from 'express'
import { createPaymentGate, getPayment, requirePayment } from 'farebox'
import { control, countRun, SHOPS, work } from './work.mjs'

export function createApp(options) {
  const app = express().set('env', 'test')
  app.get('/control/:action/:id', ({ params }, response) => {
    response.json(control(params.action, params.id))
  })
  for (const [name, [own, route]] of Object.entries(SHOPS)) {
    const gate = createPaymentGate({ ...options, ...own, onError() {} })
    const parse = express.text({ type: () => true, limit: '1mb' })
    app.all(`/${name}`, requirePayment({ gate, ...route }), parse, async (request, response) => {
      const { url, query, body: received = '' } = request
      if (query.file) return countRun(query.id) && response.sendFile(query.file)
      const { status, headers, body } = await work(url, received, getPayment(request))
      for (const [key, value] of headers) response.append(key, value)
      if (body instanceof Uint8Array) response.status(status).send(Buffer.from(body))
      else Readable.from(body).pipe(response.status(status))
    })
  }
  return app
}
