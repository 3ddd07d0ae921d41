// Each path begins with its gate's options, so that one process serves many tests.

import { createPaymentGate, getPayment, requirePayment } from 'farebox'
import { sqliteStore } from 'farebox/sqlite'
import { listen, sendJson } from '../../../rig/http.mjs'

const shops = new Map()

function open(setup) {
  const { options, sqlite } = JSON.parse(Buffer.from(setup, 'base64url'))
  const gate = createPaymentGate({ ...options, store: sqlite && sqliteStore(sqlite) })
  return { gate, payTo: options.payTo, middleware: requirePayment({ gate }), runs: 0 }
}

const { url } = await listen(async (request, response) => {
  const { pathname, searchParams: query } = new URL(request.url, url)
  const [, setup, action] = pathname.split('/')
  if (!shops.has(setup)) shops.set(setup, open(setup))
  const shop = shops.get(setup)
  if (action === 'claim') return sendJson(response, 200, await shop.gate.claimChannels())
  if (action === 'totals')
    return sendJson(response, 200, await shop.gate.totals({ payTo: shop.payTo }))
  shop.middleware(request, response, () => {
    shop.runs += 1
    if (query.has('charge')) getPayment(request).charge(Number(query.get('charge')))
    sendJson(response, Number(query.get('status') ?? 200), shop.runs)
  })
})
console.log(url)
